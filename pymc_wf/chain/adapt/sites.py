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
| noise | the cube of the steepness since the last site |

A move redraws the cells that it touches, so the estimates of their weights must be steady. A telling anchor
therefore gets a pin of its own, and other pins are added where selection is strong. Over a cell of span δ the
log estimate has a variance of about φ′²δ³/12, which is a twelfth of its steepness cubed. The sum over N cells
is least when they share the steepness equally, and is then its whole cubed, over 12N². That sets N.

`sweep.observe` adds up the last two words over warm-up. None of this changes the law that is sampled.
"""

import numpy as np

from pymc_wf.augmented import density
from pymc_wf.chain.adapt.readings import Readings, moments
from pymc_wf.chain.driver import Chain, care
from pymc_wf.model.process import Floats

_NOISE = 4.0  # Σφ′²δ³ over a path, at most
_NEAR_BOUNDARY = 1.5  # pins for each unit of time, over σ/4, where φ′ is small but soon would not be
_TELLING = 0.15  # the precision of a cell's samples times their distance from its pin, at most
_JOINED = 30.0  # a guess at the precision of a term that joins several anchors
_KNOTS_A_PIN = 10  # roughly, with its cell's skeleton; it converts the limits on knots to limits on pins
_CLEAR = 2.0  # standard deviations between a boundary and a pivot
_STILL = 1e-14  # a variance of the angle that is only rounding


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
    # The mean of a cube leans to each stretch's steepest paths, where too few pins would trap a chain.
    steepness = np.cbrt(sites["noise"] / sweeps)
    pins = np.sqrt(steepness.sum() ** 3 * care(about) / _NOISE)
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


def _pivot(chain: Chain, about: np.void, dates: Floats, precisions: Floats) -> float:
    """The date in the middle of what the samples say; or −inf for the start, if it holds the path itself."""
    start = chain.arrays["pins"][about["first"]]
    epoch = chain.arrays["epochs"][about["law"]]
    given = not (about["stationary"] or about["logit_at"] >= 0)
    x = chain.inputs[about["first_anchor"] : about["stop_anchor"]]
    if not about["born"]:  # a path that is often lost or fixed by a date cannot be moved from there
        sites = chain.arrays["sites"][about["first_site"] : about["stop_site"]]
        mean, variance = (np.interp(dates, sites["time"], own) for own in moments(sites))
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
    readings = Readings(chain)
    old_sites = chain.arrays["sites"]
    old_steps = chain.arrays["site_steps"]
    chosen = []
    nearest = []  # for each new site, the next old one
    read = []
    knots_wanted = 0
    for locus, (first, stop, epochs) in enumerate(chain.loci[["first_site", "stop_site", "epochs"]].tolist()):
        chosen.append(_sites_of(chain, locus, readings.precisions))
        read += [readings.at_sites(locus, chosen[-1]), np.zeros((epochs - 1, 3))]  # none at a moving change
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
    for name, values in zip(("typical", "reading", "precision"), np.concatenate(read).T, strict=True):
        chain.arrays["sites"][name] = values
    _inherit(chain, old_sites[np.concatenate(nearest)], old_steps[np.concatenate(nearest)])


def _inherit(chain: Chain, old: np.ndarray, old_steps: np.ndarray) -> None:
    """Let each new site go on with what was learnt at an old one."""
    for name in ("log_scale", "batches"):
        chain.arrays["site_steps"][name] = old_steps[name]
    _, variance = moments(old)
    # Pins that are held tightly mix fast, so moving them must not count for more than moving the others.
    first = chain.loci["first_site"]
    sizes = np.diff(first, append=len(old))
    variance = np.maximum(variance, np.repeat(np.add.reduceat(variance, first) / sizes, sizes))
    chain.arrays["sites"]["spread"] = np.where(variance > _STILL, np.sqrt(variance), old["spread"])
