"""The simplest account of the background that the genome accepts.

A test of selection is only as good as its idea of what happens without it. Each of these is tried on a sample
of the loci, and kept only if the loci clearly need it:

1. axes along which samples of one date differ (`axes`);
2. a history that replicates shared (`shared_change`);
3. sizes by period, in place of one size (`drift`), which also take in a change of population between dates.

One region of the genome, or a few loci, cannot be its own control, and gets one size at most. Nor is a size
that was given overruled by loci that are mostly selected.
"""

import logging
import math
from dataclasses import dataclass, field, replace

import numpy as np

from pymc_wf.model.process import Floats
from pymc_wf.scanning.inputs.counts import COMMON
from pymc_wf.scanning.inputs.locus_model import NEUTRAL, LocusModel, Spectrum
from pymc_wf.scanning.learning.axes import MAX_AXES, learn_structure
from pymc_wf.scanning.learning.drift import MIN_LOCI, Drift
from pymc_wf.scanning.learning.population_size import (
    SizeEstimate,
    estimate_of,
    measure_drift,
    mostly_neutral,
    periods_differ,
)
from pymc_wf.scanning.learning.shared_change import SharedChange, mostly_selected, shared_change
from pymc_wf.scanning.learning.spectrum import fit_spectrum
from pymc_wf.scanning.learning.survey import Survey
from pymc_wf.scanning.structure.knots import spread_times
from pymc_wf.scanning.tasks import Workers

log = logging.getLogger("pymc_wf")

AS_STATED = "as stated"
ONE_SIZE = "one size"
BY_PERIOD = "sizes by period"
AXES = "axes"

LOCI_FOR_BACKGROUND = 500  # common alleles; fewer could show only what is gross
LOCI_FOR_SPECTRUM = 1000  # that vary, for about 70 in each band
CONTRADICTION = 1.1  # the factor by which a given Ne must lie outside the estimate's interval
EACH_INTERVAL = 10  # is a period, if there are no more; the search costs two likelihoods a period
PERIODS = 6  # otherwise


@dataclass(frozen=True)
class Account:
    """What was learned, in plain numbers and lists, so that it can be saved as JSON."""

    kind: str = AS_STATED
    changes: list[float] = field(default_factory=list)  # the times between the periods
    factors: list[float] = field(default_factory=lambda: [1.0])  # on each period's drift, as it was stated
    fitted: dict[str, float] = field(default_factory=dict)  # fields of `LocusModel`
    heights: list[float] = field(default_factory=list)  # of the spectrum that calibrates the test
    calibration_drift: float = 1.0
    score_variance: float = 1.0
    axes: list[list[list[float]]] | None = None  # (halves, slots, axes), for the survey's `people`
    relatives: float = 0.0  # the variance that they add, over that of the calls' own noise
    record: dict[str, object] = field(default_factory=dict)

    def applied(self, stated: LocusModel) -> LocusModel:
        model = stated.split(np.array(self.changes))
        periods = np.searchsorted(self.changes, [*model.changes, np.inf])
        return replace(model, rho=model.rho / np.array(self.factors)[periods], **self.fitted)  # type: ignore[arg-type]

    def laid_out(self, survey: Survey) -> Survey:
        """The survey with its samples as this account needs them."""
        if self.fitted.get("first_date_overdispersion"):
            return survey.with_one_base()
        return survey.with_axes(self.axes, self.relatives)

    @property
    def spectrum(self) -> Spectrum:
        return Spectrum(NEUTRAL.shape, tuple(self.heights))


def learn_account(survey: Survey, learn: bool, workers: Workers) -> Account:
    unknown = _unknown(survey)
    teachers = survey.of_one_kind()
    if not unknown and (not learn or len(teachers.counts) < MIN_LOCI):
        return Account()
    if not learn:
        raise ValueError(f"`learn` is off, so `{unknown}` cannot be estimated; give it as a number.")
    common = (teachers.counts.minor_frequency() >= COMMON).sum()
    genome = bool(common >= LOCI_FOR_BACKGROUND and survey.spans_genome)
    account = Account(record={"genome": genome, "one_region": bool(survey.one_region())})
    if genome:
        account = _with_axes(account, survey)
        account = _with_shared_history(account, teachers)
        teachers = account.laid_out(survey).of_one_kind()

    stated = account.applied(teachers.model())
    drift = measure_drift(teachers, stated, workers) if len(teachers.counts) else None
    if drift is None or (unknown and drift.loci < MIN_LOCI):
        for fault in survey.faults:
            raise fault
        bound = estimate_of(teachers, drift) if drift else "No locus varies."
        raise ValueError(f"These loci are too few to estimate `{unknown}`; give it as a number. {bound}")
    if genome and not teachers.panel.structured:
        account.record["mostly_selected"] = mostly_selected(teachers.panel, stated, teachers.counts)
    stands = not genome or _given_size_stands(account, teachers, drift, workers)
    account = _with_one_size(account, teachers, drift, stands)
    if not stands:
        account = _with_periods(account, teachers, drift, workers)
    if "Ne" not in account.record and not account.changes:  # the given size stands
        _compare(teachers, drift, account)
        account.record["size_contradicted"] = bool(drift.low[0] > CONTRADICTION)
    return _with_spectrum(account, teachers)


def _unknown(survey: Survey) -> str | None:
    """An option that must be estimated."""
    if not survey.size_is_known:
        return "Ne"
    return "overdispersion" if survey.options.estimates_overdispersion else None


def _with_axes(account: Account, survey: Survey) -> Account:
    if survey.people is None:
        return account
    people = survey.people.of_one_kind()
    found = learn_structure(people.panel, people.model(), people.counts, people.halves.of(people.loci))
    if found is None:
        return account
    if count := found.loadings.shape[2]:
        log.info(
            "Samples of one date differ along %s, as ancestry, region, family or batch would make them; each "
            "locus is tested with that allowed for.",
            f"{count} axes" if count > 1 else "one axis",
        )
    if found.relatives:
        log.info(
            "Samples of about one date are alike, as relatives are. The test allows for %.0f%% more variance "
            "than their calls would have.",
            100 * found.relatives,
        )
    if count == MAX_AXES:
        log.warning(
            "Warning: no more axes than these are learned; if there are close relatives, keep one of each."
        )
    return replace(
        account,
        kind=AXES,
        axes=found.loadings.round(5).tolist(),
        relatives=found.relatives,
        record=account.record | {"relatives_variance": found.relatives},
    )


def _with_shared_history(account: Account, teachers: Survey) -> Account:
    """A difference between groups is not moved by what all share; and a changing s would pass for history."""
    options = teachers.options
    if len(teachers.panel.pools) == 1 or options.by is not None or options.environment is not None:
        return account
    shared = shared_change(teachers.panel, teachers.model(), teachers.counts)
    if shared is None:
        return account
    log.info(_describe(shared))
    return replace(
        account,
        fitted=account.fitted | {"first_date_overdispersion": shared.first_date_overdispersion},
        score_variance=shared.score_variance,
        record=account.record | {"shared_change": shared.share, "lasting_share": shared.lasting},
    )


def _describe(shared: SharedChange) -> str:
    if not shared.share:
        return "The replicates share no more of their change than chance would give."
    text = f"The replicates share {shared.share:.0%} of their change."
    if shared.lasting is None:
        return (
            f"{text} With two dates, selection cannot be told from a history that they shared: p_value takes "
            "it all for selection, and p_outlier takes it all for background."
        )
    if shared.lasting == 1:
        return f"{text} It lasts from one interval to the next, as selection's does."
    return (
        f"{text} Of that, {shared.lasting:.0%} lasts from one interval to the next, as selection's does. The "
        "rest is taken for a history that they shared, and p_value allows for it."
    )


def _given_size_stands(account: Account, teachers: Survey, drift: Drift, workers: Workers) -> bool:
    """Whether it must not be overruled: it is a history, or the loci may be a list of candidates."""
    if teachers.options.history is not None:
        return True
    if not teachers.size_is_known:
        return False
    if not teachers.panel.structured:
        return bool(account.record["mostly_selected"])
    return drift.low[0] > CONTRADICTION and not mostly_neutral(teachers, teachers.model(), workers)


def _with_one_size(account: Account, teachers: Survey, drift: Drift, given_stands: bool) -> Account:
    estimate = estimate_of(teachers, drift)
    fitted = {name: float(getattr(drift.model, name)) for name in ("overdispersion", "shared", "divergence")}
    summary = {name: _finite(getattr(estimate, name)) for name in ("Ne", "low", "high", "loci")}
    record = account.record | {"Ne_estimate": summary if drift.loci >= MIN_LOCI else None}
    account = replace(account, fitted=account.fitted | fitted, record=record)
    if teachers.size_is_known and account.axes and drift.low[0] > CONTRADICTION and not given_stands:
        log.warning(
            "The axes leave more change through time than the given size allows, as structure too faint to "
            "be learned would. The scan takes the size from the loci."
        )
    elif teachers.size_is_known:
        return account
    # An uncertain size is taken at its smallest, which allows for the most drift.
    size = float(estimate.Ne if estimate.high < 2 * estimate.low else estimate.low)
    log.info("%s%s", estimate, "" if size == estimate.Ne else f" The scan uses {size:,.0f}, to be safe.")
    if warning := teachers.one_region():
        log.warning(warning)
    calibration_drift = math.sqrt(size / estimate.low)  # that of a size one standard error smaller
    return replace(
        account,
        kind=AXES if account.axes else ONE_SIZE,
        factors=[teachers.population.Ne / size],
        calibration_drift=calibration_drift,
        record=record | {"Ne": size, "calibration_drift": calibration_drift},
    )


def _with_periods(account: Account, teachers: Survey, one_size: Drift, workers: Workers) -> Account:
    stated = replace(account.applied(teachers.model()), rho=teachers.model().rho)
    if account.record.get("mostly_selected") and len(teachers.panel.pools) == 1:
        log.warning(
            "Warning: many of these loci keep moving one way, which drift does not explain. If they were "
            "chosen as candidates, the estimate of Ne is too small; take `Ne` from the genome."
        )
    changes = _period_changes(teachers.panel.times)
    if not len(changes) or not periods_differ(teachers, stated, changes, one_size.factor[0], workers):
        return account
    drift = measure_drift(teachers, stated, workers, changes=changes, guess=float(one_size.factor[0]))
    if "Ne" not in account.record:  # the given size stands, except where there was clearly more drift
        factors = np.where(drift.low > CONTRADICTION, drift.factor, 1.0)
        if (factors == 1).all():
            return account
    else:  # a period with no drift to be seen gets a little, as the grid needs some
        factors = np.maximum(drift.factor, 0.1 * drift.high)
    history = estimate_of(teachers, replace(drift, factor=factors), changes).history
    assert history is not None
    dates, sizes = history.to_numpy().T
    listed = "; ".join(f"{size:,.0f} from {date:g}" for date, size in zip(dates, sizes, strict=True))
    (log.warning if teachers.size_is_known else log.info)(
        "One size does not fit the loci: a bottleneck, or a change of population, gives some periods more "
        "drift than others. The scan uses these sizes: %s.%s",
        listed,
        " To keep one size throughout, give it as a `history`." * teachers.size_is_known,
    )
    fitted = {name: float(getattr(drift.model, name)) for name in ("overdispersion", "shared", "divergence")}
    return replace(
        account,
        kind=AXES if account.axes else BY_PERIOD,
        changes=changes.tolist(),
        factors=factors.tolist(),
        fitted=account.fitted | fitted,
        record=account.record | {"history_dates": dates.tolist(), "history_sizes": sizes.tolist()},
    )


def _period_changes(times: Floats) -> Floats:
    """The dates between the periods. The first and last intervals weigh most, so each is a period."""
    dates = np.unique(times)
    if len(dates) <= EACH_INTERVAL + 1:
        return dates[1:-1]
    nearest = np.abs(dates[:, None] - spread_times(times, PERIODS + 1)).argmin(axis=0)
    # Where each person has a date, the first interval holds too few calls to be measured.
    large = [(times == date).mean() > 0.5 / EACH_INTERVAL for date in dates[[0, -1]]]
    chosen = np.union1d(nearest, np.array([1, len(dates) - 2])[large])
    return dates[chosen[(chosen > 0) & (chosen < len(dates) - 1)]]


def _with_spectrum(account: Account, teachers: Survey) -> Account:
    if len(teachers.counts) < LOCI_FOR_SPECTRUM or teachers.panel.structured:
        return account
    model = account.applied(teachers.model())
    beta, spectrum = fit_spectrum(teachers.panel, model, teachers.counts.spread(10 * LOCI_FOR_SPECTRUM))
    return replace(account, fitted=account.fitted | {"shape": beta.shape}, heights=list(spectrum.heights))


def _compare(teachers: Survey, drift: Drift, account: Account) -> None:
    """Report the estimate beside the size that was given."""
    if drift.loci < MIN_LOCI:
        return
    estimate: SizeEstimate = estimate_of(teachers, drift)
    more = drift.low[0] > CONTRADICTION
    if more and (warning := teachers.one_region()):
        log.warning("The loci show more drift than the size that was given. %s\n%s", estimate, warning)
    elif more and account.record.get("mostly_selected"):
        log.warning(
            "The loci change by more than the given size allows, but they keep moving one way, as selection "
            "would make them; so the given size stands. Taken as drift, their change would give %s",
            estimate,
        )
    elif more:
        log.warning(
            "Warning: the data contradict the population size that was given. %s The given size is too "
            "large, so the p-values are too small; leave out `Ne` to use the estimate.",
            estimate,
        )
    elif drift.high[0] < 1 / CONTRADICTION:
        log.warning(
            "Warning: the data contradict the population size that was given. %s The given size is too "
            "small, so the test allows for more drift than there is; leave out `Ne` to use the estimate.",
            estimate,
        )
    else:
        log.info("The data agree with the population size that was given. %s", estimate)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
