"""The chain's arrays for a model: its geometry, and the rounds in which its parameters move."""

from typing import Any

import numpy as np

from pymc_wf.chain import state
from pymc_wf.chain.model import Loci, Model, Parameter
from pymc_wf.chain.settle import assign_rounds
from pymc_wf.process import THETA_FLOOR, Floats, Ints

DIRECTIONS = 3  # joint moves of the parameters, along directions found in warm-up
_REGIONS = 6  # stretches of a locus that tune their tiles' length apart


def _records(dtype: np.dtype, shape: Any, **fields: Any) -> Any:
    found = np.zeros(shape, dtype)
    for name, value in fields.items():
        found[name] = value
    return found


def _dials(count: int, scale: Any, lowest: float, highest: float) -> Any:
    return _records(
        state.DIAL_RECORD, count, log_scale=np.log(scale), lowest=np.log(lowest), highest=np.log(highest)
    )


def drift_times(path: Loci) -> Floats:
    """Each anchor's drift time since the first, shape (L, M); rounding never makes two of them equal."""
    gaps = (
        np.diff(path.anchors, prepend=path.anchors[0])
        / path.rho[:, np.searchsorted(path.changes, path.anchors)]
    )
    gaps[:, 1:] = np.maximum(gaps[:, 1:], 2 * np.spacing(gaps.sum(axis=1, keepdims=True)))
    return np.cumsum(gaps, axis=1)


def _path_geometry(
    path: Loci, cell: int, epoch: int, output: int, dial: int, no_epoch: int
) -> dict[str, Any]:
    """One path's records, given the first index of each kind that is free."""
    (count, periods), anchors = path.rho.shape, len(path.anchors)
    index, own_epoch, ends = np.arange(count), np.searchsorted(path.changes, path.anchors), drift_times(path)
    rates = np.maximum(path.theta[:, None, :] * path.rho[:, :, None], THETA_FLOOR)
    closing = ends[:, np.minimum(np.searchsorted(path.anchors, [*path.changes, np.inf]), anchors - 1)]
    opening = np.concatenate([np.full((count, 1), -np.inf), closing[:, :-1]], axis=1)
    epochs = _records(
        state.EPOCH_RECORD,
        (count, periods),
        begin=opening,
        end=closing,
        rho=path.rho,
        theta1=rates[..., 0],
        theta2=rates[..., 1],
    )
    regions = min(anchors, _REGIONS)
    cells = _records(
        state.CELL_RECORD,
        (count, anchors),
        time=path.anchors,
        end=ends,
        ease=1.0,
        owner=-1,
        next_epoch=no_epoch,
    )
    cells["epoch"] = epoch + periods * index[:, None] + own_epoch
    cells["next_epoch"][:, :-1] = cells["epoch"][:, 1:]
    cells["is_break"][:, :-1] = np.diff(rates[:, own_epoch], axis=1).any(axis=-1)
    cells["tile_dial"] = dial + regions * index[:, None] + np.arange(anchors) * regions // anchors
    loci = _records(state.LOCUS_RECORD, count, degree=path.degree, stationary=path.stationary)
    loci["first_cell"], loci["first_epoch"] = cell + anchors * index, epoch + periods * index
    loci["last_cell"], loci["last_epoch"] = (
        loci["first_cell"] + anchors - 1,
        loci["first_epoch"] + periods - 1,
    )
    loci["t0_at"], loci["x0_at"] = output + index, output + count + index
    loci["selection_at"] = output + 2 * count + periods * path.degree * index
    width = np.repeat(np.where(ends[:, -1] > 0, ends[:, -1] / 4, 0.1), regions)
    return {
        "loci": loci,
        "cells": cells.ravel(),
        "epochs": epochs.ravel(),
        "dials": _dials(len(width), width, 1e-12, 1e6),
    }


def _reach(spans: Ints, size: int) -> Ints:
    """For each element, the first one that some span joins it to."""
    reach, real = np.arange(size), spans[spans[:, 0] <= spans[:, 1]]
    np.minimum.at(reach, real[:, 1], real[:, 0])
    return np.minimum.accumulate(reach[::-1])[::-1]


def _hull(a: Ints, b: Ints) -> Ints:
    return np.stack([np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])], axis=-1)


def _conflicts(parameter: Parameter, term_spans: Ints, loci: Any) -> Ints:
    """The elements of a parameter that each term, and then each locus, is changed by."""
    spans = parameter.spans
    starts = _hull(spans[loci["t0_at"]], spans[loci["x0_at"]])
    whole = starts.copy()
    for i, (at, first, last, degree) in enumerate(
        loci[["selection_at", "first_epoch", "last_epoch", "degree"]].tolist()
    ):
        own = spans[at : at + (last + 1 - first) * degree]
        whole[i] = min(own[:, 0].min(), starts[i, 0]), max(own[:, 1].max(), starts[i, 1])
    terms = spans[: len(term_spans)].copy()
    if parameter.moves_start:  # a new start also changes the frequencies that follow it
        [on_path] = np.nonzero(term_spans[:, 0] <= term_spans[:, 1])
        first, last = np.searchsorted(loci["last_cell"], term_spans[on_path].T)
        terms[on_path] = _hull(terms[on_path], starts[first])
        for t, a, b in zip(on_path[first < last], first[first < last], last[first < last] + 1, strict=True):
            terms[t] = min(terms[t, 0], starts[a:b, 0].min()), max(terms[t, 1], starts[a:b, 1].max())
    return np.concatenate([terms, whole])


def _colours(conflicts: Ints, size: int) -> list[Ints]:
    """Split a parameter's elements into sets in which no two change the same term or locus."""
    blocks = _records(state.BLOCK_RECORD, size, first_cell=np.arange(size), last_cell=np.arange(size))
    count = assign_rounds(blocks, size, _records(state.CELL_RECORD, size, reach=_reach(conflicts, size)))
    return [np.flatnonzero(blocks["round"] == turn) for turn in range(count)]


def _schedule(model: Model, loci: Any, dial: int) -> dict[str, Any]:
    """The parameters' rounds: single elements, then the directions, which are empty until they are found."""
    owners = [np.zeros(len(model.term_spans) + len(loci), dtype=np.int64)]  # of a round with one item
    rounds: list[tuple[int, int, int, int]] = []
    singles: list[int] = []
    for parameter in model.parameters:
        size, move = (
            parameter.at.stop - parameter.at.start,
            state.START_MOVE if parameter.moves_start else state.PARAMETER_MOVE,
        )
        conflicts = _conflicts(parameter, model.term_spans, loci)
        for elements in _colours(conflicts, size) if size > 1 else [np.arange(size)]:
            rounds.append(
                (len(singles), len(singles) + len(elements), len(owners) * (len(elements) > 1), move)
            )
            singles += (parameter.at.start + elements).tolist()
            if len(elements) > 1:
                owner = np.minimum(np.searchsorted(elements, conflicts[:, 0]), len(elements) - 1)
                inside = (conflicts[:, 0] <= elements[owner]) & (elements[owner] <= conflicts[:, 1])
                owners.append(np.where(inside, owner, -1))
    joint = joint_elements(model)
    count = len(singles) + DIRECTIONS
    rounds += [(i, i, 0, state.PARAMETER_MOVE) for i in range(len(singles), count)]
    stops = np.cumsum([1] * len(singles) + [len(joint)] * DIRECTIONS)
    index = np.arange(count)
    return {
        "members": _records(state.MEMBER_RECORD, stops[-1], weight=1.0, index=singles + joint * DIRECTIONS),
        "items": _records(
            state.ITEM_RECORD,
            count,
            first=[0, *stops[:-1]],
            stop=stops,
            step_dial=dial + index,
            reach_dial=dial + count + index,
        ),
        "rounds": np.array(rounds, dtype=state.ROUND_RECORD),
        "owners": np.stack(owners),
        "dials": np.concatenate([_dials(count, 1.0, 1e-30, 1e30), _dials(count, 2.0, 0.05, 1e3)]),
    }


def joint_elements(model: Model) -> list[int]:
    """The inputs that a direction moves. A start is left out, as its moves are far dearer."""
    return [i for p in model.parameters if not p.moves_start for i in range(p.at.start, p.at.stop)]


def arrays(model: Model) -> dict[str, Any]:
    """Every array of a new State, by its field's name."""
    anchors = sum(len(path.rho) * len(path.anchors) for path in model.paths)
    periods, degree = sum(path.rho.size for path in model.paths), max(path.degree for path in model.paths)
    parts, cell, epoch, output, dial = [], 0, 0, len(model.term_spans), anchors
    for path in model.paths:
        parts.append(_path_geometry(path, cell, epoch, output, dial, periods))
        cell, epoch, dial = (
            cell + len(parts[-1]["cells"]),
            epoch + path.rho.size,
            dial + len(parts[-1]["dials"]),
        )
        output += 2 * len(path.rho) + path.rho.size * path.degree
    found = {
        name: np.concatenate([part[name] for part in parts], dtype=parts[0][name].dtype) for name in parts[0]
    }
    found["cells"]["reach"] = _reach(model.term_spans, anchors)
    schedule = _schedule(model, found["loci"], dial)
    return (
        found
        | schedule
        | {
            "dials": np.concatenate(
                [_dials(anchors, 0.7, 1e-9, 30.0), found["dials"], schedule["dials"]], dtype=state.DIAL_RECORD
            ),
            "status": _records(state.STATUS_RECORD, 1),
            "laws": _records(state.LAW_RECORD, (2, periods + 1)),
            "selection": np.zeros((2, periods + 1, degree)),
            "rate": np.zeros((2, periods + 1, 2 * degree + 1)),
            "pool": np.empty((state.NEW_X + 1, 1024)),
            "runs": _records(state.RUN_RECORD, 2 * len(found["loci"]) + 2),
            "inputs": model.inputs.copy(),
            "outputs": np.zeros((2, output)),
            "terms": _records(
                state.TERM_RECORD,
                len(model.term_spans),
                first=model.term_spans[:, 0],
                last=model.term_spans[:, 1],
            ),
            "blocks": _records(state.BLOCK_RECORD, anchors + 1),
            "tally": np.zeros((3, 2)),
        }
    )
