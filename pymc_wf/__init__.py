"""Exact Wright-Fisher inference of selection and allele age in PyMC.

Names load on first use, so that the command line and the NumPy-only parts start without PyMC.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "BetaStart": "pymc_wf.marginal.likelihood",
    "BridgeGibbs": "pymc_wf.steps.bridge",
    "Diffusion": "pymc_wf.diffusion",
    "MultiAlleleDiffusion": "pymc_wf.multiallele",
    "Piecewise": "pymc_wf.piecewise",
    "Population": "pymc_wf.population",
    "RejectionGibbs": "pymc_wf.steps.rejection",
    "ResolutionError": "pymc_wf.marginal.likelihood",
    "WrightFisherCounts": "pymc_wf.dists.counts",
    "WrightFisherPath": "pymc_wf.dists.path",
    "build_model": "pymc_wf.fitting.model",
    "diagnose": "pymc_wf.fitting.report",
    "fit": "pymc_wf.fitting.run",
    "evidence": "pymc_wf.comparison",
    "load_example": "pymc_wf.data",
    "plot_prior_posterior": "pymc_wf.plots",
    "plot_s_age": "pymc_wf.plots",
    "plot_scan": "pymc_wf.plots",
    "plot_trajectory": "pymc_wf.plots",
    "read_diplolocus": "pymc_wf.readers.programs",
    "read_sizes": "pymc_wf.readers.sizes",
    "read_sr_samples": "pymc_wf.readers.programs",
    "read_sr_sizes": "pymc_wf.readers.sizes",
    "read_sync": "pymc_wf.readers.sync",
    "read_table": "pymc_wf.readers.table",
    "read_vcf": "pymc_wf.readers.vcf",
    "sample_frequencies": "pymc_wf.dists.frequencies",
    "scan": "pymc_wf.scanning",
    "scan_chunks": "pymc_wf.scanning",
    "report": "pymc_wf.fitting.report",
    "summarize": "pymc_wf.fitting.report",
}

__all__ = [*_EXPORTS, "continuous"]


def __getattr__(name: str) -> Any:
    if name == "continuous":
        return import_module("pymc_wf.continuous")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'pymc_wf' has no attribute {name!r}")
    if name == "WrightFisherPath":
        import_module("pymc_wf.steps.bridge")  # registers the step that plain pm.sample() picks
    globals()[name] = getattr(import_module(_EXPORTS[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
