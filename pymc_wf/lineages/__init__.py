"""The likelihood of K competing lineages. It is an approximation, whose bound docs/lineages.md gives.

Independent Feller diffusions dZₖ = (sₖ − c(t)) Zₖ dt + √(Zₖ/N) dW, divided by their sum, are the K-allele
Wright-Fisher diffusion at the size N·ΣZ, whatever c is. And a multinomial count is a set of Poisson counts
with a free scale. So each date gets one *scale*, the integral of c since the date before, with a flat prior.
The counts hold ΣZ near 1, and given the scales the lineages are independent, which makes the cost linear
in K. Time is in generations, and N counts chromosomes.

| module | job |
|---|---|
| `step` | One lineage from one date to the next, with the derivatives of that. |
| `sweep` | Every lineage over every date: log-likelihoods, gradients and curvature. |
| `series` | The counts of one population, and when each lineage arrived in it. |
| `likelihood` | The scales integrated out, for a given s. |
| `joint` | The scales and a normal s integrated out together. |
| `fitness_draws`, `smoothing`, `forward` | Draws of s, of past frequencies and of future ones. |
"""
