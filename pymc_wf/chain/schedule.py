"""The rounds in which a model's parameters move.

An *item* is what one proposal changes: an element of a parameter, or several along a direction in which
they vary together. Elements that share no term and no locus, such as each locus's own σ, move in one round.
"""

from typing import Any

import numpy as np

from pymc_wf.chain import state
from pymc_wf.chain.adapt.step_sizes import new_steps
from pymc_wf.chain.log_density import FreeVariable, LogDensity, reach
from pymc_wf.chain.moves.block_acceptance import assign_rounds
from pymc_wf.chain.state import records
from pymc_wf.model.process import Ints

DIRECTIONS = 3
_MOST_JOINT = 25  # elements of a parameter; a larger one has too many for warm-up to find their directions


def _widest(spans: Ints) -> Ints:
    return np.stack([spans[..., 0].min(axis=-1), spans[..., 1].max(axis=-1)], axis=-1)


def _conflicts(model: LogDensity, parameter: FreeVariable, last_anchors: Ints) -> Ints:
    """The elements that change each term, directly or through a locus's frequencies, and then each locus."""
    by_locus = np.concatenate([_widest(parameter.spans[np.hstack(path.at)]) for path in model.paths])
    [on_path] = np.nonzero(model.term_spans[:, 1] >= 0)
    first, last = np.searchsorted(last_anchors, model.term_spans[on_path].T)
    through, terms = by_locus[first], parameter.spans[: len(model.term_spans)].copy()
    for i in np.flatnonzero(first < last):
        through[i] = _widest(by_locus[first[i] : last[i] + 1])
    terms[on_path] = _widest(np.stack([terms[on_path], through], axis=1))
    return np.concatenate([terms, by_locus])


def _colours(conflicts: Ints, size: int) -> list[Ints]:
    """Split a parameter's elements into sets in which no two change the same term or locus."""
    if size == 1:
        return [np.arange(1)]
    blocks = records(state.BLOCK_RECORD, size, first_place=np.arange(size), last_place=np.arange(size))
    elements = records(state.PLACE_RECORD, size, reach=reach(conflicts, size))
    count = assign_rounds(blocks.view(np.recarray), size, elements.view(np.recarray))
    return [np.flatnonzero(blocks["turn"] == turn) for turn in range(count)]


def _owners(conflicts: Ints, elements: Ints) -> Ints:
    owner = np.minimum(np.searchsorted(elements, conflicts[:, 0]), len(elements) - 1)
    return np.where((conflicts[:, 0] <= elements[owner]) & (elements[owner] <= conflicts[:, 1]), owner, -1)


def joint_elements(model: LogDensity) -> list[int]:
    """The inputs that a direction moves."""
    small = [p.at for p in model.parameters if p.at.stop - p.at.start <= _MOST_JOINT]
    return [i for at in small for i in range(at.start, at.stop)]


def schedule(model: LogDensity, loci: Any) -> dict[str, Any]:
    """Items: each element, then the directions, which rest until they are found; last the joint move."""
    owners = [np.zeros(len(model.term_spans) + len(loci), np.int64)]  # of an item that may change anything
    rounds: list[tuple[int, int, int, int, bool]] = []
    items: list[list[int]] = []
    for p in model.parameters:
        conflicts = _conflicts(model, p, loci["stop_anchor"] - 1)
        for chosen in _colours(conflicts, p.at.stop - p.at.start):
            tally = state.OF_START if p.moves_start else state.OF_PARAMETER
            rounds.append((len(items), len(items) + len(chosen), len(owners), tally, False))
            items += [[p.at.start + i] for i in chosen]
            owners.append(_owners(conflicts, chosen))
    rounds += [(i, i + 1, 0, state.OF_PARAMETER, True) for i in range(len(items), len(items) + DIRECTIONS)]
    items += [joint_elements(model)] * DIRECTIONS
    rounds.insert(state.JOINT_ROUND, (len(items), len(items) + 1, 0, state.OF_PARAMETER, True))
    items.append(model.guide.indices if model.guide else [])
    given = np.arange(len(items)) == len(items) - 1

    stops, shape = np.cumsum([len(item) for item in items]), (len(loci) + len(items), len(state.MOVES))
    steps, efforts = new_steps(np.ones(shape), 1e-30, 1e30), records(state.EFFORT_RECORD, shape)
    steps[: len(loci)] = new_steps(np.array(0.3), 1e-6, 3.0)
    efforts["chance"][: len(loci), : state.CENTRED] = 1 / state.CENTRED
    efforts["chance"][len(loci) :, state.CENTRED :] = 1 / (len(state.MOVES) - state.CENTRED)
    indices = [i for item in items for i in item]
    return {
        "members": records(state.MEMBER_RECORD, stops[-1], weight=1.0, dual=1.0, index=indices),
        "items": records(state.ITEM_RECORD, len(items), first=[0, *stops[:-1]], stop=stops, given=given),
        "rounds": np.array(rounds, dtype=state.ROUND_RECORD),
        "owners": np.stack(owners),
        "steps": steps,
        "efforts": efforts,
        "reaches": new_steps(np.ones(len(items)), 0.05, 1e3),
    }
