"""The nits for the classes within one regime, from its (classes + 1, classes) counts of steps.

The code is adaptive, so it states no probabilities. Each row first says whether the class stays. If not, it names a
class that has followed this one before, by how often it has; or else a new successor, by how many classes that one has
newly followed in this regime. The first class of a visit is named in the same way, from the last row of the counts.
"""

import math

import numpy as np

from mmlseq.kernels.compiling import kernel, routine

NEW_SUCCESSOR = 8.0  # the weight of a successor not yet seen after this class, against the counts of those seen
NEW_CLASS = 8.0  # the weight of all classes alike, against the counts of new successors
PRIOR_EXITS = 16.0  # a class's chance of staying starts as the one in the class model, as if from this many exits
FORGETTING = 0.4  # the least share of changes of class at which a regime's chain must forget where it was


@routine
def _log_rising(start: float, count: float) -> float:
    return math.lgamma(start + count) - math.lgamma(start)


@routine
def _slowness(counts: np.ndarray, shares: np.ndarray, forgetting: float) -> float:
    """What one class's steps lose if each must have at least ``forgetting`` times its share as its probability."""
    n = counts.sum()
    scale = n
    for _ in range(len(counts)):  # each round puts more of the steps on their floors
        floors = 0.0
        free = 0.0
        for new in range(len(counts)):
            if counts[new] < scale * forgetting * shares[new]:
                floors += forgetting * shares[new]
            else:
                free += counts[new]
        if free / (1 - floors) <= scale:
            break
        scale = free / (1 - floors)
    nits = 0.0
    for new in range(len(counts)):
        if counts[new]:
            nits += counts[new] * math.log(counts[new] / n / max(counts[new] / scale, forgetting * shares[new]))
    return max(nits, 0.0)


@kernel
def chain_nits(counts: np.ndarray, stays: np.ndarray, rate: float) -> tuple[float, float]:
    """Those for the classes, and those added because the chain mixes more slowly than a regime's may.

    ``stays`` has each class's chance of staying in the class model. ``rate`` is the least forgetting in each row.
    """
    n_classes = len(stays)
    shares = counts.sum(0) / counts.sum()
    firsts = np.zeros(n_classes)
    for old, new in np.ndindex(counts.shape):
        firsts[new] += counts[old, new] > 0 and new != old
    # A known successor may also be named afresh. Taking the least chance that this ever has frees the sum from order.
    afresh = NEW_SUCCESSOR * (1 + NEW_CLASS / n_classes) / (firsts.sum() + NEW_CLASS)
    nits = 0.0
    slowness = 0.0
    for old in range(n_classes + 1):
        n = counts[old].sum()
        if not n:
            continue
        exits = n
        if old < n_classes:
            exits -= counts[old, old]
            prior_stays = PRIOR_EXITS * stays[old] / (1 - stays[old])
            nits += _log_rising(prior_stays + PRIOR_EXITS, n)
            nits -= _log_rising(prior_stays, n - exits) + _log_rising(PRIOR_EXITS, exits)
            slowness += _slowness(counts[old], shares, rate + FORGETTING * exits / n)
        nits += _log_rising(NEW_SUCCESSOR, exits)
        for new in range(n_classes):
            if counts[old, new] and new != old:
                nits -= math.log(NEW_SUCCESSOR) + _log_rising(1 + afresh, counts[old, new] - 1)
    nits += _log_rising(NEW_CLASS, firsts.sum())
    for new in range(n_classes):
        nits -= _log_rising(NEW_CLASS / n_classes, firsts[new]) if firsts[new] else 0.0
    return nits, slowness
