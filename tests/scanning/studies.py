"""Studies simulated in a discrete population, from a neutral spectrum, as the blocks that a scan takes."""

import numpy as np
import pandas as pd
from scipy import stats

import pymc_wf as wf
from pymc_wf.readers.blocks import Block
from tests import discrete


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


def ancient(seed, loci, s=0.0, *, size=10_000, people=500, generations=None, least=0.0):
    """Pseudo-haploid people, mostly from the later part of 300 generations, with half the calls missing."""
    if generations is None:
        generations = np.rint(300 * np.random.default_rng(0).beta(2.0, 1.3, people)).astype(int)
    rng, generations = np.random.default_rng(seed), generations - generations.min()
    start, covered = starts(rng, loci, size, least), np.linspace(0.1, 0.9, len(generations))
    n = rng.random((loci, len(generations))) < covered
    count = n & (rng.random(n.shape) < discrete.evolve(rng, start, generations, size, s))
    return as_block({"time": generations}, n, count, start=start, true_s=s)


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


def admixed(seed, loci, s=0.0, *, size=10_000, people=500, divergence=0.1, least=0.02, design=None):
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
    n = rng.random((loci, len(generations))) < np.linspace(0.3, 1, len(generations))
    count = n & (rng.random(n.shape) < np.einsum("lki,ik->li", x, shares))
    samples = {"time": generations} | {f"ancestry_{k + 1}": column for k, column in enumerate(shares.T)}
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
        f"2L\t{100 * i}\tA\t" + ":0:0:0:0\t".join(row) + ":0:0:0:0\n"
        for i, row in enumerate(cells.tolist(), before + 1)
    )
    with path.open("a" if before else "w") as file:
        file.writelines(lines)
    block.samples.to_csv(path.with_suffix(".csv"), index=False)


def assert_rate(p, level, least=0.7, most=1.3):
    """The share of p-values below `level` is within these multiples of it, but for Monte Carlo error."""
    found, expected = (p < level).sum(), p.count() * level
    assert (
        stats.poisson.ppf(0.002, least * expected + 1e-9)
        <= found
        <= stats.poisson.isf(0.002, most * expected + 1e-9)
    )
