"""A model's state from parameters that a user, or a saved file, states."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_ATTRIBUTES, MAX_CLASSES, refuse_above
from mmlseq.engine.constraints import Constraints
from mmlseq.engine.dynamics import Dynamics, Independent, Markov
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.layout import Layout
from mmlseq.families import Family, optional
from mmlseq.families.broad import has_broad
from mmlseq.families.categorical import distributions
from mmlseq.families.regression import computing
from mmlseq.kernels.stationary import stationary
from mmlseq.model.known import checked_names, constraints_of_zeros, position
from mmlseq.model.state import State


def check_attributes(attributes: Any) -> None:
    if not isinstance(attributes, Mapping):
        raise InputError(
            'attributes must map column names to families, as in {"x": Gaussian()}; give run lengths as lengths='
        )
    if not attributes:
        raise InputError("there are no attributes to model")
    refuse_above(MAX_ATTRIBUTES, len(attributes), "attributes")
    seen: set[Hashable] = set()
    for name, family in attributes.items():
        if family is not None and not isinstance(family, Family):
            raise InputError(f"attribute {name!r} needs a family, such as Gaussian() with its brackets, not {family!r}")
        if family is not None:
            optional.check_columns(family, columns_of(name))
        for column in columns_of(name):
            if column in seen:
                raise InputError(f"column {column!r} is in more than one attribute")
            seen.add(column)


def stated(
    attributes: Mapping[Hashable, Family],
    parameters: Mapping[Hashable, Mapping[str, ArrayLike]],
    transitions: ArrayLike | None,
    initial: ArrayLike | None,
    sequence: Hashable | None,
    outlier_rate: float | None = None,
) -> State:
    check_attributes(attributes)
    if set(parameters) != set(attributes):
        raise InputError("parameters must have one entry for each attribute")
    families = {}
    arrays = {}
    for name, family in attributes.items():
        try:
            family, arrays[name] = computing(family).stated(parameters[name], columns_of(name))
            families[name] = getattr(family, "declared", family)
        except (ValueError, TypeError) as error:
            raise InputError(f"attribute {name!r}: {error}") from error
    if outlier_rate is not None and not 0 <= outlier_rate < 1:
        raise InputError(f"the rate of outliers must be at least 0, and below 1, not {outlier_rate!r}")
    layout = Layout(families, outlying_rows=outlier_rate is not None)
    for name, family in families.items():
        if (layout.outlying_rows or getattr(family, "outliers", False)) and not has_broad(family):
            raise InputError(f"outliers of {name!r} need its range; take its family from a fitted model's attributes")
    n = len(next(iter(arrays.values())))
    refuse_above(MAX_CLASSES, n, "classes")
    if any(len(array) != n for array in arrays.values()):
        raise InputError("every attribute must have parameters for the same number of classes")
    dynamics, abundances = _dynamics(n, transitions, initial)
    if layout.class_lags and not dynamics.order:
        raise InputError("a level that switches needs transitions, since a row then depends on earlier rows' classes")
    hypothesis = Hypotheses(
        np.concatenate([arrays[attribute.name] for attribute in layout.attributes], axis=1)[None],
        np.ones((1, n, len(families)), bool),
        dynamics,
        np.zeros((1, n), np.int64),
        None if outlier_rate is None else np.array([outlier_rate], float),
    )
    constraints = constraints_of_zeros(layout, hypothesis)
    if not (constraints.fixes_parameters or constraints.fixes_chain):
        return State(layout, hypothesis, abundances, Constraints.none(layout.n_parameters), sequence)
    return State(layout, replace(hypothesis, rule_numbers=np.arange(n)[None]), abundances, constraints, sequence)


def _dynamics(n: int, transitions: ArrayLike | None, initial: ArrayLike | None) -> tuple[Dynamics, np.ndarray]:
    """And the abundances of the classes in a long sequence."""
    chain = None if transitions is None else distributions(transitions, 2, "transitions")[None]
    start = None if initial is None else distributions(initial, 1, "initial")[None]
    if (chain is not None and chain.shape != (1, n, n)) or (start is not None and start.shape != (1, n)):
        shapes = f"transitions must be {n} by {n} and initial of length {n}"
        raise InputError(f"{shapes}, since the parameters have {n} classes")
    if chain is None:
        abundances = np.full((1, n), 1 / n) if start is None else start
        return Independent(abundances), abundances[0]
    abundances = stationary(chain)
    if start is None and abundances.min() < 1e-25:
        left = abundances.argmin()
        raise InputError(f"give initial=, since the chain leaves class {left} for good, and so would never start there")
    tied = start is None or np.allclose(start, abundances, rtol=1e-9, atol=0)
    return Markov(abundances if start is None else start, chain, np.array([tied])), abundances[0]


def renamed(state: State, names: Any) -> State:
    """``names`` has one for each class, or maps some old names to new."""
    if isinstance(names, Mapping):
        changes = {position(old, state.classes, "class"): new for old, new in names.items()}
        names = [changes.get(k, old) for k, old in enumerate(state.classes)]
    if len(checked := checked_names(names)) != state.hypothesis.n_classes:
        raise InputError(f"there are {state.hypothesis.n_classes} classes, but {len(checked)} names")
    return replace(state, names=checked)
