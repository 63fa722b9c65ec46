"""What the engine needs to know about a family of distributions."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY
from mmlseq.base.errors import InputError
from mmlseq.base.sparse import SparseRows
from mmlseq.families.columns import Survey, doubles, in_range, numbers


class Features(NamedTuple):
    """Rows as the kernel sees them. A row's log density is its features times a class's coefficients.

    Coefficients and statistics have one slot for each feature, in this order:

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
    NaN in ``linear``. ``sparse`` takes the place of ``symbols``, in one attribute of a fit at most.
    ``irregular`` marks rows that do not fit this mould, for which the family computes densities and statistics itself.
    """

    present: np.ndarray
    centred: np.ndarray | None = None
    linear: tuple[np.ndarray, ...] = ()
    symbols: np.ndarray | None = None
    irregular: np.ndarray | None = None
    angles: tuple[np.ndarray, ...] = ()
    sparse: SparseRows | None = None


@dataclass(frozen=True)
class Family(ABC):
    """A frozen dataclass whose fields are its settings and its prior, all of which can be written as JSON.

    Parameters, statistics and coefficients lie along the last axis of an array, and methods broadcast over the others.
    Parameters are in the user's units.
    """

    parameter_names: ClassVar[tuple[str, ...]]
    positive_parameters: ClassVar[tuple[str, ...]] = ()
    may_be_zero: ClassVar[tuple[str, ...]] = ()  # those of them that are never estimated as 0, but may be stated so
    numeric: ClassVar[bool] = True
    circular: ClassVar[bool] = False
    discrete: ClassVar[bool] = False  # whether ``marginals`` have a pmf rather than a pdf
    has_centred: ClassVar[bool] = False
    # False if statistics depend on the parameters, so that even one class needs several passes.
    closed_form: ClassVar[bool] = True
    # True if the classes may share a prior that is fitted to them; see ``estimate_alike``.
    can_be_alike: ClassVar[bool] = False
    # Attributes that differ only in these fields are estimated in one call, with the fields replaced by arrays.
    stacked_fields: ClassVar[tuple[str, ...]] = ()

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
    def n_free_parameters(self) -> int:
        """How many of those count towards AIC and BIC."""
        return self.n_parameters

    @property
    @abstractmethod
    def n_slots(self) -> int:
        """The number of statistics."""

    # From a table to values

    def check_columns(self, columns: tuple[Hashable, ...]) -> None:
        """Refuse a group of columns that the family cannot describe."""
        if len(columns) != 1:
            raise InputError(f"{type(self).__name__} describes one column, not the group {columns!r}")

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

    def read_array(self, column: np.ndarray) -> Any:
        """The same from an array of numbers, without the cost of a Series. None leaves it to ``read``."""
        return values if type(self).read is Family.read and in_range(values := doubles(column)) else None

    @abstractmethod
    def features(self, values: Any) -> Features:
        """What the kernel multiplies by `coefficients`, and sums into statistics."""

    def log_constant(self, values: Any, coded: bool) -> np.ndarray | float:
        """The part of each row's log density that is the same in every class; 0 where the value is missing."""
        return 0.0

    def coordinates(self, values: Any, random: np.random.Generator) -> np.ndarray:
        """(rows, any) numbers along which the search may try to split a class. NaN is missing."""
        return np.reshape(values, (len(values), -1))

    # Between statistics and parameters

    @abstractmethod
    def coefficients(self, parameters: np.ndarray, coded: bool) -> np.ndarray:
        """With ``coded``, the log density is averaged over the step in which values were recorded."""

    @abstractmethod
    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        """The parameters that give the shortest message. They must be valid even if every statistic is 0."""

    @abstractmethod
    def cost(self, parameters: np.ndarray, statistics: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Nits to state the parameters. Classes overlap, so each member carries only ``share`` of its information."""

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Parameters and their cost, where the receiver already knows those that are not NaN in ``fixed``.

        A family that can estimate some parameters given others overrides this.
        """
        known = ~np.isnan(fixed)
        if np.any(known.any(-1) != known.all(-1)):
            raise InputError(f"freeze all of a class's {type(self).__name__} parameters, or none")
        parameters = self.estimate(statistics)
        return np.where(known, fixed, parameters), self.cost(parameters, statistics, share) * ~known.all(-1)

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """Nits for the rows behind ``statistics`` under ``parameters``, leaving out ``log_constant``."""
        coefficients = self.coefficients(parameters, coded=True)
        terms = np.where(coefficients > -np.inf, coefficients, 0) * statistics  # what is forbidden has no members
        if self.has_centred:
            terms[..., 1] = coefficients[..., 2] * statistics[..., 0] * (statistics[..., 1] - coefficients[..., 1]) ** 2
        return -terms.sum(-1)

    def pool(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The statistics of two sets of rows taken together."""
        pooled = first + second
        if self.has_centred:
            gap, weight = second[..., 1] - first[..., 1], second[..., 0] / (pooled[..., 0] + TINY)
            pooled[..., 1] = np.where(weight < 0.5, first[..., 1] + weight * gap, second[..., 1] - (1 - weight) * gap)
            pooled[..., 2] += first[..., 0] * weight * gap**2
        return pooled

    # Only for families that ``can_be_alike``. Arrays are (models, classes, attributes, ...), and ``members`` marks the
    # classes that have parameters of their own. The message uses this prior wherever it is the shorter.

    def estimate_alike(self, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
        """The separate estimates, drawn towards each other if the shared prior is narrow enough to matter."""
        return parameters

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, share: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        """(models, attributes) nits to state the shared prior, and then all the members' parameters."""
        raise NotImplementedError

    def overshoots(self, ahead: np.ndarray, now: np.ndarray) -> np.ndarray | bool:
        """Where statistics that were extrapolated from ``now`` have lost over half of a spread, and should not be used.

        The engine itself guards the count, and the scatter of a ``centred`` feature.
        """
        return False

    # Only for families with irregular rows. Parameters are (classes, parameters), and memberships (rows, classes).

    def irregular_log_densities(self, values: Any, parameters: np.ndarray, coded: bool) -> np.ndarray:
        """Each class's log density of the rows that the kernel cannot compute."""
        raise NotImplementedError

    def irregular_statistics(self, values: Any, parameters: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        """Each class's statistics of those rows."""
        raise NotImplementedError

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

    def conditional_means(self, values: Any, parameters: np.ndarray, column: int) -> np.ndarray | None:
        """(rows, classes) means of a group's missing ``column`` given the rest; None to use its marginal's instead.

        An angle's mean is that of its point on the unit circle, as a complex number.
        """
        return None

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """(classes, parameters) as the user sees them."""
        return {name: parameters[:, i] for i, name in enumerate(self.parameter_names)}

    def describe(self, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
        """Headed columns for the class table."""
        return {f"{columns[0]} {name}": values for name, values in self.named(parameters).items()}

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        """The inverse of ``named``, with checks. Also returns the family, with whatever the parameters imply."""
        self.check_names(named)
        parameters = np.stack(np.broadcast_arrays(*[np.asarray(named[n], float) for n in self.parameter_names]), -1)
        if parameters.ndim != 2 or not np.isfinite(parameters).all():
            raise InputError("each parameter must be a list with one finite number for each class")
        family = self
        for name, values in zip(self.parameter_names, parameters.T, strict=True):
            family = family.allowing(name, values)
        return family, parameters

    def allowing(self, name: str, values: np.ndarray) -> Self:
        """The family, ready to compute with these stated or frozen values of a parameter. Refuses impossible ones."""
        if name in self.may_be_zero and np.any(values < 0):
            raise InputError(f"{name} cannot be negative")
        if name in self.positive_parameters and name not in self.may_be_zero and np.any(values <= 0):
            raise InputError(f"{name} must be positive")
        return self

    def forbidding(self, parameters: np.ndarray) -> np.ndarray:
        """Marks the parameters that make some value impossible. A stated model keeps them when it is refitted."""
        return np.zeros(parameters.shape, bool)

    def check_names(self, named: Mapping[str, ArrayLike]) -> None:
        """Refuse stated parameters whose names are not the family's."""
        if set(named) != set(self.parameter_names):
            raise InputError(f"{type(self).__name__} has the parameters {', '.join(self.parameter_names)}")


def side_by_side(*columns: ArrayLike) -> np.ndarray:
    """Stack along a new last axis, with the first column's shape. On small arrays it is much quicker than NumPy's."""
    stacked = np.empty(np.asarray(columns[0]).shape + (len(columns),))
    for i, column in enumerate(columns):
        stacked[..., i] = column
    return stacked
