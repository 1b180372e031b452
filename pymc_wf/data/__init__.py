"""Published time series. README.md in this folder credits their sources."""

from importlib.resources import files

import pandas as pd

EXAMPLES = ("horses", "lactase", "europe", "england")


def load_example(name: str) -> pd.DataFrame:
    """An example series, with the columns ``locus``, ``time`` (years before present), ``n`` and ``count``.

    ``"horses"`` has the coat-colour loci ASIP and MC1R (Ludwig et al. 2009), and ``"lactase"`` has
    rs4988235 in ancient Britain (Allen Ancient DNA Resource v54.1). ``"europe"`` has one call a row, at
    LCT, SLC45A2 and SLC24A5 in ancient Europeans, and each person's proportions of three ancestries
    (from jthlab/selection_admix).

    ``"england"`` is for :func:`fit_lineages`. It has ``lineage``, ``time`` (the week, from the start of 2020)
    and ``count``, of SARS-CoV-2 variants in England (COG-UK, as compiled by Yu et al.).
    """
    if name not in EXAMPLES:
        raise ValueError(f"name is {name!r}; choose one of {EXAMPLES}.")
    with files(__name__).joinpath(f"{name}.csv").open() as file:
        return pd.read_csv(file)
