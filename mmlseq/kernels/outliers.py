"""Rows that may be outlying: drawn from one broad distribution, while their sequence stays in its class."""

import math

import numpy as np

from mmlseq.kernels.arithmetic import larger
from mmlseq.kernels.compiling import routine
from mmlseq.kernels.densities import log_of
from mmlseq.kernels.lanes import MASS, OUTLYING
from mmlseq.kernels.regression import exp_or_zero
from mmlseq.kernels.vectors import LANES, fill, load, store, total, where_above


@routine
def allow_outliers(
    columns: np.ndarray, n_steps: int, n_states: int, rate: float, densities: np.ndarray, ordinary: np.ndarray
) -> None:
    """Mix the broad log density, which is the first of ``columns``, into each state's. What is forbidden stays so."""
    for step in range(n_steps):
        broad = load(columns, step, 0) + fill(math.log(rate) if rate > 0 else -1e300)
        for k in range(n_states):
            own = load(densities, step, k) + fill(math.log1p(-rate))
            top = larger(own, broad)
            weight = exp_or_zero(own - top)
            mass = weight + exp_or_zero(broad - top)
            store(densities, step, k, where_above(own, fill(-math.inf), top + log_of(mass), own))
            store(ordinary, step, k, weight / mass)


@routine
def set_outliers_aside(ordinary: np.ndarray, size: int, memberships: np.ndarray, statistics: np.ndarray) -> None:
    """Count the outlying part of each membership, and leave the rest for the attributes."""
    for k in range(len(memberships)):
        outlying = fill(0.0)
        for step in range(size):
            whole = load(memberships, k, step * LANES)
            own = whole * load(ordinary, step, k)
            store(memberships, k, step * LANES, own)
            outlying += whole - own
        statistics[k, OUTLYING] += total(outlying)
        statistics[k, MASS] += total(outlying)
