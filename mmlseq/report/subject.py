"""What a report is about, with the results that several of its sections need."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.tables import TableSource
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.plots.grouping import classes_of
from mmlseq.plots.palette import Palette, palette_of
from mmlseq.regimes.regimes import Regimes

_MOST_MEMBERSHIPS = 50_000_000  # rows times classes
_MOST_CHECKED = 1_200_000  # rows times columns times classes, for residuals
_FEWEST_CHECKED = 2_000  # rows
_MOST_SEARCHED = 1_000_000  # values times classes squared, for which searching other counts takes seconds
_COUNTS_AROUND = 2


@dataclass(frozen=True, eq=False)
class Rows:
    """A table with its sequences."""

    table: pd.DataFrame
    sequence: Hashable | None
    lengths: ArrayLike | None

    @property
    def keywords(self) -> dict[str, Any]:
        return {"table": self.table, "sequence": self.sequence, "lengths": self.lengths}


@dataclass(frozen=True, eq=False)
class Subject:
    """Whatever concerns the rows needs ``given``."""

    shown: Model | Regimes
    given: Rows | None

    @property
    def model(self) -> Model:
        return classes_of(self.shown)

    @property
    def rows(self) -> Rows:
        assert self.given is not None
        return self.given

    @cached_property
    def source(self) -> TableSource:
        return source_of(self.model.state, **self.rows.keywords)

    @cached_property
    def palette(self) -> Palette:
        return palette_of(self.shown, self.given and self.given.table)

    @cached_property
    def classified(self) -> Rows:
        """The rows, or as many of them as have memberships that fit in memory."""
        return self._first(_MOST_MEMBERSHIPS // self.model.n_classes)

    @cached_property
    def group_memberships(self) -> np.ndarray:
        """(classified rows, groups)."""
        return self.shown.memberships(**self.classified.keywords).to_numpy() @ self.palette.members

    @cached_property
    def checked(self) -> Rows:
        """The rows, or as many of them as can be checked quickly."""
        work = self.model.n_classes * len(self.model.state.layout.columns)
        return self._first(max(_MOST_CHECKED // work, _FEWEST_CHECKED))

    @cached_property
    def residuals(self) -> pd.DataFrame:
        return self.model.residuals(**self.checked.keywords).dropna(axis=1, how="all")

    @property
    def is_small(self) -> bool:
        """Whether there is time to fit further models."""
        n_values = self.source.n_rows * len(self.model.state.layout.columns)
        return n_values * (self.model.n_classes + _COUNTS_AROUND) ** 2 <= _MOST_SEARCHED

    @cached_property
    def rivals(self) -> dict[int, Model]:
        """The best models at the nearest class counts, if the table is the fitted one and they are quick to find."""
        model = self.model
        n = model.n_classes
        if self.given is None or model.state.fitting is None or not self.is_small:
            return {}
        counts = [count for count in range(max(n - _COUNTS_AROUND, 1), n + _COUNTS_AROUND + 1) if count != n]
        try:
            total = model.message_length_on(**self.rows.keywords).total
            is_fitted = math.isclose(total, model.message_length.total, abs_tol=0.1)
            return model.best_by_count(counts=counts, **self.rows.keywords) if is_fitted else {}
        except InputError:  # prior knowledge allows no such count
            return {}

    def part(self, rows: Rows) -> str:
        """Words for a caption, if these are not all the rows."""
        return "" if len(rows.table) == self.source.n_rows else f", in the first {len(rows.table):,} rows"

    def _first(self, n_rows: int) -> Rows:
        source = self.source
        if source.n_rows <= n_rows:
            return Rows(source.table, self.rows.sequence, self.rows.lengths)
        runs = source.sequences
        table = source.table.iloc[runs.group(np.arange(source.n_rows))[:n_rows]]
        if self.rows.lengths is None:
            return Rows(table, self.rows.sequence, None)
        return Rows(table, None, np.diff(np.append(runs.offsets[runs.offsets < n_rows], n_rows)))
