"""Sequences of symbols, as numbers."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.sequences import Sequences
from mmlseq.base.symbols import END, plain, text_of

MISSING = -1


class Columns(NamedTuple):
    """Where sequences came from. ``steps`` are a wide table's columns, or the one that holds whole sequences."""

    symbol: Hashable | None = None
    sequence: Hashable | None = None
    steps: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class SymbolSequences:
    """Sequence ``i`` is ``codes[offsets[i]:offsets[i + 1]]``. A code is a place in the ``alphabet``, or MISSING."""

    alphabet: tuple[Any, ...]
    codes: np.ndarray
    offsets: np.ndarray
    index: pd.Index
    columns: Columns = Columns()

    @classmethod
    def of_column(cls, column: pd.Series, sequences: Sequences) -> "SymbolSequences":
        """The symbols as they stand, with any ends and gaps that they have."""
        codes, distinct = pd.factorize(column)
        return cls(tuple(map(plain, distinct)), sequences.group(codes), sequences.offsets, sequences.names)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def last_codes(self, chosen: np.ndarray) -> np.ndarray:
        """Of some sequences, none of which is empty."""
        return self.codes[self.offsets[1:][chosen] - 1]

    def tuples(self) -> list[tuple[Any, ...]]:
        symbols = np.array(self.alphabet, object)[self.codes]
        return [tuple(symbols[first:end]) for first, end in pairwise(self.offsets)]

    def with_ends(self, ending: np.ndarray | bool = True) -> "SymbolSequences":
        """With the end as one more symbol, which closes the sequences that are ``ending``."""
        ending = np.broadcast_to(ending, len(self))
        codes = np.insert(self.codes, self.offsets[1:][ending], len(self.alphabet))
        offsets = self.offsets + np.append(0, ending.cumsum())
        return replace(self, alphabet=(*self.alphabet, END), codes=codes, offsets=offsets)

    def numbered_as(self, known: Iterable[Any]) -> "SymbolSequences":
        """With an alphabet that begins with a model's ``known`` symbols. They match by text, as files give them."""
        symbols = {text_of(symbol): symbol for symbol in known}
        for symbol in self.alphabet:
            symbols.setdefault(text_of(symbol), symbol)
        places = {text: place for place, text in enumerate(symbols)}
        new_codes = np.array([*[places[text_of(symbol)] for symbol in self.alphabet], MISSING])
        return replace(self, alphabet=tuple(symbols.values()), codes=new_codes[self.codes])
