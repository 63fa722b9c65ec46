"""What an attribute's values may depend on, besides their class."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

LONGEST_GAP = 8  # rows; an older value than this says too little to stand in for a missing one


@dataclass(frozen=True)
class Input:
    """A number for each row, which the receiver has before it reads the row's value. It is NaN where it is unknown.

    Parameters
    ----------
    column : column name, optional
        By default the attribute's own. One that no attribute describes is a covariate, which the receiver knows.
    lag : int
        How many rows earlier in the sequence to look.
    levels : tuple, optional
        If the column holds symbols, their alphabet. The input is then a symbol's number.
    unit : {"degrees", "radians"}, optional
        If the column holds angles, their unit. The input is then in radians.
    take : {"value", "latest", "age", "factor", "offset", "offset nits"}
        "latest" goes up to eight rows further back for a missing value, and "age" says how many it went. "factor" is
        a standard normal draw for each row, which is hidden, and which all the attributes share. "offset" is
        another, for each sequence, and "offset nits" is the row's share of what it costs to sum that out.
    """

    column: Hashable | None = None
    lag: int = 0
    _: KW_ONLY
    levels: tuple[Any, ...] | None = None
    unit: str | None = None
    take: str = "value"

    @property
    def reach(self) -> int:
        """How many earlier rows it may need."""
        return self.lag + LONGEST_GAP * (self.take in ("latest", "age"))

    @property
    def is_offset(self) -> bool:
        return self.take in ("offset", "offset nits")


FACTOR = Input(take="factor")


@dataclass(frozen=True, eq=False)
class Given:
    """An attribute's ``own`` values, and its (rows, inputs) ``inputs``."""

    own: Any
    inputs: np.ndarray

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Any) -> "Given":
        return Given(self.own[rows], self.inputs[rows])


def own_values(values: Any) -> Any:
    return values.own if isinstance(values, Given) else values


def end_to_end(parts: list[Any]) -> Any:
    """One attribute's values from several stretches of rows."""
    if isinstance(parts[0], Given):
        return Given(np.concatenate([part.own for part in parts]), np.concatenate([part.inputs for part in parts]))
    return np.concatenate(parts)
