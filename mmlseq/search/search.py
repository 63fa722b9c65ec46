"""The whole search: both orders, and samples before all the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.search import moves
from mmlseq.search.climb import climb
from mmlseq.search.descent import Fit, reestimate
from mmlseq.search.racing import Racing, is_slow
from mmlseq.search.record import Record, Resuming, Settings, Stopping
from mmlseq.search.shrinking import prune

_FIRST_SAMPLE = 250_000
_MOST_TO_LOOSEN = 12
_SAMPLE_GROWTH = 8
_LARGEST_SAMPLE = 2_000_000


@dataclass(frozen=True, eq=False)
class Outcome:
    fit: Fit
    record: Record
    stopped: str  # "converged", "time limit" or "interrupted"

    @property
    def problem(self) -> Problem:
        return self.fit.problem


def search(problem: Problem, record: Record, start: Hypotheses | None = None) -> Outcome:
    """Find the shortest message. If time runs out or the user interrupts, the outcome is the best seen."""
    settings = record.settings
    random = np.random.default_rng(settings.seed)
    orders = orders_to_try(problem, settings)
    if start is None:
        start = problem.first_hypothesis(orders[-1] if problem.constraints.are_none else orders[0])
    resumed = record.listener.resume(problem, settings) if isinstance(record.listener, Resuming) else None
    start, reached = resumed or (start, 0)
    record.note("start", Fit.of(problem, start), True)
    rehearsal = None
    with Stopping() as stopping:
        for size in _sample_sizes(problem, reached):
            rehearsal = Record(settings, record.listener, record.started)
            sample = problem.on(problem.data.sample(size, random))
            start = search_orders(Racing(rehearsal, random), sample, start, orders).hypothesis
        racing = Racing(record, random)
        polish(racing, search_orders(racing, problem, start, orders))
    if stopping.reason != "converged" and rehearsal is not None and len(record.moves) == 1:
        sampled = rehearsal.best.hypothesis if rehearsal.shortest else start
        record.note("re-estimate", Fit.of(problem, sampled), True)
    return outcome_of(record, stopping.reason)


def outcome_of(record: Record, stopped: str) -> Outcome:
    """The record's best, priced exactly."""
    return Outcome(Fit.of(record.best.problem, record.best.hypothesis), record, stopped)


def orders_to_try(problem: Problem, settings: Settings) -> list[int]:
    if settings.order is not None:
        return [settings.order]
    # Rows that are all alone in their sequences say nothing of transitions.
    return [1, 0] if problem.data.n_sequences < problem.data.n_rows else [0]


def _sample_sizes(problem: Problem, reached: int) -> Iterator[int]:
    if problem.constraints.fixes_starts:  # a sample's stretches begin in mid-sequence, which could be impossible
        return
    size = max(_FIRST_SAMPLE, reached)
    while 2 * size <= problem.data.n_rows and size <= _LARGEST_SAMPLE:
        yield size
        size *= _SAMPLE_GROWTH


def search_orders(racing: Racing, problem: Problem, start: Hypotheses, orders: list[int]) -> Fit:
    """Climb in one order, then carry the classes over to the other for as long as that might pay."""
    fit = Fit.of(problem, start)
    several = start.n_classes > 1
    racing.order = start.order if several and start.order in orders else orders[0]
    if several:
        fit = racing.race(
            problem, start if start.order == racing.order else moves.reorder(fit, racing.order), math.inf, 100
        )
    if several or not racing.record.shortest:
        racing.record.note("re-estimate", fit, True)
    best = climb(racing, fit)
    for _ in range(2 * (len(orders) - 1)):
        racing.order = 1 - racing.order
        fit = _in_other_order(racing, best)
        if racing.record.rank(fit) >= racing.record.rank(best):
            break
        best = fit
    return best


def _in_other_order(racing: Racing, best: Fit) -> Fit:
    fit = best
    layout = best.problem.layout
    if not racing.order and (layout.class_lags or layout.drivers.transitions):  # which mean something only in a chain
        return best
    if best.n_classes > 1:
        fit = racing.race(best.problem, moves.reorder(best, racing.order), best.length + best.first_part, 60)
        racing.record.note("reorder", fit, fit.length < best.length)
    # No change of classes is likely to save more than half of their first part.
    if fit.length - fit.first_part / 2 > best.length + 3 or (racing.order == 1 and fit.length >= best.length):
        return best
    return climb(racing, fit, patient=fit.length < best.length + 3)


def polish(racing: Racing, fit: Fit) -> None:
    """Re-estimate the winner closely, and make sure that no merge then beats it."""
    record = racing.record
    fit = min(fit, record.best, key=record.rank)
    if 1 < fit.n_classes <= _MOST_TO_LOOSEN:
        fit = min(fit, racing.race(fit.problem, moves.loosen(fit, 5), fit.length, 30), key=record.rank)
    while fit.n_classes > 1:
        tol = 1e-5 * fit.n_classes**2
        if is_slow(fit):  # the rough passes of a race come first, since they are quicker
            fit = min(fit, racing.race(fit.problem, fit.hypothesis, most_passes=16), key=record.rank)
        n_passes = 2 if is_slow(fit) else 40 if racing.dear(fit) else 200
        polished = reestimate(fit.problem, fit.hypothesis, n_passes, tol, record.check_time)[0]
        record.shortest[fit.order, fit.n_classes] = polished
        record.note("re-estimate", polished, True)
        fit = prune(racing, polished)
        if fit is polished or racing.dear(fit):
            break
