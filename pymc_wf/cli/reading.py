"""Choosing the reader that the command's options call for."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.cli.reading_options import COLUMNS
from pymc_wf.readers.blocks import Block
from pymc_wf.readers.programs import diplolocus_blocks, read_sr_samples
from pymc_wf.readers.sync import sync_blocks
from pymc_wf.readers.table import read_table
from pymc_wf.readers.vcf import vcf_blocks

_TABLE = ("decimal", "sheet", "encoding", *(f"{role}_column" for role in COLUMNS))
_CALLS = ("pseudo_haploid", "diploid_calls")
# Each format's reader, the option that it cannot do without, and the others that it takes.
READERS: dict[str, tuple[Any, str | None, tuple[str, ...]]] = {
    "table": (read_table, None, (*_TABLE, *_CALLS, "allele")),
    "vcf": (vcf_blocks, "samples", (*_TABLE, *_CALLS)),
    "sync": (sync_blocks, "samples", _TABLE),
    "sr": (read_sr_samples, None, ()),
    "diplolocus": (diplolocus_blocks, "times", ()),
}


def file_format(arguments: Namespace) -> str:
    ending = Path(arguments.file.lower().removesuffix(".gz").removesuffix(".bgz")).suffix
    by_ending = {".vcf": "vcf", ".bcf": "vcf", ".sync": "sync"}.get(ending)
    return arguments.format or by_ending or ("diplolocus" if arguments.times else "table")


def read_data(arguments: Namespace) -> tuple[pd.DataFrame | Iterator[Block], pd.DataFrame]:
    """The file as a tidy table or a stream of blocks, and a table that has the samples' columns."""
    kind = file_format(arguments)
    reader, needed, optional = READERS[kind]
    given = {name: getattr(arguments, name) for name in (*_TABLE, *_CALLS, "allele", "samples", "times")}
    if given["pseudo_haploid"] and kind != "vcf":
        raise ValueError("Only a VCF takes sample ids after `pseudo_haploid`; give the option alone.")
    if given["pseudo_haploid"] == []:
        given["pseudo_haploid"] = True
    given = {name: value for name, value in given.items() if value}
    if needed and needed not in given:
        raise ValueError(f"A {kind} file has no dates; give them with `{needed}`.")
    if spare := set(given) - {needed, *optional}:
        raise ValueError(f"`{min(spare)}` does not apply to a {kind} file; leave it out, or state `format`.")
    data = reader(arguments.file, **given)
    if isinstance(data, pd.DataFrame):
        return data, data
    first = next(data, None)
    if first is None:
        raise ValueError(f"{arguments.file} has no loci.")
    return chain([first], data), first.samples
