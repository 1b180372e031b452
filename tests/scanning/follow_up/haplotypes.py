"""Recombining haplotypes in discrete generations, and studies of them, with none of the library's models."""

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import Block

MORGANS = 1e-8  # in a base pair


def founders(rng, places, count=200, rho=1e-4):
    """Each copies a mosaic of those before it (Li and Stephens 2003), and an allele arises once."""
    loci = 6 * len(places)
    spots = np.repeat(places, 6)
    born = rng.choice(np.arange(1, count), loci, p=(w := 1 / np.arange(1, count)) / w.sum())
    made = np.zeros((count, loci), bool)
    for k in range(1, count):
        piece = np.cumsum(rng.random(loci) < -np.expm1(-rho * np.diff(spots, prepend=0) / k))
        made[k] = made[rng.integers(k, size=piece[-1] + 1)[piece], np.arange(loci)] | (born == k)
    common = np.abs(made.mean(axis=0) - 0.5) < 0.45  # as on an array of SNPs
    chosen = (common + rng.random(loci)).reshape(-1, 6).argmax(axis=1)
    return made[:, 6 * np.arange(len(places)) + chosen]


def generations(rng, haplotypes, morgans, targets, s, size, last):
    """Yields each generation, packed into bits. An allele's s is its homozygote's log fitness."""
    now = np.packbits(haplotypes, axis=1)[rng.integers(len(haplotypes), size=2 * size)]
    from_here = np.packbits(np.triu(np.ones((len(morgans) + 1, len(morgans)), bool)), axis=1)
    gaps = -np.expm1(-2 * np.diff(morgans)) / 2
    for _ in range(last + 1):
        yield now
        copies = (now[:, targets // 8] >> (7 - targets % 8)) & 1
        fitness = np.exp((copies * s).sum(axis=1) / 2).reshape(size, 2).prod(axis=1)
        parents = rng.permutation(
            np.repeat(np.arange(size), rng.multinomial(2 * size, fitness / fitness.sum()))
        )
        first = 2 * parents + rng.integers(2, size=2 * size)
        children = now.take(first, axis=0)
        gap = np.repeat(np.arange(len(gaps)), rng.binomial(2 * size, gaps))
        child = rng.integers(2 * size, size=len(gap))
        for wide in np.flatnonzero(
            gaps > 0.02
        ):  # in narrow gaps, a child is too seldom drawn twice to matter
            child[gap == wide] = rng.choice(2 * size, (gap == wide).sum(), replace=False)
        crossed, row = np.unique(child, return_inverse=True)
        other = np.zeros((len(crossed), now.shape[1]), np.uint8)
        np.bitwise_xor.at(other, row, from_here[gap + 1])
        children[crossed] = (children[crossed] & ~other) | (now[first[crossed] ^ 1] & other)
        now = children


def region(rng, loci, length, targets):
    """Founders, places, the genetic map and the targets. Two lie 200 kb apart, and recombine freely."""
    places = np.sort(rng.choice(length, loci, replace=False)) + 1
    right = places > length / 2
    morgans = MORGANS * places + 10.0 * right * (targets == 2)
    haplotypes = founders(rng, places)
    if targets == 2:
        haplotypes[:, right] = rng.permutation(haplotypes[:, right])
    able = np.flatnonzero(np.abs(haplotypes.mean(axis=0) - 0.2) < 0.12)
    aims = length / 2 + np.array([-1e5, 1e5] if targets == 2 else [0] * targets)
    return haplotypes, places, morgans, able[np.abs(places[able] - aims[:, None]).argmin(axis=1)]


def _block(regions, samples):
    loci, n, count = [], [], []
    for chrom, (places, targets, own_n, own_count) in enumerate(regions):
        names = [f"r{chrom}_{place}" for place in places]
        cause = np.isin(np.arange(len(places)), targets)
        loci.append(pd.DataFrame({"locus": names, "chrom": f"r{chrom}", "pos": places, "cause": cause}))
        n.append(own_n)
        count.append(own_count)
    loci = pd.concat(loci, ignore_index=True).assign(allele="A", other_allele="G")
    return Block(
        loci, pd.DataFrame(samples), np.vstack(n).astype(np.int32), np.vstack(count).astype(np.int32)
    )


def people(
    seed, regions, *, loci=200, targets=1, s=0.04, sampled=600, typed=0.5, size=5000, last=150, diploid=False
):
    """Each region is a chromosome of 1 Mb. A pseudo-haploid call is one read, from either chromosome."""
    rng = np.random.default_rng(seed)
    dates = np.sort(rng.integers(last + 1, size=sampled))
    made = []
    for _ in range(regions):
        haplotypes, places, morgans, chosen = region(rng, loci, 1_000_000, targets)
        drawn = [
            now.reshape(size, 2, -1)[rng.integers(size, size=(dates == date).sum())]
            for date, now in enumerate(generations(rng, haplotypes, morgans, chosen, s, size, last))
        ]
        pairs = np.unpackbits(np.concatenate(drawn), axis=2, count=loci)
        read = np.where(rng.random((sampled, loci)) < 0.5, pairs[:, 0], pairs[:, 1])
        rates = typed + 0.6 * min(typed, 1 - typed) * rng.uniform(-1, 1, loci)  # some loci are typed better
        called = rng.random((sampled, loci)) < rates
        made.append(
            (places, chosen, called.T * (1 + diploid), (called * (pairs.sum(axis=1) if diploid else read)).T)
        )
    return _block(made, {"time": dates, "sample": [f"I{i}" for i in range(sampled)]})


def pools(seed, regions, *, loci=200, targets=1, s=0.12, replicates=10, size=300, depth=80, length=4_000_000):
    """Replicates from 40 founding haplotypes, sequenced every ten generations for sixty.

    A locus's `founders` are those haplotypes' alleles.
    """
    rng = np.random.default_rng(seed)
    dates = np.arange(0, 61, 10)
    made = []
    alleles = []
    for _ in range(regions):
        haplotypes, places, morgans, chosen = region(rng, loci, length, targets)
        few = haplotypes[rng.choice(len(haplotypes), 40, replace=False)]
        alleles += list(few.T)
        x = [
            np.unpackbits(now, axis=1, count=loci).mean(axis=0)
            for _ in range(replicates)
            for date, now in enumerate(generations(rng, few, 2 * morgans, chosen, s, size, dates[-1]))
            if date in dates
        ]
        n = rng.poisson(depth, (loci, len(x)))
        made.append((places, chosen, n, rng.binomial(n, np.transpose(x))))
    replicate = np.repeat(range(replicates), len(dates))
    block = _block(made, {"time": np.tile(dates, replicates), "replicate": replicate, "pool_size": 2 * size})
    block.loci["founders"] = [tuple(own.tolist()) for own in alleles]
    return block


def admixed(seed, regions, *, loci=100, traits=0, gradient=0.015, sampled=1000, size=1000, last=100):
    """Three ancestries, at an Fst of 0.1, that replace one another. The samples do not say so.

    Each of the `traits` has one locus in each region, whose s is the `gradient` times its `beta`.
    `contrast` is a locus's standardised difference between the first and the last ancestry. Each region's
    linkage is returned too.
    """
    rng = np.random.default_rng(seed)
    dates = np.sort(rng.integers(last + 1, size=sampled))
    shares = rng.gamma(0.2 + 2 * np.exp(-(((dates[:, None] / last - [0, 0.5, 1]) / 0.5) ** 2)))
    edges = (shares.cumsum(axis=1) / shares.sum(axis=1, keepdims=True))[:, None, :2]
    made, truths, linkages = [], [], []
    for _ in range(regions):
        haplotypes, places, morgans, nothing = region(rng, loci, 300_000, 0)
        chosen = rng.choice(loci, traits, replace=False)
        beta = rng.standard_normal(traits)
        source = (rng.random((sampled, 2, 1)) > edges).sum(axis=2)
        pairs = np.zeros((sampled, 2, loci), np.uint8)
        starts = []
        for ancestry in range(3):
            *_, apart = generations(rng, haplotypes, morgans, nothing, 0.0, 50, 10)
            apart = np.unpackbits(apart, axis=1, count=loci)
            starts.append(apart.mean(axis=0))
            for date, now in enumerate(generations(rng, apart, morgans, chosen, gradient * beta, size, last)):
                own = (source == ancestry) & (dates == date)[:, None]
                pairs[own] = np.unpackbits(now[rng.integers(2 * size, size=own.sum())], axis=1, count=loci)
        called = rng.random((sampled, loci)) < 0.6
        read = np.where(rng.random((sampled, loci)) < 0.5, pairs[:, 0], pairs[:, 1])
        made.append((places, chosen, called.T, (called * read).T))
        spread = haplotypes.std(axis=0) + 1e-9
        truth = pd.DataFrame({"contrast": (starts[2] - starts[0]) / spread, "trait": -1, "beta": 0.0})
        truth.loc[chosen, "trait"] = np.arange(traits)
        truth.loc[chosen, "beta"] = beta
        truths.append(truth)
        standard = (haplotypes - haplotypes.mean(axis=0)) / spread
        linkages.append(standard.T @ standard / len(standard))
    block = _block(made, {"time": dates, "sample": [f"I{i}" for i in range(sampled)]})
    block.loci = block.loci.join(pd.concat(truths, ignore_index=True))
    return block, np.array(linkages)
