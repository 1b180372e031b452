"""Selection and allele age at two horse coat-colour loci, as a plain PyMC model in diffusion units.

The model is that of Sant's thesis: the allele arises from frequency 0 under recurrent mutation.

    python examples/horses.py [FOLDER]

prints each posterior, and saves its draws and their traces in FOLDER (by default the current one).
"""

import sys
import warnings
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import pymc as pm

import pymc_wf as wf


def main(folder: Path) -> None:
    warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")  # nothing here needs one
    folder.mkdir(parents=True, exist_ok=True)
    horses = wf.Population(3000, generation_time=8)
    figure, axes = plt.subplots(2, 2, figsize=(8, 4.5), sharex=True, layout="constrained")
    for row, (locus, samples) in zip(axes, wf.load_example("horses").groupby("locus"), strict=True):
        times = horses.sampling_times(samples["time"], "years_bp")
        first_carrier = times[samples["count"] > 0].min()
        with pm.Model():
            sigma = pm.Normal("sigma", 0, 50)
            age = pm.Exponential("age", 5)  # before the first carrier
            wf.WrightFisherPath(
                "x",
                sigma=sigma,
                t0=first_carrier - age,
                theta=(0.1, 0.1),
                times=times,
                n=samples["n"],
                counts=samples["count"],
            )
            idata = pm.sample(2000, chains=4, random_seed=1, progressbar=False)
        print(f"\n{locus}\n{az.summary(idata, var_names=['sigma', 'age'], round_to=3).to_string()}\n")
        idata.to_netcdf(str(folder / f"{locus}.nc"), engine="h5netcdf")
        for ax, name in zip(row, ("sigma", "age"), strict=True):
            ax.plot(idata["posterior"][name].T, linewidth=0.3)
            ax.set_title(f"{locus}: {name}")
    figure.supxlabel("draw")
    figure.savefig(folder / "traces.png", dpi=150)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
