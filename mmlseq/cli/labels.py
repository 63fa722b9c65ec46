"""A file's column of labels, as the program that wrote it meant it. Import this inside a command: it loads pandas."""

import re
from collections.abc import Collection, Hashable

import pandas as pd

from mmlseq.base.errors import notify
from mmlseq.cli.spellings import note_lookalikes

UNKNOWN = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_WHOLE = re.compile(r"(?P<digits>0|-?[1-9]\d{0,8})(?P<zeros>\.0+)?")


def as_labels(cells: pd.Series, names: Collection[Hashable]) -> pd.Series:
    """Marks such as R's NA are missing, and 2.0 is the number 2, unless ``names`` spell a class that way."""
    texts = set(map(str, names))
    cells = cells.mask(cells.isin(set(UNKNOWN) - texts))
    numbers = {}
    for cell in cells.dropna().unique():
        whole = _WHOLE.fullmatch(str(cell))
        if not whole or (whole["zeros"] and cell in texts):
            return cells
        numbers[cell] = int(whole["digits"])
    return cells.map(numbers).astype("Int64") if numbers else cells


def convert_labels(table: pd.DataFrame, column: str, names: Collection[Hashable]) -> None:
    """Turn a column into labels for a fit, and point out any that may have been meant otherwise."""
    cells = table[column]
    table[column] = as_labels(cells, names)
    marks = cells[table[column].isna()].dropna()
    if len(marks):
        notify(f"{marks.iloc[0]!r} in column {column!r} is taken as no label; if it is a class, list it in --classes")
    note_lookalikes(table, [column], "labels")
