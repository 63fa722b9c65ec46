"""Sequences of symbols from a long table, a wide table or lists."""

import itertools
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import CellError, InputError
from mmlseq.base.limits import MAX_ALPHABET, refuse_above
from mmlseq.base.looking.tables import note_disorder
from mmlseq.base.sequences import Sequences
from mmlseq.base.symbols import END, text_of
from mmlseq.engine.tables import TableSource, as_frame, column_of
from mmlseq.tabular.symbol_sequences import MISSING, Columns, SymbolSequences


def complete_sequences(data: Any, symbol: Hashable | None = None, sequence: Hashable | None = None) -> SymbolSequences:
    """Sequences that have no gaps. The alphabet is sorted text. Every sequence has an end, so that is left out."""
    if isinstance(data, SymbolSequences):
        return data
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise InputError("expected sequences, not a file's name; use mmlseq.read_sequences or mmlseq.read_table")
    if isinstance(data, pd.DataFrame) or (isinstance(data, np.ndarray) and data.ndim == 2):
        return _without_ends(_from_table(as_frame(data), symbol, sequence))
    if symbol is not None or sequence is not None:
        raise InputError("symbol= and sequence= name columns, so they need a DataFrame")
    return _without_ends(_from_lists(data))


def like_fitted(
    data: Any, symbol: Hashable | None, sequence: Hashable | None, fitted: Columns, known: Collection[str]
) -> SymbolSequences:
    """The same, from the columns that a fit used unless others are named. ``known`` holds the fit's symbols."""
    if not isinstance(data, pd.DataFrame):
        return complete_sequences(data, symbol, sequence)
    if sequence is None and fitted.sequence in data.columns:
        sequence = fitted.sequence
    by_text = {str(name): name for name in data.columns}
    # The fit's column of symbols is asked for even if it is absent, so that the table is not taken for a wide one.
    looks_long = sequence is not None and "symbol" not in by_text
    if symbol is None and (looks_long or fitted.symbol in data.columns):
        symbol = fitted.symbol
    has_the_steps = fitted.steps and fitted.steps[0] in by_text
    if symbol is not None or "symbol" in by_text or not has_the_steps:
        return complete_sequences(data, symbol, sequence)
    if len(fitted.steps) == 1:
        return complete_sequences(whole_sequences(data, by_text[fitted.steps[0]], sequence))
    # A column that the fit did not have is a further step only if it holds the fit's symbols.
    new_columns = [name for text, name in by_text.items() if text not in fitted.steps and name != sequence]
    foreign = [name for name in new_columns if data[name].dropna().map(text_of).isin(known).mean() < 0.5]
    return complete_sequences(data.drop(columns=foreign), None, sequence)


def whole_sequences(table: pd.DataFrame, column: Hashable, sequence: Hashable | None) -> pd.Series:
    """A column whose every cell is a sequence: a list, or text with spaces between the symbols."""
    cells = column_of(table, column).map(_split)
    if sequence is None:
        return cells
    return cells.set_axis(pd.Index(column_of(table, sequence)))


def are_lists(data: Any) -> bool:
    is_collection = isinstance(data, list | tuple | pd.Series)
    return is_collection and all(isinstance(each, list | tuple | np.ndarray) for each in data)


def as_column(lists: Collection[Any], with_ends: bool) -> tuple[pd.Series, Sequences]:
    """Lists as a hidden Markov model reads them: it allows gaps, and the end is a symbol if the model has one."""
    if with_ends:
        lists = [each if len(each) and each[-1] == END else (*each, END) for each in lists]
    column = pd.Series(list(itertools.chain.from_iterable(lists)), dtype=object)
    if column.empty:
        raise InputError("there are no sequences")
    return column, Sequences.from_lengths([len(each) for each in lists])


def _split(cell: Any) -> Any:
    return cell.split() if isinstance(cell, str) else cell


def _from_table(table: pd.DataFrame, symbol: Hashable | None, sequence: Hashable | None) -> SymbolSequences:
    if not len(table):
        raise InputError("the table has no rows")
    if symbol is None and "symbol" in table.columns:
        symbol = "symbol"
    if symbol is not None:
        return _from_long(table, symbol, _id_column(table, symbol) if sequence is None else sequence)
    if sequence is None:
        return _from_wide(table, table.index, None)
    others = [name for name in table.columns if name != sequence]
    if column_of(table, sequence).is_unique:
        return _from_wide(table[others], Sequences.of(table, sequence).names, sequence)
    if len(others) != 1:
        raise InputError(f"ids repeat in column {sequence!r}, so this is a long table: name its symbol column")
    return _from_long(table, others[0], sequence)


def _id_column(table: pd.DataFrame, symbol: Hashable) -> Hashable:
    for name in ("session", "sequence"):
        if name in table.columns and name != symbol:
            return name
    raise InputError("a long table needs sequence=, the column that says which sequence each row is in")


def _from_long(table: pd.DataFrame, symbol: Hashable, sequence: Hashable) -> SymbolSequences:
    if symbol == sequence:
        raise InputError(f"column {symbol!r} cannot be both the sequence id and the symbol")
    source = TableSource.of(table, sequence)
    note_disorder(source, [symbol, sequence])
    sequences = source.sequences
    alphabet, codes = _encode(column_of(table, symbol))
    if (codes == MISSING).any():
        raise CellError("the symbol is missing", symbol, table.index[codes.argmin()])
    columns = Columns(symbol, sequence)
    return SymbolSequences(alphabet, sequences.group(codes), sequences.offsets, sequences.names, columns)


def _from_wide(table: pd.DataFrame, index: pd.Index, sequence: Hashable | None) -> SymbolSequences:
    if table.shape[1] < 2:
        raise InputError("a wide table needs a column for each step; for a long one give symbol= and sequence=")
    alphabet, codes = _encode(table.to_numpy(object).ravel())
    present = (codes != MISSING).reshape(table.shape)
    has_begun = np.logical_or.accumulate(present, axis=1)
    goes_on = np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1]
    gaps = ~present & has_begun & goes_on
    if gaps.any():
        row, column = np.argwhere(gaps)[0]
        problem = "a symbol is missing inside the sequence; give gaps a symbol of their own"
        raise CellError(problem, table.columns.tolist()[column], table.index[row])
    offsets = np.append(0, present.sum(1).cumsum())
    columns = Columns(None, sequence, tuple(map(str, table.columns)))
    return SymbolSequences(alphabet, codes[present.ravel()], offsets, index, columns)


def _from_lists(data: Any) -> SymbolSequences:
    if isinstance(data, Mapping):
        data = pd.Series(data, dtype=object)
    try:
        lists = _checked_lists(data)
        offsets = np.append(0, np.cumsum([len(each) for each in lists]))
        alphabet, codes = _encode(np.fromiter(itertools.chain.from_iterable(lists), object, offsets[-1]))
    except TypeError:
        raise InputError("expected a table, or a list of sequences, each a list of strings or numbers") from None
    index = data.index if isinstance(data, pd.Series) else pd.RangeIndex(len(lists), name="sequence")
    name = getattr(data, "name", None)
    columns = Columns() if name is None else Columns(steps=(str(name),))
    sequences = SymbolSequences(alphabet, codes, offsets, index, columns)
    _refuse_where(codes == MISSING, sequences, "has a missing symbol")
    return sequences


def _checked_lists(data: Any) -> list[Any]:
    entries = list(data)
    if not entries:
        raise InputError("there are no sequences")
    if all(isinstance(each, str) and len(each.split()) < 2 for each in entries):
        raise InputError("each sequence must be a list of symbols; for a sequence of letters, use list(word)")
    if isinstance(data, pd.Series) and data.hasnans:
        raise CellError("the sequence is missing", data.name, data.index[data.isna().argmax()])
    return list(map(_split, entries))


def _encode(symbols: Any) -> tuple[tuple[str, ...], np.ndarray]:
    """The alphabet, with the end last, and each symbol's place in it."""
    codes, distinct = pd.factorize(symbols)
    refuse_above(MAX_ALPHABET, len(distinct), "distinct symbols")
    texts = list(map(text_of, distinct))
    alphabet = (*sorted(set(texts) - {END, ""}), END)
    places = {text: place for place, text in enumerate(alphabet)}
    sorted_codes = np.array([*[places.get(text, MISSING) for text in texts], MISSING], np.int32)
    return alphabet, sorted_codes[codes]


def _without_ends(sequences: SymbolSequences) -> SymbolSequences:
    alphabet = sequences.alphabet[:-1]
    is_end = sequences.codes == len(alphabet)
    is_early = is_end.copy()
    is_early[sequences.offsets[1:][sequences.lengths > 0] - 1] = False
    _refuse_where(is_early, sequences, f"goes on after {END}")
    n_ends_before = np.searchsorted(np.flatnonzero(is_end), sequences.offsets)
    offsets = sequences.offsets - n_ends_before
    return replace(sequences, alphabet=alphabet, codes=sequences.codes[~is_end], offsets=offsets)


def _refuse_where(is_bad: np.ndarray, sequences: SymbolSequences, problem: str) -> None:
    if is_bad.any():
        number = np.searchsorted(sequences.offsets, is_bad.argmax(), side="right") - 1
        raise InputError(f"sequence {sequences.index[number]} {problem}")
