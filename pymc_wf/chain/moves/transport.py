"""Carrying a whole path along with a change, by keeping its noise.

Under strong selection a path is nearly fixed by σ and by any one of its values, so neither can move alone.
Here each held pin is predicted from its neighbour by the deterministic flow, going out both ways from a
*pivot*, and its deviation from the prediction is kept, or rotated towards fresh noise. This is the
non-centred scheme of Golightly and Wilkinson (2008), with the exact density in the ratio.

The prediction heeds the samples too. A Kalman filter, run inwards from both ends, tells each pin the angle
that the samples at it and beyond it *aim* for, and their *pull*, a precision. Were all Gaussian, the
deviations would then be independent standard normals in the posterior, whatever the parameters.

Near a boundary the noise is far from Gaussian, so a pin there is drawn afresh about its prediction. A loss, a
fixation or an unseen rise from 0 can then change its date, and does not hold σ in place. A pin whose
prediction hardly moves stays where it is, and pins that must lead back to a start above 0 are only scaled.

But a path that is traced back to a drawn start is *repelled* by the boundaries. Under a flat prior, and
backwards in time, it is nearly the diffusion with −σ and the mutation rates 2 − θ. Its noise is then close to
Gaussian everywhere, and it forgets a change of the pivot once it is near a boundary, as the posterior does.
"""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.bridges import move_angle, step_logit
from pymc_wf.chain.calls import forward_point
from pymc_wf.chain.laws import set_angle
from pymc_wf.chain.state import State
from pymc_wf.chain.transition import HIGHEST, LOWEST, transition_factor
from pymc_wf.model.selection import evaluate

_CLEAR = 4.0  # standard deviations between a prediction and a boundary that is not near
_SLIGHT = 0.6  # a change of a prediction, in standard deviations, that is not worth a fresh draw
_FADED = 0.1  # a step in logit that is not worth redrawing a cell for

SCALE, REDRAW, REPEL = range(3)  # what a pin near a boundary does: it is scaled, redrawn or repelled

Prediction = tuple[float, float, float]  # an angle, its variance, and the push that mutation adds to it


@jit_inner
def _flow(state: State, near: int, far: int, angle: float) -> tuple[Prediction, float]:
    """Where selection takes an angle at pin `near` by pin `far`, and the slope of that in the angle."""
    pins = state.pins
    way = 1.0 if near < far else -1.0
    root = max(math.tan(0.5 * angle), 1e-150)  # the square root of the odds
    variance = push = 0.0
    slope = 1.0
    for k in range(abs(far - near)):
        cell = pins[near + 1 + k] if near < far else pins[near - k]
        selection, rates, span = state.selection[cell.epoch], state.epochs[cell.epoch], way * cell.span
        growth = 1.0
        for _ in range(min(len(selection), 2)):  # the midpoint rule, which is exact if η is constant
            odds = root * root * growth
            growth = math.exp(min(max(0.25 * span * evaluate(selection, odds / (1.0 + odds)), -3.0), 3.0))
        gain = growth * (1.0 + root * root) / (1.0 + (root * growth) ** 2)  # of a deviation, over the cell
        variance = variance * gain * gain + cell.span * (1.0 + 4.0 * gain + gain * gain) / 6.0
        push += 0.5 * span * ((rates.theta1 - 0.5) / root - (rates.theta2 - 0.5) * root)
        root = min(root * growth, 1e17)
        slope *= gain
    return (2.0 * math.atan(root) if 0.0 < angle < math.pi else angle, variance, push), slope


@jit_inner
def _filter(state: State, first: int, pivot: int, last: int) -> None:
    """Set the aims and pulls of a list of pins. They depend on the law, and not on the pins' values."""
    pins = state.pins
    for j in range(first, last + 1):
        pins[j].aim = state.sites[pins[j].site].reading
        pins[j].pull = state.sites[pins[j].site].precision
    for j in range(first, last):
        far = j if j < pivot else last + pivot - j
        near = far + 1 if j < pivot else far - 1
        if pins[far].pull > 0.0:
            # Linearised about the aim, a flow that the samples contradict would seem certain of its end.
            centre = state.sites[pins[far].site].typical or pins[far].aim
            (mean, variance, _), slope = _flow(state, far, near, centre)
            mean = min(max(mean + slope * (pins[far].aim - centre), 0.0), math.pi)
            variance += slope * slope / pins[far].pull
            pins[near].pull += 1.0 / variance
            pins[near].aim += (mean - pins[near].aim) / (variance * pins[near].pull)
            state.status[0].work += 1.0


@jit_inner
def _aim_pins(state: State, locus: int, pivot: int) -> None:
    """Prepare the proposed pins and the current ones for transport from a held pin."""
    about = state.loci[locus]
    pins = state.pins
    _filter(state, about.new_first, pivot, about.new_last)
    if pins[about.new_first].epoch != pins[about.first].epoch:  # the law is new
        _filter(state, about.first, pins[pivot].partner, about.last)
        return
    for j in range(about.new_first, about.new_last + 1):
        pins[pins[j].partner].aim = pins[j].aim
        pins[pins[j].partner].pull = pins[j].pull


@jit_inner
def _predict(state: State, near: int, far: int) -> Prediction:
    """Pin `far`, given pin `near` and the samples from there on."""
    pin = state.pins[far]
    (mean, variance, push), _ = _flow(state, near, far, state.pins[near].angle)
    share = 1.0 / (1.0 + variance * pin.pull)  # the flow's
    if 0.0 < mean < math.pi:  # no sample draws a lost allele back
        mean = pin.aim + share * (mean - pin.aim)
        mean = min(max(mean, 0.0), math.pi)  # an aim on a boundary may be rounded past it
    return mean, share * variance, share * push


@jit_inner
def _is_clear(prediction: Prediction) -> bool:
    mean, variance, push = prediction
    return min(mean, math.pi - mean) > _CLEAR * math.sqrt(variance) + abs(push)


@jit_inner
def _keep_noise(state: State, pin: int, old: Prediction, new: Prediction, turn: float) -> float:
    """Give a pin its old deviation from the new prediction, rotated by `turn`; the log proposal ratio."""
    if new == old and not turn:  # rounding must not move it, or its cell would be redrawn
        return 0.0
    old_mean, old_variance, old_push = old
    mean, variance, push = new
    noise = new_noise = (state.pins[pin].angle - old_mean - old_push) / math.sqrt(old_variance)
    if turn:
        new_noise = math.cos(turn) * noise + math.sin(turn) * state.rng.standard_normal()
    log_ratio = 0.5 * (new_noise * new_noise - noise * noise + math.log(variance / old_variance))
    return log_ratio + move_angle(state, pin, mean + push + new_noise * math.sqrt(variance))


@jit_inner
def _is_reachable(state: State, pin: int) -> bool:
    """Whether both boundaries are, in the cell that ends at a pin."""
    rates = state.epochs[state.pins[pin].epoch]
    return max(rates.theta1, rates.theta2) < 1.0


@jit_inner
def _predict_repelled(state: State, near: int, far: int) -> Prediction:
    """As `_predict`, backwards. Near a boundary the angle is a Bessel process in 4 − 2θ dimensions."""
    pin = state.pins[far]
    rates = state.epochs[state.pins[near].epoch]
    (mean, variance, _), _ = _flow(state, near, far, state.pins[near].angle)
    low = math.sqrt(mean * mean + (3.0 - 2.0 * rates.theta1) * variance)
    high = math.sqrt((math.pi - mean) ** 2 + (3.0 - 2.0 * rates.theta2) * variance)
    # On the boundary itself, the length of a Gaussian vector has about half the variance of a component.
    variance *= 0.5 + 0.5 * min(mean / low, (math.pi - mean) / high) ** 2
    mean = low + (math.pi - high) - mean
    share = 1.0 / (1.0 + variance * pin.pull)
    return pin.aim + share * (mean - pin.aim), share * variance, 0.0


@jit_inner
def _carry_pin(state: State, near: int, far: int, turn: float, rule: int) -> float:
    """Move pin `far` with its neighbour. The reverse move makes the same choice among the rules."""
    pin = state.pins[far]
    old = state.pins[pin.partner]
    state.status[0].work += 4.0
    if rule == REPEL and _is_reachable(state, near) and _is_reachable(state, state.pins[near].partner):
        if not LOWEST < old.angle < HIGHEST:
            return 0.0
        before = _predict_repelled(state, state.pins[near].partner, pin.partner)
        return _keep_noise(state, far, before, _predict_repelled(state, near, far), turn)
    redraw = rule == REDRAW
    before = _predict(state, state.pins[near].partner, pin.partner)
    after = _predict(state, near, far)
    if _is_clear(before) and _is_clear(after):
        return _keep_noise(state, far, before, after, turn)
    old_mean, old_variance, _ = before
    mean, variance, _ = after
    if redraw and not turn and (mean - old_mean) ** 2 < _SLIGHT**2 * (variance + old_variance):
        return 0.0
    if redraw:
        set_angle(state, far, forward_point(state, pin.epoch, variance, mean))
        log_ratio = transition_factor(state, 1.0, old.epoch, old_variance, old_mean, old.angle)
        return log_ratio + transition_factor(state, -1.0, pin.epoch, variance, mean, pin.angle)
    scale = max(math.sin(0.5 * (mean + old_mean)), math.sqrt(2.0 * (variance + old_variance)))
    step = 2.0 * (mean - old_mean) / scale
    return step_logit(state, far, step) if abs(step) > _FADED else 0.0


@jit_inner
def _transport(state: State, pivot: int, end: int, turn: float, rule: int) -> float:
    """Carry the held pins from `pivot` to `end`, rotating their noise by `turn`; the log proposal ratio."""
    near, way, log_ratio = pivot, 1 if pivot <= end else -1, 0.0
    for far in range(pivot + way, end + way, way):
        if state.pins[far].partner >= 0 and log_ratio > -math.inf:
            log_ratio += _carry_pin(state, near, far, turn, rule)
            near = far
    return log_ratio


@jit_inner
def _first_free(state: State, locus: int) -> int:
    about = state.loci[locus]
    return about.new_first + (not (about.stationary or about.logit_at >= 0))


@jit_inner
def _transport_back(state: State, locus: int, pivot: int, turn: float) -> float:
    """From `pivot` to the start, which moves too unless it is given."""
    about, earliest = state.loci[locus], _first_free(state, locus)
    given = earliest > about.new_first
    from_zero = given and state.pins[about.new_first].x == 0.0 == state.pins[about.first].x
    rule = REPEL if about.logit_at >= 0 else REDRAW if from_zero else SCALE
    return _transport(state, pivot, min(earliest, pivot), turn, rule)


@jit_inner
def spread_from_pivot(state: State, locus: int, shift: float, turn: float) -> float:
    """Add `shift` to the logit at the locus's pivot, and carry the proposed pins on both sides of it."""
    about, pins = state.loci[locus], state.pins
    first = pivot = about.new_first
    if about.pivot > -math.inf and pins[first].x == pins[about.first].x:  # a new x₀ leads the way
        pivot += 1
        while pivot <= about.new_last and (pins[pivot].partner < 0 or pins[pivot].time < about.pivot):
            pivot += 1
    if pivot > about.new_last or (shift and pivot < _first_free(state, locus)):
        return -math.inf if shift or turn else 0.0
    _aim_pins(state, locus, pivot)
    old = pins[pins[pivot].partner]
    before = (old.aim, 1.0 / old.pull, 0.0)
    after = (pins[pivot].aim, 1.0 / pins[pivot].pull, 0.0)
    log_ratio = 0.0
    if shift:
        log_ratio = step_logit(state, pivot, shift)
    elif _is_clear(before) and _is_clear(after) and pivot >= _first_free(state, locus):
        log_ratio = _keep_noise(state, pivot, before, after, turn)
    log_ratio += _transport_back(state, locus, pivot, turn)
    return log_ratio + _transport(state, pivot, about.new_last - about.closed, turn, REDRAW)
