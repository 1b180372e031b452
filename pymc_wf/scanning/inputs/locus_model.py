"""What a scan assumes at every locus: the process, how samples are read, and how a series starts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.process import Floats, Ints, to_angles
from pymc_wf.study.model import Model

BANDS = np.linspace(0.0, np.pi / 2, 14)  # their centres, in the angle of the minor allele
BAND_WIDTH = 0.08  # two thirds of their spacing, so that what is tabulated by band is smooth in the frequency
FLOW_STEPS = 8  # of the midpoint rule under dominance, and more where selection is strong
FIRST_OVERDISPERSION = 0.01  # where its estimation begins


def in_bands(frequency: Floats) -> Floats:
    """The share (..., bands) of each frequency in each of the overlapping bands."""
    angles = to_angles(np.minimum(frequency, 1 - frequency))
    return special.softmax(-0.5 * ((angles[..., None] - BANDS) / BAND_WIDTH) ** 2, axis=-1)


@dataclass(frozen=True)
class Spectrum:
    """A law of the starting frequency: Beta(shape, shape), times a height in each of `BANDS` if given.

    It is the same for both alleles, so no result depends on which of them was counted.
    """

    shape: float = 1.0
    heights: tuple[float, ...] = ()

    def weights(self, log_odds: Floats, spacing: Floats) -> Floats:
        """Quadrature weights for a grid from 0 to 1, from its inner nodes' log odds and their spacing."""
        x = special.expit(log_odds)
        a = self.shape
        inner = spacing * np.exp(a * (2 * special.log_expit(log_odds) - log_odds) - special.betaln(a, a))
        # The trapezoid rule's leading errors at an end where the density is a power (Navot 1961).
        inner[[0, -1]] *= 1 - special.zeta(-2 * a - 1)
        upper = 0.5 - inner @ x
        weights = np.concatenate([[1 - inner.sum() - upper], inner, [upper]])
        if not self.heights:
            return weights
        return weights * (in_bands(np.concatenate([[0.0], x, [1.0]])) @ self.heights)


NEUTRAL = Spectrum(0.2)  # close to the 1/x of a population of constant size
BY_BAND = tuple(Spectrum(NEUTRAL.shape, tuple(heights)) for heights in np.eye(len(BANDS)).tolist())


@dataclass(frozen=True, eq=False)
class LocusModel:
    """The diffusion at σ = 1 over E epochs, in the units of the study's reference size."""

    changes: Floats  # (E − 1,)
    rho: Floats  # (E,)
    theta: Floats  # (E, 2)
    strength: Floats  # (E,): the factor on σ
    eta: Floats  # its coefficients
    variable: Floats | None = None  # (E,): the factor on σ's slope in an environment, less its mean over time
    overdispersion: float = 0.0
    first_date_overdispersion: float = 0.0  # more of it there, for the replicates' shared history since then
    shape: float = 1.0  # of the symmetric Beta law of the starting frequency
    shared: float = 0.0  # the prior probability that a locus's replicates had one founder
    divergence: float = 0.0  # the drift, in units of time at ρ = 1, from that founder to each first sample

    @staticmethod
    def of(model: Model) -> "LocusModel":
        options = model.options
        unit = np.full(model.shape("s"), model.population.to_s(1.0))
        given = model.coefficients({"s": unit, "s_slope": np.zeros(1)})
        changes, rho, theta, _ = given.process(np.broadcast_shapes((1,), *given.axes.values()))
        # Every path has the same process, but that a base population, which has no future, has no selection.
        strength = _strengths(given).max(axis=0)
        variable = None
        if environment := model.selection.environment:
            mean = environment.moments(model.study)[0].item()
            by_series = _strengths(model.coefficients({"s": 0 * unit, "s_slope": unit.reshape(1)}))
            variable = by_series[np.argmin(model.samples.is_base)] - mean * strength
        return LocusModel(
            changes=changes,
            rho=rho.reshape(-1, rho.shape[-1])[0],
            theta=theta.reshape(-1, *theta.shape[-2:])[0],
            strength=strength,
            variable=variable,
            eta=given.eta,
            overdispersion=(
                FIRST_OVERDISPERSION
                if options.estimates_overdispersion
                else float(model.fixed.get("overdispersion", 0.0))
            ),
            shared=_chance_of_one_founder(model),
        )

    def overdispersion_at(self, first_date: np.ndarray) -> Floats:
        """That of samples which are, or are not, of the first date."""
        return 1 - (1 - self.overdispersion) * (1 - self.first_date_overdispersion * first_date)

    def alike(self, replicates: int) -> bool:
        """Whether one starting frequency describes nearly every locus. If not, less is assumed.

        Past a divergence of 0.2, a rare allele is lost from most replicates before they are sampled.
        """
        return replicates == 1 or (self.shared >= 0.9 and self.divergence < 0.2)

    def split(self, times: Floats) -> "LocusModel":
        """The same model, with further changes at which nothing changes yet."""
        changes = np.union1d(self.changes, times)
        own = np.searchsorted(self.changes, [*changes, np.inf])
        return replace(
            self,
            changes=changes,
            rho=self.rho[own],
            theta=self.theta[own],
            strength=self.strength[own],
            variable=None if self.variable is None else self.variable[own],
        )

    def with_slope(self, sigma: float, slope: float) -> "LocusModel":
        """The model whose selection at σ = 1 is `sigma`, with this `slope` in the environment."""
        assert self.variable is not None
        return replace(self, strength=sigma * self.strength + slope * self.variable)

    def slope_path(self, times: Floats) -> Floats:
        """How far a unit of slope has moved the angle since the first of these times, at a frequency of ½."""
        assert self.variable is not None
        return self.spans(times[0], times) @ self.variable / 4

    def spans(self, begin: Floats | float, end: Floats | float) -> Floats:
        """The time (..., E) that passes in each epoch, negative if `end` comes first."""
        low = np.append(-np.inf, self.changes)
        high = np.append(self.changes, np.inf)
        return np.clip(np.asarray(end)[..., None], low, high) - np.clip(
            np.asarray(begin)[..., None], low, high
        )

    def drift(self, begin: Floats | float, end: Floats | float) -> Floats:
        """The variance that drift adds to the angle."""
        return self.spans(begin, end) @ (1 / self.rho)

    def standard_error(self, times: Floats, n: Ints) -> float:
        """Roughly that of σ at a frequency of ½, for the sample sizes `n` (loci, replicates, times).

        Over a time t selection moves the angle by σt/4. A slope through n calls that are spread evenly in
        time has a variance of 12/n over that time, and 4/n if they lie at the ends; 6/n is between them.
        """
        noise = 6.0 / np.median(n.sum(axis=(1, 2))) + self.drift(times[0], times[-1]) / n.shape[1]
        return float(4.0 * np.sqrt(noise) / (self.spans(times[0], times[-1]) @ self.strength))

    def flow(self, log_odds: Floats, push: Floats | float) -> tuple[Floats, Floats]:
        """Where selection alone takes these log odds, and that map's slope. `push` is σ × strength × time."""
        if len(self.eta) == 1:
            moved = log_odds + 0.5 * self.eta[0] * push
            return moved, np.ones_like(moved)

        def speed(state: Floats) -> Floats:
            x = special.expit(state[0])
            return 0.5 * push * np.stack([self.eta[0] + self.eta[1] * x, self.eta[1] * x * (1 - x)])

        state = np.stack(np.broadcast_arrays(log_odds, 0.0 * push))
        steps = FLOW_STEPS + int(np.abs(push).max() * abs(self.eta[1]) / 4)
        for _ in range(steps):  # the midpoint rule
            state = state + speed(state + speed(state) / (2 * steps)) / steps
        return state[0], np.exp(state[1])


def _strengths(given: Coefficients) -> Floats:
    """The factor (paths, E) on η."""
    selection = given.process(np.broadcast_shapes((1,), *given.axes.values()))[3]
    return selection.reshape(-1, *selection.shape[-2:]) @ given.eta / (given.eta @ given.eta)


def _chance_of_one_founder(model: Model) -> float:
    founders = model.samples.founders
    if len(founders) == 1 or model.options.founder in ("separate", "group"):
        return 0.0
    return 1.0 if model.options.founder == "shared" or not np.ptp(founders) else 0.5
