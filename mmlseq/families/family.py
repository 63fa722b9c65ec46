"""What the engine needs to know about a family of distributions. ``optional`` has what a family may add to this."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY
from mmlseq.base.errors import InputError
from mmlseq.base.regression import RegressionRows
from mmlseq.base.sparse import SparseRows
from mmlseq.families import optional
from mmlseq.families.columns import Survey, numbers
from mmlseq.families.inputs import Input


class Features(NamedTuple):
    """Rows as the kernel sees them. A row's log density is its features times a class's coefficients.

    Coefficients and statistics have one place, or *slot*, for each feature, in this order:

    ===========  ====================================  ==========================================
    feature      coefficients                          statistics
    ===========  ====================================  ==========================================
    ``present``  the constant term                     the count
    ``centred``  a centre c, and q in q (x - c)²       the mean, and the squared deviations' sum
    ``angles``   two weights for each                  the sums of each one's cosine and sine
    ``linear``   a weight for each                     the sum of each
    ``symbols``  a log probability for each level      the count of each level
    ``sparse``   a weight for each of its columns      the sum of each column
    ===========  ====================================  ==========================================

    The kernel ignores ``centred``, ``angles`` (which are in radians) and ``symbols`` where ``present`` is false, and a
    NaN in ``linear``. ``sparse`` takes the place of ``symbols``, in one attribute of a fit at most. So does
    ``regression``, whose density is no such product, and which the kernel knows by name.
    ``irregular`` marks rows that fit neither mould, for which the family computes densities and statistics itself.
    """

    present: np.ndarray
    centred: np.ndarray | None = None
    linear: tuple[np.ndarray | None, ...] = ()
    symbols: np.ndarray | None = None
    irregular: np.ndarray | None = None
    angles: tuple[np.ndarray, ...] = ()
    sparse: SparseRows | None = None
    regression: RegressionRows | None = None


@dataclass(frozen=True)
class Family(ABC):
    """A frozen dataclass whose fields are its settings and its prior, all of which can be written as JSON.

    A new family gives ``parameter_names``, ``n_slots``, ``features``, ``coefficients``, ``estimate``, ``cost`` and
    ``sample``. Parameters, statistics and coefficients lie along the last axis of an array, and methods broadcast over
    the others. Parameters are in the user's units.
    """

    parameter_names: ClassVar[tuple[str, ...]]
    has_centred: ClassVar[bool] = False

    def __post_init__(self) -> None:
        accuracy = getattr(self, "accuracy", None)
        if accuracy is not None and not np.all(np.isfinite(accuracy) & np.greater(accuracy, 0)):
            raise InputError(f"accuracy must be a positive number, not {accuracy!r}")
        if (wide := getattr(self, "wide_steps", None)) is not None:  # JSON gives lists, which cannot be hashed
            object.__setattr__(self, "wide_steps", tuple((float(value), float(step)) for value, step in wide))

    @property
    def n_parameters(self) -> int:
        """How many numbers describe a class."""
        return len(self.parameter_names)

    @property
    @abstractmethod
    def n_slots(self) -> int:
        """The number of statistics."""

    @property
    def inputs(self) -> tuple[Input, ...]:
        """What a value depends on besides its class: earlier rows, other columns or covariates.

        If there are any, the methods that take ``values`` get a `Given`, and ``sample`` and ``marginals`` get an array
        of the inputs as a last argument.
        """
        return ()

    # From a table to values

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        """What ``adapt`` needs to know about each column. The surveys of a table's parts add up to the whole's."""
        needs_accuracy = getattr(self, "accuracy", 1) is None
        return [Survey.of_numbers(numbers(column), distinct=needs_accuracy) for column in columns]

    def adapt(self, surveys: list[Survey]) -> Self:
        """A copy with the prior, and any setting that the user left out, read off the data."""
        return self

    def read(self, columns: list[pd.Series]) -> Any:
        """The values that the other methods take, indexed by row. Raises CellError for one outside the family."""
        return numbers(columns[0])

    @abstractmethod
    def features(self, values: Any) -> Features:
        """What the kernel multiplies by `coefficients`, and sums into statistics."""

    def log_constant(self, values: Any, averaged: bool) -> np.ndarray | float:
        """The part of each row's log density that is the same in every class; 0 where the value is missing."""
        return 0.0

    # Between statistics and parameters

    @abstractmethod
    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        """With ``averaged``, the log density is averaged over the step in which values were recorded."""

    @abstractmethod
    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        """The parameters that give the shortest message. They must be valid even if every statistic is 0."""

    @abstractmethod
    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """Nits to state the parameters. Classes overlap, so a member carries only ``certainty`` of its information."""

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """Nits for the rows behind ``statistics`` under ``parameters``, leaving out ``log_constant``."""
        coefficients = self.coefficients(parameters, True)
        terms = np.where(coefficients > -np.inf, coefficients, 0) * statistics  # what is forbidden has no members
        if self.has_centred:
            terms[..., 1] = coefficients[..., 2] * statistics[..., 0] * (statistics[..., 1] - coefficients[..., 1]) ** 2
        return -terms.sum(-1)

    def pool(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The statistics of two sets of rows taken together."""
        pooled = first + second
        if self.has_centred:
            gap = second[..., 1] - first[..., 1]
            weight = second[..., 0] / (pooled[..., 0] + TINY)
            pooled[..., 1] = np.where(weight < 0.5, first[..., 1] + weight * gap, second[..., 1] - (1 - weight) * gap)
            pooled[..., 2] += first[..., 0] * weight * gap**2
        return pooled

    # For users

    @abstractmethod
    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[Any]:
        """One array for each column, with a value drawn from each of ``classes``."""

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        """A SciPy-style frozen distribution for each column, in the user's unit; none if the family is not numeric.

        ``parameters`` is (classes, parameters). Each has ``cdf``, ``ppf``, ``mean`` and ``pdf`` (or ``pmf``), with
        classes along the last axis: ``cdf(x[:, None])`` is (values, classes).
        """
        return []

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """(classes, parameters) as the user sees them."""
        return {name: parameters[:, i] for i, name in enumerate(self.parameter_names)}

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        """The inverse of ``named``, with checks. Also returns the family, with whatever the parameters imply."""
        check_names(self, named)
        parameters = np.stack(np.broadcast_arrays(*[np.asarray(named[n], float) for n in self.parameter_names]), -1)
        if parameters.ndim != 2 or not np.isfinite(parameters).all():
            raise InputError("each parameter must be a list with one finite number for each class")
        family = self
        for name, values in zip(self.parameter_names, parameters.T, strict=True):
            family = optional.allowing(family, name, values)
        return family, parameters


def check_names(family: Family, named: Mapping[str, ArrayLike]) -> None:
    """Refuse stated parameters whose names are not the family's."""
    if set(named) != set(family.parameter_names):
        raise InputError(f"{type(family).__name__} has the parameters {', '.join(family.parameter_names)}")


def side_by_side(*columns: ArrayLike) -> np.ndarray:
    """Stack along a new last axis, with the first column's shape.

    A small fit does this tens of thousands of times, and takes a fifth longer with NumPy's own.
    """
    stacked = np.empty(np.asarray(columns[0]).shape + (len(columns),))
    for i, column in enumerate(columns):
        stacked[..., i] = column
    return stacked
