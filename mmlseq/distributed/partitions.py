"""A Dask DataFrame or a folder of Parquet files, as tasks that each give a pandas table."""

import re
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed, delayed
from dask.utils import funcname
from pyarrow import parquet

from mmlseq.base.errors import InputError
from mmlseq.engine.tables import column_of
from mmlseq.readers.folders import parquet_files

_PARTITION_ROWS = 1_000_000
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"


def task(function: Callable[..., Any], *inputs: Any, **constants: Any) -> Delayed:
    """A lazy call. Dask looks for other tasks among ``inputs``, and leaves ``constants`` alone."""
    return delayed(partial(function, **constants), name=funcname(function).strip("_"), pure=False)(*inputs)


def release_memory() -> None:
    """Arrow keeps what it has freed, and Dask would count that against the worker."""
    pa.default_memory_pool().release_unused()


@dataclass(frozen=True, eq=False)
class Partitions:
    """``header`` is a table with the columns and no rows. ``read`` gives a task for each partition of some columns.

    ``divisions`` gives the index labels that bound those partitions, if they are known.
    """

    header: pd.DataFrame
    read: Callable[[list[Hashable]], list[Delayed]]
    divisions: Callable[[list[Hashable]], tuple[Any, ...] | None] = lambda _: None

    @classmethod
    def of(cls, table: Any) -> "Partitions":
        if isinstance(table, Partitions):
            return table
        if hasattr(table, "to_delayed"):
            return cls._of_collection(table)
        stretches = [stretch for file in parquet_files(table) for stretch in _stretches(Path(table), file)]
        if not stretches:
            raise InputError(f"{table}: the table has no rows")
        return cls(stretches[0].header(), partial(_reads, stretches))

    @classmethod
    def _of_collection(cls, collection: Any) -> "Partitions":
        import dask.dataframe as dd

        if isinstance(collection, dd.Series):
            collection = collection.to_frame()
        elif not isinstance(collection, dd.DataFrame):
            collection = dd.from_dask_array(collection if collection.ndim > 1 else collection[:, None])
        return cls(collection._meta, lambda columns: collection[columns].to_delayed(), partial(_divisions, collection))

    def to_delayed(self) -> list[Delayed]:
        """Every column, as a Dask DataFrame gives it."""
        return self.read(list(self.header.columns))

    def select(self, columns: Sequence[Hashable]) -> list[Delayed]:
        for name in columns:
            column_of(self.header, name)
        return self.read(list(columns))


def _divisions(collection: Any, columns: list[Hashable]) -> tuple[Any, ...] | None:
    if not collection.known_divisions:
        return None
    # Not the collection's own: Dask joins partitions when few of a Parquet file's columns are wanted.
    selection = collection[columns].optimize()
    return selection.divisions if selection.known_divisions else None


@contextmanager
def naming_file(frame: pd.DataFrame) -> Iterator[None]:
    """Add the partition's file, if it has one, to a complaint about its rows."""
    try:
        yield
    except InputError as error:
        if "file" not in frame.attrs:
            raise
        raise InputError(f"{frame.attrs['file']}: {error}") from None


@dataclass(frozen=True)
class _Stretch:
    """Consecutive row groups of one file. ``keys`` are the columns that folders named ``key=value`` stand for."""

    file: Path
    groups: tuple[int, ...]
    first_row: int
    keys: dict[str, str]

    def header(self) -> pd.DataFrame:
        frame = parquet.read_schema(self.file).empty_table().to_pandas(ignore_metadata=True)
        return self._with_keys(frame[[name for name in frame if not _UNNAMED_INDEX.fullmatch(name)]])

    def _with_keys(self, frame: pd.DataFrame) -> pd.DataFrame:
        missing = {key: pd.Series(None, frame.index, "string") for key in self.keys if self.keys[key] == _MISSING_KEY}
        return frame.assign(**self.keys | missing)

    def read(self, columns: list[Hashable]) -> pd.DataFrame:
        release_memory()
        with _opening(self.file) as file:
            stored = [name for name in columns if name not in self.keys]
            if absent := [name for name in stored if name not in file.schema_arrow.names]:
                raise InputError(f"{self.file}: there is no column {absent[0]!r}")
            table = file.read_row_groups(self.groups, stored, use_threads=False)
        # A missing value must not turn one file's whole numbers into floats, or ids and outputs would differ by file.
        gapped = {column.type for column in table.columns if column.null_count and pa.types.is_integer(column.type)}
        types = {kind: pd.ArrowDtype(kind) for kind in gapped}
        frame = table.to_pandas(ignore_metadata=True, use_threads=False, types_mapper=types.get)
        frame = self._with_keys(frame)[columns]
        frame.index += self.first_row + 1
        frame.attrs["file"] = str(self.file)
        return frame


def _reads(stretches: list[_Stretch], columns: list[Hashable]) -> list[Delayed]:
    # Keys of one group tell the scheduler not to read ahead of the tasks that use the rows.
    group = f"read-{uuid.uuid4().hex}"
    return [delayed(partial(each.read, columns))(dask_key_name=(group, i)) for i, each in enumerate(stretches)]


@contextmanager
def _opening(file: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(file) as opened:
            yield opened
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file}: cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _stretches(folder: Path, file: Path) -> Iterator[_Stretch]:
    named = (unquote(part).partition("=") for part in file.relative_to(folder).parts[:-1])
    keys = {key: value for key, equals, value in named if equals}
    with _opening(file) as opened:
        sizes = [opened.metadata.row_group(group).num_rows for group in range(opened.num_row_groups)]
    first_group = first_row = n_rows = 0
    for end, size in enumerate(sizes, 1):
        n_rows += size
        if n_rows and (end == len(sizes) or n_rows + sizes[end] > _PARTITION_ROWS):
            yield _Stretch(file.absolute(), tuple(range(first_group, end)), first_row, keys)
            first_group = end
            first_row = first_row + n_rows
            n_rows = 0
