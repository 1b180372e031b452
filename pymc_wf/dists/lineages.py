"""WrightFisherLineages: counts of K competing lineages, with their frequencies integrated out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_wf.dists.arguments import current, is_random, shape_of
from pymc_wf.dists.lineages_op import LineagesKind, LineagesRV
from pymc_wf.lineages.series import MAX_DATES, is_late
from pymc_wf.lineages.units import generations_per_unit
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.model.units import Population


class WrightFisherLineages(pm.Distribution):
    """Counts of K lineages that compete in a Wright-Fisher population: variants, clones or barcodes.

    .. code-block:: text

        dXₖ = Xₖ (sₖ − Σⱼ sⱼXⱼ) dt + drift among N chromosomes,    countsᵢ ~ Multinomial(nᵢ, X(tᵢ))

    The first frequencies are uniform, and all are integrated out, approximately: docs/lineages.md gives the
    bound. The log density has gradients, and one entry for each population. Only differences in s matter, so
    fix one lineage's at 0 or give them all a proper prior.

    Parameters
    ----------
    s : tensor
        Log fitness a generation. It broadcasts to (..., T − 1, K): give (K,) if it is constant, a row for
        each span between dates if it changes, and (R, 1, K) for R populations that differ.
    times : array of shape (T,)
        The dates, oldest first.
    Ne : tensor
        The effective size. It broadcasts to (..., T − 1), so it too may change.
    observed : array of shape (..., T, K)
        Leading axes are independent populations. A date that was not sampled has counts of 0.
    n : array, optional
        The samples' sizes, which broadcast to (..., T). It is needed only without `observed`.
    overdispersion : scalar tensor
        The correlation between two calls of one sample.
    time_unit, generation_time, ploidy, start
        As for :func:`fit_lineages`; dates are in generations unless stated.
    population : Population, optional
        In place of `Ne`, `generation_time` and `ploidy`.

    Examples
    --------
    .. code-block:: python

        with pm.Model():
            effects = pm.Normal("effects", 0, 0.1, shape=2)
            carried = np.array([[0, 0], [1, 0], [1, 1]])
            wf.WrightFisherLineages("counts", s=carried @ effects, Ne=pm.LogNormal("Ne", 8, 2),
                                    times=[0, 10, 20], observed=[[80, 15, 5], [55, 30, 15], [30, 45, 25]])
            idata = pm.sample()
    """

    rv_type = LineagesRV

    def __new__(cls, name: str, *, observed: Any = None, n: Any = None, **model: Any) -> TensorVariable:
        if observed is not None:
            observed = observed if isinstance(observed, TensorVariable) else np.asarray(observed)
            counts = _checked_counts(observed, len(current(model.get("times", ()))))
            if n is not None:
                sums = counts.sum(axis=-1)
                checks.require("The sum of observed", sums, sums == current(n), "it must be n; leave n out.")
            n = observed.sum(axis=-1)
            model["shape"] = counts.shape
        elif n is None:
            raise TypeError("WrightFisherLineages needs observed, or n, the size of each sample.")
        return super().__new__(cls, name, n=n, observed=observed, **model)

    @classmethod
    def dist(
        cls,
        *,
        s: Any,
        times: Sequence[float],
        n: Any,
        Ne: Any = None,
        overdispersion: Any = 0.0,
        time_unit: str = "generation",
        generation_time: float | str | None = None,
        ploidy: int = 1,
        population: Population | None = None,
        start: str = "auto",
        shape: Any = None,
    ) -> TensorVariable:
        """The counts outside a model, for ``pm.draw`` and ``pm.logp``."""
        if (Ne is None) == (population is None):
            raise TypeError("WrightFisherLineages needs either Ne or population, and not both.")
        if population is not None:
            if any(is_random(rate) or np.any(current(rate)) for rate in population.mutation_rates):
                raise NotImplementedError("population has a mutation_rate, but lineages do not mutate here.")
            Ne = population.Ne
            generation_time = population.generation_time
            ploidy = population.ploidy
        generations = _generations(times, time_unit, generation_time)
        s, Ne, overdispersion = (pt.as_tensor(value).astype("float64") for value in (s, Ne, overdispersion))
        n = pt.as_tensor(n).astype("int64")
        _check_constants(s, Ne, overdispersion)
        full = _full_shape(shape, len(generations), s, Ne, n)
        vector = pt.concatenate([s.ravel(), ploidy * Ne.ravel(), overdispersion[None]])
        kind = LineagesKind(tuple(generations.tolist()), is_late(start), full, shape_of(s), shape_of(Ne))
        return LineagesRV.build(kind, vector, n)


def _checked_counts(observed: Any, dates: int) -> Floats:
    counts = np.asarray(current(observed), float)
    if counts.ndim < 2 or counts.shape[-2] != dates:
        raise ValueError(
            f"observed has the shape {counts.shape}; give a row for each of the {dates} times, and a column "
            "for each lineage."
        )
    whole = (counts >= 0) & (counts == np.rint(counts))
    checks.require("observed", counts, whole, "counts are whole numbers from 0 up.")
    return counts


def _generations(times: Any, time_unit: str, generation_time: float | str | None) -> Floats:
    if isinstance(times, TensorVariable) and not isinstance(times, pt.TensorConstant):
        raise TypeError("times is a tensor, but the dates of lineages are fixed; give them as numbers.")
    generations = np.asarray(current(times), float) * generations_per_unit(time_unit, generation_time)
    if generations.ndim != 1 or not 2 <= len(generations) <= MAX_DATES:
        raise ValueError(f"times has the shape {generations.shape}; give from 2 to {MAX_DATES:,} dates.")
    if not (np.isfinite(generations).all() and (np.diff(generations) > 0).all()):
        raise ValueError(
            f"times must be distinct and run from the oldest, in the unit {time_unit}; sort them."
        )
    return generations


def _check_constants(s: TensorVariable, Ne: TensorVariable, overdispersion: TensorVariable) -> None:
    if overdispersion.ndim:
        raise ValueError("overdispersion has axes; give one value for all the samples.")
    for name, tensor, valid, rule in (
        ("s", s, np.isfinite, "give finite numbers."),
        ("Ne", Ne, lambda value: (value > 0) & np.isfinite(value), "give a positive, finite size."),
        ("overdispersion", overdispersion, lambda value: (value >= 0) & (value < 1), "it runs from 0 to 1."),
    ):
        if not is_random(tensor):
            checks.require(name, current(tensor), valid(current(tensor)), rule)


def _full_shape(
    shape: Any, dates: int, s: TensorVariable, Ne: TensorVariable, n: TensorVariable
) -> tuple[int, ...]:
    """That of the counts, to which all else must broadcast."""
    stated = (1, 1) if shape is None else tuple(int(current(length)) for length in shape)
    try:
        spans = (*stated[:-2], dates - 1, stated[-1])
        *batch, rows, lineages = np.broadcast_shapes(spans, shape_of(s), (*shape_of(Ne), 1))
        full = (*np.broadcast_shapes((*batch, dates), shape_of(n)), lineages)
        if rows == dates - 1 and lineages > 1 and (shape is None or full == stated):
            return full
    except ValueError:
        pass
    raise ValueError(
        f"s has the shape {shape_of(s)}, Ne {shape_of(Ne)} and n {shape_of(n)}"
        f"{'' if shape is None else f', and the counts {stated}'}. For K lineages, two or more, s must "
        f"broadcast to (..., {dates - 1}, K), Ne to (..., {dates - 1}) and n to (..., {dates})."
    )
