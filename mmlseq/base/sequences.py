"""How a table's rows fall into sequences."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import CellError, InputError


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence ``i`` is rows ``offsets[i]:offsets[i + 1]`` of the table once its rows are put in ``order``.

    ``order`` is None when each sequence's rows are already adjacent. ``ids`` is None when sequences have no names.
    """

    offsets: np.ndarray
    order: np.ndarray | None = None
    ids: pd.Index | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, sequence: Hashable | None = None, lengths: ArrayLike | None = None) -> "Sequences":
        """From a column of ids or from run lengths. With neither, the table is one sequence."""
        if sequence is not None and lengths is not None:
            raise InputError("give sequence= or lengths=, not both")
        if sequence is not None:
            if not isinstance(sequence, Hashable):
                raise InputError("sequence= is the name of a column of ids; for run lengths use lengths=")
            if sequence not in table.columns:
                raise InputError(
                    f"the table has no sequence column {sequence!r}: add it, or give sequence= or lengths="
                )
            return cls.from_ids(table[sequence])
        if lengths is None:
            return cls(np.array([0, len(table)][: 1 + bool(len(table))]))
        sequences = cls.from_lengths(lengths)
        if sequences.n_rows != len(table):
            raise InputError(f"lengths add up to {sequences.n_rows:,}, but the table has {len(table):,} rows")
        return sequences

    @classmethod
    def from_lengths(cls, lengths: ArrayLike) -> "Sequences":
        given = np.atleast_1d(lengths)
        if given.ndim != 1 or given.dtype.kind not in "iuf" or not np.all((given >= 0) & (given % 1 == 0)):
            raise InputError("lengths must be a list of whole numbers, one for each sequence")
        return cls(np.concatenate([[0], np.cumsum(given[given > 0], dtype=np.int64)]))

    @classmethod
    def from_ids(cls, column: pd.Series) -> "Sequences":
        if column.hasnans:
            raise CellError("the sequence id is missing", column.name, column.index[column.isna().argmax()])
        if column.empty:
            return cls(np.zeros(1, np.int64))
        ids = column.array
        if value_type := getattr(getattr(column.dtype, "pyarrow_dtype", None), "value_type", None):
            # factorize would give an Arrow dictionary's own codes, with the ids that no row has.
            ids = ids.astype(pd.ArrowDtype(value_type))
        offsets = np.concatenate([[0], np.flatnonzero(np.asarray(ids[1:] != ids[:-1], bool)) + 1, [len(ids)]])
        codes, names = pd.factorize(pd.Index(ids[offsets[:-1]], name=column.name))
        names = names.rename(column.name)
        if len(names) == len(codes):
            return cls(offsets, None, names)
        row_codes = np.repeat(codes, np.diff(offsets))
        return cls(cls.from_lengths(np.bincount(row_codes)).offsets, np.argsort(row_codes, kind="stable"), names)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_rows(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def names(self) -> pd.Index:
        return pd.RangeIndex(len(self), name="sequence") if self.ids is None else self.ids

    def first_rows(self) -> np.ndarray:
        """Whether each row, in grouped order, begins a sequence."""
        first = np.zeros(self.n_rows, bool)
        first[self.offsets[:-1]] = True
        return first

    def group(self, rows: np.ndarray) -> np.ndarray:
        """From the table's order to grouped order."""
        return rows if self.order is None else rows[self.order]

    def ungroup(self, rows: np.ndarray) -> np.ndarray:
        """From grouped order back to the table's."""
        if self.order is None:
            return rows
        restored = np.empty_like(rows)
        restored[self.order] = rows
        return restored
