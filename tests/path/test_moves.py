"""Each move alone preserves the target.

Every locus is an independent draw of parameters, path, skeleton and counts from the model, made by the
forward simulator. That is an exact draw from the posterior given those counts, so after a correct move
every statistic has the same mean as before it.
"""

import numpy as np
import pymc as pm
import pytest
from numpy.polynomial import polynomial

import pymc_wf as wf
from pymc_wf.augmented import density
from pymc_wf.chain import sweep
from pymc_wf.chain.adapt.gaussian_guide import choose_waypoints, fit_guide
from pymc_wf.chain.moves.parameter_proposals import REWINDS, SHIFTS, SIMULATES, TURNS, WAYS
from pymc_wf.exact.paths import sample_paths
from pymc_wf.exact.stationary import sample_stationary
from pymc_wf.model.process import THETA_FLOOR, flatten

TIMES = np.array([0.0, 0.04, 0.06, 0.14])


class Family:
    """σ = mean + sd·a, and the start depends on b, for standard normal a and b."""

    mean, sd, theta, eta, rho, strengths, n = 30, 12, (0.3, 0.2), [1.0], [1.0, 1.0], [1.0, 1.0], 15
    changes = np.array([0.05])

    def start(self, a, b, exp):
        raise NotImplementedError

    def draw_start(self, rng, a, b, selection):
        given = self.start(a, b, np.exp)
        return given.get("t0", np.zeros_like(a)), given.get("x0", 0) * np.ones_like(a)


class Birth(Family):
    """The birth crosses samples and a change of size, or comes after them all."""

    theta, eta, rho, strengths, mean = (2.0, 0.4), [1.5, -1.0], [0.5, 2.0], [1.0, 0.5], 40

    def start(self, a, b, exp):
        return {"t0": -0.04 + 0.07 * b}


class Rise(Family):
    """A birth well before the samples, with no break, so that it can be rewound."""

    mean, sd, theta, eta, strengths = 45, 20, (1.2, 0.4), [1.4, -0.8], [1.0, 0.6]

    def start(self, a, b, exp):
        return {"t0": -0.07 + 0.04 * b}


class Single(Family):
    """A rise with no mutation, through a change of size. One variable moves both σ and t0."""

    mean, sd, theta, rho = 80, 25, (0.0, 0.0), [0.7, 1.5]

    def start(self, a, b, exp):
        return {"t0": -0.02 + 0.015 * a + 0.015 * b, "x0": 0.02}


class Tied(Family):
    """A birth on the date of a sample, at a frequency that is low and uncertain."""

    mean, sd, n = 150, 30, 8

    def start(self, a, b, exp):
        return {"t0": 0 * b, "x0": 1 / (1 + exp(3.5 - b))}


class Drawn(Family):
    """Strong selection with no mutation, so that many are fixed or lost. An epoch ends before the start."""

    mean, sd, theta, changes, rho = 70, 20, (0.0, 0.0), np.array([-0.03]), [3.0, 1.0]

    def start(self, a, b, exp):
        return {"x0": pm.Beta.dist(2, 12)}

    def draw_start(self, rng, a, b, selection):
        return np.zeros_like(a), rng.beta(2, 12, len(a))


class Stationary(Family):
    mean, sd, theta, rho, strengths = 0, 4, (1.5, 0.6), [1.0, 0.4], [1.0, -6.0]

    def start(self, a, b, exp):
        return {"x0": "stationary"}

    def draw_start(self, rng, a, b, selection):
        x0 = sample_stationary(rng, selection[:, 0].copy(), np.tile(self.theta, (len(a), 1)))
        return np.zeros_like(a), x0


class Tangled(Family):
    """One variable moves both σ and x0, and the samples are large. An epoch ends before the start."""

    mean, n, changes, rho = -10, 3000, np.array([-0.03]), [3.0, 1.0]

    def start(self, a, b, exp):
        return {"x0": 1 / (1 + exp(-0.3 * a - 0.3 * b))}


class Onset(Family):
    """σ acts in the second epoch alone, so that a simulation keeps the first."""

    mean, sd, strengths, rho, n = -40, 50, [0.0, 1.0], [1.0, 0.7], 5

    def start(self, a, b, exp):
        return {"x0": 1 / (1 + exp(-b))}


def draw_table(rng, family, a, b):
    """The knots of one locus for each of `a` and `b`."""
    selection = (family.mean + family.sd * a)[:, None, None] * np.outer(family.strengths, family.eta)
    rho, anchors, tables = np.array(family.rho), np.union1d(TIMES, family.changes), []
    for locus, (t0, x0) in enumerate(zip(*family.draw_start(rng, a, b, selection), strict=True)):
        rates, tops = np.zeros((2, 2 * len(family.eta) + 1)), np.zeros(2)
        for e in (0, 1):
            theta = np.maximum(np.multiply(family.theta, rho[e]), THETA_FLOOR)
            _, tops[e] = density.skeleton_rate(selection[locus, e] * rho[e], *theta, rates[e])
        top, span = (tops / rho).max(), max(TIMES[-1] - t0, 0)
        times = np.sort(np.concatenate([anchors, t0 + span * rng.random(rng.poisson(top * span))]))
        process = flatten(family.changes, rho, np.tile(family.theta, (len(rho), 1)), selection[locus])
        [x] = sample_paths(rng, process, np.array([t0]), np.array([x0]), times)
        epoch, is_skeleton = np.searchsorted(family.changes, times), ~np.isin(times, anchors)
        kept = rng.random(len(x)) * top < polynomial.polyval(x, rates[epoch].T, tensor=False) / rho[epoch]
        rows = np.column_stack([np.full(len(x), locus), times, 2 * np.arcsin(np.sqrt(x)), is_skeleton])
        tables.append(rows[kept | ~is_skeleton])
    return np.concatenate(tables)


class Ensemble:
    """A tuned chain over many loci, and an exact draw from its target."""

    def __init__(self, family, loci):
        rng = np.random.default_rng(5)
        self.loci, self.a, self.b = loci, rng.normal(size=loci), rng.normal(size=loci)
        self.table = draw_table(rng, family, self.a, self.b)
        self.x = np.sin(self.table[np.isin(self.table[:, 1], TIMES), 2].reshape(loci, -1) / 2) ** 2
        self.observed = rng.binomial(family.n, self.x) / family.n
        with pm.Model() as model:
            a, b = pm.Normal("a", shape=loci), pm.Normal("b", shape=loci)
            wf.WrightFisherPath(
                "x",
                sigma=wf.Piecewise(family.changes, (family.mean + family.sd * a)[:, None] * family.strengths),
                rho=wf.Piecewise(family.changes, family.rho),
                theta=family.theta,
                eta=family.eta,
                times=TIMES,
                n=family.n,
                counts=np.round(self.observed * family.n),
                **family.start(a, b, pm.math.exp),
            )
            step = wf.BridgeGibbs(rng=6)
        self.target, self.chain = step._target, step._start(model.initial_point())
        self.anchors = self.chain.model.paths[0].anchors
        self.tune(isinstance(family, Tied))
        assert self.chain.arrays["loci"]["rewinds"].mean() > 0.4 or not isinstance(family, Rise | Single)

    def tune(self, vague_start):
        """Tune from another start than the exact draw, on which the moves must not depend."""
        chain = self.chain
        smooth = np.clip(self.observed, 0.02, 0.98)
        self.load(density.bare_table(self.anchors, TIMES, smooth), 0, -1, smooth[:, 0])
        chain.advance(25)
        chain.regrid(choose_waypoints(chain.model, chain.arrays, chain.grids))
        chain.advance(40)
        if vague_start:  # so that it lies in a tail
            chain.arrays["cells"]["squares"][chain.arrays["cells"]["time"] == 0] *= 2
        fit_guide(chain.model, chain.arrays)
        chain.set_tuning(False)
        chain.arrays["status"]["redraws"] = 1
        chain.arrays["items"][["shifts", "simulates", "rewinds"]] = True
        chain.arrays["items"]["spread"] = 1.0
        chain.arrays["steps"]["log_scale"] = np.log(0.7)
        chain.arrays["cells"]["ease"][::2] = 0.1

    def load(self, table, a, b, x0):
        self.chain.inputs[self.target.variables["a"]], self.chain.inputs[self.target.variables["b"]] = a, b
        for logits in filter(None, self.target.logits):
            self.chain.inputs[logits] = np.log(x0 / (1 - x0))
        self.chain.load(table, 0.0, 0, self.loci)

    def frequencies(self):
        return self.chain.inputs[: self.chain.anchors].reshape(self.loci, -1)[:, np.isin(self.anchors, TIMES)]

    def assert_starts_at_x0(self):
        """A start that drifted from x0 would hardly change the statistics' means."""
        [(t0, x0)] = self.chain.model.starts(self.chain.inputs)
        sampled = (t0 == TIMES[0]) & ~self.chain.arrays["loci"]["stationary"]
        np.testing.assert_allclose(self.frequencies()[sampled, 0], x0[sampled], rtol=1e-9)

    def statistics(self):
        a, b = (self.chain.inputs[self.target.variables[name]] for name in "ab")
        x, table = self.frequencies(), self.chain.export()
        locus = (table[:, 0] - table[0, 0]).astype(int)
        size, middle = (np.bincount(locus, table[:, 3] * w) for w in (1, np.sin(table[:, 2]) ** 2))
        misfit = ((np.sqrt(x) - np.sqrt(self.observed)) ** 2).sum(axis=1)
        rough = (np.diff(np.arcsin(np.sqrt(x))) ** 2).T
        return np.array(
            [a, a * a, b, b * b, a * x[:, -1], *x.T, *rough, misfit, np.sqrt(size), np.sqrt(middle)]
        )

    def assert_preserved(self, moves, way, repeats):
        self.load(self.table, self.a, self.b, self.x[:, 0])
        self.chain.arrays["steps"]["worth"] = np.arange(WAYS) == way
        before = self.statistics()
        self.chain.advance(repeats, moves)
        self.assert_starts_at_x0()
        change = self.statistics() - before
        moved = (np.abs(change) > 1e-9).mean(axis=1)
        assert moved.max() > 0.3
        change = change[moved > 0.02]
        # About 1,000 such comparisons are made at each size, so chance passes 4.5 errors in 1 run of 150.
        assert np.abs(change.mean(axis=1) / change.std(axis=1)).max() * np.sqrt(self.loci) < 4.5


ROUNDS = sweep.STARTS | sweep.PARAMETERS
MOVES = {
    "refresh": (sweep.REFRESH, 0),
    "blocks": (sweep.BLOCKS, 0),
    "redraw": (sweep.SHIFTS, 0),
    "walk": (ROUNDS, 0),
    "turn": (ROUNDS, TURNS),
    "walk and shift": (ROUNDS, SHIFTS),
    "walk and simulate": (ROUNDS, SIMULATES),
    "walk and rewind": (ROUNDS, REWINDS),
    "all": (sweep.EVERY_MOVE, TURNS | SHIFTS),
}
FAMILIES = [Birth, Rise, Single, Tied, Drawn, Stationary, Tangled, Onset]
SIZES = [
    *(pytest.param((family, 1000), id=family.__name__) for family in FAMILIES),
    *(pytest.param((f, 10_000), id=f"{f.__name__}-large", marks=pytest.mark.calibration) for f in FAMILIES),
]


@pytest.fixture(scope="module", params=SIZES)
def ensemble(request):
    family, loci = request.param
    return Ensemble(family(), loci)


@pytest.mark.parametrize("move", MOVES)
def test_move_preserves_the_target(ensemble, move):
    # Large samples accept few simulations.
    ensemble.assert_preserved(*MOVES[move], repeats=24 if "simulate" in move else 8)
