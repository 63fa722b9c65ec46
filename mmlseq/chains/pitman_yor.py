"""Pitman and Yor's adaptive code, in which the first event of each kind is an escape."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

_CONCENTRATIONS = 2.0 ** np.arange(-4, 16)
_DISCOUNTS = np.arange(10) / 10


@dataclass(frozen=True)
class PitmanYor:
    concentration: float
    discount: float
    nits: float  # for all the events, the two settings included, but not for saying what each new kind is

    @classmethod
    def best_for(cls, rows: np.ndarray, counts: np.ndarray) -> "PitmanYor":
        """One code for several rows. Each kind of event has a row and a count."""
        totals = np.bincount(rows, counts)
        lengths = _escape_nits(np.bincount(rows)) + _total_nits(totals) + _repeat_nits(counts)
        lengths[totals.max() < _CONCENTRATIONS] = math.inf  # or a few events, all different, would count for nothing
        i, j = np.unravel_index(lengths.argmin(), lengths.shape)
        return cls(float(_CONCENTRATIONS[i]), float(_DISCOUNTS[j]), lengths[i, j] + math.log(lengths.size))

    def escape_weight(self, n_kinds: np.ndarray | int) -> np.ndarray | float:
        """The weight of a new kind. One that was seen has its count less the discount."""
        return self.concentration + self.discount * n_kinds


# An event's probability is its weight over the row's total. These three terms add up to (concentrations, discounts).


def _escape_nits(n_kinds: np.ndarray) -> np.ndarray:
    kinds_before = np.arange(n_kinds.max())
    n_rows_with_more = len(n_kinds) - np.bincount(n_kinds).cumsum()[:-1]
    discounted = _DISCOUNTS[:, None] * kinds_before
    return np.array([-np.log(concentration + discounted) @ n_rows_with_more for concentration in _CONCENTRATIONS])


def _total_nits(totals: np.ndarray) -> np.ndarray:
    distinct, times = np.unique(totals, return_counts=True)
    concentrations = _CONCENTRATIONS[:, None, None]
    return (gammaln(concentrations + distinct) - gammaln(concentrations)) @ times


def _repeat_nits(counts: np.ndarray) -> np.ndarray:
    distinct, times = np.unique(counts, return_counts=True)
    discounts = _DISCOUNTS[:, None]
    return (gammaln(1 - discounts) - gammaln(distinct - discounts)) @ times
