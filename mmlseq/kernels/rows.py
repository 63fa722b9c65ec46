"""Moving values between row order and lane order."""

import numpy as np

from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.lanes import (
    BEGIN,
    END,
    FIRST_ROW,
    LANE_LENGTH,
    N_ROWS,
)
from mmlseq.kernels.vectors import LANES, fill, load, store


@inlined
def position(block: np.ndarray, row: int) -> tuple[int, int]:
    """The step and lane of a row, counted from the block's first. The step is negative outside a probe."""
    lane, step = divmod(row, block[LANE_LENGTH])
    return step - block[BEGIN] if step < block[END] else -1, lane


@routine
def _first_at_least(ordered: np.ndarray, value: int) -> int:
    low = 0
    high = len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@routine
def exchange_some(
    block: np.ndarray, numbers: np.ndarray, by_row: np.ndarray, by_step: np.ndarray, outward: bool
) -> None:
    """For the rows with these sorted numbers: add their values in lane order, or copy them out of it."""
    first = block[FIRST_ROW]
    for i in range(_first_at_least(numbers, first), _first_at_least(numbers, first + block[N_ROWS])):
        step, lane = position(block, numbers[i] - first)
        if step >= 0:
            for k in range(by_row.shape[1]):
                if outward:
                    by_row[i, k] = by_step[step, k, lane]
                else:
                    by_step[step, k, lane] += by_row[i, k]


@routine
def exchange(block: np.ndarray, by_row: np.ndarray, first_row: int, by_step: np.ndarray, outward: bool) -> None:
    """Copy a block's values between row order and lane order."""
    length = block[LANE_LENGTH]
    if not len(by_row):
        return
    for lane in range(LANES):
        first = block[FIRST_ROW] - first_row + lane * length
        n_steps = min(length, block[N_ROWS] - lane * length)
        for step in range(n_steps):
            row = np.uint64(first + step)
            for k in range(by_row.shape[1]):
                if outward:
                    by_row[row, k] = by_step[step, k, lane]
                else:
                    by_step[step, k, lane] = by_row[row, k]


@inlined
def to_chunk(by_step: np.ndarray, size: int, chunk: np.ndarray) -> None:
    for step in range(size):
        for k in range(len(chunk)):
            store(chunk, k, step * LANES, load(by_step, step, k))


@inlined
def from_chunk(chunk: np.ndarray, size: int, by_step: np.ndarray) -> None:
    for step in range(size):
        for k in range(len(chunk)):
            store(by_step, step, k, load(chunk, k, step * LANES))


@inlined
def clear(array: np.ndarray, n_steps: int, n_classes: int) -> None:
    for step in range(n_steps):
        for k in range(n_classes):
            store(array, step, k, fill(0.0))
