"""New rows drawn from a model."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_SIMULATED_CELLS, refuse_above
from mmlseq.base.sequences import Sequences
from mmlseq.engine.inputs import as_source, look_up, places_in_sequences, read_source, source_of
from mmlseq.engine.layout import Attribute
from mmlseq.engine.states import state_parameters
from mmlseq.engine.tables import column_of
from mmlseq.families import Input
from mmlseq.families.broad import draw_broad
from mmlseq.families.inputs import FACTOR
from mmlseq.model.applying.driving import draw_states, note_missing_drivers, read_driver, require_covariates
from mmlseq.model.applying.individuals import offset_sizes
from mmlseq.model.state import State


def sample_as_asked(
    state: State, n: int | None, lengths: ArrayLike | None, covariates: pd.DataFrame | None, seed: int | None
) -> pd.DataFrame:
    if n is None and lengths is None and covariates is None:
        raise InputError("give the number of rows, or lengths=")
    require_covariates(covariates, state.layout.covariates)
    if covariates is None:
        sequences = Sequences.from_lengths([n or 0] if lengths is None else lengths)
    else:
        by_id = lengths is None and state.sequence in covariates.columns
        sequences = Sequences.of(covariates, state.sequence if by_id else None, lengths)
        covariates = covariates.iloc[sequences.group(np.arange(len(covariates)))]
        note_missing_drivers(state, covariates, sequences.first_rows())
    if n not in (None, sequences.n_rows):
        raise InputError(
            f"{'lengths' if covariates is None else 'the covariates'} add up to {sequences.n_rows:,}, not {n:,}"
        )
    drawn = sample(state, sequences, covariates, seed)
    if covariates is None or sequences.ids is None:
        return drawn
    drawn[state.sequence] = covariates[state.sequence].array
    return drawn.set_axis(covariates.index).iloc[sequences.ungroup(np.arange(len(drawn)))]


def sample(state: State, sequences: Sequences, covariates: pd.DataFrame | None, seed: Any) -> pd.DataFrame:
    """``covariates`` has a row for each that is drawn, with each sequence's rows together."""
    layout = state.layout
    refuse_above(MAX_SIMULATED_CELLS, sequences.n_rows * (len(layout.columns) + 1), "simulated cells")
    random = np.random.default_rng(seed)
    path = draw_states(state, sequences.first_rows(), _drivers(state, sequences, covariates), random)
    drawing = Drawing(state, len(path), random)
    drawing.take_covariates(covariates, np.arange(len(path)))
    offsets = {name: random.standard_normal(len(sequences)).repeat(sequences.lengths) for name in layout.offsets}
    drawing.sources |= {Input(name, take="offset"): values for name, values in offsets.items()}
    columns = drawing.all_rows(path, sequences)
    columns |= {name: offsets[name] * size for name, size in zip(offsets, offset_sizes(state), strict=True)}
    if covariates is not None:
        columns |= {name: covariates[name].array for name in layout.covariates}
    if state.sequence is not None:
        columns[state.sequence] = np.repeat(np.arange(len(sequences)), sequences.lengths)
    classes = path // state.states.per_class
    names = classes if isinstance(state.index, pd.RangeIndex) else state.index.array.take(classes)
    columns["true class" if "class" in columns else "class"] = names
    return pd.DataFrame(columns, copy=False)


def _drivers(state: State, sequences: Sequences, covariates: pd.DataFrame | None) -> np.ndarray:
    drivers = state.layout.drivers
    if covariates is None or not drivers:
        return np.empty((sequences.n_rows, 0))
    sources = {source: read_driver(state, source, covariates) for source in map(source_of, drivers.inputs)}
    return drivers.at_rows(sources, places_in_sequences(np.append(sequences.first_rows(), True)))


class Drawing:
    """Rows whose values are drawn a step at a time, each step becoming the inputs of later ones."""

    def __init__(self, state: State, n_rows: int, random: np.random.Generator) -> None:
        self._state = state
        self._random = random
        self.parameters = state_parameters(state.layout, state.hypothesis)[0]
        self.sources: dict[Input, np.ndarray] = {source: np.full(n_rows, np.nan) for source in state.layout.sources}
        if state.layout.has_inputs:
            self.sources[FACTOR] = random.standard_normal(n_rows)

    def take_covariates(self, covariates: pd.DataFrame | None, rows: np.ndarray, repeats: Any = slice(None)) -> None:
        """``repeats`` says which row of the covariates goes to each of ``rows``."""
        layout = self._state.layout
        names = [each.column for a in layout.attributes for each in a.inputs if each.column in layout.covariates]
        require_covariates(covariates, names)
        for source, values in self.sources.items():
            if covariates is not None and source != FACTOR and source.column in names:
                values[rows] = read_source(source, column_of(covariates, source.column), modelled=False)[repeats]

    def all_rows(self, path: np.ndarray, sequences: Sequences) -> dict[Hashable, Any]:
        """Each column, in the user's order. The sequences take their steps side by side."""
        places = np.arange(len(path)) - np.repeat(sequences.offsets[:-1], sequences.lengths)
        if not self._state.layout.reach or not len(path):
            drawn = self.step(path, np.arange(len(path)), places)[0]
            return {name: drawn[name] for name in self._state.layout.columns}
        order = np.argsort(places, kind="stable")
        by_place = np.split(order, np.bincount(places).cumsum()[:-1])
        steps = [self.step(path[rows], rows, places[rows])[0] for rows in by_place]
        back = np.argsort(order)
        return {name: np.concatenate([step[name] for step in steps])[back] for name in self._state.layout.columns}

    def step(
        self, states: np.ndarray, rows: np.ndarray, places: np.ndarray
    ) -> tuple[dict[Hashable, Any], dict[Hashable, np.ndarray]]:
        """Some rows' values by column, and the inputs from which they were drawn by attribute."""
        rates = self._state.hypothesis.outlier_rates
        outlying = None if rates is None else self._random.random(len(rows)) < rates[0]
        columns: dict[Hashable, Any] = {}
        inputs = {}
        for attribute in self._state.layout.in_sending_order:
            given = [look_up(each, self.sources[source_of(each)], rows, places) for each in attribute.inputs]
            if given:
                inputs[attribute.name] = np.array(given).T
            drawn = self._draw(attribute, states, inputs.get(attribute.name), outlying)
            columns |= zip(attribute.columns, drawn, strict=True)
            for source, values in self.sources.items():
                if source != FACTOR and source.column in attribute.columns:
                    values[rows] = as_source(source, columns[source.column])
        return columns, inputs

    def _draw(
        self, attribute: Attribute, states: np.ndarray, inputs: np.ndarray | None, outlying: np.ndarray | None
    ) -> list[Any]:
        parameters = self.parameters[:, attribute.parameters]
        drawn = attribute.family.sample(parameters, states, self._random, *([] if inputs is None else [inputs]))
        if outlying is not None and outlying.any():
            broad = draw_broad(attribute.family, len(drawn), int(outlying.sum()), self._random)
            for column, values in zip(drawn, broad, strict=True):
                column[outlying] = values
        return drawn
