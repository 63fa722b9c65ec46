"""Attributes that regress on their inputs: each class's density of a chunk of rows.

The hidden factor is integrated out exactly for normal attributes. The others are then summed over a grid of its
values, laid over what the normal ones say of it. Either way the probabilities of all possible rows add up to 1.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlseq.base import regression as place
from mmlseq.kernels.arithmetic import larger
from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.densities import bounded_exp, log_kernel, log_normaliser, log_of
from mmlseq.kernels.vectors import LANES, Vector, fill, load, multiply_add, store, total, where_above

# The columns of a table of regressions. FIRST_ROW is its first in ``Chunk.scratch``.
KIND, N_TERMS, ROOM, N_PREDICTORS, HAS_FACTOR, HAS_EXCEPTIONS, ON_GRID, FIRST_COLUMN, SLOT, FIRST_ROW = range(10)
N_FIELDS = 10

GRID = np.linspace(-3.5, 3.5, 29)
GRID_WEIGHTS = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()
N_NODES = len(GRID)
_COARSE_MASS = float(GRID_WEIGHTS[::2].sum())

# The first rows of the scratch array. Each regression's follow: its dispersions, its predictors and its terms.
TOTAL, LOGS, ORDINARY, OUTLYING, HELD, FACTOR, MEAN, VARIANCE, WEIGHTS, FIRST_NODE = range(10)
N_SHARED_ROWS = FIRST_NODE + N_NODES

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number


class Chunk(NamedTuple):
    """Some consecutive steps, and one class."""

    columns: np.ndarray  # (steps, columns, LANES), beginning with the chunk's first step
    size: int
    coefficients: np.ndarray  # (slots,)
    scratch: np.ndarray  # (rows, steps times LANES)


@inlined
def level_slot(regression: np.ndarray, predictor: int) -> int:
    """Where a predictor's level is among the coefficients. Its slopes follow."""
    first = regression[SLOT] + place.N_FIXED_COEFFICIENTS + 3 * regression[ROOM]
    return first + predictor * (regression[ROOM] + 2)


@inlined
def loading(regression: np.ndarray, coefficients: np.ndarray, predictor: int) -> float:
    return coefficients[level_slot(regression, predictor) + regression[ROOM] + 1]


@inlined
def term_row(regression: np.ndarray, term: int) -> int:
    return regression[FIRST_ROW] + 1 + regression[N_PREDICTORS] + term


@routine
def set_row(chunk: Chunk, row: int, value: float) -> None:
    for step in range(chunk.size):
        store(chunk.scratch, row, step * LANES, fill(value))


@routine
def _centre_terms(chunk: Chunk, regression: np.ndarray) -> None:
    """Write each term less the class's centre for it, and the dispersion, which grows with any doubt of the terms."""
    columns, size, coefficients, scratch = chunk
    slot = regression[SLOT]
    usual = coefficients[slot + place.DISPERSION]
    set_row(chunk, regression[FIRST_ROW], usual)
    for term in range(regression[N_TERMS]):
        column = regression[FIRST_COLUMN] + place.N_FIXED_COLUMNS + term
        own = slot + place.N_FIXED_COEFFICIENTS + 3 * term
        slope = coefficients[level_slot(regression, 0) + 1 + term]
        if_unknown = fill((slope * coefficients[own + place.SPREAD]) ** 2)
        if_stale = fill(min(slope * slope, 1.0) * usual)
        for step in range(size):
            at = step * LANES
            value = load(columns, step, column) - fill(coefficients[own + place.CENTRE])
            if coefficients[own + place.WRAPS]:
                turns = multiply_add(value, fill(0.5 / math.pi), fill(_ROUNDER)) - fill(_ROUNDER)
                value = multiply_add(turns, fill(-2 * math.pi), value)
            doubt = load(columns, step, column + regression[N_TERMS])
            store(scratch, term_row(regression, term), at, where_above(fill(0.0), doubt, fill(0.0), value))
            added = where_above(fill(0.0), doubt, if_unknown, doubt * if_stale)
            store(scratch, regression[FIRST_ROW], at, load(scratch, regression[FIRST_ROW], at) + added)


@routine
def _predict(chunk: Chunk, regression: np.ndarray) -> None:
    """Write the predictors, without the factor."""
    _centre_terms(chunk, regression)
    for predictor in range(regression[N_PREDICTORS]):
        level = level_slot(regression, predictor)
        for step in range(chunk.size):
            value = fill(chunk.coefficients[level])
            for term in range(regression[N_TERMS]):
                centred = load(chunk.scratch, term_row(regression, term), step * LANES)
                value = multiply_add(fill(chunk.coefficients[level + 1 + term]), centred, value)
            store(chunk.scratch, regression[FIRST_ROW] + 1 + predictor, step * LANES, value)


@inlined
def predictor_at(chunk: Chunk, regression: np.ndarray, predictor: int, step: int) -> Vector:
    """With the factor at its present value."""
    rest = load(chunk.scratch, regression[FIRST_ROW] + 1 + predictor, step * LANES)
    factor = load(chunk.scratch, FACTOR, step * LANES)
    return multiply_add(fill(loading(regression, chunk.coefficients, predictor)), factor, rest)


@inlined
def response_at(chunk: Chunk, regression: np.ndarray, step: int) -> tuple[Vector, Vector]:
    """And its rounding."""
    first = regression[FIRST_COLUMN]
    averaged = fill(chunk.coefficients[regression[SLOT] + place.AVERAGED])
    shift = load(chunk.columns, step, first + place.SHIFT)
    response = multiply_add(averaged, shift, load(chunk.columns, step, first + place.RESPONSE))
    return response, averaged * load(chunk.columns, step, first + place.ROUNDING)


@routine
def _log_numbers(chunk: Chunk, regression: np.ndarray) -> None:
    kind = regression[KIND]
    freedom = chunk.coefficients[regression[SLOT] + place.SHAPE]
    usual = log_normaliser(kind, fill(chunk.coefficients[regression[SLOT] + place.DISPERSION]), freedom)
    for step in range(chunk.size):
        dispersion = load(chunk.scratch, regression[FIRST_ROW], step * LANES)
        doubtful = total(load(chunk.columns, step, regression[FIRST_COLUMN] + place.DOUBTFUL)) > 0
        normaliser = log_normaliser(kind, dispersion, freedom) if doubtful else usual
        response, rounding = response_at(chunk, regression, step)
        kernel = log_kernel(kind, response, predictor_at(chunk, regression, 0, step), rounding, dispersion, freedom)
        store(chunk.scratch, LOGS, step * LANES, normaliser + kernel)


@routine
def _log_symbols(chunk: Chunk, regression: np.ndarray) -> None:
    """Softmax. The log of its normaliser takes the place of the dispersion."""
    for step in range(chunk.size):
        symbol = load(chunk.columns, step, regression[FIRST_COLUMN] + place.RESPONSE)
        mass = own = fill(0.0)
        for level in range(regression[N_PREDICTORS]):
            logit = predictor_at(chunk, regression, level, step)
            mass += bounded_exp(logit)
            own = where_above(symbol, fill(level - 0.5), logit, own)
        normaliser = log_of(mass)
        store(chunk.scratch, regression[FIRST_ROW], step * LANES, normaliser)
        store(chunk.scratch, LOGS, step * LANES, own - normaliser)


@routine
def exp_or_zero(x: Vector) -> Vector:
    """For x up to 0. A weight too small to matter must not multiply the square of a fill value."""
    return where_above(x, fill(-100.0), bounded_exp(x), fill(0.0))


@routine
def add_log_densities(chunk: Chunk, regression: np.ndarray, row: int) -> None:
    """Add an attribute's to a row of the scratch array. They are left in LOGS too.

    ORDINARY, OUTLYING and HELD get the probability that each value is such.
    """
    columns, size, coefficients, scratch = chunk
    first = regression[FIRST_COLUMN]
    if regression[KIND] == place.SYMBOL:
        _log_symbols(chunk, regression)
    else:
        _log_numbers(chunk, regression)
    outlier_rate = fill(coefficients[regression[SLOT] + place.OUTLIER_RATE])
    for step in range(size):
        at = step * LANES
        present = load(columns, step, first + place.PRESENT)
        logs = load(scratch, LOGS, at)
        store(scratch, ORDINARY, at, present)
        if regression[HAS_EXCEPTIONS]:
            hold_rate = fill(coefficients[regression[SLOT] + place.HOLD_RATE])
            hold_rate *= load(columns, step, first + place.MAY_HOLD)
            broad = where_above(outlier_rate, fill(0.0), load(columns, step, first + place.LOG_BROAD), logs)
            same = where_above(hold_rate, fill(0.0), load(columns, step, first + place.LOG_HELD), logs)
            top = larger(logs, larger(broad, same))
            ordinary = (fill(1.0) - hold_rate) * (fill(1.0) - outlier_rate) * exp_or_zero(logs - top)
            outlying = (fill(1.0) - hold_rate) * outlier_rate * exp_or_zero(broad - top)
            held = hold_rate * exp_or_zero(same - top)
            mass = ordinary + outlying + held
            logs = top + log_of(mass)
            store(scratch, ORDINARY, at, present * ordinary / mass)
            store(scratch, OUTLYING, at, present * outlying / mass)
            store(scratch, HELD, at, present * held / mass)
        logs = where_above(present, fill(0.0), logs, fill(0.0))
        store(scratch, LOGS, at, logs)
        store(scratch, row, at, load(scratch, row, at) + logs)


@routine
def _add_evidence(chunk: Chunk, regression: np.ndarray) -> None:
    """What a normal attribute says of the factor. Until all have spoken, MEAN is a pull and VARIANCE a precision."""
    scratch = chunk.scratch
    slope = fill(loading(regression, chunk.coefficients, 0))
    for step in range(chunk.size):
        at = step * LANES
        present = load(chunk.columns, step, regression[FIRST_COLUMN] + place.PRESENT)
        weight = present * slope / load(scratch, regression[FIRST_ROW], at)
        residual = response_at(chunk, regression, step)[0] - load(scratch, regression[FIRST_ROW] + 1, at)
        store(scratch, MEAN, at, multiply_add(weight, residual, load(scratch, MEAN, at)))
        store(scratch, VARIANCE, at, multiply_add(weight, slope, load(scratch, VARIANCE, at)))


@routine
def _integrate_factor(chunk: Chunk) -> None:
    scratch = chunk.scratch
    for step in range(chunk.size):
        at = step * LANES
        pull = load(scratch, MEAN, at)
        precision = load(scratch, VARIANCE, at)
        gain = fill(0.5) * (pull * pull / precision - log_of(precision))
        store(scratch, TOTAL, at, load(scratch, TOTAL, at) + gain)
        store(scratch, MEAN, at, pull / precision)
        store(scratch, VARIANCE, at, fill(1.0) / precision)


@routine
def set_node(chunk: Chunk, node: int) -> None:
    """Give the factor one of the values of its grid."""
    for step in range(chunk.size):
        at = step * LANES
        sd = bounded_exp(fill(0.5) * log_of(load(chunk.scratch, VARIANCE, at)))
        store(chunk.scratch, FACTOR, at, multiply_add(sd, fill(GRID[node]), load(chunk.scratch, MEAN, at)))


@routine
def grid_stride(regressions: np.ndarray) -> int:
    """Counts and symbols say little of the factor, so every other node is enough for them."""
    stride = 2
    for number in range(len(regressions)):
        if regressions[number, ON_GRID] and regressions[number, KIND] < place.COUNT:
            stride = 1
    return stride


@routine
def _sum_over_grid(chunk: Chunk, regressions: np.ndarray) -> None:
    """Each node's row is left with its posterior probability."""
    scratch = chunk.scratch
    stride = grid_stride(regressions)
    for node in range(0, N_NODES, stride):
        set_node(chunk, node)
        set_row(chunk, FIRST_NODE + node, math.log(GRID_WEIGHTS[node] / (1.0 if stride == 1 else _COARSE_MASS)))
        for number in range(len(regressions)):
            if regressions[number, ON_GRID]:
                add_log_densities(chunk, regressions[number], FIRST_NODE + node)
    for step in range(chunk.size):
        at = step * LANES
        top = fill(-1e300)
        mass = fill(0.0)
        for row in range(FIRST_NODE, N_SHARED_ROWS, stride):
            top = larger(load(scratch, row, at), top)
        for row in range(FIRST_NODE, N_SHARED_ROWS, stride):
            store(scratch, row, at, exp_or_zero(load(scratch, row, at) - top))
            mass += load(scratch, row, at)
        for row in range(FIRST_NODE, N_SHARED_ROWS, stride):
            store(scratch, row, at, load(scratch, row, at) / mass)
        store(scratch, TOTAL, at, load(scratch, TOTAL, at) + top + log_of(mass))


@inlined
def any_have(regressions: np.ndarray, trait: int) -> bool:
    found = False
    for number in range(len(regressions)):
        found |= regressions[number, trait] != 0
    return found


@routine
def regress(chunk: Chunk, regressions: np.ndarray, densities_wanted: bool) -> None:
    """Write the predictors, what is known of the factor and, if it is wanted, the rows' log density to TOTAL."""
    for row in (TOTAL, FACTOR, MEAN):
        set_row(chunk, row, 0.0)
    set_row(chunk, VARIANCE, 1.0)
    for number in range(len(regressions)):
        regression = regressions[number]
        _predict(chunk, regression)
        if densities_wanted and not regression[ON_GRID]:
            add_log_densities(chunk, regression, np.int64(TOTAL))
        if regression[HAS_FACTOR] and not regression[ON_GRID]:
            _add_evidence(chunk, regression)
    if any_have(regressions, HAS_FACTOR):
        _integrate_factor(chunk)
    if any_have(regressions, ON_GRID):
        _sum_over_grid(chunk, regressions)
