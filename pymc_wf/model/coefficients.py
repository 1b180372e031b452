"""The checked coefficients of a batch of diffusions, from the public arguments as numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymc_wf.model import checks
from pymc_wf.model.epochs import Piecewise, merge_changes
from pymc_wf.model.process import Floats, Process, flatten


@dataclass(frozen=True)
class Coefficients:
    """Arrays whose leading axes broadcast to `batch`. An epoch ends at its change and includes it."""

    batch: tuple[int, ...]
    changes: Floats  # (E − 1,)
    rho: Floats  # (..., E)
    theta: Floats  # (..., 2)
    selection: Floats  # (..., E, D): coefficients of σ·η
    eta: Floats  # (..., D)

    def process(self, shape: tuple[int, ...]) -> Process:
        """One row for each element of `shape`, which `batch` must broadcast to."""
        rho, theta, selection = (
            np.broadcast_to(array, shape + array.shape[-core:])
            for array, core in ((self.rho, 1), (self.theta, 1), (self.selection, 2))
        )
        return flatten(self.changes, rho, theta, selection)

    def during(self, start: float, end: float) -> "Coefficients":
        """Only the epochs between two times, with equal neighbours merged."""
        first = int(np.searchsorted(self.changes, start, side="right"))
        last = max(int(np.searchsorted(self.changes, end)), first)
        kept = [first] + [e for e in range(first + 1, last + 1) if self._differs(e)]
        changes = self.changes[[e - 1 for e in kept[1:]]]
        return replace(self, changes=changes, rho=self.rho[..., kept], selection=self.selection[..., kept, :])

    def _differs(self, e: int) -> bool:
        rho, selection = self.rho, self.selection
        return bool(
            (rho[..., e] != rho[..., e - 1]).any() or (selection[..., e, :] != selection[..., e - 1, :]).any()
        )

    @property
    def plain(self) -> bool:
        """Whether it is neutral and constant in time."""
        return not (self.changes.size or self.selection.any())

    def constant(self, purpose: str) -> tuple[Floats, Floats, Floats]:
        """The selection (*batch, D), theta and rho, for something that exists only if they never change."""
        if self.during(-np.inf, np.inf).changes.size:
            raise ValueError(
                f"sigma or rho is a Piecewise, but {purpose} needs constant parameters; make a Diffusion "
                "with the values of one epoch."
            )
        selection = self.selection[..., 0, :]
        return np.broadcast_to(selection, self.batch + selection.shape[-1:]), self.theta, self.rho[..., 0]


def _epochs(name: str, value: Any, check: Callable[[Any], Floats]) -> tuple[Floats, Floats]:
    """The changes, and the values with an epoch axis, of a parameter that may be a Piecewise."""
    if not isinstance(value, Piecewise):
        return np.empty(0), check(value)[..., None]
    values = check(value.values)
    return checks.changes(name, value.changes, values.shape), values


def check_coefficients(sigma: Any, theta: Any, h: Any, eta: Any, rho: Any) -> Coefficients:
    theta, eta = checks.theta(theta).copy(), checks.dominance(h, eta).copy()
    sigma_changes, sigma = _epochs("sigma", sigma, lambda value: checks.finite("sigma", value))
    rho_changes, rho = _epochs("rho", rho, checks.rho)
    given = {"sigma": sigma, "theta": theta, "h or eta": eta, "rho": rho}
    batch = checks.broadcast({name: array.shape[:-1] for name, array in given.items()})
    checks.scaled_theta(theta, rho)
    changes, (sigma_epoch, rho_epoch) = merge_changes(sigma_changes, rho_changes)
    selection = sigma[..., sigma_epoch, None] * eta[..., None, :]
    return Coefficients(batch, changes, rho[..., rho_epoch], theta, selection, eta)
