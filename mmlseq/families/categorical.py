"""Symbols from a finite alphabet."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY, adaptive_length, multistate_cost, spelling_cost
from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_ALPHABET, refuse_above
from mmlseq.base.symbols import plain, text_of
from mmlseq.families.columns import Survey, refuse_where
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Features, check_names

OTHER = "<other>"
_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_FEW_LEVELS = 12  # past this, random places seldom line up with the classes


@dataclass(frozen=True, repr=False)
class Categorical(Dependent):
    """A symbol, with ``probabilities`` of shape (classes, levels).

    Symbols are matched by their text. If the only levels are true and false, or 1 and 0, later data may spell them
    either way and in any case.

    Parameters
    ----------
    levels : sequence, optional
        The alphabet. By default it is the distinct values of the fitted data, sorted.
    open : bool
        Whether later data may hold new symbols, as with pages or calls. ``probabilities`` then has a last column for
        them, and each is also charged for its spelling. Otherwise a new symbol is an error.
    """

    levels: Any = None
    open: bool = False

    parameter_names = ("probabilities",)

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", tuple(map(plain, self.levels)))
            refuse_above(MAX_ALPHABET, len(self.levels), "levels")
            if len(set(map(str, self.levels))) < len(self.levels):
                raise InputError("a categorical attribute's levels must differ from each other")
        super().__post_init__()

    @property
    def alphabet(self) -> tuple[Any, ...]:
        """What each column of ``probabilities`` stands for."""
        return (*self.levels, OTHER) if self.open or not self.levels else self.levels

    @property
    def n_parameters(self) -> int:
        return max(len(self.levels) + self.open, 1)

    @property
    def n_free_parameters(self) -> int:
        return self.n_parameters - 1

    @property
    def n_slots(self) -> int:
        return 1 + self.n_parameters

    @property
    def priors(self) -> tuple[np.ndarray, np.ndarray]:
        """The pseudocount of each Dirichlet prior that a class may use, and the nits for naming it."""
        n_sparse = int(math.log(self.n_parameters, 6)) + 1 if self.n_parameters > 3 else 0
        return 6.0 ** -np.arange(n_sparse + 1), np.log([1 + bool(n_sparse)] + [2 * n_sparse] * n_sparse)

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        if self.levels is not None:
            return [Survey()]
        column = columns[0]
        distinct = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else _factorised(column)[1]
        refuse_above(MAX_ALPHABET, len(distinct), f"levels in column {column.name!r}")
        return [Survey(int(column.count()), distinct={str(level): level for level in map(plain, distinct)})]

    def adapt(self, surveys: list[Survey]) -> Self:
        if self.levels is not None:
            return self
        return replace(self, levels=sorted(surveys[0].distinct.values(), key=lambda x: (isinstance(x, str), x)))

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        """Each level's number; -1 if missing; for a new symbol, the number of levels plus its length in bytes."""
        codes, seen = _factorised(columns[0])
        known = {str(level): number for number, level in enumerate(self.levels)}  # by text, as files give it
        texts = [text_of(symbol) for symbol in seen]
        if truths := self._truths:
            texts = [truths.get(_TRUTHS.get(text.lower()), text) for text in texts]
        values = np.array([known.get(text, len(known) + len(text.encode())) for text in texts] + [-1], np.int32)[codes]
        if not self.open:
            problem = "is not one of the model's levels; fit with levels=..., or allow new ones with open=True (--open)"
            refuse_where(values >= len(known), columns[0], problem)
        return values

    @cached_property
    def _truths(self) -> dict[bool | None, str]:
        """If the levels are just true and false, how each is spelt. Every program saves them in its own way."""
        truths = {_TRUTHS.get(text.lower()): text for text in map(str, self.levels)}
        return {} if None in truths or len(truths) < len(self.levels) else truths

    def features(self, values: np.ndarray) -> Features:
        return Features(values >= 0, symbols=np.minimum(values, len(self.levels)) if self.open else values)

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray | float:
        return -spelling_cost(values - len(self.levels)) * (values >= len(self.levels)) if self.open else 0.0

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        n = self.n_parameters
        places = np.eye(n)[:, : max(n - 1, 1)] if n <= 4 else random.standard_normal((n, 4))
        if n > _FEW_LEVELS:
            places[:, :2] = _near_neighbours(np.minimum(values[values >= 0], n - 1), places[:, :2])
        return np.where(values[:, None] >= 0, places[np.minimum(values, n - 1)], np.nan)

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        return self.coefficients_of(parameters)

    @staticmethod
    def coefficients_of(parameters: np.ndarray) -> np.ndarray:
        coefficients = np.zeros((*parameters.shape[:-1], 1 + parameters.shape[-1]))
        with np.errstate(divide="ignore"):
            np.log(parameters, out=coefficients[..., 1:])
        return coefficients

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return self._estimate(statistics, np.ones(self.n_parameters))[0]

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        return self._cost(statistics, np.ones(self.n_parameters), certainty)[1]

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The free levels share what probability the fixed ones leave. A forbidden symbol is fixed at 0."""
        free = np.isnan(fixed)
        probabilities, cost = self._cost(statistics, free.astype(float), certainty)
        left = np.maximum(1 - np.nansum(fixed, -1, keepdims=True), 0)
        return np.where(free, probabilities * left, fixed), cost * (free.sum(-1) > 1)

    def _estimate(self, statistics: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities, the Dirichlet prior behind them, and the cost of naming it.

        The prior is uniform half the time. Otherwise it is one of several sparse ones, which suit a class that uses
        little of a large alphabet.
        """
        counts = np.maximum(statistics[..., 1:], 0) * free
        options, costs = self.priors
        weights = np.ones((*counts.shape[:-1], 1))
        naming = np.zeros(counts.shape[:-1])
        if len(options) > 1:
            choice = np.argmin([adaptive_length(counts, w * free) + c for w, c in zip(options, costs, strict=True)], 0)
            weights = options[choice][..., None]
            naming = costs[choice]
        smoothed = counts + weights * free / 2
        return smoothed / (smoothed.sum(-1, keepdims=True) + TINY), weights * free, naming

    def _cost(self, statistics: np.ndarray, free: np.ndarray, certainty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities, prior, naming = self._estimate(statistics, free)
        counts = np.maximum(statistics[..., 1:], 0) * free
        return probabilities, naming + multistate_cost(counts, prior, probabilities, certainty)

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[Any]:
        if not self.levels and not self.open:  # its column was empty
            return [np.full(len(classes), None)]
        # Class k's levels divide the interval from k to k + 1, so one search serves every class.
        edges = np.cumsum(parameters, axis=1)
        edges = (edges / edges[:, -1:] + np.arange(len(parameters))[:, None]).ravel()
        drawn = np.searchsorted(edges, classes + random.random(len(classes)) * (1 - 1e-12), side="right")
        return [pd.Index(self.alphabet).array.take(drawn - classes * self.n_parameters)]

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        return {"probabilities": parameters}

    def describe(self, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
        likeliest = np.argsort(-parameters, axis=1, kind="stable")[:, :3]
        alphabet = self.alphabet
        texts = [
            [f"{alphabet[i]} {p[i]:.0%}" for i in top if p[i] >= 0.005 or i == top[0]]
            for p, top in zip(parameters, likeliest, strict=True)
        ]
        return {str(columns[0]): list(map(", ".join, texts))}

    def forbidding(self, parameters: np.ndarray) -> np.ndarray:
        return parameters == 0

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        check_names(self, named)
        probabilities = distributions(named["probabilities"], 2, "probabilities")
        family = self if self.levels is not None else replace(self, levels=range(probabilities.shape[1] - self.open))
        if probabilities.shape[1] != family.n_parameters:
            raise InputError(f"probabilities must have {family.n_parameters} columns, one for each level")
        return family, probabilities


def _factorised(column: pd.Series) -> tuple[np.ndarray, Any]:
    try:
        return pd.factorize(column)
    except TypeError:
        several = np.array([not isinstance(cell, Hashable) for cell in column])
        refuse_where(several, column, "is not a single value; give each value a row or a column of its own")
        raise


def _near_neighbours(symbols: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Move each level to the mean place of the symbols beside it, again and again, so that like company gathers."""
    here = np.r_[symbols[1:], symbols[:-1]]
    beside = np.r_[symbols[:-1], symbols[1:]]
    counts = np.bincount(here, minlength=len(places)) + 1.0
    moved = places.T.copy()
    for axis in moved:
        for _ in range(10):
            axis[:] = np.bincount(here, axis[beside], len(places)) / counts
            axis -= (axis * counts).sum() / counts.sum()
            axis /= np.abs(axis).max() + TINY
    return moved.T


def distributions(given: ArrayLike, n_axes: int, what: str) -> np.ndarray:
    """Check that the last axis holds probabilities. Those typed to a few decimals are scaled to add up to 1."""
    array = np.array(given, float)
    if array.ndim != n_axes or not array.size or not np.all(array >= 0) or np.abs(array.sum(-1) - 1).max() > 2e-3:
        raise InputError(f"{what} must be {'rows of ' * (n_axes - 1)}probabilities that add up to 1")
    totals = array.sum(-1, keepdims=True)
    return np.where(np.abs(totals - 1) < 1e-9, array, array / totals)
