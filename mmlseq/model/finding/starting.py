"""Where a search under rules begins."""

from dataclasses import replace

import numpy as np

from mmlseq.engine.constraints import Constraints
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.sums import Sums
from mmlseq.model.finding.matching import match_rules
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

    The halves of a split keep their rule, so no move of the search can take an unnamed class out of a named one.
    ``like`` is the model as the user gave it, if ``start`` has been re-estimated since: names follow its classes.
    """
    constraints = problem.constraints
    rule_numbers = start.rule_numbers[0]
    starts = [start, *rivals]
    if not constraints.names or not constraints.divisible.any():
        return search_best(problem, record, starts)
    unnamed = constraints.names.index(None) if None in constraints.names else None
    n_required = np.count_nonzero(~constraints.optional)
    if record.settings.most == n_required and (unnamed is None or constraints.optional[unnamed]):
        return search_best(problem, record, starts)
    sums = problem.data.sweep(start)
    if unnamed is not None and unnamed not in rule_numbers:
        padded = problem.estimate(_with_population(problem, sums), np.append(rule_numbers, unnamed)[None])[0]
        starts = [*starts, padded] if constraints.optional[unnamed] else [padded]
    free = search_unruled(problem, Record(record.settings, record.listener, record.started), sums)
    if free.fit.n_classes >= n_required:
        single = ~constraints.divisible[rule_numbers]
        found = free.fit.sums.in_order(start.order)
        random = np.random.default_rng(record.settings.seed)
        matches = match_alike(
            problem, constraints, found, rule_numbers[single], (like or start).parameters[0, single], random
        )
        starts += [problem.estimate(found, each[None])[0] for each in matches]
    return search_best(problem, record, starts, free.stopped)


def match_alike(
    problem: Problem,
    constraints: Constraints,
    sums: Sums,
    rule_numbers: np.ndarray,
    parameters: np.ndarray,
    random: np.random.Generator,
) -> list[np.ndarray]:
    """Give each of these rules to the class most like the one that had it, or to the one that its labels point to."""
    pinned = constraints.parameters.copy()
    pinned[rule_numbers] = np.where(np.isnan(pinned[rule_numbers]), parameters, pinned[rule_numbers])
    alike = replace(constraints, parameters=pinned)
    matches = [match_rules(problem.under(alike), alike, sums, random)[0]]
    if constraints.labels in problem.layout.families:
        matches.append(match_rules(problem, constraints, sums, random)[0])
    return matches


def search_unruled(problem: Problem, record: Record, sums: Sums) -> Outcome:
    """Search with no regard to the rules, from the classes that gave these sums."""
    unruled = problem.under(None)
    return search(unruled, record, unruled.estimate(sums, np.zeros(sums.masses.shape, np.int64))[0])


def _with_population(problem: Problem, sums: Sums) -> Sums:
    """One more class, of all the rows. Re-estimation leaves it those that no other class explains."""
    population = problem.population_sums.statistics
    counts = None if sums.counts is None else np.pad(sums.counts, ((0, 0), (0, 1), (0, 1)), constant_values=1)
    return Sums(np.hstack([sums.statistics, population]), counts, sums.log_likelihood)
