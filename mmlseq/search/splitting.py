"""The ways to more classes that split some in two. Trials choose the splits, and races judge them."""

import math
from collections.abc import Iterator

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.search import moves
from mmlseq.search.descent import Fit
from mmlseq.search.racing import Racing, has_many, passes_for
from mmlseq.search.shrinking import NEAR_MISS, prune
from mmlseq.search.trials import Split, Trials

ROWS_TO_GAMBLE_ON = 1_000_000  # past this, only moves that are known to gain are raced
_ROUNDS_WITHOUT_GAIN = 3
_SHARE_SPLIT = 0.4  # of many classes, in a round
_SEEDS = 5
_TRIAL_PASSES = 8

# These are in units of what a class costs to state.
HOPELESS_LOSS = 0.4  # for each class added
_VERY_NEAR_MISS = 0.25
_NOISE = 0.1  # added to the trials' gains, so that rounds differ


def split_few(racing: Racing, fit: Fit) -> Iterator[Fit]:
    """One more class; then, if that came close, another one or two more."""
    grown = None if has_many(fit) else _grow(racing, fit, again=False)
    if grown is None:
        return
    yield prune_if_hopeful(racing, grown, fit)
    shortfall = math.inf if _futile(grown, fit) else (grown.length - fit.length) / grown.class_cost
    for start, nearness in ((fit, NEAR_MISS), (grown, _VERY_NEAR_MISS)):
        further = _grow(racing, start, again=True) if shortfall < nearness else None
        if further is not None:
            yield prune_if_hopeful(racing, further, fit)


def split_many(racing: Racing, best: Fit) -> Iterator[Fit]:
    """Rounds that split a good share of the classes, even at a loss, and prune. They go on from any near miss."""
    if not has_many(best):
        return
    fit = best
    for failures in range(_ROUNDS_WITHOUT_GAIN):
        grown = _grow(racing, fit, again=failures > 0)
        if grown is None:
            return
        grown = prune_if_hopeful(racing, grown, fit)
        yield grown
        if racing.dear(best):
            return
        fit = grown if racing.better(grown, best, -NEAR_MISS * best.class_cost) else best


def prune_if_hopeful(racing: Racing, grown: Fit, fit: Fit) -> Fit:
    """Pruning is wasted on splits that all paid well, and on those that found next to nothing."""
    gain = (fit.length - grown.length) / (grown.n_classes - fit.n_classes) / grown.class_cost
    paid_well = gain >= (0.25 if racing.dear(grown) else 1)
    hopeless = not has_many(fit) and (gain <= -HOPELESS_LOSS or _futile(grown, fit))
    if grown.n_classes > racing.most_classes(fit) or not (paid_well or hopeless):
        return prune(racing, grown, back_to=None if has_many(fit) else fit)
    return grown


def divisible(racing: Racing, fit: Fit) -> np.ndarray:
    return fit.problem.constraints.divisible[fit.hypothesis.rule_numbers[0]] & (racing.most_classes(fit) > 1)


def _futile(grown: Fit, fit: Fit) -> bool:
    """Whether a new class or two repay under a fifth of their cost. A mere copy is cheap, and so seems a near miss.

    In a chain, copies may yet come apart by their neighbours.
    """
    added = max(grown.first_part - fit.first_part, 0)
    return not grown.order and grown.n_classes <= fit.n_classes + 2 and grown.length - fit.length > 0.8 * added


def _grow(racing: Racing, fit: Fit, again: bool) -> Fit | None:
    """The best outcome of splitting one class or several, even if it is no shorter."""
    problem = fit.problem
    n = fit.n_classes
    classes = np.flatnonzero(divisible(racing, fit))
    if not len(classes) or n >= problem.most_classes:
        return None
    parent = fit.hypothesis if fit.order == racing.order else moves.reorder(fit, racing.order)
    trials = Trials(problem, racing.sample(problem), parent, racing.random, racing.record.check_time)
    n_seeds = max(_SEEDS, 8 // n) + 4 * (again and not has_many(fit))
    splits = trials.splits(classes, n_seeds, _TRIAL_PASSES + 4 * (again or has_many(fit)))
    too_few = n < racing.settings.fewest
    if problem.data.n_rows > ROWS_TO_GAMBLE_ON and not too_few:
        splits = [split for split in splits if split.gain > 0]
    if not splits and not too_few:
        return None
    groups = _groups(racing, splits, fit, again) if splits else [[moves.copy_split(parent, int(classes[0]))]]
    forced = has_many(fit) or too_few or n >= racing.most_classes(fit)
    rivals = Hypotheses.join([moves.split(parent, group) for group in groups])
    grown = racing.race(problem, rivals, math.inf if forced else fit.length, passes_for(fit, 80, 24, 12))
    racing.note("split", grown, fit)
    return grown


def _groups(racing: Racing, splits: list[Split], fit: Fit, again: bool) -> list[list[Split]]:
    """The sets of splits to race, all of one size."""
    n = fit.n_classes
    room = max(1, racing.most_classes(fit) - n)
    best = sorted({split.parent: split for split in reversed(splits)}.values(), key=lambda split: -split.gain)
    doubt = 9 + fit.parts["transitions"] / n / 5
    sure = [] if again else [split for split in best if split.gain > max(doubt, best[0].gain / 20)][:room]
    if has_many(fit):
        size = int(min(round(n * _SHARE_SPLIT / (2 if racing.dear(fit) else 1)), fit.problem.most_classes - n))
        shuffled = sorted(best, key=lambda split: racing.random.normal(0, _NOISE * fit.class_cost) - split.gain)
        return [sure if len(sure) >= min(size, room) else shuffled[:size]]
    if len(sure) > 1:
        return [sure]
    leaders = best[: 6 if again else 3]
    runners_up = [] if sure else [split for split in splits if not any(split is chosen for chosen in leaders)]
    return [[split] for split in leaders + runners_up[:2]]
