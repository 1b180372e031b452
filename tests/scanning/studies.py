"""Studies simulated in a discrete population, from a neutral spectrum, as the blocks that a scan takes."""

import numpy as np
import pandas as pd
from scipy import stats

import pymc_wf as wf
from pymc_wf.readers.blocks import Block
from tests import discrete

SPACING = 5000  # base pairs between the loci of a file
VCF_HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="StartLikelihoods">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def scan(data, **options):
    data = [data] if isinstance(data, Block) else data
    return wf.scan(data, **{"time_unit": "generation", "progressbar": False} | options)


def estimate_ne(data, **options):
    return wf.estimate_ne([data] if isinstance(data, Block) else data, time_unit="generation", **options)


def as_block(samples, n, count, **truth):
    """The true values ride along as columns of the loci, which a scan does not read."""
    loci = pd.DataFrame({"locus": [f"snp{i}" for i in range(len(n))], **truth})
    return Block(loci, pd.DataFrame(samples), n.astype(np.int32), count.astype(np.int32))


def starts(rng, loci, size, least=0.0):
    """From the neutral spectrum of a population of `size` diploids, but no rarer than `least`."""
    drawn = discrete.neutral_spectrum(rng, 20 * loci if least else loci, min(2 * size, 2000))
    return drawn[np.minimum(drawn, 1 - drawn) >= least][:loci]


def dated(people, generations):
    """By default, mostly from the later part of 300 generations."""
    if generations is None:
        generations = np.rint(300 * np.random.default_rng(0).beta(2.0, 1.3, people)).astype(int)
    return generations - generations.min()


def ancient(seed, loci, s=0.0, *, size=10_000, people=500, generations=None, least=0.0):
    """Pseudo-haploid people, with half the calls missing."""
    rng, generations = np.random.default_rng(seed), dated(people, generations)
    start, covered = starts(rng, loci, size, least), np.linspace(0.1, 0.9, len(generations))
    n = rng.random((loci, len(generations))) < covered
    count = n & (rng.random(n.shape) < discrete.evolve(rng, start, generations, size, s))
    return as_block({"time": generations}, n, count, start=start, true_s=s)


def damaged(seed, loci, s=0.0, **options):
    """The same, but the older a sample is, the more often the other allele is read as the counted one."""
    block, rng = ancient(seed, loci, s, **options), np.random.default_rng([seed, 1])
    towards = 0.1 * (1 - block.samples["time"].to_numpy() / block.samples["time"].max())
    wrong = rng.random(block.n.shape) < np.where(block.count, 0.002, towards)
    block.count ^= wrong & block.n
    block.samples["error_towards"], block.samples["error_away"] = towards, 0.002
    return block


def sequenced(seed, loci, s=0.0, *, size=10_000, people=500, generations=None, least=0.0, depth=0.4):
    """Diploid people, whose depth rises from `depth` in the oldest to 15 times that in the youngest."""
    rng, generations = np.random.default_rng(seed), dated(people, generations)
    start = starts(rng, loci, size, least)
    genotypes = rng.binomial(2, discrete.evolve(rng, start, generations, size, s))
    return read(rng, {"time": generations}, genotypes, depth, start=start, true_s=s)


def read(rng, samples, genotypes, depth=0.4, error=0.005, **truth):
    """Likelihoods rounded as in a VCF's PL, and the calls of a caller that favours the reference."""
    reads = rng.poisson(depth * 15 ** (samples["time"] / samples["time"].max()), genotypes.shape)
    chances = np.array([error, 0.5, 1 - error])
    showing = rng.binomial(reads, chances[genotypes])
    each = (np.arange(reads.max() + 1)[:, None] * np.log10(chance) for chance in (chances, 1 - chances))
    logs = next(each)[:, None] + next(each)  # by the reads of each allele
    table = 10 ** (np.rint(10 * (logs - logs.max(axis=2, keepdims=True))).clip(-255) / 10)
    calls = (table * [1, 0.01, 0.001]).argmax(axis=2)
    block = as_block(samples, 2 * (reads > 0), calls[showing, reads - showing], **truth)
    table[0, 0] = np.nan
    block.likelihoods = table.astype(np.float32)[showing, reads - showing]
    return block


def pooled(
    seed, loci, s=0.0, *, replicates=10, size=250, dates=range(0, 61, 10), depth=60, pool_size=1000,
    least=0.0, apart=0, overdispersion=0.0, founders=None,
):  # fmt: skip
    """Evolve and resequence. Replicates first drift for `apart` generations, or if None begin unrelated.

    `s` is a number, one for each locus, or (loci, replicates). With no `pool_size`, `depth` chromosomes are
    typed.
    """
    rng, dates = np.random.default_rng(seed), np.array(dates)
    founders = founders or (size(0) if callable(size) else size)
    start = starts(rng, loci * (replicates if apart is None else 1), founders, least).reshape(loci, -1)
    x = discrete.evolve(rng, np.broadcast_to(start, (loci, replicates)), [apart or 0], founders)[..., 0]
    strength = np.reshape(s, (loci, -1)) if np.ndim(s) else s
    x = discrete.evolve(rng, x, dates, size, strength).reshape(loci, -1)
    n = rng.poisson(depth * rng.gamma(10, 0.1, (loci, 1)), x.shape) if pool_size else np.full(x.shape, depth)
    samples = {"time": np.tile(dates, replicates), "replicate": np.repeat(range(replicates), len(dates))}
    if pool_size:
        samples["pool_size"] = pool_size
    count = discrete.sample(rng, x, n, pool_size=pool_size, overdispersion=overdispersion)
    return as_block(samples, n, count, start=start[:, 0], true_s=strength[:, 0] if np.ndim(s) else s)


def six_dates(seed, loci, s=0.0, *, size=2000, **options):
    design = {"replicates": 1, "dates": range(0, 201, 40), "depth": 50, "pool_size": None}
    return pooled(seed, loci, s, size=size, **design | options)


def admixed(
    seed, loci, s=0.0, *, size=10_000, people=500, divergence=0.1, least=0.02, design=None, low_coverage=False
):
    """Three ancestries that replace one another over 350 generations, as in Europe, each with its own drift.

    `design` may give each person's generation and proportions.
    """
    if design is None:
        rng = np.random.default_rng(0)
        generations = np.rint(350 * rng.beta(2.5, 1.5, people)).astype(int)
        typical = [
            np.interp(generations, [60, 110, 190, 230], at)
            for at in ([1, 0.2, 0.3, 0.15], [0, 0.8, 0.7, 0.4], [0, 0, 0, 0.45])
        ]
        drawn = rng.gamma(10 * np.transpose(typical) + 0.02)
        design = generations, drawn / drawn.sum(axis=1, keepdims=True)
    rng, (generations, shares) = np.random.default_rng(seed), design
    ancestral, total = starts(rng, loci, size, least)[:, None], 1 / divergence - 1
    start = rng.beta(total * ancestral, total * (1 - ancestral), (loci, shares.shape[1]))
    x = discrete.evolve(rng, start, generations - generations.min(), size, np.reshape(s, (-1, 1)))
    samples = {"time": generations} | {f"ancestry_{k + 1}": column for k, column in enumerate(shares.T)}
    mixed = np.einsum("lki,ik->li", x, shares).clip(0, 1)
    if low_coverage:
        return read(rng, samples, rng.binomial(2, mixed), start=start.mean(axis=1), true_s=s)
    n = rng.random((loci, len(generations))) < np.linspace(0.3, 1, len(generations))
    count = n & (rng.random(n.shape) < mixed)
    return as_block(samples, n, count, start=start.mean(axis=1), true_s=s)


def treated(seed, loci, hot, cold, least=0.1):
    block = pooled(
        seed, loci, np.tile([hot, hot, cold, cold], (loci, 1)), replicates=4, dates=[0, 20, 40], least=least
    )
    block.samples["treatment"] = np.where(block.samples["replicate"] < 2, "hot", "cold")
    return block


def write_sync(block, path, before=0):
    """The block as a sync file, after `before` loci, and its samples in a CSV file of the same name."""
    cells = np.char.add(np.char.add((block.n - block.count).astype(str), ":"), block.count.astype(str))
    lines = (
        f"2L\t{SPACING * i}\tA\t" + ":0:0:0:0\t".join(row) + ":0:0:0:0\n"
        for i, row in enumerate(cells.tolist(), before + 1)
    )
    with path.open("a" if before else "w") as file:
        file.writelines(lines)
    block.samples.to_csv(path.with_suffix(".csv"), index=False)


def write_vcf(block, path, before=0):
    """The same for calls with their likelihoods."""
    names = [f"I{i}" for i in range(len(block.samples))]
    phred = np.rint(-10 * np.log10(np.nan_to_num(block.likelihoods, nan=1))).astype(np.int64)
    codes, keys = pd.factorize((phred @ [1, 2**8, 2**16] + 2**24 * np.where(block.n, block.count, 3)).ravel())
    calls = "0/0", "0/1", "1/1", "./."
    texts = np.array([f"{calls[k >> 24]}:{k & 255},{k >> 8 & 255},{k >> 16 & 255}" for k in keys], object)
    with path.open("a" if before else "w") as file:
        if not before:
            file.write(VCF_HEADER + "\t".join(names) + "\n")
        for i, row in enumerate(texts[codes].reshape(block.n.shape).tolist(), before + 1):
            file.write(f"1\t{SPACING * i}\t.\tA\tG\t.\t.\t.\tGT:PL\t" + "\t".join(row) + "\n")
    block.samples.assign(id=names).to_csv(path.with_suffix(".csv"), index=False)


def assert_rate(p, level, least=0.7, most=1.3):
    """The share of p-values below `level` is within these multiples of it, but for Monte Carlo error."""
    found, expected = (p < level).sum(), p.count() * level
    assert (
        stats.poisson.ppf(0.002, least * expected + 1e-9)
        <= found
        <= stats.poisson.isf(0.002, most * expected + 1e-9)
    )
