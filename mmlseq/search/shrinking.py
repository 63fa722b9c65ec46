"""The ways to fewer classes: merges and deletions, raced one against another or, with many classes, in groups."""

import math

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.sums import Sums
from mmlseq.search import reductions
from mmlseq.search.descent import Fit
from mmlseq.search.racing import CLOSE_ENOUGH, Racing, has_many, passes_for
from mmlseq.search.reductions import DELETED, Reduction

NEAR_MISS = 0.5  # in units of what a class costs to state
_SHARE_SCREENED = 0.25  # of many classes, in a round


def prune(racing: Racing, fit: Fit, back_to: Fit | None = None) -> Fit:
    """Shrink while that shortens the message, or there are too many classes. ``back_to`` is where growth began."""
    for shrink in SHRINKING:
        fit = shrink(racing, fit, back_to)
    return fit


def merge_copies(racing: Racing, fit: Fit, back_to: Fit | None) -> Fit:
    copies = reductions.copies(fit)[: max(fit.n_classes - racing.settings.fewest, 0)]
    return _race(racing, fit, [copies], fit.length) if len(copies) > 1 else fit


def merge_and_delete(racing: Racing, fit: Fit, back_to: Fit | None) -> Fit:
    most = racing.most_classes(fit)
    while fit.n_classes > racing.settings.fewest:
        reduced = _reduce_once(racing, fit, back_to)
        if reduced is fit:
            break
        gain = fit.length - reduced.length
        fit = reduced
        if racing.dear(fit) and 0 < gain < fit.class_cost and fit.n_classes <= most:
            break
        if back_to is not None and fit.n_classes == back_to.n_classes and fit.length > back_to.length - 0.2:
            break
    return fit


SHRINKING = (merge_copies, merge_and_delete)


def _reduce_once(racing: Racing, fit: Fit, back_to: Fit | None) -> Fit:
    most = racing.most_classes(fit)
    shattered = back_to is not None and fit.n_classes > back_to.n_classes + 2
    likely = reductions.likely(fit, fit.n_classes if shattered else max(3, round(fit.n_classes * _SHARE_SCREENED)))
    if not likely:
        return fit
    target = math.inf if fit.n_classes > most else fit.length
    if shattered or has_many(fit):
        group = _screen(racing, fit, likely)
        reduced = _race(racing, fit, [group], target)
        if reduced is fit and len(group) > 1:
            reduced = _race(racing, fit, [group[: max(1, len(group) // 4)]], target)
        return reduced
    if back_to is not None and back_to.n_classes + 1 == fit.n_classes <= most:
        target = min(target, back_to.length - 0.5)  # finding that fit again is of no use
    return _race(racing, fit, [[reduction] for reduction in likely], target)


def _race(racing: Racing, fit: Fit, groups: list[list[Reduction]], target: float) -> Fit:
    """The winner of a race between the groups, or the fit itself if that is better."""
    reduced = racing.race(fit.problem, _reduced(fit, groups)[0], target, passes_for(fit, 30, 8, 5))
    deleting = all(host == DELETED for group in groups for _, host in group)
    return reduced if racing.note("delete" if deleting else "merge", reduced, fit) else fit


def _screen(racing: Racing, fit: Fit, likely: list[Reduction]) -> list[Reduction]:
    """By a forward pass with each: the best, and those of other classes that should pay once re-estimated."""
    sample = racing.small_sample(fit.problem)
    rivals, costs = _reduced(fit, [[reduction] for reduction in likely])
    before = sample.rough_log_likelihoods(fit.hypothesis, CLOSE_ENOUGH)
    after = sample.rough_log_likelihoods(rivals, CLOSE_ENOUGH)
    changes = (before - after) * (fit.problem.data.n_rows / sample.n_rows) + costs - fit.first_part
    racing.spend(fit.problem, rivals, len(rivals) / 2)
    chosen: list[Reduction] = []
    for i in np.argsort(changes, kind="stable")[: fit.n_classes - racing.settings.fewest]:
        taken = {k for reduction in chosen for k in reduction} - {DELETED}
        if not chosen or (taken.isdisjoint(likely[i]) and changes[i] < NEAR_MISS * fit.class_cost):
            chosen.append(likely[i])
    return chosen


def _reduced(fit: Fit, groups: list[list[Reduction]]) -> tuple[Hypotheses, np.ndarray]:
    sums, rule_numbers = zip(*[reductions.apply(fit, group) for group in groups], strict=True)
    return fit.problem.estimate(Sums.join(sums), np.concatenate(rule_numbers))
