"""A regression's parameters by name: as users see and state them, and in full, as they are saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base import regression as place
from mmlseq.base.errors import InputError
from mmlseq.families.angles import RADIANS_PER
from mmlseq.families.regression.shape import Parameters, Shape
from mmlseq.families.scale import Scale

_IN_FULL = ("overall", "rates", "centres", "spreads", "slopes")
_RATES = ("outliers", "held")
_MEMORY = 200  # rows over which a stated class's variance is summed


def slope_names(shape: Shape) -> dict[str, int]:
    """And their places."""
    names = {f"slope {term.label}": at for at, term in enumerate(shape.terms)}
    return names | ({"loading": shape.room} if shape.declared.factor else {})


def named(shape: Shape, array: np.ndarray) -> dict[str, np.ndarray]:
    parameters = shape.parameters(array)
    result = shape.base.named(parameters.own)
    # Only the differences between a symbol's logits matter, so each is shown against the first level's.
    symbols = shape.link.kind == place.SYMBOL
    shown = (lambda values: values - values[:, :1]) if symbols else (lambda values: values[:, 0])
    if shape.terms and not shape.wraps.any():
        deviations = shape.lagged & bool(shape.class_lags)
        intercepts = shape.link.parts(parameters.own)[0] - np.vecdot(
            parameters.slopes, (parameters.centres * ~deviations)[:, None]
        )
        result["intercept"] = shown(intercepts) / _radians_per_unit(shape)
    for name, at in slope_names(shape).items():
        result[name] = shown(parameters.slopes[..., at]) / (1 if shape.wraps[at] else _radians_per_unit(shape))
    return result | {name: parameters.rates[:, at] for at, name in enumerate(_RATES) if shape.exceptions[at]}


def in_full(shape: Shape, array: np.ndarray) -> dict[str, np.ndarray]:
    parameters = shape.parameters(array)
    by_term = {name: getattr(parameters, name)[..., shape.used] for name in ("centres", "spreads", "slopes")}
    return shape.base.named(parameters.own) | {"overall": parameters.overall, "rates": parameters.rates} | by_term


def stated(shape: Shape, given: Mapping[str, ArrayLike], columns: Any) -> tuple[np.ndarray, bool]:
    """The parameters, and whether rows that lack an input must be taken as given."""
    if "centres" in given:
        return _from_full(shape, given, columns), shape.declared.conditional
    names = slope_names(shape)
    rates = [name for at, name in enumerate(_RATES) if shape.exceptions[at]]
    location, *others = shape.base.parameter_names
    allowed = {*others, *names, *rates}
    if not allowed <= set(given) <= allowed | {location, "intercept"} or not {location, "intercept"} & set(given):
        listed = ", ".join([f"{location} or intercept", *others, *names, *rates])
        raise InputError(f"this {type(shape.base).__name__} has the parameters {listed}")
    n = len(np.atleast_1d(given["intercept" if "intercept" in given else location]))
    placeholder = np.full((n, shape.n_predictors), 1 / shape.n_predictors) if shape.n_predictors > 1 else np.ones(n)
    own = shape.base.stated(
        {location: given.get(location, placeholder)} | {name: given[name] for name in others}, columns
    )[1]
    array = np.zeros((len(own), shape.n_parameters))
    parameters = shape.parameters(array)
    for name, at in names.items():
        slopes = np.asarray(given[name], float) * (1 if shape.wraps[at] else _radians_per_unit(shape))
        parameters.slopes[..., at] = slopes if shape.n_predictors > 1 else slopes[..., None]
    for name in rates:
        parameters.rates[:, _RATES.index(name)] = given[name]
    _place(shape, parameters, own, given.get("intercept"))
    _check(shape, parameters)
    return array, bool(shape.terms)


def _radians_per_unit(shape: Shape) -> float:
    return RADIANS_PER.get(Scale.of(shape.base).unit or "", 1.0)


def _place(shape: Shape, parameters: Parameters, own: np.ndarray, intercepts: Any) -> None:
    """Own lags are centred on the level at which the class would settle, and other terms on 0."""
    link = shape.link
    levels, dispersion, tails = link.parts(own)
    lagged = shape.lagged & (link.kind != place.SYMBOL)
    memory = parameters.slopes[:, 0, lagged]
    centres = levels
    if intercepts is not None:
        levels = centres = np.reshape(intercepts, (len(own), -1)) * _radians_per_unit(shape)
        if not shape.class_lags:
            pull = 1 - memory.sum(1, keepdims=True)
            centres = levels[:, :1] / np.where(pull > 1e-3, pull, np.inf)
            levels = levels + (1 - pull) * centres
    parameters.centres[:, lagged] = centres[:, :1]
    responses = np.zeros((len(own), memory.shape[1] + _MEMORY))
    responses[:, memory.shape[1]] = 1
    for row in range(memory.shape[1] + 1, responses.shape[1]):
        responses[:, row] = np.vecdot(memory[:, ::-1], responses[:, row - memory.shape[1] : row]).clip(-3, 3)
    variance = (dispersion + parameters.slopes[:, 0, -1] ** 2) * (responses**2).sum(1)
    parameters.spreads[:] = np.where(lagged, np.sqrt(variance)[:, None], 1) * shape.used
    parameters.own[:] = parameters.overall[:] = own
    joined = link.joined(levels, dispersion, tails)
    parameters.own[:, : joined.shape[1]] = joined
    parameters.overall[:, : joined.shape[1]] = link.overall(levels, dispersion, tails, variance - dispersion)


def _from_full(shape: Shape, given: Mapping[str, ArrayLike], columns: Any) -> np.ndarray:
    own = shape.base.stated({name: values for name, values in given.items() if name not in _IN_FULL}, columns)[1]
    array = np.zeros((len(own), shape.n_parameters))
    parameters = shape.parameters(array)
    parameters.own[:] = own
    parameters.overall[:] = given["overall"]
    parameters.rates[:] = given["rates"]
    for name in ("centres", "spreads", "slopes"):
        getattr(parameters, name)[..., shape.used] = given[name]
    _check(shape, parameters)
    return array


def _check(shape: Shape, parameters: Parameters) -> None:
    if not np.isfinite(parameters.joined()).all():
        raise InputError("each parameter must have one finite number for each class")
    if np.any((parameters.rates < 0) | (parameters.rates >= 1)):
        raise InputError("the rates of outliers and of held values must be at least 0, and below 1")
