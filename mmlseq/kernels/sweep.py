"""The fast kernel: emissions, forward-backward and statistics, for any number of models and blocks in one call."""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlseq.kernels.arithmetic import add_products
from mmlseq.kernels.compiling import kernel
from mmlseq.kernels.emissions import FLOOR, emit, exponentiate, tally
from mmlseq.kernels.ends import open_block, receive, send
from mmlseq.kernels.lanes import (
    BEGIN,
    END,
    FIRST_STEP,
    LANE_LENGTH,
    MASS,
    Lanes,
)
from mmlseq.kernels.posterior import combine, weigh
from mmlseq.kernels.recursion import propagate
from mmlseq.kernels.rows import add_rows, clear, exchange
from mmlseq.kernels.sparse import emit_sparse, tally_sparse
from mmlseq.kernels.vectors import HALF, LANES, load, store

# How far a sweep goes, and so what it leaves in ``Rows.kept``. GIVEN reads memberships from there instead.
DENSITIES, FORWARD_MESSAGES, BACKWARD_MESSAGES, MESSAGES, FILTERED, MEMBERSHIPS, STATISTICS, GIVEN = range(8)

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


def scratch_size(n_columns: int, lane_length: int, n_classes: int) -> int:
    n_steps = lane_length + 1
    return (
        (3 * n_steps + 2) * (n_classes | 1) * LANES + 2 * n_steps * LANES + (3 * n_classes + n_columns) * _CHUNK_WIDTH
    )


def workspace(scratch: np.ndarray, lane_length: int, n_classes: int) -> np.ndarray:
    """Where a sweep leaves a block's densities, forward messages and backward messages."""
    shape = 3, lane_length + 1, n_classes | 1, LANES
    return scratch[: math.prod(shape)].reshape(shape)


@kernel
def sweep(
    of_lanes: tuple[Any, ...],
    blocks: np.ndarray,
    jobs: np.ndarray,
    of_models: tuple[Any, ...],
    of_rows: tuple[Any, ...],
    of_totals: tuple[Any, ...],
    stage: int,
    tolerance: float,
    scratch: np.ndarray,
) -> None:
    """Run each job, which is (model, first block, end block, place in ``totals``).

    Fields come in plain tuples, whose types numba checks several times as fast as those of named ones.
    """
    lanes, models, rows, totals = Lanes(*of_lanes), Models(*of_models), Rows(*of_rows), Totals(*of_totals)
    n, n_columns, markov = models.initial.shape[1], lanes.linear.shape[1], len(models.transitions) > 0
    forwards, backwards = stage != BACKWARD_MESSAGES, stage != FORWARD_MESSAGES and stage != FILTERED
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
    counts, (first_sparse, n_sparse) = np.empty((n, n)), lanes.sparse_slots
    sparse_weights, sparse_sums = np.empty((n_sparse, n + -n % HALF)), np.empty((n_sparse, n + -n % HALF))

    for job in range(len(jobs)):
        model, place = jobs[job, 0], jobs[job, 3]
        coefficients, statistics = models.coefficients[model], totals.statistics[place]
        for k in range(n):
            initial[k], ones[k] = max(models.initial[model, k], FLOOR), 1.0
            for j in range(n if markov else 0):
                out_of[k, j] = into[j, k] = max(models.transitions[model, k, j], FLOOR)
                counts[k, j] = 0.0
            for column in range(n_columns):
                weights_by_column[k, column] = sums_by_column[k, column] = 0.0
            for term in range(len(lanes.linear_slots)):
                weights_by_column[k, lanes.linear_slots[term, 0]] += coefficients[k, lanes.linear_slots[term, 1]]
        for column in range(n_sparse):
            for k in range(sparse_weights.shape[1]):
                sparse_weights[column, k] = coefficients[min(k, n - 1), first_sparse + column]
                sparse_sums[column, k] = 0.0

        for b in range(jobs[job, 1], jobs[job, 2]):
            block = blocks[b]
            first, n_steps = block[FIRST_STEP] - lanes.first_step + block[BEGIN], block[END] - block[BEGIN]
            if stage == GIVEN:
                clear(densities, n_steps, n)
                exchange(block, rows.kept, rows.first_kept, densities, np.bool_(False))
            else:
                emit(lanes, first, n_steps, coefficients, weights_by_column, densities)
                add_rows(block, rows.added_rows, rows.added, densities)
                if n_sparse:
                    emit_sparse(lanes, block, n, sparse_weights, columns, densities)
            if stage != DENSITIES and stage != GIVEN:
                exponentiate(densities, n_steps, n, shifts)
            if markov and stage != DENSITIES and stage != GIVEN:
                cut = len(models.incoming) > 0
                open_block(lanes, first, n_steps, initial, densities, restarts, predicted, backward)
                if cut:
                    receive(block, models.incoming[model, b], densities, predicted)
                for forward in (True, False):
                    if forwards if forward else backwards:
                        matrix, fresh, messages = (into, initial, predicted) if forward else (out_of, ones, backward)
                        propagate(matrix, fresh, densities, restarts, messages, n_steps, forward, tolerance, spare)
                if cut:
                    send(block, densities, predicted, backward, totals.outgoing[model, b], forwards, backwards)
            for start in range(0, n_steps if stage >= FILTERED else 0, _CHUNK):
                size = min(_CHUNK, n_steps - start)
                if stage == GIVEN:
                    for step in range(size):
                        for k in range(n):
                            store(memberships, k, step * LANES, load(densities, start + step, k))
                else:
                    totals.log_likelihoods[place] += combine(
                        lanes, first, start, size, initial, densities, predicted, backward, restarts, shifts,
                        memberships, leaving, arriving, markov, stage > FILTERED or len(rows.kept) > 0,
                        markov and backwards, stage == STATISTICS,
                    )  # fmt: skip
                    for step in range(size if len(rows.kept) else 0):
                        for k in range(n):
                            store(densities, start + step, k, load(memberships, k, step * LANES))
                if stage >= STATISTICS:
                    weigh(lanes, first + start, size, memberships, statistics)
                    tally(lanes, first + start, size, coefficients, memberships, columns, sums_by_column, statistics)
                    if n_sparse:
                        tally_sparse(lanes, block, start, size, memberships, sparse_sums)
                if stage == STATISTICS and markov:
                    add_products(leaving, arriving, size * LANES, counts)
            if stage == DENSITIES or FILTERED <= stage < GIVEN:
                exchange(block, rows.kept, rows.first_kept, densities, np.bool_(True))
            if stage == FILTERED:
                exchange(block, rows.log_densities.reshape((-1, 1)), np.int64(0), shifts, np.bool_(True))

        for k in range(n if stage >= STATISTICS else 0):
            statistics[k, MASS] += sums_by_column[k, 0]
            for term in range(len(lanes.linear_slots)):
                statistics[k, lanes.linear_slots[term, 1]] += sums_by_column[k, lanes.linear_slots[term, 0]]
            for j in range(n if markov and stage == STATISTICS else 0):
                totals.counts[place, k, j] += counts[k, j] * models.transitions[model, k, j]
        for column in range(n_sparse if stage >= STATISTICS else 0):
            for k in range(n):
                statistics[k, first_sparse + column] += sparse_sums[column, k]
