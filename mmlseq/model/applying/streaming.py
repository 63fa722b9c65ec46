"""A filter that takes rows as they arrive."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.exact import ImpossibleRow, log_of
from mmlseq.engine.states import by_class
from mmlseq.engine.tables import TableSource, as_frame
from mmlseq.model.applying.filtering import ahead, forward
from mmlseq.model.applying.reading import naming_impossible_rows
from mmlseq.model.state import State

_FIRST_ROW = pd.RangeIndex(1)


class _Open(NamedTuple):
    """A sequence that may go on."""

    predicted: np.ndarray  # the log probability of each hidden state at its next row
    recent: list[np.ndarray] | None  # what was read of as many of its last rows as inputs may need


class Stream:
    """Gives what ``Model.filter`` would, and remembers only a few numbers for each open sequence.

    If rows hold the model's sequence column, each id is followed on its own; otherwise they are one sequence. A call
    that raises an error leaves the stream as it was.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._columns = [*state.layout.columns, *state.layout.covariates]
        self._fresh = _Open(log_of(state.hidden_chain[0]), None)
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
        predicted, recent = self._open.get(name, self._fresh)
        n_new = len(read[0])
        if recent is not None:
            read = [np.concatenate(pair) for pair in zip(recent, read, strict=True)]
        values = [column[-n_new:] for column in layout.with_inputs(read, np.zeros(len(read[0]) + 1, bool))]
        blocks = list(forward(self._state, values, np.zeros(n_new + 1, bool), predicted))
        filtered = by_class(np.exp(np.concatenate([block.filtered for block in blocks])), self._state.n_classes)
        recent = [column[-layout.reach :].copy() for column in read] if layout.reach else None
        return filtered, _Open(blocks[-1].predicted[-1].copy(), recent)

    def forecast(self, steps: int = 1, sequence: Hashable | None = None) -> pd.DataFrame:
        """Class probabilities for the next rows of the sequence with this id, which is needed if there are several."""
        if sequence is None and self._open and None not in self._open:
            if len(self._open) > 1:
                raise InputError("the stream follows several sequences; say which with sequence=")
            sequence = next(iter(self._open))
        following = np.exp(self._open.get(sequence, self._fresh).predicted)
        probabilities = by_class(ahead(self._state, following[None], steps)[0], self._state.n_classes)
        return pd.DataFrame(probabilities, pd.RangeIndex(1, steps + 1, name="step"), self._state.index)

    def reset(self, sequence: Hashable | None = None) -> None:
        """End the sequence with this id, or all of them. The next row starts afresh."""
        if sequence is None:
            self._open.clear()
        self._open.pop(sequence, None)
