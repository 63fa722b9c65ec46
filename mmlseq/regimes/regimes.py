"""The regimes that were found, and what they say of a table."""

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.coding import TINY
from mmlseq.base.display import as_html, counted
from mmlseq.base.files import PathLike
from mmlseq.engine.decoding import best_path
from mmlseq.engine.tables import TableSource
from mmlseq.model import storage
from mmlseq.model.applying.reading import naming_impossible_rows, source_of
from mmlseq.model.labels import without_labels
from mmlseq.model.message import MessageLength
from mmlseq.model.model import Column, Lengths, Model
from mmlseq.model.state import State
from mmlseq.model.summary import Summary
from mmlseq.regimes.chains import Chains
from mmlseq.regimes.kinetics import Kinetics, divided_classes
from mmlseq.regimes.posterior import Posterior, class_densities

_MOST_OF_THE_ROWS = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Regimes:
    """Slow states, each a chain over the classes of ``model``. Get them from ``fit_regimes`` or ``load``.

    Every method that takes a table also takes ``sequence=`` or ``lengths=``, as those of `Model` do.
    """

    model: Model
    _chains: Chains
    _class_parts: Mapping[str, float]  # the nits for the classes, and for the data given each row's class
    _lengths: Mapping[int, float]  # the nits for the paths, at best, for each number of regimes that was tried
    _traits: tuple[str, ...]

    @property
    def n_regimes(self) -> int:
        """The number of regimes."""
        return self._chains.n_regimes

    @property
    def regimes(self) -> pd.Index:
        """Their names: 0 for the one with most rows, then 1, 2, ..."""
        return pd.RangeIndex(self.n_regimes, name="regime")

    @property
    def transitions(self) -> np.ndarray:
        """(regimes, regimes): how often each regime followed that of the row before, in the fitted rows."""
        counts = self._chains.switches[:-1] + TINY * np.eye(self.n_regimes)
        return counts / counts.sum(1, keepdims=True)

    @property
    def class_transitions(self) -> np.ndarray:
        """(regimes, classes, classes): each regime's chain."""
        return self._chains.step_probabilities[:, :-1].copy()

    @property
    def class_shares(self) -> pd.DataFrame:
        """Regimes by classes: the share of each regime's fitted rows that each class has."""
        rows = self._chains.class_rows
        return pd.DataFrame(rows / rows.sum(1, keepdims=True), self.regimes, self.model.classes)

    @property
    def message_length(self) -> MessageLength:
        """That of the classes, the path of regimes, the path of classes, and the data given that path."""
        return MessageLength({**self._class_parts, **self._chains.parts})

    @property
    def lengths(self) -> pd.Series:
        """The shortest message that the search saw for each number of regimes, in nits."""
        paths = pd.Series(self._lengths, name="nits").rename_axis("regimes").sort_index()
        return paths + sum(self._class_parts.values())

    def summary(self) -> pd.DataFrame:
        """A row for each regime: its share of the fitted rows, its visits, and what sets it apart.

        ``mean visit`` is in rows. ``classes`` is how many classes it takes to cover nine tenths of the regime's rows.
        """
        rows = self._chains.class_rows.sum(1)
        visits = self._chains.moves.sum(0)
        covered = np.sort(self.class_shares.to_numpy())[:, ::-1].cumsum(1)
        columns = {
            "share": rows / rows.sum(),
            "visits": visits.astype(int),
            "mean visit": rows / visits,
            "classes": (covered < _MOST_OF_THE_ROWS).sum(1) + 1,
            "set apart by": self._traits,
        }
        return Summary(columns, self.regimes)

    def __repr__(self) -> str:
        sizes = f"{counted(self.n_regimes, 'regime')} over {counted(self.model.n_classes, 'class')}"
        return f"<Regimes: {sizes}, {self.message_length.total:,.1f} nits>"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self)[1:-1])}</p>\n{as_html(self.summary().reset_index())}"

    def save(self, path: PathLike) -> None:
        """Write the regimes and their classes as versioned JSON."""
        document = {
            "kind": "regimes",
            "model": {"version": storage.VERSION, **storage.document_of(without_labels(self.model.state))},
            "visit": self._chains.code.visit,
            "steps": self._chains.steps.astype(int),
            "switches": self._chains.switches.astype(int),
            "class_parts": dict(self._class_parts),
            "lengths": dict(self._lengths),
            "traits": self._traits,
        }
        storage.write(path, document)

    # Each row's regime

    def _paths(self, table: Any, sequence: Column, lengths: Lengths) -> tuple[TableSource, np.ndarray, np.ndarray]:
        """The classes and the regimes, with each sequence's rows together."""
        source = source_of(self.model.state, table, sequence, lengths)
        classes = class_path(self.model.state, source)
        return source, classes, self._chains.likeliest(classes, source.sequences.first_rows())

    def decode(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.Series:
        """The regimes on the most probable path, given the model's most probable path of classes."""
        source, _, regimes = self._paths(table, sequence, lengths)
        return pd.Series(source.sequences.ungroup(regimes), source.table.index, name="regime")

    def segments(
        self, table: Any, *, time: Column = None, sequence: Column = None, lengths: Lengths = None
    ) -> pd.DataFrame:
        """A row for each visit on the decoded path: its sequence, regime, first and last row, and number of rows.

        ``first`` and ``last`` are labels in the table's index or, if ``time`` names a column, that column's values.
        """
        source, _, regimes = self._paths(table, sequence, lengths)
        sequences = source.sequences
        firsts = np.flatnonzero(sequences.first_rows() | (np.diff(regimes, prepend=-1) != 0))
        ends = np.append(firsts[1:], len(regimes))
        labels = source.table.index.to_flat_index() if time is None else pd.Index(source.column(time))
        labels = labels.take(sequences.group(np.arange(len(regimes))))
        columns = {
            "sequence": sequences.names.take(np.searchsorted(sequences.offsets, firsts, "right") - 1),
            "regime": regimes[firsts],
            "first": labels.take(firsts),
            "last": labels.take(ends - 1),
            "rows": ends - firsts,
        }
        return pd.DataFrame(columns).rename_axis("segment")

    def memberships(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """The probability of each regime at each row, given the whole of its sequence."""
        source = source_of(self.model.state, table, sequence, lengths)
        return self._by_row(source, self._posterior(source).memberships())

    def filter(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """The same without look-ahead: given that row and the ones before it. Later rows never change it."""
        source = source_of(self.model.state, table, sequence, lengths, look_ahead=False)
        return self._by_row(source, self._posterior(source).filtered())

    def _posterior(self, source: TableSource) -> Posterior:
        return Posterior(self._chains, class_densities(self.model.state, source), source.restarts)

    def _by_row(self, source: TableSource, probabilities: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(source.sequences.ungroup(probabilities), source.table.index, self.regimes)

    # Kinetics

    def kinetics(
        self, table: Any, *, level: float = 0.95, seed: int | None = 0, sequence: Column = None, lengths: Lengths = None
    ) -> Kinetics:
        """The table decoded once, for timescales, passage times and the Chapman-Kolmogorov test, with intervals.

        ``level`` is the probability that an interval should hold, and ``seed`` is for the bootstrap that gives it.
        """
        source, classes, regimes = self._paths(table, sequence, lengths)
        states = divided_classes(self._chains)[regimes, classes]
        return Kinetics(states, regimes, self.n_regimes, source.sequences.offsets, level, seed)

    def timescales(
        self,
        table: Any,
        lags: Iterable[int] | int | None = None,
        n: int | None = None,
        *,
        of: str = "classes",
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """The implied timescales in rows: a row for each lag, and a column for each process, the slowest first.

        The parameters are those of `Kinetics.timescales`, which also gives intervals.
        """
        return self.kinetics(table, sequence=sequence, lengths=lengths).timescale_estimates(lags, n, of=of)


def class_path(state: State, source: TableSource) -> np.ndarray:
    with naming_impossible_rows(source):
        return best_path(source.load(state.layout), state.hypothesis)
