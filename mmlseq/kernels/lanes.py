"""The layout in which the fast kernel reads rows.

Consecutive rows form a block. A block is cut into ``LANES`` equal lanes that are stepped together, whatever the lengths
of the sequences: row ``r`` of a block with lanes of length ``T`` is at step ``r % T`` of lane ``r // T``. At least one
spare row follows the last, and stands for whatever comes after the block.
"""

from typing import NamedTuple

import numpy as np

from mmlseq.kernels.compiling import bare_kernel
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
    sizes = edges[1:] - edges[:-1]
    steps = sizes // LANES + 1
    return np.array([steps.cumsum() - steps, steps, edges[:-1], sizes, 0 * steps, steps]).T.copy()


def aligned_empty(size: int) -> np.ndarray:
    """Doubles that begin on a cache line, so that no vector straddles two."""
    spacious = np.empty(size + LANES)
    skip = -spacious.__array_interface__["data"][0] % 64 // 8
    return spacious[skip : skip + size]


def empty_columns(blocks: np.ndarray, n_columns: int, dtype: type) -> np.ndarray:
    n_steps = int(blocks[-1, FIRST_STEP] + blocks[-1, LANE_LENGTH])
    size = n_steps * n_columns * LANES
    return (aligned_empty(size) if dtype is float and size else np.empty(size, dtype)).reshape(
        n_steps, n_columns, LANES
    )


def pack(rows: np.ndarray, blocks: np.ndarray, columns: np.ndarray, column: int, spare: float = 0) -> None:
    """Copy one value for each row into ``columns[:, column]``, with ``spare`` after each block's last row."""
    source = np.ascontiguousarray(rows, columns.dtype).view()
    source.setflags(write=False)  # one compiled version serves read-only input too
    _pack(source, blocks, columns, column, columns.dtype.type(spare))


@bare_kernel
def _pack(rows: np.ndarray, blocks: np.ndarray, columns: np.ndarray, column: int, spare: float) -> None:
    for b in range(len(blocks)):
        length, size = blocks[b, LANE_LENGTH], blocks[b, N_ROWS]
        first_step, first_row = blocks[b, FIRST_STEP], blocks[b, FIRST_ROW]
        for step in range(length):
            target = columns[first_step + step, column]
            for lane in range(LANES):
                row = lane * length + step
                target[lane] = rows[np.uint64(first_row + row)] if row < size else spare
