"""Each move alone preserves the target.

Every locus is an independent draw of parameters, path, skeleton and counts from the model, made by the
forward simulator. That is an exact draw from the posterior given those counts, so after a correct move
every statistic has the same mean as before it.
"""

import numpy as np
import pytest
from scipy.special import betaln

from pymc_wf.augmented import density
from pymc_wf.chain.adapt.sites import choose_sites
from pymc_wf.chain.driver import Chain
from pymc_wf.chain.state import CENTRED, MOVES, WALK_STEP
from pymc_wf.chain.transition import LOOSEST, rough_kernel
from pymc_wf.neutral.kernel import log_kernel
from tests.chain.families import DATES, FAMILIES, draw_table, log_density


class Ensemble:
    """A tuned chain over many loci, and an exact draw from its target."""

    def __init__(self, family, loci):
        rng = np.random.default_rng(5)
        self.family, self.loci, self.parameters = family, loci, rng.normal(size=(2, loci))
        model = log_density(family, *self.parameters, np.zeros(DATES * loci))
        self.table, self.x0 = draw_table(rng, family, *model.laws(model.inputs))
        self.counts = rng.binomial(family.n, np.sin(self.table[self.table[:, 3] == 0, 2] / 2) ** 2).reshape(
            loci, -1
        )
        self.chain = Chain(log_density(family, *self.parameters, self.counts), np.random.default_rng(6))
        self.tune()
        self.tuned = self.chain.arrays["rng"].bit_generator.state

    def tune(self):
        """Tune from another start than the exact draw, on which the moves must not depend."""
        chain, times = self.chain, np.array(self.family.times)
        smooth = np.clip(self.counts / self.family.n, 0.02, 0.98)
        self.load(density.bare_table(times, times, smooth), [[0.0], [-1.0]], smooth[:, 0], False)
        chain.set_tuning(True)
        for sweeps in (0, 10, 30):
            chain.advance(sweeps)
            choose_sites(chain)
        chain.set_tuning(False)
        chain.arrays["steps"]["log_scale"] = np.log(0.5)
        chain.arrays["items"]["spread"][::2] = 1.0
        chain.arrays["site_steps"]["log_scale"][:, :2] = np.log(1.5)  # blocks of 2 to 6 cells
        chain.arrays["site_steps"]["log_scale"][:, WALK_STEP] = np.log(min(times[-1], 10 / self.family.n)) / 2

    def load(self, table, parameters, x0, skeleton):
        free = self.chain.inputs[DATES * self.loci :][: 3 * self.loci].reshape(3, -1)
        free[0], free[1:] = np.log(x0 / (1 - x0)) if self.family.x0 == "drawn" else 0, parameters
        self.chain.load(table, table[0, density.KEY], 0, self.loci, skeleton)

    def skeleton_statistics(self, table):
        locus, is_point = (table[:, 0] - table[0, 0]).astype(int), table[:, 3] == 1
        return [np.sqrt(np.bincount(locus, is_point * w)) for w in (1, np.sin(table[:, 2]) ** 2, table[:, 2])]

    def statistics(self, single_ceiling):
        x, rest = np.split(self.chain.inputs[: (DATES + 3) * self.loci], [DATES * self.loci])
        x, (_, a, b) = x.reshape(self.loci, -1), rest.reshape(3, -1)
        misfit = ((np.sqrt(x) - np.sqrt(self.counts / self.family.n)) ** 2).sum(axis=1)
        rough = (np.diff(np.arcsin(np.sqrt(x))) ** 2).T
        skeletons = self.skeleton_statistics(self.chain.export()) + self.skeleton_statistics(single_ceiling)
        products = a * a, b * b, a * x[:, -1], b * x[:, 1]
        return np.array([a, b, *products, *x.T, a * x[:, 0], x[:, -1] < 1e-4, *rough, misfit, *skeletons])

    def assert_starts_at_x0(self):
        """A start that drifted from x0 would hardly change the statistics' means."""
        [law], first = (
            self.chain.model.laws(self.chain.inputs),
            self.chain.inputs[: DATES * self.loci : DATES],
        )
        if self.family.x0 == "drawn":
            np.testing.assert_allclose(
                first, 1 / (1 + np.exp(-self.chain.inputs[DATES * self.loci :][: self.loci]))
            )
        elif self.family.x0 != "stationary":
            np.testing.assert_array_equal(first[law.t0[:, 0] == 0], law.x0[law.t0 == 0])

    def assert_preserved(self, moves, repeats):
        self.chain.arrays["rng"].bit_generator.state = self.tuned  # whichever tests came before
        self.load(self.table, self.parameters, self.x0, True)
        chosen, chance = np.isin(MOVES, moves), self.chain.arrays["efforts"]["chance"]
        for rows, own in ((slice(self.loci), slice(CENTRED)), (slice(self.loci, None), slice(CENTRED, None))):
            chance[rows, own] = chosen[own] / max(chosen[own].sum(), 1)
        before = self.statistics(self.table)
        self.chain.advance(repeats, parameters=chosen[CENTRED:].any())
        self.assert_starts_at_x0()
        change = self.statistics(self.chain.export(one_ceiling=True)) - before
        moved = (np.abs(change) > 1e-9).mean(axis=1)
        change = change[moved > 0.02]
        # About 2,000 such comparisons are made at each size, so chance passes 4.5 errors in 1 run of 70.
        assert np.abs(change.mean(axis=1) / change.std(axis=1)).max() * np.sqrt(self.loci) < 4.5
        return moved[:10].max()


QUICK = ("birth", "stationary", "onset")
SIZES = [
    *(pytest.param((name, 600), id=name) for name in FAMILIES),
    *(
        pytest.param(
            (name, 2500 if name == "strong" else 10_000),  # more would pass the limit on skeleton points
            id=f"{name}-large",
            marks=[pytest.mark.calibration, *[pytest.mark.quick_calibration] * (name in QUICK)],
        )
        for name in FAMILIES
    ),
]


@pytest.fixture(scope="module", params=SIZES)
def ensemble(request):
    name, loci = request.param
    return Ensemble(FAMILIES[name], loci)


@pytest.mark.parametrize("move", [*MOVES, "all"])
def test_move_preserves_the_target(ensemble, move):
    moved = ensemble.assert_preserved(MOVES if move == "all" else [move], repeats=10)
    # A path that is led by a given start has no pivot to shift.
    assert moved > 0.1 or (move == "shift" and np.isinf(ensemble.chain.loci["pivot"]).mean() > 0.5)


def test_exchanging_the_ceiling_preserves_the_target(ensemble):
    ensemble.assert_preserved([], repeats=0)


def test_the_rough_kernel_is_within_half_its_bound():
    rng, worst = np.random.default_rng(1), []
    for _ in range(20_000):
        t, theta = (
            10 ** rng.uniform(-7, 0),
            np.where(rng.random(2) < 0.2, 1e-100, 10 ** rng.uniform(-3, 3, 2)),
        )
        u = rng.choice([0, np.pi, *rng.uniform(0, np.pi, 3), rng.random() * np.sqrt(t)])
        v = np.clip(u + rng.normal() * rng.choice([np.sqrt(t), 10 * np.sqrt(t), 1]), 0, np.pi)
        rough, bound = rough_kernel(t, u, v, *theta)
        if bound < LOOSEST:
            exact = log_kernel(t, u, v, *theta)
            rounding = 2e-9 + 1e-14 * (abs(exact) + abs(rough) + 10 / t)
            worst.append(abs(rough + betaln(*theta) - exact) / (bound + 2 * rounding))
    assert len(worst) > 10_000
    assert max(worst) < 0.5
