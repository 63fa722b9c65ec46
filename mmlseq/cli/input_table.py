"""The rows of a command's files, as one table. Import this inside a command: it loads pandas."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from mmlseq.base.errors import CellError, InputError, notify
from mmlseq.cli.spellings import note_lookalikes
from mmlseq.model.applying.attaching import beside
from mmlseq.readers.text import file_name

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class InputTable:
    """``table`` is for the model. ``shown`` has the same rows as the files gave them, for writing beside results."""

    table: Any  # a DataFrame, or the partitions of a folder of Parquet files
    shown: pd.DataFrame
    files: Sequence[str]
    sequence: Hashable | None = None
    lengths: list[int] | None = None

    def apply(self, function: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Result:
        """Call a function that takes a table and its sequences, such as ``model.decode``."""
        with located(self.files):
            return function(self.table, *arguments, sequence=self.sequence, lengths=self.lengths, **keywords)

    def beside(self, results: pd.DataFrame) -> pd.DataFrame:
        """The files' columns, and then the results."""
        return beside(self.shown, results)


@contextmanager
def located(files: Sequence[str]) -> Iterator[None]:
    """Name the file and line of any bad value that the block finds."""
    try:
        yield
    except CellError as error:
        file, line = error.row if isinstance(error.row, tuple) else (file_name(files[0]), error.row)
        raise InputError(f"{file}: line {line}, column {error.column!r}: {error.problem}") from None


def joined(
    files: Sequence[str], tables: list[pd.DataFrame], sequence: Hashable | None, lengths: list[int] | None
) -> InputTable:
    """One table from each file's. No sequence spans two files, unless ``lengths`` say so."""
    for file, table in zip(files, tables, strict=True):
        if not len(table):
            raise InputError(f"{file_name(file)}: the table has no rows")
    table = tables[0]
    shown = table
    if len(tables) > 1:
        table = _stacked(files, tables)
        shown = table if "file" in table else table.reset_index("file")
        table = _with_ids_of_each_file(table, tables, sequence)
    if sequence is None and lengths is None:
        lengths = [len(each) for each in tables]
    note_lookalikes(table, [sequence], "ids")  # an id typed in two ways would cut its sequence in two
    return InputTable(table, shown, files, sequence, lengths)


def _stacked(files: Sequence[str], tables: list[pd.DataFrame]) -> pd.DataFrame:
    names = [file_name(file) for file in files]
    if len(set(names)) < len(names):
        raise InputError(f"{max(names, key=names.count)}: is named twice")
    return pd.concat(tables, keys=names, names=["file", "line"])


def _with_ids_of_each_file(table: pd.DataFrame, tables: list[pd.DataFrame], sequence: Hashable | None) -> pd.DataFrame:
    """If files share an id, every id gains its file's name."""
    if sequence not in table or table[sequence].nunique() == sum(each[sequence].nunique() for each in tables):
        return table
    notify(f"some ids in column {sequence!r} occur in several files; each file's are separate sequences")
    table = table.copy()
    table[sequence] = table.index.get_level_values("file") + ":" + table[sequence].astype("string")
    return table
