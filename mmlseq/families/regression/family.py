"""The family that computes for any attribute whose values regress on inputs, or have exceptions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base import regression as place
from mmlseq.families import optional
from mmlseq.families.broad import draw_broad, log_broad
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Family, Features
from mmlseq.families.inputs import FACTOR, Given, Input, own_values
from mmlseq.families.regression import costs, estimates, rows, stating
from mmlseq.families.regression.least_squares import diagonal
from mmlseq.families.regression.settling import settle
from mmlseq.families.regression.shape import Shape

# What a column is, and the settings that others ask about, are the declared family's.
_DECLARED = {
    "accuracy",
    "unit",
    "levels",
    "alphabet",
    "discrete",
    "low",
    "high",
    "zeros",
    "wide_steps",
    "factor",
    "held",
}


@dataclass(frozen=True)
class Regression(Family):
    """``members`` are families as users declare them: one, or several that are ``together`` in a stack."""

    members: tuple[Dependent, ...]
    together: bool = False

    closed_form = False

    def __post_init__(self) -> None:
        """The declared families have checked their own settings."""

    def __getattr__(self, name: str) -> Any:
        if name in _DECLARED or name == "on_log_scale":
            return getattr(self.members[0], name)
        raise AttributeError(name)

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.members, self.together)

    @property
    def declared(self) -> Dependent:
        return self.members[0]

    def stacking_key(self) -> Hashable:
        return self.shape.key

    def stacked(self, families: Sequence["Regression"]) -> "Regression":
        return Regression(tuple(family.declared for family in families), together=True)

    @property
    def parameter_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.shape.base.parameter_names

    @property
    def n_parameters(self) -> int:
        return self.shape.n_parameters

    @property
    def n_free_parameters(self) -> int:
        shape = self.shape
        own = getattr(shape.base, "n_free_parameters", shape.base.n_parameters)
        return own + int(shape.own_slopes.sum()) * max(shape.n_predictors - 1, 1) + self.declared.held

    @property
    def n_shared_parameters(self) -> int:
        return int(self.shape.shared.sum()) * max(self.shape.n_predictors - 1, 1) + self.declared.outliers

    @property
    def n_slots(self) -> int:
        return self.shape.n_slots

    @property
    def class_lags(self) -> int:
        return self.shape.class_lags

    @property
    def can_be_alike(self) -> bool:
        return getattr(self.shape.base, "can_be_alike", False)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """The terms'; then a column that is held with it, and the value that may be held; and then the factor."""
        of_terms = [each for term in self.shape.terms for each in term.inputs]
        leader = self.declared.held_with
        of_terms += [] if leader is None else [Input(leader), Input(leader, 1)]
        return (*of_terms, *[Input(lag=1)] * self.declared.held, *[FACTOR] * self.declared.factor)

    # Rows

    def read(self, columns: list[pd.Series]) -> Any:
        return self.declared.read(columns)

    def features(self, values: Any) -> Features:
        regression = rows.regression_rows(self.shape, values)
        zeros = rows.described(self.shape, values) == 0 if self.shape.zeros else None
        return Features(np.asarray(regression.columns[place.PRESENT]), linear=(zeros,), regression=regression)

    def log_constant(self, values: Any, averaged: bool) -> np.ndarray | float:
        own = rows.described(self.shape, values)
        constant = self.shape.base.log_constant(own, averaged) + self.shape.link.log_constant(own)
        for at, each in enumerate(self.inputs):
            if each.take == "offset nits":
                constant = constant - np.nan_to_num(values.inputs[:, at])
        return constant

    def log_broad(self, values: Any) -> np.ndarray:
        return log_broad(self.shape.base, values) - self.shape.link.log_constant(values)

    def coordinates(self, values: Any, random: np.random.Generator) -> np.ndarray:
        """Classes may also differ in how the value stands to its inputs, which shows in what they leave over."""
        own = optional.coordinates(self.shape.base, own_values(values), random)
        if not self.shape.terms or own.shape[1] > 1 or len(own) < 4 * len(self.shape.terms):
            return own
        terms = np.array(rows.term_values(self.shape, values.inputs)[0]).T
        complete = ~np.isnan(own[:, 0] + terms.sum(1))
        if not complete.any():
            return own
        terms = terms - terms[complete].mean(0)
        products = np.einsum("ri,rj->ij", terms[complete], terms[complete])
        slopes = np.linalg.lstsq(products, np.einsum("ri,r->i", terms[complete], own[complete, 0]))[0]
        return np.column_stack([own, own[:, 0] - np.vecdot(terms, slopes)])

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        return rows.coefficients(self.shape, parameters, averaged)

    # Levels that switch

    def after_classes(self, of_states: np.ndarray, of_classes: np.ndarray, earlier: np.ndarray) -> None:
        """Centre each state's own lags on the levels of the classes that the earlier rows had."""
        shape = self.shape
        levels = shape.link.parts(shape.parameters(of_classes).own)[0][..., 0]
        for lag in range(shape.class_lags):
            shape.parameters(of_states).centres[..., lag] = levels[:, earlier[:, lag]]

    def within_visits(self, values: Given, places: np.ndarray) -> tuple["Regression", Given]:
        """For rows that are all of one class, at these places in their visits. Earlier visits' values are unknown."""
        inputs = values.inputs.copy()
        for lag in range(self.shape.class_lags):
            inputs[places <= lag, 2 * lag] = np.nan
        return Regression((replace(self.declared, switching="intercept"),)), Given(values.own, inputs)

    # Between statistics and parameters

    def settle(self, by_state: np.ndarray, parameters: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
        return settle(self.shape, by_state, parameters, earlier)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return estimates.estimate(self.shape, self.shape.statistics(statistics)).joined()

    def estimate_given(self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray) -> tuple[Any, Any]:
        """The free parameters are estimated as if all were, and are paid for in full unless none is free."""
        parameters = np.where(np.isnan(fixed), self.estimate(statistics), fixed)
        any_free = np.isnan(self.shape.parameters(fixed).own).any(-1) | np.isnan(
            self.shape.parameters(fixed).rates
        ).any(-1)
        return parameters, self.cost_alone(parameters, statistics, certainty) * any_free

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return estimates.misfit(self.shape, self.shape.parameters(parameters), self.shape.statistics(statistics))

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        own = self.shape.parameters(parameters)
        sums = self.shape.statistics(statistics)
        plain = self.shape.base.cost(own.own, costs.base_statistics(self.shape, own, sums), certainty)
        return plain + costs.beyond_base(self.shape, own, sums, certainty)

    def cost_alone(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """For a class that shares nothing with any other."""
        alone = parameters[:, None], statistics[:, None], certainty[:, None]
        return self.cost(parameters, statistics, certainty) + self.cost_shared(
            *alone, np.ones(alone[0].shape[:-1], bool)
        )

    def pool(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        one = self.shape.statistics(first).moments
        other = self.shape.statistics(second).moments
        moments = one.pooled(other, self.shape.gaps(other.means - one.means))
        return self.shape.statistics(first + second)._replace(products=moments.packed()).joined()

    def overshoots(self, ahead: np.ndarray, now: np.ndarray) -> np.ndarray:
        shape = self.shape
        later = shape.statistics(ahead)
        present = shape.statistics(now)
        slopes = present.slopes / (present.n[..., None, None] + 1e-300)
        there = later.moments
        here = present.moments
        shrunk = (there.weight < here.weight / 2) | (diagonal(there.scatter) < diagonal(here.scatter) / 2).any(-1)
        if shape.link.scaled:
            shrunk |= there.residual_scatter(slopes) < here.residual_scatter(slopes) / 2
        # An angle's mean may have passed the place where its circle is cut.
        moved = there.means - here.means
        shrunk |= (np.abs(shape.gaps(moved.copy()) - moved) > 1e-9).any(-1) | (np.abs(moved[..., -1]) > 0.5) & (
            not shape.link.exact
        )
        return (
            shrunk.any(-1)
            | (later.n < present.n / 2)
            | (later.sums[..., place.DEVIANCE] < present.sums[..., place.DEVIANCE] / 2)
        )

    # What the classes have in common

    def estimate_shared(self, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
        if not self._shares:
            return parameters
        return estimates.estimate_shared(self.shape, self.shape.statistics(statistics), members).joined()

    def cost_shared(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        if not self._shares:
            return np.zeros(members.shape[:1] + members.shape[2:])
        shape = self.shape
        return costs.shared_cost(shape, shape.parameters(parameters), shape.statistics(statistics), certainty, members)

    @cached_property
    def _shares(self) -> bool:
        return bool(self.shape.shared.any() or self.shape.exceptions[..., 0].any())

    def estimate_alike(self, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
        own = self.shape.parameters(parameters)
        counts = costs.base_statistics(self.shape, own, self.shape.statistics(statistics))
        return own._replace(own=optional.estimate_alike(self.shape.base, own.own, counts, members)).joined()

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        own = self.shape.parameters(parameters)
        sums = self.shape.statistics(statistics)
        plain = self.shape.base.cost_alike(own.own, costs.base_statistics(self.shape, own, sums), certainty, members)
        return plain + (costs.beyond_base(self.shape, own, sums, certainty) * members).sum(1)

    # For users

    def sample(
        self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator, inputs: np.ndarray | None = None
    ) -> list[Any]:
        shape = self.shape
        family, own = rows.at_inputs(shape, parameters[classes], inputs)
        values = family.sample(own, np.arange(len(classes)), random)[0]
        rates = shape.parameters(parameters).rates[classes]
        if self.declared.outliers:
            outlying = (random.random(len(classes)) < rates[:, 0]) & ((values != 0) | (not shape.zeros))
            broad = replace(shape.base, zeros=False) if shape.zeros else shape.base
            values[outlying] = draw_broad(broad, 1, int(outlying.sum()), random)[0]
        if self.declared.held and inputs is not None:
            before = rows.held_values(shape, inputs)
            held = (random.random(len(classes)) < rates[:, 1]) & ~np.isnan(before) & ((values != 0) | (not shape.zeros))
            values[held] = before[held]
        return [values]

    def marginals(self, parameters: np.ndarray, inputs: np.ndarray | None = None) -> list[Any]:
        """Without the inputs that it needs, each class's values as a whole."""
        if self.shape.link.kind == place.SYMBOL:
            return []
        if inputs is None and self.inputs:
            return self.shape.base.marginals(self.shape.parameters(parameters).overall)
        return [rows.marginal(self.shape, parameters, inputs)]

    def probabilities(self, parameters: np.ndarray, inputs: np.ndarray | None = None) -> np.ndarray:
        """Of each symbol."""
        if inputs is None:
            return self.shape.parameters(parameters).overall
        return rows.at_inputs(self.shape, parameters, inputs)[1]

    def overall(self, parameters: np.ndarray) -> np.ndarray:
        """The plain family's parameters for each class's values as a whole."""
        return self.shape.parameters(parameters).overall

    def outlier_rates(self, parameters: np.ndarray) -> np.ndarray:
        """A view of them."""
        return self.shape.parameters(parameters).rates[..., 0]

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        return stating.named(self.shape, parameters)

    def in_full(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        return stating.in_full(self.shape, parameters)

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        parameters, conditional = stating.stated(self.shape, named, columns)
        return replace(self, members=(replace(self.declared, conditional=conditional),)), parameters

    def describe(self, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
        """Each class's level and spread; then what its own rows make of earlier ones, and how many are held."""
        table = optional.describe(self.shape.base, self.overall(parameters), columns)
        if self.shape.link.kind != place.SYMBOL:
            named = self.named(parameters)
            lags = [term.label for term in self.shape.terms if term.column is None]
            table |= {f"{columns[0]} {label}": named[f"slope {label}"] for label in lags[:2]}
            table |= {f"{columns[0]} held": named["held"]} if self.declared.held else {}
        return table
