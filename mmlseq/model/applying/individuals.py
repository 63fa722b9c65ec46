"""The offsets of a table's individuals under a model: from all of each one's rows, or from its earlier rows alone."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.offsets import Offsets, learn
from mmlseq.engine.tables import TableSource, learnt, sequence_nits
from mmlseq.model.state import State

# Without look-ahead, offsets are learnt afresh after each of these numbers of rows.
CHECKPOINTS = np.unique(np.round(2 ** np.arange(0, 12.1, 0.5))).astype(np.int64)


def with_own_offsets(state: State, source: Any) -> Any:
    """The source, with whatever offsets the model has learnt from the whole of each sequence."""
    return source.with_offsets(learnt(source, state.layout, state.hypothesis)) if state.layout.offsets else source


def with_earlier_offsets(state: State, source: TableSource) -> TableSource:
    """The same from the rows before each row. Those of a first row are unknown, and take their prior."""
    if not state.layout.offsets:
        return source
    sequences = source.sequences
    seen = np.append(0, CHECKPOINTS)
    numbers, places = np.nonzero(seen < sequences.lengths[:, None])
    firsts = sequences.offsets[numbers]
    values = from_first_rows(state, source.read(state.layout), firsts, seen[places])
    edges = np.append(firsts + seen[places], source.n_rows)
    return source.with_offsets(Offsets.at(state.layout.offsets, edges, values))


def from_first_rows(state: State, read: list[Any], firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(stretches, offsets), each learnt from a stretch of the rows that were read, as if it were a whole sequence."""
    layout = state.layout
    values = np.full((len(firsts), len(layout.offsets)), np.nan)
    some = lengths > 0
    if not some.any():
        return values
    edges = np.append(0, lengths[some].cumsum())
    rows = np.arange(edges[-1]) + np.repeat(firsts[some] - edges[:-1], lengths[some])
    stacked = [column[rows] for column in read]
    values[some] = learn(partial(sequence_nits, layout, state.hypothesis, stacked), layout.offsets, edges).values
    return values


def offset_table(state: State, source: TableSource) -> pd.DataFrame:
    layout = state.layout
    offsets = source.offsets
    if offsets is None:
        raise InputError(
            "this model has no offsets; they are offered to a fit of several sequences with individuals=True"
        )
    columns = {}
    for at, (name, size) in enumerate(zip(layout.offsets, offset_sizes(state), strict=True)):
        columns[name] = offsets.values[:, at] * size
        columns[f"{name} se"] = np.sqrt(offsets.variances[:, at]) * abs(size)
    return pd.DataFrame(columns, source.sequences.names)


def offset_sizes(state: State) -> list[float]:
    """What one sd of each offset adds, on the scale of its attribute's link. A symbol's stay in sds."""
    sizes = {}
    for attribute in state.layout.attributes:
        for name in set(state.layout.offsets).intersection(each.column for each in attribute.inputs):
            slopes = attribute.family.named(state.parameters_of(attribute.name))[f"slope {name}"]
            sizes[name] = float(slopes[np.argmax(state.abundances)]) if slopes.ndim == 1 else 1.0
    return [sizes[name] for name in state.layout.offsets]
