"""A result as an ArviZ object, and what a fit recorded in it."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from pymc_wf.reporting.migration import upgraded
from pymc_wf.study.parameters import REPORTED, Role
from pymc_wf.study.terms.term import AXES

if TYPE_CHECKING:
    import pymc as pm
    from arviz import InferenceData

Result: TypeAlias = "InferenceData | xr.DataTree"
Attributes: TypeAlias = Mapping[str, Any]

FORMAT = 3  # of a fit's attributes; `migration` reads the earlier ones


class Described(NamedTuple):
    """A parameter, as its `study.parameters.Parameter` was saved."""

    name: str
    role: Role
    unit: str
    fixed: bool


def make_result(groups: Mapping[str, xr.Dataset]) -> Result:
    """What ``pm.sample`` would return: an InferenceData under ArviZ 0, and a DataTree since."""
    import arviz as az

    return az.InferenceData(**groups) if az.__version__.startswith("0.") else xr.DataTree.from_dict(groups)


def made_by_fit(idata: Result) -> bool:
    return "pymc_wf_version" in idata["posterior"].attrs


def model_in_use(model: "pm.Model | None") -> "pm.Model | None":
    """The PyMC model that was given, or else any that is in context."""
    import pymc as pm

    return model or pm.Model.get_context(error_if_none=False)


def assumptions(idata: Result) -> Attributes:
    """The attributes that wf.fit records, in today's format."""
    if not made_by_fit(idata):
        raise ValueError("This result was not made by wf.fit; use wf.summarize, or ArviZ's own plots, on it.")
    posterior = idata["posterior"]
    if posterior.attrs.get("engine") == "lineages":
        raise ValueError("This result is of many lineages; draw it with wf.plot_lineages.")
    return posterior.attrs if "format" in posterior.attrs else upgraded(posterior)


def described(idata: Result) -> dict[str, Described]:
    """A fit's parameters, in the order of their terms."""
    return {own["name"]: Described(**own) for own in json.loads(assumptions(idata)["parameters"])}


def reported(idata: Result) -> list[Described]:
    """Those that have a row in its summary."""
    return [own for own in described(idata).values() if own.role in REPORTED and not own.fixed]


def date_text(date: float, attrs: Attributes) -> str:
    axis = AXES[attrs["time_unit"]]
    return f"{axis} {date:.7g}" if attrs["time_unit"] in ("year", "generation") else f"{date:,.7g} {axis}"


def rounded(value: float, width: float) -> str:
    """With two digits for a fifth of an interval of this width, which is about its standard deviation."""
    digits = int(np.clip(1 - np.floor(np.log10(width / 5)), -20, 20)) if width > 0 else 6
    return f"{round(value, digits) + 0.0:.{max(digits, 0)}f}"


def interval_text(low: float, median: float, high: float) -> str:
    return "{} ({} to {})".format(*(rounded(value, high - low) for value in (median, low, high)))
