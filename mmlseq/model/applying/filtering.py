"""The forward recursion row by row, for a whole table or for rows as they arrive.

The fast kernel's rounding depends on how the rows fall into lanes and on whether any value is missing. Here a row's
result is a function of that row and the ones before it, to the last bit.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, require_count
from mmlseq.base.limits import MAX_RESULT_CELLS, refuse_above
from mmlseq.engine.blocks import BLOCK_ROWS
from mmlseq.engine.exact import ImpossibleRow, chain_of, log_of
from mmlseq.engine.layout import Attribute
from mmlseq.engine.tables import TableSource
from mmlseq.kernels.paths import log_propagate
from mmlseq.model.applying.reading import source_of
from mmlseq.model.state import State

if TYPE_CHECKING:
    from mmlseq.model.model import Model


class Recursion:
    """What the forward recursion needs of a model, worked out once."""

    def __init__(self, state: State) -> None:
        self.layout, self._parameters = state.layout, state.hypothesis.parameters[0]
        self._coefficients = state.layout.coefficients(state.hypothesis.parameters, coded=False)[0].T.copy()
        self.initial, self.transitions = chain_of(state.hypothesis)
        self.start = log_of(self.initial)

    def _log_densities(self, attribute: Attribute, values: Any) -> np.ndarray:
        features, coefficients = attribute.family.features(values), self._coefficients[attribute.slots]
        regular, slot = coefficients[0], 1
        if features.centred is not None:
            regular, slot = regular + coefficients[2] * (features.centred[:, None] - coefficients[1]) ** 2, 3
        for angle in features.angles:
            # A matrix product's rounding would depend on the number of rows.
            regular = regular + np.outer(np.cos(angle), coefficients[slot])
            regular += np.outer(np.sin(angle), coefficients[slot + 1])
            slot += 2
        if features.symbols is not None:
            regular = regular + coefficients[slot + len(features.linear) + np.maximum(features.symbols, 0)]
        densities = np.where(features.present[:, None], regular, 0.0)
        for feature, weights in zip(features.linear, coefficients[slot:], strict=False):
            densities += np.where(np.isnan(feature), 0, feature)[:, None] * weights
        if features.irregular is not None and len(rows := np.flatnonzero(features.irregular)):
            parameters = self._parameters[:, attribute.parameters]
            densities[rows] += attribute.family.irregular_log_densities(values[rows], parameters, False)
        return densities

    def step(self, values: list[Any], restarts: np.ndarray, incoming: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' filtered probabilities, and the log predictions for each of them and for the row after."""
        densities = np.zeros((len(restarts) - 1, len(incoming)))
        for attribute, column in zip(self.layout.attributes, values, strict=True):
            densities += self._log_densities(attribute, column)
        predicted, masses = np.empty((len(restarts), len(incoming))), np.empty(len(densities))
        stuck = log_propagate(densities, restarts, self.transitions, self.start, incoming, predicted, masses)
        if stuck >= 0:
            raise ImpossibleRow(stuck)
        return np.exp(predicted[:-1] + densities - masses[:, None]), predicted

    def run(self, source: TableSource, before: bool = False) -> np.ndarray:
        """(rows, classes) in grouped order: given each row and its past or, with ``before``, its past alone."""
        values, restarts = source.values(self.layout), np.append(source.sequences.first_rows(), True)
        probabilities, message = np.empty((len(restarts) - 1, len(self.start))), self.start
        for first in range(0, len(probabilities), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            try:
                filtered, predicted = self.step([v[rows] for v in values], restarts[first : rows.stop + 1], message)
            except ImpossibleRow as error:
                raise InputError(f"{source.describe_row(first + error.row)} is impossible under the model") from None
            probabilities[rows], message = np.exp(predicted[:-1]) if before else filtered, predicted[-1]
        return probabilities

    def ahead(self, following: np.ndarray, steps: int) -> np.ndarray:
        """(sequences, steps, classes), from the (sequences, classes) probabilities for the first step."""
        check_count(steps, "steps", following.size)
        probabilities = np.empty((len(following), steps, following.shape[1]))
        for step in range(steps):
            probabilities[:, step] = following
            following = following @ self.transitions
        return probabilities


def check_count(count: Any, name: str, cells_each: int = 1) -> None:
    require_count(count, name)
    refuse_above(MAX_RESULT_CELLS, int(count) * cells_each, "numbers in the result")


def filtered(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """The probability of each class at each row, given that row and the ones before it in its sequence.

    Appending rows never changes the result for earlier ones.
    """
    source = source_of(self, table, sequence, lengths)
    probabilities = source.sequences.ungroup(Recursion(self.state).run(source))
    return pd.DataFrame(probabilities, source.table.index, self.classes, copy=False)
