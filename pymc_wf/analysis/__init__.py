"""From the description of one locus to its posterior, and from a posterior to words and pictures.

`pymc_model` builds the PyMC model and `fit` samples it. `report` and `plots` need only the result, and so
work on one reopened from a file.
"""
