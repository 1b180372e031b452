"""pymc-wf read: what the reader understood of a file, before any time is spent on fitting it."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from pymc_wf.cli.files import as_text, check_free, replacing
from pymc_wf.cli.reading import file_format, named_columns, read_data
from pymc_wf.readers.blocks import Block
from pymc_wf.readers.chromosomes import sex_linked_note
from pymc_wf.readers.genomes.source import Source
from pymc_wf.readers.series import check_series
from pymc_wf.readers.sheets.sheet import some

log = logging.getLogger("pymc_wf")

SHOWN_DATES = 12  # of the first locus; with more, the first and last few


@dataclass
class Inventory:
    """What has been read so far."""

    loci: int = 0
    cells: int = 0  # loci × samples
    missing: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    names: list[str] = field(default_factory=list)  # of the first few loci
    noted: set[str] = field(default_factory=set)  # what the blocks have said
    first: pd.DataFrame | None = None  # the rows of the first

    def add(self, loci: pd.DataFrame, n: np.ndarray) -> None:
        self.loci += len(loci)
        self.cells += n.size
        self.missing += n.size - int(np.count_nonzero(n))
        self.kinds.update(loci["inheritance"].value_counts().to_dict() if "inheritance" in loci else {})
        self.names = [*self.names, *map(str, loci["locus"].iloc[:5])][:5]


def run(arguments: Namespace) -> None:
    out = Path(arguments.out) if arguments.out else None
    if out:
        check_free([out], arguments)
    data, samples = read_data(arguments)
    inventory = Inventory()
    with ExitStack() as stack:
        file = None
        if out:
            file = stack.enter_context(
                stack.enter_context(replacing(out)).open("w", encoding="utf-8", newline="")
            )
        for i, part in enumerate(_parts(data, inventory)):
            if file:
                table = part.tidy() if isinstance(part, Block) else part
                as_text(table).to_csv(file, index=False, header=i == 0)
        if inventory.first is None:
            which = f"`locus` called {arguments.locus!r}" if arguments.locus else "loci"
            raise ValueError(f"{arguments.file} has no {which}.")
    log.info("%s", "\n".join(_summary(arguments, inventory, inventory.first, samples)))
    used = named_columns(arguments)
    if absent := [name for name in used if name not in samples]:
        raise ValueError(f"`by` is {absent[0]!r}, but the columns are {some(samples.columns, 20)}.")
    try:
        pooled = data.check_series(used) if isinstance(data, Source) else check_series(data, used)
    except (
        ValueError
    ) as error:  # the table is sound, and its user may want it written in order to look into this
        pooled = [f"A fit or a scan would refuse this. {error}"]
    for note in pooled:
        if note not in inventory.noted:
            log.info("%s", note)
    if out:
        log.info("Wrote %s.", out)


def _parts(data: pd.DataFrame | Source, inventory: Inventory) -> Iterator[pd.DataFrame | Block]:
    """The data piece by piece, each entered in the inventory."""
    if isinstance(data, pd.DataFrame):
        inventory.add(data.drop_duplicates("locus"), data["n"].to_numpy())
        inventory.first = data[data["locus"] == data["locus"].iloc[0]]
        yield data
        return
    for block in data:
        inventory.add(block.loci, block.n)
        if inventory.first is None:
            inventory.first = block.take(slice(1)).tidy()
        for note in [note for note in block.notes if note not in inventory.noted]:
            inventory.noted.add(note)
            log.warning("%s", note)
        yield block


def _summary(
    arguments: Namespace, inventory: Inventory, first: pd.DataFrame, samples: pd.DataFrame
) -> list[str]:
    unit = (
        samples["time_unit"].iloc[0]
        if "time_unit" in samples
        else arguments.time_unit or "a unit yet to be stated"
    )
    dates = samples["time"]
    parts = [name for name in dict.fromkeys([*named_columns(arguments), "replicate"]) if name in samples]
    series = samples[parts].drop_duplicates().astype(str).agg(" ".join, axis=1) if parts else []
    facts = {
        "format": file_format(arguments),
        "loci": f"{inventory.loci:,}: {some(inventory.names)}",
        "series": f"{len(series):,}, by {' and '.join(parts)}: {some(series, 6)}" if parts else "1",
        "dates": f"{dates.nunique():,}, from {dates.min():.7g} to {dates.max():.7g}, in {unit}",
        "rows": f"{inventory.cells:,}, of which {inventory.missing:,} are missing calls",
        "allele": _allele(first),
        "observed": _observed(first),
    }
    if "batch" in samples:
        facts["batches"] = some(samples["batch"].unique(), 6)
    lines = [f"Read {arguments.file}.", *(f"  {name:<9}{fact}" for name, fact in facts.items())]
    lines += filter(None, [sex_linked_note(inventory.kinds)])
    return [*lines, f"{inventory.names[0]}, summed by date:", _by_date(first)]


def _allele(rows: pd.DataFrame) -> str:
    if "allele" not in rows:
        return "the one that the file counts"
    against = f", against {rows['other_allele'].iloc[0]}" if "other_allele" in rows else ""
    return f"{rows['allele'].iloc[0]}{against}, at {rows['locus'].iloc[0]}"


def _observed(rows: pd.DataFrame) -> str:
    if "likelihood_0" in rows and rows["likelihood_0"].notna().any():
        return "genotype likelihoods; a count below is of the likeliest genotypes"
    return "reads of pools" if "reads" in rows or "pool_size" in rows else "chromosomes"


def _by_date(rows: pd.DataFrame) -> str:
    sums = rows.groupby("time", as_index=False)[["n", "count"]].sum()
    sums["frequency"] = (sums["count"] / sums["n"]).round(3)
    return sums.to_string(index=False, max_rows=SHOWN_DATES, na_rep="")
