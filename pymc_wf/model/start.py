"""How a series starts: at a birth or at its first sample, and from what frequency."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from pymc_wf._numba import jitable
from pymc_wf.model.process import Floats

# "given": x0 is a number or a model variable. "drawn": x0 has a law, and is independent for each locus.
StartKind = Literal["given", "drawn", "stationary"]


class BetaStart(NamedTuple):
    """A starting frequency drawn from Beta(a, b); each shape is a number or one for each locus."""

    a: Any
    b: Any


@dataclass(frozen=True)
class Start:
    """`x0` is the frequency if given, its law if drawn, and None if stationary. Before `t0` it is absent."""

    kind: StartKind
    x0: Any = None
    t0: Any = None

    @property
    def born(self) -> bool:
        return self.t0 is not None


def start_kind(t0: Any, x0: Any, has_law: bool) -> StartKind:
    """The kind of start that the public arguments ask for. `has_law` says whether x0 is a distribution."""
    if t0 is None and x0 is None:
        raise ValueError(
            "Neither t0 nor x0 is given; give t0, the time of the allele's birth, or x0, its frequency at "
            'the first sample: a number, a distribution such as pm.Beta.dist(1, 1), or "stationary".'
        )
    if isinstance(x0, str) and x0 != "stationary":
        raise ValueError(f'x0 is {x0!r}; the only start that has a name is "stationary".')
    kind: StartKind = "stationary" if isinstance(x0, str) else "drawn" if has_law else "given"
    if kind != "given" and t0 is not None:
        raise ValueError(
            f"x0 is {'a distribution' if has_law else repr(x0)} but t0 is given too; with t0, x0 is the "
            "frequency at birth: give a number or a model variable, or leave t0 out."
        )
    return kind


@jitable
def release_time(changes: Floats, rates: Any, origin: Any) -> Any:
    """When mutation, at each epoch's rate, can first move a path off the boundary that it is on at `origin`.

    `rates` has the epochs on its first axis, and any others broadcast with `origin`.
    """
    release = np.inf
    for epoch in range(len(rates)):
        begin = np.maximum(changes[epoch - 1], origin) if epoch else origin
        acts = (rates[epoch] > 0) & ((changes[epoch] if epoch < len(changes) else np.inf) > origin)
        release = np.minimum(release, np.maximum(begin, (0.5 - acts) * np.inf))  # never, unless it acts
    return release
