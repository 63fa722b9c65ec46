"""Symbols that a file spells in another way than the model does, or in two ways."""

from collections.abc import Hashable, Iterable, Sequence

import pandas as pd
import pyarrow as pa

from mmlseq.base.errors import notify
from mmlseq.readers.cells import characters
from mmlseq.readers.text import plain_spelling, quoted


def as_levels(cells: pd.Series, levels: Sequence[Hashable]) -> pd.Series:
    """Levels from Python may be numbers, which a file can write in other ways, as ``1.0`` for 1."""
    changes, texts = respellings(levels), set(map(str, levels))
    numbers = {float(level): str(level) for level in levels if isinstance(level, int | float) and abs(level) < 2**53}
    if numbers:
        odd = [cell for cell in cells.unique() if isinstance(cell, str) and cell not in texts]
        values = pd.to_numeric(pd.Series(odd, dtype=object), errors="coerce")
        changes |= {cell: numbers[value] for cell, value in zip(odd, values, strict=True) if value in numbers}
    return cells.replace(changes) if changes else cells


def respellings(levels: Sequence[Hashable]) -> dict[str, str]:
    """Levels that came from Python or Parquet may be spelt, invisibly, as no text file is read."""
    known = set(levels)
    plain = {plain_spelling(level): level for level in levels if isinstance(level, str)}
    return {spelling: level for spelling, level in plain.items() if spelling not in known}


def note_lookalikes(table: pd.DataFrame, columns: Iterable[Hashable], what: str = "symbols") -> None:
    """Point out symbols that may be one symbol typed in two ways. Single letters often differ in case on purpose."""
    for column in columns:
        if column not in table or table[column].dtype.kind in "fiub" or _has_one_spelling(table[column]):
            continue
        symbols = pd.Series(table[column].dropna().unique(), dtype="string")
        plain = symbols.str.cat().isascii()  # which is far quicker for a great many ids
        keys = (symbols.str.lower() if plain else symbols.str.normalize("NFKC").str.casefold()).str.rstrip(".")
        if (repeats := keys.duplicated() & ((keys.str.len() > 1) | keys.str.isdigit())).any():
            first, second = symbols[keys == keys[repeats].iloc[0]].iloc[:2]
            notify(f"column {column!r} has both {quoted(first)} and {quoted(second)}; they count as different {what}")


def _has_one_spelling(cells: pd.Series) -> bool:
    """Whether the text is ASCII with no small letter or full stop, as many ids and codes are. Bytes tell quickly."""
    if not isinstance(cells.array, pd.arrays.ArrowStringArray):
        return False
    texts = map(characters, pa.chunked_array(cells, pa.large_string()).chunks)
    return all(text.max(initial=0) < ord("a") and ord(".") not in text for text in texts)
