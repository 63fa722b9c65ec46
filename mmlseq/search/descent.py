"""Expectation-maximisation with momentum, for a batch of rival hypotheses."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlseq.engine import tilts
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import EXACT
from mmlseq.engine.sums import Sums

_MOST_MOMENTUM = 0.92
_UNKNOWN = 1e300  # stands for infinity, whose differences are not numbers
_WINDOW = 3  # passes over which progress is judged


@dataclass(frozen=True, eq=False)
class Fit:
    """One hypothesis, the sums of a pass with it, and its message."""

    problem: Problem
    hypothesis: Hypotheses
    sums: Sums
    parts: dict[str, float]

    @classmethod
    def of(cls, problem: Problem, hypothesis: Hypotheses, sums: Sums | None = None) -> "Fit":
        sums = problem.data.sweep(hypothesis) if sums is None else sums
        return cls(
            problem, hypothesis, sums, {name: float(nits[0]) for name, nits in problem.price(hypothesis, sums).items()}
        )

    @property
    def length(self) -> float:
        return math.fsum(self.parts.values())

    @property
    def first_part(self) -> float:
        return self.length - self.parts["data"]

    @property
    def class_cost(self) -> float:
        """Nits in the first part for each class: the scale of what one move can gain or lose."""
        return (self.first_part - self.parts["structure"] + math.log(2)) / self.n_classes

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
    for stack in layout.stacks_with("overshoots"):
        ahead = stack.slots(statistics)
        current = stack.slots(now.statistics)
        np.copyto(ahead, current, where=np.expand_dims(stack.family.overshoots(ahead, current), -1))
    counts = _ahead(now.counts, before.counts, momentum)
    visits = _ahead(now.visits, before.visits, momentum)
    if now.tilts is None or before.tilts is None:
        return Sums(statistics, counts, now.log_likelihood, visits)
    of_tilts = tilts.ahead(now.tilts, before.tilts, momentum, layout.drivers)
    return Sums(statistics, counts, now.log_likelihood, visits, of_tilts)


def _ahead(now: np.ndarray | None, before: np.ndarray | None, momentum: np.ndarray) -> np.ndarray | None:
    if now is None or before is None:
        return now
    return np.maximum(now + momentum[:, None, None] * (now - before), now / 2)


class Descent:
    """Nesterov's acceleration of EM. A step that lengthens a message is undone, and momentum builds anew."""

    def __init__(self, problem: Problem, start: Hypotheses, tolerance: float = EXACT) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.best = start
        self.best_sums = problem.data.sweep(start, tolerance)
        self.lengths = np.full(len(start), _UNKNOWN)  # the starts have not been priced
        self._latest = self._before = self.best_sums
        self._trace = self.lengths[:, None]
        self._age = np.zeros(len(start))

    def step(self) -> None:
        momentum = np.minimum(np.maximum(self._age - 1, 0) / (self._age + 2), _MOST_MOMENTUM)
        sums = (
            extrapolate(self.problem.layout, self._latest, self._before, momentum) if momentum.any() else self._latest
        )
        hypotheses, costs = self.problem.estimate(sums, self.best.rule_numbers)
        sums = self.problem.data.sweep(hypotheses, self.tolerance)
        lengths = costs - sums.log_likelihood
        shorter = lengths < self.lengths
        self.best = self.best.updated(shorter, hypotheses)
        self.best_sums = self.best_sums.updated(shorter, sums)
        self.lengths = np.where(shorter, lengths, self.lengths)
        # A plain step is followed even uphill, since EM does not see how the first part changes.
        onward = shorter | ((momentum == 0) & np.isfinite(lengths))
        self._before = self._latest
        self._latest = self.best_sums.updated(onward, sums)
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
        self.best = self.best[models]
        self.best_sums = self.best_sums[models]
        self.lengths = self.lengths[models]
        self._latest = self._latest[models]
        self._before = self._before[models]
        self._trace = self._trace[models]
        self._age = self._age[models]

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
    descent = Descent(problem, start)
    converged = False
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
