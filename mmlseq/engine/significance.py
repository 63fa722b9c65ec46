"""Which classes have parameters of their own for an attribute, and the code that says so.

An attribute is significant in no class, in all, or in some. Those three kinds are coded adaptively, so that many
irrelevant attributes cost little. For the third kind the number of classes follows, then which they are.
"""

import functools
import math

import numpy as np
from scipy.special import gammaln


@functools.cache
def _subset_costs(n_classes: int) -> np.ndarray:
    sizes = np.arange(n_classes + 1)
    costs = (
        gammaln(n_classes + 1) - gammaln(sizes + 1) - gammaln(n_classes - sizes + 1) + math.log(max(n_classes - 1, 1))
    )
    costs[[0, -1]] = 0
    return costs


def flag_cost(significant: np.ndarray) -> np.ndarray:
    """Nits for (models, classes, attributes) flags. A lone class is the population, and needs none."""
    n_models, n_classes, _ = significant.shape
    if n_classes == 1:
        return np.zeros(n_models)
    return np.array([_cost_of_sizes(tuple(sizes), n_classes) for sizes in significant.sum(1).tolist()])


@functools.lru_cache(4096)
def _cost_of_sizes(sizes: tuple[int, ...], n_classes: int) -> float:
    nowhere = sizes.count(0)
    everywhere = sizes.count(n_classes)
    kinds = (
        math.lgamma(nowhere + 0.5) + math.lgamma(everywhere + 1) + math.lgamma(len(sizes) - nowhere - everywhere + 0.5)
    )
    return math.lgamma(len(sizes) + 2) + math.log(math.pi) - kinds + _subset_costs(n_classes)[list(sizes)].sum()


def choose_flags(gains: np.ndarray, population_costs: np.ndarray) -> np.ndarray:
    """The flags that give the shortest message, from what each class would gain by having its own parameters."""
    n_models, n_classes, n_attributes = gains.shape
    if n_classes == 1:
        return np.zeros(gains.shape, bool)
    if gains.min() > 0:
        return np.ones(gains.shape, bool)
    losses = -gains
    order = losses.argsort(1, kind="stable")
    losses.sort(1)
    lengths = np.zeros((n_models, n_classes + 1, n_attributes))
    losses.cumsum(1, out=lengths[:, 1:])
    lengths += _subset_costs(n_classes)[:, None]
    lengths[:, :-1] += population_costs
    # Each kind is priced by how often it was chosen in a first round.
    sizes = lengths.argmin(1)
    nowhere = (sizes == 0).sum(1)
    everywhere = (sizes == n_classes).sum(1)
    lengths[:, 0] -= np.log(nowhere + 0.5)[:, None]
    lengths[:, -1] -= np.log(everywhere + 1)[:, None]
    lengths[:, 1:-1] -= np.log(n_attributes - nowhere - everywhere + 0.5)[:, None, None]
    return order.argsort(1) < lengths.argmin(1)[:, None]
