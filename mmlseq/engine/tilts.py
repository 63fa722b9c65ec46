"""How far covariates tilt the starts and the transitions: the estimates, and what they cost to state.

The dynamics hold the probabilities that the rows show on the whole. A tilt's intercept leads from those to the ones at
the covariates' means, so whatever works on a chain without covariates works on this one too.

Arrays are (models, classes left, classes entered, ...). The starts have one row of classes left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmlseq.engine.batch import Batch
from mmlseq.engine.drivers import FURTHEST, Drivers
from mmlseq.families.regression.least_squares import outer, symmetric, times
from mmlseq.families.terms import Term
from mmlseq.kernels.tilts import MOST_TILT

SLOPE_SCALE = 1.0  # of a slope's Cauchy prior, in logits for an sd of the term
_LOGIT_RANGE = 10.0  # that the prior on a probability covers, about
_FEW_EVENTS = 1e-9


@dataclass(frozen=True, eq=False)
class ByCell(Batch):
    """An array for the transitions and one for the starts. Its last axis is empty if no covariate acts there."""

    transitions: np.ndarray
    starts: np.ndarray

    def with_classes(self, classes: np.ndarray) -> "ByCell":
        return ByCell(self.transitions[:, classes][:, :, classes], self.starts[:, :, classes])

    def __add__(self, other: "ByCell") -> "ByCell":
        return ByCell(self.transitions + other.transitions, self.starts + other.starts)

    def merge(self, host: int, gone: int) -> None:
        """Add one class's sums to another's, in place."""
        self.transitions[:, host] += self.transitions[:, gone]
        for sums in self.arrays():
            sums[:, :, host] += sums[:, :, gone]


class CellSums(NamedTuple):
    """Each adds up over rows, and over classes that merge. Those of a pass's parameters are times ``expected``."""

    expected: np.ndarray  # (..., 1): the events that the covariates led one to expect
    untilted: np.ndarray  # (..., 1): and those that the dynamics alone did
    used: np.ndarray  # (..., 1 + terms): the intercept and slopes of the pass
    scores: np.ndarray  # (..., 1 + terms)
    information: np.ndarray  # (..., pairs)

    @classmethod
    def of(cls, array: np.ndarray, n_terms: int) -> "CellSums":
        end = 3 + n_terms
        return cls(
            array[..., :1], array[..., 1:2], array[..., 2:end], array[..., end : 2 * end - 2], array[..., 2 * end - 2 :]
        )


def width_of(terms: Sequence[Term]) -> int:
    return len(terms) + bool(terms)


def no_tilts(drivers: Drivers, n_models: int, n: int) -> ByCell:
    transitions = np.zeros((n_models, n, n, width_of(drivers.transitions)))
    return ByCell(transitions, np.zeros((n_models, 1, n, width_of(drivers.starts))))


def tilted(chances: np.ndarray, slopes: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(rows, left, entered) probabilities, from one model's (left, entered) ones and (rows, terms) values."""
    logits = np.repeat(slopes[None, ..., 0], len(terms), axis=0)
    for at in range(terms.shape[1]):
        logits += terms[:, at, None, None] * slopes[..., at + 1]
    weights = chances * np.exp(np.clip(logits, -MOST_TILT, MOST_TILT))
    return weights / weights.sum(-1, keepdims=True)


def cell_sums(
    chances: np.ndarray, tilts: np.ndarray, events: np.ndarray, scores: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """From the kernel's sums by class, and the dynamics' probabilities and the tilts that it used."""
    expected = np.maximum(events - scores[..., 0], 0)[..., None]
    untilted = (events.sum(-1, keepdims=True) * chances)[..., None]
    return np.concatenate([expected, untilted, expected * tilts, scores, information], axis=-1)


def ahead(now: ByCell, before: ByCell, momentum: np.ndarray, drivers: Drivers) -> ByCell:
    """Carry on in the direction that the sums are moving, apart from the information and cells that are emptying."""
    arrays = []
    for own, earlier, terms in zip(now.arrays(), before.arrays(), (drivers.transitions, drivers.starts), strict=True):
        change = momentum[:, None, None, None] * (own - earlier)
        CellSums.of(change, len(terms)).information[:] = 0
        arrays.append(own + change * (change[..., :2] > -own[..., :2] / 2).all(-1, keepdims=True))
    return ByCell(*arrays)


def estimate_tilts(
    drivers: Drivers,
    sums: ByCell | None,
    certainties: np.ndarray,
    with_intercepts: bool,
    kept: ByCell | None = None,
) -> tuple[ByCell, np.ndarray]:
    """The tilts that these sums call for, and each model's nits for them or for the ``kept`` ones.

    An intercept takes the place of a probability of the dynamics, unless those are tied together or fixed. Then it must
    be paid for, ``with_intercepts``.
    """
    tilts = no_tilts(drivers, *certainties.shape) if kept is None else kept
    nits = np.zeros(len(certainties))
    if sums is None:
        return tilts, nits
    for place, cells in _cells(drivers, sums, certainties):
        own = getattr(tilts, place)
        if kept is None:
            own[:] = cells.estimate()
        nits += cells.cost(own[..., 1:], list(range(len(cells.terms)))) + with_intercepts * cells.intercept_cost()
    return tilts, nits


def subset_savings(drivers: Drivers, subset: Drivers, sums: ByCell, certainties: np.ndarray) -> float:
    """The nits that some of the terms should save, less their cost, by one model's sums for them all."""
    nits = 0.0
    for place, cells in _cells(drivers, sums, certainties):
        keys = [term.key for term in cells.terms]
        nits += cells.saving([keys.index(term.key) for term in getattr(subset, place)])
    return nits


def _cells(drivers: Drivers, sums: ByCell, certainties: np.ndarray) -> Iterator[tuple[str, "_Cells"]]:
    """Staying is the transitions' reference. The starts have none, so that one class's worth of slopes is spare."""
    n = certainties.shape[1]
    if drivers.transitions:
        both = outer(certainties, certainties)
        yield "transitions", _Cells(drivers.transitions, sums.transitions, both, 1 - np.eye(n))
    if drivers.starts:
        yield "starts", _Cells(drivers.starts, sums.starts, certainties[:, None], np.full((1, n), 1 - 1 / n))


class _Cells:
    """Each cell's logistic regression, with its terms centred where its information lies."""

    def __init__(self, terms: Sequence[Term], array: np.ndarray, certainty: np.ndarray, free_share: np.ndarray) -> None:
        self.terms = terms
        self.sums = sums = CellSums.of(array, len(terms))
        self.certainty = certainty
        self.free_share = free_share
        matrix = symmetric(sums.information)
        self.weight = np.maximum(matrix[..., 0, :1], 0) + _FEW_EVENTS
        self.centres = matrix[..., 0, 1:] / self.weight
        self.scatter = matrix[..., 1:, 1:] - outer(self.centres, matrix[..., 0, 1:])
        self.used = sums.used / (sums.expected + _FEW_EVENTS)
        self.scores = sums.scores[..., 1:] - self.centres * sums.scores[..., :1]

    def estimate(self) -> np.ndarray:
        """One step of Newton's method."""
        sums = self.sums
        used = self.used
        untilted = self.free_share == 0
        slopes = used[..., 1:]
        ridge = 2 / (SLOPE_SCALE**2 + slopes**2)  # the normal prior that pulls as hard as the Cauchy one does here
        pull = self.scores - ridge * slopes
        step = np.linalg.solve(self.scatter + ridge[..., None] * np.eye(len(self.terms)), pull[..., None])[..., 0]
        step /= np.maximum(np.sqrt(np.vecdot(step, step)), 1)[..., None]  # a long step overshoots where events are rare
        # The dynamics will be re-estimated to the events seen. What is kept is the gap from them to the centre's logit.
        gaps = np.log((sums.untilted + _FEW_EVENTS) / (sums.expected + _FEW_EVENTS))[..., 0]
        intercepts = used[..., 0] * ~untilted + gaps - np.vecdot(step, self.centres) * ~untilted
        reference = (intercepts * untilted).sum(-1, keepdims=True) if untilted.any() else 0.0
        return np.concatenate([(intercepts - reference)[..., None], slopes + step], axis=-1) * ~untilted[..., None]

    def _information(self, chosen: list[int]) -> np.ndarray:
        return self.scatter[..., chosen, :][..., chosen] * self.certainty[..., None, None]

    def saving(self, chosen: list[int]) -> float:
        """To second order, and from no slopes at all."""
        if not chosen:
            return 0.0
        pull = (self.scores + times(self.scatter, self.used[..., 1:]) * self.certainty[..., None])[..., chosen]
        curvature = self._information(chosen) + np.eye(len(chosen)) / SLOPE_SCALE**2
        slopes = np.linalg.solve(curvature, pull[..., None])[..., 0]
        return float((np.vecdot(slopes, pull) / 2 * (self.free_share > 0)).sum() - self.cost(slopes, chosen)[0])

    def cost(self, slopes: np.ndarray, chosen: list[int]) -> np.ndarray:
        """Each model's nits, in the form that is never negative and is next to nothing for a cell with no events."""
        terms = [self.terms[at] for at in chosen]
        widths = np.pi * SLOPE_SCALE * (1 + (slopes / SLOPE_SCALE) ** 2) / 12**0.5
        cells = self._information(chosen) * outer(widths, widths) + np.eye(len(terms))
        unstated = np.linalg.inv(cells).diagonal(0, -2, -1).sum(-1)
        nits = 0.5 * (np.maximum(np.linalg.slogdet(cells)[1], 0) + len(terms) - unstated)
        # The slopes widen the range in which the logit at the covariates' means may lie.
        ranges = np.array([[min(term.range / term.spread, 2 * FURTHEST) for term in terms]])
        nits += np.log1p(times(ranges, np.abs(slopes))[..., 0] / _LOGIT_RANGE)
        return (nits * self.free_share).sum((1, 2))

    def intercept_cost(self) -> np.ndarray:
        cells = self.weight[..., 0] * self.certainty * _LOGIT_RANGE**2 / 12
        return (0.5 * (np.log1p(cells) + cells / (1 + cells)) * self.free_share).sum((1, 2))


def in_own_units(tilts: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """The intercept where every term is 0, and the slopes for a unit of each."""
    slopes = tilts[..., 1:] / [term.spread for term in terms]
    intercepts = tilts[..., :1] - (slopes @ [term.middle for term in terms])[..., None]
    return np.concatenate([intercepts, slopes], axis=-1)


def with_terms(tilts: ByCell, old: Drivers, new: Drivers) -> ByCell:
    """The same tilts, with slopes of 0 for terms that are new."""
    carried = no_tilts(new, *tilts.transitions.shape[:2])
    for place in vars(carried):
        before = {term.key: at for at, term in enumerate(getattr(old, place), 1)}
        common = [(at, before[term.key]) for at, term in enumerate(getattr(new, place), 1) if term.key in before]
        for at, was in [(0, 0), *common] if common else ():
            getattr(carried, place)[..., at] = getattr(tilts, place)[..., was]
    return carried


def rescaled(tilts: ByCell, old: Drivers, new: Drivers) -> ByCell:
    """The same tilts for the same terms, measured from other means and in other sds."""
    arrays = []
    for array, before, after in zip(
        tilts.arrays(), (old.transitions, old.starts), (new.transitions, new.starts), strict=True
    ):
        own = in_own_units(array, before)
        own[..., :1] += (own[..., 1:] @ [term.middle for term in after])[..., None]
        own[..., 1:] *= [term.spread for term in after]
        arrays.append(own)
    return ByCell(*arrays)
