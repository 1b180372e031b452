"""What a scan learned from its genome, read back so that a fit can allow for the same things."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

LEAST_VARIANCE = 0.005  # of x(1−x), in `effect_sd`; the scan's engine has the same floor


@dataclass(frozen=True, eq=False)
class Background:
    """The population and the samples, as a scan found them."""

    Ne: float | None  # None if the scan was given only a history
    history: pd.DataFrame | None  # as the option takes it; it overrules `Ne`
    overdispersion: float
    first_date_overdispersion: float  # more at the first date: the replicates' shared history since then
    shared_founder: float  # the probability that a locus's replicates had one founder
    founder_divergence: float  # the drift from that founder to each first sample: generations / (ploidy × Ne)
    loadings: pd.DataFrame | None  # by the samples' ids, with a column for each learned axis

    @staticmethod
    def effect_sd(frequency: float) -> float:
        """A sample's log odds move by its loadings times effects that are Normal(0, this), one for each axis.

        `frequency` is the allele's share of all the locus's calls.
        """
        return max(frequency * (1 - frequency), LEAST_VARIANCE) ** -0.5


def read_background(scan: pd.DataFrame | Mapping | str | os.PathLike) -> Background:
    """From a scan's result, its settings, or the path of its settings.json, of any release."""
    settings = _settings(scan)
    history = None
    if "history_sizes" in settings:
        dates = [float(date) for date in settings["history_dates"]]
        history = pd.DataFrame({settings["time_unit"]: dates, "size": settings["history_sizes"]})
    loadings = None
    if axes := settings.get("axes"):
        if axes["samples"] is None:
            raise ValueError(
                "`background` has axes along which the samples differ, but the scan's samples had no ids to "
                "find them by; give them a column `sample`, and scan again."
            )
        loadings = pd.DataFrame(axes["loadings"], pd.Index(axes["samples"], name="sample"))
        loadings.columns = [f"axis_{k + 1}" for k in loadings.columns]
    return Background(
        Ne=settings.get("Ne"),
        history=history,
        overdispersion=settings.get("overdispersion", 0.0),
        first_date_overdispersion=settings.get("first_date_overdispersion", 0.0),
        shared_founder=settings["shared_founder"],
        founder_divergence=settings["founder_divergence"],
        loadings=loadings,
    )


def _settings(scan: pd.DataFrame | Mapping | str | os.PathLike) -> Mapping:
    found: object = scan
    if isinstance(scan, pd.DataFrame):
        found = scan.attrs.get("settings")
    elif isinstance(scan, str | os.PathLike):
        try:
            found = json.loads(Path(scan).read_text(encoding="utf-8"))
        except ValueError:
            found = None
    if not isinstance(found, Mapping) or not {"shared_founder", "founder_divergence"} <= set(found):
        raise ValueError(
            f"`background` is {scan!r:.80}, which holds no scan's settings; give the table that wf.scan "
            "returned, or the path of the settings.json that pymc-wf scan wrote."
        )
    return found
