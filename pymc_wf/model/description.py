"""The one checker of the diffusion-unit arguments, and the description of a model that it makes.

`Diffusion` uses `Checker` as it is, on NumPy arrays. The distributions use a subclass for tensors, which
replaces only the few methods that touch a value, so the rules are the same for both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pymc_wf.model import checks
from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.epochs import Piecewise, merge_changes
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints, Process
from pymc_wf.model.start import BetaStart, Start, release_time, start_kind

Shape = tuple[int, ...]
Check = Callable[[Any], Any]


@dataclass(frozen=True)
class Description:
    """Series sampled at the same times. The process and the start have the leading axes `batch`."""

    batch: Shape
    times: Any  # (T,)
    process: Process
    start: Start
    observation: Observation
    counts: Any = None  # it broadcasts to (*batch, T)

    def origin(self, xp: Any) -> Any:
        """When each path starts: at t0, or else at the first sample, or an earlier change if stationary."""
        if self.start.born:
            return self.start.t0
        stationary = self.start.kind == "stationary"
        events = xp.concatenate([self.times, self.process.changes]) if stationary else self.times
        return xp.broadcast_to(events.min(), self.batch)


class Checker:
    xp: Any = np

    def convert(self, value: Any, check: Check, dtype: str = "float64") -> Any:
        """A value that has passed `check`, as an array that the caller cannot change."""
        return np.array(check(value), dtype=dtype)

    def known(self, value: Any) -> Any:
        """A converted value as an array, or None if it is random."""
        return value

    def is_fixed(self, value: Any) -> bool:
        return True

    def shape(self, value: Any) -> Shape:
        return value.shape

    def spread(self, value: Any, batch: Shape, core: int = 0) -> Any:
        """Broadcast all but the last `core` axes to `batch`."""
        return np.broadcast_to(value, batch + value.shape[value.ndim - core :])

    def merge(self, *changes: Any) -> tuple[Any, list[Any]]:
        return merge_changes(*changes)

    def has_law(self, x0: Any) -> bool:
        return isinstance(x0, BetaStart) or hasattr(x0, "owner")

    def law(self, x0: Any) -> tuple[Any, Shape]:
        """The checked law of a drawn start, and its leading axes."""
        given = x0 if isinstance(x0, BetaStart) else _fixed_beta(x0)
        shapes = BetaStart(
            *(checks.beta_shape(f"x0.{name}", value) for name, value in given._asdict().items())
        )
        return shapes, checks.broadcast({"x0.a": shapes.a.shape, "x0.b": shapes.b.shape})

    def spread_law(self, law: Any, batch: Shape) -> Any:
        return law

    def number(self, name: str, value: Any, check: Callable[[str, Any], Any] = checks.finite) -> Any:
        return self.convert(value, lambda given: check(name, given))

    def eta(self, h: Any, eta: Any) -> Any:
        """The coefficients of η, on the last axis, from `h` or from `eta`; either may be None."""
        if h is None:
            return self.convert([1.0] if eta is None else eta, checks.eta)
        if eta is not None:
            raise ValueError("Both h and eta are given; h is short for eta=[2h, 2 − 4h], so give only one.")
        h = self.number("h", h)
        if self.is_fixed(h) and np.all(self.known(h) == 0.5):
            return self.convert(np.ones((*self.shape(h), 1)), checks.eta)
        return self.xp.stack([2 * h, 2 - 4 * h], axis=-1)

    def _epochs(self, name: str, value: Any, check: Check) -> tuple[Any, Any]:
        """The changes, and the values with an epoch axis, of a parameter that may be a Piecewise."""
        if not isinstance(value, Piecewise):
            return self.convert((), np.asarray), self.convert(value, check)[..., None]
        values = self.convert(value.values, check)
        return self.convert(value.changes, lambda v: checks.changes(name, v, self.shape(values))), values

    def _mutation_rates(self, theta: Any) -> dict[str, tuple[Any, Any]]:
        """The `_epochs` of the rates towards and away from the allele."""
        changing = isinstance(theta, list | tuple) and any(isinstance(rate, Piecewise) for rate in theta)
        if changing and len(theta) == 2:
            return {
                f"theta[{k}]": self._epochs(f"theta[{k}]", theta[k], checks.mutation_rate) for k in (0, 1)
            }
        if changing or isinstance(theta, Piecewise):
            raise ValueError("theta is not a pair; give two rates, each a number or a Piecewise.")
        pair, no_changes = self.convert(theta, checks.theta), self.convert((), np.asarray)
        return {f"theta[{k}]": (no_changes, pair[..., k, None]) for k in (0, 1)}

    def coefficients(
        self, *, sigma: Any, theta: Any, h: Any = None, eta: Any = None, rho: Any = 1
    ) -> Coefficients:
        epochs = {
            "sigma": self._epochs("sigma", sigma, lambda value: checks.finite("sigma", value)),
            "rho": self._epochs("rho", rho, checks.rho),
            **self._mutation_rates(theta),
        }
        eta = self.eta(h, eta)
        axes = {name: self.shape(values)[:-1] for name, (_, values) in epochs.items()}
        batch = checks.broadcast(axes := axes | {"h or eta": self.shape(eta)[:-1]})
        changes, positions = self.merge(*(own for own, _ in epochs.values()))
        sigma, rho, *rates = map(_by_epoch, (values for _, values in epochs.values()), positions)
        rate_axes = np.broadcast_shapes(axes["theta[0]"], axes["theta[1]"])
        theta = self.xp.stack([self.spread(rate, rate_axes, 1) for rate in rates], axis=-1)
        if (known := self.known(theta)) is not None and (sizes := self.known(rho)) is not None:
            checks.scaled_theta(known, sizes)
        selection = self.spread(sigma, batch, 1)[..., None] * self.spread(eta, batch, 1)[..., None, :]
        return Coefficients(axes, changes, rho, theta, selection, eta)

    def describe(
        self,
        coefficients: Coefficients,
        *,
        times: Any,
        n: Any = None,
        counts: Any = None,
        t0: Any = None,
        x0: Any = None,
        size: Shape = (),
        **observed: Any,
    ) -> Description:
        """Check how a diffusion starts and is sampled.

        `size` gives leading axes that no argument has, and `observed` the other fields of an Observation.
        """
        kind, times = start_kind(t0, x0, self.has_law(x0)), self.convert(times, checks.times)
        [rows], axes = self.shape(times), dict(coefficients.axes)
        if counts is not None and n is None:
            raise ValueError("counts is given without n; give the number of chromosomes sampled in each row.")
        n, counts = self._by_row("n", n, rows, axes), self._by_row("counts", counts, rows, axes)
        if t0 is not None:
            t0 = self.number("t0", t0)
            axes["t0"] = self.shape(t0)
        if kind == "drawn":
            x0, axes["x0"] = self.law(x0)
        elif kind == "given":
            x0 = self.number("x0", 0.0 if x0 is None else x0, checks.frequency)
            axes["x0"] = self.shape(x0)
        batch = checks.broadcast({**axes, "dims or size": size})

        observation = self._observation(Observation(n, **observed), batch, rows)
        self._check_together(coefficients, times, Start(kind, x0, t0), observation, counts)

        if kind != "stationary":
            x0 = self.spread_law(x0, batch) if kind == "drawn" else self.spread(x0, batch)
        start = Start(
            kind, None if kind == "stationary" else x0, None if t0 is None else self.spread(t0, batch)
        )
        process = Process(
            coefficients.changes,
            self.spread(coefficients.rho, batch, 1),
            self.spread(coefficients.theta, batch, 2),
            self.spread(coefficients.selection, batch, 2),
        )
        return Description(batch, times, process, start, observation, counts)

    def _observation(self, given: Observation, batch: Shape, rows: int) -> Observation:
        if callable(given.emission):
            raise TypeError("Only a named WrightFisherCounts, inside a model, takes an emission.")
        found = {"n": given.n, "emission": given.emission}
        for name, value in given.given().items():
            if name.startswith("error_"):
                found[name] = self.convert(value, partial(checks.error_rate, name=name))
            elif name == "overdispersion":
                found[name] = self.convert(value, checks.overdispersion)
            elif name == "pool_size":
                found[name] = self.convert(value, checks.pool_size, "int64")
            else:
                continue
            found[name] = self._per_sample(name, found[name], batch, rows)
        if given.likelihoods is not None:
            if (n := self.known(given.n)) is None or given.pool_size is not None:
                raise ValueError("likelihoods are those of individuals; give a fixed n, and no pool_size.")
            if hasattr(given.likelihoods, "owner"):
                raise TypeError("likelihoods is a tensor; give an array of numbers.")
            checked = checks.likelihoods(given.likelihoods, n, (*batch, rows))
            found["likelihoods"] = self.convert(checked, np.asarray)
        return Observation(**found)

    def _by_row(self, name: str, value: Any, rows: int, axes: dict[str, Shape]) -> Any:
        if value is None:
            return None
        value = self.convert(value, lambda given: checks.whole(name, given), "int64")
        if (shape := self.shape(value)) or name == "counts":
            checks.row_axis(name, shape, rows)
        axes[name] = shape[:-1]
        return value

    def _per_sample(self, name: str, value: Any, batch: Shape, rows: int) -> Any:
        """Align a setting, which may vary by row, by locus or by both, with the counts."""
        shape = self.shape(value)
        return value if checks.per_sample(name, shape, batch, rows) == shape else value[..., None]

    def _check_together(
        self, coefficients: Coefficients, times: Any, start: Start, seen: Observation, counts: Any
    ) -> None:
        if start.kind == "stationary" and (theta := self.known(coefficients.theta)) is not None:
            checks.stationary(theta[..., 0, :])
        if counts is not None and (n := self.known(seen.n)) is not None and self.known(counts) is not None:
            _, counts = checks.counts(n, self.known(counts), self.shape(times)[0])
            self.check_possible(coefficients, times, start, seen, counts)

    def check_possible(
        self, coefficients: Coefficients, times: Any, start: Start, seen: Observation, counts: Ints
    ) -> None:
        """A likelihood may be asked about impossible counts, and is then 0. A model may not hold them."""


def refuse_impossible(
    changes: Any, theta: Any, times: Floats, start: Start, observed: Observation, counts: Ints
) -> None:
    """Refuse counts of probability 0. The changes, θ and the start's x0 are None if they are not known."""
    certain, x0, origin = (
        observed.certain(counts),
        start.x0,
        np.asarray(start.t0 if start.born else times.min()),
    )
    if start.born:
        first = np.where(certain[0], times, np.inf).min(axis=-1)
        late = (origin > first) | ((origin == first) & (x0 is not None) & (x0 == 0))
        if np.any(late):
            when = np.broadcast_to(first, np.shape(late))[late].flat[0]
            remedy = f"it must precede the first carrier, at time {when:.10g} (time runs forward): "
            checks.require(
                "t0", origin, ~late, remedy + "write t0 = first_carrier − age, with a positive age."
            )
    if x0 is None:
        return
    for end, seen, what in ((0, counts > 0, "the allele"), (1, counts < observed.n, "the other allele")):
        seen = seen & (np.asarray(x0)[..., None] == end) & (times >= origin[..., None])
        remedy = f"but {what} is seen at the starting time: give x0 between 0 and 1, or an error_rate."
        checks.require("x0", x0, ~(certain[end] & seen & (times == origin[..., None])).any(axis=-1), remedy)
        if theta is not None and changes is not None:
            release = np.asarray(release_time(changes, np.moveaxis(theta[..., end], -1, 0), origin))[
                ..., None
            ]
            stuck = (seen & (times <= release) & (certain[end] | (release == np.inf))).any(axis=-1)
            remedy = (
                f"with theta[{end}] = 0 {what} can never arise, yet it is seen: for one new copy give x0="
            )
            checks.require("x0", x0, ~stuck, remedy + ("1 - 1/(2*Ne)." if end else "1/(2*Ne)."))


def _by_epoch(values: Any, epoch: Any) -> Any:
    unchanged = isinstance(epoch, np.ndarray) and epoch[-1] == len(epoch) - 1
    return values if unchanged else values[..., epoch]


def _fixed_beta(x0: Any) -> BetaStart:
    """The shapes of ``pm.Beta.dist(a, b)``, read without importing PyMC."""

    def fixed(tensor: Any) -> bool:
        return hasattr(tensor, "data") if tensor.owner is None else all(map(fixed, tensor.owner.inputs))

    if x0.owner is not None and getattr(x0.owner.op, "name", None) == "beta":
        shapes = x0.owner.op.dist_params(x0.owner)
        if all(map(fixed, shapes)):
            return BetaStart(*(shape.eval() for shape in shapes))
    raise ValueError(f"x0 is the tensor {x0}; give numbers, or a Beta distribution whose shapes are numbers.")


class _Unchecked(Checker):
    """For values known to be sound, such as draws from checked priors. It is several times quicker."""

    def convert(self, value: Any, check: Check, dtype: str = "float64") -> Any:
        return np.asarray(value, dtype)

    def known(self, value: Any) -> Any:
        return None

    def eta(self, h: Any, eta: Any) -> Any:
        return np.ones(1) if h is None or h == 0.5 else super().eta(h, eta)

    def spread(self, value: Any, batch: Shape, core: int = 0) -> Any:
        return value if value.shape[: value.ndim - core] == batch else super().spread(value, batch, core)

    def law(self, x0: Any) -> tuple[Any, Shape]:
        return x0, ()

    def _observation(self, given: Observation, batch: Shape, rows: int) -> Observation:
        return given


ARRAYS, UNCHECKED = Checker(), _Unchecked()
