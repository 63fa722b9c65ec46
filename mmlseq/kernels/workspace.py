"""The fast kernel's working memory, and one model's arrays in the form that it wants."""

import math
from typing import NamedTuple

import numpy as np

from mmlseq.kernels.compiling import allocating, routine
from mmlseq.kernels.emissions import FLOOR
from mmlseq.kernels.lanes import CHUNK, LANE_LENGTH, MASS, Lanes
from mmlseq.kernels.rough import Rough, room_for_rough, take_transitions
from mmlseq.kernels.tilts import TiltSpace, tilt_space_in
from mmlseq.kernels.vectors import HALF, LANES

_CHUNK_WIDTH = (CHUNK + 1) * LANES


class Models(NamedTuple):
    coefficients: np.ndarray  # (models, states, slots)
    initial: np.ndarray  # (models, states)
    transitions: np.ndarray  # (models, states, states), or empty for independent rows
    incoming: np.ndarray  # (models, blocks, 2, states): log messages from before and after; empty if no block is cut
    states_per_class: int
    rough: bool  # whether single precision will do for the transitions


class Workspace(NamedTuple):
    # (steps, states, LANES)
    densities: np.ndarray
    predicted: np.ndarray
    backward: np.ndarray
    ordinary: np.ndarray  # the probability that a row is not outlying
    spare: np.ndarray
    # (steps, 1, LANES)
    restarts: np.ndarray
    shifts: np.ndarray
    # A row runs through the lanes of each step of a chunk in turn.
    memberships: np.ndarray
    leaving: np.ndarray
    arriving: np.ndarray
    columns: np.ndarray
    regression: np.ndarray
    tilts: TiltSpace


class OneModel(NamedTuple):
    markov: bool
    states_per_class: int
    initial: np.ndarray
    ones: np.ndarray
    into: np.ndarray
    out_of: np.ndarray
    counts: np.ndarray
    column_weights: np.ndarray  # (states, linear columns)
    column_sums: np.ndarray
    sparse_weights: np.ndarray  # (sparse columns, states), padded to half vectors
    sparse_sums: np.ndarray
    rough: Rough


def scratch_size(lanes: Lanes, lane_length: int, n_states: int) -> int:
    n_steps = lane_length + 1
    by_state = ((3 + lanes.outlying_rows) * n_steps + 2) * (n_states | 1) * LANES
    by_chunk = (3 * n_states + lanes.linear.shape[1] + lanes.regression_rows) * _CHUNK_WIDTH
    return by_state + 2 * n_steps * LANES + by_chunk


def arrays_by_state(scratch: np.ndarray, lane_length: int, n_states: int) -> np.ndarray:
    """Where a sweep leaves a block's densities, forward messages and backward messages."""
    shape = 3, lane_length + 1, n_states | 1, LANES
    return scratch[: math.prod(shape)].reshape(shape)


@allocating
def workspace_in(
    scratch: np.ndarray, lanes: Lanes, blocks: np.ndarray, n: int, step_width: int, start_width: int
) -> Workspace:
    steps = np.int64(0)  # a literal would have what it is passed to compiled twice
    for b in range(len(blocks)):
        steps = max(steps, blocks[b, LANE_LENGTH] + 1)
    n_wide = (3 + lanes.outlying_rows) * steps + 2
    wide = n_wide * (n | 1) * LANES  # an odd stride spreads the steps over the sets of the cache
    narrow = wide + 2 * steps * LANES
    last_column = 3 * n + lanes.linear.shape[1]
    n_chunks = last_column + lanes.regression_rows
    by_state = scratch[:wide].reshape((n_wide, n | 1, LANES))
    by_row = scratch[wide:narrow].reshape((2 * steps, 1, LANES))
    chunks = scratch[narrow : narrow + n_chunks * _CHUNK_WIDTH].reshape((n_chunks, _CHUNK_WIDTH))
    return Workspace(
        by_state[:steps],
        by_state[steps : 2 * steps],
        by_state[2 * steps : 3 * steps],
        by_state[3 * steps : n_wide - 2],
        by_state[n_wide - 2 :],
        by_row[:steps],
        by_row[steps:],
        chunks[:n],
        chunks[n : 2 * n],
        chunks[2 * n : 3 * n],
        chunks[3 * n : last_column],
        chunks[last_column:],
        tilt_space_in(scratch, steps, n, step_width, start_width),
    )


@allocating
def room_for_model(lanes: Lanes, models: Models) -> OneModel:
    n = models.initial.shape[1]
    n_linked = models.transitions.shape[1]
    by_column = n, lanes.linear.shape[1]
    sparse = lanes.sparse_slots[1], n + -n % HALF
    return OneModel(
        n_linked > 0,
        models.states_per_class,
        np.empty(n),
        np.empty(n),
        np.empty((n_linked, n_linked)),
        np.empty((n_linked, n_linked)),
        np.empty((n_linked, n_linked)),
        np.empty(by_column),
        np.empty(by_column),
        np.empty(sparse),
        np.empty(sparse),
        room_for_rough(n_linked * models.rough),
    )


@routine
def start_model(lanes: Lanes, models: Models, model: int, one: OneModel) -> None:
    coefficients = models.coefficients[model]
    n = len(coefficients)
    if len(one.rough.into):
        take_transitions(one.rough, models.transitions[model])
    for k in range(n):
        one.initial[k] = max(models.initial[model, k], FLOOR)
        one.ones[k] = 1.0
        for j in range(len(one.counts)):
            one.out_of[k, j] = one.into[j, k] = max(models.transitions[model, k, j], FLOOR)
            one.counts[k, j] = 0.0
        for column in range(one.column_sums.shape[1]):
            one.column_weights[k, column] = one.column_sums[k, column] = 0.0
        for term in range(len(lanes.linear_slots)):
            one.column_weights[k, lanes.linear_slots[term, 0]] += coefficients[k, lanes.linear_slots[term, 1]]
    for column in range(len(one.sparse_weights)):
        for k in range(one.sparse_weights.shape[1]):
            one.sparse_weights[column, k] = coefficients[min(k, n - 1), lanes.sparse_slots[0] + column]
            one.sparse_sums[column, k] = 0.0


@routine
def finish_model(
    lanes: Lanes, models: Models, model: int, one: OneModel, statistics: np.ndarray, counts: np.ndarray
) -> None:
    """Move the model's sums to their slots."""
    for k in range(len(statistics)):
        statistics[k, MASS] += one.column_sums[k, 0]
        for term in range(len(lanes.linear_slots)):
            statistics[k, lanes.linear_slots[term, 1]] += one.column_sums[k, lanes.linear_slots[term, 0]]
        for j in range(len(one.counts)):
            counts[k, j] += one.counts[k, j] * models.transitions[model, k, j]
    for column in range(len(one.sparse_sums)):
        for k in range(len(statistics)):
            statistics[k, lanes.sparse_slots[0] + column] += one.sparse_sums[column, k]
