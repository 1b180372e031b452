"""The graphs that BridgeGibbs needs from a PyMC model, and the models that it must refuse."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from pymc_wf.chain.log_density import Law
from pymc_wf.dists.path_op import SUPPORT_POINT, is_path, starting_frequency
from pymc_wf.dists.trajectory import is_trajectory
from pymc_wf.steps.paths import PathView


def sources(*outputs: Variable) -> set[Variable]:
    return {var for var in ancestors(outputs) if var.owner is None}


class Symbols:
    """Graphs of the value variables, of `frequencies[path.rv]` and of the `logits` of the paths' drawn x0.

    `terms` are the named log densities that the paths or the `owned` variables enter, the paths' own
    left out. `laws` holds each path's arguments.
    """

    def __init__(self, model: pm.Model, paths: list[PathView], owned: list[Variable]) -> None:
        plain = [path.rv for path in paths] + [rv for rv in model.free_RVs if is_trajectory(rv)]
        self.frequencies = {rv: rv.type(name=rv.name) for rv in plain}
        self._maps = {
            "rvs_to_values": model.rvs_to_values | self.frequencies,
            "rvs_to_transforms": model.rvs_to_transforms | dict.fromkeys(plain),
        }
        rvs = [rv for rv in model.basic_RVs if not (is_path(rv) or is_trajectory(rv))]
        graphs = transformed_conditional_logp(rvs, **self._maps) + self._by_values(*model.potentials)
        terms = [(var.name, term) for var, term in zip(rvs + model.potentials, graphs, strict=True)]
        self.logits = [pt.tensor(shape=path.kind.batch, dtype="float64") for path in paths]
        self.laws: list[Law] = []
        for path, logit in zip(paths, self.logits, strict=True):
            given, (_, prior) = path.inputs, starting_frequency(path.kind, path.inputs.x0, logit)
            x0 = (
                given.x0
                if path.kind.start == "given"
                else pt.constant(np.full(path.kind.batch, SUPPORT_POINT))
            )
            self.laws.append(Law(*self._by_values(given.origin, x0, *given.process)))
            if path.kind.start == "drawn":
                terms.append((f"x0 of {path.rv.name}", self._by_values(prior)[0]))
        moving = {*owned, *self.logits, *self.frequencies.values()}
        self.terms = [(name, term) for name, term in terms if not moving.isdisjoint(sources(term))]
        self._check_terms()
        self._check_paths(model, owned)
        others = set(model.value_vars).difference(owned)
        self.owns_laws = others.isdisjoint(sources(*(var for law in self.laws for var in law)))
        for path, law in zip(paths, self.laws, strict=True):
            # The path's logp, which other steps rely on, leaves out the factors that these would change.
            for value in others & sources(*(law if path.changes is None else (law.rho, law.theta))):
                raise NotImplementedError(
                    f"{model.values_to_rvs[value].name} acts on the WrightFisherPath {path.rv.name}, but "
                    "only BridgeGibbs can update rho, theta, or any parameter of a path whose change times "
                    "are random; add it to BridgeGibbs's vars, or if discrete use wf.WrightFisherCounts."
                )

    def _by_values(self, *graphs: Variable) -> list[Variable]:
        return replace_rvs_by_values(graphs, **self._maps) if graphs else []

    def _check_terms(self) -> None:
        for name, term in self.terms:
            found = sources(term)
            if any(isinstance(var.type, RandomType) for var in found):
                raise NotImplementedError(
                    f"The log density of {name} is itself random, as with pm.Minibatch, so BridgeGibbs "
                    "cannot be exact; give it all of its data."
                )
            for rv, placeholder in self.frequencies.items():
                if is_trajectory(rv) and placeholder in found:
                    raise NotImplementedError(
                        f"{name} depends on {rv.name}, which only records the WrightFisherPath; add those "
                        "dates to its times, with n = 0, and use the path itself."
                    )

    def _check_paths(self, model: pm.Model, owned: list[Variable]) -> None:
        for rv in filter(is_path, model.free_RVs):
            found = sources(*self._by_values(*rv.owner.inputs[1:]))
            for other, placeholder in self.frequencies.items():
                if placeholder in found:
                    raise NotImplementedError(
                        f"The parameters of the WrightFisherPath {rv.name} depend on {other.name}, which "
                        "BridgeGibbs cannot sample; let both depend on a common variable, such as one x0."
                    )
            for value in owned:
                if value in found and rv not in self.frequencies:
                    raise NotImplementedError(
                        f"{model.values_to_rvs[value].name} acts on the WrightFisherPath {rv.name}, which is "
                        "not among this BridgeGibbs's vars; give one BridgeGibbs all such paths, or the "
                        "parameter to pm.Metropolis."
                    )
