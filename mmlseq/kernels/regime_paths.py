"""Recursions over regimes, each of which has its own chain of classes.

``chains`` is (regimes, classes + 1, classes), and its last row is for the first class of a visit to the regime.
``switches`` is (regimes + 1, regimes), and its last row is for the first regime of a sequence.
"""

import math

import numpy as np

from mmlseq.kernels.compiling import bare_kernel, inlined, kernel, routine

_NEGLIGIBLE = 1e-20  # no step is nearly so unlikely, so a state with less probability than this cannot matter later


@bare_kernel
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


@bare_kernel
def likeliest_regimes(
    classes: np.ndarray,
    firsts: np.ndarray,
    log_steps: np.ndarray,
    log_switches: np.ndarray,
    scores: np.ndarray,
    pointers: np.ndarray,
    path: np.ndarray,
) -> None:
    """Write the Viterbi path, given the classes. ``log_steps`` is the log of ``chains``, with the regimes' axis last.

    ``scores`` (3, regimes) and ``pointers`` (rows, regimes) are room to work in.
    """
    n = log_steps.shape[2]
    before = scores[0]
    arriving = scores[1]
    reach = scores[2]
    for source in range(n):
        before[source] = 0.0
        reach[source] = _likeliest_move(source, log_switches[source])
    for row in range(len(classes)):
        leader = _greatest(before)
        entries = log_steps[-1, classes[row]]
        if firsts[row]:
            for regime in range(n):
                before[regime] = log_switches[n, regime] + entries[regime]
                pointers[row, regime] = leader
            continue
        steps = log_steps[classes[row - 1], classes[row]]
        needed = math.inf  # the least that a move must score to improve on any regime's best way in
        for regime in range(n):
            staying = before[regime] + log_switches[regime, regime] + steps[regime] - entries[regime]
            moving = before[leader] + log_switches[leader, regime] if regime != leader else -math.inf
            arriving[regime] = max(staying, moving)
            pointers[row, regime] = regime if staying >= moving else leader
            needed = min(needed, arriving[regime])
        for source in range(n):
            if before[source] + reach[source] > needed and source != leader:
                _offer_moves(source, before[source], log_switches[source], arriving, pointers[row])
        for regime in range(n):
            before[regime] = arriving[regime] + entries[regime]
    regime = _greatest(before)
    for row in range(len(classes) - 1, -1, -1):
        path[row] = regime
        regime = pointers[row, regime]


@inlined
def _likeliest_move(source: int, log_moves: np.ndarray) -> float:
    best = -math.inf
    for regime in range(len(log_moves)):
        best = max(best, log_moves[regime]) if regime != source else best
    return best


@inlined
def _greatest(scores: np.ndarray) -> int:
    best = 0
    for regime in range(1, len(scores)):
        best = regime if scores[regime] > scores[best] else best
    return best


@inlined
def _offer_moves(source: int, score: float, log_moves: np.ndarray, arriving: np.ndarray, sources: np.ndarray) -> None:
    for regime in range(len(arriving)):
        if score + log_moves[regime] > arriving[regime] and regime != source:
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
