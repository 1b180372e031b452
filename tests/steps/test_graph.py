"""The dependence of terms on inputs, which decides what may be updated at the same time."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from pymc_wf.steps.logp.graph import Graph
from pymc_wf.steps.logp.terms import split

COUNTS = np.array([1, 0, 3, 2, 4, 1])
LOCAL = {
    "binomial": lambda x: pm.logp(pm.Binomial.dist(4, x), COUNTS),
    "beta-binomial": lambda x: pm.logp(pm.BetaBinomial.dist(n=4, alpha=9 * x, beta=9 - 9 * x), COUNTS).sum(),
    "genotypes": lambda x: 2 * pt.log(pt.stack([x, 1 - x, x**2], axis=-1).sum(axis=-1)).sum(),
    "logsumexp": lambda x: pt.logsumexp(x[:, None] * np.arange(3), axis=1).sum() + 1,
    "rows": lambda x: pt.sqr(x.reshape((2, 3))[:, [2, 0, 0, 1]].T) / x.shape[0],
}
OTHER = {
    "differences": lambda x: pt.sqr(pt.diff(x)).sum(),
    "product": lambda x: x[0] * x[4] - x.mean(),
    "cumulative": lambda x: pt.cumsum(x) * x[::-1],
    "sorted": lambda x: pt.sort(x) * np.arange(6),
    "chosen": lambda x: x[pt.argmax(x)] + x[pt.cast(5 * x[:2], "int64")],
    "masked": lambda x: x[x > 0.5].sum() + x[x < 0.5].shape[0] * x,
    "set": lambda x: x[:2].set(x[3:5]) * x,
    "matrix": lambda x: x.reshape((2, 3)) @ x[:3],
    "switched check": lambda x: pt.switch(x > 0.5, pm.logp(pm.Normal.dist(0, x[0] - 0.2), x), 0),
    "failing check": lambda x: pm.logp(pm.Normal.dist(0, x - 0.1), 1.0),
}


@pytest.mark.parametrize("name", LOCAL | OTHER)
def test_terms_keep_the_sum_and_depend_on_no_more_than_their_spans(name):
    rng, x = np.random.default_rng(0), pt.dvector("x")
    term, graph = (LOCAL | OTHER)[name](x), Graph(x, np.full(6, 0.6))
    parts = split(graph, term)
    first, last = graph.spans(parts, np.arange(6)).T
    outputs = [term.sum(), pt.concatenate([part.ravel() for part in parts])]
    evaluate = pm.compile([x], outputs, mode=pytensor.compile.Mode("py", "fast_compile"))
    whole, terms = evaluate(np.full(6, 0.6))
    constant = whole - terms.sum()
    for _ in range(60):
        before, changed = rng.random(6), rng.integers(6)
        after = np.where(np.arange(6) == changed, rng.random(), before)
        with np.errstate(all="ignore"):
            (whole, terms), (_, others) = evaluate(before), evaluate(after)
        np.testing.assert_allclose(np.nan_to_num(terms, nan=-np.inf, neginf=-np.inf).sum() + constant, whole)
        outside = (changed < first) | (changed > last)
        np.testing.assert_array_equal(terms[outside], others[outside])
    if name in LOCAL:  # so that a sweep's cost is linear in the samples
        assert (first == last).all()
