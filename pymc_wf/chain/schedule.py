"""The rounds in which a model's parameters move."""

from typing import Any

import numpy as np

from pymc_wf.chain import state
from pymc_wf.chain.adapt.step_sizes import new_dials
from pymc_wf.chain.model import NO_SPAN, Model, Parameter, reach
from pymc_wf.chain.moves.block_acceptance import assign_rounds
from pymc_wf.chain.moves.parameter_proposals import LONGEST_TURN, TURNS, WAYS
from pymc_wf.chain.state import records
from pymc_wf.model.process import Ints

DIRECTIONS = 3  # joint moves of the parameters, along directions found in warm-up


def _hull(a: Ints, b: Ints) -> Ints:
    return np.stack([np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])], axis=-1)


def _widest(spans: Ints) -> tuple[int, int]:
    return int(spans[:, 0].min()), int(spans[:, 1].max())


def _law_spans(parameter: Parameter, loci: Any) -> Ints:
    sizes = (loci["last_epoch"] + 1 - loci["first_epoch"]) * loci["degree"]
    places = zip(loci["selection_at"], sizes, strict=True)
    return np.array([_widest(parameter.spans[at : at + size]) for at, size in places])


def _locus_spans(parameter: Parameter, loci: Any) -> Ints:
    """The elements of a parameter that act on each locus."""
    starts = _hull(parameter.spans[loci["t0_at"]], parameter.spans[loci["x0_at"]])
    return _hull(_law_spans(parameter, loci), starts)


def _conflicts(direct: Ints, by_locus: Ints, term_spans: Ints, loci: Any) -> Ints:
    """The elements that change each term, directly or through a locus's frequencies, and then each locus."""
    [on_path] = np.nonzero(term_spans[:, 1] >= 0)
    first, last = np.searchsorted(loci["last_cell"], term_spans[on_path].T)
    through, terms = by_locus[first], direct.copy()
    for i in np.flatnonzero(first < last):
        through[i] = _widest(by_locus[first[i] : last[i] + 1])
    terms[on_path] = _hull(terms[on_path], through)
    return np.concatenate([terms, by_locus])


def _colours(conflicts: Ints, size: int) -> list[Ints]:
    """Split a parameter's elements into sets in which no two change the same term or locus."""
    if size == 1:
        return [np.arange(1)]
    blocks = records(state.BLOCK_RECORD, size, first_cell=np.arange(size), last_cell=np.arange(size))
    count = assign_rounds(blocks, size, records(state.CELL_RECORD, size, reach=reach(conflicts, size)))
    return [np.flatnonzero(blocks["round"] == turn) for turn in range(count)]


def _owners(conflicts: Ints, elements: Ints) -> Ints:
    owner = np.minimum(np.searchsorted(elements, conflicts[:, 0]), len(elements) - 1)
    return np.where((conflicts[:, 0] <= elements[owner]) & (elements[owner] <= conflicts[:, 1]), owner, -1)


def joint_elements(model: Model) -> list[int]:
    """The inputs that a direction moves."""
    return [i for p in model.parameters if p.joint for i in range(p.at.start, p.at.stop)]


def open_ways(items: Any, loci: Any, shifting: bool, rewinding: bool) -> None:
    """Let each item try the ways that can help it."""
    law, start = items["moves_law"], items["moves_start"]
    items["shifts"] = shifting & (law | start & loci["pushable"].any())
    # A start alone is moved more cheaply by the guide, if that follows the path to its end.
    items["simulates"] = law | start & (loci["last_guided"] != loci["last_cell"]).any()
    items["rewinds"] = rewinding & law & loci["rewinds"].any()


def schedule(model: Model, loci: Any) -> dict[str, Any]:
    """The guide's redraws, the parameters' elements, and last the directions, empty until they are found.

    `loci` are the records of a geometry with no waypoints.
    """
    terms, each = len(model.term_spans), np.repeat(np.arange(len(loci))[:, None], 2, axis=1)
    groups: list[tuple[int, list[list[int]], Ints, Ints]] = [
        (state.SHIFT_MOVE, [[]] * len(loci), np.tile(NO_SPAN, (terms, 1)), each)
    ]
    for p in model.parameters:
        move = state.START_MOVE if p.moves_start else state.PARAMETER_MOVE
        alone = [[i] for i in range(p.at.start, p.at.stop)]
        groups.append((move, alone, p.spans[:terms], _locus_spans(p, loci)))

    owners = [np.zeros(terms + len(loci), dtype=np.int64)]  # of a round whose one item may change anything
    rounds: list[tuple[int, int, int, int]] = []
    items: list[list[int]] = []
    for move, members, direct, by_locus in groups:
        conflicts = _conflicts(direct, by_locus, model.term_spans, loci)
        for chosen in _colours(conflicts, len(members)):
            own_row = len(chosen) > 1 or move == state.SHIFT_MOVE
            rounds.append((len(items), len(items) + len(chosen), len(owners) * own_row, move))
            items += [members[i] for i in chosen]
            owners += [_owners(conflicts, chosen)] * own_row
    rounds += [(i, i, 0, state.PARAMETER_MOVE) for i in range(len(items), len(items) + DIRECTIONS)]
    elements = [item[0] if item else -1 for item in items] + [-1] * DIRECTIONS
    items += [joint_elements(model)] * DIRECTIONS

    stops = np.cumsum([len(item) for item in items])
    steps = new_dials(np.ones((len(items), WAYS)), 1e-30, 1e30)
    steps["highest"][:, np.arange(WAYS) & TURNS > 0] = np.log(LONGEST_TURN)
    found = records(state.ITEM_RECORD, len(items), first=[0, *stops[:-1]], stop=stops, element=elements)
    for p in model.parameters:
        own = (p.at.start <= found["element"]) & (found["element"] < p.at.stop)
        own[-DIRECTIONS:] = p.joint
        found["moves_start"] |= own & p.moves_start
        found["moves_law"] |= own & (_law_spans(p, loci)[:, 1] >= 0).any()
    open_ways(found, loci, shifting=False, rewinding=False)
    return {
        "members": records(state.MEMBER_RECORD, stops[-1], weight=1.0, index=[i for m in items for i in m]),
        "items": found,
        "rounds": np.array(rounds, dtype=state.ROUND_RECORD),
        "owners": np.stack(owners),
        "steps": steps,
        "reaches": new_dials(np.ones(len(items)), 0.05, 1e3),
    }
