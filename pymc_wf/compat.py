"""Every difference between PyMC 5 (PyTensor 2, ArviZ 0) and PyMC 6 (PyTensor 3, ArviZ 1)."""

from importlib import import_module
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.op import Op
from pytensor.tensor import subtensor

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
