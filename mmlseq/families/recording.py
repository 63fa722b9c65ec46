"""The step in which a column's values were recorded, read off its distinct values and how often each occurs.

Most values set the step, whatever arithmetic they went through. Where repeated values lie further apart than that, as
the logs of small counts do, each has a wider step of its own. Otherwise every one of them would pay for a class.
"""

import math
from typing import Any

import numpy as np

FINEST_STEP = 1e-100
# Pairs of a value and its step, in order of value.
WideSteps = tuple[tuple[float, float], ...]

_DOUBLE_NOISE = 1e-11  # of a typical value: what long arithmetic in double precision can leave
_TWIN_SPREAD = 5e-3  # of the gap to the next value: what subtracting in single precision can leave
_MOST_TWINS = 16
_OFF_GRID = 0.01  # of a step
_CONVINCING = 5.0  # nits of evidence that values lie on a grid
_SMOOTH = 4.0  # the greatest ratio of two neighbouring steps


def recorded_step(values: np.ndarray, counts: np.ndarray) -> float:
    """The step that most values show. ``values`` are distinct and sorted."""
    if _are_plain_counts(values, counts):
        return 1.0
    values, counts = _without_twins(values, counts)
    decimal = _decimal_step(values)
    if len(values) < 3:
        return decimal or power_of_ten_below(np.abs(values).max()) * 1e-6
    step = _finest_step(values, counts, decimal)
    for coarser in _possible_grids(values, counts, step):
        if coarser > 1.5 * step and _is_grid(values, counts, coarser, step, decimal):
            step = coarser
    return step


def wide_steps(values: np.ndarray, counts: np.ndarray, step: float) -> WideSteps | None:
    """The repeated values that lie well over ``step`` from their like, if they are a good part of the column."""
    if _are_plain_counts(values, counts):
        return None
    values, counts = _without_twins(values, counts)
    totals = np.append(0, counts.cumsum())
    nearby = totals[values.searchsorted(values + 2.5 * step)] - totals[values.searchsorted(values - 2.5 * step)]
    lone = (counts > 1) & (nearby <= 1.25 * counts)
    if np.count_nonzero(lone & (counts > 3)) < 3:
        return None
    values = values[lone]
    counts = counts[lone]
    neighbours = _nearest_peers(values, counts)
    widths = np.abs(values[neighbours] - values)
    # A sentinel is repeated too, but lies much further from the rest than they do from each other.
    regular = widths <= _SMOOTH * widths[neighbours]
    plain = regular & (counts > 3)
    if np.count_nonzero(plain) < 3 or counts[plain].sum() < 0.05 * totals[-1]:
        return None
    return tuple(zip(values[regular].tolist(), widths[regular].tolist(), strict=True))


def steps_at(values: np.ndarray, step: Any, wide: WideSteps | None) -> Any:
    """Each value's step, or just ``step`` if all are alike."""
    if wide is None:
        return step
    listed, widths = np.transpose(wide)
    nearest = np.searchsorted((listed[1:] + listed[:-1]) / 2, values)
    return np.where(np.abs(values - listed[nearest]) <= step / 2, widths[nearest], step)


def power_of_ten_below(value: float) -> float:
    return float(f"1e{math.floor(math.log10(max(value, FINEST_STEP)) + 1e-6)}")


def _are_plain_counts(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whole numbers, nearly all of which have the next one up about as often. Wide tables are mostly such."""
    smooth = (values[1:] - values[:-1] == 1) & (8 * counts[1:] >= counts[:-1])
    return bool(
        len(values) > 2
        and values[0] % 1 == 0
        and counts[:-1] @ smooth >= 0.9 * counts[:-1].sum()
        and not (values % 1).any()
    )


def _without_twins(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join values that differ only by the errors of arithmetic. The commonest of each group stands for it."""
    gaps = np.diff(values)
    if not len(gaps):
        return values, counts
    noise = max(_double_noise(values, gaps), _single_noise(values, gaps))
    if gaps.min() > noise:
        return values, counts
    groups = np.append(0, np.cumsum(gaps > noise))
    lasts = np.append(np.flatnonzero(gaps > noise), len(gaps))
    commonest = np.lexsort((counts, groups))[lasts]
    return values[commonest], np.bincount(groups, counts)


def _double_noise(values: np.ndarray, gaps: np.ndarray) -> float:
    """Gaps this small are errors however many there are, unless the data have nothing but small gaps."""
    noise = _DOUBLE_NOISE * float(np.quantile(np.abs(values), 0.75, method="lower"))
    small = gaps[gaps <= noise]
    if not 0 < len(small) < len(gaps) or noise / 1e3 < _decimal_step(values) < 2 * small.max():
        return 0.0
    return float(small.max()) if small.max() < _TWIN_SPREAD * np.median(gaps[gaps > noise]) else 0.0


def _single_noise(values: np.ndarray, gaps: np.ndarray) -> float:
    """Larger errors give each value a few twins, with gaps far below all the others. A tight class has many more."""
    ordered = np.sort(gaps)
    # A few stray values may lie anywhere, so the usual wide gap is compared, and not the least.
    usual_above = ordered[(np.arange(1, len(gaps)) * 3 + len(gaps)) // 4]
    n_groups = len(gaps) - np.arange(len(gaps) - 1)
    jumps = (ordered[:-1] < _TWIN_SPREAD * usual_above) & (ordered[1:] > 20 * ordered[:-1])
    found = np.flatnonzero(jumps & (n_groups >= 4) & (n_groups * _MOST_TWINS >= len(values)))
    if not len(found) or 0.2 < _decimal_step(values) / ordered[found[-1] // 2] < 2:  # they fill the last decimal
        return 0.0
    return float(ordered[found[-1]])


def _decimal_step(values: np.ndarray) -> float:
    """The largest power of ten, up to 1, of which every value is a multiple; or 0."""
    with np.errstate(over="ignore"):
        tolerance = 2e-7 if np.array_equal(values, values.astype(np.float32)) else 1e-15
    some = values[:: len(values) // 64 + 1]
    for decimals in range(40):
        if all(_are_whole(each * 10.0**decimals, tolerance) for each in (some, values)):
            return float(f"1e-{decimals}")
    return 0.0


def _are_whole(values: np.ndarray, tolerance: float) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) <= tolerance * np.abs(values)))


def _finest_step(values: np.ndarray, counts: np.ndarray, decimal: float) -> float:
    """Logs, ratios and means show digits that were never measured, so there the gaps between values set the scale."""
    close = float(np.quantile(np.diff(values), 0.05, method="lower"))
    believable = 30 if counts.max() > 1 else 1e4
    return decimal if decimal * believable >= close else power_of_ten_below(close)


def _possible_grids(values: np.ndarray, counts: np.ndarray, step: float) -> list[float]:
    """The decimals, and the usual gap between repeated values."""
    first = round(math.log10(step)) + 1
    grids = [float(f"1e{power}") for power in range(first, min(first + 16, 1))]
    if counts.max() > 1:
        grids.append(_usual_gap(values))
    if np.count_nonzero(counts > 1) > 2:
        grids.append(_usual_gap(values[counts > 1]))
    return sorted(grids)


def _usual_gap(values: np.ndarray) -> float:
    gaps = np.diff(values)
    step = float(np.quantile(gaps, 0.25, method="lower"))
    for longest in (1, 8, 1000):  # each estimate is close enough to count the steps in longer gaps
        multiples = np.round(gaps / step)
        errors = np.abs(gaps / step - multiples)
        usual_error = np.median(errors[multiples == 1]) if np.any(multiples == 1) else 0
        whole = (errors <= min(10 * usual_error + 1e-3, 0.2)) & (multiples >= 1) & (multiples <= longest)
        if whole.any():
            step = gaps[whole].sum() / multiples[whole].sum()
    brief = float(f"{step:.2g}")
    return brief if math.isclose(brief, step, rel_tol=1e-4) else float(f"{step:.6g}")


def _is_grid(values: np.ndarray, counts: np.ndarray, step: float, finer: float, decimal: float) -> bool:
    """Whether most rows lie on a grid of this step, and more of them than the ``finer`` step can explain."""
    origin = counts.argmax()
    places = (values - values[origin]) / step
    # A grid that was converted to another unit and rounded again is off by the last decimal.
    tolerance = max(_OFF_GRID, min(1.1 * decimal / step, 0.1))
    points = np.round(places)
    cells = np.append(0, np.cumsum(np.diff(points) > 0))
    on_grid = np.abs(places - points) <= tolerance + 5e-6 * np.minimum(np.abs(points), 2e4)
    on_grid &= np.bincount(cells, on_grid)[cells] == 1
    # A cell that is mostly of finer values shows that they were really measured.
    strays = np.bincount(cells, ~on_grid)
    if np.any(strays > np.maximum(np.bincount(cells, counts * on_grid), 4)):
        return False
    # The commonest value lies on every grid, so it has no vote.
    chance = max(finer / step, 2 * tolerance)
    share = (counts[on_grid].sum() - counts[origin]) / (counts.sum() - counts[origin])
    evidence = (np.count_nonzero(on_grid) - 1) * -math.log(chance)
    if on_grid.all():
        return bool(counts.max() > 1 or evidence > _CONVINCING)
    return bool(share > (1 + chance) / 2 and evidence > _CONVINCING + math.log(len(values)))


def _nearest_peers(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each value, the nearest other that is not far rarer; or, if there is none, the nearest."""
    nearest = np.empty(len(values), int)
    ranks = np.log2(counts).astype(int)
    for rank in np.unique(ranks):
        own = np.flatnonzero(ranks == rank)
        peers = np.flatnonzero(ranks >= rank - 2)
        if len(peers) == 1:
            peers = np.arange(len(values))
        place = peers.searchsorted(own)
        below = peers[np.where(place > 0, place - 1, 1)]
        above = peers[np.where(place < len(peers) - 1, place + 1, place - 1)]
        closer_below = np.abs(values[below] - values[own]) < np.abs(values[above] - values[own])
        nearest[own] = np.where(closer_below, below, above)
    return nearest
