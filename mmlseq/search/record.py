"""What a search is asked to do, and what it has seen so far."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, Protocol, runtime_checkable

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_CLASSES
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.search.descent import Fit

DEFAULT_MAX_CLASSES = 200


@dataclass(frozen=True)
class Settings:
    order: int | None = None
    n_classes: int | None = None
    max_classes: int | None = None
    seed: int | None = 0
    time_limit: float | None = None
    proposals: tuple[Any, ...] = field(default=(), repr=False)  # to try before the search's own

    def __post_init__(self) -> None:
        if self.order not in (None, 0, 1):
            raise InputError(f"order must be 0 (independent rows) or 1 (Markov), not {self.order!r}")
        for name, count in (("n_classes", self.n_classes), ("max_classes", self.max_classes)):
            if count is not None and not (isinstance(count, Integral) and 1 <= count <= MAX_CLASSES):
                raise InputError(f"{name} must be a whole number from 1 to {MAX_CLASSES:,}, not {count!r}")
        if self.n_classes and self.max_classes and self.n_classes > self.max_classes:
            raise InputError("n_classes is more than max_classes")
        if self.seed is not None and not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number from 0 up, not {self.seed!r}")
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"time_limit must be a number of seconds, not {self.time_limit!r}")

    @property
    def fewest(self) -> int:
        return self.n_classes or 1

    @property
    def most(self) -> int:
        return self.n_classes or self.max_classes or DEFAULT_MAX_CLASSES


class Move(NamedTuple):
    move: str
    order: int
    n_classes: int
    length: float
    accepted: bool


@runtime_checkable
class Resuming(Protocol):
    """A listener that remembers searches that were cut short."""

    def resume(self, problem: Problem, settings: Settings) -> tuple[Hypotheses, int] | None:
        """Hear that a search begins. Return its best hypothesis from before, and how many rows that was fitted to."""


class OutOfTime(Exception):
    pass


class Stopping:
    """A block that ends quietly if time runs out or the user interrupts. ``reason`` then says which."""

    reason = "converged"

    def __enter__(self) -> "Stopping":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool:
        if isinstance(error, OutOfTime | KeyboardInterrupt):
            self.reason = "time limit" if isinstance(error, OutOfTime) else "interrupted"
        return self.reason != "converged"


@dataclass
class Record:
    """``listener`` hears of every move, with the best fit so far."""

    settings: Settings
    listener: Callable[[Move, Fit], None] = lambda move, best: None
    started: float = field(default_factory=time.monotonic)
    moves: list[Move] = field(default_factory=list)
    shortest: dict[tuple[int, int], Fit] = field(default_factory=dict)  # by order and class count

    def note(self, move: str, fit: Fit, accepted: bool) -> None:
        known = self.shortest.get((fit.order, fit.n_classes))
        if known is None or fit.length < known.length:
            self.shortest[fit.order, fit.n_classes] = fit
        if math.isfinite(fit.length):
            self.moves.append(Move(move, fit.order, fit.n_classes, fit.length, accepted))
            self.listener(self.moves[-1], self.best)

    def rank(self, fit: Fit) -> tuple[int, bool, float]:
        """Fits that are what the user asked for come before shorter ones that are not."""
        settings = self.settings
        off_count = max(settings.fewest - fit.n_classes, fit.n_classes - settings.most, 0)
        return (
            off_count,
            settings.order != fit.order if settings.order is not None else fit.order == fit.n_classes == 1,
            fit.length,
        )

    @property
    def best(self) -> Fit:
        return min(self.shortest.values(), key=self.rank)

    def check_time(self) -> None:
        if self.settings.time_limit is not None and time.monotonic() - self.started > self.settings.time_limit:
            raise OutOfTime
