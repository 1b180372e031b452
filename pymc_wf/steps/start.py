"""The first state of a chain, and what to tell the user if there is none."""

import numpy as np
from pymc.blocking import PointType
from pymc.exceptions import SamplingError

from pymc_wf.augmented.density import bare_table
from pymc_wf.chain.adapt.initial_state import smooth_paths, spread_parameters
from pymc_wf.chain.adapt.sites import choose_sites
from pymc_wf.chain.driver import Chain
from pymc_wf.dists.path_op import REFUSAL, SUPPORT_POINT
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.steps.logp.compiled import CompiledModel
from pymc_wf.steps.paths import PathView

_SEARCH = 300  # sweeps in which to find a path that the model allows


def start_chain(chain: Chain, compiled: CompiledModel, paths: list[PathView], point: PointType) -> None:
    """Give a chain, whose inputs hold the point's other variables, paths of positive density."""
    starts = [(law.t0[:, 0], law.x0[:, 0]) for law in chain.model.laws(chain.inputs)]
    for t0, x0 in starts:
        checks.finite("t0 at the initial point", t0)
        checks.frequency("x0 at the initial point", x0)
    fitted, first = smooth_paths(chain.model, chain.inputs), 0
    for path, angles, logits in zip(paths, fitted, compiled.logits, strict=True):
        times, frequencies = path.times, path.frequencies(point)
        if not ((frequencies >= 0) & (frequencies <= 1)).all() or not path.first_key(point).is_integer():
            raise ValueError(f"{path.rv.name} does not start from frequencies between 0 and 1. {REFUSAL}")
        if (frequencies[:, times > times.min() if logits else ...] == SUPPORT_POINT).all():  # no initvals
            times, frequencies = path.anchors, np.sin(angles / 2) ** 2
            if logits:
                _try_start(chain, logits, 2 * np.log(np.tan(angles[:, 0] / 2)))
        chain.load(bare_table(path.anchors, times, frequencies), 0.0, first, path.loci, False)
        first += path.loci
    for _ in range(2):  # the first sites are too few to show where more are needed
        choose_sites(chain)
    for _ in range(_SEARCH):
        if np.isfinite(chain.terms).all():
            spread_parameters(chain)
            return
        if not np.isfinite(chain.terms[chain.model.term_spans[:, 1] < 0]).all():
            break
        chain.advance(1, parameters=False)
    for path, (t0, x0) in zip(paths, starts, strict=True):
        path.check_start(t0, x0)
    names = sorted(
        {name for name, term in zip(compiled.term_names, chain.terms, strict=True) if not np.isfinite(term)}
    )
    raise SamplingError(
        f"The log density of {', '.join(names)} is not finite at the initial point, for any path tried. "
        "Check the data, that t0 starts before the first carrier, and the starting values (see initvals)."
    )


def _try_start(chain: Chain, at: slice, logits: Floats) -> None:
    """Move a drawn x0 to the fitted path, unless its prior forbids that."""
    trial = chain.inputs.copy()
    trial[at] = logits
    before, after = (np.isfinite(chain.model.function(inputs)[0]).sum() for inputs in (chain.inputs, trial))
    if after >= before:
        chain.inputs[at] = logits
