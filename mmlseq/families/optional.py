"""What a family may do for itself, and what is done for one that does not.

Each function here calls the family's method of the same name if it has one. A family may also set these flags:

``closed_form = False``   its statistics depend on the parameters, so even one class needs several passes
``can_be_alike = True``   it has ``cost_alike``, for a prior that the classes share and that is fitted to them
``stacked_fields``        attributes that differ only in these are estimated in one call, with arrays in their place
``positive_parameters``   those that cannot be stated as 0 or less
``may_be_zero``           those of them that are never estimated as 0, but may be stated so

One that marks rows as ``irregular`` has ``irregular_log_densities(values, parameters, averaged)``, which gives
(rows, classes), and ``irregular_statistics(values, parameters, memberships)``, which gives (classes, slots).
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.families.inputs import own_values

Default = TypeVar("Default", bound=Callable[..., Any])


def _overridable(default: Default) -> Default:
    @functools.wraps(default)
    def call(family: Any, *arguments: Any) -> Any:
        own = getattr(family, default.__name__, None)
        return default(family, *arguments) if own is None else own(*arguments)

    return cast(Default, call)


# For speed


@_overridable
def stacking_key(family: Any) -> Hashable:
    """Attributes whose families have the same key share their calls."""
    return replace(family, **dict.fromkeys(getattr(family, "stacked_fields", ())))


def stacked(families: Sequence[Any]) -> Any:
    """One family for attributes with the same key, whose arrays have an axis of attributes before their last."""
    first = families[0]
    if hasattr(first, "stacked"):
        return first.stacked(families)
    fields = {name: [getattr(family, name) for family in families] for name in getattr(first, "stacked_fields", ())}
    return replace(first, **{name: None if None in values else np.array(values) for name, values in fields.items()})


# For the search


@_overridable
def coordinates(family: Any, values: Any, random: np.random.Generator) -> np.ndarray:
    """(rows, any) numbers along which the search may try to split a class. NaN is missing."""
    return np.reshape(own_values(values), (len(values), -1))


@_overridable
def overshoots(family: Any, ahead: np.ndarray, now: np.ndarray) -> np.ndarray | bool:
    """Where statistics that were extrapolated from ``now`` have lost over half of a spread, and should not be used.

    The engine itself guards the count, and the scatter of a ``centred`` feature.
    """
    return False


# For classes that have something in common. Arrays are (models, classes, attributes, ...), and ``members`` marks the
# classes that have parameters of their own.


@_overridable
def estimate_alike(family: Any, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The separate estimates, drawn towards each other by the shared prior of ``cost_alike``."""
    return parameters


# For prior knowledge


@_overridable
def estimate_given(
    family: Any, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Parameters and their cost, where the receiver already knows those that are not NaN in ``fixed``."""
    known = ~np.isnan(fixed)
    if np.any(known.any(-1) != known.all(-1)):
        raise InputError(f"freeze all of a class's {type(family).__name__} parameters, or none")
    parameters = family.estimate(statistics)
    return np.where(known, fixed, parameters), family.cost(parameters, statistics, certainty) * ~known.all(-1)


@_overridable
def allowing(family: Any, name: str, values: np.ndarray) -> Any:
    """The family, ready to compute with these stated or frozen values of a parameter. Refuses impossible ones."""
    check_sign(family, name, values)
    return family


def check_sign(family: Any, name: str, values: np.ndarray) -> None:
    if name in getattr(family, "may_be_zero", ()):
        if np.any(values < 0):
            raise InputError(f"{name} cannot be negative")
    elif name in getattr(family, "positive_parameters", ()) and np.any(values <= 0):
        raise InputError(f"{name} must be positive")


@_overridable
def forbidding(family: Any, parameters: np.ndarray) -> np.ndarray:
    """Marks the parameters that make some value impossible. A stated model keeps them when it is refitted."""
    return np.zeros(parameters.shape, bool)


# For groups of columns


@_overridable
def check_columns(family: Any, columns: tuple[Hashable, ...]) -> None:
    """Refuse a group of columns that the family cannot describe."""
    if len(columns) != 1:
        raise InputError(f"{type(family).__name__} describes one column, not the group {columns!r}")


@_overridable
def conditional_means(family: Any, values: Any, parameters: np.ndarray, column: int) -> np.ndarray | None:
    """(rows, classes) means of a group's missing ``column`` given the rest; None to use its marginal's instead.

    An angle's mean is that of its point on the unit circle, as a complex number.
    """
    return None


# For display


@_overridable
def describe(family: Any, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
    """Headed columns for the class table. A family's ``moments`` are a mean and an sd in the user's unit."""
    shown = family.moments(parameters) if hasattr(family, "moments") else {}
    return {f"{columns[0]} {name}": values for name, values in (shown | family.named(parameters)).items()}
