"""The search among hypotheses of one order: grow by splits, prune by merges and deletions, until neither pays.

With few classes, rival moves are raced one against another. With many, a pass is too dear to spend on one move, and
single moves stall: each round then splits a good share of the classes, even at a loss, and prunes several at a time.
"""

import math
from functools import cached_property

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.search import moves
from mmlseq.search.descent import Descent, Fit
from mmlseq.search.moves import DELETED, Reduction
from mmlseq.search.record import Record
from mmlseq.search.trials import Split, Trials

P=dict(patience=3,margin=.25,drift=.5,grow=.3,noise=.1,screen=.25,prune=10,allow=.3,split=20,few=2,tp=10,seeds=5,hop=15,tol=.002,hopeless=1.,many=12)
import os; P.update(eval('dict('+os.environ.get('P','')+')'))
_TRIAL_ROWS = 250_000
_CLOSE_ENOUGH = 1e-4  # between messages that cross a cut; the final fit is priced exactly
_MANY_CLASSES = P['many']


class Climb:
    def __init__(self, problem: Problem, record: Record, random: np.random.Generator) -> None:
        self.problem, self.record, self.random, self.settings = problem, record, random, record.settings

    @cached_property
    def sample(self) -> Shard:
        return self.problem.data.sample(_TRIAL_ROWS, self.random)

    def run(self, fit: Fit, order: int, patient: bool = True) -> Fit:
        """Climb until a few rounds in a row have gained little, or just one if not ``patient``."""
        best = fit = self.prune(fit)
        failures = 0
        while failures < (1 if not patient else P['patience'] if _many(best) else P['few']):
            grown = self.grow(fit, order, failures)
            if grown is None:
                break
            added, gain = grown.n_classes - fit.n_classes, fit.length - grown.length
            useless = not _many(fit) and added == 1 and gain < -P['hopeless'] * _class_cost(grown) / 2
            if grown.n_classes > self.settings.most or (gain < added * _class_cost(grown) and not useless):
                grown = self.prune(grown, back_to=None if _many(fit) else fit)
            margin = P['margin'] * _class_cost(best) if _many(best) else 0.2
            failures = 0 if self._better(grown, best, margin) else failures + 1
            best = min(best, grown, key=self.record.rank)
            # Going on from a near miss explores more than going back would.
            fit = grown if _many(best) and self._better(grown, best, -P['drift'] * _class_cost(best)) else best
        return best

    def _better(self, new: Fit, old: Fit, margin: float = 0.0) -> bool:
        off_count, off_order, length = self.record.rank(old)
        return self.record.rank(new) < (off_count, off_order, length - margin)

    def race(self, rivals: Hypotheses, target: float, most_passes: int) -> Fit:
        """Re-estimate side by side, dropping stragglers, until the leader settles or has no hope of the target."""
        descent, n = Descent(self.problem, rivals, None, _CLOSE_ENOUGH), rivals.n_classes
        settled = P['tol'] * n * max(1, n / 6)
        for done in range(1, most_passes):
            self.record.check_time()
            descent.step()
            lengths, rates = descent.lengths, descent.rates
            hopes, leader = lengths - rates * min(most_passes - done, P['hop']), lengths.argmin()
            chasing = np.argsort(hopes, kind="stable")[: max(1, len(rivals) * 6 // (done + 2))]
            chasing = chasing[(hopes[chasing] < min(target, lengths[leader]) - 0.1) & (chasing != leader)]
            far_ahead = math.isfinite(target) and rates[leader] < (target - lengths[leader]) / 200
            if not len(chasing) and (rates[leader] < settled or hopes[leader] > target or far_ahead):
                break
            if len(chasing) + 1 < len(lengths):
                descent.keep(np.r_[leader, chasing])
        return descent.winner()

    def grow(self, fit: Fit, order: int, failures: int) -> Fit | None:
        """The best outcome of splitting one class or several, even if it is no shorter."""
        n, rules, settings = fit.n_classes, self.problem.rules, self.settings
        classes = np.arange(n) if rules is None else np.flatnonzero(rules.divisible[fit.hypothesis.roles[0]])
        if not len(classes) or settings.most == 1:
            return None
        parent = fit if fit.order == order else Fit(moves.reorder(fit, order), fit.sums, fit.parts)
        trials = Trials(self.problem, self.sample, parent.hypothesis, self.random)
        splits = trials.splits(classes, max(P['seeds'], 8 // n) + 2 * (failures > 0 and not _many(fit)), P['tp'])
        if not splits and n >= settings.fewest:
            return None
        groups = self._groups(splits, fit, failures) if splits else [[moves.copy_split(fit, int(classes[0]))]]
        forced = _many(fit) or not settings.fewest <= n < settings.most
        rivals = Hypotheses.join([moves.split(parent, group) for group in groups])
        grown = self.race(rivals, math.inf if forced else fit.length, P['split'] if _many(fit) else 80)
        self.record.note("split", grown, self._better(grown, fit))
        return grown

    def _groups(self, splits: list[Split], fit: Fit, failures: int) -> list[list[Split]]:
        """The sets of splits to race, all of one size."""
        n, room = fit.n_classes, max(1, self.settings.most - fit.n_classes)
        best = sorted({s.parent: s for s in reversed(splits)}.values(), key=lambda s: -s.gain)
        price = 9 + fit.parts["transitions"] / n
        sure = [] if failures else [s for s in best if s.gain > max(price, best[0].gain / 20)][:room]
        if _many(fit):
            size = round(n * P['grow'])
            shuffled = sorted(best, key=lambda s: self.random.normal(0, P['noise'] * _class_cost(fit)) - s.gain)
            return [sure if len(sure) >= min(size, room) else shuffled[:size]]
        if len(sure) > 1:
            return [sure]
        runners_up = [] if sure else [s for s in splits if not any(s is chosen for chosen in best[:3])]
        return [[s] for s in best[:3] + runners_up[:2]]

    def prune(self, fit: Fit, back_to: Fit | None = None) -> Fit:
        """Merge and delete classes while that shortens the message, or while there are too many."""
        if len(copies := moves.copies(fit)[: max(fit.n_classes - self.settings.fewest, 0)]) > 1:
            fit = self._reduce(fit, [copies], fit.length)
        while fit.n_classes > self.settings.fewest:
            reductions = moves.likely_reductions(self.problem, fit, max(3, round(fit.n_classes * P['screen'])))
            if not reductions:
                break
            target = math.inf if fit.n_classes > self.settings.most else fit.length
            if _many(fit):
                group = self._screen(fit, reductions)
                reduced = self._reduce(fit, [group], target)
                if reduced is fit and len(group) > 1:
                    reduced = self._reduce(fit, [group[:1]], target)
            else:
                reduced = self._reduce(fit, [[r] for r in reductions], target)
            if reduced is fit:
                break
            fit = reduced
            if back_to is not None and fit.n_classes == back_to.n_classes and fit.length > back_to.length - 0.2:
                break
        return fit

    def _reduce(self, fit: Fit, groups: list[list[Reduction]], target: float) -> Fit:
        """The winner of a race between the groups, or the fit itself if that is better."""
        reduced = self.race(self._reduced(fit, groups)[0], target, P['prune'] if _many(fit) else 30)
        better, deleting = self._better(reduced, fit), all(host == DELETED for group in groups for _, host in group)
        self.record.note("delete" if deleting else "merge", reduced, better)
        return reduced if better else fit

    def _screen(self, fit: Fit, reductions: list[Reduction]) -> list[Reduction]:
        """After one pass with each: the best, and those that should pay once re-estimated and touch other classes."""
        changes = Descent(self.problem, *self._reduced(fit, [[r] for r in reductions]), _CLOSE_ENOUGH).lengths - fit.length
        chosen: list[Reduction] = []
        for i in np.argsort(changes, kind="stable")[: fit.n_classes - self.settings.fewest]:
            apart = not {k for reduction in chosen for k in reduction} & set(reductions[i]) - {DELETED}
            if not chosen or (apart and changes[i] < P['allow'] * _class_cost(fit)):
                chosen.append(reductions[i])
        return chosen

    def _reduced(self, fit: Fit, groups: list[list[Reduction]]) -> tuple[Hypotheses, np.ndarray]:
        sums, roles = zip(*[moves.reduce(self.problem, fit, group) for group in groups], strict=True)
        return self.problem.estimate(Sums.join(sums), np.concatenate(roles))


def _many(fit: Fit) -> bool:
    return fit.n_classes >= _MANY_CLASSES


def _class_cost(fit: Fit) -> float:
    """Nits in the first part for each class: the scale of what one move can gain or lose."""
    return (fit.length - fit.parts["data"]) / fit.n_classes
