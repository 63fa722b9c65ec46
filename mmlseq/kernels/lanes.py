"""The layout in which the fast kernel reads rows.

Consecutive rows form a block. A block is cut into ``LANES`` equal lanes that are stepped together, whatever the lengths
of the sequences: row ``r`` of a block with lanes of length ``T`` is at step ``r % T`` of lane ``r // T``. At least one
spare row follows the last, and stands for whatever comes after the block.
"""

import ctypes
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmlseq.base.sparse import SparseRows
from mmlseq.kernels.vectors import LANES

# The columns of a table of blocks. A sweep covers steps BEGIN to END of each lane: all of them, except in a probe.
FIRST_STEP, LANE_LENGTH, FIRST_ROW, N_ROWS, BEGIN, END = range(6)

# Each class has a row of coefficients and a row of statistics, whose slots match. These come before any attribute's.
NOWHERE, MASS, SQUARED_MASS, STARTS, OUTLYING = range(5)
N_COMMON_SLOTS = 5

BLOCK_ROWS = 8192  # a block's working arrays stay in cache
CHUNK = 32  # steps whose memberships are tallied together, while they are in cache


class Lanes(NamedTuple):
    """The rows of some consecutive blocks in lane order, and the slots that their columns feed."""

    linear: np.ndarray  # (steps, columns, LANES); column 0 is 1 on real rows; missing values are 0
    centred: np.ndarray  # (steps, columns, LANES); squared about each class's own centre, which avoids cancellation
    symbols: np.ndarray  # (steps, columns, LANES); each is a slot, and a missing one is NOWHERE
    restarts: np.ndarray  # (steps, LANES); 1 where a sequence begins
    weights: np.ndarray  # (steps, 1, LANES), or empty if every row counts once
    terms: np.ndarray  # (steps, columns, LANES): the broad log density if rows may be outlying, then the regressions'
    drivers: np.ndarray  # (steps, columns, LANES): the terms that tilt the step out of a row, then those for a start
    regressions: np.ndarray  # a row for each, as ``regression`` lays out
    regression_rows: int  # of scratch memory that they need
    outlying_rows: bool
    linear_slots: np.ndarray  # pairs of (linear column, slot)
    centred_slots: np.ndarray  # for each centred column: (linear column that marks it present, first of two slots)
    sparse: SparseRows  # in row order
    sparse_slots: tuple[int, int]  # the first, and how many
    first_step: int  # among those of all the blocks
    first_row: int


def block_table(edges: np.ndarray) -> np.ndarray:
    """The blocks that lie between consecutive row numbers."""
    blocks = []
    first_step = 0
    for first, end in pairwise(edges.tolist()):
        length = (end - first) // LANES + 1
        blocks.append((first_step, length, first, end - first, 0, length))
        first_step += length
    return np.array(blocks)


def aligned_empty(size: int) -> np.ndarray:
    """Doubles that begin on a cache line, so that no vector straddles two."""
    spacious = np.empty(size + LANES)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(spacious.data)) % 64 // 8
    return spacious[skip : skip + size]
