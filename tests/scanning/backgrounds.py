"""Studies whose population is not one of constant size, simulated in discrete generations.

Nothing of what makes them so is in the table of samples, unless a function says that it is.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

import pymc_wf as wf
from tests import discrete
from tests.scanning.studies import admixed, as_block, six_dates, starts

DATES = np.arange(0, 201, 40)


def sister(seed, loci, s=0.0, *, fst=0.1, least=0.0, n=50):
    """Six dates, of which the oldest is from a population that split off earlier."""
    rng = np.random.default_rng(seed)
    ancestral = starts(rng, loci, 2000, least)
    ours, theirs = discrete.evolve(rng, np.tile(ancestral, (2, 1)), [40], 20 / -np.log1p(-fst))[..., 0]
    x = discrete.evolve(rng, ours, DATES, 2000, s)
    x[:, 0] = theirs
    sizes = np.full(x.shape, n)
    return as_block({"time": DATES}, sizes, rng.binomial(sizes, x), start=ancestral, true_s=s)


def bottleneck(seed, loci, s=0.0, *, when=10, **options):
    """Six dates, with five generations of 25 individuals among the 2,000."""
    return six_dates(seed, loci, s, size=lambda now: 25 if when <= now < when + 5 else 2000, **options)


def replicated(seed, loci, s=0.0, *, founders=None, base="once", dates=(0, 20, 40, 60), least=0.0, batch=0.0):
    """Five replicates of 250, all bred from so many `founders` of the base population if that is given.

    The `base` is sequenced "once", or "afresh" for each replicate, or once and "listed again" under each.
    `batch` is the variance, over x(1−x), of an error that all the last date's pools share.
    """
    rng = np.random.default_rng(seed)
    start = starts(rng, loci, 1000, least)
    founded = start if founders is None else rng.binomial(2 * founders, start) / (2 * founders)
    x = discrete.evolve(rng, np.tile(founded[:, None], 5), dates, 250, np.reshape(s, (-1, 1)))
    x[:, :, 0] = start[:, None]
    last = x[:, :, -1]
    x[:, :, -1] = np.clip(last + rng.normal(size=(loci, 1)) * np.sqrt(batch * last * (1 - last)), 0, 1)
    n = rng.poisson(60, x.shape)
    count = discrete.sample(rng, x, n, pool_size=1000)
    if base == "listed again":
        n[:, :, 0] = n[:, :1, 0]
        count[:, :, 0] = count[:, :1, 0]
    replicate, time = (own.ravel() for own in np.meshgrid(range(5), dates, indexing="ij"))
    kept = (time > 0) | (replicate == 0) | (base != "once")
    samples = {"time": time[kept], "replicate": replicate[kept], "pool_size": 1000}
    n, count = (own.reshape(loci, -1)[:, kept] for own in (n, count))
    return as_block(samples, n, count, start=start, true_s=s)


def miscalled(seed, loci, s=0.0, *, share=0.005, present=200, least=0.0, wrong=0.3):
    """300 ancient people, and present-day diploids with so many `wrong` calls at a `share` of loci."""
    rng = np.random.default_rng(seed)
    generations = np.r_[np.rint(280 * np.random.default_rng(0).beta(2.0, 1.3, 300)), np.full(present, 300)]
    start = starts(rng, loci, 10_000, least)
    x = discrete.evolve(rng, start, generations, 10_000, s)
    faulty = rng.random(loci) < share
    x[faulty, 300:] += wrong * (rng.integers(2, size=(faulty.sum(), 1)) - x[faulty, 300:])
    n = np.where(generations < 300, rng.random(x.shape) < 0.5, 2)
    return as_block({"time": generations}, n, rng.binomial(n, x), start=start, true_s=s, faulty=faulty)


def miscalled_dates(seed, loci, s=0.0, *, share=0.005, **options):
    """Six dates of 50. At a `share` of the loci, the last has a frequency that is drawn afresh."""
    block = six_dates(seed, loci, s, **options)
    rng = np.random.default_rng([seed, 1])
    faulty = rng.random(loci) < share
    block.count[faulty, -1] = rng.binomial(50, rng.random(faulty.sum()))
    block.loci["faulty"] = faulty
    return block


def unlabelled(block):
    """An admixed study without its ancestries."""
    samples = block.samples[["time"]].assign(sample=[f"I{i}" for i in range(len(block.samples))])
    return type(block)(block.loci, samples, block.n, block.count, block.likelihoods)


def unstated_ancestry(seed, loci, s=0.0, **options):
    return unlabelled(admixed(seed, loci, s, **options))


def europeans(seed, loci, s=0.0, *, people=15_000, related=0.1, least=0.02, stated=False):
    """Pseudo-haploid, with real Europeans' dates and ancestries. A `related` share are pairs of siblings."""
    table = wf.load_example("europe").sample(people, replace=True, random_state=0)
    pairs = int(related * people / 2)
    table = table.iloc[np.r_[:pairs, : people - pairs]].reset_index(drop=True)
    shares = table.filter(like="ancestry_")
    shares = shares.div(shares.sum(axis=1), axis=0)
    generations = (table["time"].max() - table["time"]).to_numpy(int) // 28
    rng = np.random.default_rng(seed)
    ancestral = starts(rng, loci, 10_000, least)[:, None]
    start = rng.beta(9 * ancestral, 9 * (1 - ancestral), (loci, shares.shape[1]))
    paths = discrete.evolve(rng, start, range(generations.max() + 1), 10_000, np.reshape(s, (-1, 1)))
    mixing = np.zeros((*paths.shape[1:], people), np.float32)
    mixing[:, generations, range(people)] = shares.T
    x = (paths.reshape(loci, -1).astype(np.float32) @ sparse.csr_array(mixing.reshape(-1, people))).clip(0, 1)
    x[:, : 2 * pairs] = np.tile(rng.binomial(4, x[:, :pairs]) / 4, 2)
    chance = rng.random(x.shape, np.float32) / np.resize(np.float32([0.3, 0.5, 0.7, 0.9, 0.6]), people)
    samples = {"time": generations, "sample": [f"I{i}" for i in range(people)]}
    block = as_block(samples | (dict(shares) if stated else {}), chance < 1, chance < x, true_s=s)
    return replace(block, n=block.n.astype(np.int8), count=block.count.astype(np.int8))


def two_regions(seed, loci, s=0.0, *, fst=0.02, least=0.0, people=400, seasonal=None):
    """Two populations that drift apart. The old samples are mostly of one, and the young of the other.

    If `seasonal` is a number of generations, sampling moves from one to the other in so many, and back.
    """
    rng = np.random.default_rng(seed)
    fixed = np.random.default_rng(0)
    generations = fixed.integers(0, 301, people)
    moved = generations / 300 if seasonal is None else abs(generations / seasonal % 2 - 1)
    region = (fixed.random(people) < 0.1 + 0.8 * moved).astype(int)
    start = starts(rng, loci, 10_000, least)
    strength = s if callable(s) else np.reshape(s, (-1, 1))
    apart = discrete.evolve(rng, np.tile(start[:, None], 2), [20], 10 / fst)[..., 0]
    x = discrete.evolve(rng, apart, generations, 10_000, strength)[:, region, range(people)]
    n = rng.random(x.shape) < 0.6
    samples = {"time": generations, "sample": [f"I{i}" for i in range(people)], "region": region}
    return as_block(
        samples, n, n & (rng.random(x.shape) < x), start=start, true_s=np.nan if callable(s) else s
    )


def families(seed, loci, s=0.0, *, siblings=5, count=80, least=0.0):
    """Pseudo-haploid people, who were buried in families of full siblings."""
    rng = np.random.default_rng(seed)
    generations = np.random.default_rng(0).integers(0, 301, count)
    start = starts(rng, loci, 10_000, least)
    parents = rng.binomial(4, discrete.evolve(rng, start, generations, 10_000, s)) / 4
    x = np.repeat(parents, siblings, axis=1)
    n = rng.random(x.shape) < 0.6
    samples = {"time": np.repeat(generations, siblings)}
    return as_block(samples, n, n & (rng.random(x.shape) < x), start=start, true_s=s)


def clonal(seed, loci, *, dates=range(0, 60_001, 500), depth=60):
    """Mutations of a vast asexual population, each carried by its clone until a fitter one overtakes it."""
    rng = np.random.default_rng(seed)
    common, overtaken = np.sort(rng.uniform(0, 1.2 * dates[-1], (2, loci, 1)), axis=0)
    rise, fall = rng.uniform(5e-4, 2e-3, (2, loci, 1))
    x = special.expit(rise * (np.array(dates) - common)) * special.expit(fall * (overtaken - np.array(dates)))
    n = rng.poisson(depth, x.shape)
    return as_block({"time": dates}, n, rng.binomial(n, x))


def mosaics(seed, loci, chromosomes=4, founders=200, ancestors=12):
    """Haplotypes that are mosaics of a few ancestors', and the loci's places on chromosomes of 50 cM."""
    rng = np.random.default_rng(seed)
    ancestral = rng.random((ancestors, loci)) < rng.beta(0.5, 1.0, loci)
    segment = np.cumsum(rng.random((founders, loci)) < 0.01, axis=1)
    source = np.take_along_axis(rng.integers(ancestors, size=(founders, loci + 1)), segment, axis=1)
    chromosome, along = np.divmod(np.arange(loci) * chromosomes / loci, 1)
    return ancestral[source, range(loci)], 20 * chromosome + 0.5 * along


def linked(seed, haplotypes, places, *, targets=30, s=0.08, size=300, dates=(0, 10, 20, 30, 40, 50, 60)):
    """Five replicates of recombining diploids, founded from these `haplotypes` (founders, loci).

    `places` are in Morgans; a gap of 10 or more parts two chromosomes.
    """
    rng = np.random.default_rng(seed)
    start = haplotypes.mean(axis=0)
    chosen = rng.choice(np.flatnonzero(abs(start - 0.3) < 0.2), targets, replace=False)
    chromosome = np.r_[0, np.cumsum(np.diff(places) >= 10)]
    along = np.r_[0, np.cumsum(np.diff(places) * (np.diff(chromosome) == 0))]
    firsts = np.flatnonzero(np.diff(chromosome, prepend=-1))
    x = []
    for _ in range(5):
        genomes = haplotypes[rng.integers(len(haplotypes), size=2 * size)].reshape(size, 2, -1)
        for now in range(dates[-1] + 1):
            if now in dates:
                x.append(genomes.mean(axis=(0, 1)))
            fitness = np.exp(s / 2 * genomes[:, :, chosen].sum(axis=(1, 2)))
            parents = genomes[rng.choice(size, 2 * size, p=fitness / fitness.sum())]
            switches = np.zeros((2 * size, len(places)), bool)
            crossovers = rng.poisson(2 * size * along[-1])
            at = np.searchsorted(along, rng.uniform(0, along[-1], crossovers))
            switches[rng.integers(2 * size, size=crossovers), at] = True
            switches[:, firsts] = rng.random((2 * size, len(firsts))) < 0.5
            second = np.logical_xor.accumulate(switches, axis=1)
            genomes = ((parents[:, 0] & ~second) | (parents[:, 1] & second)).reshape(size, 2, -1)
    x = np.transpose(x)
    n = rng.poisson(60, x.shape)
    samples = {"time": np.tile(dates, 5), "replicate": np.repeat(range(5), len(dates)), "pool_size": 2 * size}
    true_s = s * np.isin(np.arange(len(places)), chosen)
    return as_block(samples, n, rng.binomial(n, x), start=start, true_s=true_s)
