"""The search among hypotheses of one order: grow by splits, prune by merges and deletions, until neither pays."""

import math

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.problem import Problem
from mmlseq.search import moves
from mmlseq.search.descent import Descent, Fit
from mmlseq.search.record import Record
from mmlseq.search.trials import Split, Trials

P=dict(patience=3,margin=20,drift=.5,grow=.3,noise=.1,screen=.25,prune=10,look=0,allow=.3,split=20)
import os; P.update(eval('dict('+os.environ.get('P','')+')'))
_TRIAL_ROWS = 250_000
_CLOSE_ENOUGH = 1e-4  # between messages that cross a cut; the final fit is priced exactly
_MANY_CLASSES = 12  # from here on, a pass is too dear to spend on one move


class Climb:
    def __init__(self, problem: Problem, record: Record, random: np.random.Generator) -> None:
        self.problem, self.record, self.random, self.settings = problem, record, random, record.settings
        self.sample = problem.data.sample(_TRIAL_ROWS, random)

    def run(self, fit: Fit, order: int) -> Fit:
        best = fit = self.prune(fit)
        failures = 0
        while failures < (2 if best.n_classes < _MANY_CLASSES else P['patience']):
            grown = self.grow(fit, order, failures)
            if grown is None:
                break
            added = grown.n_classes - fit.n_classes
            if grown.n_classes > self.settings.most or grown.length > fit.length - added * _class_cost(grown):
                grown = self.prune(grown)
            failures = 0 if self._better(grown, best, P['margin'] * self._tolerance(best)) else failures + 1
            best = min(best, grown, key=self.record.rank)
            fit = grown if best.n_classes >= _MANY_CLASSES and grown.length < best.length + P['drift'] * _class_cost(best) else best
        return best

    def _tolerance(self, fit: Fit | Hypotheses) -> float:
        """Nits a pass below which re-estimation is not worth going on with."""
        return 0.002 * fit.n_classes * max(1, fit.n_classes / 6)

    def _better(self, new: Fit, old: Fit, margin: float = 0.0) -> bool:
        *kind, length = self.record.rank(old)
        return self.record.rank(new) < (*kind, length - margin)

    def race(self, candidates: Hypotheses, costs: np.ndarray | None, target: float, most_passes: int) -> Fit:
        """Re-estimate rivals side by side, dropping those that fall behind, until the leader settles or has no hope."""
        descent = Descent(self.problem, candidates, costs, _CLOSE_ENOUGH)
        for done in range(1, most_passes):
            self.record.check_time()
            descent.step()
            lengths, rates = descent.lengths, descent.rates
            hopes = lengths - rates * min(most_passes - done, 15)
            leader = lengths.argmin()
            rivals = np.argsort(hopes, kind="stable")[: max(1, len(candidates) * 6 // (done + 2))]
            rivals = rivals[(hopes[rivals] < min(target, lengths[leader]) - 0.1) & (rivals != leader)]
            far_ahead = rates[leader] < (target - lengths[leader]) / 200 and math.isfinite(target)
            if not len(rivals) and (rates[leader] < self._tolerance(candidates) or hopes[leader] > target or far_ahead):
                break
            if len(rivals) + 1 < len(lengths):
                descent.keep(np.r_[leader, rivals])
        return descent.winner()

    def grow(self, fit: Fit, order: int, failures: int) -> Fit | None:
        """The best outcome of splitting one class or several, even if it is no shorter."""
        n, rules = fit.n_classes, self.problem.rules
        classes = np.arange(n) if rules is None else np.flatnonzero(rules.divisible[fit.hypothesis.roles[0]])
        if not len(classes) or self.settings.most == 1:
            return None
        parent = fit if fit.order == order else Fit(moves.reorder(fit, order), fit.sums, fit.parts)
        trials = Trials(self.problem, self.sample, parent.hypothesis, self.random)
        splits = trials.splits(classes, max(5, 16 // n) + 2 * (failures > 0), 12)
        if not splits and n >= self.settings.fewest:
            return None
        groups = self._groups(splits, fit, failures) or [[moves.copy_split(fit, int(classes[0]))]]
        candidates = Hypotheses.join([moves.split(parent, group) for group in groups])
        forced = n >= _MANY_CLASSES or n < self.settings.fewest or n >= self.settings.most
        grown = self.race(
            candidates, None, math.inf if forced else fit.length, P['split'] if n >= _MANY_CLASSES else 80
        )
        self.record.note("split", grown, self._better(grown, fit))
        return grown

    def _groups(self, splits: list[Split], fit: Fit, failures: int) -> list[list[Split]]:
        """The sets of splits to race. Every set is of one size."""
        n, price = fit.n_classes, 4 + fit.parts["transitions"] / fit.n_classes
        best = sorted({s.parent: s for s in reversed(splits)}.values(), key=lambda s: -s.gain)
        room = max(1, self.settings.most - n)
        sure = [s for s in best if s.gain > max(price + 5, best[0].gain / 20)][:room]
        if n >= _MANY_CLASSES:
            size = max(2, round(n * P['grow']))
            if len(sure) >= min(size, room) and not failures:
                return [sure]
            noisy = sorted(best, key=lambda s: -s.gain + self.random.normal(0, P['noise'] * _class_cost(fit)))
            return [noisy[:size]]
        if len(sure) > 1 and not failures:
            return [sure]
        others = [s for s in splits if not any(s is chosen for chosen in best[:3])]
        return [[s] for s in best[:3] + others[: 0 if sure and not failures else 2]]

    def prune(self, fit: Fit) -> Fit:
        """Merge and delete classes while that shortens the message, or while there are too many."""
        if len(copies := moves.copies(fit)[: max(fit.n_classes - self.settings.fewest, 0)]) > 1:
            merged = self.race(self._reduced(fit, [copies])[0], None, fit.length, 10)
            self.record.note("merge", merged, self._better(merged, fit))
            fit = min(fit, merged, key=self.record.rank)
        while fit.n_classes > self.settings.fewest:
            reductions = moves.likely_reductions(self.problem, fit, max(3, round(fit.n_classes * P['screen'])))
            if not reductions:
                break
            target = math.inf if fit.n_classes > self.settings.most else fit.length
            groups = [[r] for r in reductions]
            if fit.n_classes >= _MANY_CLASSES:
                groups = [self._screen(fit, reductions)]
            reduced = self.race(self._reduced(fit, groups)[0], None, target, 30 if fit.n_classes < _MANY_CLASSES else P['prune'])
            if len(groups[0]) > 1 and not self._better(reduced, fit):
                groups = [groups[0][:1]]
                reduced = self.race(self._reduced(fit, groups)[0], None, target, P['prune'])
            better = self._better(reduced, fit)
            self.record.note("delete" if reduced.n_classes and groups[0][0][1] < 0 and len(groups) == 1 else "merge", reduced, better)
            if not better:
                break
            fit = reduced
        return fit

    def _screen(self, fit: Fit, reductions: list[moves.Reduction]) -> list[moves.Reduction]:
        """After one pass with each: the best, and any others that look sure to pay and touch other classes."""
        hypotheses, costs = self._reduced(fit, [[r] for r in reductions])
        descent = Descent(self.problem, hypotheses, costs, _CLOSE_ENOUGH)
        for _ in range(P['look']):
            descent.step()
        changes = descent.lengths - fit.length
        chosen, touched = [], {moves.DELETED}
        for i in np.argsort(changes, kind="stable")[: fit.n_classes - self.settings.fewest]:
            if not chosen or (changes[i] < P['allow'] * _class_cost(fit) and touched & set(reductions[i]) <= {moves.DELETED}):
                chosen.append(reductions[i])
                touched |= set(reductions[i])
        return chosen

    def _reduced(self, fit: Fit, groups: list[list[moves.Reduction]]) -> tuple[Hypotheses, np.ndarray]:
        sums, roles = zip(*[moves.reduce(self.problem, fit, group) for group in groups], strict=True)
        return self.problem.estimate(Sums.join(sums), np.concatenate(roles))


def _class_cost(fit: Fit) -> float:
    """Nits in the first part for each class."""
    return (fit.length - fit.parts["data"]) / fit.n_classes
