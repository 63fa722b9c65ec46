"""The search for the weights with the greatest AUC."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mmlseq.ranking.roc import area
from mmlseq.ranking.smoothed import polynomial_auc

DEGREES = (12, 32, 96, 256)
SHARPEST_DEGREE = 768
FULL_DEGREE = 64
SAMPLE_ROWS = 3000
MAX_RESTARTS = 16
MAX_CONCESSION = 0.002
NEGLIGIBLE = 1e-250  # of a feature's largest value; a weight that could make it count might overflow


class Groups(NamedTuple):
    """Each is (features, rows)."""

    events: np.ndarray
    others: np.ndarray


class Candidate(NamedTuple):
    whitening: np.ndarray
    offset: float
    direction: np.ndarray  # the weights on the whitened features

    @property
    def weights(self) -> np.ndarray:
        return self.whitening @ self.direction

    def auc(self, groups: Groups) -> float:
        return area(self.weights @ groups.events, self.weights @ groups.others)


def best_weights(groups: Groups, random: np.random.Generator) -> np.ndarray:
    sizes = [group.shape[1] for group in groups]
    sample = Groups(*[_sample(group, random) for group in groups])
    candidates = _candidates(sample, sum(sizes), random)
    # Later candidates fit the sample more closely. A gain of less than one event's pairs is not worth that risk.
    enough = max(each.auc(sample) for each in candidates) - min(MAX_CONCESSION, 1 / sizes[0])
    chosen = next(each for each in candidates if each.auc(sample) >= enough)
    if max(sizes) > SAMPLE_ROWS:
        polished = _ascend(groups, chosen, FULL_DEGREE, evaluations=6)
        chosen = max(chosen, polished, key=lambda each: each.auc(groups))
    return chosen.weights


def normalise(feature: np.ndarray) -> float:
    """Divide in place by the power of two, which rounds nothing, that brings the values within 1. Return it."""
    unit = np.ldexp(1.0, np.frexp(np.abs(feature).max())[1])
    feature /= unit
    feature[np.abs(feature) < NEGLIGIBLE] = 0
    return float(unit)


def _sample(group: np.ndarray, random: np.random.Generator) -> np.ndarray:
    n_rows = group.shape[1]
    return group[:, random.choice(n_rows, min(n_rows, SAMPLE_ROWS), replace=False)]


def _candidates(sample: Groups, n_rows: int, random: np.random.Generator) -> list[Candidate]:
    starts = [_fisher_discriminant(_clipped(sample)), _fisher_discriminant(sample)]
    candidates = starts.copy()
    for start in starts:
        candidates += _sharpen(sample, start, DEGREES)
    # The fewer the rows, the rougher the AUC, and the cheaper a fresh start near the best direction.
    for attempt in range(min(MAX_RESTARTS, 2 * SAMPLE_ROWS // n_rows)):
        best = max(candidates, key=lambda each: each.auc(sample))
        is_near = attempt % 2
        jump = (0.4 if is_near else 1.0) * _unit_vector(random.normal(size=len(best.direction)))
        start = Candidate(best.whitening, 0.0, _unit_vector(_unit_vector(best.direction) + jump))
        candidates += _sharpen(sample, start, DEGREES[2:] if is_near else DEGREES[1:])
    if n_rows <= SAMPLE_ROWS:
        for leader in sorted(candidates, key=lambda each: each.auc(sample))[-3:]:
            candidates += _sharpen(sample, leader, (SHARPEST_DEGREE,))
    return candidates


def _sharpen(sample: Groups, candidate: Candidate, degrees: tuple[int, ...]) -> Iterator[Candidate]:
    """A blunt step has few local maxima and a sharp one is close to the AUC, so each fit starts the next."""
    for degree in degrees:
        candidate = _ascend(sample, candidate, degree, evaluations=30)
        yield candidate


def _ascend(groups: Groups, start: Candidate, degree: int, evaluations: int) -> Candidate:
    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = start.whitening @ point[1:]
        smoothed, (by_event, by_other) = polynomial_auc([point[0] + weights @ group for group in groups], degree)
        by_offset = by_event.sum() + by_other.sum()
        by_direction = (groups.events @ by_event + groups.others @ by_other) @ start.whitening
        return -smoothed, -np.append(by_offset, by_direction)

    options = {"maxfun": evaluations, "ftol": 1e-7}
    point = minimize(loss, np.append(start.offset, start.direction), jac=True, method="L-BFGS-B", options=options).x
    return Candidate(start.whitening, point[0], point[1:])


def _unit_vector(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)


def _clipped(groups: Groups) -> Groups:
    """Without the far tails."""
    quantiles = np.vstack([np.quantile(group, [0.1, 0.9], axis=1, method="nearest") for group in groups])
    low = quantiles.min(axis=0)
    high = quantiles.max(axis=0)
    reach = np.where(high > low, high - low, np.inf)
    return Groups(*[np.clip(group.T, low - reach, high + reach).T for group in groups])


def _fisher_discriminant(groups: Groups) -> Candidate:
    pooled = np.hstack(groups)
    units = np.array([normalise(feature) for feature in pooled])  # once clipped, one may be too small to square
    events, others = np.hsplit(pooled, [groups.events.shape[1]])
    middle = (events.mean(axis=1) + others.mean(axis=1)) / 2
    covariance = sum((group.T - middle).T @ (group.T - middle) / group.shape[1] for group in (events, others)) / 2

    sds = np.where(np.ptp(pooled, axis=1) > 0, np.sqrt(np.diag(covariance)), np.inf)
    spectrum, axes = np.linalg.eigh(covariance / np.outer(sds, sds))
    varies = spectrum > 1e-10
    whitening = axes[:, varies] / np.sqrt(spectrum[varies]) / sds[:, None]
    direction = _unit_vector((events.mean(axis=1) - others.mean(axis=1)) @ whitening)
    return Candidate(whitening / units[:, None], -middle @ whitening @ direction, direction)
