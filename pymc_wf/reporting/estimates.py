"""The numbers that a result reports, each with its draws. A label is for people: nothing is read from one."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import xarray as xr

from pymc_wf.model.process import Floats
from pymc_wf.reporting.results import Described, Result, assumptions, made_by_fit, model_in_use, reported

FITNESS = "relative_fitness"
MAX_CONTRASTED = 10  # groups; more have too many pairs to read


@dataclass(frozen=True, eq=False)
class Quantity:
    """One element of a variable, or the difference between two."""

    about: Described
    label: str
    draws: np.ndarray  # (chains, draws)
    bounds: Floats | None = None  # its 95% limits, one or both infinite, if the counts give no more
    is_difference: bool = False

    @property
    def signed(self) -> bool:
        return self.about.role != "plain"

    @property
    def fitness(self) -> "Quantity | None":
        """e^s, if it is a log fitness."""
        if self.about.role != "selection" or self.is_difference:
            return None
        label = FITNESS + self.label[1:]  # the name of every such parameter is s, or s with a suffix
        bounds = (
            None if self.bounds is None else np.where(np.isinf(self.bounds), self.bounds, np.exp(self.bounds))
        )
        return Quantity(self.about._replace(role="plain"), label, np.exp(self.draws), bounds)


def path_names(idata: Result) -> list[str]:
    """The variables of a user's model that hold frequencies rather than parameters."""
    names = list(idata["posterior"].data_vars)
    observed = idata.get("observed_data", ())
    paths = [name for name in names if f"{name}_counts" in observed or f"{name}_trajectory" in names]
    if model := model_in_use(None):  # a path with an observation model of its own leaves no such sign
        from pymc_wf.dists.path_op import is_path

        paths += [rv.name for rv in model.free_RVs if is_path(rv) and rv.name in set(names) - set(paths)]
    return paths + [f"{name}_trajectory" for name in paths if f"{name}_trajectory" in names]


def elements(about: Described, draws: xr.DataArray) -> list[Quantity]:
    axes = [draws[dim].values for dim in draws.dims[2:]]
    values = draws.values
    found = []
    for index in np.ndindex(draws.shape[2:]):
        labels = ", ".join(str(axis[i]) for axis, i in zip(axes, index, strict=True))
        found.append(
            Quantity(about, f"{about.name}[{labels}]" if index else about.name, values[:, :, *index])
        )
    return found


def estimates(idata: Result, group: str = "posterior") -> list[Quantity]:
    """Each element of each parameter. In a user's model every variable but a path is one."""
    posterior = idata["posterior"]
    if made_by_fit(idata):
        parameters = reported(idata)
    else:
        paths = path_names(idata)
        parameters = [
            Described(name, "signed", "", False) for name in posterior.data_vars if name not in paths
        ]
    found: list[Quantity] = []
    for about in parameters:
        own = elements(about, idata[group][about.name]) if about.name in idata[group] else []
        if group == "posterior" and (limits := posterior.attrs.get(f"{about.name}_bounds")) is not None:
            pairs = zip(own, limits.reshape(-1, 2), strict=True)
            own = [one if np.isnan(ends).any() else replace(one, bounds=ends) for one, ends in pairs]
        found += own
    return found


def differences(idata: Result) -> list[Quantity]:
    """Of s between each pair of groups."""
    axis = assumptions(idata).get("group_axis") if made_by_fit(idata) else None
    posterior = idata["posterior"]
    if axis is None or "s" not in posterior or posterior.sizes[axis] > MAX_CONTRASTED:
        return []
    if "s_spread" in posterior:  # which says how pooled groups differ
        return []
    s = posterior["s"]
    about = Described("s", "selection", "", False)
    groups = [elements(about, s.isel({axis: [i]})) for i in range(s.sizes[axis])]
    return [
        Quantity(about, f"{second.label} - {first.label}", second.draws - first.draws, is_difference=True)
        for both in combinations(groups, 2)
        for first, second in zip(*both, strict=True)
    ]
