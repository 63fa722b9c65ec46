"""Patterns that no ordinary guess lies near. Each is reported only where chance would seldom make it.

``z`` is (coordinates, rows), standardised and in time order.
"""

import numpy as np

_UNMISTAKABLE = 4  # standard errors
_CLUMPED = 12  # a deviance that the best of the probes seldom reaches by chance
# rows
_PROBES = 48
_NEIGHBOURS = 640
_BURSTS = (3, 6, 12, 24)  # rows
_ERAS = 32
_LONGEST_CYCLE = 32


def clump(z: np.ndarray) -> np.ndarray | None:
    """The rows of a tight class within a broad one: a row's near neighbours, if they are far nearer than its next."""
    if not (n_ranks := (min(z.shape[1], _NEIGHBOURS) // 40).bit_length()):
        return None
    some = z.take(_spaced(z.shape[1], _NEIGHBOURS), axis=1)
    ranks = 4 << np.arange(n_ranks)
    squares = np.einsum("ir,ir->r", some, some)
    probes = _spaced(some.shape[1], _PROBES)
    distances = np.einsum("ip,ir->pr", -2 * some[:, probes], some)
    distances += squares
    distances.sort()
    near, far = (distances.take(each, axis=1) + squares[probes, None] for each in (ranks, 8 * ranks))
    growth = np.log(np.maximum(far, 1e-12) / np.maximum(near, 1e-12))
    # The usual growth gives the number of dimensions, and so how much denser the near rows lie, as a log.
    denser = np.log(8) * np.maximum(growth / (np.sort(growth, axis=0)[len(probes) // 2] + 1e-9) - 1, 0) * (near > 1e-12)
    scores = 2 * ranks * (denser + np.expm1(-denser))  # the deviance of a Poisson count
    probe, rank = divmod(scores.argmax(), n_ranks)
    if scores[probe, rank] < _CLUMPED:
        return None
    return ((z - some[:, probes[probe], None]) ** 2).sum(0) <= 2 * near[probe, rank]


def _spaced(n_rows: int, most: int) -> np.ndarray:
    return np.arange(min(n_rows, most)) * n_rows // min(n_rows, most)


def era(z: np.ndarray) -> np.ndarray | None:
    """The rows between two times at which a mean plainly shifts. One of them may be the start or the end."""
    n = z.shape[1]
    cuts = _spaced(n, _ERAS)
    sums = np.add.reduceat(z, cuts, axis=1)
    totals = sums.cumsum(1) - sums  # all the rows add up to 0, so the start stands for the end too
    lengths = np.abs(cuts - cuts[:, None])
    scores = (totals[:, None] - totals[:, :, None]).max(0) / np.sqrt(lengths * (n - lengths) / n + 1)
    first, last = sorted(divmod(best := scores.argmax(), len(cuts)))
    if scores.flat[best] < _UNMISTAKABLE:
        return None
    return (cuts[first] <= np.arange(n)) & (np.arange(n) < cuts[last])


def burst(z: np.ndarray) -> np.ndarray | None:
    """A few consecutive rows whose mean lies plainly apart: the one visit to a rare class."""
    totals = z.cumsum(1)
    widths = [width for width in _BURSTS if width * _ERAS < z.shape[1]]
    # chance seldom gives this chi-square
    best = 2 * np.log(z.shape[1]) + 2 * len(z) + _UNMISTAKABLE**2
    rows = None
    for width in widths:
        sums = totals[:, width:] - totals[:, :-width]
        scores = np.einsum("ir,ir->r", sums, sums) / width
        if scores[first := scores.argmax()] > best:
            best = scores[first]
            rows = np.abs(np.arange(z.shape[1]) - first - (width + 1) / 2) < width / 2
    return rows


def first_stage(runs: np.ndarray) -> np.ndarray | None:
    """The first half of each run, if the runs' lengths are more alike than one class can make them."""
    lengths = np.bincount(runs - runs[0])
    mean = len(runs) / len(lengths)
    geometric = mean * (mean - 1)  # variance, whose estimate has a relative error of 2 / root n
    if lengths @ lengths / len(lengths) - mean**2 >= geometric * (1 - 2 / len(lengths) ** 0.5):
        return None
    return np.arange(len(runs)) < np.repeat(lengths.cumsum() - lengths / 2, lengths)


def clear_turns(z: np.ndarray, count: int) -> list[np.ndarray]:
    """If the rows plainly echo earlier ones: (turns, period) rows of ``count`` clear stretches, and of the whole."""
    n = z.shape[1]
    lags = range(1, min(_LONGEST_CYCLE, z.shape[1] // 8) + 1)
    if len(lags) < 3:
        return []
    echoes = np.array([np.einsum("ir,ir->", z[:, lag:], z[:, :-lag]) for lag in lags]) / (n * len(z))
    # Only a rise counts, since classes that persist echo at every lag.
    persistence = np.maximum(np.minimum.accumulate(echoes), 0)
    rises = echoes - persistence
    error = np.sqrt((1 + 2 * (persistence**2).sum()) / n)
    best = int(rises.argmax()) + 1
    period = next(lag for lag in lags if best % lag == 0 and rises[lag - 1] >= rises.max() - 2 * error)
    if period < 3 or rises.max() < _UNMISTAKABLE * error:
        return []
    agreement = np.einsum("ir,ir->r", z[:, period:], z[:, :-period])
    clarity = np.convolve(agreement, np.ones(2 * period), "valid")
    firsts = [part[clarity[part].argmax()] for part in np.array_split(np.arange(len(clarity)), count)]
    whole = np.arange(n - n % period).reshape(-1, period)
    return [*(first + whole[:3] for first in firsts), whole]
