"""Symbols that depend on the symbol before: by a table with a row for each, or only by being held."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import multistate_cost
from mmlseq.base.errors import InputError
from mmlseq.base.limits import refuse_above
from mmlseq.families import optional
from mmlseq.families.categorical import Categorical, distributions
from mmlseq.families.family import Family, Features
from mmlseq.families.inputs import Given, Input

MOST_TABLE_LEVELS = 100
_HOLD_ROUNDS = 15


@dataclass(frozen=True)
class SymbolTable(Family):
    """Statistics are the count, and then those of each symbol after each symbol, or after none that is known.

    Parameters are the class's probabilities overall, which serve after an unknown symbol, and then the table. If
    symbols are only held, they are the probabilities of a symbol that is drawn afresh, and then the chance of holding.
    """

    declared: Categorical

    inputs = (Input(lag=1),)

    def __post_init__(self) -> None:
        if self.declared.levels is None:
            raise InputError("give the levels of a stated symbol that depends on the one before")
        refuse_above(MOST_TABLE_LEVELS, self._size, "levels of a symbol that depends on the one before")

    @cached_property
    def _base(self) -> Categorical:
        return self.declared.plain()

    @property
    def _size(self) -> int:
        return self.declared.n_parameters

    @property
    def levels(self) -> tuple[Any, ...]:
        return self.declared.levels

    @property
    def alphabet(self) -> tuple[Any, ...]:
        return self.declared.alphabet

    @property
    def parameter_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return "probabilities", "held" if self.declared.held else "after"

    @property
    def n_parameters(self) -> int:
        return self._size + (1 if self.declared.held else self._size**2)

    @property
    def n_free_parameters(self) -> int:
        return self._size if self.declared.held else self._size * (self._size - 1)

    @property
    def n_slots(self) -> int:
        return 1 + (self._size + 1) * self._size

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        return self.declared.read(columns)

    def _rows(self, inputs: np.ndarray) -> np.ndarray:
        return np.nan_to_num(inputs[..., 0], nan=self._size).astype(np.int64)

    def features(self, values: Given) -> Features:
        return Features(
            values.own >= 0, symbols=self._rows(values.inputs) * self._size + np.minimum(values.own, self._size - 1)
        )

    def log_constant(self, values: Given, averaged: bool) -> np.ndarray | float:
        return self._base.log_constant(values.own, averaged)

    def coordinates(self, values: Given, random: np.random.Generator) -> np.ndarray:
        stayed = np.where(np.isnan(values.inputs[:, 0]), np.nan, values.own == values.inputs[:, 0])
        return np.column_stack([self._base.coordinates(values.own, random), stayed])

    def _table(self, parameters: np.ndarray) -> np.ndarray:
        """(..., levels + 1, levels), with a last row for no known symbol before."""
        first = parameters[..., None, : self._size]
        if self.declared.held:
            held = parameters[..., None, self._size :]
            after = held * np.eye(self._size) + (1 - held) * first
        else:
            after = parameters[..., self._size :].reshape(*parameters.shape[:-1], self._size, self._size)
        return np.concatenate([after, first], axis=-2)

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        return self._base.coefficients_of(self._table(parameters).reshape(*parameters.shape[:-1], -1))

    def _counts(self, statistics: np.ndarray) -> np.ndarray:
        return np.maximum(statistics[..., 1:], 0).reshape(*statistics.shape[:-1], self._size + 1, self._size)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        counts = self._counts(statistics)
        if not self.declared.held:
            after = self._base.estimate(_counted(counts[..., :-1, :])).reshape(*statistics.shape[:-1], -1)
            return np.concatenate([self._base.estimate(_counted(counts.sum(-2))), after], axis=-1)
        held = counts.diagonal(0, -2, -1) / 2
        for _ in range(_HOLD_ROUNDS):
            fresh = counts.sum(-2) - held + 0.5
            rate = ((held.sum(-1) + 0.5) / (counts[..., :-1, :].sum((-2, -1)) + 1))[..., None]
            held = counts.diagonal(0, -2, -1) * rate / (rate + (1 - rate) * fresh / fresh.sum(-1, keepdims=True))
        return np.concatenate([self._base.estimate(_counted(counts.sum(-2) - held)), rate], axis=-1)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        counts = self._counts(statistics)
        table = self._table(parameters)
        if not self.declared.held:
            return self._base.cost(table, _counted(counts), certainty[..., None]).sum(-1)
        held = counts.diagonal(0, -2, -1) * parameters[..., -1:] / (table.diagonal(0, -2, -1) + 1e-300)
        kinds = np.stack([held.sum(-1), counts[..., :-1, :].sum((-2, -1)) - held.sum(-1)], axis=-1)
        of_rate = multistate_cost(kinds, np.ones(2), (kinds + 0.5) / (kinds.sum(-1, keepdims=True) + 1), certainty)
        return of_rate + self._base.cost(parameters[..., :-1], _counted(counts.sum(-2) - held), certainty)

    def probabilities(self, parameters: np.ndarray, inputs: np.ndarray | None = None) -> np.ndarray:
        """Without inputs, each class's overall."""
        if inputs is None:
            return parameters[..., : self._size]
        table = self._table(parameters)
        rows = self._rows(inputs)[..., None, None]
        return np.take_along_axis(table[(None,) * (rows.ndim - table.ndim)], rows, axis=-2)[..., 0, :]

    def overall(self, parameters: np.ndarray) -> np.ndarray:
        return self.probabilities(parameters)

    def sample(
        self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator, inputs: Any = None
    ) -> list[Any]:
        rows = self._table(parameters).reshape(-1, self._size)
        return self._base.sample(rows, classes * (self._size + 1) + self._rows(inputs), random)

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        rest = parameters[:, self._size :]
        rest = rest[:, 0] if self.declared.held else rest.reshape(-1, self._size, self._size)
        return dict(zip(self.parameter_names, (parameters[:, : self._size], rest), strict=True))

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        if set(named) != set(self.parameter_names):
            raise InputError(f"this Categorical has the parameters {', '.join(self.parameter_names)}")
        first = self._base.stated({"probabilities": named["probabilities"]}, columns)[1]
        if self.declared.held:
            held = np.broadcast_to(np.asarray(named["held"], float), len(first))
            rest = distributions(np.column_stack([held, 1 - held]), 2, "held and its complement")[:, :1]
        else:
            rest = distributions(named["after"], 3, "after").reshape(len(first), self._size**2)
        return self, np.hstack([first, rest])

    def describe(self, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
        overall = self.overall(parameters)
        stays = np.vecdot(overall, self._table(parameters).diagonal(0, -2, -1))
        return optional.describe(self._base, overall, columns) | {f"{columns[0]} repeats": stays}


def _counted(counts: np.ndarray) -> np.ndarray:
    """As a plain symbol's statistics."""
    return np.concatenate([counts.sum(-1, keepdims=True), counts], axis=-1)
