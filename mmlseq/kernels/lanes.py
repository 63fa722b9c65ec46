"""The layout in which the fast kernel reads rows.

Consecutive rows form a block. A block is cut into ``LANES`` equal lanes that are stepped together, whatever the lengths
of the sequences: row ``r`` of a block with lanes of length ``T`` is at step ``r % T`` of lane ``r // T``. At least one
spare row follows the last, and stands for whatever comes after the block.
"""

from typing import NamedTuple

import numpy as np

from mmlseq.kernels.compiling import kernel
from mmlseq.kernels.vectors import LANES

# The columns of a table of blocks. A sweep covers steps BEGIN to END of each lane: all of them, except in a probe.
FIRST_STEP, LANE_LENGTH, FIRST_ROW, N_ROWS, BEGIN, END = range(6)

# Each class has a row of coefficients and a row of statistics, whose slots match. These come before any attribute's.
NOWHERE, MASS, SQUARED_MASS, STARTS = range(4)
N_COMMON_SLOTS = 4


class Lanes(NamedTuple):
    """Rows in lane order, and the slots that their columns feed."""

    linear: np.ndarray  # (steps, columns, LANES); column 0 is 1 on real rows; missing values are 0
    centred: np.ndarray  # (steps, columns, LANES); squared about each class's own centre, which avoids cancellation
    symbols: np.ndarray  # (steps, columns, LANES); each is a slot, and a missing one is NOWHERE
    restarts: np.ndarray  # (steps, LANES); 1 where a sequence begins
    weights: np.ndarray  # (steps, 1, LANES), or empty if every row counts once
    linear_slots: np.ndarray  # pairs of (linear column, slot)
    centred_slots: np.ndarray  # for each centred column: (linear column that marks it present, first of two slots)


def block_table(edges: np.ndarray) -> np.ndarray:
    """The blocks that lie between consecutive row numbers."""
    sizes = np.diff(edges)
    steps = sizes // LANES + 1
    return np.stack([np.cumsum(steps) - steps, steps, edges[:-1], sizes, np.zeros_like(steps), steps], axis=1)


def aligned_empty(size: int) -> np.ndarray:
    """Doubles that begin on a cache line, so that no vector straddles two."""
    spacious = np.empty(size + LANES)
    skip = -spacious.ctypes.data % 64 // 8
    return spacious[skip : skip + size]


def empty_columns(blocks: np.ndarray, n_columns: int, dtype: type) -> np.ndarray:
    n_steps = int(blocks[:, LANE_LENGTH].sum())
    size = n_steps * n_columns * LANES
    return (aligned_empty(size) if dtype is float else np.empty(size, dtype)).reshape(n_steps, n_columns, LANES)


def pack(rows: np.ndarray, blocks: np.ndarray, columns: np.ndarray, column: int, spare: float = 0) -> None:
    """Copy one value for each row into ``columns[:, column]``, with ``spare`` after each block's last row."""
    source = np.ascontiguousarray(rows, columns.dtype).view()
    source.flags.writeable = False  # one compiled version serves read-only input too
    _pack(source, blocks, columns, column, columns.dtype.type(spare))


@kernel
def _pack(rows: np.ndarray, blocks: np.ndarray, columns: np.ndarray, column: int, spare: float) -> None:
    for b in range(len(blocks)):
        length, size = blocks[b, LANE_LENGTH], blocks[b, N_ROWS]
        first_step, first_row = blocks[b, FIRST_STEP], blocks[b, FIRST_ROW]
        for step in range(length):
            for lane in range(LANES):
                row = lane * length + step
                columns[first_step + step, column, lane] = rows[first_row + row] if row < size else spare
