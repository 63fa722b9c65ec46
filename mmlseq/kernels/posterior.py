"""From forward and backward messages to memberships and likelihoods."""

import math

import numpy as np

from mmlseq.kernels.arithmetic import log
from mmlseq.kernels.compiling import routine
from mmlseq.kernels.emissions import FLOOR
from mmlseq.kernels.lanes import (
    SQUARED_MASS,
    STARTS,
    Lanes,
)
from mmlseq.kernels.vectors import LANES, fill, load, load_flags, multiply_add, store, total, where_above

# The floor can change a result by at most FLOOR / z, where z is a row's scaled likelihood. Below this it might show.
_LEAST_TRUSTED = 1e-50


@routine
def combine(
    lanes: Lanes,
    first: int,
    start: int,
    size: int,
    initial: np.ndarray,
    densities: np.ndarray,
    predicted: np.ndarray,
    backward: np.ndarray,
    restarts: np.ndarray,
    shifts: np.ndarray,
    memberships: np.ndarray,
    leaving: np.ndarray,
    arriving: np.ndarray,
    markov: bool,
    classifying: bool,
    smoothing: bool,
    counting: bool,
) -> float:
    """Write a chunk's memberships, and the two factors of its transition counts. Return its log-likelihood."""
    n = len(initial)
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    log_likelihood = doubt = fill(0.0)
    for step in range(start, start + size):
        at, weight = (step - start) * LANES, load(weights, first + step, 0)
        mass = likelihood = fill(0.0)
        for k in range(n):
            joint = load(densities, step, k) * (load(predicted, step, k) if markov else fill(initial[k]))
            mass += joint
            if smoothing:
                store(leaving, k, at, joint)
                joint *= load(backward, step, k)
            likelihood += joint
            store(memberships, k, at, joint)
        doubt = where_above(likelihood, fill(_LEAST_TRUSTED), doubt, fill(math.nan))
        log_density = log(mass) + load(shifts, step, 0)
        store(shifts, step, 0, log_density)
        log_likelihood = multiply_add(weight, log_density, log_likelihood)
        if not classifying:
            continue
        scale = fill(1.0) / likelihood
        for k in range(n):
            # A density at the floor stands for none. Times the square of a fill value, it would swamp a class.
            member = where_above(load(densities, step, k), fill(2 * FLOOR), load(memberships, k, at), fill(0.0))
            store(memberships, k, at, member * scale)
        if smoothing and counting:
            mass = fill(0.0)
            for k in range(n):
                joint = load(densities, step + 1, k) * load(backward, step + 1, k)
                store(arriving, k, at, joint)
                mass += joint
            scale *= weight * (fill(1.0) - load(restarts, step + 1, 0)) / mass
            for k in range(n):
                store(leaving, k, at, load(leaving, k, at) * scale)
    return total(log_likelihood + doubt)


@routine
def weigh(lanes: Lanes, first: int, size: int, memberships: np.ndarray, statistics: np.ndarray) -> None:
    """Scale memberships by their rows' weights, and add the statistics that belong to no attribute."""
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    for k in range(len(memberships)):
        squares = starts = fill(0.0)
        for step in range(size):
            membership = load(memberships, k, step * LANES)
            weighted = membership * load(weights, first + step, 0)
            store(memberships, k, step * LANES, weighted)
            squares = multiply_add(weighted, membership, squares)
            starts = multiply_add(weighted, load_flags(lanes.restarts, first + step), starts)
        statistics[k, SQUARED_MASS] += total(squares)
        statistics[k, STARTS] += total(starts)
