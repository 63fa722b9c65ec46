"""The messages at the ends of a block and of its lanes."""

import math

import numpy as np

from mmlseq.kernels.compiling import routine
from mmlseq.kernels.emissions import FLOOR
from mmlseq.kernels.lanes import BEGIN, END, N_ROWS, Lanes
from mmlseq.kernels.rows import position
from mmlseq.kernels.vectors import LANES, fill, load_flags, store


@routine
def open_block(
    lanes: Lanes,
    first: int,
    n_steps: int,
    initial: np.ndarray,
    densities: np.ndarray,
    restarts: np.ndarray,
    predicted: np.ndarray,
    backward: np.ndarray,
) -> None:
    """Guess the messages at both ends of each lane, and give each lane a copy of the row that follows it."""
    for step in range(n_steps):
        store(restarts, step, 0, load_flags(lanes.restarts, first + step))
    store(restarts, n_steps, 0, fill(1.0))
    for k in range(len(initial)):
        store(predicted, 0, k, fill(initial[k]))
        store(backward, n_steps, k, fill(1.0))
        store(densities, n_steps, k, fill(1.0))
    for lane in range(LANES - 1):
        restarts[n_steps, 0, lane] = restarts[0, 0, lane + 1]
        for k in range(len(initial)):
            densities[n_steps, k, lane] = densities[0, k, lane + 1]


@routine
def receive(block: np.ndarray, incoming: np.ndarray, densities: np.ndarray, predicted: np.ndarray) -> None:
    """The message from after the block becomes the density of its first spare row. NaN means no message."""
    step, lane = position(block, block[N_ROWS])
    n_steps = block[END] - block[BEGIN]
    for k in range(incoming.shape[1]):
        if not math.isnan(incoming[0, k]):
            predicted[0, k, 0] = max(math.exp(incoming[0, k]), FLOOR)
        if step >= 0 and not math.isnan(incoming[1, k]):
            densities[step, k, lane] = max(math.exp(incoming[1, k]), FLOOR)
            if step == 0 and lane > 0:
                densities[n_steps, k, lane - 1] = densities[0, k, lane]


@routine
def send(
    block: np.ndarray,
    densities: np.ndarray,
    predicted: np.ndarray,
    backward: np.ndarray,
    outgoing: np.ndarray,
    forwards: bool,
    backwards: bool,
) -> None:
    step, lane = position(block, block[N_ROWS])
    n = outgoing.shape[1]
    if forwards:
        for k in range(n):
            outgoing[0, k] = math.log(predicted[step, k, lane])
    if backwards:
        mass = 0.0
        for k in range(n):
            mass += densities[0, k, 0] * backward[0, k, 0]
        for k in range(n):
            outgoing[1, k] = math.log(densities[0, k, 0] * backward[0, k, 0] / mass)
