"""The fast kernel: emissions, forward-backward and statistics, for any number of models and blocks in one call."""

import math
from typing import NamedTuple

import numpy as np

from mmlseq.kernels.arithmetic import add_products, log
from mmlseq.kernels.compiling import inlined, kernel, routine
from mmlseq.kernels.emissions import FLOOR, emit, exponentiate, tally
from mmlseq.kernels.lanes import (
    BEGIN,
    END,
    FIRST_ROW,
    FIRST_STEP,
    LANE_LENGTH,
    MASS,
    N_ROWS,
    SQUARED_MASS,
    STARTS,
    Lanes,
)
from mmlseq.kernels.recursion import propagate
from mmlseq.kernels.vectors import LANES, fill, load, load_flags, multiply_add, store, total, where_above

# How far a sweep goes, and so what it leaves in ``Rows.kept``. GIVEN reads memberships from there instead.
DENSITIES, FILTERED, MESSAGES, MEMBERSHIPS, STATISTICS, GIVEN = range(6)

# The floor can change a result by at most FLOOR / z, where z is a row's scaled likelihood. Below this it might show.
_LEAST_TRUSTED = 1e-50
_CHUNK = 32  # steps whose memberships are tallied together, while they are in cache
_CHUNK_WIDTH = (_CHUNK + 1) * LANES


class Models(NamedTuple):
    coefficients: np.ndarray  # (models, classes, slots)
    initial: np.ndarray  # (models, classes)
    transitions: np.ndarray  # (models, classes, classes), or empty for independent rows
    incoming: np.ndarray  # (models, blocks, 2, classes): log messages from before and after; empty if no block is cut


class Rows(NamedTuple):
    """What goes in and comes out row by row."""

    added_rows: np.ndarray  # sorted
    added: np.ndarray  # (added rows, classes): log densities that the columns do not give
    first_kept: int
    kept: np.ndarray  # (rows from first_kept on, classes), or empty
    log_densities: np.ndarray  # of every row given those before it, or empty


class Totals(NamedTuple):
    statistics: np.ndarray  # (jobs, classes, slots)
    counts: np.ndarray  # (jobs, classes, classes)
    log_likelihoods: np.ndarray  # (jobs,); NaN where scaling cannot be trusted
    outgoing: np.ndarray  # like Models.incoming: log messages to the next block and to the previous one


def scratch_size(lanes: Lanes, blocks: np.ndarray, n_classes: int) -> int:
    n_steps, n_columns = int(blocks[:, LANE_LENGTH].max()) + 1, lanes.linear.shape[1]
    return (
        (3 * n_steps + 2) * (n_classes | 1) * LANES + 2 * n_steps * LANES + (3 * n_classes + n_columns) * _CHUNK_WIDTH
    )


@kernel
def sweep(
    lanes: Lanes,
    blocks: np.ndarray,
    jobs: np.ndarray,
    models: Models,
    rows: Rows,
    totals: Totals,
    stage: int,
    tolerance: float,
    scratch: np.ndarray,
) -> None:
    """Run each job, which is (model, first block, end block, place in ``totals``)."""
    n, n_columns, markov = models.initial.shape[1], lanes.linear.shape[1], len(models.transitions) > 0
    longest = 0
    for b in range(len(blocks)):
        longest = max(longest, blocks[b, LANE_LENGTH] + 1)
    # An odd stride spreads the steps over the sets of the cache.
    wide = (3 * longest + 2) * (n | 1) * LANES
    narrow = wide + 2 * longest * LANES
    by_class = scratch[:wide].reshape((3 * longest + 2, n | 1, LANES))
    densities, predicted = by_class[:longest], by_class[longest : 2 * longest]
    backward, spare = by_class[2 * longest : 3 * longest], by_class[3 * longest :]
    by_row = scratch[wide:narrow].reshape((2 * longest, 1, LANES))
    restarts, shifts = by_row[:longest], by_row[longest:]
    chunk = scratch[narrow : narrow + (3 * n + n_columns) * _CHUNK_WIDTH].reshape((3 * n + n_columns, _CHUNK_WIDTH))
    memberships, leaving, arriving, columns = chunk[:n], chunk[n : 2 * n], chunk[2 * n : 3 * n], chunk[3 * n :]
    weights_by_column, sums_by_column = np.empty((n, n_columns)), np.empty((n, n_columns))
    into, out_of, initial, ones = np.empty((n, n)), np.empty((n, n)), np.empty(n), np.empty(n)

    for job in range(len(jobs)):
        model, place = jobs[job, 0], jobs[job, 3]
        coefficients, statistics, counts = models.coefficients[model], totals.statistics[place], totals.counts[place]
        for k in range(n):
            initial[k], ones[k] = max(models.initial[model, k], FLOOR), 1.0
            for j in range(n if markov else 0):
                out_of[k, j] = into[j, k] = max(models.transitions[model, k, j], FLOOR)
            for column in range(n_columns):
                weights_by_column[k, column] = sums_by_column[k, column] = 0.0
            for term in range(len(lanes.linear_slots)):
                weights_by_column[k, lanes.linear_slots[term, 0]] += coefficients[k, lanes.linear_slots[term, 1]]

        for b in range(jobs[job, 1], jobs[job, 2]):
            block = blocks[b]
            first, n_steps = block[FIRST_STEP] + block[BEGIN], block[END] - block[BEGIN]
            if stage == GIVEN:
                _clear(densities, n_steps, n)
                _exchange(block, rows.kept, rows.first_kept, densities, np.bool_(False))
            else:
                emit(lanes, first, n_steps, coefficients, weights_by_column, densities)
                _add_rows(block, rows.added_rows, rows.added, densities)
            if stage != DENSITIES and stage != GIVEN:
                exponentiate(densities, n_steps, n, shifts)
            if markov and stage != DENSITIES and stage != GIVEN:
                cut = len(models.incoming) > 0
                _open_block(lanes, block, initial, densities, restarts, predicted, backward)
                if cut:
                    _receive(block, models.incoming[model, b], densities, predicted)
                for forward in (True, False):
                    if forward or stage != FILTERED:
                        matrix, fresh, messages = (into, initial, predicted) if forward else (out_of, ones, backward)
                        propagate(matrix, fresh, densities, restarts, messages, n_steps, forward, tolerance, spare)
                if cut:
                    _send(block, densities, predicted, backward, totals.outgoing[model, b])
            for start in range(0, n_steps if stage != DENSITIES and stage != MESSAGES else 0, _CHUNK):
                size = min(_CHUNK, n_steps - start)
                if stage == GIVEN:
                    for step in range(size):
                        for k in range(n):
                            store(memberships, k, step * LANES, load(densities, start + step, k))
                else:
                    totals.log_likelihoods[place] += _combine(
                        lanes, first, start, size, initial, densities, predicted, backward, restarts, shifts,
                        memberships, leaving, arriving, markov, stage,
                    )  # fmt: skip
                    for step in range(size if len(rows.kept) else 0):
                        for k in range(n):
                            store(densities, start + step, k, load(memberships, k, step * LANES))
                if stage >= STATISTICS:
                    _weigh(lanes, first + start, size, memberships, statistics)
                    tally(lanes, first + start, size, coefficients, memberships, columns, sums_by_column, statistics)
                if stage == STATISTICS and markov:
                    add_products(leaving, arriving, size * LANES, counts)
            if stage != GIVEN and stage != MESSAGES:
                _exchange(block, rows.kept, rows.first_kept, densities, np.bool_(True))
            if stage == FILTERED:
                _exchange(block, rows.log_densities.reshape((-1, 1)), np.int64(0), shifts, np.bool_(True))

        for k in range(n if stage >= STATISTICS else 0):
            statistics[k, MASS] += sums_by_column[k, 0]
            for term in range(len(lanes.linear_slots)):
                statistics[k, lanes.linear_slots[term, 1]] += sums_by_column[k, lanes.linear_slots[term, 0]]
            for j in range(n if markov and stage == STATISTICS else 0):
                counts[k, j] *= models.transitions[model, k, j]


@inlined
def _clear(array: np.ndarray, n_steps: int, n_classes: int) -> None:
    for step in range(n_steps):
        for k in range(n_classes):
            store(array, step, k, fill(0.0))


@inlined
def _position(block: np.ndarray, row: int) -> tuple[int, int]:
    """The step and lane of a row, counted from the block's first. The step is negative outside a probe."""
    lane, step = divmod(row, block[LANE_LENGTH])
    return step - block[BEGIN] if step < block[END] else -1, lane


@routine
def _first_at_least(ordered: np.ndarray, value: int) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@routine
def _add_rows(block: np.ndarray, numbers: np.ndarray, values: np.ndarray, target: np.ndarray) -> None:
    first = block[FIRST_ROW]
    for i in range(_first_at_least(numbers, first), _first_at_least(numbers, first + block[N_ROWS])):
        step, lane = _position(block, numbers[i] - first)
        for k in range(values.shape[1] if step >= 0 else 0):
            target[step, k, lane] += values[i, k]


@routine
def _exchange(block: np.ndarray, by_row: np.ndarray, first_row: int, by_step: np.ndarray, outward: bool) -> None:
    """Copy a block's values between row order and lane order."""
    length = block[LANE_LENGTH]
    for lane in range(LANES if len(by_row) else 0):
        first = block[FIRST_ROW] - first_row + lane * length
        for step in range(min(length, block[N_ROWS] - lane * length)):
            row = np.uint64(first + step)
            for k in range(by_row.shape[1]):
                if outward:
                    by_row[row, k] = by_step[step, k, lane]
                else:
                    by_step[step, k, lane] = by_row[row, k]


@routine
def _open_block(
    lanes: Lanes,
    block: np.ndarray,
    initial: np.ndarray,
    densities: np.ndarray,
    restarts: np.ndarray,
    predicted: np.ndarray,
    backward: np.ndarray,
) -> None:
    """Guess the messages at both ends of each lane, and give each lane a copy of the row that follows it."""
    n_steps = block[END] - block[BEGIN]
    for step in range(n_steps):
        store(restarts, step, 0, load_flags(lanes.restarts, block[FIRST_STEP] + block[BEGIN] + step))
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
def _receive(block: np.ndarray, incoming: np.ndarray, densities: np.ndarray, predicted: np.ndarray) -> None:
    """The message from after the block becomes the density of its first spare row. NaN means no message."""
    step, lane = _position(block, block[N_ROWS])
    n_steps = block[END] - block[BEGIN]
    for k in range(incoming.shape[1]):
        if not math.isnan(incoming[0, k]):
            predicted[0, k, 0] = max(math.exp(incoming[0, k]), FLOOR)
        if step >= 0 and not math.isnan(incoming[1, k]):
            densities[step, k, lane] = max(math.exp(incoming[1, k]), FLOOR)
            if step == 0 and lane > 0:
                densities[n_steps, k, lane - 1] = densities[0, k, lane]


@routine
def _send(
    block: np.ndarray, densities: np.ndarray, predicted: np.ndarray, backward: np.ndarray, outgoing: np.ndarray
) -> None:
    step, lane = _position(block, block[N_ROWS])
    mass = 0.0
    for k in range(outgoing.shape[1]):
        mass += densities[0, k, 0] * backward[0, k, 0]
    for k in range(outgoing.shape[1]):
        outgoing[0, k] = math.log(predicted[max(step, 0), k, lane])
        outgoing[1, k] = math.log(densities[0, k, 0] * backward[0, k, 0] / mass)


@routine
def _combine(
    lanes: Lanes,
    first: int,
    start: int,
    size: int,
    initial: np.ndarray,
    densities: np.ndarray,
    predicted: np.ndarray,
    backward: np.ndarray,
    restarts: np.ndarray,
    shifts: np.ndarray,
    memberships: np.ndarray,
    leaving: np.ndarray,
    arriving: np.ndarray,
    markov: bool,
    stage: int,
) -> float:
    """Write a chunk's memberships, and the two factors of its transition counts. Return its log-likelihood."""
    n, smoothing = len(initial), markov and stage != FILTERED
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    log_likelihood = doubt = fill(0.0)
    for step in range(start, start + size):
        at, weight = (step - start) * LANES, load(weights, first + step, 0)
        mass = likelihood = fill(0.0)
        for k in range(n):
            joint = load(densities, step, k) * (load(predicted, step, k) if markov else fill(initial[k]))
            mass += joint
            if smoothing:
                store(leaving, k, at, joint)
                joint *= load(backward, step, k)
            likelihood += joint
            store(memberships, k, at, joint)
        doubt = where_above(likelihood, fill(_LEAST_TRUSTED), doubt, fill(math.nan))
        log_density = log(mass) + load(shifts, step, 0)
        store(shifts, step, 0, log_density)
        log_likelihood = multiply_add(weight, log_density, log_likelihood)
        scale = fill(1.0) / likelihood
        for k in range(n):
            store(memberships, k, at, load(memberships, k, at) * scale)
        if smoothing and stage == STATISTICS:
            mass = fill(0.0)
            for k in range(n):
                joint = load(densities, step + 1, k) * load(backward, step + 1, k)
                store(arriving, k, at, joint)
                mass += joint
            scale *= weight * (fill(1.0) - load(restarts, step + 1, 0)) / mass
            for k in range(n):
                store(leaving, k, at, load(leaving, k, at) * scale)
    return total(log_likelihood + doubt)


@routine
def _weigh(lanes: Lanes, first: int, size: int, memberships: np.ndarray, statistics: np.ndarray) -> None:
    """Scale memberships by their rows' weights, and add the statistics that belong to no attribute."""
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    for k in range(len(memberships)):
        squares = starts = fill(0.0)
        for step in range(size):
            membership = load(memberships, k, step * LANES)
            weighted = membership * load(weights, first + step, 0)
            store(memberships, k, step * LANES, weighted)
            squares = multiply_add(weighted, membership, squares)
            starts = multiply_add(weighted, load_flags(lanes.restarts, first + step), starts)
        statistics[k, SQUARED_MASS] += total(squares)
        statistics[k, STARTS] += total(starts)
