"""Choosing the reader that the command's options call for."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.cli.reading_options import COLUMNS
from pymc_wf.readers.genomes.source import Source

_TABLE = ("decimal", "sheet", "encoding", "select", "ignore", *(f"{role}_column" for role in COLUMNS))
_CALLS = (*_TABLE, "allele", "pseudo_haploid", "diploid_calls")
# Each format's module and reader, the option that it cannot do without, and the others that it takes.
READERS: dict[str, tuple[str, str, str | None, tuple[str, ...]]] = {
    "table": ("tables.table", "read_table", None, (*_CALLS, "calls_only")),
    "vcf": ("genomes.vcf", "vcf_blocks", "samples", (*_CALLS, "imputed", "calls_only")),
    "eigenstrat": ("genomes.eigenstrat", "eigenstrat_blocks", "samples", _CALLS),
    "plink": ("genomes.plink", "plink_blocks", "samples", _CALLS),
    "sync": ("genomes.sync", "sync_blocks", "samples", (*_TABLE, "allele")),
    "sr": ("genomes.programs", "read_sr_samples", None, ()),
    "diplolocus": ("genomes.programs", "diplolocus_blocks", "times", ()),
}
ENDINGS = {
    **dict.fromkeys((".vcf", ".bcf"), "vcf"),
    **dict.fromkeys((".geno", ".tgeno", ".eigenstratgeno", ".packedancestrymapgeno"), "eigenstrat"),
    **dict.fromkeys((".bed", ".pgen"), "plink"),
    ".sync": "sync",
}
COMPANIONS = {
    ".snp": ".geno",
    ".ind": ".geno",
    ".bim": ".bed",
    ".fam": ".bed",
    ".pvar": ".pgen",
    ".psam": ".pgen",
}


def file_format(arguments: Namespace) -> str:
    ending = Path(arguments.file.lower().removesuffix(".gz").removesuffix(".bgz")).suffix
    if ending in COMPANIONS and not arguments.format:
        raise ValueError(
            f"{arguments.file} holds no genotypes; give the {COMPANIONS[ending]} file beside it."
        )
    if ending in (".ped", ".xls", ".ods") and not arguments.format:
        remedy = "convert it with plink --make-bed" if ending == ".ped" else "save it as .xlsx or CSV"
        raise ValueError(f"{arguments.file} is in a format that is not read; {remedy}.")
    return arguments.format or ENDINGS.get(ending) or ("diplolocus" if arguments.times else "table")


def read_data(arguments: Namespace) -> tuple[pd.DataFrame | Source, pd.DataFrame]:
    """The file as a tidy table or a source of blocks, and a table that has the samples' columns."""
    kind = file_format(arguments)
    module, reader, needed, optional = READERS[kind]
    given = _given(arguments)
    if needed and needed not in given:
        raise ValueError(f"A file in the format {kind} has no dates; give them with `{needed}`.")
    if spare := set(given) - {needed, *optional}:
        raise ValueError(f"`{min(spare)}` does not apply to a {kind} file; leave it out, or state `format`.")
    if given.pop("calls_only", False):
        given["likelihoods"] = False
    # The model's options that bear on reading.
    if kind != "sr":
        given["locus"] = getattr(arguments, "locus", None)
    if optional:
        given |= {"time_unit": arguments.time_unit, "sex_chromosome": arguments.sex_chromosome}
    if kind == "vcf" and arguments.pool_size is not None:
        given["pools"] = True
    if optional and isinstance(arguments.pool_size, str):
        given["pool_size_column"] = arguments.pool_size
    data = getattr(import_module(f"pymc_wf.readers.{module}"), reader)(arguments.file, **given)
    samples = data if isinstance(data, pd.DataFrame) else data.samples
    if "pool_size_column" in given:  # the model asks for it by the name that the user typed
        samples[arguments.pool_size] = samples["pool_size"]
    return data, samples


def _given(arguments: Namespace) -> dict[str, Any]:
    given = {
        name: getattr(arguments, name) for name in (*_CALLS, "imputed", "calls_only", "samples", "times")
    }
    if given["pseudo_haploid"] == []:
        given["pseudo_haploid"] = True
    chosen: dict[str, list[str]] = {}
    for pair in given["select"] or ():
        column, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"`select` is {pair!r}; write COLUMN=VALUE, in quotes if it has spaces.")
        chosen.setdefault(column, []).append(value)
    return {name: value for name, value in (given | {"select": chosen}).items() if value}
