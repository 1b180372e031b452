"""Likelihoods of many series that share their dates and parameters, as in a scan."""

from pymc_wf.marginal.batch import Batch
from pymc_wf.marginal.likelihood import evaluate
from pymc_wf.model.process import Floats, Ints


class SharedDesign:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def log_likelihoods(self, which: Ints, factor: float) -> Floats:
        """Those of the series `which`, with their selection multiplied by `factor`; NaN where unresolved."""
        return evaluate(self.batch[which].scaled(factor))[0]
