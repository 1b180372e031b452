"""Choosing the reader that the command's options call for."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pymc_wf.cli.reading_options import COLUMNS, FORMATS, selections
from pymc_wf.readers.genomes.source import Source


class Format(NamedTuple):
    module: str  # within pymc_wf.readers
    reader: str
    dated_by: str | None  # the option that it cannot do without
    options: tuple[str, ...]  # the others that it takes


_SHEET = ("decimal", "sheet", "encoding", "select", "ignore", *(f"{role}_column" for role in COLUMNS))
_SAMPLES = (*_SHEET, "keep_flagged")
_CALLS = ("allele", "pseudo_haploid", "diploid_calls")
READERS = {
    "table": Format(
        "tables.table", "read_table", None, (*_SHEET, *_CALLS, "calls_only", "genotype_counts", "sample_size")
    ),
    "vcf": Format(
        "genomes.vcf", "vcf_blocks", "samples", (*_SAMPLES, *_CALLS, "imputed", "calls_only", "missing_calls")
    ),
    "eigenstrat": Format("genomes.eigenstrat", "eigenstrat_blocks", "samples", (*_SAMPLES, *_CALLS)),
    "plink": Format("genomes.plink", "plink_blocks", "samples", (*_SAMPLES, *_CALLS)),
    "beagle": Format("genomes.beagle", "beagle_blocks", "samples", (*_SAMPLES, "allele")),
    "sync": Format("genomes.sync", "sync_blocks", "samples", (*_SHEET, "allele")),
    "sr": Format("genomes.programs", "read_sr_samples", None, ()),
    "diplolocus": Format("genomes.programs", "diplolocus_blocks", "times", ()),
}
ENDINGS = {
    **dict.fromkeys((".vcf", ".bcf"), "vcf"),
    **dict.fromkeys((".geno", ".tgeno", ".eigenstratgeno", ".packedancestrymapgeno"), "eigenstrat"),
    **dict.fromkeys((".bed", ".pgen", ".raw"), "plink"),
    ".beagle": "beagle",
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
NOT_READ = {
    **dict.fromkeys((".ped", ".tped", ".traw"), "convert it with plink --make-bed"),
    **dict.fromkeys((".bgen", ".gen"), "convert it with plink2 --make-pgen"),
    **dict.fromkeys((".xls", ".ods"), "save it as .xlsx or CSV"),
    **dict.fromkeys((".bam", ".cram", ".mpileup", ".pileup"), "call it into a VCF or a sync file"),
}


def file_format(arguments: Namespace) -> str:
    if arguments.format:
        return arguments.format
    name = arguments.file.lower().removesuffix(".gz").removesuffix(".bgz")
    # Some programs write a.geno.txt. With no sample table, a name such as counts.raw.txt is a table's.
    ending = Path(name.removesuffix(".txt") if arguments.samples else name).suffix
    if ending in COMPANIONS:
        raise ValueError(
            f"{arguments.file} holds no genotypes; give the {COMPANIONS[ending]} file beside it."
        )
    if ending in NOT_READ:
        raise ValueError(f"{arguments.file} is in a format that is not read; {NOT_READ[ending]}.")
    return ENDINGS.get(ending) or ("diplolocus" if arguments.times else "table")


def read_data(arguments: Namespace) -> tuple[pd.DataFrame | Source, pd.DataFrame]:
    """The file as a tidy table or a source of blocks, and a table that has the samples' columns."""
    kind = file_format(arguments)
    own = READERS[kind]
    given = _given(arguments)
    if own.dated_by and own.dated_by not in given:
        raise ValueError(f"A file in the format {kind} has no dates; give them with `{own.dated_by}`.")
    if spare := sorted(set(given) - {own.dated_by, *own.options}):
        remedy = (
            "" if arguments.format else f", or if it is not one, state its `format`: {', '.join(FORMATS)}"
        )
        names = " and ".join(f"`{name}`" for name in spare)
        raise ValueError(
            f"{names} does not apply to a {kind} file, as {arguments.file} is taken to be; leave it "
            f"out{remedy}."
        )
    if given.pop("calls_only", False):
        given["likelihoods"] = False
    # The model's options that bear on reading.
    if kind != "sr":
        given["locus"] = getattr(arguments, "locus", None)
    if own.options:
        given["time_unit"] = arguments.time_unit
        given["sex_chromosome"] = arguments.sex_chromosome
        given["keep_columns"] = named_columns(arguments)
    if kind == "vcf" and arguments.pool_size is not None:
        given["pools"] = True
    if own.options and isinstance(arguments.pool_size, str):
        given["pool_size_column"] = arguments.pool_size
    data = getattr(import_module(f"pymc_wf.readers.{own.module}"), own.reader)(arguments.file, **given)
    samples = data if isinstance(data, pd.DataFrame) else data.samples
    if "pool_size_column" in given:  # the model asks for it by the name that the user typed
        samples[arguments.pool_size] = samples["pool_size"]
    return data, samples


def named_columns(arguments: Namespace) -> list[str]:
    """The columns of the samples that the model's options name."""
    names = [getattr(arguments, "by", None), *(getattr(arguments, "covariates", None) or ())]
    return [name for name in names if name]


def _given(arguments: Namespace) -> dict[str, Any]:
    names = {name for own in READERS.values() for name in (own.dated_by, *own.options) if name}
    given = {name: getattr(arguments, name) for name in names}
    for name in ("pseudo_haploid", "keep_flagged"):
        if given[name] == []:  # the option stands alone, and so means all
            given[name] = True
    given["select"] = selections(given["select"])
    return {name: value for name, value in given.items() if value or (name == "sample_size" and value == 0)}
