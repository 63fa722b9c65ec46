"""What a search takes over from its starting model: names, labels, rules and frozen values."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.symbols import text_of
from mmlseq.engine.constraints import Constraints
from mmlseq.model.known import Known, check_constraints, position
from mmlseq.model.state import State


def namesakes(start: State, names: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """The start's classes whose names are among ``names``, and their places there."""
    places = {str(name): place for place, name in enumerate(names)}
    pairs = [(k, places[str(name)]) for k, name in enumerate(start.classes) if str(name) in places]
    classes, rule_numbers = np.array(pairs, np.int64).reshape(-1, 2).T
    return classes, rule_numbers


def given_names(start: State) -> list[Hashable]:
    """The names of classes that a user chose, in rules, in labels or by renaming."""
    stems = start.constraints.names
    defaults = replace(start, names=None).classes
    return [name for name, default in zip(start.classes, defaults, strict=True) if name != default or name in stems]


def among(some: Collection[Hashable], names: Collection[Hashable]) -> bool:
    return set(map(str, some)) <= set(map(str, names))


def labels_of(start: State, names: Sequence[Hashable]) -> Hashable | None:
    """The start's column of labels, if each label still names its class."""
    if start.constraints.labels is None:
        return None
    for rule, name in zip(start.hypothesis.rule_numbers[0], start.classes, strict=True):
        if (label := start.constraints.names[rule]) is not None and not (label == name and among([name], names)):
            return None
    return start.constraints.labels


def inherit(constraints: Constraints, start: State, classes: np.ndarray, rule_numbers: np.ndarray) -> None:
    """Fill what the new rules leave free for ``rules`` with what was fixed for the start's ``classes``."""
    old = start.constraints
    before = start.hypothesis.rule_numbers[0, classes]
    for fixed, place, values in (
        (constraints.parameters, rule_numbers, old.parameters[before]),
        (constraints.transitions, np.ix_(rule_numbers, rule_numbers), old.transitions[np.ix_(before, before)]),
        (constraints.initial, rule_numbers, old.initial[before]),
    ):
        fixed[place] = np.where(np.isnan(fixed[place]), values, fixed[place])
    check_constraints(constraints, start.layout)


def frozen_from(start: State, what: Collection[Any], known: Known, labels: Sequence[Hashable]) -> Known:
    """Add some of a model's values to what is known: attributes, (attribute, parameter), transitions or initial.

    A value that ``known`` states itself prevails.
    """
    if not isinstance(what, Collection):
        raise InputError('freeze= lists attributes, (attribute, parameter) pairs, "transitions" or "initial"')
    names = list(start.classes)
    layout = start.layout
    initial = start.hypothesis.dynamics.initial[0]
    transitions = start.hypothesis.dynamics.matrix()[0]
    parameters: dict[Any, dict[Any, dict[Any, Any]]] = {text_of(name): {} for name in names}
    items = [what] if isinstance(what, str) else what
    for item in items:
        item = tuple(item) if isinstance(item, list) else item
        if layout.drivers and item in ("transitions", "initial") and item not in layout.families:
            raise InputError(f"{item!r} cannot be frozen in a model whose classes are driven by covariates")
        if item == "transitions" and item not in layout.families:
            pairs = {(a, b): transitions[i, j] for i, a in enumerate(names) for j, b in enumerate(names)}
            known = replace(known, transitions=pairs | dict(known.transitions))
        elif item == "initial" and item not in layout.families:
            known = replace(known, initial=dict(zip(names, initial, strict=True)) | dict(known.initial))
        else:
            name, *chosen = item if isinstance(item, tuple) and item not in layout.families else (item,)
            attribute = layout.attributes[position(name, list(layout.by_name), "attribute")]
            named = getattr(attribute.family, "in_full", attribute.family.named)(start.parameters_of(attribute.name))
            keys = [list(named)[position(key, list(named), "parameter")] for key in chosen or named]
            for k, entry in enumerate(parameters.values()):
                entry.setdefault(attribute.name, {}).update({key: named[key][k] for key in keys})
    for name, stated in known.parameters.items():
        entry = parameters.setdefault(text_of(name), {})
        for key, values in stated.items():
            entry[key] = entry[key] | dict(values) if key in entry and isinstance(values, dict) else values  # type: ignore[assignment]
    others = known.classes is None if known.others is None else known.others
    return replace(known, classes=_all_classes(start, known, labels), others=others, parameters=parameters)


def _all_classes(start: State, known: Known, labels: Sequence[Hashable]) -> Sequence[Hashable]:
    if known.classes is not None:
        if absent := [name for name in start.classes if not among([name], known.classes)]:
            raise InputError(f"freeze keeps the start's class {absent[0]!r}; list it among the classes, or rename it")
        return known.classes
    new = [label for label in labels if not among([label], start.classes)]
    if new and len(new) == len(labels):
        raise InputError(f"freeze keeps the start's classes, and no label such as {new[0]!r} names one; rename them")
    return [*start.classes, *new]
