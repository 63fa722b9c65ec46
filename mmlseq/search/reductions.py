"""Merges and deletions: which are likely to pay, and the sums that they leave."""

from collections.abc import Sequence

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.engine.sums import Sums
from mmlseq.search.descent import Fit

# A reduction is (class, the class that it joins), or (class, DELETED).
DELETED = -1
Reduction = tuple[int, int]

_MOST_SLOTS = 2**22  # over all the rivals that a move prepares


def apply(fit: Fit, reductions: Sequence[Reduction]) -> tuple[Sums, np.ndarray]:
    """The sums and rule numbers that are left after some reductions, none of which needs a removed class."""
    sums = fit.sums.copy()
    for gone, host in reductions:
        if host == DELETED:
            sums.bypass(gone)
        else:
            sums.merge(host, gone, fit.problem.layout)
    kept = np.delete(np.arange(fit.n_classes), [gone for gone, _ in reductions])
    return sums.with_classes(kept), fit.hypothesis.rule_numbers[:, kept]


def likely(fit: Fit, count: int) -> list[Reduction]:
    """The merges of the most alike classes, and the deletions of the classes that do least."""
    n = fit.n_classes
    rule_numbers = fit.hypothesis.rule_numbers[0]
    sums = fit.sums
    first, second = np.nonzero(np.triu(rule_numbers[:, None] == rule_numbers, 1))
    count = min(count, max(2, _MOST_SLOTS // sums.statistics.size))
    room = max(2 * n, 2 * _MOST_SLOTS // fit.problem.layout.n_slots)
    if len(first) > room:
        nearest = np.argsort(_distances(sums)[first, second], kind="stable")[:room]
        first = first[nearest]
        second = second[nearest]
    pairs = np.argsort(_merge_losses(fit, first, second), kind="stable") if len(first) else first
    spare = (np.bincount(rule_numbers)[rule_numbers] > 1) | (fit.problem.constraints.optional[rule_numbers] & (n > 1))
    weak = [k for k in np.argsort(sums.masses[0] * sums.certainties[0] ** 3, kind="stable") if spare[k]]
    n_deletions = max(1, count // 3) if n > 2 or not len(first) else 0
    deletions = [(int(k), DELETED) for k in weak[:n_deletions]]
    merges = [(int(second[i]), int(first[i])) for i in pairs[: max(1, count - len(deletions))]]
    return merges + deletions


def copies(fit: Fit) -> list[Reduction]:
    """Merges of classes that have the same parameters and rule, which among independent rows lose nothing."""
    hypothesis = fit.hypothesis
    if fit.order:
        return []
    firsts: dict[tuple[bytes, int], int] = {}
    keys = zip(map(np.ndarray.tobytes, hypothesis.parameters[0]), hypothesis.rule_numbers[0], strict=True)
    return [(k, host) for k, key in enumerate(keys) if (host := firsts.setdefault(key, k)) != k]


def _distances(sums: Sums) -> np.ndarray:
    """Ward's distances between the classes' statistics: a rough guide, where there are too many pairs to price."""
    masses = sums.masses[0, :, None] + 1e-9
    means = sums.statistics[0] / masses
    products = np.einsum("is,js->ij", means, means)
    return (products.diagonal()[:, None] + products.diagonal() - 2 * products) / (1 / masses + 1 / masses.T)


def _merge_losses(fit: Fit, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A score that rises with what merging each pair would add to the data part."""
    layout = fit.problem.layout
    statistics = fit.sums.statistics
    masses = fit.sums.masses[0] + 1e-9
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
