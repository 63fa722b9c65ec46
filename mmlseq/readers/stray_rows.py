"""Rows that people add to a table, and that hold no data: padding, a rule below the header, and totals."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mmlseq.readers.layout import SAMPLE_ROWS, Grid, is_number, is_value

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def drop_empty_rows(grid: Grid, has_text: bool) -> None:
    """Rows of bare separators are padding, except among rows of pure numbers, where they are missing values."""
    empty = np.all([np.asarray(pc.equal(column, "").fill_null(False)) for column in grid.columns], axis=0)
    if len(grid.columns) == 1 or not empty.any():
        return
    sample = (cell for column in grid.columns for cell in column[:SAMPLE_ROWS].drop_null().to_pylist())
    if not has_text and all(map(is_value, sample)):
        at_end = np.logical_and.accumulate(empty[::-1])[::-1]
        inner = grid.lines[empty & ~at_end]
        if len(inner):
            where = f"{len(inner):,} row(s) of empty cells, from line {inner[0]}"
            grid.notices.append(f"{where}, are kept as missing values")
        empty = at_end
    grid.keep_rows(~empty)


def drop_dashes(grid: Grid) -> None:
    """Leave out a first row that only has dashes above numbers: it underlines the header, or says "no unit"."""
    if len(grid.lines) < 2 or len(grid.columns) < 2:
        return
    tops = [column[:2].fill_null("NA").to_pylist() for column in grid.columns]
    if not any(top.strip("-") for top, _ in tops) and any(top and is_number(below) for top, below in tops):
        grid.notices.append(f"skipped line {grid.lines[0]}, which holds only dashes")
        grid.keep_rows(grid.lines > grid.lines[0])


def drop_totals(grid: Grid) -> None:
    """Leave out a last row that is labelled as a total and holds the sum of a column."""
    if len(grid.lines) < 3 or not any(_TOTAL.fullmatch(column[-1].as_py() or "") for column in grid.columns):
        return
    for column in grid.columns:
        plain = column.to_pandas().str.replace(",", "." if grid.mark == "," else "")
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float)
        if np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3):
            grid.notices.append(f"skipped line {grid.lines[-1]}, which holds totals")
            grid.keep_rows(grid.lines < grid.lines[-1])
            return
