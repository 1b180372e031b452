"""Every use of PyMC's private parts, and every difference between its two supported versions.

Those are PyMC 5 (PyTensor 2, ArviZ 0) and PyMC 6 (PyTensor 3, ArviZ 1). The dispatchers are the hooks of
PyMC's own guide to implementing a distribution, under names that say what they register.
"""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from types import FrameType
from typing import Any, Literal, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.backends import NDArray
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import _change_dist_size
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pymc.logprob.transform_value import TransformedValue, TransformedValueRV
from pymc.model import Model
from pymc.sampling.mcmc import init_nuts
from pymc.step_methods.compound import BlockedStep
from pymc.step_methods.hmc.base_hmc import BaseHMC
from pytensor.graph.op import Op
from pytensor.tensor import subtensor

register_logp = _logprob.register
register_support_point = _support_point.register
register_resize = _change_dist_size.register
register_transform = _default_transform.register

Phase = Literal["starting", "tuning", "drawing", "unseen"]

_TRANSITION = BaseHMC.astep.__code__
_INITIALISING = init_nuts.__code__
_CHECKING = Model.check_start_vals.__code__

PYTENSOR_3 = hasattr(Op, "pullback")

inline_ofg_node = import_module(
    "pytensor.compile.rewriting" if PYTENSOR_3 else "pytensor.tensor.rewriting.ofg"
).inline_ofg_node
ADVANCED_INDEXING = (subtensor.AdvancedSubtensor, *(() if PYTENSOR_3 else (subtensor.AdvancedSubtensor1,)))


class PullbackOp(Op):
    """An Op that gives its gradient as `pullback(inputs, outputs, cotangents)`."""

    if not PYTENSOR_3:

        def L_op(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
            return self.pullback(inputs, outputs, cotangents)


class ChainStep(BlockedStep):
    """A step whose `begin_chain` runs before each chain, once `rng` is that chain's generator."""

    def begin_chain(self) -> None:
        raise NotImplementedError

    def set_rng(self, rng: np.random.Generator) -> None:  # PyMC 5
        super().set_rng(rng)
        self.begin_chain()

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:  # PyMC 6
        super().setup_chain(rng, tune, draws)
        self.begin_chain()


class SharedTrace(NDArray):
    """PyMC copies this for each chain, which then has arrays of its own but need not compile anything.

    It leaves warm-up's values at 0, as a trajectory can cost more to draw than its sweeps. Discard them.
    """

    fn: Any

    def record(self, point: Any, sampler_stats: Any = None, *, in_warmup: bool) -> None:
        function = self.fn
        if in_warmup:
            self.fn = lambda *_: ()
        try:
            super().record(point, sampler_stats, in_warmup=in_warmup)
        finally:
            self.fn = function

    def __copy__(self) -> NDArray:
        shared = ("model", "vars", "fn", "var_shapes", "var_dtypes")
        return NDArray(**{name: getattr(self, name) for name in shared})


def default_transform(dist: Any) -> Any:
    """The map to the scale on which PyMC samples a distribution; None if that is its own."""
    return _default_transform(dist.owner.op, dist)


def stored_value(value: Any) -> Any:
    """The value variable behind what a logp is given, or None if the transform has been removed."""
    return value.owner.inputs[1] if value.owner and isinstance(value.owner.op, TransformedValue) else None


def refuse_optimisers(applies: Callable[[Any], bool], message: str) -> None:
    """Raise when ``find_MAP`` asks for the density of a variable that `applies`. Others pass untouched.

    ``find_MAP`` swallows errors raised while it runs, and is known only by asking for no Jacobian.
    """
    theirs = _logprob.dispatch(TransformedValueRV)

    @register_logp(TransformedValueRV)
    def logp(op: Any, values: Any, *rvs: Any, **kwargs: Any) -> Any:
        if not kwargs.get("use_jacobian", True) and applies(rvs[0]):
            raise NotImplementedError(message)
        return theirs(op, values, *rvs, **kwargs)


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_checking_start() -> bool:
    """Whether ``pm.sample`` is asking only if the log density at a starting point is finite."""
    return any(frame.f_code is _CHECKING for frame in _callers(sys._getframe()))


def nuts_phase() -> Phase | None:
    """What the NUTS that wants a density is doing, which nutpie does not show; None for any other caller."""
    for frame in _callers(sys._getframe(1)):
        code = frame.f_code
        if code is _TRANSITION:
            step = frame.f_locals["self"]
            return "drawing" if not step.tune else "tuning" if step.iter_count else "starting"
        if code is _INITIALISING or code is _CHECKING:
            return "starting"
    # nutpie calls compiled code from threads of its own, whose outermost frame is then our Op's.
    return "unseen" if frame.f_globals.get("__name__") == "pymc_wf.dists.python_op" else None


class NutpieRun(NamedTuple):
    settings: Any  # it tells one run from another
    tune: int
    draws: int


def nutpie_run() -> NutpieRun | None:
    """The run that ``nutpie.sample`` is waiting for; None unless there is just one."""
    found: list[Any] = [
        frame.f_locals.get("settings")
        for top in sys._current_frames().values()
        for frame in _callers(top)
        if frame.f_code.co_name == "sample" and frame.f_globals.get("__name__") == "nutpie.sample"
    ]
    if len(found) != 1:
        return None
    [settings] = found
    if hasattr(settings, "num_tune"):  # as in nutpie 0.16.8, but not 0.16.11
        return NutpieRun(settings, settings.num_tune, settings.num_draws)
    listed = settings.as_dict().get("settings", {}) if hasattr(settings, "as_dict") else {}
    return NutpieRun(settings, listed["num_tune"], listed["num_draws"]) if "num_tune" in listed else None


def compiled_kernel(function: Any) -> Any:
    """The numba dispatcher inside a PyTensor function that was compiled in numba mode, or its like."""
    return function.vm.jit_fn if hasattr(function.vm, "jit_fn") else lambda x: tuple(function(x))


def set_unchecked(shared: Any, value: np.ndarray) -> None:
    """``set_value`` without its checks and copy, which would cost more than a sweep."""
    shared.container.storage[0] = value


def draw_seed(rng: Any) -> tuple[Any, Any]:
    """The next state of a symbolic generator, and an integer seed drawn from it."""
    if PYTENSOR_3:
        return pt.random.integers(0, 2**62, rng=rng, return_next_rng=True)
    return tuple(pt.random.integers(0, 2**62, rng=rng).owner.outputs)


def group_dataset(idata: Any, group: str) -> Any:
    """A group of ArviZ output, an InferenceData in PyMC 5 and a DataTree in 6, as a Dataset."""
    return idata[group].to_dataset() if PYTENSOR_3 else idata[group]


def set_group(idata: Any, group: str, dataset: Any) -> None:
    if PYTENSOR_3:
        idata[group] = dataset
    elif group in idata:
        setattr(idata, group, dataset)
    else:
        idata.add_groups({group: dataset})
