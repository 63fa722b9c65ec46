"""Symbols that a file spells in another way than the model does, or in two ways."""

from collections.abc import Hashable, Iterable, Sequence

import pandas as pd

from mmlseq.base.errors import notify
from mmlseq.readers.text import plain_spelling, quoted


def as_levels(cells: pd.Series, levels: Sequence[Hashable]) -> pd.Series:
    """Levels from Python may be numbers, which a file can write in other ways, as ``1.0`` for 1."""
    changes = respellings(levels)
    numbers = {float(level): str(level) for level in levels if isinstance(level, int | float) and abs(level) < 2**53}
    if numbers:
        texts = set(map(str, levels))
        unknown = [cell for cell in cells.unique() if isinstance(cell, str) and cell not in texts]
        values = pd.to_numeric(pd.Series(unknown, dtype=object), errors="coerce")
        changes |= {cell: numbers[value] for cell, value in zip(unknown, values, strict=True) if value in numbers}
    return cells.replace(changes) if changes else cells


def respellings(levels: Sequence[Hashable]) -> dict[str, str]:
    """Levels that came from Python or Parquet may be spelt, invisibly, as no text file is read."""
    known = set(levels)
    plain = {plain_spelling(level): level for level in levels if isinstance(level, str)}
    return {spelling: level for spelling, level in plain.items() if spelling not in known}


def note_lookalikes(table: pd.DataFrame, columns: Iterable[Hashable], what: str = "symbols") -> None:
    """Point out symbols that may be one symbol typed in two ways. Single letters often differ in case on purpose."""
    for column in columns:
        if column not in table or table[column].dtype.kind in "fiub":
            continue
        symbols = pd.Series(table[column].dropna().unique(), dtype="string")
        keys = _without_case(symbols).str.rstrip(".")
        repeated = keys[keys.duplicated()]
        repeated = repeated[(repeated.str.len() > 1) | repeated.str.isdigit()]
        if len(repeated):
            first, second = symbols[keys == repeated.iloc[0]].iloc[:2]
            notify(f"column {column!r} has both {quoted(first)} and {quoted(second)}; they count as different {what}")


def _without_case(symbols: pd.Series) -> pd.Series:
    if symbols.str.cat().isascii():  # which is far quicker for a great many ids
        return symbols.str.lower()
    return symbols.str.normalize("NFKC").str.casefold()
