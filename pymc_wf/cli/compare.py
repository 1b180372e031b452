"""pymc-wf compare."""

import logging
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from pymc_wf.cli.files import check_free, model_options, write_table
from pymc_wf.cli.fit import read_locus
from pymc_wf.cli.parser import variant_parser

log = logging.getLogger("pymc_wf")


def run(arguments: Namespace) -> None:
    options = model_options(arguments) | {"locus": None}
    models = dict(_variant(text, arguments) for text in arguments.model) if arguments.model else None
    data = read_locus(arguments)
    paths = [Path(arguments.out)] if arguments.out else []
    check_free(paths, arguments)
    from pymc_wf.analysis.compare import compare

    table = compare(
        data, models, random_seed=arguments.random_seed, progressbar=not arguments.no_progress, **options
    )
    best = table[["probability", "probability_narrow", "probability_wide"]].idxmax()
    verdict = (
        f"{best.iloc[0]} stays first if the prior on s is a quarter as wide, or four times."
        if best.nunique() == 1
        else f"The ranking rests on the prior on s: {best.iloc[1]} is first at a quarter of its width, and "
        f"{best.iloc[2]} at four times."
    )
    log.info("%s\n\n%s", table.to_string(float_format="{:.3f}".format), verdict)
    for path in paths:
        write_table(table.reset_index(), path)


def _variant(text: str, arguments: Namespace) -> tuple[str, dict[str, Any]]:
    name, colon, words = text.partition(":")
    if not (colon and name.strip()):
        raise ValueError(
            f"`model` is {text!r}; write a name and its options, as 'neutral: --s 0' or 'constant:'."
        )
    own = variant_parser().parse_args(shlex.split(words), Namespace(**vars(arguments)))
    if own.locus != arguments.locus:
        raise ValueError("The models differ in `locus`, so their evidence is not comparable; share it.")
    return name.strip(), model_options(own) | {"locus": None}
