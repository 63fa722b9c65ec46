"""From the files on a command line to sequences of symbols. Import this inside a command: it loads pandas."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.input_table import joined
from mmlseq.cli.internals import was_fitted_on_lines
from mmlseq.cli.options import Inputs, given
from mmlseq.cli.spellings import respellings
from mmlseq.readers.logs import is_log
from mmlseq.readers.text import file_name, read_text

if TYPE_CHECKING:
    from mmlseq import ChainMixture

_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", ".npy"}


def read_tables(files: Sequence[str], sequence: Hashable | None, columns: Sequence[Hashable] = ()) -> pd.DataFrame:
    """Tables of symbols, each of which must have the ``columns``."""
    tables = [mmlseq.read_table(file, text=columns, all_text=True) for file in files]
    return _joined(files, tables, sequence)


def read_lines(files: Sequence[str], separator: str | None = None) -> pd.Series:
    """A sequence from each line."""
    return _joined(files, [mmlseq.read_sequences(file, separator=separator) for file in files], None)


def read_by_suffix(files: Sequence[str], symbol: Hashable | None, sequence: Hashable | None) -> Any:
    """Web logs, tables or lines, as the files' names and first lines suggest."""
    if ".log" in _suffixes(files) or all(map(is_log, files)):
        return mmlseq.read_sessions(files)
    if _TABLES & _suffixes(files):
        return read_tables(files, sequence)
    return _joined(files, [_as_table_if_headed(mmlseq.read_sequences(file), symbol) for file in files], sequence)


def read_for_chains(model: "ChainMixture", inputs: Inputs) -> Any:
    """The files' sequences, in the form that the model was fitted on."""
    if inputs.lengths is not None:
        raise InputError("a mixture of chains takes --sequence, not --lengths")
    if was_fitted_on_lines(model) and _starts_with_symbols(inputs.files[0], model.symbols):
        return respelt(read_lines(inputs.files), model.symbols)
    return respelt(read_by_suffix(inputs.files, model.symbol, inputs.sequence or model.sequence), model.symbols)


def respelt(data: Any, symbols: Sequence[Hashable]) -> Any:
    """A table, or a series of lists, with its symbols spelt as a model's are."""
    spellings = respellings(symbols)
    if not spellings:
        return data
    if isinstance(data, pd.DataFrame):
        return data.replace(spellings)
    return data.map(lambda walk: [spellings.get(symbol, symbol) for symbol in walk])


def selected(table: pd.DataFrame, where: dict[str, str], file: str) -> pd.DataFrame:
    """The rows that have the given values, without the columns that hold them."""
    for column, value in where.items():
        chosen = table[column] == value
        if not chosen.any():
            raise InputError(f"{file_name(file)}: no row has {value!r} in column {column!r}")
        table = table[chosen].drop(columns=column)
    return table


def _suffixes(files: Sequence[str]) -> set[str]:
    return {suffix.lower() for file in files for suffix in Path(file).suffixes}


def _joined(files: Sequence[str], parts: list[Any], sequence: Hashable | None) -> Any:
    """One table, or one series of lists, from each file's."""
    if len(set(map(type, parts))) > 1:
        raise InputError("some of the files are tables and some are not; give one kind at a time")
    if isinstance(parts[0], pd.DataFrame):
        ids = next((name for name in given(sequence, "session", "sequence") if name in parts[0]), None)
        return joined(files, parts, ids, None).table
    if len(parts) == 1:
        return parts[0]
    return pd.concat(parts, keys=map(file_name, files), names=["file", "line"])


def _as_table_if_headed(lines: pd.Series, symbol: Hashable | None) -> Any:
    """Lines as a long table, if the first is the header of one: a pipe has no suffix to say so."""
    header = lines.iloc[0]
    has_names = (symbol or "symbol") in header and len(set(header)) == len(header) > 1
    if has_names and lines.map(len).nunique() == 1:
        return pd.DataFrame(lines.iloc[1:].tolist(), lines.index[1:], header)
    return lines


def _starts_with_symbols(file: str, known: Sequence[str]) -> bool:
    """Whether a file named like a table has no header, since its first line is mostly symbols that a model knows."""
    if not {".csv", ".tsv"} & _suffixes([file]):
        return False
    first_line = read_text(file).lstrip().partition("\n")[0]
    cells = [cell.strip(' "') for cell in re.split("[,;\t]", first_line) if cell]
    return bool(pd.Series(cells).isin(known).mean() > 0.5)
