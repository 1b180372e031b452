"""wf.simulate: the counts that a planned study might give.

The population is a discrete Wright-Fisher one, generation by generation, so simulating costs the same at any
Nₑ and s, and fitting the result also tests the diffusion that stands for it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model import checks
from pymc_wf.model.coefficients import Coefficients
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.blocks import MAX_ROWS, Block
from pymc_wf.readers.likelihoods import for_chromosomes
from pymc_wf.readers.samples import read_design
from pymc_wf.scanning.inputs.reads import sequence
from pymc_wf.study import refusals
from pymc_wf.study.chromosomes import SEX_LINKED, inheritance
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO, NumberOrPrior, Options, is_prior
from pymc_wf.study.priors import as_prior
from pymc_wf.study.samples import Samples

MAX_GENERATIONS = 1_000_000  # about a minute's work
DEPTH = "mean_depth"  # a column of the design
MAX_DEPTH = 1e6
READ_ERROR = 0.01  # the chance that one read is wrong: a base quality of 20

Strength: TypeAlias = "float | Sequence[float] | Floats | Mapping[Any, float | Sequence[float]]"


def simulate(
    design: pd.DataFrame,
    *,
    s: Strength = 0,
    s_slope: "Strength | None" = None,
    start_frequency: NumberOrPrior = "Uniform(0, 1)",
    loci: int = 1,
    random_seed: int | np.random.Generator | None = None,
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
    s_slope : number, list or dict
        With `environment`, what one unit of each variable adds to s.
    start_frequency : number or prior
        At the first date; drawn for each locus if a prior. Replicates share it unless `founder` says
        otherwise, and each ancestry has its own.
    loci : int
        The number of independent loci.
    **options
        Those of :func:`fit` that describe the population and the samples, as numbers.
    """
    simulator = Simulator(design, Options(**options), start_frequency)
    if checks.finite("`loci`", loci) * len(simulator.rows) > MAX_ROWS:
        raise ValueError(f"`loci` is {loci:,}, which makes over {MAX_ROWS:,} rows; simulate fewer at a time.")
    return simulator.draw(s, s_slope, loci, np.random.default_rng(random_seed)).tidy()


class Simulator:
    """A design with its options, ready to be simulated under any s."""

    def __init__(self, design: pd.DataFrame, options: Options, start_frequency: NumberOrPrior) -> None:
        refusals.SIMULATION.check(options)
        if not isinstance(design, pd.DataFrame):
            raise ValueError(f"design is {design!r:.80}; give a DataFrame with the columns time and n.")
        table = read_design(design, options.time_unit)
        sex_linked = inheritance(table.iloc[:1], options)[0] in SEX_LINKED
        self.model = Model(options, Samples.of(table, options, apart=True), sex_linked=sex_linked)
        self.n = table["n"].to_numpy()
        self.place = {"chrom": table["chrom"].iloc[0]} if "chrom" in table else {}
        self.rows = table.drop(columns=["locus", "n", "count", "chrom", "inheritance"], errors="ignore")
        self.depth = None
        if DEPTH in table:
            refusals.MODEL.check(options, [*self.model.traits, refusals.LIKELIHOODS])
            self.depth = depth = checks.finite(DEPTH, table[DEPTH])
            checks.require(DEPTH, depth, (depth >= 0) & (depth < MAX_DEPTH), "give the mean number of reads.")
            checks.require("n", self.n, self.n <= 2, f"with {DEPTH}, give each individual a row.")
        self.prior = as_prior("start_frequency", start_frequency, 0, 1) if is_prior(start_frequency) else None
        self.start = None if self.prior else checks.frequency("`start_frequency`", start_frequency)

    def draw(self, s: Strength, s_slope: "Strength | None", loci: int, rng: np.random.Generator) -> Block:
        checks.require("`loci`", loci, loci >= 1 and loci == int(loci), "give a whole number, 1 or more.")
        model = self.model
        law = model.coefficients({"s": self._coefficients(s), **self._slopes(s_slope)})
        frequency = self._evolve(self._starts(int(loci), rng), law, rng)
        seen = model.calls.observation(model.fixed, model.samples.add_up(self.n))
        count = seen.map(lambda grid: model.samples.by_row(grid) if np.ndim(grid) else grid).draw(
            rng, frequency
        )
        names = pd.DataFrame({"locus": [f"locus_{i + 1}" for i in range(int(loci))], **self.place})
        n = np.broadcast_to(self.n, count.shape)
        if self.depth is None:
            return Block(names, self.rows, n, count)
        return Block(names, self.rows, *_sequence(rng, n, count, self.depth))

    def _starts(self, loci: int, rng: np.random.Generator) -> Floats:
        """The first frequencies (loci, series, ancestries)."""
        choice = self.model.options.founder
        series, _, ancestries = self.model.samples.weights.shape
        starts = np.empty((loci, series, ancestries))
        for founder in self.model.samples.by_founder("shared" if choice == AUTO else choice):
            scores = rng.standard_normal((loci, 1, ancestries))
            starts[:, founder] = self.prior.value(scores) if self.prior else self.start
        return starts

    def _coefficients(self, s: Strength) -> Floats:
        """`s` in the shape of the model's parameter."""
        selection = self.model.selection
        epochs = len(selection.epochs) + 1
        if isinstance(s, Mapping):
            remedy = "give `by`, and one s for each of that column's groups"
            s = _in_order("s", s, selection.groups.names, remedy, self.model.samples.series.get("group", ()))
        elif np.ndim(s) > (epochs > 1):
            raise ValueError(f"`s` is {s!r:.80}; give one number, or one for each of the `epochs`.")
        values = checks.finite("`s`", s)
        if epochs > 1 and values.shape[-1:] != (epochs,) and values.any():
            raise ValueError(f"`s` is {s!r:.80}, but there are {epochs} epochs; give one s for each.")
        return np.broadcast_to(values, self.model.shape("s"))

    def _slopes(self, given: "Strength | None") -> dict[str, Floats]:
        environment = self.model.selection.environment
        if environment is None:
            if given is not None:
                raise ValueError("`s_slope` is given, but no `environment` for s to follow; give one.")
            return {}
        remedy = f"give one for each of the environment's variables, {', '.join(environment.variables)}"
        if isinstance(given, Mapping):
            given = _in_order("s_slope", given, environment.variables, remedy)
        if given is None or np.size(given) != len(environment.variables):
            raise ValueError(f"`s_slope` is {given!r:.80}; {remedy}.")
        return {"s_slope": checks.finite("`s_slope`", given).ravel()}

    def _evolve(self, x: Floats, law: Coefficients, rng: np.random.Generator) -> Floats:
        """From frequencies (loci, series, ancestries) at the first date, that which each row sees."""
        model = self.model
        samples = model.samples
        population = model.population
        copies = population.ploidy * population.Ne
        times = model.to_time(samples.dates)
        series, column = np.divmod(samples.cells, len(times))
        sampled = np.rint((times[column] - times[0]) * copies).astype(int)
        checks.require(
            "The design's span in generations",
            sampled.max(),
            sampled.max() <= MAX_GENERATIONS,
            f"the limit is {MAX_GENERATIONS:,}; check `time_unit`.",
        )
        by_path = tuple(len(model.coords[dim]) for dim in model.path_dims)
        selection = np.broadcast_to(law.selection, (*by_path, *law.selection.shape[-2:]))
        selection = population.to_s(selection.reshape(*x.shape[1:], *selection.shape[-2:]))
        found = np.empty((len(x), len(sampled)))
        rows_of = pd.Series(sampled).groupby(sampled).indices
        for generation in range(sampled.max() + 1):
            if (rows := rows_of.get(generation)) is not None:
                found[:, rows] = (x[:, series[rows]] * samples.weights[series[rows], column[rows]]).sum(
                    axis=-1
                )
            epoch = np.searchsorted(law.changes, times[0] + (generation + 0.5) / copies)
            x = _after_selection(x, selection[..., epoch, :], population.ploidy)
            towards, away = population.to_mutation_rate(law.theta[epoch])
            size = max(round(copies * law.rho[epoch]), 1)
            x = rng.binomial(size, (x + towards * (1 - x) - away * x).clip(0, 1)) / size
        return found.clip(0, 1)


def _in_order(
    option: str, given: Mapping, names: Sequence[object], remedy: str, spare: Sequence = ()
) -> Floats:
    """A dict's values in the order of `names`, which are matched as text. It may also have `spare` names."""
    by_text = {str(name): value for name, value in given.items()}
    if not names or not {*map(str, names)} <= by_text.keys() <= {*map(str, names), *map(str, spare)}:
        raise ValueError(f"`{option}` is given for {list(given)}; {remedy}.")
    return checks.finite(f"`{option}`", [by_text[str(name)] for name in names])


def _sequence(rng: np.random.Generator, n: Ints, copies: Ints, depth: Floats) -> tuple[Ints, Ints, Floats]:
    """The chromosomes, calls and genotype likelihoods that reads of these genotypes give."""
    reads = rng.poisson(depth, n.shape) * (n > 0)
    _, by_share = sequence(rng, reads, READ_ERROR, copies / np.maximum(n, 1))
    n = n * (reads > 0)
    likelihoods = for_chromosomes(n, np.where(n[..., None] > 0, by_share, np.nan))
    return n, np.nan_to_num(likelihoods).argmax(axis=-1), likelihoods


def _after_selection(x: Floats, selection: Floats, ploidy: int) -> Floats:
    """The frequency among the gametes. `selection` (..., D) holds the coefficients of s·η."""
    if not selection.any():
        return x
    s = selection[..., 0] + selection[..., 1:].sum(axis=-1) / 2
    if ploidy == 1:
        return special.expit(special.logit(x) + s)
    homozygote = np.exp(s)
    heterozygote = np.exp(selection[..., 0] / 2)
    carried = x * (x * homozygote + (1 - x) * heterozygote)
    return carried / (carried + (1 - x) * (x * heterozygote + 1 - x))
