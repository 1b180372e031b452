"""From the description of one locus to its posterior, and from a posterior to words and pictures.

`locus` joins a study's design to one locus's counts and priors. `fit` then finds the posterior, with
`direct` where an integral will do and with `markov` otherwise. `summary`, `diagnostics`, `report` and `plots`
need only the result, and so work on one reopened from a file.
"""
