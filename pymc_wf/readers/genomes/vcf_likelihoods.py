"""A VCF's PL, LPL or GL as likelihoods of 0, 1 and 2 copies of an allele.

The diploid genotype a/b, with a ≤ b, is listed at place b(b + 1)/2 + a, and the haploid a at place a. A
sample's ploidy is that of its GT. Only where GT is a lone dot does the length of its list tell, with the dots
in it.

Two things that bcftools does need undoing:

- `merge` writes a dot for each genotype with an allele that the sample's own file lacked. No read showed that
  allele, so these get the least of the sample's likelihoods, as under `merge --missing-rules PL:max`.
- `norm` splits a record and drops the genotypes with a third allele. If the likeliest was one of them, the
  list lacks its 0. GT still has that genotype's copies of the allele, and so they get the 0 back.
"""

from functools import reduce

import numpy as np

from pymc_wf.readers.genomes.vcf_fields import END, FLOAT_END, LikeRecords, per_sample, stacked
from pymc_wf.readers.genomes.vcf_file import LIKELIHOOD_FIELDS


def log_likelihoods(run: LikeRecords, rows: np.ndarray, counted: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """To base 10, of shape (loci, samples, 3), for the allele `counted` at each locus.

    They are NaN where there are none. `rows` places each locus among the records, and `calls` are the loci's.
    Where several genotypes have the same number of copies, the likeliest stands for them.
    """
    found = np.full((3, len(rows), run.samples), np.nan, np.float32)
    field = next((name for name in LIKELIHOOD_FIELDS if name in run.fields), None)
    if field is None or run.alleles == 1 or run.imputed:
        return np.moveaxis(found, 0, 2)
    logs, ploidy = _by_genotype(run, field)
    genotypes = [(a, b) for b in range(run.alleles) for a in range(b + 1)]
    for allele in np.unique(counted).tolist():
        loci = np.flatnonzero(counted == allele)
        for copies in range(3):
            alike = [
                logs[i, rows[loci]]
                for i, genotype in enumerate(genotypes)
                if genotype.count(allele) == copies
            ]
            found[copies, loci] = reduce(np.maximum, alike)
    if field == "PL" and (split := reduce(np.maximum, found) < 0).any():
        locus, sample = np.nonzero(split & (per_sample(calls > 0) == 2))
        found[(calls[locus, sample] == counted[locus, None] + 1).sum(axis=1), locus, sample] = 0
    if (haploid := ploidy[rows] == 1).any():
        found[1, haploid] = found[2, haploid]
        found[2, haploid] = np.nan
    return np.moveaxis(found, 0, 2)


def _values(run: LikeRecords, field: str) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms as they are listed, with NaN for a dot; and the length of each list."""
    if field != "GL":
        phred = run.numbers(field)
        logs = phred.astype(np.float32) / -10
        if phred.min() >= 0:
            return logs, np.full(run.shape, phred.shape[2])
        logs[phred < 0] = np.nan
        return logs, per_sample(phred != END)
    floats = [record.format(field).astype(np.float32, copy=False) for record in run.records]
    bits = stacked([own.view(np.uint32) for own in floats], np.uint32, FLOAT_END)
    with np.errstate(invalid="ignore"):  # htslib's NaNs are signalling ones
        return bits.view(np.float32) + 0, per_sample(bits != FLOAT_END)


def _by_genotype(run: LikeRecords, field: str) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms, of shape (diploid genotypes, records, samples), and each sample's ploidy.

    A haploid's are at the places of the homozygotes. They are NaN for a sample whose list is of no use.
    """
    logs, length = _values(run, field)
    genotypes = run.alleles * (run.alleles + 1) // 2
    local = field == "LPL"
    alleles = run.local_alleles if local else np.arange(run.alleles)[None, None]
    own_alleles = (alleles >= 0).sum(axis=2)
    in_pairs = (length == own_alleles * (own_alleles + 1) // 2) & (run.ploidy <= 2)
    singly = (length == own_alleles) & (run.ploidy <= 1) & ~in_pairs
    ploidy = np.where(singly | (run.ploidy == 1), 1, 2)
    if local or singly.any() or logs.shape[2] != genotypes:
        later, earlier = np.tril_indices(alleles.shape[2])
        pairs = run.placed(logs, _place(alleles[..., earlier], alleles[..., later]), genotypes, np.nan)
        logs = np.where(
            singly[..., None], run.placed(logs, _place(alleles, alleles), genotypes, np.nan), pairs
        )
    logs = np.moveaxis(logs, 2, 0).copy()
    usable = (in_pairs | singly) & ~run.unsupported
    if (dots := np.isnan(logs)).any():
        usable &= (~dots).sum(axis=0) > 1
        # With two alleles no merge explains a dot, and it stands for a value too large to write.
        logs = np.where(dots, np.fmin.reduce(logs) if run.alleles > 2 else -np.inf, logs)
    if (ploidy == 1).any():
        later, earlier = np.tril_indices(run.alleles)
        logs[(later != earlier)[:, None, None] & (ploidy == 1)] = -np.inf
    logs[:, ~usable] = np.nan
    return logs, ploidy


def _place(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where the genotype of two alleles is listed; or -1 if either is negative, and so no allele."""
    low = np.minimum(one, other)
    high = np.maximum(one, other)
    return np.where(low < 0, -1, high * (high + 1) // 2 + low)
