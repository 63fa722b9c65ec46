"""Starts and transitions that covariates tilt: each row's own probabilities, and the sums that estimate the slopes.

A probability is multiplied by the exponential of a linear function of the row's terms, and its row is then normalised.
The starts are one more row of the transitions, which no state leaves.
"""

from typing import NamedTuple

import numpy as np

from mmlseq.kernels.arithmetic import exp, larger, log
from mmlseq.kernels.compiling import allocating, inlined, routine
from mmlseq.kernels.emissions import FLOOR
from mmlseq.kernels.lanes import CHUNK, Lanes
from mmlseq.kernels.vectors import (
    LANES,
    Vector,
    broadcast,
    fill,
    load,
    load_flags,
    multiply_add,
    store,
    total,
    where_above,
)

MOST_TILT = 40.0  # a logit moves no further than this, so that a possible step stays well above the floor
_STEPS_TOGETHER = 8
_CHUNK_WIDTH = (CHUNK + 1) * LANES


class Tilting(NamedTuple):
    """The starts or the transitions of all the models. The arrays are empty if covariates do not act on them."""

    slopes: np.ndarray  # (models, states left, states entered, 1 + terms): an intercept comes first
    events: np.ndarray  # (jobs, states left, states entered): the expected number
    scores: np.ndarray  # (jobs, states left, states entered, 1 + terms)
    information: np.ndarray  # (jobs, states left, states entered, pairs): the lower triangle, by rows


class TiltSpace(NamedTuple):
    # (steps, states * (states + 1), LANES): the weights of the step out of each row, then what normalises each state's
    steps: np.ndarray
    starts: np.ndarray  # (steps, states, LANES)
    # A row runs through the lanes of each step of a chunk in turn.
    terms: np.ndarray  # beginning with 1
    products: np.ndarray  # of each pair of those
    cell: np.ndarray


# The rows of ``TiltSpace.cell``. The first four are the same for every step out of a state.
_LEAVING, _EXPECTING, _SCALE, _MOVING, _RESIDUAL, _WEIGHT, _CELL_ROWS = range(7)


@inlined
def _sizes(n_steps: int, n: int, step_width: int, start_width: int) -> tuple[int, int, int]:
    """Numbers for the steps and for the starts, and rows for the chunks."""
    width = max(step_width, start_width)
    of_steps = n_steps * (n * (n + 1) + 1) * LANES * (step_width > 0)
    of_starts = n_steps * (n | 1) * LANES * (start_width > 0)
    return of_steps, of_starts, (_CELL_ROWS + width + width * (width + 1) // 2) * (width > 0)


def tilt_space_size(lane_length: int, n: int, step_width: int, start_width: int) -> int:
    of_steps, of_starts, n_chunks = _sizes.py_func(lane_length + 1, n, step_width, start_width)
    return of_steps + of_starts + n_chunks * _CHUNK_WIDTH + LANES


@allocating
def tilt_space_in(scratch: np.ndarray, n_steps: int, n: int, step_width: int, start_width: int) -> TiltSpace:
    """It takes the far end of the scratch memory."""
    of_steps, of_starts, n_chunks = _sizes(n_steps, n, step_width, start_width)
    first = (len(scratch) - of_steps - of_starts - n_chunks * _CHUNK_WIDTH) // LANES * LANES
    own = scratch[first:]
    chunks = own[of_steps + of_starts :][: n_chunks * _CHUNK_WIDTH].reshape((n_chunks, _CHUNK_WIDTH))
    first_product = _CELL_ROWS + max(step_width, start_width)
    return TiltSpace(
        own[:of_steps].reshape((n_steps * (step_width > 0), n * (n + 1) + 1, LANES)),
        own[of_steps : of_steps + of_starts].reshape((n_steps * (start_width > 0), n | 1, LANES)),
        chunks[_CELL_ROWS:first_product],
        chunks[first_product:],
        chunks[:_CELL_ROWS],
    )


@inlined
def _logit(terms: np.ndarray, step: int, column: int, slopes: np.ndarray, j: int) -> Vector:
    logit = multiply_add(broadcast(slopes, j, 1), load(terms, step, column), broadcast(slopes, j, 0))
    for term in range(2, slopes.shape[1]):
        logit = multiply_add(broadcast(slopes, j, term), load(terms, step, column + term - 1), logit)
    logit = larger(logit, fill(-MOST_TILT))
    return where_above(fill(MOST_TILT), logit, logit, fill(MOST_TILT))


@routine
def tilt_steps(terms: np.ndarray, n_steps: int, transitions: np.ndarray, slopes: np.ndarray, steps: np.ndarray) -> None:
    """Staying is never tilted. A few steps go together, so that their exponentials overlap."""
    n = len(transitions)
    for first in range(0, n_steps, _STEPS_TOGETHER):
        end = min(first + _STEPS_TOGETHER, n_steps)
        for i in range(n):
            own = slopes[i]
            for j in range(n):
                chance = fill(max(transitions[i, j], FLOOR))
                if i == j or transitions[i, j] == 0:
                    for step in range(first, end):
                        store(steps, step, i * n + j, chance)
                    continue
                for step in range(first, end):
                    store(steps, step, i * n + j, chance * exp(_logit(terms, step, 0, own, j)))
            for step in range(first, end):
                mass = fill(0.0)
                for cell in range(i * n, i * n + n):
                    mass += load(steps, step, cell)
                store(steps, step, n * n + i, fill(1.0) / mass)


@routine
def tilt_starts(
    lanes: Lanes,
    first: int,
    n_steps: int,
    markov: bool,
    initial: np.ndarray,
    slopes: np.ndarray,
    starts: np.ndarray,
    log_densities: np.ndarray,
) -> None:
    """The tilt of a first row goes into its densities, so the recursions need know nothing of it."""
    column = lanes.drivers.shape[1] + 1 - slopes.shape[1]
    for step in range(n_steps):
        starting = load_flags(lanes.restarts, first + step) if markov else fill(1.0)
        if total(starting) == 0:
            for k in range(len(initial)):
                store(starts, step, k, starting)
            continue
        mass = fill(0.0)
        for k in range(len(initial)):
            chance = fill(initial[k]) * exp(_logit(lanes.drivers, first + step, column, slopes, k))
            store(starts, step, k, chance)
            mass += chance
        log_mass = log(mass)
        for k in range(len(initial)):
            store(starts, step, k, load(starts, step, k) / mass)
            tilt = _logit(lanes.drivers, first + step, column, slopes, k) - log_mass
            store(log_densities, step, k, multiply_add(starting, tilt, load(log_densities, step, k)))


@inlined
def carry_tilted(
    steps: np.ndarray, at: int, n: int, forward: bool, source: np.ndarray, target: np.ndarray, t: int, scale: Vector
) -> None:
    """As `transform` from ``source[0]``, which it overwrites, with a matrix for each lane."""
    down = 1 if forward else n
    along = n if forward else 1
    for k in range(n * forward):
        store(source, 0, k, load(source, 0, k) * load(steps, at, n * n + k))
    for row in range(0, n, 2):  # two sums at once hide the latency of each
        other = min(row + 1, n - 1)
        a = b = fill(0.0)
        for column in range(n):
            x = load(source, 0, column)
            a = multiply_add(load(steps, at, row * down + column * along), x, a)
            b = multiply_add(load(steps, at, other * down + column * along), x, b)
        if not forward:
            a *= load(steps, at, n * n + row)
            b *= load(steps, at, n * n + other)
        store(target, t, row, a * scale)
        store(target, t, other, b * scale)


@routine
def _multiply_terms(drivers: np.ndarray, size: int, column: int, width: int, space: TiltSpace) -> None:
    for step in range(size):
        at = step * LANES
        pair = 0
        for a in range(width):
            term = load(drivers, step, column + a - 1) if a else fill(1.0)
            store(space.terms, a, at, term)
            for b in range(a + 1):
                store(space.products, pair, at, term * load(space.terms, b, at))
                pair += 1


@routine
def _tally_row(
    size: int,
    chances: np.ndarray,
    first: int,
    arriving: np.ndarray,
    space: TiltSpace,
    tilting: Tilting,
    job: int,
    i: int,
) -> None:
    """The steps out of a state, whose weights begin at ``chances[:, first]``. The first term's sums stay in registers.

    A cell's information bounds its row of the multinomial's curvature, so that its slopes can be estimated alone.
    """
    cell = space.cell
    for j in range(len(arriving)):
        events = residuals = scores = weights = moments = squares = fill(0.0)
        for step in range(size):
            at = step * LANES
            chance = load(chances, step, first + j)
            seen = chance * load(cell, _LEAVING, at) * load(arriving, j, at)
            expected = chance * load(cell, _EXPECTING, at)
            residual = seen - expected
            weight = expected * multiply_add(chance, load(cell, _SCALE, at), load(cell, _MOVING, at))
            store(cell, _RESIDUAL, at, residual)
            store(cell, _WEIGHT, at, weight)
            term = load(space.terms, 1, at)
            events += seen
            residuals += residual
            scores = multiply_add(residual, term, scores)
            weights += weight
            weight *= term
            moments += weight
            squares = multiply_add(weight, term, squares)
        tilting.events[job, i, j] += total(events)
        own = tilting.scores[job, i, j]
        own[0] += total(residuals)
        own[1] += total(scores)
        _add_further(cell, np.int64(_RESIDUAL), space.terms, size, np.int64(2), own)
        own = tilting.information[job, i, j]
        own[0] += total(weights)
        own[1] += total(moments)
        own[2] += total(squares)
        _add_further(cell, np.int64(_WEIGHT), space.products, size, np.int64(3), own)


@inlined
def _add_further(cell: np.ndarray, row: int, columns: np.ndarray, size: int, first: int, sums: np.ndarray) -> None:
    """``sums[first:] += columns[first:] @ cell[row]``, four at a time."""
    last = len(sums) - 1
    for k in range(first, len(sums), 4):
        a = b = c = d = fill(0.0)
        for at in range(0, size * LANES, LANES):
            x = load(cell, row, at)
            a = multiply_add(x, load(columns, k, at), a)
            b = multiply_add(x, load(columns, min(k + 1, last), at), b)
            c = multiply_add(x, load(columns, min(k + 2, last), at), c)
            d = multiply_add(x, load(columns, min(k + 3, last), at), d)
        sums[k] += total(a)
        sums[min(k + 1, last)] += total(b) * (k + 1 <= last)
        sums[min(k + 2, last)] += total(c) * (k + 2 <= last)
        sums[min(k + 3, last)] += total(d) * (k + 3 <= last)


@routine
def tally_steps(
    drivers: np.ndarray,
    size: int,
    per_class: int,
    steps: np.ndarray,
    restarts: np.ndarray,
    memberships: np.ndarray,
    leaving: np.ndarray,
    arriving: np.ndarray,
    space: TiltSpace,
    tilting: Tilting,
    job: int,
) -> None:
    """A chunk's sums. A step's posterior is its probability times ``leaving`` and ``arriving``."""
    n = len(leaving)
    _multiply_terms(drivers, size, np.int64(0), tilting.slopes.shape[3], space)
    for i in range(n):
        own = i * n + i - i % per_class
        for step in range(size):
            at = step * LANES
            scale = load(steps, step, n * n + i)
            staying = fill(0.0)
            for cell in range(own, own + per_class):
                staying += load(steps, step, cell)
            onward = load(memberships, i, at) * (fill(1.0) - load(restarts, step + 1, 0))
            _set_out(space.cell, at, load(leaving, i, at), onward, scale, staying)
        _tally_row(size, steps, i * n, arriving, space, tilting, job, i)


@inlined
def _set_out(cell: np.ndarray, at: int, leaving: Vector, mass: Vector, scale: Vector, staying: Vector) -> None:
    """A cell of probability p has information ``mass`` p (2 - 2p - the probability of staying)."""
    store(cell, _LEAVING, at, leaving * scale)
    store(cell, _EXPECTING, at, mass * scale)
    store(cell, _SCALE, at, fill(-2.0) * scale)
    store(cell, _MOVING, at, fill(2.0) - staying * scale)


@routine
def tally_starts(
    lanes: Lanes,
    first: int,
    size: int,
    markov: bool,
    starts: np.ndarray,
    memberships: np.ndarray,
    arriving: np.ndarray,
    space: TiltSpace,
    tilting: Tilting,
    job: int,
) -> None:
    """``arriving`` is overwritten."""
    width = tilting.slopes.shape[3]
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    _multiply_terms(lanes.drivers[first:], size, lanes.drivers.shape[1] + 1 - width, width, space)
    for step in range(size):
        at = step * LANES
        mass = load(weights, first + step, 0) * (load_flags(lanes.restarts, first + step) if markov else fill(1.0))
        _set_out(space.cell, at, mass, mass, fill(1.0), fill(0.0))
        for k in range(len(memberships)):
            store(arriving, k, at, load(memberships, k, at) / larger(load(starts, step, k), fill(1e-300)))
    _tally_row(size, starts, np.int64(0), arriving, space, tilting, job, np.int64(0))
