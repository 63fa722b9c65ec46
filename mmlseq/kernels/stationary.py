"""The long-run share of each class."""

import numpy as np

from mmlseq.kernels.compiling import kernel


@kernel
def eliminate(chains: np.ndarray, shares: np.ndarray) -> None:
    """Grassmann, Taksar and Heyman's elimination, which never subtracts. It overwrites (models, n, n) ``chains``."""
    n = chains.shape[1]
    for model in range(len(chains)):
        chain = chains[model]
        share = shares[model]
        for last in range(n - 1, 0, -1):
            leaving = 0.0
            for j in range(last):
                leaving += chain[last, j]
            for i in range(last):
                chain[i, last] = weight = chain[i, last] / leaving
                for j in range(last):
                    chain[i, j] += weight * chain[last, j]
        share[0] = 1.0
        for j in range(1, n):
            share[j] = 0.0
            for i in range(j):
                share[j] += share[i] * chain[i, j]
        mass = 0.0
        for j in range(n):
            mass += share[j]
        for j in range(n):
            share[j] /= mass


def stationary(transitions: np.ndarray) -> np.ndarray:
    """For (models, n, n) transitions. A trace of every transition is added, so that there is always one answer."""
    shares = np.empty(transitions.shape[:2])
    eliminate(np.add(transitions, 1e-30, order="C"), shares)
    return shares
