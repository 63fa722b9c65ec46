"""Sequences of symbols, from a long table, a wide table or lists."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import CellError, InputError
from mmlseq.base.limits import MAX_ALPHABET, refuse_above
from mmlseq.base.symbols import END, text_of
from mmlseq.engine.tables import TableSource, as_frame

_MISSING = -1


class Columns(NamedTuple):
    """Where sequences came from. ``steps`` are a wide table's columns, or the one that holds whole sequences."""

    symbol: Hashable | None = None
    sequence: Hashable | None = None
    steps: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Walks:
    """Sequence ``i`` is ``codes[offsets[i]:offsets[i + 1]]``, without its end. Codes number the sorted ``alphabet``."""

    alphabet: tuple[str, ...]
    codes: np.ndarray
    offsets: np.ndarray
    index: pd.Index
    columns: Columns

    @classmethod
    def of(cls, data: Any, symbol: Hashable | None = None, sequence: Hashable | None = None) -> "Walks":
        if isinstance(data, cls):
            return data
        if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
            raise InputError("expected sequences, not a file's name; use mmlseq.read_sequences or mmlseq.read_table")
        if isinstance(data, np.ndarray) and data.ndim == 2:
            data = as_frame(data)
        if isinstance(data, pd.DataFrame):
            return _from_table(TableSource.of(data), symbol, sequence)
        if symbol is not None or sequence is not None:
            raise InputError("symbol= and sequence= name columns, so they need a DataFrame")
        return _from_lists(data)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def tuples(self, which: Iterable[int] | None = None) -> list[tuple[str, ...]]:
        symbols, offsets = np.array(self.alphabet, object)[self.codes], self.offsets
        return [tuple(symbols[offsets[i] : offsets[i + 1]]) for i in (range(len(self)) if which is None else which)]

    def steps(self, numbers: np.ndarray, edge: int, cut_off: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each step's source and target, with symbols renumbered and ``edge`` for start and end; and the offsets."""
        targets = np.insert(numbers.astype(np.int32)[self.codes], self.offsets[1:][~cut_off], edge)
        offsets = np.append(0, np.cumsum(self.lengths + ~cut_off))
        sources = np.roll(targets, 1)
        sources[offsets[:-1]] = edge
        return sources, targets, offsets


def like_fitted(data: Any, symbol: Hashable | None, sequence: Hashable | None, fitted: Columns, known: Any) -> Walks:
    """Read data from the columns that a fit used, unless told otherwise. ``known`` holds the fit's symbols."""
    if not isinstance(data, pd.DataFrame):
        return Walks.of(data, symbol, sequence)
    names = {str(name): name for name in data.columns}
    sequence = fitted.sequence if sequence is None and fitted.sequence in data.columns else sequence
    if symbol is None and fitted.symbol is not None and "symbol" not in names and sequence is not None:
        symbol = fitted.symbol  # even if it is absent, so that the table is not taken for a wide one
    elif symbol is None and fitted.symbol in data.columns:
        symbol = fitted.symbol
    if symbol is None and fitted.steps and fitted.steps[0] in names and "symbol" not in names:
        if len(fitted.steps) == 1:
            return Walks.of(whole_sequences(data, names[fitted.steps[0]], sequence))
        # A column that the fit did not have is a further step only if it holds the fit's symbols.
        foreign = [name for text, name in names.items() if text not in fitted.steps and name != sequence]
        data = data.drop(columns=[n for n in foreign if data[n].dropna().map(text_of).isin(known).mean() < 0.5])
    return Walks.of(data, symbol, sequence)


def whole_sequences(table: pd.DataFrame, column: Hashable, sequence: Hashable | None) -> pd.Series:
    """A column whose every cell is a sequence: a list, or text with spaces between the symbols."""
    source = TableSource.of(table)
    cells = source.columns(column)[0].map(lambda cell: cell.split() if isinstance(cell, str) else cell)
    return cells if sequence is None else cells.set_axis(pd.Index(source.columns(sequence)[0]))


def _from_table(source: TableSource, symbol: Hashable | None, sequence: Hashable | None) -> Walks:
    table = source.table
    if symbol is None and "symbol" in table.columns:
        symbol = "symbol"
    if symbol is not None and sequence is None:
        sequence = next((name for name in ("session", "sequence") if name in table.columns and name != symbol), None)
        if sequence is None:
            raise InputError("a long table needs sequence=, the column that says which sequence each row is in")
    others = [name for name in table.columns if name != sequence]
    if symbol is None and sequence is not None and not source.columns(sequence)[0].is_unique:
        if len(others) != 1:
            raise InputError(f"ids repeat in column {sequence!r}, so this is a long table: name its symbol column")
        symbol = others[0]
    if symbol == sequence is not None:
        raise InputError(f"column {symbol!r} cannot be both the sequence id and the symbol")
    sequences = None if sequence is None else TableSource.of(table, sequence).sequences
    if symbol is None or sequences is None:
        return _from_wide(table[others], table.index if sequences is None else sequences.names, sequence)
    column = source.columns(symbol)[0]
    alphabet, codes = _encode(column)
    if (codes == _MISSING).any():
        raise CellError("the symbol is missing", symbol, table.index[codes.argmin()])
    return _closed(alphabet, sequences.group(codes), sequences.offsets, sequences.names, Columns(symbol, sequence))


def _from_wide(table: pd.DataFrame, index: pd.Index, sequence: Hashable | None) -> Walks:
    if table.shape[1] < 2:
        raise InputError("a wide table needs a column for each step; for a long one give symbol= and sequence=")
    alphabet, codes = _encode(table.to_numpy(object).ravel())
    present = (codes != _MISSING).reshape(table.shape)
    gaps = ~present & np.logical_or.accumulate(present, 1) & np.logical_or.accumulate(present[:, ::-1], 1)[:, ::-1]
    if gaps.any():
        row, column = np.argwhere(gaps)[0]
        problem = "a symbol is missing inside the sequence; give gaps a symbol of their own"
        raise CellError(problem, table.columns.tolist()[column], table.index[row])
    columns = Columns(None, sequence, tuple(map(str, table.columns)))
    return _closed(alphabet, codes[present.ravel()], np.r_[0, present.sum(1).cumsum()], index, columns)


def _from_lists(data: Any) -> Walks:
    data = pd.Series(data, dtype=object) if isinstance(data, Mapping) else data
    try:
        lists = list(data)
        if lists and all(isinstance(each, str) and len(each.split()) < 2 for each in lists):
            raise InputError("each sequence must be a list of symbols; for a sequence of letters, use list(word)")
        if isinstance(data, pd.Series) and data.hasnans:
            raise CellError("the sequence is missing", data.name, data.index[data.isna().argmax()])
        lists = [each.split() if isinstance(each, str) else each for each in lists]
        offsets = np.r_[0, np.fromiter(map(len, lists), np.int64, len(lists)).cumsum()]
        alphabet, codes = _encode(np.fromiter(itertools.chain.from_iterable(lists), object, offsets[-1]))
    except TypeError:
        raise InputError("expected a table, or a list of sequences, each a list of strings or numbers") from None
    if not lists:
        raise InputError("there are no sequences")
    index = data.index if isinstance(data, pd.Series) else pd.RangeIndex(len(lists), name="sequence")
    _refuse(codes == _MISSING, offsets, index, "has a missing symbol")
    name = getattr(data, "name", None)
    return _closed(alphabet, codes, offsets, index, Columns(steps=() if name is None else (str(name),)))


def _encode(symbols: Any) -> tuple[list[str], np.ndarray]:
    """The alphabet, with the end last, and each symbol's place in it."""
    codes, distinct = pd.factorize(symbols)
    refuse_above(MAX_ALPHABET, len(distinct), "distinct symbols")
    texts = list(map(text_of, distinct))
    alphabet = [*sorted(set(texts) - {END, ""}), END]
    places = {text: place for place, text in enumerate(alphabet)} | {"": _MISSING}
    return alphabet, np.array([places[text] for text in texts] + [_MISSING], np.int32)[codes]


def _closed(alphabet: list[str], codes: np.ndarray, offsets: np.ndarray, index: pd.Index, columns: Columns) -> Walks:
    """Every sequence has an end, so one that is written out is dropped."""
    is_end = codes == len(alphabet) - 1
    if is_end.any():
        early = is_end.copy()
        early[offsets[1:] - 1] = False
        _refuse(early, offsets, index, f"goes on after {END}")
        codes, offsets = codes[~is_end], offsets - np.searchsorted(np.flatnonzero(is_end), offsets)
    return Walks(tuple(alphabet[:-1]), codes, offsets, index, columns)


def _refuse(bad: np.ndarray, offsets: np.ndarray, index: pd.Index, problem: str) -> None:
    if bad.any():
        raise InputError(f"sequence {index[np.searchsorted(offsets, bad.argmax(), side='right') - 1]} {problem}")
