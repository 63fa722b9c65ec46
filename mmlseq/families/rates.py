"""The rate of outliers, which is at most a fifth, so that they cannot stand in for a class."""

import math

import numpy as np

from mmlseq.base.coding import TINY, block_cost

MOST_OUTLIERS = 0.2
FIRST_OUTLIER_RATE = 0.01


def outlier_rate(n_outlying: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The prior is uniform on the rate's square root, so the estimate is close to the share that was seen."""
    return np.minimum((np.maximum(n_outlying, 0) + FIRST_OUTLIER_RATE) / (np.maximum(n, 0) + 1), MOST_OUTLIERS)


def outlier_rate_cost(rate: np.ndarray, n: np.ndarray) -> np.ndarray:
    return block_cost(-0.5 * math.log(MOST_OUTLIERS), np.log(4 * np.maximum(n, 0) / (1 - rate) + TINY), 1)
