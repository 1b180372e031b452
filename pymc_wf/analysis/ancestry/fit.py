"""The run of wf.fit on a mixture of ancestries."""

from collections.abc import Callable

import numpy as np
import pymc as pm

from pymc_wf.analysis.ancestry.locus import MixedLocus
from pymc_wf.analysis.fit import Fit
from pymc_wf.analysis.likelihood import each
from pymc_wf.analysis.markov import run_chains
from pymc_wf.analysis.predictive import DRAWS, REPEATS, compare_counts
from pymc_wf.analysis.pymc_model import mixture_model
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.reporting.results import ANCESTRY, COUNTS, FREQUENCY, SHARES, make_result
from pymc_wf.study.periods import group_dates
from pymc_wf.study.progress import Tracker


class MixedFit(Fit):
    locus: MixedLocus

    def _draw_parameters(self) -> None:
        self.model = mixture_model(self.locus)
        self.groups |= run_chains(self.model, self.locus, self.sampling, self.rng, self.progressbar)

    def _add_data(self) -> None:
        super()._add_data()
        data = self.groups["constant_data"].assign_coords({ANCESTRY: self.locus.coords[ANCESTRY]})
        self.groups["constant_data"] = data.assign({SHARES: ((ANCESTRY, "date"), self.locus.shares)})

    def _later_work(self) -> dict[str, Callable[[Tracker], None]]:
        return {
            "the prior's draws": self._add_prior,
            "the predictive check": self._add_check,
            "the pointwise likelihood": self._add_pointwise,
        }

    def _add_pointwise(self, _: Tracker) -> None:
        """For LOO: each row's probability given the paths, which one person's calls hardly move."""
        posterior = self.groups["posterior"]
        found = pm.compute_log_likelihood(
            make_result({"posterior": posterior}), model=self.model, extend_inferencedata=False,
            progressbar=False, compile_kwargs={"mode": INTERPRETED},
        )[COUNTS]  # fmt: skip
        # Thousands of people make these two nearly all of a saved result, so they keep seven digits.
        self._keep_pointwise(found.values.astype(np.float32), np.ones((1, found.shape[-1]), bool))
        posterior[FREQUENCY] = posterior[FREQUENCY].astype(np.float32)

    def _add_check(self, _: Tracker) -> None:
        """Redraw the counts from the fitted paths, and compare by period and by each row's main ancestry."""
        locus, seen, draws = self.locus, self.locus.observed, self._flat(*self.locus.priors, FREQUENCY)
        picks = np.linspace(0, len(draws[FREQUENCY]) - 1, DRAWS).astype(int)
        is_main = locus.shares.argmax(axis=0) == np.arange(len(locus.shares))[:, None]
        real, predicted = [], []
        for draw in each({name: values[picks] for name, values in draws.items()}, DRAWS):
            frequency, how = locus.mix(draw[FREQUENCY]), locus.observation(draw)
            real.append(is_main * how.complete(self.rng, seen.count, frequency))
            predicted.append([is_main * how.draw(self.rng, frequency) for _ in range(REPEATS)])
        self.groups["posterior"].attrs |= compare_counts(
            seen.dates, group_dates(seen.dates, seen.n), is_main * seen.n, np.array(real), np.array(predicted)
        )
