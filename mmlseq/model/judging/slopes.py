"""What a model's covariates do: its slopes in the user's units, and its classes at given values of the covariates."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.display import label
from mmlseq.engine.inputs import read_source, source_of
from mmlseq.engine.layout import Attribute
from mmlseq.engine.states import by_class
from mmlseq.engine.tables import column_of
from mmlseq.engine.tilts import in_own_units
from mmlseq.families import Input
from mmlseq.families.inputs import FACTOR
from mmlseq.families.regression.rows import at_inputs
from mmlseq.families.terms import Term
from mmlseq.kernels.stationary import stationary
from mmlseq.model.applying.individuals import offset_sizes
from mmlseq.model.state import State

INTERCEPT = "intercept"
LONG_RUN = "long-run share"


class Slope(NamedTuple):
    term: str
    on: str
    values: np.ndarray  # for each class; NaN where it has none


def slopes_of(state: State) -> Iterator[Slope]:
    yield from tilt_slopes(state)
    for name in state.layout.families:
        yield from _attribute_slopes(state, state.layout.by_name[name])
    for name, size in zip(state.layout.offsets, offset_sizes(state), strict=True):
        yield Slope("individuals", f"{name} sd", np.full(state.n_classes, abs(size)))


def tilt_slopes(state: State) -> Iterator[Slope]:
    """Logits: of a step against staying, and of a start or an abundance against the first class's."""
    drivers = state.layout.drivers
    dynamics = state.hypothesis.dynamics
    tilts = state.hypothesis.tilts
    if tilts is None:
        return
    with np.errstate(divide="ignore", invalid="ignore"):
        if drivers.transitions:
            matrix = dynamics.matrix()[0]
            logits = in_own_units(tilts.transitions[0], drivers.transitions)
            logits[..., 0] += np.log(matrix / matrix.diagonal()[:, None])
            logits[(matrix == 0) | np.eye(state.n_classes, dtype=bool)] = np.nan
            for at, term in enumerate(_names(drivers.transitions)):
                yield from (Slope(term, f"to {name}", logits[:, k, at]) for k, name in enumerate(state.index))
        if drivers.starts:
            logits = in_own_units(tilts.starts[0, 0], drivers.starts)
            logits[:, 0] += np.log(dynamics.initial[0])
            logits -= logits[0]
            logits[(dynamics.initial[0] == 0) | (np.arange(state.n_classes) == 0)] = np.nan
            for at, term in enumerate(_names(drivers.starts)):
                yield Slope(term, _start_name(state), logits[:, at])


def _attribute_slopes(state: State, attribute: Attribute) -> Iterator[Slope]:
    terms = getattr(getattr(attribute.family, "shape", None), "terms", ())
    named = attribute.family.named(state.parameters_of(attribute.name))
    for term in terms:
        if term.column not in state.layout.covariates:
            continue
        slopes = named[f"slope {term.label}"]
        if slopes.ndim == 1:
            yield Slope(_name(term), label(attribute.name), slopes)
            continue
        for level, own in zip(attribute.family.alphabet[1:], slopes.T[1:], strict=False):
            yield Slope(_name(term), f"{label(attribute.name)} = {level}", own)


def _names(terms: tuple[Term, ...]) -> list[str]:
    return [INTERCEPT, *map(_name, terms)]


def _name(term: Term) -> str:
    """A power is that of the distance from a centre, which it shows."""
    if term.form not in ("square", "cube") or not term.constant:
        return term.label
    return f"({term.label[:-1]} {'+' if term.constant < 0 else '-'} {abs(term.constant):.5g}){term.label[-1]}"


def _start_name(state: State) -> str:
    return "start" if state.hypothesis.order else "abundance"


def read_setting(state: State, covariates: pd.DataFrame) -> dict[Input, np.ndarray]:
    """The sources at each row of a table that may have only some of the covariates. The others are unknown."""
    known = {source for source in state.layout.sources if source.column in state.layout.covariates}
    return {
        source: read_source(source, column_of(covariates, source.column), modelled=False)
        if source in known and source.column in covariates
        else np.full(len(covariates), np.nan)
        for source in state.layout.sources
    }


def _drivers_at(state: State, sources: Mapping[Input, np.ndarray], n_rows: int) -> np.ndarray:
    """As if each row's values had held for ever, so that lags make no difference."""
    drivers = state.layout.drivers
    values = [drivers.standardised(term, sources[source_of(term.inputs[0])]) for term in drivers.terms]
    return np.reshape(values, (len(values), n_rows)).T


def chains_at(state: State, sources: Mapping[Input, np.ndarray], n_rows: int) -> tuple[np.ndarray, ...]:
    """By row: the classes' starts, transitions and long-run shares. A class's stages are weighed by their shares."""
    n = state.n_classes
    arrivals = state.states.arrivals(_drivers_at(state, sources, n_rows))
    arrivals = np.broadcast_to(arrivals, (n_rows, *arrivals.shape[1:]))
    shares = stationary(arrivals[:, :-1])
    flows = by_class((shares[..., None] + 1e-300) * arrivals[:, :-1], n).reshape(n_rows, n, -1, n).sum(2)
    return by_class(arrivals[:, -1], n), flows / flows.sum(2, keepdims=True), by_class(shares, n)


def curves_of(state: State, column: Hashable, sources: Mapping[Input, np.ndarray]) -> Iterator[tuple[str, Any, float]]:
    """Each quantity that a covariate moves: its name, its (rows, classes) values, and a turn if it is an angle."""
    drivers = state.layout.drivers
    n_rows = len(next(iter(sources.values())))
    starts, transitions, shares = chains_at(state, sources, n_rows)
    if any(term.column == column for term in drivers.transitions):
        yield from ((f"to {name}", transitions[..., k], 0.0) for k, name in enumerate(state.index))
        yield LONG_RUN, shares, 0.0
    if any(term.column == column for term in drivers.starts):
        yield _start_name(state), starts, 0.0
    for name in state.layout.families:
        attribute = state.layout.by_name[name]
        if any(each.column == column for each in attribute.inputs):
            yield from _means(state, attribute, sources, n_rows)


def _means(
    state: State, attribute: Attribute, sources: Mapping[Input, np.ndarray], n_rows: int
) -> Iterator[tuple[str, Any, float]]:
    """Of ordinary values. An input that is unknown varies as it does in the class."""
    fixed = [each == FACTOR or each.take == "age" for each in attribute.inputs]
    inputs = [
        np.zeros(n_rows) if zero else sources[source_of(each)]
        for each, zero in zip(attribute.inputs, fixed, strict=True)
    ]
    family, own = at_inputs(attribute.family.shape, state.parameters_of(attribute.name), np.array(inputs).T[:, None])
    if attribute.scale.numeric:
        yield f"{label(attribute.name)} mean", family.marginals(own)[0].mean(), attribute.scale.turn
    else:
        yield from ((f"{label(attribute.name)} = {level}", own[..., at], 0.0) for at, level in enumerate(family.levels))
