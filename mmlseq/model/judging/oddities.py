"""Classes that are one row or one repeated value: totals, sentinels and fill values, however they are spelt."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from mmlseq.base.display import counted
from mmlseq.base.errors import notify
from mmlseq.engine.tables import TableSource

_MOST_NOTICES = 3
_FEW_VALUES = 12  # in a column with no more than these, many a class has just one
_NEARLY_ALL = 0.95


def note_odd_classes(source: TableSource, classes: pd.Series, columns: list[Hashable]) -> None:
    """``classes`` has each row's class, and ``columns`` are the attributes that hold numbers."""
    found = list(_odd_classes(source.table, classes, columns))
    for text in found[:_MOST_NOTICES]:
        notify(text)
    if len(found) > _MOST_NOTICES:
        notify(f"{counted(len(found) - _MOST_NOTICES, 'more class')} of one row or one value")


def _odd_classes(table: pd.DataFrame, classes: pd.Series, columns: list[Hashable]) -> Iterator[str]:
    members = classes.groupby(classes.to_numpy(), sort=False).indices
    told = set()
    for name, rows in sorted(members.items(), key=lambda item: len(item[1])):
        if len(rows) == 1:
            values = ", ".join(f"{column} = {table[column].iloc[rows[0]]}" for column in columns[:3])
            row = f"row {table.index[rows[0]]} ({values})" if values else f"row {table.index[rows[0]]}"
            yield f"class {name} is just {row}; if that is a total or a slip, remove it"
            continue
        only = ((column, _only_value(table[column], rows)) for column in columns)
        column, value = next(((column, value) for column, value in only if value is not None), (None, None))
        if value is not None and (column, value) not in told:
            told.add((column, value))
            repeats = table.index[(table[column] == value).to_numpy(bool, na_value=False)]
            where = f"{column} = {value}, in {len(repeats):,} rows from row {repeats[0]} on"
            yield f"class {name} is one value, {where}; if that stands for a missing value, leave those cells empty"


def _only_value(column: pd.Series, rows: np.ndarray) -> object | None:
    counts = column.iloc[rows[:: len(rows) // 1000 + 1]].value_counts()
    if counts.sum() < 2 or counts.iloc[0] < _NEARLY_ALL * counts.sum() or column.nunique() <= _FEW_VALUES:
        return None
    return counts.index[0]
