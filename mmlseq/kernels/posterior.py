"""From forward and backward messages to memberships and likelihoods."""

import math

import numpy as np

from mmlseq.kernels.arithmetic import log
from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.emissions import FLOOR
from mmlseq.kernels.lanes import (
    SQUARED_MASS,
    STARTS,
    Lanes,
)
from mmlseq.kernels.vectors import LANES, Vector, fill, load, load_flags, multiply_add, store, total, where_above
from mmlseq.kernels.workspace import OneModel, Workspace

# The floor can change a result by at most FLOOR / z, where z is a row's scaled likelihood. Below this it might show.
_LEAST_TRUSTED = 1e-50


@routine
def combine(
    lanes: Lanes,
    first: int,
    start: int,
    size: int,
    one: OneModel,
    work: Workspace,
    classifying: bool,
    smoothing: bool,
    counting: bool,
) -> float:
    """Write a chunk's memberships, and the two factors of its transition counts. Return its log-likelihood."""
    n = len(one.initial)
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    log_likelihood = doubt = fill(0.0)
    for step in range(start, start + size):
        at = (step - start) * LANES
        weight = load(weights, first + step, 0)
        mass = likelihood = fill(0.0)
        for k in range(n):
            density = load(work.densities, step, k)
            joint = density * (load(work.predicted, step, k) if one.markov else fill(one.initial[k]))
            mass += joint
            if smoothing:
                store(work.leaving, k, at, joint)
                joint *= load(work.backward, step, k)
            likelihood += joint
            # A density at the floor stands for none. Times the square of a fill value, it would swamp a class.
            store(work.memberships, k, at, where_above(density, fill(2 * FLOOR), joint, fill(0.0)))
        doubt = where_above(likelihood, fill(_LEAST_TRUSTED), doubt, fill(math.nan))
        log_density = log(mass) + load(work.shifts, step, 0)
        store(work.shifts, step, 0, log_density)
        log_likelihood = multiply_add(weight, log_density, log_likelihood)
        if not classifying:
            continue
        scale = fill(1.0) / likelihood
        for k in range(n):
            store(work.memberships, k, at, load(work.memberships, k, at) * scale)
        if smoothing and counting:
            _link_to_next(work, n, step, at, scale * weight)
    return total(log_likelihood + doubt)


@inlined
def _link_to_next(work: Workspace, n: int, step: int, at: int, scale: Vector) -> None:
    mass = fill(0.0)
    for k in range(n):
        joint = load(work.densities, step + 1, k) * load(work.backward, step + 1, k)
        store(work.arriving, k, at, joint)
        mass += joint
    scale *= (fill(1.0) - load(work.restarts, step + 1, 0)) / mass
    for k in range(n):
        store(work.leaving, k, at, load(work.leaving, k, at) * scale)


@routine
def weigh(
    lanes: Lanes, first: int, size: int, states_per_class: int, memberships: np.ndarray, statistics: np.ndarray
) -> None:
    """Scale memberships by their rows' weights, and add the statistics that belong to no attribute.

    They go to each class's first state, since a row's certainty is that of its class.
    """
    weights = lanes.weights if len(lanes.weights) else lanes.linear
    for k in range(0, len(memberships), states_per_class):
        squares = starts = fill(0.0)
        for step in range(size):
            weight = load(weights, first + step, 0)
            membership = fill(0.0)
            for state in range(k, k + states_per_class):
                own = load(memberships, state, step * LANES)
                store(memberships, state, step * LANES, own * weight)
                membership += own
            weighted = membership * weight
            squares = multiply_add(weighted, membership, squares)
            starts = multiply_add(weighted, load_flags(lanes.restarts, first + step), starts)
        statistics[k, SQUARED_MASS] += total(squares)
        statistics[k, STARTS] += total(starts)
