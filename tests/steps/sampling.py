import pymc as pm

import pymc_wf as wf

# A stock step visits an age's upper tail seldom, and for long. Two chains may miss it, and then
# understate both the variance and its Monte Carlo error.
TAIL_CHAINS = 12


def sample(draws=2000, tune=600, chains=2, **options):
    options = {"cores": 1, "random_seed": 1, "progressbar": False, **options}
    return pm.sample(draws, tune=tune, chains=chains, compute_convergence_checks=False, **options)


def stock_steps(model, kind=pm.Metropolis):
    """BridgeGibbs on the path `x` alone, and a stock step on each other variable."""
    others = [rv for rv in model.free_RVs if not rv.name.startswith("x_") and rv.name != "x"]
    return [wf.BridgeGibbs([model["x"]]), *(kind([rv]) for rv in others)]
