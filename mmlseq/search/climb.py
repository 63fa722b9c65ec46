"""The search among hypotheses of one order: grow by splits, prune by merges and deletions, until neither pays.

With few classes, rival moves are raced one against another. With many, a pass is too dear to spend on one move, and
single moves stall: each round then splits a good share of the classes, even at a loss, and prunes several at a time.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.search import moves
from mmlseq.search.descent import Descent, Fit
from mmlseq.search.moves import DELETED, Reduction
from mmlseq.search.record import Record
from mmlseq.search.trials import Split, Trials

_TRIAL_ROWS, _SCREENING_ROWS, _UNFOLDING_ROWS = 250_000, 50_000, 1_000
_ROWS_TO_GAMBLE_ON = 1_000_000  # past this, only splits that gained in their trials are raced
_CLOSE_ENOUGH = 1e-4  # between messages that cross a cut; the final fit is priced exactly
_MANY_CLASSES = 12
_ROUNDS_WITHOUT_GAIN = 3
_SHARE_SPLIT, _SHARE_SCREENED = 0.4, 0.25  # of many classes, in a round
_DEAR_PASS = 5e8  # rows times classes squared; past this, rounds are smaller, and the first to gain little is the last
_USUAL_EFFORT = 2e6  # passes times classes squared; past this too, and a round must gain ever more to earn another
_SEEDS, _TRIAL_PASSES = 5, 8
_PIECES, _PLACES = 10, 16  # the class counts that shattering and unfolding aim for
_HORIZON = 15  # passes for which a rival is trusted to go on gaining at its present rate
# These are in units of what a class costs to state.
_WORTHWHILE_GAIN = 0.25
_NEAR_MISS, _VERY_NEAR_MISS = 0.5, 0.25
_HOPELESS_LOSS = 0.4  # for each class added
_NOISE = 0.1  # added to the trials' gains, so that rounds differ


class Climb:
    def __init__(self, problem: Problem, record: Record, random: np.random.Generator) -> None:
        self.problem, self.record, self.random, self.settings = problem, record, random, record.settings
        self._effort = 0.0  # operations for each row so far, as a share of _USUAL_EFFORT
        self._tried_ring = False

    @cached_property
    def sample(self) -> Shard:
        return self.problem.data.sample(_TRIAL_ROWS, self.random)

    @cached_property
    def _screening_sample(self) -> Shard:
        return self.sample.sample(_SCREENING_ROWS, self.random)

    def dear(self, fit: Fit) -> bool:
        """Whether a pass, or the search so far, takes so long that the last few nits are not worth looking for."""
        return _many(fit) and (self.problem.data.n_rows * _pass_cost(fit.hypothesis) > _DEAR_PASS or self._effort > 1)

    def _worthwhile_gain(self, fit: Fit) -> float:
        classes = 4 * max(self._effort, 1) ** 2 if self.dear(fit) else _WORTHWHILE_GAIN
        return classes * _class_cost(fit) if _many(fit) else 0.2

    def run(self, fit: Fit, order: int, patient: bool = True) -> Fit:
        """Climb until no way of growing gains anything. If not ``patient``, only the first way is tried."""
        best = self.prune(fit)
        while True:
            before = best
            attempts = self._walk(best, order) if _many(best) else self._escapes(best, order)
            for attempt in islice(attempts, None if patient else 1):
                best = min(best, attempt, key=self.record.rank)
                if self._better(best, before, self._worthwhile_gain(best)):
                    break
            else:
                return best

    def _walk(self, best: Fit, order: int) -> Iterator[Fit]:
        """Rounds of growing and pruning. Going on from a near miss explores more than going back would."""
        fit = best
        for failures in range(_ROUNDS_WITHOUT_GAIN):
            if (failures and self.dear(best)) or (grown := self.grow(fit, order, again=failures > 0)) is None:
                return
            yield (grown := self._prune_if_hopeful(grown, fit))
            fit = grown if self._better(grown, best, -_NEAR_MISS * _class_cost(best)) else best

    def _escapes(self, fit: Fit, order: int) -> Iterator[Fit]:
        """One more class; then, if that came close, another one or two more; then many more; then fresh starts."""
        if (grown := self.grow(fit, order, again=False)) is None:
            return
        yield self._prune_if_hopeful(grown, fit)
        shortfall = math.inf if _futile(grown, fit) else (grown.length - fit.length) / _class_cost(grown)
        for start, nearness in ((fit, _NEAR_MISS), (grown, _VERY_NEAR_MISS)):
            if shortfall < nearness and (further := self.grow(start, order, again=True)) is not None:
                yield self._prune_if_hopeful(further, fit)
        if (shattered := self._shatter(fit, order)) is not None:
            yield self._prune_if_hopeful(shattered, fit)
        if order and (unfolded := self._unfold(fit)) is not None:
            yield self.prune(unfolded, fit)
        if order and (ring := self._ring(fit)) is not None:
            yield self.prune(ring, fit)

    def _prune_if_hopeful(self, grown: Fit, fit: Fit) -> Fit:
        """Pruning is wasted on splits that all paid well, and on those that found next to nothing."""
        gain = (fit.length - grown.length) / (grown.n_classes - fit.n_classes) / _class_cost(grown)
        paid_well = gain >= (0.25 if self.dear(grown) else 1)
        hopeless = not _many(fit) and (gain <= -_HOPELESS_LOSS or _futile(grown, fit))
        if grown.n_classes > self.settings.most or not (paid_well or hopeless):
            return self.prune(grown, back_to=None if _many(fit) else fit)
        return grown

    def _divisible(self, fit: Fit) -> np.ndarray:
        rules = self.problem.rules
        allowed = rules is None or rules.divisible[fit.hypothesis.roles[0]]
        return np.full(fit.n_classes, self.settings.most > 1) & allowed

    def _shatter(self, fit: Fit, order: int) -> Fit | None:
        pieces = np.where(self._divisible(fit), max(2, _PIECES // fit.n_classes), 1)
        pieces = np.minimum(pieces, np.maximum(fit.sums.masses[0] // 10, 1)).astype(int)
        if pieces.max() == 1 or self.problem.layout.n_slots > self.sample.n_rows:
            return None
        shattered = moves.shatter(self.problem, self.sample, fit, order, pieces, self.random)
        worth_pruning = fit.length + _HOPELESS_LOSS * _class_cost(fit) * (shattered.n_classes - fit.n_classes)
        grown = self.race(shattered, worth_pruning if fit.n_classes >= self.settings.fewest else math.inf, 10)
        self.record.note("split", grown, self._better(grown, fit))
        return grown

    def _unfold(self, fit: Fit) -> Fit | None:
        """It is raced only if, before any re-estimation, it explains a stretch of rows better than the fit does."""
        sample = self.sample
        if sample.n_rows > _UNFOLDING_ROWS:
            first = self.random.integers(sample.n_rows - _UNFOLDING_ROWS)
            rows = np.arange(first, first + _UNFOLDING_ROWS)
            sample = sample.subset(rows, np.r_[True, sample.restarts[rows[1:]], True])
        count = min(_PLACES, sample.n_rows // 10)
        if self.problem.rules is not None or count <= fit.n_classes or self.problem.layout.n_slots > sample.n_rows:
            return None
        unfolded = moves.unfold(self.problem, sample, count, self.random)
        before, after = (sample.rough_log_likelihoods(each, _CLOSE_ENOUGH)[0] for each in (fit.hypothesis, unfolded))
        if after - before < 2 * unfolded.n_classes:
            return None
        grown = self.race(unfolded, math.inf, 10)
        self.record.note("split", grown, self._better(grown, fit))
        return grown

    def _ring(self, fit: Fit) -> Fit | None:
        """A start that goes round a cycle. It owes nothing to the fit, so it is tried only once."""
        problem, tried, self._tried_ring = self.problem, self._tried_ring, True
        if tried or problem.rules is not None or problem.data.n_rows > _ROWS_TO_GAMBLE_ON:
            return None
        sample = self._screening_sample
        if problem.layout.n_slots > sample.n_rows or (rings := moves.rings(problem, sample, self.random)) is None:
            return None
        if rings.n_classes > self.settings.most:  # part of a ring is of no use
            return None
        worth_pruning = fit.length + _HOPELESS_LOSS * _class_cost(fit) * rings.n_classes
        grown = self.race(rings, worth_pruning, 30)
        self.record.note("split", grown, self._better(grown, fit))
        return grown if grown.length < worth_pruning else None

    def _better(self, new: Fit, old: Fit, margin: float = 0.0) -> bool:
        off_count, off_order, length = self.record.rank(old)
        return self.record.rank(new) < (off_count, off_order, length - margin)

    def race(self, rivals: Hypotheses, target: float, most_passes: int) -> Fit:
        """Re-estimate side by side, dropping stragglers, until the leader settles or has no hope of the target."""
        descent, n = Descent(self.problem, rivals, _CLOSE_ENOUGH), rivals.n_classes
        settled = 0.002 * n * max(1, n / 6)
        for done in range(1, most_passes):
            self.record.check_time()
            descent.step()
            self._effort += len(descent.lengths) * _pass_cost(rivals) / _USUAL_EFFORT
            lengths, rates = descent.lengths, descent.rates
            if done == 2 and (lengths - 2 * _HORIZON * descent.latest_gains).min() > target:
                break  # plainly lost, though the pace is not yet known
            hopes, leader = lengths - rates * min(most_passes - done, _HORIZON), lengths.argmin()
            hopeful = hopes.argsort(kind="stable")[: max(1, len(rivals) * 6 // (done + 2))].tolist()
            chasing = [i for i in hopeful if i != leader and hopes[i] < min(target, lengths[leader]) - 0.1]
            far_ahead = math.isfinite(target) and rates[leader] < (target - lengths[leader]) / 200
            if not chasing and (rates[leader] < settled or hopes[leader] > target or far_ahead):
                break
            if len(chasing) + 1 < len(lengths):
                descent.keep(np.array([leader, *chasing]))
        return descent.winner()

    def grow(self, fit: Fit, order: int, again: bool) -> Fit | None:
        """The best outcome of splitting one class or several, even if it is no shorter."""
        n, settings, classes = fit.n_classes, self.settings, np.flatnonzero(self._divisible(fit))
        if not len(classes):
            return None
        parent = fit if fit.order == order else Fit(moves.reorder(fit, order), fit.sums, fit.parts)
        trials = Trials(self.problem, self.sample, parent.hypothesis, self.random)
        n_seeds = max(_SEEDS, 8 // n) + 4 * (again and not _many(fit))
        splits = trials.splits(classes, n_seeds, _TRIAL_PASSES + 4 * (again or _many(fit)))
        if self.problem.data.n_rows > _ROWS_TO_GAMBLE_ON and n >= settings.fewest:
            splits = [split for split in splits if split.gain > 0]
        if not splits and n >= settings.fewest:
            return None
        groups = self._groups(splits, fit, again) if splits else [[moves.copy_split(fit, int(classes[0]))]]
        forced = _many(fit) or not settings.fewest <= n < settings.most
        rivals = Hypotheses.join([moves.split(parent, group) for group in groups])
        grown = self.race(rivals, math.inf if forced else fit.length, 24 if _many(fit) else 80)
        self.record.note("split", grown, self._better(grown, fit))
        return grown

    def _groups(self, splits: list[Split], fit: Fit, again: bool) -> list[list[Split]]:
        """The sets of splits to race, all of one size."""
        n, room = fit.n_classes, max(1, self.settings.most - fit.n_classes)
        best = sorted({s.parent: s for s in reversed(splits)}.values(), key=lambda s: -s.gain)
        doubt = 9 + fit.parts["transitions"] / n / 5
        sure = [] if again else [s for s in best if s.gain > max(doubt, best[0].gain / 20)][:room]
        if _many(fit):
            size = round(n * _SHARE_SPLIT / (2 if self.dear(fit) else 1))
            shuffled = sorted(best, key=lambda s: self.random.normal(0, _NOISE * _class_cost(fit)) - s.gain)
            return [sure if len(sure) >= min(size, room) else shuffled[:size]]
        if len(sure) > 1:
            return [sure]
        leaders = best[: 6 if again else 3]
        runners_up = [] if sure else [s for s in splits if not any(s is chosen for chosen in leaders)]
        return [[s] for s in leaders + runners_up[:2]]

    def prune(self, fit: Fit, back_to: Fit | None = None) -> Fit:
        """Merge and delete classes while that shortens the message, or while there are too many."""
        if len(copies := moves.copies(fit)[: max(fit.n_classes - self.settings.fewest, 0)]) > 1:
            fit = self._reduce(fit, [copies], fit.length)
        while fit.n_classes > self.settings.fewest:
            shattered = back_to is not None and fit.n_classes > back_to.n_classes + 2
            count = fit.n_classes if shattered else max(3, round(fit.n_classes * _SHARE_SCREENED))
            if not (reductions := moves.likely_reductions(self.problem, fit, count)):
                break
            target = math.inf if fit.n_classes > self.settings.most else fit.length
            if shattered or _many(fit):
                group = self._screen(fit, reductions)
                reduced = self._reduce(fit, [group], target)
                if reduced is fit and len(group) > 1:
                    reduced = self._reduce(fit, [group[: max(1, len(group) // 4)]], target)
            else:
                if back_to is not None and back_to.n_classes + 1 == fit.n_classes <= self.settings.most:
                    target = min(target, back_to.length - 0.5)  # finding that fit again is of no use
                reduced = self._reduce(fit, [[r] for r in reductions], target)
            if reduced is fit:
                break
            fit, gain = reduced, fit.length - reduced.length
            if self.dear(fit) and 0 < gain < _class_cost(fit) and fit.n_classes <= self.settings.most:
                break
            if back_to is not None and fit.n_classes == back_to.n_classes and fit.length > back_to.length - 0.2:
                break
        return fit

    def _reduce(self, fit: Fit, groups: list[list[Reduction]], target: float) -> Fit:
        """The winner of a race between the groups, or the fit itself if that is better."""
        reduced = self.race(self._reduced(fit, groups)[0], target, 8 if _many(fit) else 30)
        better, deleting = self._better(reduced, fit), all(host == DELETED for group in groups for _, host in group)
        self.record.note("delete" if deleting else "merge", reduced, better)
        return reduced if better else fit

    def _screen(self, fit: Fit, reductions: list[Reduction]) -> list[Reduction]:
        """By a forward pass with each: the best, and those of other classes that should pay once re-estimated."""
        rivals, costs = self._reduced(fit, [[r] for r in reductions])
        before, after = (
            self._screening_sample.rough_log_likelihoods(each, _CLOSE_ENOUGH) for each in (fit.hypothesis, rivals)
        )
        changes = (
            (before - after) * (self.problem.data.n_rows / self._screening_sample.n_rows) + costs - _first_part(fit)
        )
        self._effort += len(rivals) * _pass_cost(rivals) / 2 / _USUAL_EFFORT
        chosen: list[Reduction] = []
        for i in np.argsort(changes, kind="stable")[: fit.n_classes - self.settings.fewest]:
            apart = not {k for reduction in chosen for k in reduction} & set(reductions[i]) - {DELETED}
            if not chosen or (apart and changes[i] < _NEAR_MISS * _class_cost(fit)):
                chosen.append(reductions[i])
        return chosen

    def _reduced(self, fit: Fit, groups: list[list[Reduction]]) -> tuple[Hypotheses, np.ndarray]:
        sums, roles = zip(*[moves.reduce(self.problem, fit, group) for group in groups], strict=True)
        return self.problem.estimate(Sums.join(sums), np.concatenate(roles))


def _many(fit: Fit) -> bool:
    return fit.n_classes >= _MANY_CLASSES


def _futile(grown: Fit, fit: Fit) -> bool:
    """Whether a new class or two repay under a fifth of their cost. A mere copy is cheap, and so seems a near miss.

    In a chain, copies may yet come apart by their neighbours.
    """
    added = max(_first_part(grown) - _first_part(fit), 0)
    return not grown.order and grown.n_classes <= fit.n_classes + 2 and grown.length - fit.length > 0.8 * added


def _pass_cost(hypotheses: Hypotheses) -> int:
    """For each row, in multiplications by a transition probability. A density takes about fifteen."""
    return hypotheses.n_classes * (hypotheses.n_classes * hypotheses.order + 15)


def _first_part(fit: Fit) -> float:
    return fit.length - fit.parts["data"]


def _class_cost(fit: Fit) -> float:
    """Nits in the first part for each class: the scale of what one move can gain or lose."""
    return (_first_part(fit) - fit.parts["structure"] + math.log(2)) / fit.n_classes
