"""The moves that change the classes: split, merge, delete, and a change of order."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.search.descent import Fit
from mmlseq.search.patterns import clear_turns
from mmlseq.search.seeds import MOST_COORDINATES, cells, coordinates_of, standardised
from mmlseq.search.trials import Split, drawn_path

# A reduction is (class, the class that it joins), or (class, DELETED).
DELETED = -1
Reduction = tuple[int, int]
_MOST_SLOTS = 2**22  # over all the rivals that a move prepares
_MEMORY = 8  # rows
_STRETCHES = 4
_SLIPS = 0.3  # pseudocount, in a ring, of staying in a place, and of jumping


def split(fit: Fit, splits: Sequence[Split]) -> Hypotheses:
    """Each parent becomes its first half, and the second halves follow the old classes.

    This starts from the seminar's table: a transition into a parent is shared between its halves by their weights, and
    both leave as the parent did. Whatever the trial saw of the halves' neighbours is added to that.
    """
    old, n = fit.hypothesis, fit.n_classes
    parents = np.array([*range(n), *[s.parent for s in splits]])
    new = old.with_classes(parents)
    size = len(parents)
    entering, leaving = np.ones((n + 1, size)), np.ones((size, n))
    for i, s in enumerate(splits):
        halves = [s.parent, n + i]
        new.parameters[0, halves], new.significant[0, halves], entering[:, halves] = s.parameters, True, s.weights
        if s.arrivals is not None and s.departures is not None:
            entering[:, halves] = _shares(s.arrivals.T, s.weights)
            leaving[halves] = _shares(s.departures.T, s.weights).T
    new.initial[0] *= entering[n]
    if new.transitions is not None:
        new.transitions[0] *= entering[parents] * leaving[:, parents]
        for i, s in enumerate(splits):
            both = slice(s.parent, n + i + 1, n + i - s.parent)
            within = new.transitions[0, both, both]
            within[:] = within.sum(1, keepdims=True) * _shares(s.within, s.weights)
        new.transitions[0] /= new.transitions[0].sum(1, keepdims=True)
    return new


def shatter(
    problem: Problem, sample: Shard, fit: Fit, order: int, pieces: np.ndarray, random: np.random.Generator
) -> Hypotheses:
    """Cut class k into ``pieces[k]`` at once. Evenly spaced classes look like one until nearly all are found."""
    old = fit.hypothesis
    path, parents = drawn_path(problem, sample, old, random), np.repeat(np.arange(len(pieces)), pieces)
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
    stay, rivals = np.eye(period)[None], []
    for rows in stretches:
        memberships = np.full((sample.n_rows, period), 1 / sample.n_rows)  # as if each had one average row more
        memberships[rows, np.arange(period)] = 1
        counts = len(rows) * np.roll(stay, 1, axis=2) + _SLIPS * (stay + 1 / period)
        scale = sample.n_rows / (rows.size + period)
        rivals.append(Sums(sample.tally(rough, scale * memberships), scale * counts, np.zeros(1)))
    return problem.estimate(Sums.join(rivals), np.repeat(rough.roles, len(rivals), axis=0))[0]


def _from_labels(problem: Problem, sample: Shard, rough: Hypotheses, labels: np.ndarray, order: int) -> Hypotheses:
    n, linked = rough.n_classes, ~sample.restarts[1:-1]
    statistics = sample.tally(rough, np.eye(n)[labels])
    counts = np.bincount((labels[:-1] * n + labels[1:])[linked], minlength=n * n).reshape(1, n, n) + 0.5
    return problem.estimate(Sums(statistics, counts if order else None, np.zeros(1)), rough.roles)[0]


def _shares(counts: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
    smoothed = weights if counts is None else counts + weights
    return smoothed / smoothed.sum(-1, keepdims=True)


def copy_split(fit: Fit, parent: int) -> Split:
    """Two identical halves, for when a class count is demanded that the rows cannot fill."""
    return Split(parent, -math.inf, fit.hypothesis.parameters[0, [parent, parent]], np.full(2, 0.5), None, None, None)


def reduce(problem: Problem, fit: Fit, reductions: Sequence[Reduction]) -> tuple[Sums, np.ndarray]:
    """The sums and roles that are left after some merges and deletions, none of which needs a removed class."""
    statistics = fit.sums.statistics.copy()
    counts = None if fit.sums.counts is None else fit.sums.counts.copy()
    for gone, host in reductions:
        if host != DELETED:
            statistics[:, [host]] = problem.layout.pool(statistics[:, [host]], statistics[:, [gone]])
        if counts is not None and host != DELETED:
            counts[0, host] += counts[0, gone]
            counts[0, :, host] += counts[0, :, gone]
        elif counts is not None:  # paths that went through the class now go straight on
            counts[0, gone, gone] = 0
            counts[0] += np.outer(counts[0, :, gone], counts[0, gone]) / (counts[0, gone].sum() + TINY)
    kept = np.delete(np.arange(fit.n_classes), [gone for gone, _ in reductions])
    return Sums(statistics, counts, fit.sums.log_likelihood).with_classes(kept), fit.hypothesis.roles[:, kept]


def likely_reductions(problem: Problem, fit: Fit, count: int) -> list[Reduction]:
    """The merges of the most alike classes, and the deletions of the classes that do least."""
    n, roles, sums = fit.n_classes, fit.hypothesis.roles[0], fit.sums
    first, second = np.triu_indices(n, 1)
    first, second = (side[roles[first] == roles[second]] for side in (first, second))
    count = min(count, max(2, _MOST_SLOTS // sums.statistics.size))
    if len(first) > (room := max(2 * n, 2 * _MOST_SLOTS // problem.layout.n_slots)):
        nearest = np.argsort(_distances(sums)[first, second], kind="stable")[:room]
        first, second = first[nearest], second[nearest]
    pairs = np.argsort(_merge_losses(problem, fit, first, second), kind="stable") if len(first) else first
    spare = np.bincount(roles)[roles] > 1
    if problem.rules is not None:
        spare |= problem.rules.optional[roles] & (n > 1)
    weak = [k for k in np.argsort(sums.masses[0] * sums.shares[0] ** 3, kind="stable") if spare[k]]
    deletions = [(int(k), DELETED) for k in weak[: max(1, count // 3) if n > 2 or not len(first) else 0]]
    return [(int(second[i]), int(first[i])) for i in pairs[: max(1, count - len(deletions))]] + deletions


def copies(fit: Fit) -> list[Reduction]:
    """Merges of classes that have the same parameters and role, which among independent rows lose nothing."""
    hypothesis = fit.hypothesis
    if fit.order:
        return []
    firsts: dict[tuple[bytes, int], int] = {}
    keys = zip(map(np.ndarray.tobytes, hypothesis.parameters[0]), hypothesis.roles[0], strict=True)
    return [(k, host) for k, key in enumerate(keys) if (host := firsts.setdefault(key, k)) != k]


def _distances(sums: Sums) -> np.ndarray:
    """Ward's distances between the classes' statistics: a rough guide, where there are too many pairs to price."""
    masses = sums.masses[0, :, None] + 1e-9
    means = sums.statistics[0] / masses
    products = np.einsum("is,js->ij", means, means)
    return (products.diagonal()[:, None] + products.diagonal() - 2 * products) / (1 / masses + 1 / masses.T)


def _merge_losses(problem: Problem, fit: Fit, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A score that rises with what merging each pair would add to the data part."""
    layout, statistics, masses = problem.layout, fit.sums.statistics, fit.sums.masses[0] + 1e-9
    apart = layout.misfits(layout.estimate(statistics), statistics)[0].sum(1)
    losses = -apart[first] - apart[second]
    step = max(1, 2**22 // layout.n_slots)
    for start in range(0, len(first), step):
        some = slice(start, start + step)
        pooled = layout.pool(statistics[:, first[some]], statistics[:, second[some]])
        losses[some] += layout.misfits(layout.estimate(pooled), pooled)[0].sum(1)
    if fit.sums.counts is not None:
        for counts in (fit.sums.counts[0], fit.sums.counts[0].T):
            losses += _entropy(counts[first] + counts[second]) - _entropy(counts)[first] - _entropy(counts)[second]
    # Where the rows could belong to either class, much of that loss is won back by not having to choose.
    choosing = _entropy(np.c_[masses[first], masses[second]]) + 1e-9
    losses = np.maximum(losses, 0)
    return losses**2 / (losses + 2 * choosing)


def _entropy(counts: np.ndarray) -> np.ndarray:
    """Of all the events in each row, in nits."""
    return -(counts * np.log((counts + TINY) / (counts.sum(1, keepdims=True) + TINY))).sum(1)


def loosen(problem: Problem, fit: Fit, n_passes: int) -> Hypotheses:
    """A few passes in which nothing is shared. EM under a strong shared prior tends to confirm that prior."""
    hypothesis, sums = fit.hypothesis, fit.sums
    for done in range(n_passes):
        sums = problem.data.sweep(hypothesis) if done else sums
        counts = None if sums.counts is None else sums.counts + 0.1
        transitions = None if counts is None else counts / counts.sum(2, keepdims=True)
        hypothesis = replace(hypothesis, parameters=problem.layout.estimate(sums.statistics), transitions=transitions)
    return hypothesis


def reorder(fit: Fit, order: int) -> Hypotheses:
    """The same classes as independent rows, or as a chain that has no memory yet."""
    old = fit.hypothesis
    abundances = (fit.sums.masses + 0.5) / (fit.sums.masses + 0.5).sum()
    transitions = np.repeat(abundances[:, None], fit.n_classes, axis=1) if order else None
    return Hypotheses(old.parameters, old.significant, abundances, transitions, np.full(1, bool(order)), old.roles)
