"""Outliers, and classes that are one row or one value: totals, sentinels and fill values, however they are spelt."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from mmlseq.base.display import counted
from mmlseq.base.errors import notify
from mmlseq.engine.tables import TableSource
from mmlseq.model.judging.outliers import outliers
from mmlseq.model.state import State

_MOST_NOTICES = 3
_FEW_VALUES = 12  # in a column with no more than these, many a class has just one
_NEARLY_ALL = 0.95
_ROWS_LOOKED_AT = 200  # of each class


def note_oddities(state: State, source: TableSource, path: np.ndarray) -> None:
    """``path`` has the number of each row's class, in the table's order."""
    numeric = [column for a in state.layout.attributes for column in a.columns if a.scale.numeric]
    columns = {name: source.table[name] for name in numeric}
    found = list(_odd_classes(columns, source.table.index, state.classes, path)) if state.n_classes > 1 else []
    for text in found[:_MOST_NOTICES]:
        notify(text)
    if len(found) > _MOST_NOTICES:
        notify(f"{counted(len(found) - _MOST_NOTICES, 'more class')} of one row or one value")
    if state.layout.outlying_rows or any(getattr(each, "outliers", False) for each in state.layout.families.values()):
        _note_outliers(columns, source.table.index, outliers(state, source, 0.5))


def _note_outliers(columns: dict[Hashable, pd.Series], index: pd.Index, found: pd.DataFrame) -> None:
    if len(found):
        row = found["probability"].idxmax()
        shown = {name: column for name, column in columns.items() if str(name) in found["outlying"][row].split(", ")}
        example = _row(shown or columns, index, int(row))
        which = (
            f"{example} is an outlier" if len(found) == 1 else f"{len(found):,} rows are outliers, such as {example}"
        )
        notify(f"{which}; Model.outliers (mmlseq outliers) lists any such rows, which shape no class")


def _row(columns: dict[Hashable, pd.Series], index: pd.Index, row: int) -> str:
    values = ", ".join(f"{name} = {column.iloc[row]}" for name, column in list(columns.items())[:3])
    return f"row {index[row]} ({values})" if values else f"row {index[row]}"


def _odd_classes(
    columns: dict[Hashable, pd.Series], index: pd.Index, names: tuple[Hashable, ...], path: np.ndarray
) -> Iterator[str]:
    sizes = np.bincount(path, minlength=len(names))
    members = np.split(np.argsort(path.astype(np.uint16), kind="stable"), sizes.cumsum()[:-1])
    arrays = {name: column.to_numpy() for name, column in columns.items()}
    told = set()
    for k in np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]:
        if sizes[k] == 1:
            row = _row(columns, index, members[k][0])
            yield f"class {names[k]} is just {row}; if that is a total or a slip, remove it"
            continue
        rows = members[k][:: sizes[k] // _ROWS_LOOKED_AT + 1]
        only = ((name, _only_value(values, rows)) for name, values in arrays.items())
        name, value = next(((name, value) for name, value in only if value is not None), (None, None))
        if value is not None and (name, value) not in told:
            told.add((name, value))
            repeats = index[(columns[name] == value).to_numpy(bool, na_value=False)]
            where = f"{name} = {value}, in {len(repeats):,} rows from row {repeats[0]} on"
            yield f"class {names[k]} is one value, {where}; if that stands for a missing value, leave those cells empty"


def _only_value(column: np.ndarray, rows: np.ndarray) -> object | None:
    codes, values = pd.factorize(column[rows])
    counts = np.bincount(codes + 1, minlength=2)[1:]
    if counts.sum() < 2 or counts.max() < _NEARLY_ALL * counts.sum() or len(pd.factorize(column)[1]) <= _FEW_VALUES:
        return None
    return values[counts.argmax()]
