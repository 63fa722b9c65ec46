"""What it costs to state a regression's parameters."""

import math

import numpy as np

from mmlseq.base import regression as place
from mmlseq.base.coding import multistate_cost
from mmlseq.families.rates import outlier_rate_cost
from mmlseq.families.regression.least_squares import Moments, slope_cost
from mmlseq.families.regression.shape import LEVEL_WEIGHT, Parameters, Shape, Statistics

_CUT_COST = math.log(8)  # for where another column's circle is cut, to the nearest eighth of a turn
_LOG_SPREAD_RANGE = 12.0  # within which the log of a stand-in's sd is stated


def base_statistics(shape: Shape, parameters: Parameters, statistics: Statistics) -> np.ndarray:
    """Those of the plain family that would say as much about its parameters."""
    counts = np.zeros((*statistics.n.shape, shape.base.n_slots))
    counts[..., 0] = statistics.n
    if shape.zeros:
        counts[..., -1] = statistics.counts[..., 1]
    if shape.link.kind == place.SYMBOL:
        counts[..., 1:] = statistics.n[..., None] * parameters.overall
    return counts


def beyond_base(shape: Shape, parameters: Parameters, statistics: Statistics, certainty: np.ndarray) -> np.ndarray:
    """A class's nits for all but the plain family's parameters and those that the classes share."""
    moments = statistics.moments
    unit = shape.unit(shape.link.parts(parameters.own)[1])
    information = _information(moments, certainty / unit)
    nits = _free_share(shape) * slope_cost(shape.own_slopes, information, parameters.slopes, shape.scales).sum(-1)
    sizes = np.abs(parameters.slopes).max(-2)
    nits += _level_cost(shape, sizes, statistics, moments) + _stand_in_cost(shape, parameters, sizes, statistics, unit)
    nits += _CUT_COST * (shape.wraps & ~shape.lagged).sum(-1)
    if shape.exceptions[..., 1].any():
        held = np.maximum(statistics.sums[..., place.HELD], 0)
        counts = np.stack([held, np.maximum(statistics.sums[..., place.HOLDABLE] - held, 0)], axis=-1)
        chances = (counts + 0.5) / (counts.sum(-1, keepdims=True) + 1)
        nits += multistate_cost(counts, np.ones(2), chances, certainty) * shape.exceptions[..., 1]
    return nits


def shared_cost(
    shape: Shape, parameters: Parameters, statistics: Statistics, certainty: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """(models, attributes) nits for the slopes and the rate of outliers that the members share."""
    unit = shape.unit(shape.link.parts(parameters.own)[1])
    information = _information(statistics.moments, certainty * members / unit).sum(1)
    n_members = np.maximum(members.sum(1), 1)
    slopes = (parameters.slopes * members[..., None, None]).sum(1) / n_members[..., None, None]
    nits = _free_share(shape) * slope_cost(shape.shared_slopes, information, slopes, shape.scales).sum(-1)
    if shape.exceptions[..., 0].any():
        rate = (parameters.rates[..., 0] * members).sum(1) / n_members
        nits += outlier_rate_cost(rate, (statistics.n * members).sum(1)) * shape.exceptions[..., 0]
    return nits * members.any(1)


def _information(moments: Moments, precision: np.ndarray) -> np.ndarray:
    return moments.scatter[..., :-1, :-1] * precision[..., None, None, None]


def _free_share(shape: Shape) -> float:
    """Only the differences between a symbol's slopes matter, so one level's need not be stated."""
    return 1 - 1 / shape.n_predictors if shape.link.kind == place.SYMBOL else 1.0


def _level_cost(shape: Shape, sizes: np.ndarray, statistics: Statistics, moments: Moments) -> np.ndarray:
    """The receiver does not know the class's centres, so it is sent an intercept, whose range the slopes widen."""
    if shape.link.kind == place.VON_MISES:
        return np.zeros(sizes.shape[:-1])
    widening = np.vecdot(sizes * ~(shape.lagged & bool(shape.class_lags)), shape.ranges) / shape.link.range
    nits = max(shape.n_predictors - 1, 1) * np.log1p(widening)
    if shape.class_lags:  # a level that switches is known less well than an intercept, unless the slope is negative
        weight = moments.weight[..., 0]
        nits += 0.5 * np.log((np.abs(statistics.sums[..., LEVEL_WEIGHT]) + 1) / (weight + 1))
    return nits


def _stand_in_cost(
    shape: Shape, parameters: Parameters, sizes: np.ndarray, statistics: Statistics, unit: np.ndarray
) -> np.ndarray:
    """A term's centre and spread matter only where it is unknown, and are stated as well as those rows warrant."""
    unknown = np.maximum(statistics.unknown, 0)
    added = (sizes * parameters.spreads)[..., :-1] ** 2
    variance = unit[..., None] + added
    of_centre = unknown * (sizes * shape.ranges)[..., :-1] ** 2 / variance / 12
    of_spread = unknown * 2 * (added / variance * _LOG_SPREAD_RANGE) ** 2 / 12
    cells = np.concatenate([of_centre, of_spread], axis=-1)
    return 0.5 * (np.log1p(cells) + cells / (1 + cells)).sum(-1)
