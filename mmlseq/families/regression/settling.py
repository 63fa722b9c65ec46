"""From the kernel's sums, which are about the parameters of a pass, to statistics that stand alone.

Near those parameters every kind of density is like a normal one of a *working response*, so the statistics are that
response's weighted moments with the terms. They can be pooled and extrapolated as a Gaussian's can.
"""

import numpy as np

from mmlseq.base import regression as place
from mmlseq.families.regression.estimates import misfit
from mmlseq.families.regression.least_squares import Moments, diagonal, outer, symmetric, times
from mmlseq.families.regression.shape import DISPERSION, LEVEL_WEIGHT, OFFSET, SHAPE, Shape, Statistics

_LONGEST_STEP = 1.5  # by which a step of Fisher scoring may move a typical row's predictor


def settle(shape: Shape, by_state: np.ndarray, parameters: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
    """``by_state`` is (models, classes, states of a class, attributes, slots), and ``earlier`` (states, lags)."""
    link = shape.link
    raw = shape.statistics(by_state.sum(2))
    now = shape.parameters(parameters)
    levels, dispersion, tails = link.parts(now.own)
    sums = raw.sums.copy()
    products = symmetric(raw.products)
    _add_factor_doubt(sums, products, now.slopes[..., 0, -1], dispersion)

    weight = products[..., 0, 0] + 1e-100
    score = products[..., -1, 0]
    offsets = products[..., 1:-1, 0] / weight[..., None]
    step, deviance, reweighting, rescoring = link.level_step(weight, score, sums[..., place.DEVIANCE, None])
    sums[..., LEVEL_WEIGHT] = weight[..., 0]
    if shape.class_lags and earlier is not None:
        offsets[..., : shape.class_lags] = 0  # the terms are deviations, whose mean is 0 by definition
        step, gain, sums[..., LEVEL_WEIGHT] = _level_steps(shape, by_state, now.slopes, dispersion, earlier)
        deviance = sums[..., place.DEVIANCE, None] - gain
    scatter = products[..., 1:-1, 1:-1] - weight[..., None, None] * outer(offsets, offsets)
    scatter *= reweighting[..., None, None]
    scores = (products[..., -1, 1:-1] - offsets * score[..., None]) * rescoring[..., None]
    weight = weight * reweighting
    if not link.exact:
        length = np.sqrt((scores**2 / (np.abs(diagonal(scatter)) + 1e-100)).sum(-1) / weight)
        scores /= np.maximum(length / _LONGEST_STEP, 1)[..., None]
    response = levels + np.vecdot(now.slopes, offsets) + step
    means = np.concatenate([now.centres[..., None, :] + offsets, response[..., None]], axis=-1)
    if shape.class_lags and earlier is not None:
        means[..., : shape.class_lags] = response[..., None]
    moments = Moments(weight, means, _with_response(scatter, scores, now.slopes, np.maximum(deviance, 0)))

    n = raw.n
    sums[..., SHAPE] = n * (tails + link.shape_step(now.own, sums[..., place.SHAPE_SCORE], n))
    sums[..., DISPERSION] = n * dispersion
    log_density = sums[..., place.LOG_DENSITY].copy()
    sums[..., OFFSET] = 0
    settled = Statistics(raw.counts, sums, raw.unknown, moments.packed(), n[..., None, None] * now.slopes)
    sums[..., OFFSET] = -log_density - misfit(shape, now, settled, with_zeros=False)
    if link.kind == place.NORMAL and shape.used[..., -1].any():
        settled = settled._replace(products=_standardise_factor(shape, moments).packed())
    return settled.joined()


def _add_factor_doubt(sums: np.ndarray, products: np.ndarray, loading: np.ndarray, dispersion: np.ndarray) -> None:
    """For a normal attribute the kernel took the factor at its posterior mean, and summed its variance apart."""
    doubt = sums[..., place.FACTOR_DOUBT]
    products[..., 0, -2, -2] += doubt
    products[..., 0, -1, -2] -= loading * doubt
    sums[..., place.DEVIANCE] += loading**2 * doubt
    sums[..., place.LOG_DENSITY] -= loading**2 * doubt / (2 * dispersion + 1e-300)


def _with_response(scatter: np.ndarray, scores: np.ndarray, slopes: np.ndarray, deviance: np.ndarray) -> np.ndarray:
    size = scatter.shape[-1]
    cross = times(scatter, slopes) + scores
    whole = np.empty((*scatter.shape[:-2], size + 1, size + 1))
    whole[..., :size, :size] = scatter
    whole[..., size, :size] = whole[..., :size, size] = cross
    whole[..., size, size] = deviance + np.vecdot(slopes, cross + scores)
    return whole


def _standardise_factor(shape: Shape, moments: Moments) -> Moments:
    """Give the factor the mean 0 and the variance 1 that it is meant to have. Without this, EM would creep there."""
    own = shape.own_slopes[..., -1]
    sd = np.sqrt(np.clip(moments.scatter[..., -2, -2] / moments.weight, 0.5, 2))
    scales = np.ones(moments.means.shape)
    scales[..., -2] = np.where(own, 1 / sd, 1)
    means = moments.means.copy()
    means[..., -2] = 0
    return Moments(moments.weight, means, moments.scatter * outer(scales, scales))


def _level_steps(
    shape: Shape, by_state: np.ndarray, slopes: np.ndarray, dispersion: np.ndarray, earlier: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A level that switches also acts on the rows after its own, so the classes' levels are found together.

    Returns each level's step, the deviance that the steps save in each class, and each level's information.
    """
    n_classes, per_class = by_state.shape[1:3]
    products = symmetric(shape.statistics(by_state).products)[..., 0, :, :]
    weights = products[..., 0, 0]
    scores = products[..., -1, 0]
    classes = np.eye(n_classes)
    before = classes[earlier[:, : shape.class_lags]].reshape(n_classes, per_class, shape.class_lags, n_classes)
    # (models, classes, states, attributes, levels): how a state's predictor moves with each level
    moves = classes[:, None, None] - np.einsum("mkal,kslj->mksaj", slopes[..., 0, : shape.class_lags], before)
    precision = 1 / shape.unit(dispersion)[:, :, None]
    information = np.einsum("mksa,mksai,mksaj->maij", weights * precision, moves, moves)
    pull = np.einsum("mksa,mksaj->maj", scores * precision, moves)
    ridge = 1e-6 * diagonal(information) + np.expand_dims(12 / shape.link.range**2, -1)
    steps = np.linalg.solve(information + ridge[..., None] * classes, pull[..., None])[..., 0]
    changes = np.einsum("mksaj,maj->mksa", moves, steps)
    gains = (changes * (2 * scores - weights * changes)).sum(2)
    return steps.swapaxes(1, 2)[..., None], gains[..., None], diagonal(information).swapaxes(1, 2) / precision[:, :, 0]
