"""Where a search under rules begins."""

from dataclasses import replace

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Rules, Sums
from mmlseq.engine.problem import Problem
from mmlseq.model.finding.casting import cast
from mmlseq.search.descent import reestimate
from mmlseq.search.record import Record
from mmlseq.search.search import Outcome, search

_TRIAL_PASSES = 40


def search_best(problem: Problem, record: Record, starts: list[Hypotheses], stopped: str = "converged") -> Outcome:
    """Search from the most promising start. If an earlier search ``stopped`` short, only choose the start."""
    if len(starts) > 1:
        fits = [reestimate(problem, each, _TRIAL_PASSES * (stopped == "converged"), 0.01)[0] for each in starts]
        starts = [min(fits, key=record.rank).hypothesis]
    if stopped == "converged":
        return search(problem, record, starts[0])
    record.settings = replace(record.settings, time_limit=0)
    return replace(search(problem, record, starts[0]), stopped=stopped)


def search_wider(
    problem: Problem, record: Record, start: Hypotheses, *rivals: Hypotheses, like: Hypotheses | None = None
) -> Outcome:
    """Search on from a model, adding unnamed classes if the rules allow them.

    The halves of a split keep their role, so no move of the search can take an unnamed class out of a named one.
    ``like`` is the model as the user gave it, if ``start`` has been re-estimated since: names follow its classes.
    """
    rules, roles, starts = problem.rules, start.roles[0], [start, *rivals]
    if rules is None or not rules.names or not rules.divisible.any():
        return search_best(problem, record, starts)
    unnamed = rules.names.index(None) if None in rules.names else None
    n_required = np.count_nonzero(~rules.optional)
    if record.settings.most == n_required and (unnamed is None or rules.optional[unnamed]):
        return search_best(problem, record, starts)
    sums = problem.data.sweep(start)
    if unnamed is not None and unnamed not in roles:
        padded = problem.estimate(_with_population(problem, sums), np.append(roles, unnamed)[None])[0]
        starts = [*starts, padded] if rules.optional[unnamed] else [padded]
    free = search_unruled(problem, Record(record.settings, record.listener, record.started), sums)
    if free.fit.n_classes >= n_required:
        single, found = ~rules.divisible[roles], in_order(free.fit.sums, start.order)
        random = np.random.default_rng(record.settings.seed)
        casts = cast_alike(problem, rules, found, roles[single], (like or start).parameters[0, single], random)
        starts += [problem.estimate(found, each[None])[0] for each in casts]
    return search_best(problem, record, starts, free.stopped)


def cast_alike(
    problem: Problem, rules: Rules, sums: Sums, roles: np.ndarray, parameters: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    """Give each of ``roles`` to the class most like the one that had it, or to the one that its labels point to."""
    pinned = rules.parameters.copy()
    pinned[roles] = np.where(np.isnan(pinned[roles]), parameters, pinned[roles])
    alike = replace(rules, parameters=pinned)
    casts = [cast(Problem(problem.data, alike), alike, sums, random)[0]]
    if rules.labels in problem.layout.families:
        casts.append(cast(problem, rules, sums, random)[0])
    return casts


def search_unruled(problem: Problem, record: Record, sums: Sums) -> Outcome:
    """Search with no regard to the rules, from the classes that gave these sums."""
    unruled = Problem(problem.data, None, problem.family_cost)
    return search(unruled, record, unruled.estimate(sums, np.zeros(sums.masses.shape, np.int64))[0])


def in_order(sums: Sums, order: int) -> Sums:
    independent = sums.masses[:, :, None] * sums.masses[:, None] / sums.masses.sum()
    return replace(sums, counts=None if not order else independent if sums.counts is None else sums.counts)


def _with_population(problem: Problem, sums: Sums) -> Sums:
    """One more class, of all the rows. Re-estimation leaves it those that no other class explains."""
    population = problem.data.sweep(Problem(problem.data).first_hypothesis(0)).statistics
    counts = None if sums.counts is None else np.pad(sums.counts, ((0, 0), (0, 1), (0, 1)), constant_values=1)
    return Sums(np.hstack([sums.statistics, population]), counts, sums.log_likelihood)
