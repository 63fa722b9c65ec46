"""The fast kernel: emissions, forward-backward and statistics, for any number of models and blocks in one call."""

from typing import Any, NamedTuple

import numpy as np

from mmlseq.kernels.arithmetic import add_products
from mmlseq.kernels.compiling import kernel, routine, spliced
from mmlseq.kernels.emissions import emit, exponentiate, tally
from mmlseq.kernels.ends import open_block, receive, send
from mmlseq.kernels.lanes import BEGIN, CHUNK, END, FIRST_STEP, OUTLYING, Lanes
from mmlseq.kernels.outliers import allow_outliers, set_outliers_aside
from mmlseq.kernels.posterior import combine, weigh
from mmlseq.kernels.recursion import propagate
from mmlseq.kernels.regression import TOTAL, Chunk, regress
from mmlseq.kernels.regression_sums import tally_regressions
from mmlseq.kernels.rough import count_roughly
from mmlseq.kernels.rows import clear, exchange, exchange_some, from_chunk, to_chunk
from mmlseq.kernels.sparse import emit_sparse, tally_sparse
from mmlseq.kernels.tilts import Tilting, tally_starts, tally_steps, tilt_starts, tilt_steps
from mmlseq.kernels.vectors import LANES, fill, load, store, total
from mmlseq.kernels.workspace import (
    Models,
    OneModel,
    Workspace,
    finish_model,
    room_for_model,
    start_model,
    workspace_in,
)

# How far a sweep goes, and so what it leaves in ``ByRow.kept``. GIVEN reads memberships from there instead.
DENSITIES, FORWARD_MESSAGES, BACKWARD_MESSAGES, MESSAGES, FILTERED, MEMBERSHIPS, STATISTICS, GIVEN = range(8)


class ByRow(NamedTuple):
    """What goes in and comes out row by row."""

    added_rows: np.ndarray  # sorted
    added: np.ndarray  # (added rows, states): log densities that the columns do not give; after STATISTICS, memberships
    first_kept: int
    kept: np.ndarray  # (rows from first_kept on, states), or empty
    log_densities: np.ndarray  # of every row given those before it, or empty


class Totals(NamedTuple):
    statistics: np.ndarray  # (jobs, states, slots)
    counts: np.ndarray  # (jobs, states, states)
    log_likelihoods: np.ndarray  # (jobs,); NaN where scaling cannot be trusted
    outgoing: np.ndarray  # like Models.incoming: log messages to the next block and to the previous one


@kernel
def sweep(
    of_lanes: tuple[Any, ...],
    blocks: np.ndarray,
    jobs: np.ndarray,
    of_models: tuple[Any, ...],
    of_rows: tuple[Any, ...],
    of_totals: tuple[Any, ...],
    of_steps: tuple[Any, ...],
    of_starts: tuple[Any, ...],
    driven: bool | None,
    stage: int,
    tolerance: float,
    scratch: np.ndarray,
) -> None:
    """Run each job, which is (model, first block, end block, place in ``totals``).

    Fields come in plain tuples, whose types numba checks several times as fast as those of named ones. ``driven`` is
    None unless covariates tilt the steps or the starts, so that the code for those is compiled only when it is needed.
    """
    lanes = Lanes(*of_lanes)
    models = Models(*of_models)
    rows = ByRow(*of_rows)
    totals = Totals(*of_totals)
    steps = Tilting(*of_steps)
    starts = Tilting(*of_starts)
    work = workspace_in(scratch, lanes, blocks, models.initial.shape[1], steps.slopes.shape[3], starts.slopes.shape[3])
    one = room_for_model(lanes, models)
    for job in range(len(jobs)):
        model = jobs[job, 0]
        place = jobs[job, 3]
        coefficients = models.coefficients[model]
        start_model(lanes, models, model, one)
        for b in range(jobs[job, 1], jobs[job, 2]):
            _find_densities(lanes, blocks[b], coefficients, one, rows, work, starts.slopes[model:], driven, stage)
            if one.markov and stage != DENSITIES and stage != GIVEN:
                if driven is not None and len(steps.slopes):
                    terms = lanes.drivers[blocks[b, FIRST_STEP] - lanes.first_step + blocks[b, BEGIN] :]
                    n_steps = blocks[b, END] - blocks[b, BEGIN]
                    tilt_steps(terms, n_steps, models.transitions[model], steps.slopes[model], work.tilts.steps)
                _pass_messages(
                    lanes, blocks[b], one, work, models.incoming, totals.outgoing, model, b, stage, tolerance
                )
            if stage >= FILTERED:
                statistics = totals.statistics[place]
                totals.log_likelihoods[place] += _sum_up(
                    lanes, blocks[b], coefficients, one, rows, work, statistics, steps, starts, driven, place, stage
                )
            if stage == DENSITIES or stage >= FILTERED:
                exchange(blocks[b], rows.kept, rows.first_kept, work.densities, np.bool_(True))
            if stage == STATISTICS:
                exchange_some(blocks[b], rows.added_rows, rows.added, work.densities, np.bool_(True))
            if stage == FILTERED:
                exchange(blocks[b], rows.log_densities.reshape((-1, 1)), np.int64(0), work.shifts, np.bool_(True))
        if stage >= STATISTICS:
            finish_model(lanes, models, model, one, totals.statistics[place], totals.counts[place])


@spliced
def _find_densities(
    lanes: Lanes,
    block: np.ndarray,
    coefficients: np.ndarray,
    one: OneModel,
    rows: ByRow,
    work: Workspace,
    start_slopes: np.ndarray,
    driven: bool | None,
    stage: int,
) -> None:
    """Leave log densities, scaled densities or given memberships in ``work.densities``, as the stage needs."""
    first = block[FIRST_STEP] - lanes.first_step + block[BEGIN]
    n_steps = block[END] - block[BEGIN]
    n = len(coefficients)
    if stage != GIVEN or lanes.outlying_rows:
        emit(lanes, first, n_steps, coefficients, one.column_weights, work.densities)
        exchange_some(block, rows.added_rows, rows.added, work.densities, np.bool_(False))
        if len(one.sparse_weights):
            emit_sparse(lanes, block, n, one.sparse_weights, work.columns, work.densities)
        if len(lanes.regressions):
            _emit_regressions(lanes, first, n_steps, coefficients, work)
    if lanes.outlying_rows:
        allow_outliers(lanes.terms[first:], n_steps, n, coefficients[0, OUTLYING], work.densities, work.ordinary)
    if driven is not None and len(start_slopes) and stage != GIVEN:
        slopes = start_slopes[0, 0]
        tilt_starts(lanes, first, n_steps, one.markov, one.initial, slopes, work.tilts.starts, work.densities)
    if stage == GIVEN:
        clear(work.densities, n_steps, n)
        exchange(block, rows.kept, rows.first_kept, work.densities, np.bool_(False))
    elif stage != DENSITIES:
        exponentiate(work.densities, n_steps, n, work.shifts)


@routine
def _emit_regressions(lanes: Lanes, first: int, n_steps: int, coefficients: np.ndarray, work: Workspace) -> None:
    for start in range(0, n_steps, CHUNK):
        size = min(CHUNK, n_steps - start)
        for k in range(len(coefficients)):
            chunk = Chunk(lanes.terms[first + start :], size, coefficients[k], work.regression)
            regress(chunk, lanes.regressions, np.bool_(True))
            for step in range(size):
                added = load(work.regression, TOTAL, step * LANES)
                store(work.densities, start + step, k, load(work.densities, start + step, k) + added)


@spliced
def _pass_messages(
    lanes: Lanes,
    block: np.ndarray,
    one: OneModel,
    work: Workspace,
    incoming: np.ndarray,
    outgoing: np.ndarray,
    model: int,
    b: int,
    stage: int,
    tolerance: float,
) -> None:
    first = block[FIRST_STEP] - lanes.first_step + block[BEGIN]
    n_steps = block[END] - block[BEGIN]
    forwards = stage != BACKWARD_MESSAGES
    backwards = stage != FORWARD_MESSAGES and stage != FILTERED
    densities = work.densities
    tilted = work.tilts.steps
    open_block(lanes, first, n_steps, one.initial, densities, work.restarts, work.predicted, work.backward)
    if len(incoming):
        receive(block, incoming[model, b], densities, work.predicted)
    if forwards:
        propagate(
            one.into,
            one.rough,
            tilted,
            one.initial,
            densities,
            work.restarts,
            work.predicted,
            n_steps,
            forwards,
            tolerance,
            work.spare,
        )
    if backwards:
        propagate(
            one.out_of,
            one.rough,
            tilted,
            one.ones,
            densities,
            work.restarts,
            work.backward,
            n_steps,
            not backwards,
            tolerance,
            work.spare,
        )
    if len(incoming):
        send(block, densities, work.predicted, work.backward, outgoing[model, b], forwards, backwards)


@routine
def _sum_up(
    lanes: Lanes,
    block: np.ndarray,
    coefficients: np.ndarray,
    one: OneModel,
    rows: ByRow,
    work: Workspace,
    statistics: np.ndarray,
    steps: Tilting,
    starts: Tilting,
    driven: bool | None,
    place: int,
    stage: int,
) -> float:
    """Find memberships a chunk at a time, and tally them while they are in cache. Returns the log-likelihood."""
    first = block[FIRST_STEP] - lanes.first_step + block[BEGIN]
    n_steps = block[END] - block[BEGIN]
    tilts = work.tilts
    keeping = len(rows.kept) > 0 or (stage == STATISTICS and len(rows.added_rows) > 0)
    smoothing = one.markov and stage > FILTERED
    log_likelihood = 0.0
    for start in range(0, n_steps, CHUNK):
        size = min(CHUNK, n_steps - start)
        if stage == GIVEN:
            to_chunk(work.densities[start:], size, work.memberships)
        else:
            classifying = stage > FILTERED or keeping
            log_likelihood += combine(lanes, first, start, size, one, work, classifying, smoothing, stage == STATISTICS)
        if driven is not None and stage == STATISTICS and len(steps.slopes):
            by_step = tilts.steps[start:], work.restarts[start:], work.memberships, work.leaving, work.arriving
            tally_steps(lanes.drivers[first + start :], size, one.states_per_class, *by_step, tilts, steps, place)
        elif stage == STATISTICS and len(one.rough.into):
            count_roughly(one.rough, work.leaving, work.arriving, size, one.counts)
        elif stage == STATISTICS and one.markov:
            add_products(work.leaving, work.arriving, size * LANES, one.counts)
        if driven is not None and stage == STATISTICS and len(starts.slopes):
            by_start = tilts.starts[start:], work.memberships, work.arriving
            tally_starts(lanes, first + start, size, one.markov, *by_start, tilts, starts, place)
        if stage >= STATISTICS:
            _tally(lanes, block, first, start, size, coefficients, one, work, statistics)
        if keeping:
            from_chunk(work.memberships, size, work.densities[start:])
    return log_likelihood


@spliced
def _tally(
    lanes: Lanes,
    block: np.ndarray,
    first: int,
    start: int,
    size: int,
    coefficients: np.ndarray,
    one: OneModel,
    work: Workspace,
    statistics: np.ndarray,
) -> None:
    """The memberships are left as the attributes count them: weighted, and without their outlying part."""
    memberships = work.memberships
    weigh(lanes, first + start, size, one.states_per_class, memberships, statistics)
    if lanes.outlying_rows:
        set_outliers_aside(work.ordinary[start:], size, memberships, statistics)
    tally(lanes, first + start, size, coefficients, memberships, work.columns, one.column_sums, statistics)
    if len(one.sparse_sums):
        tally_sparse(lanes, block, start, size, memberships, one.sparse_sums)
    if not len(lanes.regressions):
        return
    for k in range(len(coefficients)):
        mass = fill(0.0)
        for step in range(size):
            mass += load(memberships, k, step * LANES)
        if total(mass) > 1e-14:  # most stretches of rows have no part in most classes
            chunk = Chunk(lanes.terms[first + start :], size, coefficients[k], work.regression)
            tally_regressions(chunk, lanes.regressions, memberships[k : k + 1], statistics[k])
