"""Maximum-likelihood selection at each of many loci, and the population size that they show, in flat memory.

| modules | job |
|---|---|
| `scan`, `population_size`, `plots`, `results` | the entry points, and what is made of a finished table |
| `parts`, `panel`, `workers` | the data cut into parts, laid out by replicate and date, and sent to workers |
| `plan`, `drift`, `spectrum`, `mixture` | what is learned from a sample of the loci before the scan |
| `selection`, `contrast`, `profile` | the tests at each locus, and their search over s |
| `calibration`, `simulation` | p-values from simulating the design |
| `model`, `first_pass`, `stages`, `matrices`, `grid`, `emissions` | the quick likelihood of many loci |
| `quick_math` | its logarithm and exponential |
| `full`, `maximum` | the full-accuracy likelihood of one, and the loci that get it |
| `reads`, `read_sums` | genotype likelihoods, and their part in the quick likelihood |
| `ancestry`, `ancestry_drift` | the test and the size in admixed people |
| `laplace`, `admixed_calls` | their approximate likelihood |
"""
