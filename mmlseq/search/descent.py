"""Expectation-maximisation with momentum, for a batch of rival hypotheses."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import EXACT

_MOST_MOMENTUM = 0.92
_UNKNOWN = 1e300  # stands for infinity, whose differences are not numbers
_WINDOW = 3  # passes over which progress is judged


@dataclass(frozen=True, eq=False)
class Fit:
    """One hypothesis, the sums of a pass with it, and its message."""

    hypothesis: Hypotheses
    sums: Sums
    parts: dict[str, float]

    @classmethod
    def of(cls, problem: Problem, hypothesis: Hypotheses, sums: Sums | None = None) -> "Fit":
        sums = problem.data.sweep(hypothesis) if sums is None else sums
        return cls(hypothesis, sums, {name: float(nits[0]) for name, nits in problem.price(hypothesis, sums).items()})

    @property
    def length(self) -> float:
        return math.fsum(self.parts.values())

    @property
    def n_classes(self) -> int:
        return self.hypothesis.n_classes

    @property
    def order(self) -> int:
        return self.hypothesis.order


def extrapolate(layout: Layout, now: Sums, before: Sums, momentum: np.ndarray) -> Sums:
    """Carry on in the direction that the sums are moving, but never take more than half of what must stay positive."""
    shrinking = np.maximum(before.masses - now.masses, 1e-12)
    pace = np.minimum(momentum[:, None], 0.5 * now.masses / shrinking)[..., None]
    statistics = now.statistics + pace * (now.statistics - before.statistics)
    np.maximum(statistics, now.statistics / 2, out=statistics, where=layout.positive_slots)
    for attribute in layout.may_overshoot:
        ahead, current = statistics[..., attribute.slots], now.statistics[..., attribute.slots]
        np.copyto(ahead, current, where=np.expand_dims(attribute.family.overshoots(ahead, current), -1))
    if now.counts is None or before.counts is None:
        return Sums(statistics, None, now.log_likelihood)
    counts = np.maximum(now.counts + momentum[:, None, None] * (now.counts - before.counts), now.counts / 2)
    return Sums(statistics, counts, now.log_likelihood)


class Descent:
    """Nesterov's acceleration of EM. A step that lengthens a message is undone, and momentum builds anew."""

    def __init__(self, problem: Problem, start: Hypotheses, tolerance: float = EXACT) -> None:
        self.problem, self.tolerance = problem, tolerance
        self.best, self.best_sums = start, problem.data.sweep(start, tolerance)
        self.lengths = np.full(len(start), _UNKNOWN)  # the starts have not been priced
        self._latest = self._before = self.best_sums
        self._trace, self._age = self.lengths[:, None], np.zeros(len(start))

    def step(self) -> None:
        momentum = np.minimum(np.maximum(self._age - 1, 0) / (self._age + 2), _MOST_MOMENTUM)
        sums = (
            extrapolate(self.problem.layout, self._latest, self._before, momentum) if momentum.any() else self._latest
        )
        hypotheses, costs = self.problem.estimate(sums, self.best.roles)
        sums = self.problem.data.sweep(hypotheses, self.tolerance)
        lengths = costs - sums.log_likelihood
        shorter = lengths < self.lengths
        self.best, self.best_sums = self.best.updated(shorter, hypotheses), self.best_sums.updated(shorter, sums)
        self.lengths = np.where(shorter, lengths, self.lengths)
        # A plain step is followed even uphill, since EM does not see how the first part changes.
        onward = shorter | ((momentum == 0) & np.isfinite(lengths))
        self._before, self._latest = self._latest, self.best_sums.updated(onward, sums)
        self._age = (self._age + 1) * shorter
        self._trace = np.concatenate([self._trace[:, -_WINDOW:], self.lengths[:, None]], axis=1)

    @property
    def rates(self) -> np.ndarray:
        """Nits that each model has lately gained in a pass."""
        if self._trace.shape[1] <= _WINDOW:
            return np.full(len(self.lengths), _UNKNOWN)
        return (self._trace[:, 0] - self.lengths) / _WINDOW

    @property
    def latest_gains(self) -> np.ndarray:
        return self._trace[:, -2] - self.lengths

    def keep(self, models: np.ndarray) -> None:
        self.best, self.best_sums, self.lengths = self.best[models], self.best_sums[models], self.lengths[models]
        self._latest, self._before = self._latest[models], self._before[models]
        self._trace, self._age = self._trace[models], self._age[models]

    def winner(self) -> Fit:
        model = int(self.lengths.argmin())
        return Fit.of(self.problem, self.best[model], self.best_sums[model])


class Unfinished(KeyboardInterrupt):
    """Ctrl-C during re-estimation. ``fit`` is the best seen."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


def reestimate(
    problem: Problem, start: Hypotheses, max_iter: int, tol: float, each_pass: Callable[[], None] = lambda: None
) -> tuple[Fit, bool]:
    """The best fit seen, and whether it converged: it gained less than ``tol`` nits a pass."""
    descent, converged = Descent(problem, start), False
    first = descent.winner()
    if math.isinf(first.length):
        return first, False
    try:
        for _ in range(max_iter):
            each_pass()
            descent.step()
            if converged := bool(descent.rates[0] < tol):
                break
    except KeyboardInterrupt:
        raise Unfinished(min(descent.winner(), first, key=lambda fit: fit.length)) from None
    return min(descent.winner(), first, key=lambda fit: fit.length), converged
