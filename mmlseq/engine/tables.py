"""From a user's table to a shard."""

import difflib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.blocks import BLOCK_ROWS, block_edges
from mmlseq.engine.fingerprint import Fingerprint, Fingerprints, fingerprint
from mmlseq.engine.layout import Layout, columns_of
from mmlseq.engine.problem import Data
from mmlseq.engine.shard import Shard
from mmlseq.families import Family
from mmlseq.families.columns import Survey
from mmlseq.kernels.threads import available_threads


class Source(Protocol):
    """Rows that have not yet been read as attributes."""

    @property
    def dtypes(self) -> pd.Series: ...

    def survey(self, families: Mapping[Hashable, Family]) -> dict[Hashable, list[Survey]]: ...

    def load(self, layout: Layout) -> Data: ...

    def fingerprints(self, columns: list[Hashable]) -> list[Fingerprint]: ...

    def head(self) -> "TableSource":
        """All the rows if they are in memory, and otherwise the first hundred thousand or so."""


def adapted(source: Source, families: Mapping[Hashable, Family]) -> Layout:
    """The families with their priors, accuracies and alphabets read off the source."""
    surveys = source.survey(families)
    return Layout({name: family.adapt(surveys[name]) for name, family in families.items()})


def data_fingerprints(source: Source, layout: Layout) -> Fingerprints:
    columns = [column for name in layout.families for column in columns_of(name)]
    return tuple(zip(columns, source.fingerprints(columns), strict=True))


def column_of(table: pd.DataFrame, name: Hashable) -> pd.Series:
    if name not in table.columns:
        close = difflib.get_close_matches(str(name), list(map(str, table.columns)), 1)
        raise InputError(f"the table has no column {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    column = table[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"the table has more than one column named {name!r}")
    return column


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return threads or available_threads()


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        if table.columns.nlevels > 1:
            advice = 'join them, as in table.columns = ["_".join(map(str, name)) for name in table.columns]'
            raise InputError(f"the table's columns have {table.columns.nlevels} levels of names; {advice}")
        return table
    if hasattr(table, "__dask_graph__"):
        raise InputError("this needs a table in memory; call compute() on the Dask collection, or on part of it")
    if isinstance(table, str | bytes) or hasattr(table, "__fspath__"):
        raise InputError("expected a table, not a file's name; read it with mmlseq.read_table")
    if isinstance(table, np.ndarray) and not table.dtype.isnative:  # pandas cannot index or count such values
        table = table.astype(table.dtype.newbyteorder("="))
    try:
        frame = pd.DataFrame(table, copy=False)
        return frame if isinstance(table, np.ndarray) and table.dtype != object else frame.infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(f"expected a DataFrame, or an array of one or two axes: {error}") from error


@dataclass(eq=False)
class TableSource:
    """An array of numbers becomes a DataFrame only on demand: on short data that takes a good part of a pass's time."""

    _rows: pd.DataFrame | np.ndarray
    sequences: Sequences
    threads: int

    @classmethod
    def of(
        cls, table: Any, sequence: Hashable | None = None, lengths: ArrayLike | None = None, threads: int | None = None
    ) -> "TableSource":
        is_array = type(table) is np.ndarray and table.dtype.kind in "fiu" and 0 < table.ndim < 3 and sequence is None
        rows = table if is_array else as_frame(table)
        if not len(rows):
            raise InputError("the table has no rows")
        return cls(rows, Sequences.of(rows, sequence, lengths), thread_count(threads))

    @property
    def table(self) -> pd.DataFrame:
        self._rows = as_frame(self._rows)
        return self._rows

    @property
    def n_rows(self) -> int:
        return len(self._rows)

    @property
    def index(self) -> pd.Index | None:
        """The labels for a result that has a value for each row. None numbers them from 0."""
        return None if isinstance(self._rows, np.ndarray) else self._rows.index

    @property
    def dtypes(self) -> pd.Series:
        return self.table.dtypes

    def head(self) -> "TableSource":
        return self

    def columns(self, name: Hashable) -> list[pd.Series]:
        return [column_of(self.table, column) for column in columns_of(name)]

    def survey(self, families: Mapping[Hashable, Family]) -> dict[Hashable, list[Survey]]:
        return {name: family.survey(self.columns(name)) for name, family in families.items()}

    def fingerprints(self, columns: list[Hashable]) -> list[Fingerprint]:
        return [fingerprint(column_of(self.table, name), self.sequences) for name in columns]

    def values(self, layout: Layout) -> list[Any]:
        """Each attribute's values, with the rows of each sequence together."""
        return [self.sequences.group(self._read(a.name, a.family)) for a in layout.attributes]

    def _read(self, name: Hashable, family: Family) -> Any:
        rows, values = self._rows, None
        if isinstance(rows, np.ndarray) and type(name) is int and 0 <= name < rows.size // len(rows):
            values = family.read_array(rows if rows.ndim == 1 else rows[:, name])
        return family.read(self.columns(name)) if values is None else values

    def load(self, layout: Layout, block_rows: int = BLOCK_ROWS) -> Shard:
        restarts = np.zeros(self.n_rows + 1, bool)
        restarts[self.sequences.offsets] = True
        return Shard(layout, self.values(layout), restarts, self.threads, edges=block_edges(restarts, block_rows))

    def describe_row(self, row: int) -> str:
        """A shard's row in the user's terms."""
        sequence = int(np.searchsorted(self.sequences.offsets, row, side="right")) - 1
        return f"row {self.label_of(row)} of sequence {self.sequences.names[sequence]}"

    def label_of(self, row: int) -> Hashable:
        """A shard's row as the table's index has it."""
        return self.table.index[row if self.sequences.order is None else self.sequences.order[row]]
