"""A regression's estimates from its settled statistics, and how well any parameters fit those."""

import numpy as np
from scipy.special import xlogy

from mmlseq.base import regression as place
from mmlseq.families.rates import outlier_rate
from mmlseq.families.regression.least_squares import Moments, diagonal, solve_among, times
from mmlseq.families.regression.shape import DISPERSION, OFFSET, SHAPE, Parameters, Shape, Statistics

_NO_ROWS = 1e-9


def estimate(shape: Shape, statistics: Statistics, shared: np.ndarray | None = None) -> Parameters:
    """Shared slopes keep the values that the pass used, unless new ones are given."""
    link = shape.link
    n = statistics.n
    moments = statistics.moments
    empty = n < _NO_ROWS
    used = _slopes_used(statistics)
    slopes = (used if shared is None else shared) * shape.shared_slopes
    scatter = moments.scatter[..., :-1, :-1]
    cross = moments.scatter[..., :-1, -1] - times(scatter, slopes)
    ridge = _ridge(shape, used) * _unit_used(shape, statistics)[..., None, None]
    slopes = slopes + solve_among(shape.own_slopes, scatter, ridge, cross[..., None])[..., 0]
    # A factor with no loadings at all would never be found.
    slopes[..., -1] = np.where(empty[..., None], shape.used[..., None, -1] * _first_loadings(shape), slopes[..., -1])

    shares = moments.weight / moments.weight.sum(-1, keepdims=True)
    centres = np.where(empty[..., None], shape.middles, (shares[..., None] * moments.means[..., :-1]).sum(-2))
    centres[..., -1] = 0
    levels = moments.means[..., -1] + np.vecdot(slopes, centres[..., None, :] - moments.means[..., :-1])
    if shape.class_lags:
        centres[..., : shape.class_lags] = levels
    freedom = np.maximum(n - 1 - shape.own_slopes[..., 0, :].sum(-1), np.minimum(n, 1) + _NO_ROWS)
    deviance = np.where(empty, _first_deviance(shape), moments.residual_scatter(slopes).sum(-1) / freedom)
    tails = np.where(empty, link.usual_shape, statistics.sums[..., SHAPE] / (n + 1e-300))
    own = link.estimate(np.where(empty[..., None], _first_levels(shape), levels), deviance, n, tails)
    added = np.vecdot(slopes, times(scatter, slopes)).sum(-1) / moments.weight.sum(-1)
    level, dispersion, tails = link.parts(own)
    overall = shares if link.kind == place.SYMBOL else link.overall(level, dispersion, tails, np.abs(added))
    if shape.zeros:
        zero = (np.maximum(statistics.counts[..., 1:], 0) + 0.5) / (
            np.abs(statistics.counts).sum(-1, keepdims=True) + 1
        )
        own = np.concatenate([own, zero], axis=-1)
        overall = np.concatenate([overall, zero], axis=-1)
    return Parameters(own, overall, _rates(shape, statistics), centres, _spreads(shape, statistics, moments), slopes)


def estimate_shared(shape: Shape, statistics: Statistics, members: np.ndarray) -> Parameters:
    """With the slopes that are best for all the members together, each with its own level and other slopes."""
    moments = statistics.moments
    used = _slopes_used(statistics)
    unit = _unit_used(shape, statistics)[..., None, None]
    ridge = _ridge(shape, used)
    scatter = moments.scatter[..., :-1, :]
    left = scatter - scatter[..., :-1] @ solve_among(shape.own_slopes, scatter[..., :-1], ridge * unit, scatter)
    total = (left / unit[..., None] * members[..., None, None, None]).sum(1, keepdims=True)
    shared = solve_among(shape.shared_slopes, total[..., :-1], ridge.min(1, keepdims=True), total[..., -1:])[..., 0]
    # The rate of outliers is shared too.
    estimates = estimate(shape, statistics, shared)
    pooled = (statistics.sums * members[..., None]).sum(1, keepdims=True)
    estimates.rates[..., 0] = _outlier_rate(pooled) * shape.exceptions[..., 0]
    return estimates


def misfit(shape: Shape, parameters: Parameters, statistics: Statistics, with_zeros: bool = True) -> np.ndarray:
    """Exact at the parameters of the pass, and for normal values at any. Otherwise it is right to second order."""
    link = shape.link
    n = statistics.n
    sums = statistics.sums
    moments = statistics.moments
    levels, dispersion, tails = link.parts(parameters.own)
    centres = np.broadcast_to(parameters.centres[..., None, :], parameters.slopes.shape)
    gaps = shape.gaps(moments.means - np.concatenate([centres, levels[..., None]], axis=-1))
    offsets = link.gaps(gaps[..., -1] - np.vecdot(parameters.slopes, gaps[..., :-1]))
    if link.kind == place.SYMBOL:  # only the differences between the levels matter
        offsets -= np.vecdot(offsets, moments.weight)[..., None] / moments.weight.sum(-1, keepdims=True)
    deviance = (moments.residual_scatter(parameters.slopes) + moments.weight * offsets**2).sum(-1)
    nits = sums[..., OFFSET] + deviance / (2 * shape.unit(dispersion)) - n * link.log_normaliser(dispersion)
    if link.usual_shape:
        nits += n * link.shape_information(parameters.own) * (tails - sums[..., SHAPE] / (n + 1e-300)) ** 2 / 2
    if shape.exceptions.any():
        outliers, hold = np.moveaxis(parameters.rates, -1, 0)
        nits -= xlogy(sums[..., place.OUTLIERS], outliers + 1e-300) + n * np.log1p(-outliers)
        nits -= xlogy(sums[..., place.HELD], hold + 1e-300) + (
            sums[..., place.HOLDABLE] - sums[..., place.HELD]
        ) * np.log1p(-hold)
    if shape.zeros and with_zeros:
        zero = parameters.own[..., -1]
        nits -= statistics.counts[..., 0] * np.log(1 - zero + 1e-300) + statistics.counts[..., 1] * np.log(
            zero + 1e-300
        )
    return nits


def _slopes_used(statistics: Statistics) -> np.ndarray:
    return statistics.slopes / (statistics.n[..., None, None] + 1e-300)


def _unit_used(shape: Shape, statistics: Statistics) -> np.ndarray:
    return shape.unit((np.abs(statistics.sums[..., DISPERSION]) + 1e-250) / (statistics.n + 1e-250))


def _ridge(shape: Shape, slopes: np.ndarray) -> np.ndarray:
    """The precision of the normal prior that pulls as hard as the Cauchy one does at these slopes."""
    return 2 / (shape.scales**2 + slopes**2)


def _spreads(shape: Shape, statistics: Statistics, moments: Moments) -> np.ndarray:
    """Each term's sd in the class. Rows at which it is unknown added nothing to its scatter."""
    n = statistics.n[..., None]
    known = np.maximum(n - np.concatenate([statistics.unknown, 0 * n], axis=-1), 0)
    scatter = np.abs(diagonal(moments.scatter)[..., :-1].sum(-2)) / moments.weight.sum(-1)[..., None] * n
    # A class with next to no rows is given the spread of them all.
    return np.sqrt((scatter + 0.1 * shape.spreads**2) / (known + 0.1)) * shape.used


def _rates(shape: Shape, statistics: Statistics) -> np.ndarray:
    sums = np.maximum(statistics.sums, 0)
    hold = (sums[..., place.HELD] + 0.5) / (np.maximum(sums[..., place.HOLDABLE], sums[..., place.HELD]) + 1)
    return np.stack([_outlier_rate(sums), hold], axis=-1) * shape.exceptions


def _outlier_rate(sums: np.ndarray) -> np.ndarray:
    return outlier_rate(sums[..., place.OUTLIERS], sums[..., place.OUTLIERS] + sums[..., place.ORDINARY])


# A class with no rows is a broad one in the middle of the data, from which re-estimation can start.


def _first_levels(shape: Shape) -> np.ndarray:
    link = shape.link
    if link.kind == place.COUNT:
        return np.log(shape.base.prior_mean)[..., None]
    if link.kind in (place.SYMBOL, place.VON_MISES):
        return np.zeros(link.n_predictors)
    return shape.response_middles[..., None]


def _first_deviance(shape: Shape) -> np.ndarray:
    return shape.response_spreads**2


def _first_loadings(shape: Shape) -> np.ndarray:
    """For symbols they must differ between the levels."""
    signs = np.linspace(-1, 1, shape.n_predictors) if shape.n_predictors > 1 else 1
    return shape.scales[..., -1] * signs
