"""Products with a large transition matrix in single precision, which take half the time. Only a search may use them.

Whatever is too small to matter becomes 0, since the processor is slow with numbers near the end of their range.
"""

from typing import NamedTuple

import numpy as np

from mmlseq.kernels.compiling import allocating, inlined, routine
from mmlseq.kernels.lanes import CHUNK
from mmlseq.kernels.vectors import (
    LANES,
    WIDE,
    Vector,
    broadcast,
    fill,
    load,
    load_singles,
    load_wide,
    multiply_add,
    narrow,
    store,
    transpose,
    where_above,
    wide_zeros,
    widen,
)

FEWEST_STATES = 30  # below this the products are not most of a pass
_LEAST_TRANSITION = 1e-12
_NEGLIGIBLE = 1e-18


class Rough(NamedTuple):
    """Arrays of singles, which are empty if the pass is exact. States come in tiles, of which the last is padded."""

    into: np.ndarray  # (tiles, states left, WIDE states entered)
    out_of: np.ndarray  # (tiles, states entered, WIDE states left)
    arriving: np.ndarray  # (tiles, rows of a chunk, WIDE states)
    leaving: np.ndarray  # (half tiles, rows of a chunk, LANES states)
    by_state: np.ndarray  # (2, states, LANES)
    products: np.ndarray  # (1, LANES, WIDE)


@allocating
def room_for_rough(n: int) -> Rough:
    n_tiles = -(-n // WIDE)
    return Rough(
        np.zeros((n_tiles, n, WIDE), np.float32),
        np.zeros((n_tiles, n, WIDE), np.float32),
        np.zeros((n_tiles, CHUNK * LANES, WIDE), np.float32),
        np.zeros((2 * n_tiles, CHUNK * LANES, LANES), np.float32),
        np.zeros((2, n_tiles * WIDE, LANES), np.float32),
        np.zeros((1, LANES, WIDE), np.float32),
    )


@routine
def take_transitions(rough: Rough, transitions: np.ndarray) -> None:
    for i in range(rough.into.shape[1]):
        for j in range(rough.into.shape[1]):
            chance = max(transitions[i, j], _LEAST_TRANSITION)
            rough.into[j // WIDE, i, j % WIDE] = rough.out_of[i // WIDE, j, i % WIDE] = chance


@inlined
def _single(values: Vector) -> Vector:
    return narrow(where_above(values, fill(_NEGLIGIBLE), values, fill(0.0)))


@routine
def _multiply(left: np.ndarray, right: np.ndarray, length: int, products: np.ndarray) -> None:
    """``products[0] = left[:length].T @ right[:length]``, for a left that is LANES wide and a right that is WIDE."""
    a = b = c = d = e = f = g = h = wide_zeros()
    for at in range(length):
        x = load_wide(right, at, 0)
        a = multiply_add(broadcast(left, at, 0), x, a)
        b = multiply_add(broadcast(left, at, 1), x, b)
        c = multiply_add(broadcast(left, at, 2), x, c)
        d = multiply_add(broadcast(left, at, 3), x, d)
        e = multiply_add(broadcast(left, at, 4), x, e)
        f = multiply_add(broadcast(left, at, 5), x, f)
        g = multiply_add(broadcast(left, at, 6), x, g)
        h = multiply_add(broadcast(left, at, 7), x, h)
    store(products, 0, 0, a)
    store(products, 0, 1, b)
    store(products, 0, 2, c)
    store(products, 0, 3, d)
    store(products, 0, 4, e)
    store(products, 0, 5, f)
    store(products, 0, 6, g)
    store(products, 0, 7, h)


@routine
def carry_roughly(rough: Rough, forward: bool, source: np.ndarray, target: np.ndarray, t: int, scale: Vector) -> None:
    """As `transform` from ``source[0]``."""
    matrix = rough.into if forward else rough.out_of
    n = matrix.shape[1]
    for k in range(n):
        store(rough.by_state, 0, k, _single(load(source, 0, k) * scale))
    for tile in range(len(matrix)):
        _multiply(rough.by_state[0], matrix[tile], n, rough.products)
        for column in (0, LANES):
            transpose(rough.products, (0, 0, column), rough.by_state, (1, tile * WIDE + column, 0))
    for k in range(n):
        store(target, t, k, widen(load_singles(rough.by_state, 1, k)))


@routine
def count_roughly(rough: Rough, leaving: np.ndarray, arriving: np.ndarray, size: int, counts: np.ndarray) -> None:
    """As `add_products`. Each row's scale is first moved from one factor to the other, to keep both in range."""
    n = len(counts)
    by_state = rough.by_state
    for at in range(0, size * LANES, LANES):
        mass = fill(1e-300)
        for k in range(n):
            mass += load(arriving, k, at)
        scale = fill(1.0) / mass
        for k in range(n):
            store(by_state, 0, k, _single(load(leaving, k, at) * mass))
            store(by_state, 1, k, _single(load(arriving, k, at) * scale))
        for half in range(len(rough.leaving)):
            transpose(by_state, (0, half * LANES, 0), rough.leaving, (half, at, 0))
            transpose(by_state, (1, half * LANES, 0), rough.arriving, (half // 2, at, half % 2 * LANES))
    for first in range(0, n, LANES):
        for tile in range(len(rough.arriving)):
            _multiply(rough.leaving[first // LANES], rough.arriving[tile], size * LANES, rough.products)
            for i in range(min(LANES, n - first)):
                for j in range(min(WIDE, n - tile * WIDE)):
                    counts[np.uint64(first + i), np.uint64(tile * WIDE + j)] += rough.products[0, i, j]
