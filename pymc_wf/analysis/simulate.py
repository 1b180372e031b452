"""wf.simulate: the counts that a planned study might give.

The population is a discrete Wright-Fisher one, generation by generation, so simulating costs the same at any
Nₑ and s, and fitting the result also tests the diffusion that stands for it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model import checks
from pymc_wf.model.description import ARRAYS
from pymc_wf.model.observation import Observation, called_frequency
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.blocks import MAX_ROWS, Block
from pymc_wf.readers.likelihoods import for_chromosomes, from_logs
from pymc_wf.readers.samples import read_design
from pymc_wf.study.chromosomes import SEX_LINKED, inheritance
from pymc_wf.study.design import Design
from pymc_wf.study.options import NOT_SIMULATED, Options, is_prior
from pymc_wf.study.priors import as_prior

MAX_GENERATIONS = 1_000_000
DEPTH, READ_ERROR = "mean_depth", 0.01  # a column of the design, and the chance that one read is wrong


def simulate(
    design: pd.DataFrame,
    *,
    s: Any = 0,
    start_frequency: Any = "Uniform(0, 1)",
    loci: int = 1,
    random_seed: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Draw counts for a design, as a table that :func:`fit`, :func:`scan` and the command read.

    Parameters
    ----------
    design : DataFrame
        A row for each sample, with `time` and `n`, and optionally `replicate`, `pool_size`, `ancestry_*`
        and the column that `by` names. Dates are rounded to whole generations from the first. With
        `mean_depth`, each individual is read a Poisson number of times, and gets genotype likelihoods.
    s : number, list or dict
        With `epochs`, one for each. With `by`, a dict from each group to its s.
    start_frequency : number or prior
        At the first date; drawn for each locus if a prior. Replicates share it unless `founder` is
        "separate", and each ancestry has its own.
    loci : int
        The number of independent loci.
    **options
        Those of :func:`fit` that describe the population and the samples, as numbers.
    """
    plan = Plan(design, Options(**options), start_frequency)
    if loci * len(plan.samples) > MAX_ROWS:
        raise ValueError(f"`loci` is {loci:,}, which makes over {MAX_ROWS:,} rows; simulate fewer at a time.")
    return plan.draw(s, loci, np.random.default_rng(random_seed)).tidy()


class Plan:
    """A design with its options, ready to be simulated under any s."""

    def __init__(self, table: pd.DataFrame, options: Options, start_frequency: Any) -> None:
        options.require_numbers("a simulation", NOT_SIMULATED)
        if options.born:
            raise ValueError(
                "`start` is new-mutation, which is not simulated; give a small `start_frequency`."
            )
        if not isinstance(table, pd.DataFrame):
            raise ValueError(f"design is {table!r:.80}; give a DataFrame with the columns time and n.")
        table = read_design(table, options.time_unit)
        self.options, self.design, self.n = options, Design(options, table), table["n"].to_numpy()
        self.sex_linked = inheritance(table.iloc[:1], options)[0] in SEX_LINKED
        self.place = {"chrom": table["chrom"].iloc[0]} if "chrom" in table else {}
        self.samples = table.drop(columns=["locus", "n", "count", "chrom", "inheritance"], errors="ignore")
        self.depth = checks.finite(DEPTH, table[DEPTH]) if DEPTH in table else None
        if self.depth is not None:
            checks.require(
                DEPTH, self.depth, (self.depth >= 0) & (self.depth < 1e6), "give the mean number of reads."
            )
            checks.require("n", self.n, self.n <= 2, f"with {DEPTH}, give each individual a row.")
        self.prior = as_prior("start_frequency", start_frequency, 0, 1) if is_prior(start_frequency) else None
        self.start = None if self.prior else checks.frequency("`start_frequency`", start_frequency)
        keys = [name for name in (options.by, "replicate") if name in table]
        self.series = table.groupby(keys).ngroup().to_numpy() if keys else np.zeros(len(table), int)
        self.groups = table.groupby(self.series)[options.by].first().tolist() if options.by else None
        ancestry = self.design.ancestry(table)
        self.shares = np.ones((len(table), 1)) if ancestry is None else ancestry[1]

    def draw(self, s: Any, loci: int, rng: np.random.Generator) -> Block:
        checks.require("`loci`", loci, loci >= 1 and loci == int(loci), "give a whole number, 1 or more.")
        shape = (int(loci), self.shares.shape[1], self.series.max() + 1)
        founders = (*shape[:2], shape[2] if self.options.founder == "separate" else 1)
        x: Any = self.prior.value(rng.standard_normal(founders)) if self.prior else self.start
        process = self.design.process({"s": self._by_series(s)}, self.sex_linked)
        at_samples = self._evolve(np.broadcast_to(x, shape), process, rng)
        pools, errors = self.design.pool_sizes(self.samples), self.design.errors(self.samples)
        seen = Observation(self.n, 0.0, pools, *errors, self.options.overdispersion)
        count = seen.draw(rng, np.einsum("lkt,tk->lt", at_samples, self.shares).clip(0, 1))
        names = pd.DataFrame({"locus": [f"locus_{i + 1}" for i in range(shape[0])], **self.place})
        n = np.broadcast_to(self.n, count.shape)
        if self.depth is None:
            return Block(names, self.samples, n, count)
        return Block(names, self.samples, *_sequence(rng, n, count, self.depth))

    def _by_series(self, s: Any) -> Floats:
        if isinstance(s, Mapping):
            if self.groups is None or set(map(str, s)) != set(map(str, self.groups)):
                raise ValueError(
                    f"`s` is given for {list(s)}; give `by`, and one s for each of that column's groups."
                )
            s = [{str(name): value for name, value in s.items()}[str(group)] for group in self.groups]
        elif np.ndim(s) > bool(len(self.design.epochs)):
            raise ValueError(f"`s` is {s!r:.80}; give one number, or one for each of the `epochs`.")
        values, epochs = checks.finite("`s`", s), len(self.design.epochs) + 1
        if epochs > 1 and values.shape[-1:] != (epochs,):
            raise ValueError(f"`s` is {s!r:.80}, but there are {epochs} epochs; give one s for each.")
        return values

    def _evolve(self, x: Floats, arguments: dict[str, Any], rng: np.random.Generator) -> Floats:
        """From frequencies (loci, ancestries, series) at the first date, those that each sample sees."""
        population, law = self.design.population, ARRAYS.coefficients(**arguments)
        first, copies = self.design.to_time(self.design.dates[0]), population.ploidy * population.Ne
        born = np.rint((self.design.to_time(self.samples["time"].to_numpy()) - first) * copies).astype(int)
        checks.require(
            "The design's span in generations",
            born.max(),
            born.max() <= MAX_GENERATIONS,
            f"the limit is {MAX_GENERATIONS:,}; check `time_unit`.",
        )
        found = np.empty((*x.shape[:2], len(born)))
        rows = pd.Series(born).groupby(born).indices
        for generation in range(born.max() + 1):
            if generation in rows:
                found[..., rows[generation]] = x[..., self.series[rows[generation]]]
            epoch = np.searchsorted(law.changes, first + (generation + 0.5) / copies)
            x = _after_selection(x, population.to_s(law.selection[..., epoch, :]), population.ploidy)
            towards, away = population.to_mutation_rate(law.theta[epoch])
            size = max(round(copies * law.rho[epoch]), 1)
            x = rng.binomial(size, (x + towards * (1 - x) - away * x).clip(0, 1)) / size
        return found


def _sequence(rng: np.random.Generator, n: Ints, copies: Ints, depth: Floats) -> tuple[Ints, Ints, Floats]:
    """The chromosomes, calls and genotype likelihoods that reads of these genotypes give."""
    reads = rng.poisson(depth, n.shape) * (n > 0)
    showing = rng.binomial(reads, called_frequency(copies / np.maximum(n, 1), READ_ERROR, READ_ERROR))
    chance = called_frequency(np.array([0, 0.5, 1]), READ_ERROR, READ_ERROR)
    logs = showing[..., None] * np.log10(chance) + (reads - showing)[..., None] * np.log10(1 - chance)
    n = n * (reads > 0)
    likelihoods = for_chromosomes(n, from_logs(logs))
    return n, np.nan_to_num(likelihoods).argmax(axis=-1), likelihoods


def _after_selection(x: Floats, selection: Floats, ploidy: int) -> Floats:
    """The frequency among the gametes. `selection` (..., D) holds the coefficients of s·η."""
    if not selection.any():
        return x
    s = selection[..., 0] + selection[..., 1:].sum(axis=-1) / 2
    if ploidy == 1:
        return special.expit(special.logit(x) + s)
    homozygote, heterozygote = np.exp(s), np.exp(selection[..., 0] / 2)
    carried = x * (x * homozygote + (1 - x) * heterozygote)
    return carried / (carried + (1 - x) * (x * heterozygote + 1 - x))
