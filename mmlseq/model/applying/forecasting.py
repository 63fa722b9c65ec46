"""What a model says of the rows that follow a table."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.states import by_class, state_parameters
from mmlseq.engine.tables import TableSource
from mmlseq.families.inputs import FACTOR
from mmlseq.families.regression import has_link
from mmlseq.model.applying.driving import ahead, arrivals_by_step, future_drivers, require_covariates
from mmlseq.model.applying.filtering import check_count, filtered_states
from mmlseq.model.applying.predictive import attribute_predictives, predictives, tails
from mmlseq.model.applying.sampling import Drawing
from mmlseq.model.state import State

_FUTURES = 4096  # for each sequence, where inputs make a forecast depend on what comes between
_MOST_FUTURES = 2**18  # over all the sequences and attributes
_FEWEST_FUTURES = 256
_CELLS_AT_ONCE = 2**20


def forecast_classes(state: State, source: TableSource, steps: int, covariates: pd.DataFrame | None) -> pd.DataFrame:
    drivers = _drivers(state, source, steps, covariates)
    probabilities = by_class(ahead(state, _last(state, source), drivers), state.n_classes)
    return pd.DataFrame(probabilities.reshape(-1, state.n_classes), _index(source, steps), state.index, copy=False)


def forecast_attributes(
    state: State, source: TableSource, steps: int, level: float, covariates: pd.DataFrame | None
) -> pd.DataFrame:
    tails(level)
    drivers = _drivers(state, source, steps, covariates)
    weights = ahead(state, _last(state, source), drivers)
    if state.layout.has_inputs:
        by_step = list(_simulate(state, source, weights[:, 0], drivers, level, covariates))
        columns = {name: np.stack([np.asarray(step[name]) for step in by_step], 1).ravel() for name in by_step[0]}
    else:
        columns = _described_by_stack(state, weights.reshape(-1, weights.shape[2]), level)
    return pd.DataFrame(columns, _index(source, steps))


def _last(state: State, source: TableSource) -> np.ndarray:
    """(sequences, hidden states) probabilities for each sequence's last row."""
    return filtered_states(state, source)[source.sequences.offsets[1:] - 1]


def _drivers(state: State, source: TableSource, steps: int, covariates: pd.DataFrame | None) -> np.ndarray:
    layout = state.layout
    check_count(steps, "steps", len(source.sequences) * len(state.hidden_chain[0]))
    require_covariates(covariates, [])
    past = {}
    if layout.drivers and layout.reach:
        rows = source.sequences.offsets[1:, None] + np.arange(-layout.reach, 0)
        own = rows >= source.sequences.offsets[:-1, None]
        for each, read in zip(layout.sources, source.read(layout)[len(layout.attributes) :], strict=True):
            past[each] = np.where(own, read[rows * own], np.nan)
    return future_drivers(state, covariates, _future_rows(covariates, source, steps), past)


def _index(source: TableSource, steps: int) -> pd.Index:
    index = pd.RangeIndex(1, steps + 1, name="step")
    return pd.MultiIndex.from_product([source.sequences.names, index]) if len(source.sequences) > 1 else index


def _described(
    state: State, parameters: np.ndarray, inputs: dict[Any, np.ndarray], weights: np.ndarray, level: float
) -> dict[str, Any]:
    return {
        f"{column} {name}": values
        for _, column, predictive in predictives(state, parameters, inputs)
        for name, values in predictive.describe(weights, level).items()
    }


def _described_by_stack(state: State, weights: np.ndarray, level: float) -> dict[str, Any]:
    """Attributes of one family differ only in their parameters, so each can be further rows of the first's."""
    layout = state.layout
    parameters = state_parameters(layout, state.hypothesis)[0]
    size = max(_CELLS_AT_ONCE // weights.size, 1)
    found: dict[Hashable, dict[str, Any]] = {}
    for stack in layout.stacks:
        members = layout.attributes[stack.attribute_range]
        # Outliers and symbols also depend on each column's own range or alphabet.
        families: Any = [layout.families[attribute.name] for attribute in members]
        alike = has_link(families[0]) and members[0].scale.numeric and not layout.outlying_rows
        alike = alike and not any(family.outliers for family in families)
        step = size if alike else 1
        for group in (members[at : at + step] for at in range(0, len(members), step)):
            own = np.stack([parameters[:, attribute.parameters] for attribute in group])
            own = own[0] if len(group) == 1 else own.repeat(len(weights), axis=0)
            first = replace(group[0], parameters=slice(None))
            for at, (_, predictive) in enumerate(attribute_predictives(state, first, own, None)):
                described = predictive.describe(np.tile(weights, (len(group), 1)), level)
                for place, attribute in enumerate(group):
                    rows = slice(place * len(weights), (place + 1) * len(weights))
                    found[attribute.columns[at]] = {name: values[rows] for name, values in described.items()}
    return {f"{column} {name}": values for column in layout.columns for name, values in found.get(column, {}).items()}


def _simulate(
    state: State,
    source: TableSource,
    following: np.ndarray,
    drivers: np.ndarray,
    level: float,
    covariates: pd.DataFrame | None,
) -> Iterator[dict[str, Any]]:
    """Each step's forecast: the mixture, over many futures, of its distribution given that future's inputs."""
    layout = state.layout
    n_sequences, steps = drivers.shape[:2]
    n_futures = int(np.clip(_MOST_FUTURES // (n_sequences * len(layout.attributes)), _FEWEST_FUTURES, _FUTURES))
    random = np.random.default_rng(0)
    # Each future is a window of its sequence's last rows and the next, which slides on after each step.
    width = layout.reach + 1
    drawing = Drawing(state, n_sequences * n_futures * width, random)
    lasts = source.sequences.offsets[1:, None] + np.minimum(np.arange(-layout.reach, 1), -1)
    for own, read in zip(layout.sources, source.read(layout)[len(layout.attributes) :], strict=True):
        drawing.sources[own][:] = read[np.maximum(lasts, 0)].repeat(n_futures, axis=0).ravel()
    rows = np.arange(n_sequences * n_futures) * width + layout.reach
    future_rows = _future_rows(covariates, source, steps)
    offsets = {own: values[rows] for own, values in drawing.sources.items() if own.is_offset}
    owners = np.arange(n_sequences).repeat(n_futures)
    states = None
    evenly = np.full((n_sequences, n_futures), 1 / n_futures)
    for step, arrivals in enumerate(arrivals_by_step(state, drivers)):
        chances = following[owners] if states is None else arrivals[owners % len(arrivals), states]
        states = _spread_over(chances, n_sequences, random)
        for own, values in offsets.items():
            drawing.sources[own][rows] = values
        drawing.take_covariates(covariates, rows, future_rows[:, step].repeat(n_futures))
        drawing.sources[FACTOR][rows] = random.standard_normal(len(rows))
        inputs = drawing.step(states, rows, (source.sequences.lengths + step).repeat(n_futures))[1]
        inputs = {name: own.reshape(n_sequences, n_futures, -1) for name, own in inputs.items()}
        yield _described(state, drawing.parameters[states.reshape(n_sequences, n_futures)], inputs, evenly, level)
        for values in drawing.sources.values():
            values[:-1] = values[1:].copy()


def _spread_over(chances: np.ndarray, n_sequences: int, random: np.random.Generator) -> np.ndarray:
    """A state for each future. The draws are evenly spaced, so each state gets close to its exact share of them."""
    n_futures = len(chances) // n_sequences
    uniforms = random.permuted(np.tile((np.arange(n_futures) + 0.5) / n_futures, (n_sequences, 1)), axis=1)
    return (chances.cumsum(1)[:, :-1] <= uniforms.reshape(-1, 1)).sum(1)


def _future_rows(covariates: pd.DataFrame | None, source: TableSource, steps: int) -> np.ndarray:
    """(sequences, steps): the row of the covariates for each step. Without ids, all sequences share them."""
    sequences = source.sequences
    rows = np.tile(np.arange(steps), (len(sequences), 1))
    if covariates is None:
        return rows
    if sequences.ids is not None and sequences.ids.name in covariates:
        by_id = covariates.groupby(sequences.ids.name, observed=True).indices
        own = [by_id.get(name, ()) for name in sequences.ids]
    else:
        own = [np.arange(len(covariates))] * len(sequences)
    if min(map(len, own)) < steps:
        raise InputError(f"covariates= needs a row for each of the {steps} steps, for every sequence")
    return np.array([each[:steps] for each in own])
