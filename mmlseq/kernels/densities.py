"""The densities of a regression, given its linear predictor, and what a step of Fisher scoring needs of each.

A *dispersion* is a variance, or the inverse of a gamma's shape, of an angle's kappa, or of a count's size.
``residual`` is the response less the predictor, and ``rounding`` is what averaging over the recording step adds.
"""

import math

from mmlseq.base.regression import GAMMA, NORMAL, STUDENT, VON_MISES
from mmlseq.kernels.arithmetic import cosine_and_sine, exp, larger, log, log_gamma, polynomial
from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.vectors import Vector, fill, total, where_above

_LOG_TWO_PI = math.log(2 * math.pi)
_LOG_STEP = 0.05  # of a dispersion, across which a derivative is taken
# Abramowitz and Stegun's 9.8.1 and 9.8.2, for I0 below and above 3.75. They are good to 2e-7.
_BESSEL_SMALL = (0.0045813, 0.0360768, 0.2659732, 1.2067492, 3.0899424, 3.5156229, 1.0)
_BESSEL_LARGE = (
    0.00392377, -0.01647633, 0.02635537, -0.02057706, 0.00916281, -0.00157565, 0.00225319, 0.01328592, 0.39894228,
)  # fmt: skip


@routine
def bounded_exp(x: Vector) -> Vector:
    return exp(larger(where_above(x, fill(300.0), fill(300.0), x), fill(-300.0)))


@routine
def log_of(x: Vector) -> Vector:
    """The same as ``log``, compiled once rather than at each use."""
    return log(x)


@routine
def _cosine_and_sine(x: Vector) -> tuple[Vector, Vector]:
    return cosine_and_sine(x)


@routine
def log_normaliser(kind: int, dispersion: Vector, freedom: float) -> Vector:
    """The part of the log density that does not depend on the value."""
    if kind == NORMAL:
        return fill(-0.5) * (log_of(dispersion) + fill(_LOG_TWO_PI))
    if kind == STUDENT:
        ratio = log_gamma(fill(freedom / 2 + 0.5)) - log_gamma(fill(freedom / 2))
        return ratio - fill(0.5) * log_of(dispersion * fill(math.pi * freedom))
    inverse = fill(1.0) / larger(dispersion, fill(1e-20))
    if kind == GAMMA:
        return inverse * (log_of(inverse) - fill(1.0)) - log_gamma(inverse)
    if kind == VON_MISES:
        ratio = inverse * fill(1 / 3.75)
        small = log_of(polynomial(_BESSEL_SMALL, ratio * ratio)) - inverse
        large = log_of(polynomial(_BESSEL_LARGE, fill(1.0) / larger(ratio, fill(1.0)))) - fill(0.5) * log_of(inverse)
        return fill(-_LOG_TWO_PI) - where_above(ratio, fill(1.0), large, small)
    return fill(0.0)


@inlined
def log_kernel(
    kind: int, response: Vector, predictor: Vector, rounding: Vector, dispersion: Vector, freedom: float
) -> Vector:
    """The rest of it."""
    residual = response - predictor
    if kind == NORMAL:
        return fill(-0.5) * (residual * residual + rounding) / dispersion
    if kind == STUDENT:
        distance = (residual * residual + rounding) / (dispersion * fill(freedom))
        return fill(-0.5 * (freedom + 1)) * log_of(fill(1.0) + distance)
    if kind == GAMMA:
        return (residual - bounded_exp(residual + rounding) + fill(1.0)) / dispersion
    if kind == VON_MISES:
        return ((fill(1.0) - rounding) * _cosine_and_sine(residual)[0] - fill(1.0)) / dispersion
    return _log_count(response, predictor, dispersion)


@routine
def _log_count(count: Vector, log_mean: Vector, dispersion: Vector) -> Vector:
    """Negative binomial, or Poisson where the dispersion is 0. The log of the count's factorial is left out."""
    mean = bounded_exp(log_mean)
    poisson = count * log_mean - mean
    if total(dispersion) == 0:
        return poisson
    size = fill(1.0) / larger(dispersion, fill(1e-7))
    ways = log_gamma(count + size) - log_gamma(size)
    mixed = ways + count * (log_mean - log_of(size + mean)) - size * log_of(fill(1.0) + mean / size)
    return where_above(dispersion, fill(0.0), mixed, poisson)


@routine
def scores(
    kind: int, response: Vector, predictor: Vector, rounding: Vector, dispersion: Vector, usual: float, freedom: float
) -> tuple[Vector, Vector, Vector, Vector]:
    """A row's weight, its weighted working residual, its deviance, and its score for the tails' shape.

    The first three are in units of the ``usual`` dispersion, so a row with doubtful inputs counts for less.
    """
    residual = response - predictor
    if kind in (NORMAL, STUDENT):
        square = residual * residual + rounding
        tail = fill(1.0) if kind == NORMAL else fill(freedom + 1) / (fill(freedom) + square / dispersion)
        weight = tail * fill(usual) / dispersion
        shape = fill(0.0) if kind == NORMAL else log_of(tail) - tail + fill(1.0)
        return weight, weight * residual, weight * square, shape
    if kind == GAMMA:
        weight = fill(usual) / dispersion
        excess = bounded_exp(residual + rounding) - fill(1.0)
        return weight, weight * excess, fill(2.0) * weight * (excess - residual), fill(0.0)
    if kind == VON_MISES:
        weight = fill(usual) / dispersion
        cosine, sine = _cosine_and_sine(residual)
        kept = fill(1.0) - rounding
        return weight, weight * kept * sine, fill(2.0) * weight * (fill(1.0) - kept * cosine), fill(0.0)
    mean = bounded_exp(predictor)
    damping = fill(1.0) / (fill(1.0) + dispersion * mean)
    shape = fill(0.0)
    if usual > 0:
        wider = _log_count(response, predictor, dispersion + fill(usual * math.expm1(_LOG_STEP)))
        narrower = _log_count(response, predictor, dispersion + fill(usual * math.expm1(-_LOG_STEP)))
        shape = (wider - narrower) * fill(0.5 / _LOG_STEP)
    return mean * damping, (response - mean) * damping, fill(0.0), shape
