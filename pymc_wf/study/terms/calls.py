"""How the samples are read: wrong calls, overdispersion, and shifts in their log odds."""

import numpy as np

from pymc_wf.model import checks
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.study.background import Background
from pymc_wf.study.options import is_prior
from pymc_wf.study.parameters import Array, Parameter, Values, stated
from pymc_wf.study.priors import as_prior
from pymc_wf.study.terms.term import Record, Study, Term

OVERDISPERSION_PRIOR = "Beta(1, 10)"  # for `estimate`: nearly flat up to 0.05, and seldom over 0.3
# Of the change in the log odds for one standard deviation of a covariate. It allows one batch to have a
# frequency of 10% where another has 50%.
EFFECT_PRIOR = "Normal(0, 1)"


class Calls(Term):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        options = study.options
        for name in ERROR_ROLES:
            self.parameters += stated(name, getattr(options, name), (0, 0.5))
        if options.overdispersed:
            given = OVERDISPERSION_PRIOR if options.estimates_overdispersion else options.overdispersion
            if not is_prior(given):
                checks.overdispersion(given)
            self.parameters += stated("overdispersion", given, (0, 1))
        self._loadings: dict[str, Floats] = {}  # (R, T, effects), by the name of the effects
        if len(options.covariates):
            self._add_covariates()
        self._first_date: float | Floats = 0.0  # more overdispersion (R, T), for what replicates share since
        if isinstance(options.background, Background):
            self._add_background(options.background)

    def _add_covariates(self) -> None:
        """They are standardised, so the path is the frequency in an average sample."""
        samples = self.study.samples
        given = samples.covariates[samples.held]
        self._loadings["effect"] = (samples.covariates - given.mean(axis=0)) / given.std(axis=0)
        self.coords["covariate"] = list(self.study.options.covariates)
        prior = as_prior("covariates", EFFECT_PRIOR)
        unit = "in the log odds, for one standard deviation"
        self.parameters.append(Parameter("effect", prior, dims=("covariate",), unit=unit, role="signed"))

    def _add_background(self, background: Background) -> None:
        samples = self.study.samples
        counts = self.study.counts
        assert counts is not None
        if background.first_date_overdispersion:
            at_first_date = samples.held & (samples.dates == samples.distinct_dates[0])
            self._first_date = background.first_date_overdispersion * at_first_date
        if background.loadings is None:
            return
        ids = counts.table.reindex(columns=["sample"])["sample"].astype(str)
        for name in ids[~ids.isin(background.loadings.index)]:
            raise ValueError(
                f"`background` has axes for the scan's samples, and none for {name!r}; fit the samples that "
                "were scanned, with their ids in a column sample."
            )
        scale = background.effect_sd(counts.count.sum() / counts.n.sum())
        self._loadings["axis_effect"] = scale * samples.add_up(background.loadings.loc[ids].to_numpy(float))
        self.coords["axis"] = list(background.loadings)
        prior = as_prior("background", "Normal(0, 1)")
        self.parameters.append(Parameter("axis_effect", prior, dims=("axis",), role="auxiliary"))

    @property
    def assumes_no_errors(self) -> bool:
        rates = [own for own in self.parameters if own.name in ERROR_ROLES]
        return self.study.samples.errors is None and all(own.value == 0 for own in rates)

    def error_rates(self, values: Values) -> tuple[Array, Array]:
        """Those towards the allele and away: a sample's own (R, T), or else the options'."""
        towards = values.get("error_towards", values["error_rate"])
        away = values.get("error_away", values["error_rate"])
        own = self.study.samples.errors
        if own is None:
            return towards, away
        given = np.nan_to_num(own)
        blank = np.isnan(own)
        return given[0] + towards * blank[0], given[1] + away * blank[1]

    def observation(self, values: Values, n: Ints, likelihoods: Floats | None = None) -> Observation:
        """How `n` calls (R, T) are made."""
        pools = self.study.samples.pool_size
        towards, away = self.error_rates(values)
        overdispersion = values.get("overdispersion", 0.0)
        return Observation(
            n,
            pool_size=np.maximum(pools, 1) if pools.any() else None,  # an empty cell has no pool of its own
            error_towards=towards,
            error_away=away,
            overdispersion=overdispersion + (1 - overdispersion) * self._first_date,
            likelihoods=likelihoods,
        )

    def shift(self, values: Values) -> "Array | None":
        """How far covariates and axes move each sample's log odds (R, T), if there are any."""
        parts = [(values[name] * loadings).sum(axis=-1) for name, loadings in self._loadings.items()]
        return sum(parts[1:], parts[0]) if parts else None

    def record(self) -> Record:
        samples = self.study.samples
        counts = self.study.counts
        found: Record = {}
        if samples.pool_size.any():
            sizes = np.unique(samples.pool_size[samples.held])
            found["pool_size"] = int(sizes[0]) if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
        if "axis" in self.coords:
            found["background_axes"] = len(self.coords["axis"])
        if samples.errors is not None:
            found["own_error_rates"] = int((~np.isnan(samples.errors)).any(axis=0).sum())
        if counts is not None and counts.likelihoods is not None:
            found["genotype_likelihoods"] = int((~np.isnan(counts.likelihoods[..., 0])).sum())
        return found
