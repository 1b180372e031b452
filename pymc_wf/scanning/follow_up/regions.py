"""A finished scan, and the counts of the loci that it singles out, read again a region at a time."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats
from pymc_wf.readers.blocks import Block, joined
from pymc_wf.readers.genomes.source import Source
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel, lay_out
from pymc_wf.scanning.inputs.parts import Data, Parts
from pymc_wf.scanning.learning.survey import MIN_PEOPLE
from pymc_wf.scanning.tasks import ALONE, Workers
from pymc_wf.study.background import read_background
from pymc_wf.study.model import Model
from pymc_wf.study.options import Options

GivenSettings: TypeAlias = Mapping[str, Any] | str | os.PathLike[str] | None

PART_LOCI = 10_000  # read at once


@dataclass(frozen=True, eq=False)
class ScannedSamples:
    """The samples of a scan, and what it assumed of them."""

    table: pd.DataFrame
    panel: Panel
    model: LocusModel
    ploidy: int
    people: bool  # whether each sample is one individual, the same at every locus


class Rereading:
    """The scan's data at the loci with these `names`. If it is already in parts, the `workers` read them."""

    def __init__(
        self,
        data: Data | Parts,
        settings: Mapping[str, Any],
        names: Sequence[object],
        workers: Workers = ALONE,
    ) -> None:
        self.settings = settings
        self.named_samples = True  # whether a sample is known to be the same at every locus
        wanted = frozenset(map(_as_read, names))
        if isinstance(data, pd.DataFrame) and "locus" in data:
            data = data[data["locus"].isin([*wanted, *names])]
            if data.empty:
                raise _absent(min(wanted))
        if isinstance(data, Source):
            self.blocks: Iterable[Block] = replace(data, wanted=wanted)
            self.has_reads = bool(getattr(data, "likelihoods", False))
        else:
            if not isinstance(data, Parts):
                table = data if isinstance(data, pd.DataFrame) else None
                data = Parts(data, _options(settings, table), PART_LOCI)
                self.named_samples = table is None or "sample" in data.samples
            self.blocks = data.named(wanted, workers)
            self.has_reads = data.has_likelihoods
        self.samples = data.samples
        self.options = _options(settings, self.samples)

    def regions(self, groups: Sequence[Sequence[object]]) -> Iterator[tuple[int, Block]]:
        """Each group's number and its loci, in the group's order, as soon as they have all been read."""
        names = pd.Index([_as_read(name) for group in groups for name in group])
        if names.has_duplicates:
            twice = names[names.duplicated()][0]
            raise ValueError(f"`results` has two loci called {twice!r}; give each its own name.")
        group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        unread = np.ones(len(names), bool)
        held: dict[int, list[tuple[np.ndarray, Block]]] = {}
        for block in self.blocks:
            place = names.get_indexer(block.loci["locus"].astype(str))
            rows = np.flatnonzero((place >= 0) & unread[place])
            unread[place[rows]] = False
            for number in np.unique(group_of[place[rows]]).tolist():
                own = rows[group_of[place[rows]] == number]
                held.setdefault(number, []).append((place[own], block.take(own)))
                if sum(len(places) for places, _ in held[number]) >= len(groups[number]):
                    places, pieces = zip(*held.pop(number), strict=True)
                    yield number, joined(pieces).take(np.unique(np.concatenate(places), return_index=True)[1])
            if not unread.any():
                return
        raise _absent(names[unread][0])

    def samples_of(self, block: Block) -> ScannedSamples:
        """As the first region that is read shows the samples."""
        people = self.named_samples and len(self.samples) >= MIN_PEOPLE and block.n.max() <= 2
        samples = lay_out(self.samples, self.options, people or self.has_reads, (block.n, block.count))
        study = Model(self.options, samples)
        panel = Panel.of(study, self.samples, self.has_reads)
        model = replace(
            LocusModel.of(study),
            overdispersion=self.settings.get("overdispersion", 0.0),
            shared=self.settings["shared_founder"],
            divergence=self.settings["founder_divergence"],
        )
        panel = replace(panel, axes=self._axes(panel))
        return ScannedSamples(
            self.samples, panel, model, self.options.ploidy, bool(people and not panel.pools.any())
        )

    def _axes(self, panel: Panel) -> Floats | None:
        learned = self.settings.get("axes")
        used = panel.cells >= 0
        if not learned or not self.named_samples or used.sum() != len(panel.times):
            return None
        loadings = pd.DataFrame(learned["loadings"], learned["samples"])
        if learned["samples"] is not None and "sample" in self.samples and loadings.index.is_unique:
            loadings = loadings.reindex(self.samples["sample"][used].astype(str))
        if len(loadings) != used.sum() or loadings.isna().any(axis=None):
            raise ValueError("`data` has other samples than the scan had; give the data that were scanned.")
        return loadings.to_numpy()[np.argsort(panel.cells[used])]


def check_results(results: pd.DataFrame) -> None:
    needed = {"locus", "s", "log_likelihood_ratio", "p_value"}
    if not isinstance(results, pd.DataFrame) or not needed <= set(results):
        raise ValueError(f"`results` is {results!r:.80}; give the table of a scan, as a DataFrame.")


def settings_of(results: pd.DataFrame, settings: GivenSettings) -> Mapping[str, Any]:
    if settings is None and "settings" not in results.attrs:
        raise ValueError(
            "`results` has lost the scan's settings, as a table read from a file has; give the path of its "
            "settings.json as `settings`."
        )
    if isinstance(settings, str | os.PathLike):
        settings = json.loads(Path(settings).read_text(encoding="utf-8"))
    found = results.attrs["settings"] if settings is None else settings
    if not isinstance(found, Mapping) or not {"time_unit", "shared_founder"} <= set(found):
        raise ValueError(f"`settings` is {found!r:.80}; give the settings.json that pymc-wf scan wrote.")
    return found


def _options(settings: Mapping[str, Any], table: pd.DataFrame | None) -> Options:
    """Those of the scan that decide how samples are laid out and how much they drift."""
    history = read_background({**settings, "axes": None}).history
    given = {
        name: settings[name] for name in ("ploidy", "generation_time", "window", "by") if name in settings
    }
    if table is not None and "pool_size" not in table and ("pool_size" in settings or "reads" in table):
        # Sizes that differ are recorded as "least to most".
        given["pool_size"] = float(str(settings.get("pool_size", "inf")).split()[0])
    return Options(
        time_unit=settings["time_unit"],
        Ne=settings["Ne"] if history is None else None,
        history=history,
        covariates=settings.get("covariates", ()),
        **given,
    )


def _as_read(name: object) -> str:
    """Without the apostrophe that a saved table puts before what would pass for a formula."""
    return re.sub(r"^'(?=[=+@-])", "", str(name))


def _absent(name: str) -> ValueError:
    return ValueError(
        f"`data` has no locus called {name!r}, which `results` has; give the data that were scanned, and "
        "not a stream that is used up."
    )
