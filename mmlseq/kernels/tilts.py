"""Starts and transitions that covariates tilt: each row's own probabilities, and the sums that estimate the slopes.

A probability is multiplied by the exponential of a linear function of the row's terms, and its row is then normalised.
The starts are one more row of the transitions, which no state leaves.
"""

from typing import NamedTuple

import numpy as np

from mmlseq.kernels.arithmetic import add_products, exp, larger, log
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
_CHUNK_WIDTH = (CHUNK + 1) * LANES


class Tilting(NamedTuple):
    """The starts or the transitions of all the models. The arrays are empty if covariates do not act on them."""

    slopes: np.ndarray  # (models, states left, states entered, 1 + terms): an intercept comes first
    events: np.ndarray  # (jobs, states left, states entered): the expected number
    scores: np.ndarray  # (jobs, states left, states entered, 1 + terms)
    information: np.ndarray  # (jobs, states left, states entered, pairs): the upper triangle, by rows


class TiltSpace(NamedTuple):
    steps: np.ndarray  # (steps, states², LANES): the probabilities of the step out of each row
    starts: np.ndarray  # (steps, states, LANES)
    # A row runs through the lanes of each step of a chunk in turn.
    products: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    spare: np.ndarray


@inlined
def _sizes(n_steps: int, n: int, step_width: int, start_width: int) -> tuple[int, int, int]:
    """Numbers for the steps and for the starts, and rows for the chunks."""
    width = max(step_width, start_width)
    of_steps = n_steps * (n * n | 1) * LANES * (step_width > 0)
    of_starts = n_steps * (n | 1) * LANES * (start_width > 0)
    return of_steps, of_starts, (width * (width + 1) // 2 + 2 * n + 2) * (width > 0)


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
    return TiltSpace(
        own[:of_steps].reshape((n_steps * (step_width > 0), n * n | 1, LANES)),
        own[of_steps : of_steps + of_starts].reshape((n_steps * (start_width > 0), n | 1, LANES)),
        chunks[2 * n + 2 :],
        chunks[:n],
        chunks[n : 2 * n],
        chunks[2 * n : 2 * n + 2],
    )


@inlined
def _logit(terms: np.ndarray, step: int, column: int, slopes: np.ndarray, j: int) -> Vector:
    logit = broadcast(slopes, j, 0)
    for term in range(1, slopes.shape[1]):
        logit = multiply_add(broadcast(slopes, j, term), load(terms, step, column + term - 1), logit)
    return where_above(logit, fill(MOST_TILT), fill(MOST_TILT), larger(logit, fill(-MOST_TILT)))


@routine
def tilt_steps(terms: np.ndarray, n_steps: int, transitions: np.ndarray, slopes: np.ndarray, steps: np.ndarray) -> None:
    """Staying is never tilted."""
    n = len(transitions)
    for step in range(n_steps):
        for i in range(n):
            own = slopes[i]
            mass = fill(0.0)
            for j in range(n):
                chance = broadcast(transitions, i, j)
                if i != j and transitions[i, j] > 0:
                    chance *= exp(_logit(terms, step, 0, own, j))
                store(steps, step, i * n + j, chance)
                mass += chance
            scale = fill(1.0) / mass
            for cell in range(i * n, i * n + n):
                store(steps, step, cell, larger(load(steps, step, cell) * scale, fill(FLOOR)))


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
    """As `transform` from ``source[0]``, with a matrix for each lane."""
    down = 1 if forward else n
    along = n if forward else 1
    for row in range(0, n, 2):  # two sums at once hide the latency of each
        other = min(row + 1, n - 1)
        a = b = fill(0.0)
        for column in range(n):
            x = load(source, 0, column)
            a = multiply_add(load(steps, at, row * down + column * along), x, a)
            b = multiply_add(load(steps, at, other * down + column * along), x, b)
        store(target, t, row, a * scale)
        store(target, t, other, b * scale)


@routine
def _multiply_terms(terms: np.ndarray, size: int, column: int, width: int, products: np.ndarray) -> None:
    """Each pair of 1 and the terms. The pairs with 1 come first, and are the terms themselves."""
    for step in range(size):
        pair = 0
        for a in range(width):
            left = load(terms, step, column + a - 1) if a else fill(1.0)
            for b in range(a, width):
                store(products, pair, step * LANES, left * load(terms, step, column + b - 1) if b else left)
                pair += 1


@inlined
def _note_cell(space: TiltSpace, j: int, at: int, seen: Vector, chance: Vector) -> None:
    """``spare`` has the mass that could take the step, and its chance of staying.

    The weight bounds the row of the multinomial's curvature, so that each cell's slopes can be estimated by themselves.
    """
    expected = load(space.spare, 0, at) * chance
    store(space.residuals, j, at, seen - expected)
    store(space.weights, j, at, expected * (fill(2.0) - chance - chance - load(space.spare, 1, at)))


@routine
def tally_steps(
    lanes: Lanes,
    first: int,
    size: int,
    per_class: int,
    steps: np.ndarray,
    leaving: np.ndarray,
    arriving: np.ndarray,
    space: TiltSpace,
    tilting: Tilting,
    place: int,
) -> None:
    """A chunk's sums. A step's posterior is its probability times ``leaving`` and ``arriving``."""
    n = len(leaving)
    _multiply_terms(lanes.drivers[first:], size, np.int64(0), tilting.slopes.shape[3], space.products)
    for i in range(n):
        own = i - i % per_class
        for step in range(size):
            onward = staying = fill(0.0)
            for j in range(n):
                onward = multiply_add(load(steps, step, i * n + j), load(arriving, j, step * LANES), onward)
            for j in range(own, own + per_class):
                staying += load(steps, step, i * n + j)
            store(space.spare, 0, step * LANES, onward * load(leaving, i, step * LANES))
            store(space.spare, 1, step * LANES, staying)
        for j in range(n):
            events = fill(0.0)
            for step in range(size):
                chance = load(steps, step, i * n + j)
                seen = load(leaving, i, step * LANES) * load(arriving, j, step * LANES) * chance
                _note_cell(space, j, step * LANES, seen, chance)
                events += seen
            tilting.events[place, i, j] += total(events)
        add_products(space.residuals, space.products, size * LANES, tilting.scores[place, i])
        add_products(space.weights, space.products, size * LANES, tilting.information[place, i])


@routine
def tally_starts(
    lanes: Lanes,
    first: int,
    size: int,
    markov: bool,
    starts: np.ndarray,
    memberships: np.ndarray,
    space: TiltSpace,
    tilting: Tilting,
    place: int,
) -> None:
    width = tilting.slopes.shape[3]
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    _multiply_terms(lanes.drivers[first:], size, lanes.drivers.shape[1] + 1 - width, width, space.products)
    for step in range(size):
        starting = load_flags(lanes.restarts, first + step) if markov else fill(1.0)
        store(space.spare, 0, step * LANES, starting * load(weights, first + step, 0))
        store(space.spare, 1, step * LANES, fill(0.0))
    for k in range(len(memberships)):
        events = fill(0.0)
        for step in range(size):
            seen = load(space.spare, 0, step * LANES) * load(memberships, k, step * LANES)
            _note_cell(space, k, step * LANES, seen, load(starts, step, k))
            events += seen
        tilting.events[place, 0, k] += total(events)
    add_products(space.residuals, space.products, size * LANES, tilting.scores[place, 0])
    add_products(space.weights, space.products, size * LANES, tilting.information[place, 0])
