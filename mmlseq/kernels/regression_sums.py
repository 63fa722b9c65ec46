"""Attributes that regress on their inputs: a class's sums over a chunk of rows, for weighted least squares."""

import numpy as np

from mmlseq.base import regression as place
from mmlseq.kernels import regression as r
from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.densities import bounded_exp, scores
from mmlseq.kernels.regression import Chunk
from mmlseq.kernels.vectors import LANES, fill, load, multiply_add, store, total, where_above

# These rows of the scratch array are free once the densities have been found.
_WEIGHT = r.TOTAL
_SCORE = r.LOGS
_WEIGHTED = r.HELD


@routine
def tally_regressions(chunk: Chunk, regressions: np.ndarray, memberships: np.ndarray, sums: np.ndarray) -> None:
    """``memberships`` runs through the lanes of each step in turn, and ``sums`` has the class's slots."""
    scratch = chunk.scratch
    r.regress(chunk, regressions, np.bool_(False))
    on_grid = r.any_have(regressions, r.ON_GRID)
    if on_grid:
        stride = r.grid_stride(regressions)
        for node in range(0, r.N_NODES, stride):
            r.set_node(chunk, node)
            for step in range(chunk.size):
                at = step * LANES
                store(scratch, r.WEIGHTS, at, load(memberships, 0, at) * load(scratch, r.FIRST_NODE + node, at))
            _tally_some(chunk, regressions, on_grid, sums)
        _moments_on_grid(chunk, stride)
    for step in range(chunk.size):
        store(scratch, r.FACTOR, step * LANES, load(scratch, r.MEAN, step * LANES))
        store(scratch, r.WEIGHTS, step * LANES, load(memberships, 0, step * LANES))
    _tally_some(chunk, regressions, np.bool_(False), sums)


@routine
def _moments_on_grid(chunk: Chunk, stride: int) -> None:
    """Bring the factor's mean and variance up to date with what the grid has shown."""
    scratch = chunk.scratch
    r.set_node(chunk, np.int64(r.N_NODES - 1))
    for step in range(chunk.size):
        at = step * LANES
        first = second = fill(0.0)
        for node in range(0, r.N_NODES, stride):
            first = multiply_add(load(scratch, r.FIRST_NODE + node, at), fill(r.GRID[node]), first)
            second = multiply_add(load(scratch, r.FIRST_NODE + node, at), fill(r.GRID[node] ** 2), second)
        sd = (load(scratch, r.FACTOR, at) - load(scratch, r.MEAN, at)) * fill(1 / r.GRID[-1])
        store(scratch, r.MEAN, at, multiply_add(sd, first, load(scratch, r.MEAN, at)))
        store(scratch, r.VARIANCE, at, load(scratch, r.VARIANCE, at) * (second - first * first))


@routine
def _tally_some(chunk: Chunk, regressions: np.ndarray, on_grid: bool, sums: np.ndarray) -> None:
    for number in range(len(regressions)):
        regression = regressions[number]
        if regression[r.ON_GRID] != on_grid:
            continue
        r.add_log_densities(chunk, regression, np.int64(r.TOTAL))
        _count(chunk, regression, sums)
        for predictor in range(regression[r.N_PREDICTORS]):
            if regression[r.KIND] == place.SYMBOL:
                _score_level(chunk, regression, predictor)
            else:
                _score_numbers(chunk, regression, sums)
            _add_products(chunk, regression, predictor, sums)


@routine
def _count(chunk: Chunk, regression: np.ndarray, sums: np.ndarray) -> None:
    """Add the counts, and leave each ordinary value's weight in ORDINARY."""
    columns, size, _, scratch = chunk
    slot = regression[r.SLOT]
    first = regression[r.FIRST_COLUMN]
    ordinary = logs = outlying = held = holdable = fill(0.0)
    for step in range(size):
        at = step * LANES
        weight = load(scratch, r.WEIGHTS, at)
        own = weight * load(scratch, r.ORDINARY, at)
        store(scratch, r.ORDINARY, at, own)
        ordinary += own
        logs += weight * load(scratch, r.LOGS, at)
        if regression[r.HAS_EXCEPTIONS]:
            outlying = multiply_add(weight, load(scratch, r.OUTLYING, at), outlying)
            held = multiply_add(weight, load(scratch, r.HELD, at), held)
            holdable = multiply_add(weight, load(columns, step, first + place.MAY_HOLD), holdable)
    sums[slot + place.ORDINARY] += total(ordinary)
    sums[slot + place.LOG_DENSITY] += total(logs)
    sums[slot + place.OUTLIERS] += total(outlying)
    sums[slot + place.HELD] += total(held)
    sums[slot + place.HOLDABLE] += total(holdable)
    for term in range(regression[r.N_TERMS]):
        unknown = fill(0.0)
        for step in range(size):
            doubt = load(columns, step, first + place.N_FIXED_COLUMNS + regression[r.N_TERMS] + term)
            unknown += where_above(fill(0.0), doubt, load(scratch, r.ORDINARY, step * LANES), fill(0.0))
        sums[slot + place.N_FIXED_SUMS + term] += total(unknown)


@routine
def _score_numbers(chunk: Chunk, regression: np.ndarray, sums: np.ndarray) -> None:
    scratch = chunk.scratch
    slot = regression[r.SLOT]
    usual = chunk.coefficients[slot + place.DISPERSION]
    freedom = chunk.coefficients[slot + place.SHAPE]
    deviances = shapes = doubts = fill(0.0)
    for step in range(chunk.size):
        at = step * LANES
        own = load(scratch, r.ORDINARY, at)
        response, rounding = r.response_at(chunk, regression, step)
        predictor = r.predictor_at(chunk, regression, 0, step)
        dispersion = load(scratch, regression[r.FIRST_ROW], at)
        weight, score, deviance, shape = scores(
            regression[r.KIND], response, predictor, rounding, dispersion, usual, freedom
        )
        store(scratch, _WEIGHT, at, own * weight)
        store(scratch, _SCORE, at, own * score)
        deviances = multiply_add(own, deviance, deviances)
        shapes = multiply_add(own, shape, shapes)
        doubts = multiply_add(own * weight, load(scratch, r.VARIANCE, at), doubts)
    sums[slot + place.DEVIANCE] += total(deviances)
    sums[slot + place.SHAPE_SCORE] += total(shapes)
    if regression[r.HAS_FACTOR] and not regression[r.ON_GRID]:
        sums[slot + place.FACTOR_DOUBT] += total(doubts)


@routine
def _score_level(chunk: Chunk, regression: np.ndarray, level: int) -> None:
    """A level's indicator is scored as a Poisson count, which for two levels is Newton's step exactly."""
    scratch = chunk.scratch
    for step in range(chunk.size):
        at = step * LANES
        own = load(scratch, r.ORDINARY, at)
        logit = r.predictor_at(chunk, regression, level, step)
        expected = own * bounded_exp(logit - load(scratch, regression[r.FIRST_ROW], at))
        gap = load(chunk.columns, step, regression[r.FIRST_COLUMN] + place.RESPONSE) - fill(level)
        store(scratch, _WEIGHT, at, expected)
        store(scratch, _SCORE, at, where_above(gap * gap, fill(0.25), fill(0.0), own) - expected)


@inlined
def _variable(regression: np.ndarray, slope: int) -> tuple[int, int]:
    """A term's or the factor's row of the scratch array, and its row of the products."""
    if slope == regression[r.N_TERMS]:
        return r.FACTOR, regression[r.ROOM] + 1
    return r.term_row(regression, slope), slope + 1


@routine
def _add_products(chunk: Chunk, regression: np.ndarray, predictor: int, sums: np.ndarray) -> None:
    """The lower triangle for 1, the terms, the factor and the working residual. Its last entry is left alone."""
    scratch = chunk.scratch
    n_slopes = regression[r.N_TERMS] + regression[r.HAS_FACTOR]
    size = regression[r.ROOM] + 3
    first = regression[r.SLOT] + place.N_FIXED_SUMS + regression[r.ROOM] + predictor * size * (size + 1) // 2
    _add_row(chunk, regression, np.int64(_WEIGHT), np.int64(0), sums, first)
    _add_row(chunk, regression, np.int64(_SCORE), n_slopes, sums, first + (size - 1) * size // 2)
    for slope in range(n_slopes):
        row, i = _variable(regression, slope)
        for step in range(chunk.size):
            at = step * LANES
            store(scratch, _WEIGHTED, at, load(scratch, row, at) * load(scratch, _WEIGHT, at))
        _add_row(chunk, regression, np.int64(_WEIGHTED), slope + 1, sums, first + i * (i + 1) // 2)


@routine
def _add_row(chunk: Chunk, regression: np.ndarray, weighted: int, n_slopes: int, sums: np.ndarray, slot: int) -> None:
    """The sums of a row of the scratch array: alone, and times each of the first few terms."""
    scratch = chunk.scratch
    alone = fill(0.0)
    for step in range(chunk.size):
        alone += load(scratch, weighted, step * LANES)
    sums[slot] += total(alone)
    for slope in range(n_slopes):
        row, j = _variable(regression, slope)
        products = fill(0.0)
        for step in range(chunk.size):
            products = multiply_add(load(scratch, weighted, step * LANES), load(scratch, row, step * LANES), products)
        sums[slot + j] += total(products)
