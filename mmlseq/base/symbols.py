"""What counts as the same symbol, and the symbol with a meaning of its own."""

import math
from typing import Any

import numpy as np

END = "<end>"
"""Closes a sequence of symbols. Nothing follows it."""


def plain(level: Any) -> Any:
    """A level as JSON can hold it. Whole floats become integers, since a missing value turns a column to floats."""
    level = level.item() if isinstance(level, np.number | np.bool_ | np.str_) else level
    if isinstance(level, float) and math.isfinite(level):
        return int(level) if level.is_integer() else level
    return level if isinstance(level, str | int) else str(level)


def text_of(symbol: Any) -> str:
    """Symbols are compared as text, so 3, 3.0 and "3" are one."""
    return str(plain(symbol))
