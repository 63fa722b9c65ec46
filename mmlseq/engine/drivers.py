"""The covariates that act on transitions and on starts, and their values as the kernel takes them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mmlseq.base.limits import refuse_above
from mmlseq.engine.inputs import look_up, source_of
from mmlseq.families import Input
from mmlseq.families.columns import Survey, refuse_where
from mmlseq.families.dependent import given_terms
from mmlseq.families.terms import MOST_TERMS, Term

FURTHEST = 1000.0  # sds from its mean at which a term counts, so that a stray value cannot swamp the sums


@dataclass(frozen=True)
class Drivers:
    """A row's own ``transitions`` terms drive the step into it. ``starts`` are for first rows, or independent ones.

    Once they are ``scaled`` to some data, a missing term is taken at its mean there. Until then it is an error.
    """

    transitions: tuple[Term, ...] = ()
    starts: tuple[Term, ...] = ()
    scaled: bool = True

    def __bool__(self) -> bool:
        return bool(self.transitions or self.starts)

    @classmethod
    def given(cls, transitions: Iterable[Any], starts: Iterable[Any], kinds: Mapping[Hashable, Any]) -> Self:
        """From what `as_given` returns. ``kinds`` has a family for each column that holds symbols."""
        drivers = cls(tuple(given_terms(transitions, kinds)), tuple(given_terms(starts, kinds)), scaled=False)
        refuse_above(MOST_TERMS, len(drivers.terms), "terms for the transitions and starts")
        return drivers

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.transitions + self.starts

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(term.column for term in self.terms))

    @property
    def inputs(self) -> list[Input]:
        return [replace(term.inputs[0], take="value") for term in self.terms]

    def check(self, column: pd.Series) -> None:
        if not self.scaled and column.name in self.columns:
            refuse_where(column.isna().to_numpy(), column, "is missing, and a stated model has no mean to stand in")

    def scaled_to(self, surveys: Mapping[Hashable, Survey]) -> "Drivers":
        def scaled(term: Term) -> Term:
            term = term.scaled_to(surveys[term.column])
            return term if term.levels is None else replace(term, middle=1 / len(term.levels))

        return Drivers(tuple(map(scaled, self.transitions)), tuple(map(scaled, self.starts)))

    def at_rows(self, sources: Mapping[Input, np.ndarray], places: np.ndarray) -> np.ndarray:
        """(rows, terms): each row's own, in sds from their means. ``places`` are the rows' in their sequences."""
        rows = np.arange(len(places))
        values = np.empty((len(rows), len(self.terms)))
        for column, term, given in zip(values.T, self.terms, self.inputs, strict=True):
            column[:] = self.standardised(term, look_up(given, sources[source_of(given)], rows, places))
        return values

    def standardised(self, term: Term, inputs: np.ndarray) -> np.ndarray:
        values = (term.values(inputs) - term.middle) / term.spread
        return np.nan_to_num(np.clip(values, -FURTHEST, FURTHEST) if self.scaled else values)

    def leaving(self, at_rows: np.ndarray) -> np.ndarray:
        """With the transitions' terms moved up a row, so that a row has all that it takes to leave it."""
        n = len(self.transitions)
        moved = at_rows.copy()
        moved[:-1, :n] = at_rows[1:, :n]
        moved[-1:, :n] = 0
        return moved


NO_DRIVERS = Drivers()
