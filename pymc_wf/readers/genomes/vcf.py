"""VCF and BCF: genotype calls, or the reads of pools."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pymc_wf.readers.blocks import gather, wanted_names
from pymc_wf.readers.chromosomes import Codes, numeral_codes
from pymc_wf.readers.genomes import vcf_file
from pymc_wf.readers.genomes.calls import GenomeRequest
from pymc_wf.readers.genomes.contigs import codes_in_file
from pymc_wf.readers.genomes.source import Source
from pymc_wf.readers.genomes.vcf_fields import DEPTH_FIELDS, depth_fields, is_imputed
from pymc_wf.readers.genomes.vcf_file import LIKELIHOOD_FIELDS, VcfContents
from pymc_wf.readers.genomes.vcf_source import VcfSource, site_of
from pymc_wf.readers.samples import read_samples
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import log

MAX_INDIVIDUAL_PLOIDY = 8  # a genotype with more alleles is that of a pool
MISSING_CALLS = ("reference", "unknown")
# Too few 0/0 calls are judged once there are this many heterozygotes: at any frequency below 0.9,
# Hardy-Weinberg proportions then give some. For haploids it takes twice as many calls, over several records.
TELLING_HETEROZYGOTES = 10
TELLING_RECORDS = 5
FEW_CALLS = 0.05  # as a share of the carriers', so few that they may be strays
_IMPUTERS = re.compile(
    r"(?im)^##(source=.*(beagle|glimpse|minimac|impute|stitch|quilt)|INFO=<ID=(DR2|IMP|IMPUTED),)"
)


def read_vcf(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Count the ALT allele in a plain or compressed VCF, or a BCF. Needs the extra `vcf`.

    Parameters
    ----------
    samples : path or DataFrame
        A table with each sample's `id` and `time`, and optionally `replicate`, `sex`, `pool_size` and a date
        range.
    locus : str or list of str
        Keep only these records, by ID or as chrom:pos.
    allele : str
        Count "REF", or the allele that is "derived" by the field AA, or one that is spelt out, such as "G".
    pseudo_haploid : bool, list of sample ids, or "auto"
        Count 0/0 and 1/1 as one chromosome: in every sample, in those listed, or in those with no
        heterozygote.
    diploid_calls : bool
        Count them as two, even where there are no heterozygotes.
    pools : bool
        Count the reads in AD, not the calls in GT. By default, if `samples` has a `pool_size`, or the
        genotypes have over eight alleles, or there are none.
    imputed : bool
        Keep calls that have no reads behind them. By default, if the header or the fields show imputation.
    likelihoods : bool
        Read PL or GL, unless the file is imputed, into the columns `likelihood_0` to `likelihood_2`.
        They are then used in place of the calls. True by default.
    sex_chromosome : str
        The name of the X chromosome, if it is not X or chrX; or "none", to make every locus autosomal.
    missing_calls : "reference" or "unknown"
        What ./. means. It must be stated for a file merged from lists of variants, in which no one is 0/0.
    keep_flagged : bool or list of str
        Keep an archive's samples that are "failed", "contaminated", "ignored", "reference" or "repeated".
    keep_columns : list of str
        Further columns of an archive's table to keep, such as a covariate.
    **options
        `time_unit`, `select`, ``id_column`` and the other options of `read_table`, for `samples`.

    Returns
    -------
    DataFrame with a row for each locus and sample; a missing call has n = 0. `allele` is the allele counted.
    A record with several ALT alleles gives one locus for each, counted against all the others.
    """
    return gather(path, vcf_blocks(path, samples, locus=locus, **options), locus)


def vcf_blocks(
    path: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    pools: bool | None = None,
    imputed: bool | None = None,
    likelihoods: bool = True,
    missing_calls: str | None = None,
    **options: Any,
) -> Source:
    """Stream what `read_vcf` reads."""
    if missing_calls not in (None, *MISSING_CALLS):
        raise ValueError(f"`missing_calls` is {missing_calls!r}; give reference or unknown.")
    request = GenomeRequest.take(options)
    table = read_samples(samples, need_id=True, **options)
    file = vcf_file.contents(path)
    positions, described = table.matched(path, [name.strip() for name in file.samples])
    note = table.sheet.note
    ploidy = file.ploidy[positions]
    if (request.allele or "").lower() == "derived":
        file.require("AA", "`allele` is derived, which needs the ancestral allele", "give REF or ALT")
        note("Records whose ancestral allele (AA) is unknown are left out.")
    if imputed is None and _IMPUTERS.search(file.header):
        imputed = True
    if likelihoods and is_imputed(file.fields, imputed):
        if {"GP", "DS"} & file.fields or file.shows_likelihoods():
            note("The file is imputed, so its calls are used: GP is not a likelihood.")
        likelihoods = False
    shown = likelihoods and file.shows_likelihoods()
    if pools is None:
        individuals = ("GT" in file.fields or shown) and ploidy.max() <= MAX_INDIVIDUAL_PLOIDY
        pools = "pool_size" in described or (bool(depth_fields(file.fields)) and not individuals)
    if pools:
        _check_pools(file, request, missing_calls)
        if "pool_size" not in described and ploidy.min() > MAX_INDIVIDUAL_PLOIDY:
            described["pool_size"] = ploidy
        described["reads"] = True
    elif file.fields and not shown and "DS" not in file.fields:
        file.require("GT", "Individuals are counted from GT", "call genotypes first")
    if missing_calls == "reference":
        note("Took each missing call that has no depth and no likelihoods as 0/0.")
    elif missing_calls is None and _seems_variants_only(file.calls):
        if not pools:
            _refuse_variants_only(file)
        # Pools are seldom 0/0 in any file, so for them this is only a warning.
        note(
            f"If {path} was merged from lists of variants, pools that lack an allele are missing; call them "
            "together."
        )
    counted_from = " and ".join(depth_fields(file.fields)) or "AD" if pools else "GT"
    log.info(
        "Counting the %s allele of each record in %s, from %s.", request.allele or "ALT", path, counted_from
    )
    # htslib can skip the other samples, but takes the names as one list with commas.
    can_skip = not re.search(r"[,^\s]|^-$", "".join(file.samples))
    source = VcfSource(
        path=path,
        samples=described,
        span=vcf_file.body(path),
        wanted=wanted_names(request.locus),
        allele=request.allele,
        sex_chromosome=request.sex_chromosome,
        codes=_codes(file),
        positions=positions,
        everyone=len(file.samples),
        width=len(positions if can_skip else file.samples),
        pools=pools,
        depth_counts_alleles="GATK" not in file.header,
        imputed=imputed,
        # The header tells, as the first records may lack what later ones have.
        likelihoods=likelihoods and not pools and any(map(file.declares, LIKELIHOOD_FIELDS)),
        reference_ploidy=max(int(ploidy.max()), 1) if missing_calls == "reference" else 0,
    )
    return source if pools else source.with_ploidy(request)


def _check_pools(file: VcfContents, request: GenomeRequest, missing_calls: str | None) -> None:
    if not depth_fields(file.fields) and not any(all(map(file.declares, names)) for names in DEPTH_FIELDS):
        file.require("AD", "Pools are counted from AD", "call it again with AD, or give no `pool_size`")
    if request.pseudo_haploid or missing_calls:
        option = "pseudo_haploid" if request.pseudo_haploid else "missing_calls"
        raise ValueError(f"{file.path} is read as pools, so `{option}` does not apply; leave it out.")


def _seems_variants_only(calls: Counter[str]) -> bool:
    """Merging files that list only each sample's variants leaves ./. wherever a sample is 0/0."""
    carriers = calls["other"] + calls["mixed"]
    many = carriers >= 2 * TELLING_HETEROZYGOTES and calls["records"] >= TELLING_RECORDS
    if not (many or calls["mixed"] >= TELLING_HETEROZYGOTES):
        return False
    if calls["reference"] == 0:
        return calls["missing"] > FEW_CALLS * carriers
    return calls["reference"] < FEW_CALLS * carriers and calls["missing"] > carriers


def _refuse_variants_only(file: VcfContents) -> None:
    calls = file.calls
    raise ValueError(
        f"{file.path}: in the first records {calls['missing']:,} calls are missing and "
        f"{calls['other'] + calls['mixed']:,} have an ALT allele, but {calls['reference']:,} are 0/0. It "
        "seems to be merged from files that list only variants, so only carriers would be counted. Call "
        "the samples together; or set `missing_calls` to reference to take ./. as 0/0, or to unknown if it "
        "is truly missing."
    )


def _codes(file: VcfContents) -> Codes:
    """The header lists the chromosomes, if it was written with care."""
    codes = numeral_codes(file.contigs())
    if codes or len(file.contigs()) > 1 or str(file.path).lower().endswith(".bcf"):
        return codes
    return codes_in_file(file.path, vcf_file.body(file.path), lambda line: site_of(line)[1])
