"""What kind of values a column holds, whichever family describes them."""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlseq.families.angles import RADIANS_PER


class Scale(NamedTuple):
    """A family shows its scale by having a ``unit`` of angle, ``levels``, an ``accuracy``, or ``discrete = True``."""

    unit: str | None
    numeric: bool
    discrete: bool  # whether the values are counts, so that ``marginals`` have a pmf rather than a pdf
    accuracy: Any

    @classmethod
    def of(cls, family: Any) -> "Scale":
        unit = getattr(family, "unit", None)
        numeric = getattr(family, "numeric", not hasattr(family, "levels"))
        discrete = getattr(family, "discrete", False)
        return cls(unit if unit in RADIANS_PER else None, numeric, discrete, getattr(family, "accuracy", None))

    @property
    def circular(self) -> bool:
        return self.unit is not None

    @property
    def turn(self) -> float:
        """A whole turn in the angles' unit, or 0 if the values are not angles."""
        return 0.0 if self.unit is None else 2 * math.pi / RADIANS_PER[self.unit]

    def steps(self, n_columns: int) -> list[float]:
        """The step in which each column was recorded: 1 for counts, and 0 if there is none or it is not known."""
        step = 1 if self.discrete else 0 if self.accuracy is None else self.accuracy
        return np.broadcast_to(np.asarray(step, float), n_columns).tolist()
