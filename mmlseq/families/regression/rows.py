"""A regression's rows as its kernel takes them, and its distribution at given inputs."""

from typing import Any

import numpy as np

from mmlseq.base import regression as place
from mmlseq.base.regression import RegressionRows
from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.families.broad import log_broad, with_outliers
from mmlseq.families.inputs import Given, own_values
from mmlseq.families.marginals import WithExceptions
from mmlseq.families.negative_binomial import NegativeBinomial
from mmlseq.families.regression.shape import Shape
from mmlseq.families.scale import Scale

_IMPOSSIBLE = -1e300


def term_values(shape: Shape, inputs: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each term's values, which are NaN where unknown, and the rows by which they are out of date."""
    values = []
    ages = []
    at = 0
    for term in shape.terms:
        values.append(term.values(inputs[..., at]))
        ages.append(inputs[..., at + 1] if term.lag else np.zeros(inputs.shape[:-1]))
        at += len(term.inputs)
    return values, ages


def described(shape: Shape, values: Any) -> Any:
    """The attribute's own values, with those missing that a stated model takes as given."""
    own = own_values(values)
    if not shape.declared.conditional or not shape.terms:
        return own
    lacking = np.isnan(term_values(shape, values.inputs)[0]).any(0)
    return np.where(lacking, np.nan if own.dtype.kind == "f" else -1, own)


def regression_rows(shape: Shape, values: Any) -> RegressionRows:
    family = shape.declared
    own = described(shape, values)
    ordinary = np.where(own > 0, own, np.nan) if hasattr(family, "zeros") else own
    columns: list[Any] = [None] * place.N_FIXED_COLUMNS
    columns[place.RESPONSE : place.ROUNDING + 1] = shape.link.columns(ordinary)
    columns[place.PRESENT] = present = ~np.isnan(columns[place.RESPONSE])
    if family.outliers:
        columns[place.LOG_BROAD] = (
            log_broad(shape.base, ordinary) - shape.link.log_constant(own) + np.log(1 + shape.zeros)
        )
    if family.held:
        before = _holdable(shape, values.inputs)
        columns[place.MAY_HOLD] = present & ~np.isnan(before)
        # Whatever makes a density a probability is left out of the kernel, so a certain value must undo it.
        left_out = shape.base.log_constant(ordinary, True) + shape.link.log_constant(own)
        columns[place.LOG_HELD] = np.where(own == before, -left_out, _IMPOSSIBLE)
    terms, ages = term_values(shape, values.inputs) if isinstance(values, Given) else ([], [])
    doubts = [np.where(np.isnan(term), place.UNKNOWN, age) for term, age in zip(terms, ages, strict=True)]
    if doubts:
        columns[place.DOUBTFUL] = np.any(doubts, axis=0)
    exceptions = family.outliers or family.held
    sizes = len(terms), shape.room, shape.n_predictors
    return RegressionRows(shape.link.kind, *sizes, family.factor, exceptions, [*columns, *terms, *doubts])


def coefficients(shape: Shape, array: np.ndarray, averaged: bool) -> np.ndarray:
    parameters = shape.parameters(array)
    levels, dispersion, tails = shape.link.parts(parameters.own)
    result = np.zeros((*array.shape[:-1], shape.n_slots))
    if shape.zeros:
        result[..., 0] = np.log(1 - parameters.own[..., -1] + 1e-300)
        result[..., 1] = np.log(parameters.own[..., -1] + 1e-300)
    own = result[..., 2:]
    own[..., place.DISPERSION] = dispersion
    own[..., place.SHAPE] = shape.link.freedom(tails)
    own[..., place.AVERAGED] = averaged
    own[..., place.OUTLIER_RATE : place.HOLD_RATE + 1] = parameters.rates
    first = place.N_FIXED_COEFFICIENTS
    end = first + 3 * shape.room
    own[..., first + place.CENTRE : end : 3] = parameters.centres[..., :-1]
    own[..., first + place.SPREAD : end : 3] = parameters.spreads[..., :-1]
    own[..., first + place.WRAPS : end : 3] = shape.wraps[..., :-1]
    predictors = np.concatenate([levels[..., None], parameters.slopes], axis=-1).reshape(*array.shape[:-1], -1)
    own[..., end : end + predictors.shape[-1]] = predictors
    return result


def at_inputs(shape: Shape, array: np.ndarray, inputs: np.ndarray | None) -> tuple[Any, np.ndarray]:
    """A plain family, and its parameters for these inputs. Both arrays broadcast over their leading axes."""
    parameters = shape.parameters(array)
    if inputs is None:
        return shape.base, parameters.own
    levels, dispersion, tails = shape.link.parts(parameters.own)
    added = 0.0
    for at, (values, ages) in enumerate(zip(*term_values(shape, inputs), strict=True)):
        gaps = values - parameters.centres[..., at]
        slopes = parameters.slopes[..., at]
        unknown = np.isnan(gaps)
        levels = levels + slopes * np.where(unknown, 0, wrapped(gaps) if shape.wraps[at] else gaps)[..., None]
        if_stale = ages * np.minimum(slopes[..., 0] ** 2, 1) * dispersion
        added = added + np.where(unknown, (slopes[..., 0] * parameters.spreads[..., at]) ** 2, if_stale)
    if shape.declared.factor:
        levels = levels + parameters.slopes[..., -1] * inputs[..., -1:]
    levels = levels + np.zeros((*inputs.shape[:-1], 1))
    if shape.link.kind == place.COUNT and np.any(added):  # doubt of an input spreads even a Poisson count
        means = np.exp(np.minimum(levels[..., 0], 40))
        return NegativeBinomial(), np.stack([means, 1 / np.maximum(dispersion + added, 1e-7)], axis=-1)
    own = shape.link.joined(levels, dispersion + added, tails)
    if shape.zeros:
        own = np.concatenate([own, np.broadcast_to(parameters.own[..., -1:], (*own.shape[:-1], 1))], axis=-1)
    return shape.base, own


def _holdable(shape: Shape, inputs: np.ndarray) -> np.ndarray:
    last = -1 - shape.declared.factor
    before = inputs[..., last]
    if shape.declared.held_with is not None:
        before = np.where(inputs[..., last - 2] == inputs[..., last - 1], before, np.nan)
    return np.where(before == 0, np.nan, before) if shape.zeros else before


def held_values(shape: Shape, inputs: np.ndarray) -> np.ndarray:
    """The last row's value in the user's unit, or NaN if there is none to hold."""
    before = _holdable(shape, inputs)
    unit = Scale.of(shape.base).unit
    return before if unit is None else before / RADIANS_PER[unit]


def marginal(shape: Shape, array: np.ndarray, inputs: np.ndarray | None) -> Any:
    family, own = at_inputs(shape, array, inputs)
    distribution = family.marginals(own)[0]
    rates = shape.parameters(array).rates
    if shape.declared.outliers:
        distribution = with_outliers(distribution, shape.base, 0, rates[..., 0])
    if shape.declared.held and inputs is not None:
        before = held_values(shape, inputs)
        turn = Scale.of(shape.base).turn
        rate = rates[..., 1] * ~np.isnan(before) * (1 - own[..., -1] * shape.zeros)
        value = np.nan_to_num(wrapped(before, turn) if turn else before)
        return WithExceptions(distribution, rate, lambda x: x >= value, value, value, held=value, turn=turn)
    return distribution
