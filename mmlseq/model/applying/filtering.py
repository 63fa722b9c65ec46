"""The forward recursion row by row, for a whole table or for rows as they arrive.

The fast kernel's rounding depends on how the rows fall into lanes. Here a row's result is a function of that row and
the ones before it, to the last bit.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.base.errors import require_count
from mmlseq.base.limits import MAX_RESULT_CELLS, refuse_above
from mmlseq.engine.drivers import NO_DRIVERS
from mmlseq.engine.exact import Forward, forward_blocks
from mmlseq.engine.passes import Pass
from mmlseq.engine.shard import Shard
from mmlseq.engine.states import by_class
from mmlseq.engine.tables import TableSource
from mmlseq.model.applying.reading import naming_impossible_rows
from mmlseq.model.state import State


def forward(
    state: State, values: list[Any], restarts: np.ndarray, incoming: np.ndarray | None = None
) -> Iterator[Forward]:
    """Block by block. ``incoming`` is the log prediction for a first row that begins no sequence."""
    shard = Shard(state.layout, values, restarts, row_by_row=True)
    return forward_blocks(Pass(shard, state.hypothesis, averaged=False), 0, incoming)


def filtered_states(state: State, source: TableSource, before: bool = False) -> np.ndarray:
    """(rows, hidden states) in grouped order: given each row and its past or, with ``before``, its past alone."""
    with naming_impossible_rows(source):
        values = source.values(state.layout)
        blocks = forward(state, values, source.restarts)
        probabilities = np.concatenate([np.exp(block.predicted[:-1] if before else block.filtered) for block in blocks])
    if before and state.layout.drivers.starts:  # whose tilt the recursion takes with the row's density
        starting = source.restarts[:-1] | (not state.hypothesis.order)
        probabilities[starting] = state.states.starts(values[-1][starting])
    return probabilities


def filtered_classes(state: State, source: TableSource) -> np.ndarray:
    """(rows, classes) in the table's order."""
    return source.sequences.ungroup(by_class(filtered_states(state, source), state.n_classes))


def state_log_densities(state: State, values: list[Any]) -> np.ndarray:
    """(rows, hidden states), leaving out what is the same in every state."""
    layout = state.layout.with_drivers(NO_DRIVERS)
    shard = Shard(layout, values[: len(layout.attributes)], np.ones(len(values[0]) + 1, bool))
    run = Pass(shard, replace(state.hypothesis, tilts=None), averaged=False)
    return np.concatenate([run.state_log_densities(0, block) for block in range(len(shard.blocks))])


def check_count(count: Any, name: str, cells_each: int = 1) -> None:
    require_count(count, name)
    refuse_above(MAX_RESULT_CELLS, int(count) * cells_each, "numbers in the result")
