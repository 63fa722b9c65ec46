"""The terms of a regression: each is a function of one input, and has a slope."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.families.angles import RADIANS_PER
from mmlseq.families.columns import Survey
from mmlseq.families.inputs import Input

MOST_TERMS = 62
MOST_LEVELS = 30  # of a symbol that is given, each of which but the first is a term


@dataclass(frozen=True)
class Cycle:
    """A covariate that goes round, such as the hour of the day. It acts through a cosine and a sine.

    Parameters
    ----------
    column : column name
    period : float
        The length of one turn in the column's unit, such as 24.
    """

    column: Hashable
    period: float

    def __post_init__(self) -> None:
        if not 0 < self.period < math.inf:
            raise InputError(f"the period of {self.column!r} must be a positive number, not {self.period!r}")


@dataclass(frozen=True)
class Term:
    """``column`` is None for the attribute's own. With x for the input and c for ``constant``, the forms are:

    ==============  =============================================
    linear, log     x, and ln(x + c)
    square, cube    (x - c)² and (x - c)³
    cos, sin        of 2π x / c
    angle           x, less the class's usual x, within half a turn
    offset          x, which is not in the table but is learnt for each individual
    level           1 if x is the cth of ``levels``, and otherwise 0
    ==============  =============================================

    ``middle``, ``spread`` and ``range`` describe the term's values in the fitted data, and scale the slope's prior.
    """

    column: Hashable | None
    lag: int = 0
    form: str = "linear"
    constant: float = 0.0
    levels: tuple[Any, ...] | None = None
    unit: str | None = None
    shared: bool = False  # whether all the classes have one slope
    middle: float = 0.0
    spread: float = 1.0
    range: float = 1.0

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", tuple(self.levels))

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells it from an attribute's other terms."""
        return self.column, self.lag, self.form, self.constant

    @property
    def inputs(self) -> tuple[Input, ...]:
        """Its value and, if that is from an earlier row, by how many rows it is out of date."""
        if self.form == "offset":
            return Input(self.column, take="offset"), Input(self.column, take="offset nits")
        own = Input(self.column, self.lag, levels=self.levels, unit=self.unit)
        return (replace(own, take="latest"), replace(own, take="age")) if self.lag else (own,)

    @property
    def label(self) -> str:
        name = " ".join([str(self.column)] * (self.column is not None) + [f"lag {self.lag}"] * (self.lag > 0))
        if self.levels is not None:
            return f"{name} = {self.levels[int(self.constant)]}"
        if self.form in ("linear", "angle", "offset") or (self.form == "log" and self.column is None):
            return name
        if self.form in ("cos", "sin"):  # one input may have waves of several periods
            if self.unit is None:
                return f"{self.form} {name}/{self.constant:g}"
            per_turn = round(2 * math.pi / self.constant)
            name = name if per_turn == 1 else f"{per_turn}×{name}"
        return {"square": f"{name}²", "cube": f"{name}³"}.get(self.form, f"{self.form.replace('log', 'ln')} {name}")

    def values(self, x: np.ndarray) -> np.ndarray:
        """NaN stays NaN. So does the log of what the fitted data gave no reason to expect."""
        if self.form == "log":
            return np.log(np.where(x + self.constant > 0, x + self.constant, np.nan))
        if self.form in ("cos", "sin"):
            return getattr(np, self.form)(2 * math.pi / self.constant * x)
        if self.form == "level":
            return np.where(np.isnan(x), np.nan, x == self.constant)
        return (x - self.constant) ** (2 if self.form == "square" else 3) if self.form in ("square", "cube") else x

    def scaled_to(self, survey: Survey) -> "Term":
        if self.form == "level":
            return replace(self, middle=0.5, spread=0.5, range=1.0)
        if self.form in ("cos", "sin"):
            return replace(self, spread=0.7, range=2.0)
        if self.form in ("angle", "offset"):
            return replace(self, range=2 * math.pi)
        return replace(self, **extent_of(self.values(survey.distinct), survey.repeats)._asdict())


class Extent(NamedTuple):
    middle: float
    spread: float
    range: float


def extent_of(values: np.ndarray, repeats: np.ndarray) -> Extent:
    """The mean and the sd leave out the furthest fiftieth at each end, which may be outliers."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known) or np.ptp(values[known]) == 0:
        return Extent(float(values[known[0]]) if len(known) else 0.0, 1.0, 1.0)
    order = known[values[known].argsort()]
    values = values[order]
    weights = repeats[order] / repeats[order].sum()
    low, high = values[np.searchsorted(weights.cumsum(), [0.02, 0.98])]
    inner = np.clip(values, low, high) if low < high else values
    middle = float(weights @ inner)
    return Extent(middle, math.sqrt(weights @ (inner - middle) ** 2), float(np.ptp(values)))


def terms_for(column: Hashable | None, lag: int, kind: Any, like: Any = None) -> list[Term]:
    """The terms by which a column acts. ``kind`` is its family, if that matters; ``like``, the response's."""
    levels = getattr(kind, "levels", None)
    unit = getattr(kind, "unit", None)
    if levels is not None:
        if len(levels) > MOST_LEVELS:
            raise InputError(f"{column or 'the symbol before'!r} has more than {MOST_LEVELS} levels to be given")
        return [Term(column, lag, "level", level, levels) for level in range(1, len(levels))]
    if unit in RADIANS_PER and hasattr(like, "unit"):
        return [Term(column, lag, "angle", unit=unit)]
    if unit in RADIANS_PER:
        return [Term(column, lag, form, 2 * math.pi, unit=unit) for form in ("cos", "sin")]
    return [Term(column, lag)]


def offset_term(name: Hashable) -> Term:
    """By which an attribute's individuals differ, in all the classes alike."""
    return Term(f"{name} offset", form="offset", shared=True).scaled_to(Survey())


def cycle_terms(cycle: Cycle) -> list[Term]:
    return [Term(cycle.column, 0, form, float(cycle.period)) for form in ("cos", "sin")]


def log_term(column: Hashable | None, lag: int, family: Any) -> Term:
    """For a column of counts or positive values. Where there may be zeros, about a step is added first."""
    if getattr(family, "discrete", False):
        return Term(column, lag, "log", 1.0)
    offset = max(family.low or 0.0, family.accuracy or 1e-3) if family.zeros else 0.0
    return Term(column, lag, "log", float(offset))
