"""The chain's loci, cells and epochs for a model.

Long cells may be divided by *waypoints*: anchors that the model never sees and tables leave out. They
let the guide and the moves of the skeleton follow a path that bends between two samples.
"""

from typing import Any

import numpy as np

from pymc_wf.chain import state
from pymc_wf.chain.adapt.step_sizes import new_dials
from pymc_wf.chain.model import Loci, Model, reach
from pymc_wf.chain.state import records
from pymc_wf.model.process import Floats, epoch_theta

_REGIONS = 6  # stretches of a locus that tune their tiles' length apart


def drift_times(path: Loci, times: Floats) -> Floats:
    """The drift time since the first of `times`, shape (L, M); rounding never makes two of them equal."""
    gaps = np.diff(times, prepend=times[0]) / path.rho[:, np.searchsorted(path.changes, times)]
    gaps[:, 1:] = np.maximum(gaps[:, 1:], 2 * np.spacing(gaps.sum(axis=1, keepdims=True)))
    return np.cumsum(gaps, axis=1)


def _epochs(path: Loci, times: Floats, ends: Floats) -> Any:
    epochs = records(state.EPOCH_RECORD, path.rho.shape, begin=-np.inf, rho=path.rho)
    epochs["end"] = ends[:, np.minimum(np.searchsorted(times, [*path.changes, np.inf]), len(times) - 1)]
    epochs["begin"][:, 1:] = epochs["end"][:, :-1]
    epochs["theta1"], epochs["theta2"] = epoch_theta(np.moveaxis(path.theta, -1, 0), path.rho)
    return epochs


def _path_records(path: Loci, times: Floats, at: dict[str, int], no_epoch: int) -> dict[str, Any]:
    """One path's records, given the first free index of each kind."""
    (count, periods), size, regions = path.rho.shape, len(times), min(len(times), _REGIONS)
    index, own, ends = np.arange(count), np.searchsorted(path.changes, times), drift_times(path, times)
    epochs = _epochs(path, times, ends)

    cells = records(state.CELL_RECORD, ends.shape, time=times, end=ends, ease=1.0, owner=-1, input=-1)
    cells["epoch"] = at["epochs"] + periods * index[:, None] + own
    cells["next_epoch"] = np.append(cells["epoch"][:, 1:], np.full((count, 1), no_epoch), axis=1)
    for rate in ("theta1", "theta2"):
        cells["is_break"][:, :-1] |= np.diff(epochs[rate][:, own]) != 0
    cells["tile_dial"] = at["tiles"] + regions * index[:, None] + np.arange(size) * regions // size
    seen = at["inputs"] + np.arange(path.size).reshape(count, -1)
    cells["input"][:, np.searchsorted(times, path.anchors)] = seen

    loci = records(state.LOCUS_RECORD, count, degree=path.degree, born=path.born, stationary=path.stationary)
    loci["first_cell"], loci["first_epoch"] = at["cells"] + size * index, at["epochs"] + periods * index
    loci["last_cell"], loci["last_epoch"] = loci["first_cell"] + size - 1, loci["first_epoch"] + periods - 1
    loci["first_guided"] = loci["last_cell"] + 1
    loci["logit_at"] = path.logits.start + index if path.logits else -1
    loci["t0_at"], loci["x0_at"] = at["outputs"] + index, at["outputs"] + count + index
    loci["selection_at"] = at["outputs"] + 2 * count + periods * path.degree * index
    tiles = new_dials(np.repeat(np.where(ends[:, -1] > 0, ends[:, -1] / 4, 0.1), regions), 1e-12, 1e6)
    return {"loci": loci, "cells": cells.ravel(), "epochs": epochs.ravel(), "tiles": tiles}


def geometry(model: Model, grids: list[Floats]) -> dict[str, Any]:
    """The State's arrays that depend on each path's `grid`: its anchors, with any waypoints."""
    periods, degree = sum(path.rho.size for path in model.paths), max(path.degree for path in model.paths)
    at = {"loci": 0, "cells": 0, "epochs": 0, "tiles": 0, "inputs": 0, "outputs": len(model.term_spans)}
    parts = []
    for path, times in zip(model.paths, grids, strict=True):
        parts.append(_path_records(path, times, at, periods))
        at |= {name: at[name] + len(found) for name, found in parts[-1].items()}
        at["inputs"] += path.size
        at["outputs"] += 2 * len(path.rho) + path.rho.size * path.degree
    found = {name: np.concatenate([p[name] for p in parts], dtype=parts[0][name].dtype) for name in parts[0]}

    spans, on_path = model.term_spans.copy(), model.term_spans[:, 1] >= 0
    spans[on_path] = np.flatnonzero(found["cells"]["input"] >= 0)[spans[on_path]]
    found["cells"]["reach"] = reach(spans, at["cells"])
    return found | {
        "terms": records(state.TERM_RECORD, len(spans), first=spans[:, 0], last=spans[:, 1]),
        "walks": new_dials(np.full(at["cells"], 0.7), 1e-9, 30.0),
        "blocks": records(state.BLOCK_RECORD, at["cells"] + 1),
        "status": records(state.STATUS_RECORD, 1),
        "laws": records(state.LAW_RECORD, (3, periods + 1)),
        "selection": np.zeros((4, periods + 1, degree)),
        "rate": np.zeros((3, periods + 1, 2 * degree + 1)),
        "pool": np.empty((state.NEW_X + 1, 1024)),
        "runs": records(state.RUN_RECORD, 2 * at["loci"] + 4),
        "outputs": np.zeros((2, at["outputs"])),
    }
