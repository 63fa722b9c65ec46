"""Whether the data look as the model says they should."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mmlseq.base.sequences import Sequences
from mmlseq.engine.layout import Attribute, Layout
from mmlseq.engine.states import state_parameters
from mmlseq.engine.tables import TableSource
from mmlseq.families import Given
from mmlseq.families.inputs import FACTOR, own_values
from mmlseq.kernels.regression import GRID, GRID_WEIGHTS
from mmlseq.model.applying.classifying import InMemory
from mmlseq.model.applying.filtering import filtered_states, state_log_densities
from mmlseq.model.applying.imputing import missing_cells
from mmlseq.model.applying.predictive import Angles, attribute_predictives
from mmlseq.model.state import State

_SMALLEST_TAIL = 1e-15
_CELLS_AT_ONCE = 2**21


def residuals(state: State, source: TableSource, seed: int | None) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    predicted = filtered_states(state, source, before=True)
    values = source.values(state.layout)
    scores = {}
    for name in state.layout.families:
        attribute = state.layout.by_name[name]
        weights = _given_same_row(state, attribute, values, predicted)
        missing = dict(zip(attribute.columns, missing_cells(attribute, source), strict=True))
        for column, (below, through, circular) in _brackets(state, source, attribute, values, weights).items():
            share = below + random.random(len(below)) * (through - below)
            share = share % 1 if circular else share
            scores[column] = np.where(
                missing[column], np.nan, ndtri(np.clip(share, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
            )
    return pd.DataFrame(scores, source.table.index)


def _brackets(
    state: State, source: TableSource, attribute: Attribute, values: list[Any], weights: np.ndarray
) -> dict[Hashable, tuple[np.ndarray, np.ndarray, bool]]:
    """By column, in the table's order: the probability below each value and through it, and whether it is an angle."""
    parameters = state_parameters(state.layout, state.hypothesis)[0]
    positions = source.sequences.ungroup(np.arange(source.n_rows))
    size = _CELLS_AT_ONCE // (weights.shape[1] * len(GRID)) + 1 if attribute.inputs else source.n_rows
    parts: dict[Hashable, list[Any]] = {}
    circular = False
    for first in range(0, source.n_rows, size):
        rows = positions[first : first + size]
        inputs = values[attribute.index].inputs[rows, None] if attribute.inputs else None
        components = _over_factor(attribute, parameters, inputs, weights[rows])
        for column, predictive in attribute_predictives(state, attribute, *components[:2], unrounded=True):
            cells = source.column(column).iloc[first : first + size]
            parts.setdefault(column, []).append(predictive.bracket(components[2], cells))
            circular = isinstance(predictive, Angles)
    joined = {column: np.concatenate(own, axis=1) for column, own in parts.items()}
    return {column: (both[0], both[1], circular) for column, both in joined.items()}


def _over_factor(
    attribute: Attribute, parameters: np.ndarray, inputs: Any, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """If the attribute depends on the hidden factor, each state becomes a component for each of its grid's values."""
    if FACTOR not in attribute.inputs:
        return parameters, inputs, weights
    n_states = len(parameters)
    inputs = inputs.repeat(n_states * len(GRID), axis=1)
    inputs[..., attribute.inputs.index(FACTOR)] = np.tile(GRID, n_states)
    return parameters.repeat(len(GRID), axis=0), inputs, np.kron(weights, GRID_WEIGHTS)


def _given_same_row(state: State, attribute: Attribute, values: list[Any], predicted: np.ndarray) -> np.ndarray:
    """The probabilities of the states, given also the values in the row on which the attribute's depends."""
    known = _ancestors(state.layout, attribute)
    if not known:
        return predicted
    masked = [
        own if a.name in known else _all_missing(own) for a, own in zip(state.layout.attributes, values, strict=False)
    ]
    logs = state_log_densities(state, masked) + np.log(predicted + 1e-300)
    weights = np.exp(logs - logs.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def _ancestors(layout: Layout, attribute: Attribute) -> set[Hashable]:
    needed = {each.column for each in attribute.inputs if each.lag == 0 and each != FACTOR}
    found: set[Hashable] = set()
    if not needed:
        return found
    for other in reversed(layout.in_sending_order):
        if needed.intersection(other.columns):
            found.add(other.name)
            needed |= {each.column for each in other.inputs if each.lag == 0 and each != FACTOR}
    return found


def _all_missing(values: Any) -> Any:
    own = own_values(values)
    blank = np.full_like(own, np.nan if own.dtype.kind == "f" else -1)
    return Given(blank, values.inputs) if isinstance(values, Given) else blank


def dwell_times(state: State, source: TableSource | None) -> pd.DataFrame:
    dynamics = state.hypothesis.dynamics
    stay = dynamics.matrix()[0].diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {"stay": stay, "mean": 1 / (1 - stay), "sd": dynamics.visit_sds()[0]}
        if source is not None:
            path = source.sequences.group(InMemory(state, source).by_row("path"))
            classes, durations, ended = visits(path, source.sequences)
            columns["visits"] = np.bincount(classes, minlength=state.n_classes)
            rows = np.bincount(classes, durations - ~ended, state.n_classes)
            columns["decoded mean"] = rows / np.bincount(classes, ended, state.n_classes)
    return pd.DataFrame(columns, state.index).replace(np.inf, np.nan)


def visits(path: np.ndarray, sequences: Sequences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's class and length in a grouped path, and whether it ended before its sequence did."""
    restarts = np.append(sequences.first_rows(), True)
    edges = np.flatnonzero(restarts | (np.diff(path, prepend=-1, append=-1) != 0))
    return path[edges[:-1]], np.diff(edges), ~restarts[edges[1:]]
