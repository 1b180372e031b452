"""Exact Wright-Fisher inference of selection and allele age in PyMC.

Names load on first use, so that the command line and the NumPy-only parts start without PyMC.
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.1"

_EXPORTS = {
    "BetaStart": "pymc_wf.model.start",
    "BridgeGibbs": "pymc_wf.steps.bridge",
    "Diffusion": "pymc_wf.theory.diffusion",
    "MultiAlleleDiffusion": "pymc_wf.theory.multiallele",
    "Piecewise": "pymc_wf.model.epochs",
    "Population": "pymc_wf.model.units",
    "RejectionGibbs": "pymc_wf.steps.rejection",
    "ResolutionError": "pymc_wf.marginal.likelihood",
    "WrightFisherCounts": "pymc_wf.dists.counts",
    "WrightFisherLineages": "pymc_wf.dists.lineages",
    "WrightFisherPath": "pymc_wf.dists.path",
    "beagle_blocks": "pymc_wf.readers.genomes.beagle",
    "build_model": "pymc_wf.analysis.build_model",
    "compare": "pymc_wf.analysis.compare",
    "compute_log_likelihood": "pymc_wf.dists.leave_one_out",
    "diagnose": "pymc_wf.reporting.diagnostics",
    "eigenstrat_blocks": "pymc_wf.readers.genomes.eigenstrat",
    "estimate_ne": "pymc_wf.scanning.learning.population_size",
    "evidence": "pymc_wf.analysis.evidence",
    "fit": "pymc_wf.analysis.fit",
    "fit_lineages": "pymc_wf.analysis.lineages.fit",
    "load_example": "pymc_wf.data",
    "peaks": "pymc_wf.scanning.follow_up.peaks",
    "plink_blocks": "pymc_wf.readers.genomes.plink",
    "plot_groups": "pymc_wf.reporting.plots.selection",
    "plot_lineage_fitness": "pymc_wf.reporting.lineages.plots",
    "plot_lineages": "pymc_wf.reporting.lineages.plots",
    "plot_polygenic": "pymc_wf.scanning.follow_up.plots",
    "plot_power": "pymc_wf.reporting.plots.power",
    "plot_prior_posterior": "pymc_wf.reporting.plots.parameters",
    "plot_qq": "pymc_wf.scanning.plots",
    "plot_region": "pymc_wf.scanning.follow_up.plots",
    "plot_s_age": "pymc_wf.reporting.plots.parameters",
    "plot_scan": "pymc_wf.scanning.plots",
    "plot_selection": "pymc_wf.reporting.plots.selection",
    "plot_trajectory": "pymc_wf.reporting.plots.trajectory",
    "polygenic": "pymc_wf.scanning.follow_up.polygenic",
    "power": "pymc_wf.analysis.power",
    "read_beagle": "pymc_wf.readers.genomes.beagle",
    "read_demes": "pymc_wf.readers.histories",
    "read_diplolocus": "pymc_wf.readers.genomes.programs",
    "read_eigenstrat": "pymc_wf.readers.genomes.eigenstrat",
    "read_plink": "pymc_wf.readers.genomes.plink",
    "read_sizes": "pymc_wf.readers.sizes",
    "read_sr_samples": "pymc_wf.readers.genomes.programs",
    "read_sr_sizes": "pymc_wf.readers.sizes",
    "read_sync": "pymc_wf.readers.genomes.sync",
    "read_table": "pymc_wf.readers.tables.table",
    "read_vcf": "pymc_wf.readers.genomes.vcf",
    "report": "pymc_wf.reporting.report",
    "sample_frequencies": "pymc_wf.dists.frequencies",
    "scan": "pymc_wf.scanning.scan",
    "scan_chunks": "pymc_wf.scanning.scan",
    "simulate": "pymc_wf.analysis.simulate",
    "simulate_lineages": "pymc_wf.analysis.lineages.simulate",
    "summarize": "pymc_wf.reporting.summary",
    "sync_blocks": "pymc_wf.readers.genomes.sync",
    "vcf_blocks": "pymc_wf.readers.genomes.vcf",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name == "continuous":
        return import_module("pymc_wf.theory.continuous")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'pymc_wf' has no attribute {name!r}")
    if name == "WrightFisherPath":
        import_module("pymc_wf.steps.bridge")  # registers the step that plain pm.sample() picks
    globals()[name] = getattr(import_module(_EXPORTS[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "continuous", "__version__"]
