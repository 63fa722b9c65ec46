"""Copying rows into lane order. ``blocks`` are those of the rows given, and ``columns`` is (steps, columns, LANES)."""

import numpy as np

from mmlseq.kernels.arithmetic import cosine_and_sine
from mmlseq.kernels.compiling import bare_kernel
from mmlseq.kernels.lanes import FIRST_ROW, FIRST_STEP, LANE_LENGTH, N_ROWS
from mmlseq.kernels.vectors import LANES, fill, load, store, where_above


def pack(rows: np.ndarray, blocks: np.ndarray, columns: np.ndarray, column: int) -> None:
    """Copy one value for each row into ``columns[:, column]``. NaN and the spare rows become 0."""
    source = np.ascontiguousarray(rows, columns.dtype).view()
    source.setflags(write=False)  # one compiled version serves read-only input too
    _pack(source, blocks, columns, column)


@bare_kernel
def _pack(rows: np.ndarray, blocks: np.ndarray, columns: np.ndarray, column: int) -> None:
    for b in range(len(blocks)):
        length = blocks[b, LANE_LENGTH]
        size = blocks[b, N_ROWS]
        first_step = blocks[b, FIRST_STEP] - blocks[0, FIRST_STEP]
        first_row = blocks[b, FIRST_ROW] - blocks[0, FIRST_ROW]
        full = max(size - (LANES - 1) * length, 0)  # steps with no spare row
        for step in range(length):
            target = columns[first_step + step, column]
            for lane in range(LANES):
                row = lane * length + step
                value = rows[np.uint64(first_row + row)] if step < full or row < size else columns.dtype.type(0)
                target[lane] = value if value == value else columns.dtype.type(0)


@bare_kernel
def mark_rows(restarts: np.ndarray, blocks: np.ndarray, columns: np.ndarray, flags: np.ndarray) -> None:
    """Write 1 to column 0 for each real row, and flag restarts. The first spare row takes that of the row after."""
    for b in range(len(blocks)):
        length = blocks[b, LANE_LENGTH]
        size = blocks[b, N_ROWS]
        first_step = blocks[b, FIRST_STEP] - blocks[0, FIRST_STEP]
        for step in range(length):
            store(columns, first_step + step, 0, fill(1.0))
        for lane in range(LANES):
            first_row = blocks[b, FIRST_ROW] + lane * length
            n_real = min(max(size - lane * length, 0), length)
            for step in range(n_real):
                flags[np.uint64(first_step + step), lane] = restarts[np.uint64(first_row + step)]
            for step in range(n_real, length):
                columns[first_step + step, 0, lane] = 0.0
                flags[first_step + step, lane] = restarts[first_row + step] if lane * length + step == size else True


@bare_kernel
def resolve_angles(linear: np.ndarray, column: int, marker: int) -> None:
    """Turn a column of radians into cosines, and write their sines to the next."""
    for step in range(len(linear)):
        cosine, sine = cosine_and_sine(load(linear, step, column))
        present = load(linear, step, marker)
        store(linear, step, column, where_above(present, fill(0.0), cosine, fill(0.0)))
        store(linear, step, column + 1, where_above(present, fill(0.0), sine, fill(0.0)))


@bare_kernel
def look_up(table: np.ndarray, codes: np.ndarray, values: np.ndarray) -> None:
    """NumPy's ``take`` would first copy the codes to a wider type."""
    for row in range(len(codes)):
        values[row] = table[codes[row]]
