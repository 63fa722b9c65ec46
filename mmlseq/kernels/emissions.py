"""From rows and coefficients to each class's density, and from memberships back to statistics."""

import math

import numpy as np

from mmlseq.kernels.arithmetic import add_products, exp, larger, transform
from mmlseq.kernels.compiling import kernel, routine
from mmlseq.kernels.lanes import Lanes
from mmlseq.kernels.vectors import LANES, broadcast, fill, gather, load, load_indices, multiply_add, store, total

# Scaled densities and transition probabilities are raised to this, so that no path is ever lost without trace.
FLOOR = 1e-70
LOG_FLOOR = math.log(FLOOR)


@routine
def emit(
    lanes: Lanes, first: int, n_steps: int, coefficients: np.ndarray, by_column: np.ndarray, densities: np.ndarray
) -> None:
    """Write log densities to ``densities[step, class]``. ``by_column`` holds the linear columns' coefficients."""
    linear = lanes.linear
    centred = lanes.centred
    symbols = lanes.symbols
    slots = lanes.centred_slots
    for step in range(n_steps):
        at = first + step
        transform(by_column, linear, at, densities, step, fill(1.0))
        for column in range(centred.shape[1]):
            x = load(centred, at, column)
            present = fill(0.0) - load(linear, at, slots[column, 0])
            slot = slots[column, 1]
            for k in range(len(coefficients)):
                gap = multiply_add(present, broadcast(coefficients, k, slot), x)
                curvature = broadcast(coefficients, k, slot + 1)
                store(densities, step, k, multiply_add(gap * curvature, gap, load(densities, step, k)))
        for column in range(symbols.shape[1]):
            places = load_indices(symbols, at, column)
            for k in range(len(coefficients)):
                store(densities, step, k, load(densities, step, k) + gather(coefficients, k, places))


@routine
def exponentiate(densities: np.ndarray, n_steps: int, n_classes: int, shifts: np.ndarray) -> None:
    """Turn log densities into densities relative to each row's largest, whose log goes to ``shifts``."""
    for step in range(n_steps):
        top = fill(-1e300)
        for k in range(n_classes):
            top = larger(load(densities, step, k), top)
        store(shifts, step, 0, top)
        for k in range(n_classes):
            store(densities, step, k, exp(larger(load(densities, step, k) - top, fill(LOG_FLOOR))))


@routine
def tally(
    lanes: Lanes,
    first: int,
    n_steps: int,
    coefficients: np.ndarray,
    memberships: np.ndarray,
    spare: np.ndarray,
    by_column: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """Add a few steps' statistics. ``memberships[class]`` runs through the lanes of each step in turn."""
    linear = lanes.linear
    centred = lanes.centred
    symbols = lanes.symbols
    slots = lanes.centred_slots
    for step in range(n_steps):
        for column in range(linear.shape[1]):
            store(spare, column, step * LANES, load(linear, first + step, column))
    add_products(memberships, spare, n_steps * LANES, by_column)
    for column in range(centred.shape[1]):
        marker = slots[column, 0]
        slot = slots[column, 1]
        for k in range(len(coefficients)):
            centre = fill(-coefficients[k, slot])
            gaps = squares = fill(0.0)
            for step in range(n_steps):
                gap = multiply_add(load(linear, first + step, marker), centre, load(centred, first + step, column))
                share = gap * load(memberships, k, step * LANES)
                gaps += share
                squares = multiply_add(share, gap, squares)
            statistics[k, slot] += total(gaps)
            statistics[k, slot + 1] += total(squares)
    for column in range(symbols.shape[1]):
        for step in range(n_steps):
            for lane in range(LANES):
                symbol = np.uint64(symbols[first + step, column, lane])
                at = np.uint64(step * LANES + lane)
                for k in range(len(coefficients)):
                    statistics[k, symbol] += memberships[k, at]


@kernel
def recentre(statistics: np.ndarray, coefficients: np.ndarray, slots: np.ndarray) -> None:
    """Turn the sums about each class's old centre into a mean and a scatter, which stays above its rounding error."""
    for model in range(len(statistics)):
        for k in range(statistics.shape[1]):
            for slot in slots:
                gaps = statistics[model, k, slot]
                squares = statistics[model, k, slot + 1]
                shift = gaps / (statistics[model, k, slot - 1] + 1e-300)
                statistics[model, k, slot] = coefficients[model, k, slot] + shift
                statistics[model, k, slot + 1] = max(squares - gaps * shift, 1e-14 * squares)
