"""The search for the path of regimes that gives the shortest message, given the path of classes.

Each of several rough starts is re-cut and merged down to one regime. The best is then split and merged until it stops
improving. Nothing is random.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mmlseq.model.tree import groups_at, linkage_by_flow
from mmlseq.regimes.chains import MOST_REGIMES, Chains, Code

_STRETCHES = (24, 13)
_CLASS_GROUPS = (16, 8, 4)
_SAMPLES = 12  # short stretches, each of which founds a regime
_POWER_STEPS = 20
_MERGES_PRICED = 4
_MOST_ROUNDS = 20


class Cutting(NamedTuple):
    """Each row's regime, and the counts that follow."""

    regimes: np.ndarray
    chains: Chains

    @property
    def n_regimes(self) -> int:
        return self.chains.n_regimes


def _length(cutting: Cutting) -> float:
    return cutting.chains.length


def _least_gain(cutting: Cutting) -> float:
    """The nits that are worth another pass over the rows."""
    return max(0.1, 2e-4 * len(cutting.regimes))


class RegimeSearch:
    """``shortest`` holds the best cutting seen at each number of regimes."""

    def __init__(self, code: Code, classes: np.ndarray, firsts: np.ndarray) -> None:
        self._code = code
        self._classes = classes
        self._firsts = firsts
        self.shortest: dict[int, Cutting] = {}

    @property
    def best(self) -> Cutting:
        return min(self.shortest.values(), key=_length)

    def run(self, n_regimes: int | None) -> Cutting:
        """The best cutting, with its regimes numbered from the largest down."""
        whole = self._noted(self._priced(np.zeros_like(self._classes)))
        for start in self._starts(whole):
            cutting = self._recut(start, 6)
            while cutting.n_regimes > 2:
                cutting = self._recut(self._merged(cutting), 3)
        for _ in range(_MOST_ROUNDS):
            before = self.best
            self._vary(before)
            if _length(self.best) > _length(before) - _least_gain(before):
                break
        chosen = self._settled(self.best if n_regimes is None else self._with_count(n_regimes))
        ranks = np.argsort(np.argsort(-chosen.chains.class_rows.sum(1), kind="stable"))
        return self._priced(ranks[chosen.regimes])

    def _priced(self, regimes: np.ndarray) -> Cutting:
        numbers = np.cumsum(np.bincount(regimes) > 0) - 1
        regimes = numbers[regimes]
        return Cutting(regimes, Chains.along(self._code, self._classes, self._firsts, regimes))

    def _noted(self, cutting: Cutting) -> Cutting:
        self.shortest[cutting.n_regimes] = min(self.shortest.get(cutting.n_regimes, cutting), cutting, key=_length)
        return cutting

    def _decoded(self, chains: Chains) -> Cutting:
        return self._priced(chains.likeliest(self._classes, self._firsts))

    def _recut(self, cutting: Cutting, most_passes: int) -> Cutting:
        """Move each row to its likeliest regime and count again, while there is hope of the best for its count."""
        for left in reversed(range(most_passes)):
            before = cutting
            cutting = min(before, self._decoded(before.chains), key=_length)
            gain = _length(before) - _length(cutting)
            rival = self.shortest.get(cutting.n_regimes, cutting)
            if gain < _least_gain(cutting) or _length(cutting) - gain * left > _length(rival):
                break
        return self._noted(cutting)

    def _settled(self, cutting: Cutting) -> Cutting:
        """Re-cut until decoding gives the path back, so that the regimes describe the rows that they are shown with."""
        for _ in range(_MOST_ROUNDS):
            again = self._decoded(cutting.chains)
            if again.n_regimes < cutting.n_regimes or np.array_equal(again.regimes, cutting.regimes):
                break
            cutting = again
        return cutting

    # Starts

    def _starts(self, whole: Cutting) -> Iterator[Cutting]:
        """Long stretches find regimes with few visits, groups of classes rare ones, and samples shared classes."""
        rows = np.arange(len(self._classes))
        for count in _STRETCHES:
            yield self._priced(rows * count // len(rows))
        linkage = linkage_by_flow(whole.chains.steps[0, :-1])
        for count in _CLASS_GROUPS:
            yield self._priced(groups_at(linkage, count)[self._classes])
        stretches, places = np.divmod(rows, math.ceil(len(rows) / _SAMPLES))
        samples = np.where(places < 2 * self._code.visit, stretches, -1)
        yield self._decoded(Chains.along(self._code, self._classes, self._firsts, samples))

    # Moves

    def _vary(self, cutting: Cutting) -> None:
        for split in self._splits(cutting):
            grown = self._recut(split, 6)
            if grown.n_regimes > 2:
                self._recut(self._merged(grown), 6)
        if cutting.n_regimes > 2:
            self._recut(self._merged(cutting), 6)

    def _merged(self, cutting: Cutting) -> Cutting:
        """The best merge of two regimes. Pairs are ranked by their counts alone, and the first few priced exactly."""
        chains = cutting.chains
        apart = chains.nits_by_regime.sum(1)

        def loss(pair: tuple[int, int]) -> float:
            first, second = pair
            between = chains.switches[first, second] + chains.switches[second, first]
            within = chains.switches[first, first] + chains.switches[second, second]
            together = sum(self._code.chain_nits(chains.steps[first] + chains.steps[second]))
            return together - apart[first] - apart[second] - between * math.log((within + 2) / (between + 1))

        pairs = sorted(itertools.combinations(range(cutting.n_regimes), 2), key=loss)
        return min((self._joined(cutting, *pair) for pair in pairs[:_MERGES_PRICED]), key=_length)

    def _joined(self, cutting: Cutting, kept: int, gone: int) -> Cutting:
        return self._priced(np.where(cutting.regimes == gone, kept, cutting.regimes))

    def _splits(self, cutting: Cutting) -> Iterator[Cutting]:
        """Each regime in two: by its classes, by time, and by the chief way in which its short stretches differ."""
        for regime in range(cutting.n_regimes if cutting.n_regimes < MOST_REGIMES else 0):
            own = cutting.regimes == regime
            used = np.flatnonzero(cutting.chains.class_rows[regime])
            linkage = linkage_by_flow(cutting.chains.steps[regime][np.ix_(used, used)])
            by_class = np.isin(self._classes, used[groups_at(linkage, 2) == 1])
            by_time = np.cumsum(own) > (own.sum() + 1) // 2
            for leaving in (own & by_class, own & by_time, self._unlike_stretches(own)):
                if 0 < leaving.sum() < own.sum():
                    yield self._priced(np.where(leaving, cutting.n_regimes, cutting.regimes))

    def _unlike_stretches(self, own: np.ndarray) -> np.ndarray:
        """Marks those of a regime's rows whose stretch lies on one side of the first principal axis of its steps."""
        rows = np.flatnonzero(own)
        stretches = np.arange(len(rows)) // math.ceil(self._code.visit)
        steps = self._classes[rows - 1] * len(self._code.stays) + self._classes[rows]
        totals = np.bincount(steps)
        # A step's count is divided by its sd. Rows that stay in a class come in runs, so theirs is larger.
        weights = np.where(self._classes[rows - 1] == self._classes[rows], 1 - self._code.stays[self._classes[rows]], 1)
        counts = sparse.csr_array((weights / np.sqrt(totals[steps] + 1), (stretches, steps)))
        scores = np.cos(np.arange(stretches[-1] + 1))
        for _ in range(_POWER_STEPS):
            scores = counts @ ((scores - scores.mean()) @ counts)
            scores -= scores.mean()
            scores /= np.abs(scores).max() or 1
        marked = np.zeros_like(own)
        marked[rows] = scores[stretches] > 0
        return marked

    # A count that the user gives

    def _with_count(self, count: int) -> Cutting:
        """Short of the best count, the slowest divisions are kept: the message would keep those of the largest."""
        cutting = self.best
        if cutting.n_regimes > count:
            return self._priced(groups_at(cutting.chains.linkage, count)[cutting.regimes])
        while cutting.n_regimes < count:
            if cutting.n_regimes + 1 not in self.shortest:
                for split in self._splits(cutting):
                    self._recut(self._noted(split), 6)
            cutting = self.shortest[cutting.n_regimes + 1]
        return cutting
