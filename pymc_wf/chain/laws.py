"""What the model's output means for a locus: its epochs, its start, and the times of its pins."""

import math

from pymc_wf._numba import jit_inner
from pymc_wf.chain.calls import log_normaliser
from pymc_wf.chain.state import State
from pymc_wf.model.checks import MAX_THETA
from pymc_wf.model.process import THETA_FLOOR, to_angle, to_frequency
from pymc_wf.model.selection import bounds, log_stationary_weight, potential
from pymc_wf.neutral.special import log_beta

SAME, CHANGED, INVALID = range(3)


@jit_inner
def same_mutation(state: State, epoch: int, other: int) -> bool:
    a, b = state.epochs[epoch], state.epochs[other]
    return a.theta1 == b.theta1 and a.theta2 == b.theta2


@jit_inner
def _read_epoch(state: State, locus: int, e: int) -> int:
    about, outputs = state.loci[locus], state.outputs
    now, new, degree = about.law + e, about.new_law + e, about.degree
    old, epoch, selection = state.epochs[now], state.epochs[new], state.selection[new][:degree]
    state.epochs[new] = old
    epoch.end = outputs[about.changes_at + e] if e < about.epochs - 1 else math.inf
    rho = epoch.rho = outputs[about.rho_at + e]
    theta1, theta2 = outputs[about.theta_at + 2 * e] * rho, outputs[about.theta_at + 2 * e + 1] * rho
    # The chain stops with an error once θρ passes its limit, long before this could cut a prior short.
    if not (0.0 < rho < math.inf and theta1 >= 0.0 and 0.0 <= theta2 <= 10.0 * MAX_THETA - theta1):
        return INVALID
    epoch.theta1, epoch.theta2 = max(theta1, THETA_FLOOR), max(theta2, THETA_FLOOR)
    same = same_mutation(state, now, new)
    if not same:
        epoch.log_beta = log_beta(epoch.theta1, epoch.theta2)
    for k in range(degree):
        selection[k] = outputs[about.selection_at + e * degree + k] * rho
        same = same and selection[k] == state.selection[now, k]
    potential(selection, epoch.theta1, epoch.theta2, state.phi[new])
    if not same:
        epoch.low, epoch.high = bounds(state.phi[new][: 2 * degree + 1])
        # In the angle φ is a trigonometric polynomial of degree 2D, so Bernstein's inequality holds.
        epoch.bend = 2.0 * degree * degree * (epoch.high - epoch.low)
        epoch.twist = 2.0 * degree * epoch.bend
        if about.stationary and e == 0 and epoch.bend < math.inf:
            epoch.normaliser = log_normaliser(state, new, selection)
    if not (0.0 <= epoch.bend < math.inf and epoch.end > -math.inf):
        return INVALID
    return SAME if same and epoch.end == old.end and rho == old.rho else CHANGED


@jit_inner
def read_law(state: State, locus: int) -> int:
    """Fill the locus's proposed epochs and its proposed start from the model's output; say if they differ."""
    about, verdict = state.loci[locus], SAME
    for e in range(about.epochs):
        verdict = max(verdict, _read_epoch(state, locus, e))
    old, start = state.pins[about.first], state.pins[about.new_first]
    start.time, start.angle, start.x, start.logit = state.outputs[about.t0_at], old.angle, old.x, old.logit
    if not (about.stationary or about.logit_at >= 0):
        start.x = state.outputs[about.x0_at]
        if not 0.0 <= start.x <= 1.0:
            return INVALID
        start.angle = to_angle(start.x)
    if not abs(start.time) < math.inf:
        return INVALID
    return max(verdict, SAME if start.time == old.time and start.x == old.x else CHANGED)


@jit_inner
def lay_pins(state: State, locus: int) -> None:
    """List the proposed pins, with no values yet: one at each site and each change after the start."""
    about, pins, epochs = state.loci[locus], state.pins, state.epochs
    j, epoch, site = about.new_first, about.new_law, about.first_site
    pins[j].epoch, pins[j].site, pins[j].first_anchor = epoch, about.stop_site, about.first_anchor
    while True:
        pin = pins[j]
        pin.stop_anchor, pin.partner, pin.kept = pin.first_anchor, -1, False
        while pin.stop_anchor < about.stop_anchor and state.anchors[pin.stop_anchor].time <= pin.time:
            pin.stop_anchor += 1
        while site < about.stop_site and state.sites[site].time <= pin.time:
            site += 1
        if site == about.stop_site:
            about.new_last = j
            return
        while epochs[epoch].end <= pin.time:
            epoch += 1
        j += 1
        later = pins[j]
        later.time, later.site = state.sites[site].time, site
        if epochs[epoch].end < later.time:
            later.time, later.site = epochs[epoch].end, about.stop_site + 1 + epoch - about.new_law
        later.span, later.epoch = (later.time - pin.time) / epochs[epoch].rho, epoch
        later.first_anchor, later.logit = pin.stop_anchor, math.nan


@jit_inner
def adopt(state: State, locus: int) -> None:
    """Make the proposed epochs and pins the current ones."""
    about = state.loci[locus]
    about.law, about.new_law = about.new_law, about.law
    about.first, about.last, about.new_first, about.new_last = (
        about.new_first, about.new_last, about.first, about.last
    )  # fmt: skip


@jit_inner
def set_angle(state: State, pin: int, angle: float) -> None:
    state.pins[pin].angle, state.pins[pin].x = angle, to_frequency(angle)


@jit_inner
def set_logit(state: State, pin: int, logit: float) -> None:
    """Move a drawn start. It keeps its logit, as its prior may reach where the angle is rounded."""
    state.pins[pin].logit = logit
    set_angle(state, pin, 2.0 * math.atan(math.exp(0.5 * min(logit, 100.0))))


@jit_inner
def log_stationary(state: State, start: int) -> float:
    """The log density of a stationary start, against Beta(θ₁, θ₂)."""
    pin = state.pins[start]
    return log_stationary_weight(state.selection[pin.epoch], pin.x) - state.epochs[pin.epoch].normaliser
