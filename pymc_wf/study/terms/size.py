"""The population's size: a number, a prior, or a history."""

import numpy as np
import pandas as pd

from pymc_wf.model.dates import duration_unit
from pymc_wf.model.epochs import Piecewise
from pymc_wf.model.units import Population, history_unit
from pymc_wf.readers.histories import as_history
from pymc_wf.study.columns import one_number
from pymc_wf.study.options import Options, is_prior
from pymc_wf.study.parameters import Values, stated
from pymc_wf.study.priors import as_prior
from pymc_wf.study.terms.start import BIRTH_RANGE
from pymc_wf.study.terms.term import Forces, Record, Study, Term

LIMITS = (1, np.inf)


def reference_size(options: Options, first_date: float) -> float:
    """The size that sets the scale: Nₑ, about its prior's median, or the history's at the first sample."""
    if is_prior(options.Ne):
        return float(f"{np.median(as_prior('Ne', options.Ne, *LIMITS).sample):.2g}")
    if options.Ne is not None:
        return one_number("Ne", options.Ne)
    if options.history is None:
        raise ValueError("`Ne` is not given; state the effective size in individuals, or a `history`.")
    any_scale = Population(1, generation_time=options.generation_time or 1)
    sizes = any_scale.to_rho(_history(options))
    first = any_scale.to_time(first_date, options.time_unit)
    return float(sizes.values[np.searchsorted(sizes.changes, first, "right")])


def _history(options: Options) -> pd.DataFrame:
    history = as_history(options.history, options.time_unit, options.generation_time)
    unit = history_unit(history)
    if (unit == "generation") != (options.time_unit == "generation"):
        raise ValueError(
            f"`history` is dated in {unit} and the samples in {options.time_unit}, which share no present; "
            "date both in one unit."
        )
    if duration_unit(unit) == "years" and options.generation_time is None:
        raise ValueError(f"`history` is dated in {unit}, so state `generation_time`, in years.")
    return history


class Size(Term):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        options = study.options
        self.parameters = stated("Ne", options.Ne, LIMITS, unit="individuals", slow_on_path=True)
        self.history = None
        if options.history is not None:
            self.history = self._within_reach(study.population.to_rho(_history(options)))

    def _within_reach(self, rho: Piecewise) -> Piecewise:
        """A history without the epochs that the path cannot meet."""
        options = self.study.options
        samples = self.study.samples
        oldest = self.study.to_time(samples.oldest)
        youngest = self.study.to_time(samples.youngest)
        start = oldest.min()
        if options.born:
            reach = BIRTH_RANGE / options.ploidy if options.lead_prior is None else np.inf
            start -= reach + (youngest - oldest).max()
        end = youngest.max()
        if options.forecast is not None:
            end = max(end, self.study.to_time(options.forecast))
        low = np.searchsorted(rho.changes, start, "right")
        high = np.searchsorted(rho.changes, end)
        return Piecewise(rho.changes[low:high], rho.values[low : high + 1])

    def act(self, values: Values, forces: Forces) -> None:
        if self.history:
            forces.rho = self.history
        elif "Ne" in values:
            forces.rho = values["Ne"] / self.study.population.Ne

    def record(self) -> Record:
        if not self.history:
            return {}
        unit = self.study.options.time_unit
        history = self.study.population.to_history(self.history, unit)
        return {"history_dates": history[unit].to_numpy(), "history_sizes": history["size"].to_numpy()}
