"""Checks of the public arguments, on NumPy values, before compiled code sees them.

Each returns the argument as an array or raises a ValueError that names the argument, the value
and the remedy. Arguments mean the same everywhere, so every entry point shares these.
"""

from typing import Any

import numpy as np

from pymc_wf.model.process import Floats, Ints

MAX_ETA_TERMS = 8
MAX_PATH_SPAN = 500.0
MAX_POOL_SIZE = 100_000
MAX_THETA = 1000.0


def require(name: str, values: Any, valid: Any, remedy: str) -> None:
    """Raise for the first element of `values` that is not `valid`."""
    valid = np.asarray(valid)
    if not valid.all():
        index = np.unravel_index(np.argmin(valid), valid.shape)
        raise ValueError(
            f"{_element(name, index)} is {np.broadcast_to(values, valid.shape)[index]:.10g}; {remedy}"
        )


def _element(name: str, index: tuple[Any, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def finite(name: str, value: Any, remedy: str = "give a finite number.") -> Floats:
    try:
        if type(value) in (int, float, np.ndarray):  # nothing can be masked, and np.ma is slow
            array = np.asarray(value, dtype=np.float64)
        else:
            array = np.ma.filled(np.ma.asarray(value, dtype=np.float64), np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} is {value!r:.80}; give a number or a rectangular array of numbers."
        ) from None
    require(name, array, np.isfinite(array), remedy)
    return array


def whole(name: str, value: Any) -> Ints:
    array = finite(name, value, "for a missing sample, leave the row out or give it n = 0 and a count of 0.")
    require(name, array, array >= 0, "it counts chromosomes, so give 0 or more.")
    require(name, array, array == np.round(array), "give a whole number of chromosomes, not a frequency.")
    require(name, array, array <= 2**53, "give at most 2**53 chromosomes.")
    return array.astype(np.int64)


def times(value: Any, name: str = "times") -> Floats:
    array = finite(name, value, "give a finite time for every row.")
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; give a flat list of one or more times.")
    return array


def path_span(times: Floats) -> None:
    """A path is simulated from end to end, so its length has a limit."""
    if np.ptp(times) > MAX_PATH_SPAN:
        raise ValueError(
            f"times span {np.ptp(times):.10g}, and the limit for a path is {MAX_PATH_SPAN:g}; give times "
            "in units of 2·Ne generations, not years or generations (wf.Population converts them)."
        )


def counts(n: Any, counts: Any, rows: int) -> tuple[Ints, Ints]:
    """Sample sizes and counts for `rows` sampling times, broadcast to one shape (..., rows)."""
    sizes, found = whole("n", n), whole("counts", counts)
    row_axis("counts", found.shape, rows)
    if sizes.ndim:
        row_axis("n", sizes.shape, rows)
    shape = broadcast({"n": sizes.shape, "counts": found.shape})
    sizes, found = np.broadcast_to(sizes, shape), np.broadcast_to(found, shape)
    if (found > sizes).any():
        remedy = "give sample sizes in chromosomes, not individuals."
        size = sizes[found > sizes][0]
        require("counts", found, found <= sizes, f"but n is only {size} there: {remedy}")
    return sizes, found


def row_axis(name: str, shape: tuple[int, ...], rows: int) -> None:
    if shape[-1:] != (rows,):
        raise ValueError(
            f"{name} has shape {shape} but times has length {rows}; give one entry per time, on the "
            "last axis."
        )


def broadcast(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape that the named shapes broadcast to."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(
            f"The axes for loci or replicates do not broadcast: {listed}. Give each argument one entry per "
            "locus, or one for all; for values that change with time use Piecewise."
        ) from None


def size(value: Any, shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The leading axes of draws: `value`, which the named shapes must broadcast to, or else their own."""
    natural = broadcast(shapes)
    if value is None:
        return natural
    lengths = np.atleast_1d(value)
    if lengths.size and (lengths.ndim > 1 or lengths.dtype.kind not in "iu" or lengths.min() < 0):
        raise ValueError(f"size is {value!r:.80}; give a whole number of draws, or a tuple of them.")
    shape = tuple(lengths.tolist())
    if broadcast({"size": shape, **shapes}) != shape:
        raise ValueError(
            f"size is {value}, but the arguments have axes {natural}; give a size that ends in them."
        )
    return shape


def per_sample(name: str, shape: tuple[int, ...], batch: tuple[int, ...], rows: int) -> tuple[int, ...]:
    """The shape that aligns a setting, which may vary by row, by locus or by both, with the counts."""

    def fits(given: tuple[int, ...]) -> bool:
        full = (*batch, rows)
        return len(given) <= len(full) and all(
            a in (1, b) for a, b in zip(given[::-1], full[::-1], strict=False)
        )

    by_row, by_locus = fits(shape), fits((*shape, 1))
    if by_row == by_locus and np.prod(shape) != 1:
        problem = "could be one for each row or one for each locus" if by_row else "does not fit them"
        raise ValueError(
            f"{name} has shape {shape} and the counts {(*batch, rows)}, so it {problem}; "
            f"give it the shape {(*batch, 1)} or {(*(1 for _ in batch), rows)}."
        )
    return shape if by_row else (*shape, 1)


def theta(value: Any) -> Floats:
    array = finite("theta", value)
    if array.shape[-1:] != (2,):
        raise ValueError(f"theta is {value!r:.80}; give a pair: the rates towards and away from the allele.")
    return mutation_rate(array)


def mutation_rate(value: Any) -> Floats:
    array = finite("theta", value)
    require("theta", array, array >= 0, "a mutation rate cannot be negative: give 4·Ne·u, or 0 for none.")
    require("theta", array, array <= MAX_THETA, f"the limit is {MAX_THETA:g}: give 4·Ne·u, with u per site.")
    return array


def rho(value: Any) -> Floats:
    array = finite("rho", value)
    require("rho", array, array > 0, "give a positive population size, relative to Ne.")
    return array


def scaled_theta(theta: Floats, rho: Floats) -> None:
    """The limit on θ (..., E, 2) holds at each epoch's size (..., E)."""
    rates = (theta * rho[..., None]).max(axis=-2)
    require("rho·theta", rates, rates <= MAX_THETA, f"the limit is {MAX_THETA:g}: give rho relative to Ne.")


def changes(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    """The change times of a Piecewise called `name` whose values have this shape."""
    if not shape:
        raise ValueError(f"{name}.values is a single number; give one value for each epoch.")
    epochs = shape[-1]
    array = finite(f"{name}.changes", value)
    if array.shape != (epochs - 1,):
        raise ValueError(
            f"{name} has {epochs} values on its last axis and changes of shape {array.shape}; "
            "give a flat list of changes, and one value more."
        )
    increasing = np.diff(array, prepend=-np.inf) > 0
    require(f"{name}.changes", array, increasing, "give changes in increasing order: time runs forward.")
    return array


def frequency(name: str, value: Any) -> Floats:
    array = finite(name, value)
    require(name, array, (array >= 0) & (array <= 1), "give a frequency between 0 and 1.")
    return array


def eta(value: Any) -> Floats:
    array = finite("eta", value)
    if array.ndim == 0 or not 1 <= array.shape[-1] <= MAX_ETA_TERMS:
        raise ValueError(
            f"eta has shape {array.shape}; give 1 to {MAX_ETA_TERMS} coefficients, lowest power first."
        )
    return array


def beta_shape(name: str, value: Any) -> Floats:
    array = finite(name, value)
    require(name, array, array > 0, "give a Beta distribution positive shapes.")
    return array


def error_rate(value: Any, name: str = "error_rate") -> Floats:
    array = finite(name, value)
    require(name, array, (array >= 0) & (array <= 0.5), "give a probability between 0 and 0.5.")
    return array


def overdispersion(value: Any) -> Floats:
    array = finite("overdispersion", value)
    require("overdispersion", array, (array >= 0) & (array < 1), "give a correlation from 0 to below 1.")
    return array


def likelihoods(value: Any, n: Ints, shape: tuple[int, ...]) -> Floats:
    """Genotype likelihoods for counts of this shape. Those of a row with no chromosomes become NaN."""
    array = np.asarray(value, dtype=np.float64)
    if (
        array.shape[-2:] != (shape[-1], 3)
        or broadcast({"likelihoods": array.shape[:-1], "n": shape}) != shape
    ):
        raise ValueError(
            f"likelihoods has shape {array.shape}; give {(*shape, 3)}: each row's for 0, 1 and 2 copies."
        )
    array = np.where(np.asarray(n)[..., None] > 0, array, np.nan)
    given, needed = np.asarray(~np.isnan(array).all(axis=-1)), np.arange(3) <= np.asarray(n)[..., None]
    require("n", n, ~given | (n <= 2), "likelihoods are those of one individual, so give each a row.")
    remedy = "give probabilities, not their logarithms, or NaN throughout a row that has only its count."
    require("likelihoods", array, ~(given[..., None] & needed) | ((array >= 0) & (array < np.inf)), remedy)
    array = np.where(needed, array, np.nan)
    total = np.nansum(array, axis=-1)
    require("The sum of likelihoods", total, ~given | (total > 0), "some genotype must be possible.")
    return array


def pool_size(value: Any) -> Ints:
    array = whole("pool_size", value)
    require(
        "pool_size", array, array >= 1, "give the number of chromosomes in the pool, or None for no pool."
    )
    require(
        "pool_size", array, array <= MAX_POOL_SIZE, f"the limit is {MAX_POOL_SIZE}: leave it out instead."
    )
    return array


def stationary(theta: Floats) -> None:
    remedy = "without mutation both ways there is no stationary law: give two positive rates, or another x0."
    require("theta", theta, theta > 0, remedy)
