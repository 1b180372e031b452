"""Choosing the times at which each locus's path is held, and the one from which it is moved.

| word | meaning |
|---|---|
| angle | u = 2·arcsin√x, in which drift has unit variance at every frequency x |
| anchor | a date at which the model reads the path: a sample's, or that of a fixed change |
| pin, cell | a time at which the chain holds the path's value; the stretch from one pin to the next |
| site | a time chosen for a pin. It has none while the allele is not yet born |
| pivot | the date from which `moves.transport` works outwards, best where the samples fix the path |
| precision | minus the second derivative of an anchor's log-likelihood in the angle: n for a binomial |
| telling | of an anchor: so precise that a bridge drawn blind to it would seldom be accepted |
| steepness | ∫|φ′|^(2/3) dt, where φ′ is the slope in the angle of selection's potential (see `cells`) |
| bend | ∫√(a bound on |φ″|) dt, which is about σ/4 for each unit of time |
| noise | the cube of the whole path's steepness |

A move redraws the cells that it touches, so the estimates of their weights must be steady. A telling anchor
therefore gets a pin of its own, and other pins are added where selection is strong. Over a cell of span δ the
log estimate has a variance of about φ′²δ³/12, which is a twelfth of its steepness cubed. The sum over N cells
is least when they share the steepness equally, and is then noise/12N². That sets N.

`sweep.observe` adds up the last three words over warm-up. None of this changes the law that is sampled.
"""

import numpy as np

from pymc_wf.augmented import density
from pymc_wf.chain.driver import Chain, care
from pymc_wf.model.process import Floats, to_angles

_NOISE = 3.0  # Σφ′²δ³ over a path, at most
_NEAR_BOUNDARY = 1.5  # pins for each unit of time, over σ/4, where φ′ is small but soon would not be
_TELLING = 0.15  # the precision of a cell's samples times their distance from its pin, at most
_JOINED = 30.0  # a guess at the precision of a term that joins several anchors
_KNOTS_A_PIN = 10  # roughly, with its cell's skeleton; it converts the limits on knots to limits on pins
_CLEAR = 2.0  # standard deviations between a boundary and a pivot, or a pin that is nearly Gaussian
_STILL = 1e-14  # a variance of the angle that is only rounding
_MOST_MEMORY = 0.999  # leaves every pin some noise of its own


def _precisions(chain: Chain) -> Floats:
    """How sharply each anchor's terms fix its angle, about where it is now."""
    step = 1e-3
    angles = np.clip(to_angles(chain.inputs[: chain.anchors]), 2 * step, np.pi - 2 * step)
    with np.errstate(all="ignore"):
        low, middle, high = (
            chain.model.own_terms(chain.inputs, np.sin((angles + k * step) / 2) ** 2) for k in (-1, 0, 1)
        )
        return np.nan_to_num(np.abs(2 * middle - low - high) / step**2, nan=1e12, posinf=1e12)


def _telling_dates(dates: Floats, precisions: Floats, start: float) -> list[float]:
    """The dates that need a pin. Of several close together one will do, and the others ride along."""
    chosen = [dates[-1]]
    total = 0.0  # the variance that a bridge gives the anchors since the last pin, over their own
    for date, precision in zip(dates[-2::-1].tolist(), precisions[-2::-1].tolist(), strict=True):
        total += precision * min(chosen[-1] - date, date - start)
        if total > _TELLING:
            chosen.append(date)
            total = 0.0
    return chosen[::-1]


def _divide(about: np.void, sites: np.ndarray, forced: Floats, sweeps: float) -> Floats | None:
    """Divide the stretches between the `forced` times. None if that would take too many pins."""
    steepness = sites["steepness"] / sweeps
    # The mean of a cube leans to the posterior's strongest selection, where too few pins would trap a chain.
    pins = np.sqrt(about["noise"] / sweeps * care(about) / _NOISE)
    wanted = np.maximum(pins * steepness / (steepness.sum() or 1), _NEAR_BOUNDARY * sites["bend"] / sweeps)
    if not wanted.sum() * _KNOTS_A_PIN <= density.MAX_SKELETON:
        return None
    alive = sites["time"] > about["earliest"]
    times = np.append(about["earliest"], sites["time"][alive])
    total = np.append(0, np.cumsum(wanted[alive]))  # the pins wanted up to each of those times
    levels = np.append(0, np.interp(forced, times, total))
    pieces = np.round(np.diff(levels)).astype(int)
    between = [np.linspace(levels[j], levels[j + 1], pieces[j] + 1)[1:-1] for j in np.flatnonzero(pieces > 1)]
    return np.union1d(forced, np.interp(np.concatenate([[], *between]), total, times))


def _moments(sites: np.ndarray) -> tuple[Floats, Floats]:
    """The mean and the variance of each site's angle, since the sites were chosen."""
    visits = np.maximum(sites["visits"], 1)
    mean = sites["total"] / visits
    return mean, np.maximum(sites["squares"] / visits - mean**2, 0)


def _fit_gaussian_chain(sites: np.ndarray, start_time: float, times: Floats) -> Floats:
    """Rows for `times` and then the start: the mean, deviation and memory that `moves.fitted` takes.

    `sites` are a locus's old ones, and last its start's. Along a Markov chain correlations multiply, so their
    logarithms can be summed, and read off at other times.
    """
    seen = sites[:-1][(sites["time"][:-1] > start_time) & (sites["visits"][:-1] > 0)]
    seen = np.append(sites[-1], seen)
    known = np.append(start_time, seen["time"][1:])
    mean, variance = _moments(seen)
    shared = (
        variance[1:]
        + variance[:-1]
        - (seen["jumps"] / np.maximum(seen["visits"], 1))[1:]
        + np.diff(mean) ** 2
    )
    correlations = shared / (2 * np.sqrt(variance[1:] * variance[:-1]) + 1e-100)
    forgotten = np.append(0, -np.log(np.clip(correlations, 0.01, 1)).cumsum())
    wanted = np.append(start_time, times)
    mean, variance, forgotten = (np.interp(wanted, known, own) for own in (mean, variance, forgotten))
    deviation = np.sqrt(variance)
    deviation *= (np.minimum(mean, np.pi - mean) > _CLEAR * deviation) & (variance > _STILL)
    memory = np.minimum(np.exp(-np.diff(forgotten, prepend=-np.inf)), _MOST_MEMORY)
    return np.roll(np.column_stack([mean, deviation, memory]), -1, axis=0)


def _pivot(chain: Chain, about: np.void, dates: Floats, precisions: Floats) -> float:
    """The date in the middle of what the samples say; or −inf for the start, if it holds the path itself."""
    start = chain.arrays["pins"][about["first"]]
    epoch = chain.arrays["epochs"][about["law"]]
    given = not (about["stationary"] or about["logit_at"] >= 0)
    x = chain.inputs[about["first_anchor"] : about["stop_anchor"]]
    if not about["born"]:  # a path that is often lost or fixed by a date cannot be moved from there
        sites = chain.arrays["sites"][about["first_site"] : about["stop_site"]]
        mean, variance = (np.interp(dates, sites["time"], own) for own in _moments(sites))
        x = x * (np.minimum(mean, np.pi - mean) ** 2 > _CLEAR**2 * variance)
    weights = np.cumsum(precisions * x * (1 - x))  # precisions in the log odds, which a shift moves
    middle = dates[np.searchsorted(weights, weights[-1] / 2)]
    # A given start holds the path if selection outweighs drift there, that is if σ·x(1 − x) exceeds 2.
    held = given and start["x"] * (1 - start["x"]) * np.sqrt(epoch["bend"]) > 0.5
    return -np.inf if held or (middle == dates[0] and not about["born"]) else middle


def _sites_of(chain: Chain, locus: int, precisions: Floats) -> Floats:
    """The times of a locus's sites. Its pivot is set on the way."""
    arrays = chain.arrays
    about = chain.loci[locus]
    own = slice(about["first_anchor"], about["stop_anchor"])
    epochs = arrays["epochs"][about["law"] :][: about["epochs"]]
    dates = arrays["anchors"]["time"][own]
    places = arrays["anchors"]["place"][own]
    joined = arrays["places"]["reach"][places] < places
    about["pivot"] = _pivot(chain, about, dates, precisions[own])
    scaled = (precisions[own] + _JOINED * joined) / epochs["rho"][np.searchsorted(epochs["end"], dates)]
    scaled[(dates[:, None] == epochs["end"]).any(axis=1)] = 1e100  # a fixed change has a pin in any case
    scaled[-2:-1] += 1e100 * about["closed"]  # a bridge needs a pin that can move
    forced = np.array(_telling_dates(dates, scaled, -np.inf if about["born"] else dates[0]))
    sites = arrays["sites"][about["first_site"] : about["stop_site"]]
    times = _divide(about, sites, forced, arrays["status"]["sweeps"][0])
    if times is None:
        raise chain.too_large(locus)
    return times


def choose_sites(chain: Chain) -> None:
    """Choose anew from the sums that the sweeps of warm-up keep, and go on from the same paths."""
    chain.observe()
    precisions = _precisions(chain)
    old_sites = chain.arrays["sites"]
    old_steps = chain.arrays["site_steps"]
    chosen = []
    nearest = []  # for each new site, the next old one
    fits = []
    knots_wanted = 0
    for locus, (first, stop, epochs) in enumerate(chain.loci[["first_site", "stop_site", "epochs"]].tolist()):
        chosen.append(_sites_of(chain, locus, precisions))
        fit = _fit_gaussian_chain(old_sites[first : stop + 1], chain.loci["earliest"][locus], chosen[-1])
        fits += [fit, np.zeros((epochs - 1, fit.shape[1]))]  # a pin at a change that moves has none
        nearest += [
            first + np.searchsorted(old_sites["time"][first:stop], chosen[-1]),
            stop + np.arange(epochs),
        ]
        knots_wanted += _KNOTS_A_PIN * len(chosen[-1])
        if knots_wanted > density.MAX_SKELETONS:
            raise chain.too_large(locus)
    knots = chain.export()
    chain.set_sites(chosen)
    chain.load(knots, knots[0, density.KEY], 0, len(chosen), False)
    for name, values in zip(("typical", "deviation", "memory"), np.concatenate(fits).T, strict=True):
        chain.arrays["sites"][name] = values
    _inherit(chain, old_sites[np.concatenate(nearest)], old_steps[np.concatenate(nearest)])


def _inherit(chain: Chain, old: np.ndarray, old_steps: np.ndarray) -> None:
    """Let each new site go on with what was learnt at an old one."""
    for name in ("log_scale", "batches"):
        chain.arrays["site_steps"][name] = old_steps[name]
    _, variance = _moments(old)
    # Pins that are held tightly mix fast, so moving them must not count for more than moving the others.
    first = chain.loci["first_site"]
    sizes = np.diff(first, append=len(old))
    variance = np.maximum(variance, np.repeat(np.add.reduceat(variance, first) / sizes, sizes))
    chain.arrays["sites"]["spread"] = np.where(variance > _STILL, np.sqrt(variance), old["spread"])
