"""Exact Wright-Fisher inference of selection and allele age in PyMC.

Names load on first use, so that the command line and the NumPy-only parts start without PyMC.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "BridgeGibbs": "pymc_wf.steps.bridge",
    "Piecewise": "pymc_wf.piecewise",
    "WrightFisherPath": "pymc_wf.dists.path",
    "load_example": "pymc_wf.data",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'pymc_wf' has no attribute {name!r}")
    if name == "WrightFisherPath":
        import_module("pymc_wf.steps.bridge")  # registers the step that plain pm.sample() picks
    globals()[name] = getattr(import_module(_EXPORTS[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
