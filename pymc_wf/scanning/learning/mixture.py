"""The shares of a mixture whose components are known, by maximum likelihood."""

import numpy as np
from scipy import linalg, optimize

from pymc_wf.model.process import Floats

MAX_ROUNDS = 30  # Newton's method settles in about ten


def fit_shares(logs: Floats) -> Floats:
    """`logs` has each observation's log density under each component. Newton's method, after Wang (2007)."""
    density = np.exp(logs - logs.max(axis=1, keepdims=True))
    shares = np.full(logs.shape[1], 1 / logs.shape[1])

    def gain(trial: Floats) -> float:  # its maximum has shares that add up to 1
        return float(np.log(density @ trial + 1e-300).sum() - len(logs) * trial.sum())

    for _ in range(MAX_ROUNDS):
        scores = density / (density @ shares)[:, None]
        before = gain(shares)
        shares_then = bounded_step(shares, scores.sum(axis=0) - len(logs), scores.T @ scores)
        # Stopping short of the full step keeps every observation possible.
        trials = (shares + 0.999 * 0.5**halvings * (shares_then - shares) for halvings in range(12))
        shares = next((trial for trial in trials if gain(trial) > before), shares)
        if gain(shares) - before < 1e-3:
            break
    return shares / shares.sum()


def bounded_step(values: Floats, gradient: Floats, information: Floats) -> Floats:
    """Where a Newton step from `values` leads, if none of them may be negative."""
    root = linalg.cholesky(information + np.diag(1e-9 * np.diag(information) + 1e-9))
    target = root @ values + linalg.solve_triangular(root, gradient, trans="T")
    return optimize.lsq_linear(root, target, bounds=(0, np.inf), method="bvls").x.clip(0)
