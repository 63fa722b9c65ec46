"""A linear score that maximises the area under the ROC curve, in time linear in the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import isqrt

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import ndtr

from mmlseq.base.errors import CellError, InputError
from mmlseq.base.limits import MAX_ATTRIBUTES, refuse_above
from mmlseq.tabular.numbers import Table, as_frame, numbers

DEGREES = (12, 32, 96, 256)
SHARPEST_DEGREE = 768
FULL_DEGREE = 64
SAMPLE_ROWS = 3000
MAX_RESTARTS = 16
MAX_CONCESSION = 0.002
BLOCK_ROWS = 4096
NEGLIGIBLE = 1e-250  # of a feature's largest value; a weight that could make it count might overflow

# A whitening matrix, and a point: the score's offset, then its weights on the whitened features.
Candidate = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Ranker:
    """The score ``(features - centres) @ weights``. A missing feature stands at its centre, the training median."""

    weights: pd.Series
    centres: pd.Series

    def score(self, features: Table) -> pd.Series:
        """A score for each row, on the table's index; higher means more like an event."""
        frame = as_frame(features)
        if not isinstance(features, pd.DataFrame | pd.Series):
            if frame.shape[1] != len(self.weights):
                raise InputError(f"the ranker takes {len(self.weights)} features, not {frame.shape[1]}")
            frame = frame.set_axis(self.weights.index, axis=1)
        centred = _centred(numbers(frame, self.weights.index), self.centres.to_numpy())
        return pd.Series(self.weights.to_numpy() @ centred, index=frame.index, name="score")

    def auc(self, features: Table, labels: ArrayLike) -> float:
        """The exact area under the ROC curve of these rows' scores."""
        return auc(self.score(features), labels)


def fit_ranker(features: Table, labels: ArrayLike, *, seed: int = 0) -> Ranker:
    """Find the linear score that best ranks events above the other rows.

    Parameters
    ----------
    features : DataFrame or array of shape (rows, features)
        Attributes, memberships or code lengths, in any units. NaN is a missing value.
    labels : array of shape (rows,)
        True or 1 for an event; False, 0 or -1 otherwise. Matched to the rows by position.
    seed : int
        Seeds the sample on which a large fit starts.

    Returns
    -------
    Ranker
    """
    frame = as_frame(features)
    refuse_above(MAX_ATTRIBUTES, frame.shape[1], "features")
    events = _events(labels, len(frame))
    values = numbers(frame, frame.columns)
    centres = np.array([0.0 if np.isnan(column).all() else np.nanmedian(column) for column in values])
    values = _centred(values, centres)
    units = np.array([_normalise(column) for column in values])
    classes = [values[:, events], values[:, ~events]]
    rng = np.random.default_rng(seed)
    sample = [x[:, rng.choice(x.shape[1], min(x.shape[1], SAMPLE_ROWS), replace=False)] for x in classes]

    def area(candidate: Candidate, rows: list[np.ndarray]) -> float:
        whiten, point = candidate
        return _area(*(whiten @ point[1:] @ x for x in rows))

    def best(rows: list[np.ndarray]) -> Candidate:
        return max(candidates, key=lambda candidate: area(candidate, rows))

    def climb(whiten: np.ndarray, point: np.ndarray, degrees: tuple[int, ...]) -> None:
        """A blunt step has few local maxima and a sharp one is close to the AUC, so each fit starts the next."""
        for degree in degrees:
            point = _ascend(sample, whiten, point, degree, evaluations=30)
            candidates.append((whiten, point))

    starts = list(_starts(sample))
    candidates = starts.copy()
    for whiten, point in starts:
        climb(whiten, point, DEGREES)
    # The fewer the rows, the rougher the AUC, and the cheaper a fresh start near the best direction.
    for attempt in range(min(MAX_RESTARTS, 2 * SAMPLE_ROWS // len(frame))):
        whiten, point = best(sample)
        jump, degrees = (0.4, DEGREES[2:]) if attempt % 2 else (1.0, DEGREES[1:])
        climb(whiten, np.append(0, _unit(_unit(point[1:]) + jump * _unit(rng.normal(size=len(point) - 1)))), degrees)
    if len(frame) <= SAMPLE_ROWS:
        for whiten, point in sorted(candidates, key=lambda pair: area(pair, sample))[-3:]:
            climb(whiten, point, (SHARPEST_DEGREE,))

    # Later candidates fit the sample more closely. A gain of less than one event's pairs is not worth that risk.
    enough = area(best(sample), sample) - min(MAX_CONCESSION, 1 / events.sum())
    whiten, point = next(candidate for candidate in candidates if area(candidate, sample) >= enough)
    if max(x.shape[1] for x in classes) > SAMPLE_ROWS:
        candidates = [(whiten, point), (whiten, _ascend(classes, whiten, point, FULL_DEGREE, evaluations=6))]
        whiten, point = best(classes)
    with np.errstate(over="ignore"):
        weights = whiten @ point[1:] / units
    if np.isinf(weights).any():
        name = frame.columns.tolist()[np.isinf(weights).argmax()]
        raise InputError(f"the values of column {name!r} are too small to be given a weight; scale them up")
    return Ranker(pd.Series(weights, frame.columns), pd.Series(centres, frame.columns))


def auc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The exact chance that an event scores above another row, with ties counted as a half."""
    return _area(*_by_label(scores, labels))


def roc_curve(scores: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """The ``false_positive_rate`` and ``true_positive_rate`` of flagging the rows at or above each ``threshold``."""
    classes = _by_label(scores, labels)
    thresholds = np.append(np.inf, np.unique(np.concatenate(classes))[::-1])
    hits, alarms = (1 - np.searchsorted(np.sort(x), thresholds) / len(x) for x in classes)
    return pd.DataFrame({"threshold": thresholds, "false_positive_rate": alarms, "true_positive_rate": hits})


def _events(labels: ArrayLike, n_rows: int) -> np.ndarray:
    frame = as_frame(labels)
    if frame.shape != (n_rows, 1):
        raise InputError(f"there must be one label for each of the {n_rows:,} rows, not {frame.size:,} labels")
    values = numbers(frame, frame.columns)[0]
    bad = np.flatnonzero(~np.isin(values, (0 if (values == 0).any() else -1, 1)))
    if bad.size:
        raise CellError("a label must be 1 for an event and 0 otherwise", frame.columns[0], frame.index[bad[0]])
    if np.ptp(values) == 0:
        raise InputError("the labels must include both events and other rows")
    return values == 1


def _by_label(scores: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    values = np.asarray(scores, float)
    if values.ndim != 1 or np.isnan(values).any():
        raise InputError("there must be one score for each row, and none may be missing")
    events = _events(labels, len(values))
    return values[events], values[~events]


def _area(events: np.ndarray, others: np.ndarray) -> float:
    events, others = np.sort(events), np.sort(others)
    return float((np.searchsorted(others, events) + np.searchsorted(others, events, "right")).mean() / 2 / len(others))


def _centred(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    values -= centres[:, None]
    values[np.isnan(values)] = 0
    return values


def _normalise(column: np.ndarray) -> float:
    """Divide in place by the power of two, which rounds nothing, that brings the values within 1. Return it."""
    unit = np.ldexp(1.0, np.frexp(np.abs(column).max())[1])
    column /= unit
    column[np.abs(column) < NEGLIGIBLE] = 0
    return float(unit)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)


def _starts(sample: list[np.ndarray]) -> Iterator[Candidate]:
    """A whitening matrix, and Fisher's offset and direction under it: with the tails clipped, then as they are."""
    quantiles = np.vstack([np.quantile(x, [0.1, 0.9], axis=1, method="nearest") for x in sample])
    low, high = quantiles.min(axis=0), quantiles.max(axis=0)
    reach = np.where(high > low, high - low, np.inf)
    for rows in ([np.clip(x.T, low - reach, high + reach).T for x in sample], sample):
        # Once clipped, a column of memberships may be too small to square.
        pooled = np.hstack(rows)
        units = np.array([_normalise(column) for column in pooled])
        rows = np.hsplit(pooled, [rows[0].shape[1]])
        means = [x.mean(axis=1) for x in rows]
        middle = (means[0] + means[1]) / 2
        covariance = sum((x.T - middle).T @ (x.T - middle) / x.shape[1] for x in rows) / 2
        sizes = np.where(np.ptp(pooled, axis=1) > 0, np.sqrt(np.diag(covariance)), np.inf)
        spectrum, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
        whiten = axes[:, spectrum > 1e-10] / np.sqrt(spectrum[spectrum > 1e-10]) / sizes[:, None]
        direction = _unit((means[0] - means[1]) @ whiten)
        yield whiten / units[:, None], np.append(-middle @ whiten @ direction, direction)


def _ascend(
    classes: list[np.ndarray], whiten: np.ndarray, point: np.ndarray, degree: int, evaluations: int
) -> np.ndarray:
    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        area, slopes = polynomial_auc([point[0] + whiten @ point[1:] @ x for x in classes], degree)
        gradient = (classes[0] @ slopes[0] + classes[1] @ slopes[1]) @ whiten
        return -area, -np.append(slopes[0].sum() + slopes[1].sum(), gradient)

    return minimize(loss, point, jac=True, method="L-BFGS-B", options={"maxfun": evaluations, "ftol": 1e-7}).x


@cache
def _step(degree: int) -> np.ndarray:
    """The matrix C for which the sum of C[j, k] T_j(u) T_k(v) is a smoothed step in u - v, for u and v in [-1, 1]."""
    nodes = chebyshev.chebpts1(degree + 1)
    inverse = np.linalg.inv(chebyshev.chebvander(nodes, degree))
    return inverse @ ndtr((nodes[:, None] - nodes) * degree / 4) @ inverse.T


def polynomial_auc(scores: list[np.ndarray], degree: int) -> tuple[float, list[np.ndarray]]:
    """The smoothed AUC of the events' and the other rows' scores, and its derivative by each score.

    Scores are first squashed into [-1, 1], which changes no rank. Power sums are taken in Chebyshev's basis, where a
    high degree loses no precision.
    """
    blocks = [np.array_split(x, 1 + len(x) // BLOCK_ROWS) for x in scores]
    side = isqrt(degree) + 1
    orders = np.arange(degree + 1)

    def power_sums(x: np.ndarray) -> np.ndarray:
        coarse, fine = _powers(x, side)
        return (coarse @ fine.T).real.ravel()[orders]

    def slope(x: np.ndarray, series: np.ndarray) -> np.ndarray:
        coarse, fine = _powers(x, side)
        weights = np.zeros((side, side))
        weights.flat[orders] = orders * series
        return (coarse * (weights @ fine.view(float)).view(complex)).sum(axis=0).imag * np.hypot(1, x) ** -2

    events, others = (np.sum([power_sums(x) for x in part], axis=0) / sum(map(len, part)) for part in blocks)
    series = _step(degree) @ others, events @ _step(degree)
    slopes = [np.concatenate([slope(x, series[i]) for x in blocks[i]]) / len(scores[i]) for i in (0, 1)]
    return float(events @ series[0]), slopes


def _powers(scores: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Factors for which T_j(u), at j = a * side + b, is the real part of ``coarse[a] * fine[b]``.

    T_j(cos t) is the real part of exp(ijt), so side² power sums take 2 side powers and one matrix product.
    """
    base = (scores + 1j) / np.hypot(1, scores)
    fine, coarse = np.ones((2, side, len(scores)), complex)
    for powers in (fine, coarse):
        for k in range(1, side):
            np.multiply(powers[k - 1], base, out=powers[k])
        base = powers[-1] * base
    return coarse, fine
