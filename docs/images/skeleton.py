"""Draw skeleton.png, of docs/method.md, from a real state of BridgeGibbs: python docs/images/skeleton.py."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import pymc_wf as wf
from pymc_wf.augmented import density
from pymc_wf.neutral.draws import fill_bridge
from pymc_wf.study.figures import BLUE, GREY, ORANGE

SIGMA, THETA, N = 600, 0.1, 30
TIMES, COUNTS = np.linspace(0, 0.024, 5), np.array([1, 4, 15, 25, 29])

with pm.Model() as model:
    known = {"theta": (THETA, THETA), "x0": pm.Beta.dist(1, 1), "times": TIMES, "n": N, "counts": COUNTS}
    wf.WrightFisherPath("x", sigma=SIGMA, **known)
    step, point = wf.BridgeGibbs(rng=2), model.initial_point()
for _ in range(150):
    point, _ = step.step(point)
chain, rng = step._chain, np.random.default_rng(0)
[locus], knots = chain.loci, chain.export()
pins, law = chain.arrays["pins"][locus["first"] : locus["last"] + 1], chain.arrays["epochs"][locus["law"]]
skeleton = knots[(knots[:, density.IS_SKELETON] == 1) & ~np.isin(knots[:, density.TIME], pins["time"])]

# Between knots the path is a neutral bridge, drawn here only to be seen.
times = np.union1d(np.linspace(0, TIMES[-1], 900), knots[:, density.TIME])
angles, at = np.zeros(len(times)), np.searchsorted(times, knots[:, density.TIME])
angles[at] = knots[:, density.ANGLE]
for i in range(len(at) - 1):
    fill_bridge(rng, times, angles, at[i], at[i + 1], THETA, THETA)
x, points = np.sin(angles / 2) ** 2, np.searchsorted(times, skeleton[:, density.TIME])
phi = np.polynomial.polynomial.polyval(x, chain.arrays["phi"][locus["law"]])
cell = np.maximum(np.searchsorted(pins["time"], times), 1)
own, share = pins[cell], (times - pins["time"][cell - 1]) / pins["span"][cell]
ceiling = own["level"] + share * (own["climb"] + share * own["curve"]) + own["rate"]
single = law["high"] + 0.2 * (law["high"] - law["low"])

figure, (top, bottom) = plt.subplots(2, figsize=(8, 4.8), sharex=True, layout="constrained")
top.plot(times, x, color=GREY, lw=0.8, label="neutral bridges")
top.plot(pins["time"], pins["x"], "s", ms=5, color=BLUE, label="pins")
top.plot(times[points], x[points], "o", ms=3, color=ORANGE, label="skeleton")
top.plot(TIMES, COUNTS / N, "+", ms=10, color="black", label="samples")
bottom.axhline(single, color="black", lw=1, ls="--", label="one ceiling, c")
for j in range(1, len(pins)):
    inside, first = cell == j, j == 1
    bottom.plot(times[inside], ceiling[inside], color=BLUE, label="local ceilings, ℓ + λ" * first)
bottom.plot(times, phi, color=GREY, lw=0.8, label="φ along the path")
bottom.fill_between(times, phi, ceiling, color=ORANGE, alpha=0.2, lw=0, label="the skeleton's rate")
bottom.plot(times[points], rng.uniform(phi[points], ceiling[points]), "o", ms=3, color=ORANGE)
for ax, label in ((top, "allele frequency"), (bottom, "rate")):
    ax.set_ylabel(label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
bottom.set_xlabel("time, in 2Nₑ generations")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
print(f"{len(pins)} pins, {len(points)} points; one ceiling: {np.trapezoid(single - phi, times):.0f} points")
