"""Refusing to read a fitted path at dates that ``pm.set_data`` has changed since the fit.

A posterior holds the frequencies at the fitted dates, but not the dates themselves. PyMC would pair those
frequencies with the new dates, or draw a new path that ignores the counts.
"""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.graph.traversal import explicit_graph_inputs
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.rewriting.basic import register_canonicalize, register_useless

from pymc_wf.dists.path_op import Augmented, PathInputs


class DatesCheck(CheckAndRaise):
    pass


def at_fitted_dates(path: TensorVariable) -> TensorVariable:
    """The path's frequencies, which raise if they come from a posterior at other dates."""
    times, fitted = PathInputs(*path.owner.inputs).times, path.owner.op.fitted_times
    if isinstance(times, pt.TensorConstant):
        return path
    rows = pt.minimum(times.size, fitted.size)
    message = (
        f"The times of the WrightFisherPath {path.name} have changed since it was fitted, and its posterior "
        "holds only the old ones. Set them back and call wf.sample_frequencies(idata, path, new_times), "
        "which continues each fitted path; or run pm.sample() again."
    )
    same = pt.eq(times.size, fitted.size) & pt.eq(times[:rows], fitted[:rows]).all()
    return DatesCheck(ValueError, message)(path, same)


@register_useless
@register_canonicalize
@node_rewriter([DatesCheck])
def _drop_unless_from_posterior(fgraph: Any, node: Apply) -> list[TensorVariable] | None:
    """A prior draw has no inputs, and a log density reads the path's value variable."""
    names = [str(var.name) for var in explicit_graph_inputs(node.inputs[:1])]
    if not names or any(name.endswith(f"_{Augmented.name}__") for name in names):
        return node.inputs[:1]
    return None
