"""A filter that takes rows as they arrive."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.exact import ImpossibleRow, log_of
from mmlseq.engine.states import by_class
from mmlseq.engine.tables import TableSource, as_frame
from mmlseq.model.applying.driving import ahead, future_drivers, note_missing_drivers
from mmlseq.model.applying.filtering import check_count, forward
from mmlseq.model.applying.individuals import CHECKPOINTS, from_first_rows
from mmlseq.model.applying.reading import naming_impossible_rows
from mmlseq.model.state import State

_FIRST_ROW = pd.RangeIndex(1)


class _Open(NamedTuple):
    """A sequence that may go on."""

    predicted: np.ndarray  # the log probability of each hidden state at its next row, or at its last if that is redone
    last: np.ndarray | None = None  # the probability of each at its last row
    n_rows: int = 0
    recent: list[np.ndarray] | None = None  # what was read of as many of its last rows as may be needed
    offsets: np.ndarray | None = None  # those that its last row had


class Stream:
    """Gives what ``Model.filter`` would, and remembers only a few numbers for each open sequence.

    If individuals have offsets, it also keeps a sequence's rows while it is still learning from them: up to 4,096.

    If rows hold the model's sequence column, each id is followed on its own; otherwise they are one sequence. A call
    that raises an error leaves the stream as it was.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._columns = [*state.layout.columns, *state.layout.covariates]
        self._fresh = _Open(log_of(state.hidden_chain[0]))
        self._open: dict[Hashable, _Open] = {}

    def update(self, rows: Any) -> Any:
        """Take the next row, or several.

        Parameters
        ----------
        rows : mapping, Series, DataFrame or array
            One row is a mapping or Series from column name to value, with None or NaN for a missing value.

        Returns
        -------
        Series or DataFrame
            The probability of each class at that row, or at each row of a table.
        """
        if isinstance(rows, pd.Series) and len(self._columns) == 1:
            if self._columns[0] not in rows:
                return self._take_table(rows.to_frame())
            if len(rows) > 1 and rows.index.dtype.kind == "i":
                raise InputError("this Series could be one row or one column; give a dict or a DataFrame")
        if isinstance(rows, Mapping | pd.Series):
            return self._take_row(rows)
        if np.ndim(rows) < 2 and len(self._columns) > 1:
            self._state.check_width(np.size(rows), self._state.sequence)
            return self._take_row(dict(enumerate(np.atleast_1d(rows))))
        return self._take_row({0: rows}) if np.ndim(rows) == 0 else self._take_table(as_frame(rows))

    def _take_row(self, row: Any) -> pd.Series:
        label = getattr(row, "name", None)
        name = row.get(self._state.sequence)
        index = _FIRST_ROW if label is None else pd.Index([label])
        if name is not None and pd.isna(name):
            raise InputError("the row's sequence id is missing")
        if absent := [column for column in self._columns if column not in row]:
            raise InputError(f"the row has no column {absent[0]!r}; give None for a missing value")
        read = self._state.layout.read(lambda column: pd.Series([row[column]], index, name=column))
        if missing := [column for column in self._state.layout.drivers.columns if pd.isna(row[column])]:
            note_missing_drivers(self._state, pd.DataFrame(np.nan, [0], missing), np.array([name not in self._open]))
        try:
            filtered, self._open[name] = self._advance(name, read)
        except ImpossibleRow:
            raise InputError("the row is impossible under the model, given the rows before it") from None
        return pd.Series(filtered[0], self._state.index, copy=False)

    def _take_table(self, table: pd.DataFrame) -> pd.DataFrame:
        state = self._state
        if not len(table):
            return pd.DataFrame(index=table.index, columns=state.index, dtype=float)
        if isinstance(table.columns, pd.RangeIndex):
            state.check_width(table.shape[1], state.sequence)
        source = TableSource.of(table, state.sequence if state.sequence in table.columns else None, threads=1)
        sequences = source.sequences
        read = source.read(state.layout)
        note_missing_drivers(state, table)
        probabilities = np.empty((len(table), state.n_classes))
        advanced = {}
        names = [None] if sequences.ids is None else sequences.ids
        for name, first, end in zip(names, sequences.offsets[:-1], sequences.offsets[1:], strict=True):
            with naming_impossible_rows(source, first):
                probabilities[first:end], advanced[name] = self._advance(name, [column[first:end] for column in read])
        self._open |= advanced
        return pd.DataFrame(sequences.ungroup(probabilities), table.index, state.index, copy=False)

    def _advance(self, name: Hashable, read: list[Any]) -> tuple[np.ndarray, _Open]:
        """The probabilities of the classes at a sequence's next rows, and how it then stands."""
        layout = self._state.layout
        before = self._open.get(name, self._fresh)
        n_new = len(read[0])
        n_rows = before.n_rows + n_new
        if before.recent is not None:
            read = [np.concatenate(pair) for pair in zip(before.recent, read, strict=True)]
        offsets = self._learn_offsets(before, read, n_new) if layout.offsets else None
        # The step out of a row may wait on the next row's covariates, and the row is then gone over again.
        waits = self._state.states.steps_vary
        n_run = min(n_new + waits, n_rows)
        values = [column[-n_run:] for column in layout.with_inputs(read, np.zeros(len(read[0]) + 1, bool))]
        restarts = np.arange(n_rows - n_run, n_rows + 1) == 0
        blocks = list(forward(self._state, values, restarts, before.predicted))
        filtered = np.exp(np.concatenate([block.filtered for block in blocks]))[-n_new:]
        n_kept = n_rows if layout.offsets and n_rows <= CHECKPOINTS[-1] else layout.reach + waits
        recent = [column[-n_kept:].copy() for column in read] if n_kept else None
        after = _Open(blocks[-1].predicted[-1 - waits].copy(), filtered[-1:].copy(), n_rows, recent, offsets)
        return by_class(filtered, self._state.n_classes), after

    def _learn_offsets(self, before: _Open, read: list[Any], n_new: int) -> np.ndarray:
        """Write those of the new rows to ``read``, and return the last row's."""
        layout = self._state.layout
        due = CHECKPOINTS[(before.n_rows <= CHECKPOINTS) & (before.n_rows + n_new > CHECKPOINTS)]
        earlier = np.full(len(layout.offsets), np.nan) if before.offsets is None else before.offsets
        values = np.vstack([earlier, from_first_rows(self._state, read, 0 * due, due)])
        spans = due.searchsorted(before.n_rows + np.arange(n_new), side="right")
        for source, column in zip(layout.sources, read[len(layout.attributes) :], strict=True):
            if source.take == "offset":
                column[-n_new:] = values[spans, layout.offsets.index(source.column)]
        return values[-1]

    def forecast(
        self, steps: int = 1, sequence: Hashable | None = None, covariates: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Class probabilities for the next rows of the sequence with this id, which is needed if there are several.

        If covariates drive the classes, give a row of them for each step.
        """
        if sequence is None and self._open and None not in self._open:
            if len(self._open) > 1:
                raise InputError("the stream follows several sequences; say which with sequence=")
            sequence = next(iter(self._open))
        layout = self._state.layout
        now = self._open.get(sequence, self._fresh)
        check_count(steps, "steps", len(now.predicted))
        if covariates is not None and len(covariates) < steps:
            raise InputError(f"covariates= needs a row for each of the {steps} steps")
        past = {}
        if now.recent is not None and layout.reach:
            for source, column in zip(layout.sources, now.recent[len(layout.attributes) :], strict=True):
                past[source] = np.append(np.full(layout.reach, np.nan), column)[-layout.reach :]
        drivers = future_drivers(self._state, covariates, np.arange(steps)[None], past, starting=now.last is None)
        probabilities = by_class(ahead(self._state, now.last, drivers)[0], self._state.n_classes)
        return pd.DataFrame(probabilities, pd.RangeIndex(1, steps + 1, name="step"), self._state.index)

    def reset(self, sequence: Hashable | None = None) -> None:
        """End the sequence with this id, or all of them. The next row starts afresh."""
        if sequence is None:
            self._open.clear()
        self._open.pop(sequence, None)
