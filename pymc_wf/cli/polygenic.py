"""pymc-wf polygenic."""

import json
import logging
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_wf.cli.files import check_free, model_options, replacing, write_table
from pymc_wf.cli.reading import read_data
from pymc_wf.cli.scan_workers import workers
from pymc_wf.scanning.follow_up.polygenic import polygenic

log = logging.getLogger("pymc_wf")

BESIDE = "scores.csv", "scores.png", "settings.json"
DRAWN = 12  # traits, those with the smallest p-values
ACROSS = 3


def run(arguments: Namespace) -> None:
    out = Path(arguments.out)
    scores, figure, settings = (out.with_name(f"{out.stem}.{name}") for name in BESIDE)
    for effects in arguments.effect_files:
        check_free([out, scores, figure, settings], Namespace(**vars(arguments), effects=effects))
    data, _ = read_data(arguments)
    options: dict[str, Any] = model_options(arguments) | {
        "max_s": arguments.max_s,
        "learn": not arguments.no_learn,
    }
    if arguments.block_size is not None:
        options["block_size"] = arguments.block_size
    with workers(arguments.cores, None) as (executor, width):
        options |= {
            "executor": executor,
            "max_pending": 2 * width + 2,
            "progressbar": not arguments.no_progress,
        }
        traits = polygenic(data, arguments.effect_files, **options)

    write_table(traits, out)
    courses = {trait: pd.DataFrame(course) for trait, course in traits.attrs["scores"].items()}
    write_table(pd.concat(courses, names=["trait"]).reset_index("trait"), scores)
    command = {name: value for name, value in vars(arguments).items() if value is not None}
    with replacing(settings) as partial:
        record = {"command": command} | traits.attrs["settings"]
        partial.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    strongest = traits.dropna(subset="p_value").nsmallest(DRAWN, "p_value")
    _draw(strongest, figure)
    print(strongest.loc[:, "trait":"used"].to_string(index=False, float_format="{:.3g}".format))
    log.info("Wrote a row for each trait to %s, and the scores through time beside it.", out)


def _draw(traits: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    from pymc_wf.scanning.follow_up.plots import plot_polygenic

    across = min(len(traits), ACROSS)
    down = math.ceil(len(traits) / across)
    figure = Figure((5 * across, 3.5 * down), layout="constrained")
    for place, trait in enumerate(traits["trait"], 1):
        plot_polygenic(traits, trait, ax=figure.add_subplot(down, across, place))
    with replacing(path) as partial:
        figure.savefig(partial, format="png", dpi=120)
