"""The covariates of transitions and starts, from slopes that a user states or from a saved file."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.engine.drivers import Drivers
from mmlseq.engine.dynamics import Markov
from mmlseq.engine.tilts import ByCell, no_tilts
from mmlseq.families import Categorical
from mmlseq.families.dependent import as_given, given_column, given_terms
from mmlseq.families.terms import Term
from mmlseq.model.state import State

_FORMS = ("linear", "square", "cube", "cos", "sin", "level")


def with_stated_slopes(state: State, transitions: Mapping[Any, Any] | None, starts: Mapping[Any, Any] | None) -> State:
    if not transitions and not starts:
        return state
    if transitions and not state.hypothesis.order:
        raise InputError("transitions_given needs transitions, which are those where every covariate is 0")
    n = state.n_classes
    step_terms, of_steps = _stated(transitions or {}, (n, n), "transitions_given")
    start_terms, of_starts = _stated(starts or {}, (n,), "starts_given")
    of_steps -= of_steps[range(n), range(n)][:, None]  # only the differences from staying matter
    return with_tilts(
        state, Drivers(step_terms, start_terms, scaled=False), ByCell(of_steps[None], of_starts[None, None])
    )


def _stated(given: Any, shape: tuple[int, ...], keyword: str) -> tuple[tuple[Term, ...], np.ndarray]:
    """The terms, and their slopes after an intercept, which is the effect of each symbol's first level."""
    if not isinstance(given, Mapping):
        raise InputError(f"{keyword} must map each covariate to its slopes")
    terms: list[Term] = []
    slopes = [np.zeros(shape)] if given else []
    for key, values in given.items():
        (item,) = as_given([key])
        levels = list(values) if isinstance(values, Mapping) else None
        own = given_terms([item], {given_column(item): Categorical(levels)} if levels else {})
        wanted = (len(levels), *shape) if levels else (len(own), *shape) if len(own) > 1 else shape
        try:
            array = np.array(list(values.values()) if levels else values, float)
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.shape != wanted or not np.isfinite(array).all():
            raise InputError(f"{keyword}: the slopes of {given_column(item)!r} must be numbers of shape {wanted}")
        if levels:
            slopes[0] += array[0]
            array = array[1:] - array[0]
        terms += own
        slopes += list(array.reshape(-1, *shape))
    return tuple(terms), np.moveaxis(np.reshape(slopes, (-1, *shape)), 0, -1)


def with_tilts(state: State, drivers: Drivers, tilts: ByCell) -> State:
    if both := [column for column in state.layout.columns if column in drivers.columns]:
        raise InputError(f"column {both[0]!r} cannot be both a covariate and an attribute")
    dynamics = state.hypothesis.dynamics
    if isinstance(dynamics, Markov):
        dynamics = replace(dynamics, tied=np.zeros(1, bool))
    hypothesis = replace(state.hypothesis, dynamics=dynamics, tilts=tilts)
    return replace(state, layout=state.layout.with_drivers(drivers), hypothesis=hypothesis)


def tilts_entry(state: State) -> dict[str, Any] | None:
    if state.hypothesis.tilts is None:
        return None
    return {"drivers": asdict(state.layout.drivers), "tilts": vars(state.hypothesis.tilts)}


def with_saved_tilts(state: State, entry: dict[str, Any] | None) -> State:
    if entry is None:
        return state
    saved = entry["drivers"]
    terms = [tuple(Term(**term) for term in saved[place]) for place in ("transitions", "starts")]
    drivers = Drivers(terms[0], terms[1], bool(saved["scaled"]))
    for term in drivers.terms:
        if term.form not in _FORMS or not term.spread > 0 or not isinstance(term.lag, int) or not 0 <= term.lag < 100:
            raise InputError(f"its covariate {term.column!r} is impossible")
        term.values(np.ones(1)) - term.middle  # so that a damaged number fails now
    blank = no_tilts(drivers, 1, state.n_classes)
    arrays = [np.array(entry["tilts"][place], float).reshape(array.shape) for place, array in vars(blank).items()]
    return with_tilts(state, drivers, ByCell(*arrays))
