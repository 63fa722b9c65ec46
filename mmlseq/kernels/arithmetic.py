"""Elementary functions and matrix products on vectors."""

import math

import numpy as np

from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.vectors import (
    HALF,
    Vector,
    add_bits,
    and_bits,
    broadcast,
    fill,
    fill_half,
    load,
    load_half,
    multiply_add,
    shift_left,
    shift_right,
    store,
    total,
    where_above,
)

_LN2 = math.log(2)
_LN2_REST = 2.3190468138462996e-17
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_ONE_BITS, _ROOT_HALF_BITS, _TWO_52_BITS = np.array([1, math.sqrt(0.5), 2.0**52]).view(np.int64).tolist()


@inlined
def exp(x: Vector) -> Vector:
    """For x from -700 to 700. The C library's version takes one number at a time."""
    rounded = multiply_add(x, fill(1 / _LN2), fill(_ROUNDER))
    twos = rounded - fill(_ROUNDER)
    rest = multiply_add(twos, fill(-_LN2_REST), multiply_add(twos, fill(-_LN2), x))
    series = fill(_EXP_SERIES[0])
    for coefficient in _EXP_SERIES[1:]:
        series = multiply_add(series, rest, fill(coefficient))
    return series * shift_left(rounded, 52)


@inlined
def log(x: Vector) -> Vector:
    """For positive, normal x."""
    shifted = add_bits(x, _ONE_BITS - _ROOT_HALF_BITS)
    twos = add_bits(shift_right(shifted, 52), _TWO_52_BITS) - fill(2.0**52 + 1023)
    near_one = add_bits(and_bits(shifted, 2**52 - 1), _ROOT_HALF_BITS)
    ratio = (near_one - fill(1.0)) / (near_one + fill(1.0))
    series = fill(_ATANH_SERIES[0])
    for coefficient in _ATANH_SERIES[1:]:
        series = multiply_add(series, ratio * ratio, fill(coefficient))
    return multiply_add(twos, fill(_LN2), series * ratio)


@inlined
def larger(a: Vector, b: Vector) -> Vector:
    return where_above(a, b, a, b)


@inlined
def transform(matrix: np.ndarray, source: np.ndarray, s: int, target: np.ndarray, t: int, scale: Vector) -> None:
    """``target[t] = scale * (matrix @ source[s])``, where the last axis of source and target is the lane."""
    n_rows, n_columns = matrix.shape
    row = 0
    while row + 4 <= n_rows:  # four sums at once hide the latency of each
        a = b = c = d = fill(0.0)
        for column in range(n_columns):
            x = load(source, s, column)
            a = multiply_add(broadcast(matrix, row, column), x, a)
            b = multiply_add(broadcast(matrix, row + 1, column), x, b)
            c = multiply_add(broadcast(matrix, row + 2, column), x, c)
            d = multiply_add(broadcast(matrix, row + 3, column), x, d)
        store(target, t, row, a * scale)
        store(target, t, row + 1, b * scale)
        store(target, t, row + 2, c * scale)
        store(target, t, row + 3, d * scale)
        row += 4
    while row < n_rows:
        a = fill(0.0)
        for column in range(n_columns):
            a = multiply_add(broadcast(matrix, row, column), load(source, s, column), a)
        store(target, t, row, a * scale)
        row += 1


@routine
def add_products(left: np.ndarray, right: np.ndarray, length: int, sums: np.ndarray) -> None:
    """``sums += left[:, :length] @ right[:, :length].T``, in tiles of four rows by two."""
    n_left, n_right = sums.shape
    for i in range(0, n_left, 4):
        i1, i2, i3 = min(i + 1, n_left - 1), min(i + 2, n_left - 1), min(i + 3, n_left - 1)
        for j in range(0, n_right, 2):
            j1 = min(j + 1, n_right - 1)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = fill_half(0.0)
            for at in range(0, length, HALF):
                y0, y1 = load_half(right, j, at), load_half(right, j1, at)
                x = load_half(left, i, at)
                a0, a1 = multiply_add(x, y0, a0), multiply_add(x, y1, a1)
                x = load_half(left, i1, at)
                b0, b1 = multiply_add(x, y0, b0), multiply_add(x, y1, b1)
                x = load_half(left, i2, at)
                c0, c1 = multiply_add(x, y0, c0), multiply_add(x, y1, c1)
                x = load_half(left, i3, at)
                d0, d1 = multiply_add(x, y0, d0), multiply_add(x, y1, d1)
            _add_pair(sums, i, j, a0, a1)
            _add_pair(sums, i + 1, j, b0, b1)
            _add_pair(sums, i + 2, j, c0, c1)
            _add_pair(sums, i + 3, j, d0, d1)


@inlined
def _add_pair(sums: np.ndarray, i: int, j: int, first: Vector, second: Vector) -> None:
    if i < sums.shape[0]:
        sums[i, j] += total(first)
        if j + 1 < sums.shape[1]:
            sums[i, j + 1] += total(second)
