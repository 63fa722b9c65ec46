"""A file's column of labels, as the program that wrote it meant it. Import this inside a command: it loads pandas."""

import re
from collections.abc import Collection, Hashable

import pandas as pd

UNKNOWN = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,8})(\.0+)?")


def as_labels(cells: pd.Series, names: Collection[Hashable]) -> pd.Series:
    """Marks such as R's NA are missing, and 2.0 is the number 2, unless ``names`` spell a class that way."""
    texts = set(map(str, names))
    cells = cells.mask(cells.isin(set(UNKNOWN) - texts))
    numbers = {cell: _WHOLE.fullmatch(str(cell)) for cell in cells.dropna().unique()}
    if numbers and all(match and not (match[2] and cell in texts) for cell, match in numbers.items()):
        return cells.map({cell: int(match[1]) for cell, match in numbers.items() if match}).astype("Int64")
    return cells
