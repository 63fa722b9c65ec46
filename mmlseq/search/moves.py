"""Starts for re-estimation that have more classes than a fit, or another order."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.sums import Sums
from mmlseq.search.descent import Fit
from mmlseq.search.patterns import clear_turns
from mmlseq.search.seeds import MOST_COORDINATES, cells, coordinates_of, standardised
from mmlseq.search.trials import Split, drawn_path

_MEMORY = 8  # rows
_STRETCHES = 4
_SLIPS = 0.3  # pseudocount, in a ring, of staying in a place, and of jumping


def split(old: Hypotheses, splits: Sequence[Split]) -> Hypotheses:
    """Each parent becomes its first half, and the second halves follow the old classes.

    This starts from the seminar's table: a transition into a parent is shared between its halves by their weights, and
    both leave as the parent did. Whatever the trial saw of the halves' neighbours is added to that.
    """
    n = old.n_classes
    parents = np.array([*range(n), *[s.parent for s in splits]])
    new = old.with_classes(parents)
    size = len(parents)
    entering = np.ones((n + 1, size))
    leaving = np.ones((size, n))
    for i, s in enumerate(splits):
        halves = [s.parent, n + i]
        new.parameters[0, halves] = s.parameters
        new.significant[0, halves] = True
        entering[:, halves] = s.weights
        if s.arrivals is not None and s.departures is not None:
            entering[:, halves] = _shares(s.arrivals.T, s.weights)
            leaving[halves] = _shares(s.departures.T, s.weights).T
    transitions = new.dynamics.matrix()[0] * entering[parents] * leaving[:, parents]
    for i, s in enumerate(splits):
        both = np.ix_([s.parent, n + i], [s.parent, n + i])
        transitions[both] = transitions[both].sum(1, keepdims=True) * _shares(s.within, s.weights)
    transitions /= transitions.sum(1, keepdims=True)
    return replace(new, dynamics=new.dynamics.with_chain(new.dynamics.initial * entering[n], transitions[None]))


def shatter(fit: Fit, sample: Shard, order: int, pieces: np.ndarray, random: np.random.Generator) -> Hypotheses:
    """Cut class k into ``pieces[k]`` at once."""
    problem = fit.problem
    old = fit.hypothesis
    path = drawn_path(problem, sample, old, random)
    parents = np.repeat(np.arange(len(pieces)), pieces)
    labels = (np.cumsum(pieces) - pieces)[path]
    for k in np.flatnonzero(pieces > 1):
        if len(rows := np.flatnonzero(path == k)):
            labels[rows] += cells(coordinates_of(problem.layout, sample, rows, random), pieces[k], random)
    return _from_labels(problem, sample, old.with_classes(parents), labels, order)


def unfold(problem: Problem, sample: Shard, count: int, random: np.random.Generator) -> Hypotheses:
    """Classes of rows whose recent past is alike. The places in a cycle pay only once nearly all are classes."""
    labels = cells(coordinates_of(problem.layout, sample, slice(None), random), count, random, _MEMORY)
    used, labels = np.unique(labels, return_inverse=True)
    return _from_labels(problem, sample, problem.first_hypothesis(1).with_classes(0 * used), labels, 1)


def rings(problem: Problem, sample: Shard, random: np.random.Generator) -> Hypotheses | None:
    """Chains that go round a cycle of the period at which the rows echo, each with the classes of some of its turns."""
    z = standardised(coordinates_of(problem.layout, sample, slice(None), random).T[:MOST_COORDINATES])
    if not (stretches := clear_turns(z, _STRETCHES)):
        return None
    period = stretches[0].shape[1]
    rough = problem.first_hypothesis(1).with_classes(np.zeros(period, np.int64))
    stay = np.eye(period)[None]
    rivals = []
    for rows in stretches:
        memberships = np.full((sample.n_rows, period), 1 / sample.n_rows)  # as if each had one average row more
        memberships[rows, np.arange(period)] = 1
        counts = len(rows) * np.roll(stay, 1, axis=2) + _SLIPS * (stay + 1 / period)
        scale = sample.n_rows / (rows.size + period)
        rivals.append(Sums(sample.tally(rough, scale * memberships), scale * counts, np.zeros(1)))
    return problem.estimate(Sums.join(rivals), np.repeat(rough.rule_numbers, len(rivals), axis=0))[0]


def _from_labels(problem: Problem, sample: Shard, rough: Hypotheses, labels: np.ndarray, order: int) -> Hypotheses:
    n = rough.n_classes
    linked = ~sample.restarts[1:-1]
    statistics = sample.tally(rough, np.eye(n)[labels])
    counts = np.bincount((labels[:-1] * n + labels[1:])[linked], minlength=n * n).reshape(1, n, n) + 0.5
    return problem.estimate(Sums(statistics, counts if order else None, np.zeros(1)), rough.rule_numbers)[0]


def _shares(counts: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
    smoothed = weights if counts is None else counts + weights
    return smoothed / smoothed.sum(-1, keepdims=True)


def copy_split(hypothesis: Hypotheses, parent: int) -> Split:
    """Two identical halves, for when a class count is demanded that the rows cannot fill."""
    return Split(parent, -math.inf, hypothesis.parameters[0, [parent, parent]], np.full(2, 0.5), None, None, None)


def loosen(fit: Fit, n_passes: int) -> Hypotheses:
    """A few passes in which nothing is shared. EM under a strong shared prior tends to confirm that prior."""
    problem = fit.problem
    hypothesis = fit.hypothesis
    for done in range(n_passes):
        sums = problem.data.sweep(hypothesis) if done else fit.sums
        parameters = problem.layout.estimate(sums.statistics)
        problem.apply_constraints(parameters, np.zeros(hypothesis.significant.shape), sums, hypothesis.rule_numbers)
        dynamics = hypothesis.dynamics
        if sums.counts is not None and not problem.constraints.fixes_chain:
            counts = (sums.counts + 0.1) * (dynamics.matrix() > 0)
            dynamics = dynamics.with_chain(dynamics.initial, counts / counts.sum(2, keepdims=True))
        hypothesis = replace(hypothesis, parameters=parameters, dynamics=dynamics)
    return hypothesis


def reorder(fit: Fit, order: int) -> Hypotheses:
    """The same classes as independent rows, or as a chain that has no memory yet."""
    abundances = (fit.sums.masses + 0.5) / (fit.sums.masses + 0.5).sum()
    transitions = np.repeat(abundances[:, None], fit.n_classes, axis=1)
    return replace(fit.hypothesis, dynamics=fit.problem.dynamics(order).with_chain(abundances, transitions))
