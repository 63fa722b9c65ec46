"""The whole search: both orders, and samples before all the rows."""

import math
from dataclasses import dataclass

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.search import moves
from mmlseq.search.climb import Climb
from mmlseq.search.descent import Fit, reestimate
from mmlseq.search.record import OutOfTime, Record, Resuming

_FIRST_SAMPLE = 250_000
_MOST_TO_LOOSEN = 12
_SAMPLE_GROWTH = 8
_LARGEST_SAMPLE = 2_000_000


@dataclass(frozen=True, eq=False)
class Outcome:
    problem: Problem
    fit: Fit
    record: Record
    stopped: str  # "converged", "time limit" or "interrupted"


def search(problem: Problem, record: Record, start: Hypotheses | None = None) -> Outcome:
    """Find the shortest message. If time runs out or the user interrupts, the outcome is the best seen."""
    settings, data = record.settings, problem.data
    random = np.random.default_rng(settings.seed)
    # Rows that are all alone in their sequences say nothing of transitions.
    orders = [settings.order] if settings.order is not None else [1, 0] if data.n_sequences < data.n_rows else [0]
    start = problem.first_hypothesis(orders[0] if problem.rules else orders[-1]) if start is None else start
    resumed = record.listener.resume(problem, settings) if isinstance(record.listener, Resuming) else None
    start, reached = resumed or (start, 0)
    record.note("start", Fit.of(problem, start), True)
    stopped, size, rehearsal = "converged", max(_FIRST_SAMPLE, reached), None
    try:
        # A sample's stretches begin in mid-sequence, which a forbidden start could make impossible.
        may_sample = problem.rules is None or np.isnan(problem.rules.initial).all()
        while may_sample and 2 * size <= data.n_rows and size <= _LARGEST_SAMPLE:
            rehearsal = Record(settings, record.listener, record.started)
            sample = Problem(data.sample(size, random), problem.rules, problem.family_cost)
            start = _search_orders(Climb(sample, rehearsal, random), start, orders).hypothesis
            size *= _SAMPLE_GROWTH
        climb = Climb(problem, record, random)
        _polish(climb, _search_orders(climb, start, orders))
    except OutOfTime:
        stopped = "time limit"
    except KeyboardInterrupt:
        stopped = "interrupted"
    if stopped != "converged" and rehearsal is not None and len(record.moves) == 1:
        sampled = rehearsal.best.hypothesis if rehearsal.shortest else start
        record.note("re-estimate", Fit.of(problem, sampled), True)
    return Outcome(problem, Fit.of(problem, record.best.hypothesis), record, stopped)


def _search_orders(climb: Climb, start: Hypotheses, orders: list[int]) -> Fit:
    """Climb in one order, then carry the classes over to the other for as long as that might pay."""
    fit = Fit.of(climb.problem, start)
    order = start.order if start.n_classes > 1 and start.order in orders else orders[0]
    if start.n_classes > 1:
        fit = climb.race(start if start.order == order else moves.reorder(fit, order), math.inf, 100)
    if start.n_classes > 1 or not climb.record.shortest:
        climb.record.note("re-estimate", fit, True)
    best = climb.run(fit, order)
    for _ in range(2 if len(orders) > 1 else 0):
        order, fit = 1 - order, best
        if best.n_classes > 1:
            fit = climb.race(moves.reorder(best, order), best.length + best.length - best.parts["data"], 60)
            climb.record.note("reorder", fit, fit.length < best.length)
        # No change of classes is likely to save more than half of their first part.
        if (fit.length + fit.parts["data"]) / 2 > best.length + 3 or (order == 1 and fit.length >= best.length):
            break
        fit = climb.run(fit, order, patient=fit.length < best.length + 3)
        if climb.record.rank(fit) >= climb.record.rank(best):
            break
        best = fit
    return best


def _polish(climb: Climb, fit: Fit) -> None:
    """Re-estimate the winner closely, and make sure that no merge then beats it."""
    record = climb.record
    fit = min(fit, record.best, key=record.rank)
    if 1 < fit.n_classes <= _MOST_TO_LOOSEN and climb.problem.rules is None:
        fit = min(fit, climb.race(moves.loosen(climb.problem, fit, 5), fit.length, 30), key=record.rank)
    while fit.n_classes > 1:
        tol = 1e-5 * fit.n_classes**2
        polished = reestimate(climb.problem, fit.hypothesis, 40 if climb.dear(fit) else 200, tol, record.check_time)[0]
        record.shortest[fit.order, fit.n_classes] = polished
        record.note("re-estimate", polished, True)
        fit = climb.prune(polished)
        if fit is polished or climb.dear(fit):
            break
