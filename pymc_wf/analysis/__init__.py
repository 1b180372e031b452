"""From the model of one locus to its posterior; and the simulation of a planned study.

| modules | job |
|---|---|
| `fit`, `build_model`, `compare`, `simulate`, `power`, `evidence` | the entry points |
| `choices`, `misfit` | what a fit decides from the counts: founders, an unknown size, overdispersion |
| `engines` | which of `direct`, `pooling` and `markov` finds the posterior |
| `likelihood`, `pymc_model`, `pymc_priors`, `mixing` | the model as numbers, and in PyMC |
| `paths`, `pointwise`, `predictive`, `bounds`, `sensitivity` | what is added once there are draws |
| `stand_ins` | which of those draws can share that work |
"""
