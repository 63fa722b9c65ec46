"""From a user's table to a shard."""

import difflib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.fingerprint import Fingerprint, Fingerprints, fingerprint
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.layout import Layout
from mmlseq.engine.offsets import Offsets, learn
from mmlseq.engine.problem import Data
from mmlseq.engine.scaling import Scales
from mmlseq.engine.shard import Shard, sample_stretches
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

    def sample(self, n_rows: int, columns: list[Hashable], random: np.random.Generator) -> "TableSource":
        """About this many rows in memory, in stretches from all over the table; or all, if there are no more."""

    def head(self) -> "TableSource":
        """All the rows if they are in memory, and otherwise the first hundred thousand or so."""

    def with_offsets(self, offsets: Offsets | None) -> "Source":
        """The same rows, whose individuals have these offsets."""

    def trying_offsets(self, layout: Layout, hypothesis: Hypotheses) -> tuple[np.ndarray, Callable[[Offsets], Any]]:
        """The edges of the sequences, and a function that gives the nits of each one's rows at some offsets."""


def learnt(source: Source, layout: Layout, hypothesis: Hypotheses, start: np.ndarray | None = None) -> Offsets:
    """Each individual's offsets, from all its rows."""
    edges, nits_with = source.trying_offsets(layout, hypothesis)
    return learn(nits_with, layout.offsets, edges, start)


def sequence_nits(layout: Layout, hypothesis: Hypotheses, read: list[Any], offsets: Offsets) -> np.ndarray:
    """For what was read of some sequences, which are the offsets' spans."""
    restarts = np.zeros(offsets.edges[-1] + 1, bool)
    restarts[offsets.edges] = True
    shard = Shard(layout, layout.with_inputs(layout.with_offsets(read, offsets), restarts), restarts)
    return -np.add.reduceat(shard.log_densities(hypothesis, not layout.lacks_accuracy), offsets.edges[:-1])


def adapted(source: Source, families: Mapping[Hashable, Family], outlying_rows: bool = False) -> Layout:
    """The families with their priors, accuracies and alphabets read off the source."""
    surveys = source.survey(families)
    own = {name: family.adapt(surveys[name]) for name, family in families.items()}
    return Layout(Scales(source.survey, source.dtypes).applied_to(own), outlying_rows)


def data_fingerprints(source: Source, layout: Layout) -> Fingerprints:
    return tuple(zip(layout.columns, source.fingerprints(layout.columns), strict=True))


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


@dataclass(frozen=True, eq=False)
class TableSource:
    """A table in memory."""

    table: pd.DataFrame
    sequences: Sequences
    threads: int
    offsets: Offsets | None = None
    origins: np.ndarray | None = None  # of a sample: the table's sequence that each of its stretches is from

    @classmethod
    def of(
        cls, table: Any, sequence: Hashable | None = None, lengths: ArrayLike | None = None, threads: int | None = None
    ) -> "TableSource":
        frame = as_frame(table)
        if not len(frame):
            raise InputError("the table has no rows")
        return cls(frame, Sequences.of(frame, sequence, lengths), thread_count(threads))

    @property
    def n_rows(self) -> int:
        return len(self.table)

    @property
    def dtypes(self) -> pd.Series:
        return self.table.dtypes

    @property
    def restarts(self) -> np.ndarray:
        return np.append(self.sequences.first_rows(), True)

    def head(self) -> "TableSource":
        return self

    def sample(self, n_rows: int, columns: list[Hashable], random: np.random.Generator) -> "TableSource":
        if self.n_rows <= n_rows:
            return self
        rows, restarts = sample_stretches(self.restarts, n_rows, random)
        table = self.table.iloc[rows if self.sequences.order is None else self.sequences.order[rows]]
        return TableSource.of_stretches(table[columns], rows, restarts, self.sequences, self.threads)

    @classmethod
    def of_stretches(
        cls, table: pd.DataFrame, rows: np.ndarray, restarts: np.ndarray, whole: Sequences, threads: int
    ) -> "TableSource":
        """A sample, which is these grouped ``rows`` of a larger table."""
        origins = whole.offsets.searchsorted(rows[restarts[:-1]], side="right")
        return cls(table, Sequences(np.flatnonzero(restarts)), threads, origins=origins)

    @property
    def individual_edges(self) -> np.ndarray:
        """Those of the sequences, except that a sample's stretches of one sequence are one individual."""
        edges = self.sequences.offsets
        return edges if self.origins is None else edges[np.diff(self.origins, prepend=-1, append=-1) != 0]

    def column(self, name: Hashable) -> pd.Series:
        return column_of(self.table, name)

    def columns(self, name: Hashable) -> list[pd.Series]:
        return list(map(self.column, columns_of(name)))

    def survey(self, families: Mapping[Hashable, Family]) -> dict[Hashable, list[Survey]]:
        return {name: family.survey(self.columns(name)) for name, family in families.items()}

    def fingerprints(self, columns: list[Hashable]) -> list[Fingerprint]:
        return [fingerprint(self.column(name), self.sequences) for name in columns]

    def read(self, layout: Layout) -> list[Any]:
        """As `Layout.read`, with the rows of each sequence together."""
        return layout.with_offsets(list(map(self.sequences.group, layout.read(self.column))), self.offsets)

    def with_offsets(self, offsets: Offsets | None) -> "TableSource":
        return replace(self, offsets=offsets)

    def trying_offsets(self, layout: Layout, hypothesis: Hypotheses) -> tuple[np.ndarray, Callable[[Offsets], Any]]:
        return self.sequences.offsets, partial(sequence_nits, layout, hypothesis, self.with_offsets(None).read(layout))

    def values(self, layout: Layout) -> list[Any]:
        return layout.with_inputs(self.read(layout), self.restarts)

    def load(self, layout: Layout, row_by_row: bool = False) -> Shard:
        return Shard(layout, self.values(layout), self.restarts, self.threads, row_by_row=row_by_row)

    def describe_row(self, row: int) -> str:
        """A shard's row in the user's terms."""
        sequence = int(np.searchsorted(self.sequences.offsets, row, side="right")) - 1
        return f"row {self.label_of(row)} of sequence {self.sequences.names[sequence]}"

    def label_of(self, row: int) -> Hashable:
        """A shard's row as the table's index has it."""
        return self.table.index[row if self.sequences.order is None else self.sequences.order[row]]
