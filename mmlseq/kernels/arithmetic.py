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
# Taylor's series, economised by Chebyshev's polynomials to degree 10 within ln 2 / 2 of zero.
_EXP_SERIES = (
    2.7632652169579545e-07, 2.7640194893802356e-06, 2.480148544815057e-05, 0.00019841170236135905, 0.001388888895234707,
    0.008333333385695266, 0.041666666666487974, 0.16666666666554325, 0.5000000000000019, 1.0000000000000067, 1.0,
)  # fmt: skip
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_STIRLING = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_PI_REST = 1.2246467991473532e-16
_COSINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(22, -1, -2))
_SINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(23, 0, -2))
_ONE_BITS, _ROOT_HALF_BITS, _TWO_52_BITS = np.array([1, math.sqrt(0.5), 2.0**52]).view(np.int64).tolist()


@inlined
def polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    """The highest power comes first. Odd and even powers are summed apart, so that neither waits for the other."""
    square = x * x
    high = fill(coefficients[0])
    low = fill(coefficients[1])
    for coefficient in coefficients[2:]:
        high, low = low, multiply_add(high, square, fill(coefficient))
    return multiply_add(high, x, low)


@inlined
def exp(x: Vector) -> Vector:
    """For x from -700 to 700. The C library's version takes one number at a time."""
    rounded = multiply_add(x, fill(1 / _LN2), fill(_ROUNDER))
    twos = rounded - fill(_ROUNDER)
    rest = multiply_add(twos, fill(-_LN2_REST), multiply_add(twos, fill(-_LN2), x))
    return polynomial(_EXP_SERIES, rest) * shift_left(rounded, 52)


@inlined
def log(x: Vector) -> Vector:
    """For positive, normal x."""
    shifted = add_bits(x, _ONE_BITS - _ROOT_HALF_BITS)
    twos = add_bits(shift_right(shifted, 52), _TWO_52_BITS) - fill(2.0**52 + 1023)
    near_one = add_bits(and_bits(shifted, 2**52 - 1), _ROOT_HALF_BITS)
    ratio = (near_one - fill(1.0)) / (near_one + fill(1.0))
    return multiply_add(twos, fill(_LN2), polynomial(_ATANH_SERIES, ratio * ratio) * ratio)


@routine
def log_gamma(x: Vector) -> Vector:
    """Stirling's series at x + 8, stepped back down. Good to about 1e-12 for x from 1e-200 to 1e30."""
    product = x
    for _ in range(7):
        x += fill(1.0)
        product *= x
    x += fill(1.0)
    inverse = fill(1.0) / x
    series = polynomial(_STIRLING, inverse * inverse) * inverse
    return (x - fill(0.5)) * log(x) - x + fill(_HALF_LOG_TWO_PI) + series - log(product)


@inlined
def cosine_and_sine(x: Vector) -> tuple[Vector, Vector]:
    """Good to about 1e-15 for angles of a few turns."""
    half_turns = multiply_add(x, fill(1 / math.pi), fill(_ROUNDER))
    sign = fill(1.0) - shift_left(and_bits(add_bits(half_turns, 1), 1), 62)  # that bit alone is 2.0
    half_turns -= fill(_ROUNDER)
    rest = multiply_add(half_turns, fill(-_PI_REST), multiply_add(half_turns, fill(-math.pi), x))
    return polynomial(_COSINE_SERIES, rest * rest) * sign, polynomial(_SINE_SERIES, rest * rest) * rest * sign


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
        i1 = min(i + 1, n_left - 1)
        i2 = min(i + 2, n_left - 1)
        i3 = min(i + 3, n_left - 1)
        for j in range(0, n_right, 2):
            j1 = min(j + 1, n_right - 1)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = fill_half(0.0)
            for at in range(0, length, HALF):
                y0 = load_half(right, j, at)
                y1 = load_half(right, j1, at)
                x = load_half(left, i, at)
                a0 = multiply_add(x, y0, a0)
                a1 = multiply_add(x, y1, a1)
                x = load_half(left, i1, at)
                b0 = multiply_add(x, y0, b0)
                b1 = multiply_add(x, y1, b1)
                x = load_half(left, i2, at)
                c0 = multiply_add(x, y0, c0)
                c1 = multiply_add(x, y1, c1)
                x = load_half(left, i3, at)
                d0 = multiply_add(x, y0, d0)
                d1 = multiply_add(x, y1, d1)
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
