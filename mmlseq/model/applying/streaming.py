"""A filter that takes rows as they arrive."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.tables import TableSource, as_frame
from mmlseq.model.applying.filtering import Recursion

if TYPE_CHECKING:
    from mmlseq.model.model import Model

_FIRST_ROW = pd.RangeIndex(1)


class Stream:
    """Gives what ``Model.filter`` would, and remembers only one number for each class and open sequence.

    If rows hold the model's sequence column, each id is followed on its own; otherwise they are one sequence. A call
    that raises an error leaves the stream as it was.
    """

    def __init__(self, model: "Model") -> None:
        self._recursion, self._classes, self._column = Recursion(model.state), model.classes, model.sequence
        self._messages: dict[Hashable, np.ndarray] = {}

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
        columns = [column for attribute in self._recursion.layout.attributes for column in attribute.columns]
        if isinstance(rows, pd.Series) and len(columns) == 1:
            if columns[0] not in rows:
                return self._take_table(rows.to_frame())
            if len(rows) > 1 and rows.index.dtype.kind == "i":
                raise InputError("this Series could be one row or one column; give a dict or a DataFrame")
        if isinstance(rows, Mapping | pd.Series):
            return self._take_row(rows)
        if np.ndim(rows) < 2 and len(columns) > 1:
            return self._take_row(dict(enumerate(np.atleast_1d(rows))))
        return self._take_row({0: rows}) if np.ndim(rows) == 0 else self._take_table(as_frame(rows))

    def _take_row(self, row: Any) -> pd.Series:
        label, name = getattr(row, "name", None), row.get(self._column)
        index = _FIRST_ROW if label is None else pd.Index([label])
        if name is not None and pd.isna(name):
            raise InputError("the row's sequence id is missing")
        values = []
        for attribute in self._recursion.layout.attributes:
            if absent := [column for column in attribute.columns if column not in row]:
                raise InputError(f"the row has no column {absent[0]!r}; give None for a missing value")
            values.append(attribute.family.read([pd.Series([row[c]], index, name=c) for c in attribute.columns]))
        try:
            filtered, predicted = self._recursion.step(values, np.zeros(2, bool), self._message(name))
        except ImpossibleRow:
            raise InputError("the row is impossible under the model, given the rows before it") from None
        self._messages[name] = predicted[-1]
        return pd.Series(filtered[0], self._classes, copy=False)

    def _take_table(self, table: pd.DataFrame) -> pd.DataFrame:
        if not len(table):
            return pd.DataFrame(index=table.index, columns=self._classes, dtype=float)
        source = TableSource.of(table, self._column if self._column in table.columns else None, threads=1)
        sequences, values = source.sequences, source.values(self._recursion.layout)
        probabilities, messages = np.empty((len(table), len(self._classes))), {}
        names = [None] if sequences.ids is None else sequences.ids
        for name, first, end in zip(names, sequences.offsets[:-1], sequences.offsets[1:], strict=True):
            try:
                probabilities[first:end], predicted = self._recursion.step(
                    [column[first:end] for column in values], np.zeros(end - first + 1, bool), self._message(name)
                )
            except ImpossibleRow as error:
                raise InputError(f"{source.describe_row(first + error.row)} is impossible under the model") from None
            messages[name] = predicted[-1].copy()
        self._messages |= messages
        return pd.DataFrame(sequences.ungroup(probabilities), table.index, self._classes, copy=False)

    def _message(self, name: Hashable) -> np.ndarray:
        return self._messages.get(name, self._recursion.start)

    def forecast(self, steps: int = 1, sequence: Hashable | None = None) -> pd.DataFrame:
        """Class probabilities for the next rows of the sequence with this id, which is needed if there are several."""
        if sequence is None and self._messages and None not in self._messages:
            if len(self._messages) > 1:
                raise InputError("the stream follows several sequences; say which with sequence=")
            sequence = next(iter(self._messages))
        probabilities = self._recursion.ahead(np.exp(self._message(sequence))[None], steps)[0]
        return pd.DataFrame(probabilities, pd.RangeIndex(1, steps + 1, name="step"), self._classes)

    def reset(self, sequence: Hashable | None = None) -> None:
        """End the sequence with this id, or all of them. The next row starts afresh."""
        if sequence is None:
            self._messages.clear()
        self._messages.pop(sequence, None)
