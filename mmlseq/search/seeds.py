"""First guesses at how the rows of one class might divide in two."""

import numpy as np

from mmlseq.engine.layout import Layout
from mmlseq.engine.shard import Shard

_DOUBT = 0.05  # a guess is softened, so that EM can still move any row
_MOST_COORDINATES = 64
_FADING = 0.75
_UNMISTAKABLE = 4  # standard errors
_CLUMPED = 12  # a deviance that the best of the probes seldom reaches by chance
_PROBES, _NEIGHBOURS = 48, 640  # rows
_ERAS, _LONGEST_CYCLE = 32, 32


def coordinates_of(layout: Layout, shard: Shard, rows: slice | np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(rows, any) numbers for the layout's attributes, which are the shard's first."""
    return np.hstack([a.family.coordinates(shard.values[a.index][rows], random) for a in layout.attributes])


def partitions(
    coordinates: np.ndarray, context: np.ndarray | None, count: int, random: np.random.Generator
) -> np.ndarray:
    """(count, rows) memberships of the first half.

    ``coordinates`` is (rows, any), in time order. ``context`` is (3, rows): the class before each row's run, the
    class after it, and the run's number.
    The guesses that come first are those that most often succeed.
    """
    if coordinates.shape[1] > _MOST_COORDINATES:
        coordinates = coordinates[:, random.choice(coordinates.shape[1], _MOST_COORDINATES, replace=False)]
    z = _standardised(coordinates.T)
    main = _main_direction(z, random)
    radius = (z * z).sum(0)
    median = np.partition(radius, (len(radius) - 1) // 2)[(len(radius) - 1) // 2]
    lumpy = _unimodality(z).argsort(kind="stable") if len(z) > 1 else [0]
    scores = [main, radius - median, z[lumpy[0]] if len(z) > 1 else main - (-1, 1)[random.integers(2)]]
    if context is not None:
        scores.append(random.standard_normal(context[:2].max() + 1)[context[random.integers(2)]] + 0.3 * main)
    scores.append(_nearest_to_outlier(z, radius, random))
    if context is not None and count > len(scores):
        # Classes that differ mainly in their dynamics show in running means: plain if sticky, signed if alternating.
        lagged = (z[:, 1:] * z[:, :-1]).sum(1)
        strongest = np.abs(lagged).argmax()
        signs = np.where(np.arange(len(main)) % 2 * (lagged[strongest] < 0), -1, 1)
        scores.append(signs * _running_mean(signs * z[strongest], 5))
        scores.append(_running_mean(radius - radius.mean(), 9))
    while len(scores) < count:
        if len(scores) % 2:
            scores.append(z[lumpy[random.integers(min(len(z), len(scores)))]] - random.normal(0, 0.7))
        else:
            ends = z[:, random.integers(len(main), size=2)]
            scores.append(((z - ends[:, :1]) ** 2 - (z - ends[:, 1:]) ** 2).sum(0))
    guesses = np.where(np.array(scores[:count]) > 0, 1 - _DOUBT, _DOUBT).reshape(count, len(main))
    # These are seldom seen, and then take the last places. Softening would blur them away.
    plain = [_clump(z)] if context is None else [_clump(z), _era(z), _first_stage(context[2])]
    for guess, half in zip(guesses[:0:-1], (half for half in plain if half is not None), strict=False):
        guess[:] = half
    return guesses


def _clump(z: np.ndarray) -> np.ndarray | None:
    """The rows of a tight class within a broad one: a row's near neighbours, if they are far nearer than its next."""
    some = z[:, _spaced(z.shape[1], _NEIGHBOURS)]
    ranks = 4 << np.arange((some.shape[1] // 40).bit_length())
    if not len(ranks):
        return None
    squares, probes = np.einsum("ir,ir->r", some, some), _spaced(some.shape[1], _PROBES)
    distances = np.sort(squares[probes, None] + squares - 2 * np.einsum("ip,ir->pr", some[:, probes], some))
    near, far = distances[:, ranks], distances[:, 8 * ranks]
    growth = np.log(np.maximum(far, 1e-12) / np.maximum(near, 1e-12))
    # The usual growth gives the number of dimensions, and so how much denser the near rows lie, as a log.
    denser = np.log(8) * np.maximum(growth / (np.median(growth, axis=0) + 1e-9) - 1, 0) * (near > 1e-12)
    scores = 2 * ranks * (denser + np.expm1(-denser))  # the deviance of a Poisson count
    probe, rank = np.unravel_index(scores.argmax(), scores.shape)
    if scores[probe, rank] < _CLUMPED:
        return None
    return ((z - some[:, probes[probe], None]) ** 2).sum(0) <= 2 * near[probe, rank]


def _spaced(n_rows: int, most: int) -> np.ndarray:
    return np.linspace(0, n_rows, min(n_rows, most), endpoint=False).astype(int)


def _era(z: np.ndarray) -> np.ndarray | None:
    """The rows between two times at which a mean plainly shifts. One of them may be the start or the end."""
    n = z.shape[1]
    cuts = np.r_[_spaced(n, _ERAS), n]
    totals = np.c_[np.zeros(len(z)), np.add.reduceat(z, cuts[:-1], axis=1).cumsum(1)]
    lengths = np.abs(cuts - cuts[:, None])
    scores = (totals[:, None] - totals[:, :, None]).max(0) / np.sqrt(lengths * (n - lengths) / n + 1)
    first, last = sorted(np.unravel_index(scores.argmax(), scores.shape))
    if scores.max() < _UNMISTAKABLE:
        return None
    return (cuts[first] <= np.arange(n)) & (np.arange(n) < cuts[last])


def _first_stage(runs: np.ndarray) -> np.ndarray | None:
    """The first half of each run, if the runs' lengths are more alike than one class can make them."""
    firsts = np.flatnonzero(np.diff(runs, prepend=-1))
    lengths = np.diff(firsts, append=len(runs))
    geometric = lengths.mean() * (lengths.mean() - 1)  # variance, whose estimate has a relative error of 2 / root n
    if lengths.var() >= geometric * (1 - 2 / np.sqrt(len(lengths))):
        return None
    return np.arange(len(runs)) < np.repeat(firsts + lengths / 2, lengths)


def clear_turns(coordinates: np.ndarray, count: int) -> list[np.ndarray]:
    """If the rows plainly echo earlier ones: (turns, period) rows of ``count`` clear stretches, and of the whole."""
    z = _standardised(coordinates.T[:_MOST_COORDINATES])
    n, lags = z.shape[1], range(1, min(_LONGEST_CYCLE, z.shape[1] // 8) + 1)
    if len(lags) < 3:
        return []
    echoes = np.array([np.einsum("ir,ir->", z[:, lag:], z[:, :-lag]) for lag in lags]) / (n * len(z))
    # Only a rise counts, since classes that persist echo at every lag.
    persistence = np.maximum(np.minimum.accumulate(echoes), 0)
    rises, error = echoes - persistence, np.sqrt((1 + 2 * (persistence**2).sum()) / n)
    best = int(rises.argmax()) + 1
    period = next(lag for lag in lags if best % lag == 0 and rises[lag - 1] >= rises.max() - 2 * error)
    if period < 3 or rises.max() < _UNMISTAKABLE * error:
        return []
    agreement = np.einsum("ir,ir->r", z[:, period:], z[:, :-period])
    clarity = np.convolve(agreement, np.ones(2 * period), "valid")
    firsts = [part[clarity[part].argmax()] for part in np.array_split(np.arange(len(clarity)), count)]
    whole = np.arange(n - n % period).reshape(-1, period)
    return [*(first + whole[:3] for first in firsts), whole]


def _standardised(coordinates: np.ndarray) -> np.ndarray:
    z = np.array(coordinates, float, order="C")
    missing = np.isnan(z)
    z[missing], n = 0, np.maximum(z.shape[1] - missing.sum(1, keepdims=True), 1)
    z -= z.sum(1, keepdims=True) / n
    z[missing] = 0
    return z / (np.sqrt((z * z).sum(1, keepdims=True) / n) + 1e-150)  # the squares of smaller values vanish


def _main_direction(z: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Scores on the first principal component. einsum keeps BLAS's threads out of the result."""
    if len(z) == 1:
        return z[0]
    correlations, direction = np.einsum("ir,jr->ij", z, z) / z.shape[1], random.standard_normal(len(z))
    for _ in range(4):
        correlations = np.einsum("ij,jk->ik", correlations, correlations)
        correlations /= correlations.trace() + 1e-300
    direction = (correlations * direction).sum(1)
    return np.einsum("i,ir->r", direction / (np.sqrt((direction**2).sum()) + 1e-300), z)


def _unimodality(z: np.ndarray) -> np.ndarray:
    """Kurtosis less squared skewness, which is least for two tight lumps. A constant comes last."""
    squares = z * z
    spread = squares.mean(1) + 1e-300
    shape = (squares * squares).mean(1) / spread / spread - ((squares * z).mean(1) / spread) ** 2 / spread
    return np.where(spread > 1e-9, shape, np.inf)


def _nearest_to_outlier(z: np.ndarray, radius: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows nearer to a far-out row than to the centre: the seed of a rare class."""
    weights = np.cumsum(radius**3)
    far = min(np.searchsorted(weights, random.random() * weights[-1]), len(radius) - 1)
    return 0.5 * radius - ((z - z[:, far, None]) ** 2).sum(0)


def _running_mean(values: np.ndarray, width: int) -> np.ndarray:
    return np.convolve(values, np.ones(width))[width // 2 : width // 2 + len(values)]


def cells(coordinates: np.ndarray, count: int, random: np.random.Generator, memory: int = 1) -> np.ndarray:
    """Each row's cell among ``count``, by a few rounds of k-means from centres that are drawn far apart.

    A row is known by the last ``memory`` rows, of which the older count for less.
    """
    z = _standardised(coordinates.T[: _MOST_COORDINATES // memory])
    z = np.vstack([_FADING**lag * np.roll(z, lag, axis=1) for lag in range(memory)])
    distances = np.empty((count, z.shape[1]))
    nearest, squares = np.ones(z.shape[1]), np.einsum("ir,ir->r", z, z)
    for cell in range(count):
        weights = np.cumsum(nearest**2)
        row = min(np.searchsorted(weights, random.random() * weights[-1]), len(weights) - 1)
        distances[cell] = squares + squares[row] - 2 * np.einsum("i,ir->r", z[:, row], z)
        nearest = np.minimum(nearest, distances[cell]) if cell else distances[0]
    for _ in range(3):
        members = (distances.argmin(0) == np.arange(count)[:, None]).astype(float)
        centres = np.einsum("kr,ir->ki", members, z) / np.maximum(members.sum(1, keepdims=True), 1)
        distances = (centres**2).sum(1, keepdims=True) - 2 * np.einsum("ki,ir->kr", centres, z)
    return distances.argmin(0)
