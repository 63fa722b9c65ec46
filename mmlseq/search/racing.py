"""What every proposal of the search works with: races between rival hypotheses, under one budget."""

import math
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.passes import ROUGH
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.states import n_states
from mmlseq.search.descent import Descent, Fit
from mmlseq.search.record import Record

CLOSE_ENOUGH = ROUGH  # between messages that cross a cut; the final fit is priced exactly
MANY_CLASSES = 12  # from here on a pass is too dear to spend on one move, and single moves stall

_SAMPLE_ROWS = 250_000
_SMALL_SAMPLE_ROWS = 50_000
_DEAR_PASS = 5e8  # rows times classes squared; past this, rounds are smaller, and the first to gain little is the last
_SLOW_GAIN = 0.0045  # nits a row, which such a round must gain to earn another
_USUAL_EFFORT = 2e6  # passes times classes squared; past this too, and a round must gain ever more to earn another
_HORIZON = 15  # passes for which a rival is trusted to go on gaining at its present rate

# A proposal yields fits that may beat the one it is given. The search stops it at the first that does.
Proposal = Callable[["Racing", Fit], Iterator[Fit]]


class Racing:
    """``order`` is that of the hypotheses now being sought. ``effort`` is what has been spent, where 1 is usual."""

    def __init__(self, record: Record, random: np.random.Generator, order: int = 1) -> None:
        self.record = record
        self.settings = record.settings
        self.random = random
        self.order = order
        self.effort = 0.0
        self._samples: WeakKeyDictionary[Problem, dict[int, Shard]] = WeakKeyDictionary()
        self._done: set[str] = set()

    def race(self, problem: Problem, rivals: Hypotheses, target: float = math.inf, most_passes: int = 30) -> Fit:
        """Re-estimate side by side, dropping stragglers, until the leader settles or has no hope of the target."""
        descent = Descent(problem, rivals, CLOSE_ENOUGH)
        settled = 0.002 * rivals.n_classes * max(1, rivals.n_classes / 6)
        for done in range(1, most_passes):
            self.record.check_time()
            descent.step()
            lengths = descent.lengths
            rates = descent.rates
            self.spend(problem, rivals, len(lengths))
            if done == 2 and (lengths - 2 * _HORIZON * descent.latest_gains).min() > target:
                break  # plainly lost, though the pace is not yet known
            hopes = lengths - rates * min(most_passes - done, _HORIZON)
            leader = lengths.argmin()
            hopeful = hopes.argsort(kind="stable")[: max(1, len(rivals) * 6 // (done + 2))].tolist()
            chasing = [i for i in hopeful if i != leader and hopes[i] < min(target, lengths[leader]) - 0.1]
            far_ahead = math.isfinite(target) and rates[leader] < (target - lengths[leader]) / 200
            if not chasing and (rates[leader] < settled or hopes[leader] > target or far_ahead):
                break
            if len(chasing) + 1 < len(lengths):
                descent.keep(np.array([leader, *chasing]))
        return descent.winner()

    def note(self, move: str, new: Fit, old: Fit) -> bool:
        """Enter a move in the history. Returns whether it was for the better."""
        better = self.better(new, old)
        self.record.note(move, new, better)
        return better

    def better(self, new: Fit, old: Fit, margin: float = 0.0) -> bool:
        off_count, off_order, length = self.record.rank(old)
        return self.record.rank(new) < (off_count, off_order, length - margin)

    def most_classes(self, fit: Fit) -> int:
        return int(min(self.settings.most, fit.problem.most_classes))

    def sample(self, problem: Problem) -> Shard:
        """The rows on which guesses are made."""
        samples = self._samples.setdefault(problem, {})
        if _SAMPLE_ROWS not in samples:
            samples[_SAMPLE_ROWS] = problem.data.sample(_SAMPLE_ROWS, self.random)
        return samples[_SAMPLE_ROWS]

    def small_sample(self, problem: Problem) -> Shard:
        """Those on which many rivals are ranked."""
        sample = self.sample(problem)
        samples = self._samples[problem]
        if _SMALL_SAMPLE_ROWS not in samples:
            samples[_SMALL_SAMPLE_ROWS] = sample.sample(_SMALL_SAMPLE_ROWS, self.random)
        return samples[_SMALL_SAMPLE_ROWS]

    def first_time(self, what: str) -> bool:
        """True just once, for a proposal that owes nothing to the fit."""
        first = what not in self._done
        self._done.add(what)
        return first

    # The budget

    def spend(self, problem: Problem, hypotheses: Hypotheses, n_passes: float) -> None:
        self.effort += n_passes * _pass_cost(problem, hypotheses) / _USUAL_EFFORT

    def dear(self, fit: Fit) -> bool:
        """Whether a pass, or the search so far, takes so long that the last few nits are not worth looking for."""
        return is_slow(fit) or (has_many(fit) and self.effort > 1)

    def worthwhile_gain(self, fit: Fit) -> float:
        """The nits that a round must save to earn another."""
        if not has_many(fit):
            return 0.2
        least = _SLOW_GAIN * fit.problem.data.n_rows * is_slow(fit)
        return max(fit.class_cost * (4 * max(self.effort, 1) ** 2 if self.dear(fit) else 0.25), least)


def has_many(fit: Fit) -> bool:
    return fit.n_classes >= MANY_CLASSES


def is_slow(fit: Fit) -> bool:
    """Whether each pass is a wait in itself. Races are then short, since the next one carries the estimates on."""
    return has_many(fit) and fit.problem.data.n_rows * _pass_cost(fit.problem, fit.hypothesis) > _DEAR_PASS


def passes_for(fit: Fit, if_few: int, if_many: int, if_slow: int) -> int:
    """How long a race may be, by the number of classes and the time that a pass takes."""
    return if_slow if is_slow(fit) else if_many if has_many(fit) else if_few


def _pass_cost(problem: Problem, hypotheses: Hypotheses) -> int:
    """For each row, in multiplications by a transition probability. A density takes about fifteen."""
    n = n_states(problem.layout, hypotheses)
    return n * (n * hypotheses.order + 15)
