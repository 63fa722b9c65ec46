"""Recursions over regimes, each of which has its own chain of classes.

``chains`` is (regimes, classes + 1, classes), and its last row is for the first class of a visit to the regime.
``switches`` is (regimes + 1, regimes), and its last row is for the first regime of a sequence.
"""

import math

import numpy as np

from mmlseq.kernels.compiling import kernel, routine

_NEGLIGIBLE = 1e-20  # no step is nearly so unlikely, so a state with less probability than this cannot matter later


@kernel
def count_steps(
    classes: np.ndarray, firsts: np.ndarray, regimes: np.ndarray, chains: np.ndarray, switches: np.ndarray
) -> None:
    """Add each row to the counts. One whose regime is negative is passed over."""
    for row in range(len(classes)):
        regime = regimes[row]
        if regime < 0:
            continue
        before = -1 if firsts[row] else regimes[row - 1]
        switches[before, regime] += 1
        chains[regime, classes[row - 1] if before == regime else -1, classes[row]] += 1


@kernel
def likeliest_regimes(
    classes: np.ndarray, firsts: np.ndarray, log_steps: np.ndarray, log_switches: np.ndarray
) -> np.ndarray:
    """The Viterbi path, given the classes. ``log_steps`` is the log of ``chains``, with the regimes' axis last."""
    n = log_steps.shape[2]
    pointers = np.empty((len(classes), n), np.uint8)
    scores = np.zeros(n)
    arriving = np.empty(n)
    log_moves = log_switches[:n].copy()
    log_stays = np.diag(log_moves).copy()
    np.fill_diagonal(log_moves, -math.inf)
    reach = np.array([log_moves[regime].max() for regime in range(n)])
    for row in range(len(classes)):
        sources = pointers[row]
        leader = scores.argmax()
        sources[:] = leader
        entries = log_steps[-1, classes[row]]
        if firsts[row]:
            scores[:] = log_switches[n] + entries
            continue
        steps = log_steps[classes[row - 1], classes[row]]
        needed = math.inf  # the least that a move must score to improve on any regime's best way in
        for regime in range(n):
            arriving[regime] = scores[leader] + log_moves[leader, regime]
            staying = scores[regime] + log_stays[regime] + steps[regime] - entries[regime]
            if staying >= arriving[regime]:
                arriving[regime] = staying
                sources[regime] = regime
            needed = min(needed, arriving[regime])
        for source in range(n):
            if source != leader and scores[source] + reach[source] > needed:
                _offer(source, scores[source], log_moves[source], arriving, sources)
        for regime in range(n):
            scores[regime] = arriving[regime] + entries[regime]
    path = np.empty(len(classes), np.int64)
    regime = scores.argmax()
    for row in range(len(classes) - 1, -1, -1):
        path[row] = regime
        regime = pointers[row, regime]
    return path


@routine
def _offer(source: int, score: float, log_moves: np.ndarray, arriving: np.ndarray, sources: np.ndarray) -> None:
    for regime in range(len(arriving)):
        if score + log_moves[regime] > arriving[regime]:
            arriving[regime] = score + log_moves[regime]
            sources[regime] = source


@routine
def _predict(before: np.ndarray, first: bool, chains: np.ndarray, switches: np.ndarray, after: np.ndarray) -> None:
    n, n_classes = before.shape
    after[:] = 0
    for source in range(n):
        mass = 0.0
        for old in range(n_classes):
            mass += before[source, old]
            if before[source, old] > _NEGLIGIBLE and not first:
                weight = before[source, old] * switches[source, source]
                for new in range(n_classes):
                    after[source, new] += weight * chains[source, old, new]
        for regime in range(n):
            weight = switches[n, regime] * mass if first else switches[source, regime] * mass * (regime != source)
            for new in range(n_classes):
                after[regime, new] += weight * chains[regime, n_classes, new]


@kernel
def filter_pairs(
    densities: np.ndarray, firsts: np.ndarray, chains: np.ndarray, switches: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, regimes, classes) probabilities, given each row's past, and given the row too.

    ``densities`` is (rows, classes), and ``before`` is the second result for the row before the first.
    """
    predicted = np.empty((len(densities), *before.shape))
    filtered = np.empty_like(predicted)
    for row in range(len(densities)):
        _predict(filtered[row - 1] if row else before, firsts[row], chains, switches, predicted[row])
        mass = 0.0
        for regime, new in np.ndindex(before.shape):
            filtered[row, regime, new] = predicted[row, regime, new] * densities[row, new]
            mass += filtered[row, regime, new]
        for regime, new in np.ndindex(before.shape):
            filtered[row, regime, new] /= mass
    return predicted, filtered


@kernel
def smooth_pairs(
    predicted: np.ndarray,
    filtered: np.ndarray,
    lasts: np.ndarray,
    chains: np.ndarray,
    switches: np.ndarray,
    ratios: np.ndarray,
) -> np.ndarray:
    """(rows, regimes) memberships. ``ratios``, of posterior to prediction, come from the row after and go on back."""
    n, n_classes = ratios.shape
    memberships = np.zeros((len(filtered), n))
    posterior = np.empty((n, n_classes))
    entering = np.empty(n)
    for row in range(len(filtered) - 1, -1, -1):
        for regime in range(n):
            entering[regime] = _dot(chains[regime, n_classes], ratios[regime])
        for regime in range(n):
            stay = switches[regime, regime]
            leaving = max(_dot(switches[regime], entering) - stay * entering[regime], 0)
            for old in range(n_classes):
                share = filtered[row, regime, old]
                if not lasts[row]:
                    share *= leaving + (stay * _dot(chains[regime, old], ratios[regime]) if share > _NEGLIGIBLE else 0)
                posterior[regime, old] = share
                memberships[row, regime] += share
        for regime, old in np.ndindex(ratios.shape):
            ratios[regime, old] = posterior[regime, old] / predicted[row, regime, old]
    return memberships


@routine
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
