"""The checked coefficients of a batch of diffusions."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_wf.model.process import Floats, Process, flatten


@dataclass(frozen=True)
class Coefficients:
    """Values whose leading axes broadcast to `batch`. An epoch ends at its change and includes it.

    The distributions keep tensors here; the methods are for arrays.
    """

    axes: dict[str, tuple[int, ...]]  # the leading ones of each argument
    changes: Floats  # (E − 1,)
    rho: Floats  # (..., E)
    theta: Floats  # (..., E, 2)
    selection: Floats  # (..., E, D): coefficients of σ·η
    eta: Floats  # (..., D)

    @property
    def batch(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*self.axes.values())

    def process(self, shape: tuple[int, ...]) -> Process:
        """One row for each element of `shape`, which `batch` must broadcast to."""
        rho, theta, selection = (
            np.broadcast_to(array, shape + array.shape[-core:])
            for array, core in ((self.rho, 1), (self.theta, 2), (self.selection, 2))
        )
        return flatten(self.changes, rho, theta, selection)

    def during(self, start: float, end: float) -> "Coefficients":
        """Only the epochs between two times, with equal neighbours merged."""
        first = int(np.searchsorted(self.changes, start, side="right"))
        last = max(int(np.searchsorted(self.changes, end)), first)
        kept = [first] + [e for e in range(first + 1, last + 1) if self._differs(e)]
        changes = self.changes[[e - 1 for e in kept[1:]]]
        rho, theta, selection = self.rho[..., kept], self.theta[..., kept, :], self.selection[..., kept, :]
        return replace(self, changes=changes, rho=rho, theta=theta, selection=selection)

    def _differs(self, e: int) -> bool:
        arrays = self.rho[..., None], self.theta, self.selection
        return any((array[..., e, :] != array[..., e - 1, :]).any() for array in arrays)

    @property
    def plain(self) -> bool:
        """Whether it is neutral and constant in time."""
        return not (self.changes.size or self.selection.any())

    def constant(self, purpose: str) -> tuple[Floats, Floats, Floats]:
        """The selection (*batch, D), theta and rho, for something that exists only if they never change."""
        if self.during(-np.inf, np.inf).changes.size:
            raise ValueError(
                f"sigma, theta or rho is a Piecewise, but {purpose} needs constant parameters; make a "
                "Diffusion with the values of one epoch."
            )
        selection = self.selection[..., 0, :]
        return (
            np.broadcast_to(selection, self.batch + selection.shape[-1:]),
            self.theta[..., 0, :],
            self.rho[..., 0],
        )
