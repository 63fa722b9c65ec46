"""From the files on a command line to sequences of symbols. Import this inside a command: it loads pandas."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.cli.reading import Rows, joined
from mmlseq.cli.spellings import respellings
from mmlseq.readers.lines import read_sequences
from mmlseq.readers.logs import read_sessions
from mmlseq.readers.tables import read_table
from mmlseq.readers.text import file_name, naming, read_text
from mmlseq.tabular.symbol_sequences import Columns

FROM_LINES = Columns(steps=("symbols",))  # what a fit remembers of `read_sequences`
_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", ".npy"}


@contextmanager
def sequences_in(
    files: Sequence[str],
    symbol: Hashable | None,
    sequence: Hashable | None,
    *,
    columns: Sequence[str] = (),
    as_table: bool | None = None,
    separator: str | None = None,
) -> Iterator[pd.DataFrame | pd.Series]:
    """Yield a table or a series of lists, and name the file in any mistake that the block finds in it.

    Unless ``as_table`` says which, the suffix decides between tables, web logs, and a sequence on each line.
    """
    suffixes = {suffix.lower() for file in files for suffix in Path(file).suffixes}
    ids = [] if sequence is None else [sequence]
    if as_table is None and ".log" in suffixes:
        yield read_sessions(files)
        return
    if bool(suffixes & _TABLES) if as_table is None else as_table:
        named = [*ids, *columns, *([] if symbol is None else [symbol])] if as_table else []
        parts = [read_table(file, text=named, all_text=True) for file in files]
    else:
        parts = [read_sequences(file, separator=separator) for file in files]
        parts = [_headed(part, symbol) if as_table is None else part for part in parts]
    if len({type(part) for part in parts}) > 1:
        raise InputError("some of the files are tables and some are not; give one kind at a time")
    if isinstance(parts[0], pd.Series):
        data = parts[0] if len(parts) == 1 else pd.concat(parts, keys=map(file_name, files), names=["file", "line"])
        rows = Rows(data, data, files)
    else:
        rows = joined(files, parts, next((n for n in (*ids, "session", "sequence") if n in parts[0]), None), None)
    with rows.located():
        yield rows.table


def _headed(lines: pd.Series, symbol: Hashable | None) -> Any:
    """Lines as a long table, if the first is the header of one: a pipe has no suffix to say so."""
    header = lines.iloc[0]
    if (symbol or "symbol") in header and len(set(header)) == len(header) > 1 and lines.map(len).nunique() == 1:
        return pd.DataFrame(lines.iloc[1:].tolist(), lines.index[1:], header)
    return lines


def respelt(data: Any, symbols: Sequence[Hashable]) -> Any:
    """A table, or a series of lists, with its symbols spelt as a model's are."""
    if not (spellings := respellings(symbols)):
        return data
    return data.replace(spellings) if data.ndim == 2 else data.map(lambda walk: [spellings.get(s, s) for s in walk])


def starts_with_symbols(file: str, known: Sequence[str]) -> bool:
    """Whether a file named like a table has no header, since its first line is mostly symbols that a model knows."""
    if not {".csv", ".tsv"} & {suffix.lower() for suffix in Path(file).suffixes}:
        return False
    cells = [cell.strip(' "') for cell in re.split("[,;\t]", read_text(file).lstrip().partition("\n")[0]) if cell]
    return bool(pd.Series(cells).isin(known).mean() > 0.5)


def selected(table: pd.DataFrame, where: dict[str, str], file: str) -> pd.DataFrame:
    """The rows that have the given values, without the columns that hold them."""
    for column, value in where.items():
        with naming(file):
            if not (chosen := table[column] == value).any():
                raise InputError(f"no row has {value!r} in column {column!r}")
        table = table[chosen].drop(columns=column)
    return table
