"""A model's state from parameters that a user, or a saved file, states."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_ATTRIBUTES, MAX_CLASSES, refuse_above
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout, columns_of
from mmlseq.families import Family
from mmlseq.families.categorical import distributions
from mmlseq.kernels.stationary import stationary
from mmlseq.model.known import checked_names, position, rules_of_zeros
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
            family.check_columns(columns_of(name))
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
) -> State:
    check_attributes(attributes)
    if set(parameters) != set(attributes):
        raise InputError("parameters must have one entry for each attribute")
    families, arrays = {}, {}
    for name, family in attributes.items():
        try:
            families[name], arrays[name] = family.stated(parameters[name], columns_of(name))
        except (ValueError, TypeError) as error:
            raise InputError(f"attribute {name!r}: {error}") from error
    layout, n = Layout(families), len(next(iter(arrays.values())))
    refuse_above(MAX_CLASSES, n, "classes")
    chain = None if transitions is None else distributions(transitions, 2, "transitions")[None]
    start = None if initial is None else distributions(initial, 1, "initial")[None]
    if (chain is not None and chain.shape != (1, n, n)) or (start is not None and start.shape != (1, n)):
        raise InputError(
            f"transitions must be {n} by {n} and initial of length {n}, since the parameters have {n} classes"
        )
    if any(len(array) != n for array in arrays.values()):
        raise InputError("every attribute must have parameters for the same number of classes")
    abundances = stationary(chain) if chain is not None else np.full((1, n), 1 / n) if start is None else start
    if start is None and abundances.min() < 1e-25 and chain is not None:
        left = abundances.argmin()
        raise InputError(f"give initial=, since the chain leaves class {left} for good, and so would never start there")
    hypothesis = Hypotheses(
        np.concatenate([arrays[attribute.name] for attribute in layout.attributes], axis=1)[None],
        np.ones((1, n, len(families)), bool),
        abundances if start is None else start,
        chain,
        np.array([chain is not None and (start is None or np.allclose(start, abundances, rtol=1e-9, atol=0))]),
        np.zeros((1, n), np.int64),
    )
    rules = rules_of_zeros(layout, hypothesis)
    if all(np.isnan(fixed).all() for fixed in (rules.parameters, rules.transitions, rules.initial)):
        return State(layout, hypothesis, abundances[0], sequence)
    return State(layout, replace(hypothesis, roles=np.arange(n)[None]), abundances[0], sequence, rules)


def renamed(state: State, names: Any) -> State:
    """``names`` has one for each class, or maps some old names to new."""
    if isinstance(names, Mapping):
        changes = {position(old, state.classes, "class"): new for old, new in names.items()}
        names = [changes.get(k, old) for k, old in enumerate(state.classes)]
    if len(checked := checked_names(names)) != state.hypothesis.n_classes:
        raise InputError(f"there are {state.hypothesis.n_classes} classes, but {len(checked)} names")
    return replace(state, names=checked)
