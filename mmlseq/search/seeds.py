"""First guesses at how the rows of one class might divide in two."""

import numpy as np

from mmlseq.engine.layout import Layout
from mmlseq.engine.shard import Shard
from mmlseq.families import optional
from mmlseq.search.patterns import burst, clump, era, first_stage

_DOUBT = 0.05  # a guess is softened, so that EM can still move any row
MOST_COORDINATES = 64
_FADING = 0.75


def coordinates_of(layout: Layout, shard: Shard, rows: slice | np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(rows, any) numbers for the layout's attributes, which are the shard's first."""
    return np.hstack([optional.coordinates(a.family, shard.values[a.index][rows], random) for a in layout.attributes])


def partitions(
    coordinates: np.ndarray, context: np.ndarray | None, count: int, random: np.random.Generator
) -> np.ndarray:
    """(count, rows) memberships of the first half.

    ``coordinates`` is (rows, any), in time order. ``context`` is (3, rows): the class before each row's run, the
    class after it, and the run's number.
    The guesses that come first are those that most often succeed.
    """
    if coordinates.shape[1] > MOST_COORDINATES:
        coordinates = coordinates[:, random.choice(coordinates.shape[1], MOST_COORDINATES, replace=False)]
    z = standardised(coordinates.T)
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
    plain = [clump(z)] if context is None else [clump(z), era(z), burst(z), first_stage(context[2])]
    for guess, half in zip(guesses[:0:-1], (half for half in plain if half is not None), strict=False):
        guess[:] = half
    return guesses


def standardised(coordinates: np.ndarray) -> np.ndarray:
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
    correlations = np.einsum("ir,jr->ij", z, z) / z.shape[1]
    direction = random.standard_normal(len(z))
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
    z = standardised(coordinates.T[: MOST_COORDINATES // memory])
    z = np.vstack([_FADING**lag * np.roll(z, lag, axis=1) for lag in range(memory)])
    distances = np.empty((count, z.shape[1]))
    nearest = np.ones(z.shape[1])
    squares = np.einsum("ir,ir->r", z, z)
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
