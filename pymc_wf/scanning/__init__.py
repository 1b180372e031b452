"""Maximum-likelihood selection at each of many loci, and the background that they show, in flat memory.

Each of these may import those above it.

| | job |
|---|---|
| `quick_math`, `scores`, `tasks` | a vectorised logarithm and exponential; p-values as scores; workers |
| `inputs/` | the data cut into parts, their samples laid out as a panel, and the model of one locus |
| `first_pass/` | the quick likelihood of many loci in one population, and its simulation |
| `structure/` | the approximate likelihood with ancestries, covariates and axes |
| `hypotheses/` | the tests at each locus, their calibration, and the check of batches |
| `learning/` | what a sample of the loci says of the background; `account` chooses among the accounts |
| `plan` | all of that, put together to turn a block of loci into rows |
| `running/` | the parts scanned in order, and the journal that lets a stopped scan go on |
| `results`, `check`, `plots` | what is made of a finished table |
| `scan` | the entry points |
"""
