"""Where a regression's parameters and statistics lie, and what is fixed about each of its terms.

Attributes with the same family share their calls, so each has room for more terms than it may use. The hidden factor
takes the last place. An array of settings has an axis of attributes, if there are several, before its last.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlseq.base import regression as place
from mmlseq.families.dependent import FACTOR_LABEL, Dependent
from mmlseq.families.optional import stacked, stacking_key
from mmlseq.families.regression.least_squares import Moments
from mmlseq.families.regression.links import link_of
from mmlseq.families.terms import MOST_TERMS, Term

_ROOMS = (3, 7, 15, 31, MOST_TERMS)
SLOPE_SCALE = 0.5  # of a slope's Cauchy prior, in sds of the response for an sd of the term

# Once they are settled, some of the kernel's sums stand for other things. Each is still a sum over the rows.
OFFSET, DISPERSION, SHAPE, LEVEL_WEIGHT = place.LOG_DENSITY, place.DEVIANCE, place.SHAPE_SCORE, place.FACTOR_DOUBT


class Parameters(NamedTuple):
    own: np.ndarray  # the family's, where every term is at its centre
    overall: np.ndarray  # the family's for all of the class's rows, whatever their inputs; only ever shown
    rates: np.ndarray  # (..., 2): of outliers, and of held values
    centres: np.ndarray  # (..., room + 1): each term's mean in the class, which stands in for it where it is unknown
    spreads: np.ndarray  # (..., room + 1): and its sd
    slopes: np.ndarray  # (..., predictors, room + 1)

    def joined(self) -> np.ndarray:
        flat = self.slopes.reshape(*self.slopes.shape[:-2], -1)
        return np.concatenate([*self[:-1], flat], axis=-1)


class Statistics(NamedTuple):
    counts: np.ndarray  # (..., 2): of values that are present and not 0, and of zeros that have a probability
    sums: np.ndarray  # (..., N_FIXED_SUMS)
    unknown: np.ndarray  # (..., room): the rows at which each term is unknown
    products: np.ndarray  # (..., predictors, entries): `Moments`, once settled
    slopes: np.ndarray  # (..., predictors, room + 1): those that the pass used, times the count

    @property
    def n(self) -> np.ndarray:
        """Of ordinary values."""
        return np.maximum(self.sums[..., place.ORDINARY], 0)

    @property
    def moments(self) -> Moments:
        return Moments.unpacked(self.products)

    def joined(self) -> np.ndarray:
        flat = [each.reshape(*each.shape[:-2], -1) for each in (self.products, self.slopes)]
        return np.concatenate([self.counts, self.sums, self.unknown, *flat], axis=-1)


class Shape:
    """``members`` are the attributes' families as users see them. A lone one is not ``together`` with others."""

    def __init__(self, members: Sequence[Dependent], together: bool) -> None:
        self.members = members
        self._together = together
        self.declared: Any = members[0]
        self.terms: tuple[Term, ...] = self.declared.all_terms()
        self.room = next(room for room in _ROOMS if room >= len(self.terms))
        bases = [_without_steps(member.plain()) for member in members]
        self.base: Any = stacked(bases) if together else self.declared.plain()
        self.link = link_of(self.base)
        self.n_predictors = self.link.n_predictors
        self.zeros = bool(getattr(self.base, "zeros", False))
        self.class_lags = self.declared.lags if self.declared.switching == "level" else 0
        self.key = stacking_key(bases[0]), self.room, self.class_lags
        self._n_products = place.n_products(self.room + 1)
        self.n_parameters = 2 * self.base.n_parameters + 2 + (2 + self.n_predictors) * (self.room + 1)
        self.n_slots = 2 + place.N_FIXED_SUMS + self.room + self.n_predictors * (self._n_products + self.room + 1)

    def parameters(self, array: np.ndarray) -> Parameters:
        """Views of its parts."""
        width = self.base.n_parameters
        first = 2 * width + 2
        by_term = array[..., first:].reshape(*array.shape[:-1], -1, self.room + 1)
        own = array[..., :width]
        overall = array[..., width : 2 * width]
        return Parameters(
            own, overall, array[..., first - 2 : first], by_term[..., 0, :], by_term[..., 1, :], by_term[..., 2:, :]
        )

    def statistics(self, array: np.ndarray) -> Statistics:
        sums = 2 + place.N_FIXED_SUMS
        first = sums + self.room
        end = first + self.n_predictors * self._n_products
        by_predictor = *array.shape[:-1], self.n_predictors, -1
        products = array[..., first:end].reshape(by_predictor)
        return Statistics(
            array[..., :2], array[..., 2:sums], array[..., sums:first], products, array[..., end:].reshape(by_predictor)
        )

    def _by_member(self, values: list[Any]) -> np.ndarray:
        return np.array(values if self._together else values[0])

    def _by_term(self, of_term: Any, of_factor: Any, unused: Any) -> np.ndarray:
        rows = []
        for member in self.members:
            own = [of_term(member, term) for term in member.all_terms()]
            rows.append([*own, *[unused] * (self.room - len(own)), of_factor(member) if member.factor else unused])
        return self._by_member(rows)

    @cached_property
    def used(self) -> np.ndarray:
        return self._by_term(lambda _, term: True, lambda _: True, False)

    @cached_property
    def shared(self) -> np.ndarray:
        return self._by_term(lambda _, term: term.shared, lambda member: member.shares(FACTOR_LABEL), False)

    @cached_property
    def wraps(self) -> np.ndarray:
        return self._by_term(lambda _, term: term.form == "angle", lambda _: False, False)

    @cached_property
    def lagged(self) -> np.ndarray:
        """Marks the attribute's own earlier values."""
        return self._by_term(lambda _, term: term.column is None, lambda _: False, False)

    @cached_property
    def slope_scales(self) -> np.ndarray:
        spreads = self._by_term(lambda member, term: member.spread / term.spread, lambda member: member.spread, 1.0)
        return SLOPE_SCALE * spreads

    @cached_property
    def middles(self) -> np.ndarray:
        return self._by_term(lambda _, term: term.middle, lambda _: 0.0, 0.0)

    @cached_property
    def spreads(self) -> np.ndarray:
        return self._by_term(lambda _, term: term.spread, lambda _: 1.0, 0.0)

    @cached_property
    def ranges(self) -> np.ndarray:
        return self._by_term(lambda _, term: term.range, lambda _: 0.0, 0.0)

    @cached_property
    def response_middles(self) -> np.ndarray:
        return self._by_member([member.middle for member in self.members])

    @cached_property
    def response_spreads(self) -> np.ndarray:
        return self._by_member([member.spread for member in self.members])

    @cached_property
    def exceptions(self) -> np.ndarray:
        """Whether there may be outliers, and held values."""
        return self._by_member([[member.outliers, member.held] for member in self.members])

    # The same, with an axis for the predictors

    @cached_property
    def own_slopes(self) -> np.ndarray:
        return (self.used & ~self.shared)[..., None, :]

    @cached_property
    def shared_slopes(self) -> np.ndarray:
        return self.shared[..., None, :]

    @cached_property
    def scales(self) -> np.ndarray:
        return self.slope_scales[..., None, :]

    def unit(self, dispersion: np.ndarray) -> np.ndarray:
        """What a deviance is measured in."""
        return dispersion if self.link.scaled else np.ones_like(dispersion)

    def gaps(self, gaps: np.ndarray) -> np.ndarray:
        """Differences between the means of the terms and the response, of which those of angles go the short way."""
        gaps[..., -1] = self.link.gaps(gaps[..., -1])
        if self.wraps.any():
            turns = np.round(gaps[..., :-1] / (2 * np.pi))
            gaps[..., :-1] -= 2 * np.pi * turns * self.wraps[..., None, :]
        return gaps


def _without_steps(base: Any) -> Any:
    """Only the reading of rows needs them."""
    return replace(base, wide_steps=None) if hasattr(base, "wide_steps") else base
