"""wf.build_model: a fit's model, for the user to sample."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from pymc_wf.analysis.choices import opening_model
from pymc_wf.analysis.engines import ROUGH_DRAWS, settle
from pymc_wf.analysis.pymc_model import in_pymc
from pymc_wf.study.options import FIT_DEFAULTS, Options
from pymc_wf.study.progress import tracking


def build_model(data: pd.DataFrame, **options: Any) -> pm.Model:
    """The model of :func:`fit` in PyMC, to inspect, extend or sample yourself. It takes the same options.

    `method` chooses between :class:`WrightFisherPath` and :class:`WrightFisherCounts`. By default it holds
    the path, unless Nₑ, migration or a date is to be inferred.
    """
    model = opening_model(data, Options(**FIT_DEFAULTS | options))
    model.check_method()
    with tracking(False) as tracker:
        return in_pymc(settle(model, ROUGH_DRAWS, np.random.default_rng(0), tracker).model)
