"""The sample tables of two archives of ancient genomes, used as they are published.

They are the Allen Ancient DNA Resource's .anno and Poseidon's .janno (specified by janno_columns.tsv in
poseidon-framework/poseidon-schema), which also carries copies of the first. `headings.ALIASES` finds their
ids, dates and sexes. Here are the rest of their conventions: who is modern, who is pseudo-haploid, how each
was sequenced, whom the archive itself would leave out, and who was sequenced twice.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_wf.readers.groups import codes_of, comes_again
from pymc_wf.readers.sheets.dates import ENDS, SENTINELS
from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.sheet import MISSING, Sheet, some

KeepFlagged = bool | str | Collection[str]

POSEIDON_MODERN = "2000"  # the year that the schema gives to modern samples
ROLES = ("id", "time", *ENDS, "time_sd", "sex", "replicate", "pool_size", "batch")
# Of some forty other columns these are read, under short names. The first pattern that fits any column wins.
# Those that start with an underscore serve only to choose the samples.
READ = {
    "group": ("group_?(id|name|label)",),
    "ploidy": ("genotype_ploidy",),
    "_date_type": ("date_type",),
    "_data_type": ("(aadr_)?data_(source|type)", "capture_type"),
    "_assessment": (r"(aadr_)?assessment(_?\(.*)?",),
    "_person": ("(aadr_)?(master|individual)_id",),
    "_other_ids": ("alternative_ids",),
    "_relatives": ("relation_to",),
    "_degrees": ("relation_degree",),
    "_snps": ("snps_hit_on_autosom.*1240k.*", "snps_hit_on_autosom.*|nr_snps"),
}
# Why a sample may be left out, as `keep_flagged` names it and as a note words it.
FLAGS = {
    "reference": "are reference genomes",
    "failed": "the archive assesses as critical or failed",
    "contaminated": "the archive labels as contaminated",
    "ignored": "the archive labels Ignore",
    "repeated": "repeat a person who has a better one",
}
# A batch for each way of making data, with the words for it and the endings of the Allen resource's ids.
BATCHES = {
    "shotgun": "shotgun|^s?[ds]g$",
    "1240k": "1240k|^ag$",
    "twist": "twist|^tw$",
    "array": "human.?origins|^ho$",
}
_ENDING = re.compile(r"(\.(S?DG|SG|AG|TW|HO|WGC|EC|IM|AA|BY))+$")


def is_poseidon(headings: Collection[str]) -> bool:
    """Whether these headings date samples as Poseidon does, in which a modern one needs no date."""
    return {"poseidon_id", "date_type"} <= set(map(key, headings))


def from_archive(table: Sheet, kept: Collection[str] = ()) -> Sheet:
    """An archive's table in our own terms, with the columns `kept`. Any other table comes back as it is."""
    dates = key(table.headings.get("time", ""))
    allen = dates.startswith(("date_mean_in_bp", "average_of_95"))
    if "id" not in table or not (allen or key(table.headings["id"]) == "poseidon_id"):
        return table
    names = [name for name in table.cells if name in ROLES or name.startswith(("ancestry_", "error_"))]
    cells = {name: table.text(name) for name in names}
    cells |= {name: _filled(table, name) for name in kept if name not in cells}
    for short, patterns in READ.items():
        fitting = [name for pattern in patterns for name in table.cells if re.fullmatch(pattern, key(name))]
        if fitting := [name for name in fitting if not table.missing(name).all()]:
            cells[short] = _filled(table, fitting[0])
    if (
        "_person" not in cells
        and "_other_ids" in cells
        and any(key(name).startswith("aadr_") for name in table.cells)
    ):
        cells["_person"] = cells.pop(
            "_other_ids"
        )  # Poseidon's copies of the Allen resource keep the Master ID there
    if "sex" in cells:  # both also record aneuploidies and doubts
        cells["sex"] = np.where(np.isin(cells["sex"], ["M", "F"]), cells["sex"], "")
    headings = table.headings
    if "time" not in cells:
        cells["time"] = np.full(len(table), "", object)
        headings = headings | {"time": "Date_BC_AD_Median"}
    if "_date_type" in cells:
        undated = np.array([text.lower() in MISSING for text in cells["time"]])
        cells["time"] = np.where((cells["_date_type"] == "modern") & undated, POSEIDON_MODERN, cells["time"])
    stated = cells.get("ploidy", np.full(len(table), ""))
    cells["ploidy"] = np.where(stated == "", table.each("id", _ploidy_by_suffix), stated)
    if "batch" not in cells:
        types = cells.get("_data_type", [""] * len(table))
        batches = np.array(
            [_batch(text, name) for text, name in zip(types, cells["id"], strict=True)], object
        )
        if (batches != "unknown").any():
            cells["batch"] = batches
    frame = pd.DataFrame(cells, index=table.cells.index, dtype=object)
    return replace(table, cells=frame, headings=headings, archive=True)


def _filled(table: Sheet, name: str) -> np.ndarray:
    return np.where(table.missing(name), "", table.text(name))


def _ploidy_by_suffix(name: str) -> str:
    """The Allen resource ends an id with the kind of its data. Older releases left most without an ending."""
    endings = set(name.split(".")[1:])
    if endings & {"DG", "SDG", "HO"}:
        return "diploid"
    return "haploid" if endings & {"SG", "AG", "TW"} else "auto"


def _batch(data_type: str, name: str) -> str:
    """The archives spell each method in many ways, and batches that fine would hold few samples."""
    ending = _ENDING.search(name)
    text = (data_type or (ending[2] if ending else "")).lower()
    if not text:
        return "unknown"
    kinds = [kind for kind, pattern in BATCHES.items() if re.search(pattern, text)] or ["other"]
    return "mixed" if len(kinds) > 1 else kinds[0]


def screen(table: Sheet, keep_flagged: KeepFlagged) -> Sheet:
    """The rows of an archive's table that are safe to use, each for a different person."""
    keep = _reasons(keep_flagged)
    if not table.archive:
        if keep:
            raise ValueError(f"{table.path} is not an archive's table, so `keep_flagged` does not apply.")
        return table
    for reason, flagged in FLAGGED.items():
        if reason not in keep:
            table = _without(table, flagged(table), reason)
    table = _with_sound_ranges(table)
    if "repeated" not in keep:
        table = _without(table, _repeated(table), "repeated")
    return replace(table, cells=table.cells[[name for name in table.cells if not name.startswith("_")]])


def _reasons(keep_flagged: KeepFlagged) -> set[str]:
    if isinstance(keep_flagged, bool):
        return set(FLAGS) if keep_flagged else set()
    reasons = {keep_flagged} if isinstance(keep_flagged, str) else set(keep_flagged)
    if unknown := reasons - set(FLAGS):
        raise ValueError(f"`keep_flagged` lists {min(unknown)!r}; choose among {', '.join(FLAGS)}.")
    return reasons


def _without(table: Sheet, flagged: np.ndarray, reason: str) -> Sheet:
    if not flagged.any():
        return table
    sentence = (
        f"{flagged.sum():,} samples that {FLAGS[reason]} ({some(table.text('id')[flagged])}); to keep them, "
        f"set `keep_flagged` to {reason}."
    )
    if flagged.all():
        raise ValueError(f"All that is left of {table.path} is {sentence}")
    table.note(f"Left out {sentence}")
    return table.rows(~flagged)


def _says(table: Sheet, name: str, pattern: str) -> np.ndarray:
    if name not in table:
        return np.zeros(len(table), bool)
    search = re.compile(pattern, re.IGNORECASE).search
    return table.each(name, lambda text: bool(search(text)), bool)


def _reference(table: Sheet) -> np.ndarray:
    return _says(table, "id", r"\.REF$") | _says(table, "_data_type", "reference.?genome")


def _failed(table: Sheet) -> np.ndarray:
    """The verdict is an assessment's first words, as in QUESTIONABLE_CRITICAL. Remarks follow it."""
    return _says(table, "_assessment", r"^(?!pass)([a-z]*_)?(critical|fail)") | _says(
        table, "group", r"_fail(?![a-z])"
    )


def _contaminated(table: Sheet) -> np.ndarray:
    return _says(table, "group", r"(?<![a-z])(?<!no[._])contam")


def _ignored(table: Sheet) -> np.ndarray:
    return _says(table, "group", r"(?<![a-z])ignore(?![a-z])") | _says(table, "_assessment", "^ignore")


FLAGGED = {"reference": _reference, "failed": _failed, "contaminated": _contaminated, "ignored": _ignored}


def _with_sound_ranges(table: Sheet) -> Sheet:
    """Drop each range that lacks an end, runs backwards or misses its own median."""
    time = table.floats("time")
    cells = table.cells.copy()
    inside = np.zeros(len(table), bool)
    if set(ENDS) <= set(cells):
        start, stop = (table.floats(role) for role in ENDS)
        inside = (start <= time) & (time <= stop)
        sound = (inside | (np.isnan(time) & (start <= stop))) & ~np.isin(start, SENTINELS)
        odd = ~sound & ~(table.missing(ENDS[0]) & table.missing(ENDS[1]))
        if odd.any():
            table.note(
                f"Dated {odd.sum():,} samples by their medians alone, as their ranges lack an end, run "
                f"backwards or miss the median ({some(table.text('id')[odd])})."
            )
            reversed_only = odd & np.isnan(time) & (start > stop)
            cells.loc[reversed_only, "time"] = [f"{date:.0f}" for date in (start + stop)[reversed_only] / 2]
            cells.loc[odd, list(ENDS)] = ""
    cells.loc[np.isin(time, SENTINELS) & ~inside, "time"] = ""
    return replace(table, cells=cells)


def _repeated(table: Sheet) -> np.ndarray:
    """All but the best sample of each person: dated, then passing, then with the most SNPs."""
    undated = np.all([table.missing(role) for role in ("time", *ENDS) if role in table], axis=0)
    flagged = np.any([flagged(table) for flagged in FLAGGED.values()], axis=0)
    questionable = _says(table, "_assessment", r"^(?!pass)([a-z]*_)?questionable")
    snps = np.nan_to_num(table.floats("_snps")) if "_snps" in table else np.zeros(len(table))
    order = np.lexsort((-snps, questionable, flagged, undated))
    again = np.empty(len(table), bool)
    again[order] = comes_again(_people(table)[order])
    return again


def _people(table: Sheet) -> np.ndarray:
    """A code for each person. Samples are one person if any chain of shared names joins them.

    Identical twins count as one, as their chromosomes are one draw from the population.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    def column(name: str) -> np.ndarray:
        return table.text(name) if name in table else np.full(len(table), "")

    links: list[tuple[int, str]] = []
    columns = map(column, ("id", "time", "_person", "_other_ids", "_relatives", "_degrees"))
    for row, (name, date, person, other_ids, relatives, degrees) in enumerate(zip(*columns, strict=True)):
        names = [f"id {name}", f"person {person}" if person else ""]
        related = zip(relatives.split(";"), degrees.split(";"), strict=False)
        names += [
            f"id {other.strip()}" for other, degree in related if degree.strip() == "identical" and other
        ]
        # Other names, such as Grave 3, may recur by chance, and so hold only with the date.
        names += [
            f"{other.strip()} of {date}" for other in (_ENDING.sub("", name), *other_ids.split(";")) if other
        ]
        links += [(row, own) for own in names if own]
    rows = np.array([row for row, _ in links])
    shared = len(table) + codes_of(np.array([name for _, name in links], object))
    graph = coo_array((np.ones(len(links)), (rows, shared)), shape=(shared.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][: len(table)]
