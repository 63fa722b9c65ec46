"""Products with sparse rows. The dense side is a table with a row for each sparse column, padded to half vectors."""

import numpy as np

from mmlseq.base.sparse import SparseRows
from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.lanes import BEGIN, END, FIRST_ROW, LANE_LENGTH, N_ROWS, Lanes
from mmlseq.kernels.vectors import HALF, LANES, Vector, down_column, fill_half, load_half, multiply_add, store, total


@inlined
def row_product(sparse: SparseRows, row: int, table: np.ndarray, first: int) -> Vector:
    """A row times the half vector of the table's columns that begins at ``first``."""
    product = fill_half(0.0)
    for at in range(np.uint64(sparse.spans[row, 0]), np.uint64(sparse.spans[row, 1])):
        product = multiply_add(fill_half(sparse.counts[at]), load_half(table, sparse.columns[at], first), product)
    return product


@inlined
def add_row(sparse: SparseRows, row: int, weights: Vector, table: np.ndarray, first: int) -> None:
    """Add a row, times each of the weights, to those columns."""
    for at in range(np.uint64(sparse.spans[row, 0]), np.uint64(sparse.spans[row, 1])):
        column = sparse.columns[at]
        store(
            table, column, first, multiply_add(fill_half(sparse.counts[at]), weights, load_half(table, column, first))
        )


@routine
def emit_sparse(
    lanes: Lanes, block: np.ndarray, n_classes: int, table: np.ndarray, spare: np.ndarray, densities: np.ndarray
) -> None:
    for lane in range(LANES):
        skipped = lane * block[LANE_LENGTH]
        for step in range(block[BEGIN], min(block[END], block[N_ROWS] - skipped)):
            row = block[FIRST_ROW] - lanes.first_row + skipped + step
            for first in range(0, n_classes, HALF):
                store(spare, 0, 0, row_product(lanes.sparse, row, table, first))
                for k in range(min(HALF, n_classes - first)):
                    densities[step - block[BEGIN], first + k, lane] += spare[0, k]


@routine
def tally_sparse(
    lanes: Lanes, block: np.ndarray, start: int, size: int, memberships: np.ndarray, table: np.ndarray
) -> None:
    """Add the rows at a few steps to the table. ``memberships[class]`` runs through the lanes of each step in turn."""
    for lane in range(LANES):
        skipped = lane * block[LANE_LENGTH] + start
        for step in range(min(size, block[N_ROWS] - skipped)):
            for first in range(0, len(memberships), HALF):
                weights = down_column(memberships, first, step * LANES + lane)
                if total(weights) > 1e-20:  # most rows have no part in most classes
                    add_row(lanes.sparse, block[FIRST_ROW] - lanes.first_row + skipped + step, weights, table, first)
