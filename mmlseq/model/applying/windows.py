"""Missing values under a model with inputs, where a value bears on other columns and on later rows.

Each of many candidates is put in the cell, and is weighed by the likelihood of the window of rows that it affects.
"""

from typing import Any

import numpy as np
import pandas as pd

from mmlseq.engine.inputs import as_source, places_in_sequences
from mmlseq.engine.layout import Attribute
from mmlseq.engine.states import state_parameters
from mmlseq.engine.tables import TableSource
from mmlseq.families.angles import wrapped
from mmlseq.model.applying.filtering import filtered_states, state_log_densities
from mmlseq.model.applying.predictive import Numbers, attribute_predictives
from mmlseq.model.state import State

_CANDIDATES = 48
_ZOOMS = 3
_MOST_SYMBOLS = 100
_ROWS_AT_ONCE = 2**19
_TAIL = 1e-4


class Windows:
    """``memberships`` are those of the hidden states. Rows are in grouped order."""

    def __init__(self, state: State, source: TableSource, memberships: np.ndarray) -> None:
        self._state = state
        self._read = source.read(state.layout)
        self._restarts = source.restarts
        self._values = state.layout.with_inputs(self._read, self._restarts)
        self._memberships = memberships
        self._predicted = filtered_states(state, source, before=True)
        self._later = memberships / (filtered_states(state, source) + 1e-300)  # what later rows say of each state
        self._firsts = np.arange(source.n_rows) - places_in_sequences(self._restarts)
        self._lasts = np.repeat(source.sequences.offsets[1:] - 1, source.sequences.lengths)

    def guesses(self, attribute: Attribute, rows: np.ndarray) -> Any:
        """The posterior mean, mean direction or likeliest symbol of a single column at these rows."""
        size = max(_ROWS_AT_ONCE // (_CANDIDATES * (2 * self._state.layout.reach + 1)), 1)
        parts = [self._guesses(attribute, rows[at : at + size]) for at in range(0, len(rows), size)]
        return None if parts[0] is None else np.concatenate(parts)

    def _guesses(self, attribute: Attribute, rows: np.ndarray) -> Any:
        state = self._state
        inputs = self._values[attribute.index].inputs[rows, None] if attribute.inputs else None
        parameters = state_parameters(state.layout, state.hypothesis)[0]
        predictive = dict(attribute_predictives(state, attribute, parameters, inputs)).get(attribute.name)
        if predictive is None:
            return None
        if isinstance(predictive, Numbers):
            return self._numbers(attribute, rows, predictive)
        levels = pd.Index(attribute.family.levels)
        if not 0 < len(levels) <= _MOST_SYMBOLS:
            return np.asarray(predictive.guess(self._memberships[rows]))
        candidates = np.tile(levels.to_numpy(), (len(rows), 1))
        return levels.to_numpy()[self._log_likelihoods(attribute, rows, candidates).argmax(1)]

    def _numbers(self, attribute: Attribute, rows: np.ndarray, predictive: Numbers) -> np.ndarray:
        """The grid of candidates closes in on the posterior, which other columns may make very narrow."""
        scale = attribute.scale
        low, high = self._span(attribute, rows, predictive)
        places = (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES
        for _ in range(_ZOOMS):
            spacing = (high - low) / _CANDIDATES
            grid = low[:, None] + (high - low)[:, None] * places
            grid = np.maximum(np.round(grid), 0) if scale.discrete else grid
            exact = self._exact_candidates(attribute, rows)
            candidates = np.hstack([grid, np.where(np.isnan(exact), grid[:, :1], exact)])
            widths = np.hstack(
                [np.tile(spacing[:, None], _CANDIDATES), ~np.isnan(exact) * self._width_of(attribute, exact)]
            )
            logs = self._log_likelihoods(
                attribute, rows, wrapped(candidates, scale.turn) if scale.circular else candidates
            )
            weights = np.exp(logs - logs.max(1, keepdims=True)) * widths + 1e-300
            weights /= weights.sum(1, keepdims=True)
            mean = _mean(weights, candidates, scale.turn)
            own = weights[:, :_CANDIDATES] / weights[:, :_CANDIDATES].sum(1, keepdims=True)
            middle = _mean(own, grid, 0)
            reach = 5 * np.sqrt((own * (grid - middle[:, None]) ** 2).sum(1)) + np.maximum(spacing, scale.discrete)
            low = np.maximum(low, middle - reach)
            high = np.minimum(high, middle + reach)
        return mean

    def _span(self, attribute: Attribute, rows: np.ndarray, predictive: Numbers) -> tuple[np.ndarray, np.ndarray]:
        """Where the value may lie, from its own distribution in each state that the row may be in."""
        memberships = self._memberships[rows]
        turn = attribute.scale.turn
        if turn:
            middle = predictive.guess(memberships)
            return middle - turn / 2, middle + turn / 2
        marginal = predictive.marginal
        if getattr(attribute.family, "factor", False):  # whose inputs do not show the factor's spread
            parameters = state_parameters(self._state.layout, self._state.hypothesis)[0]
            marginal = attribute.family.marginals(parameters[:, attribute.parameters])[0]
        marginal = getattr(marginal, "positive", marginal)
        likely = memberships > _TAIL * memberships.max(1, keepdims=True)
        tail = 50 * _TAIL if "df" in attribute.family.parameter_names else _TAIL
        low = np.where(likely, marginal.ppf(np.full((1, 1), tail)), np.inf).min(1)
        high = np.where(likely, marginal.ppf(np.full((1, 1), 1 - tail)), -np.inf).max(1)
        margin = 0.5 * attribute.scale.discrete
        return low - margin, high + margin

    def _exact_candidates(self, attribute: Attribute, rows: np.ndarray) -> np.ndarray:
        """Values with a probability of their own: a zero, or a neighbour's value that may have been held."""
        family = attribute.family
        columns = [np.zeros(len(rows))] if getattr(family, "zeros", False) else []
        if getattr(family, "held", False):
            own = self._read[attribute.index] * (attribute.scale.turn / (2 * np.pi) or 1)
            before = np.where(rows > self._firsts[rows], own[rows - 1], np.nan)
            after = np.where(rows < self._lasts[rows], own[np.minimum(rows + 1, len(own) - 1)], np.nan)
            columns += [before, np.where(after == before, np.nan, after)]
        return np.array(columns).reshape(len(columns), len(rows)).T

    @staticmethod
    def _width_of(attribute: Attribute, exact: np.ndarray) -> np.ndarray:
        """A zero has a probability, and a held value the density that would give its step that probability."""
        return np.where((exact == 0) & bool(getattr(attribute.family, "zeros", False)), 1, attribute.scale.steps(1)[0])

    def _log_likelihoods(self, attribute: Attribute, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """(rows, candidates), up to a constant for each row."""
        layout = self._state.layout
        onward = max(
            (each.lag for a in layout.attributes for each in a.inputs if each.column == attribute.name), default=0
        )
        offsets = np.arange(-layout.reach, onward + 1)
        cells = rows.repeat(candidates.shape[1])
        window = np.clip(cells[:, None] + offsets, 0, len(self._lasts) - 1)
        restarts = (offsets == offsets[0]) | (cells[:, None] + offsets == self._firsts[cells, None])
        read = [column[window.ravel()] for column in self._read]
        own_rows = np.arange(len(cells)) * len(offsets) + layout.reach
        read[attribute.index][own_rows] = attribute.family.read([pd.Series(candidates.ravel(), name=attribute.name)])
        for source, column in zip(layout.sources, read[len(layout.attributes) :], strict=True):
            if source.column == attribute.name:
                column[own_rows] = as_source(source, candidates.ravel())
        values = layout.with_inputs(read, np.append(restarts.ravel(), True))
        logs = np.zeros(len(cells)) + attribute.family.log_constant(values[attribute.index][own_rows], False)
        states = self._predicted[cells]
        for step in range(onward + 1):
            densities = state_log_densities(self._state, [column[own_rows + step] for column in values])
            top = densities.max(1, keepdims=True)
            moved = (self._stepped(states, cells + step - 1) if step else states) * np.exp(densities - top)
            within = cells + step <= self._lasts[cells]
            states = np.where(within[:, None], moved, states)
            logs += within * top[:, 0]
        later = self._later[np.minimum(cells + onward, self._lasts[cells])]
        return (logs + np.log((states * later).sum(1) + 1e-300)).reshape(candidates.shape)

    def _stepped(self, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From the states at some rows to those at the next."""
        if not self._state.states.steps_vary:
            return states @ self._state.hidden_chain[1]
        distinct, places = np.unique(np.minimum(rows, len(self._lasts) - 1), return_inverse=True)
        steps = self._state.states.steps(self._values[-1][distinct])
        stepped = np.zeros(states.shape)
        for origin in range(states.shape[1]):
            stepped += states[:, [origin]] * steps[places, origin]
        return stepped


def _mean(weights: np.ndarray, values: np.ndarray, turn: float) -> np.ndarray:
    if not turn:
        return (weights * values).sum(1)
    return np.angle((weights * np.exp(2j * np.pi * values / turn)).sum(1)) * turn / (2 * np.pi)
