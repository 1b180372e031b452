"""A discrete Wright-Fisher population, and samples from it. It shares no code with the library.

Time is in whole generations, counted forward from 0. Frequencies and selection coefficients are arrays of
any shape that broadcast together, and the results gain a last axis for the generations asked for.
"""

import numpy as np


def neutral_spectrum(rng, loci, copies, power=1.0):
    """Frequencies k/copies with probability proportional to 1/k, or steeper, as after growth."""
    k = np.arange(1, copies)
    weights = k ** -float(power)
    return rng.choice(k, loci, p=weights / weights.sum()) / copies


def after_selection(x, s, h=0.5, ploidy=2):
    """The frequency among the gametes, for fitnesses 1, e^(hs), e^s, or 1, e^s in a haploid."""
    best, middle = np.exp(s), np.exp(h * s)
    if ploidy == 1:
        return x * best / (x * best + 1 - x)
    carried = x * (x * best + (1 - x) * middle)
    return carried / (carried + (1 - x) * (x * middle + 1 - x))


def evolve(rng, start, generations, size, s=0.0, *, h=0.5, ploidy=2, mutation=(0.0, 0.0)):
    """The frequency at each of `generations`, which may repeat and come in any order.

    `size` (in individuals), `s` and `mutation` (the rates towards the allele and away) may each be a function
    of the parents' generation. Migration at rate m from a source at p is the mutation (m·p, m·(1 − p)).
    """
    generations, x = np.asarray(generations, int), np.array(start, float)
    kept = np.empty((len(generations), *x.shape))
    for now in range(generations.max() + 1):
        kept[generations == now] = x
        individuals, strength, (towards, away) = (v(now) if callable(v) else v for v in (size, s, mutation))
        if np.any(strength):
            x = after_selection(x, strength, h, ploidy)
        copies = np.rint(ploidy * np.asarray(individuals)).astype(np.int64)
        x = rng.binomial(copies, np.clip(x * (1 - away) + (1 - x) * towards, 0, 1)) / copies
    return np.moveaxis(kept, 0, -1)


def evolve_x_linked(rng, start, generations, size, s=0.0, *, h=0.5, male=1.0):
    """The frequencies in females and in males, half of `size` each. A male carrier has fitness e^(male·s)."""
    generations, females = np.asarray(generations, int), np.array(start, float)
    males, kept = females.copy(), np.empty((2, len(generations), *females.shape))
    from_mother = from_father = females
    for now in range(generations.max() + 1):
        kept[0, generations == now], kept[1, generations == now] = females, males
        both = from_mother * from_father * np.exp(s)
        one = (from_mother + from_father - 2 * from_mother * from_father) * np.exp(h * s)
        eggs = np.clip((both + one / 2) / (both + one + (1 - from_mother) * (1 - from_father)), 0, 1)
        sperm = np.clip(after_selection(males, male * s, ploidy=1), 0, 1)
        from_mother, from_father, males = (
            rng.binomial(size // 2, p) / (size // 2) for p in (eggs, sperm, eggs)
        )
        females = (from_mother + from_father) / 2
    return np.moveaxis(kept, 1, -1)


def sample(rng, x, n, *, pool_size=None, error_rate=0.0, overdispersion=0.0):
    """Copies of the allele among `n` calls, or among `n` reads from a pool of `pool_size` chromosomes.

    `overdispersion` is the correlation between two calls of one sample.
    """
    x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), np.shape(n)))
    if pool_size is not None:
        x = rng.binomial(pool_size, x) / pool_size
    x = x * (1 - error_rate) + (1 - x) * error_rate
    if overdispersion:
        total, inside = 1 / overdispersion - 1, (x > 0) & (x < 1)
        safe = np.where(inside, x, 0.5)
        x = np.where(inside, rng.beta(total * safe, total * (1 - safe)), x)
    return rng.binomial(n, x)
