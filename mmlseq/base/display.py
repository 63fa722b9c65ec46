"""Tables of results as people read them, on a terminal or a page."""

import math
from typing import Any

import numpy as np
import pandas as pd

_DIGITS = 3


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell and heading as text. The numbers of a column share their count of decimals.

    But each row of a table with a column ``estimate`` has a unit of its own, so there those of a row do.
    """
    if "estimate" in table.columns and table.columns.is_unique:
        table = _with_rows_as_text(table)
    columns = [_column_as_text(column) for _, column in table.items()]
    return pd.DataFrame(dict(enumerate(columns)), table.index, dtype=object).set_axis(
        [label(name) for name in table.columns], axis=1
    )


def as_html(table: pd.DataFrame) -> str:
    """An HTML table without the index, in which the user's text stays text."""
    with pd.option_context("display.max_colwidth", None):
        return as_text(table).to_html(index=False, border=0, justify="right", classes="tex2jax_ignore mathjax_ignore")


def label(name: Any) -> str:
    """A column's name, or a group's."""
    return ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def caption(family: Any) -> str:
    """A family's name, with the settings that its message depends on."""
    words = [type(family).__name__]
    if unit := getattr(family, "unit", None):
        words.append(unit)
    if (accuracy := getattr(family, "accuracy", None)) is not None:
        words.append("accuracy " + " and ".join(f"{step:g}" for step in dict.fromkeys(np.ravel(accuracy))))
    if levels := getattr(family, "levels", None):
        words.append(counted(len(levels), "level"))
    return ", ".join(words)


def counted(count: int, noun: str) -> str:
    """Such as "1 class" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def _with_rows_as_text(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table.select_dtypes("floating")
    rows = [_column_as_text(pd.Series(row)) for row in numbers.to_numpy()]
    return table.assign(**{name: [row[at] for row in rows] for at, name in enumerate(numbers)})


def _column_as_text(column: pd.Series) -> list[str]:
    if column.dtype.kind != "f":
        return ["" if value is None or value is pd.NA or value != value else label(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    style = ".1f"
    if len(sizes):
        # Values far from zero need the digits in which they differ.
        scale = min(np.median(sizes), sizes.std(ddof=1) * 100 if np.ptp(sizes) > 0 else math.inf)
        decimals = max(_DIGITS - 1 - math.floor(math.log10(scale)), 1)
        if 0.1 <= sizes.max() <= 1 and sizes.max() > 10 * scale:  # probabilities, most of them small
            decimals = min(decimals, _DIGITS + 1)
        plain = sizes.max() < 1e15 and (decimals <= 6 or sizes.min() >= 1)
        style = f"z,.{min(decimals, 12)}f" if plain else f".{_DIGITS}g"
    return ["" if math.isnan(value) else format(value, style) for value in values.tolist()]
