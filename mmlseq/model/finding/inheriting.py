"""What a search takes over from its starting model: names, labels, rules and frozen values."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.symbols import text_of
from mmlseq.engine.exact import chain_of
from mmlseq.engine.hypothesis import Rules
from mmlseq.model.known import Known, check_rules, position
from mmlseq.model.state import State


def namesakes(start: State, names: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """The start's classes whose names are among ``names``, and their places there."""
    places = {str(name): place for place, name in enumerate(names)}
    pairs = [(k, places[str(name)]) for k, name in enumerate(start.classes) if str(name) in places]
    classes, roles = np.array(pairs, np.int64).reshape(-1, 2).T
    return classes, roles


def given_names(start: State) -> list[Hashable]:
    """The names of classes that a user chose, in rules, in labels or by renaming."""
    stems, defaults = start.rules.names if start.rules else (), replace(start, names=None).classes
    return [name for name, default in zip(start.classes, defaults, strict=True) if name != default or name in stems]


def among(some: Collection[Hashable], names: Collection[Hashable]) -> bool:
    return set(map(str, some)) <= set(map(str, names))


def labels_of(start: State, names: Sequence[Hashable]) -> Hashable | None:
    """The start's column of labels, if each label still names its class."""
    if start.rules is None or start.rules.labels is None:
        return None
    for role, name in zip(start.hypothesis.roles[0], start.classes, strict=True):
        if (label := start.rules.names[role]) is not None and not (label == name and among([name], names)):
            return None
    return start.rules.labels


def inherit(rules: Rules, start: State, classes: np.ndarray, roles: np.ndarray) -> None:
    """Fill what the new rules leave free for ``roles`` with what was fixed for the start's ``classes``."""
    if start.rules is None:
        return
    old, before = start.rules, start.hypothesis.roles[0, classes]
    for fixed, place, values in (
        (rules.parameters, roles, old.parameters[before]),
        (rules.transitions, np.ix_(roles, roles), old.transitions[np.ix_(before, before)]),
        (rules.initial, roles, old.initial[before]),
    ):
        fixed[place] = np.where(np.isnan(fixed[place]), values, fixed[place])
    check_rules(rules, start.layout)


def frozen_from(start: State, what: Collection[Any], known: Known, labels: Sequence[Hashable]) -> Known:
    """Add some of a model's values to what is known: attributes, (attribute, parameter), transitions or initial.

    A value that ``known`` states itself prevails.
    """
    if not isinstance(what, Collection):
        raise InputError('freeze= lists attributes, (attribute, parameter) pairs, "transitions" or "initial"')
    names, layout = list(start.classes), start.layout
    initial, transitions = chain_of(start.hypothesis)
    parameters: dict[Any, dict[Any, dict[Any, Any]]] = {text_of(name): {} for name in names}
    for item in [what] if isinstance(what, str) else what:
        item = tuple(item) if isinstance(item, list) else item
        if item == "transitions" and item not in layout.families:
            pairs = {(a, b): transitions[i, j] for i, a in enumerate(names) for j, b in enumerate(names)}
            known = replace(known, transitions=pairs | dict(known.transitions))
        elif item == "initial" and item not in layout.families:
            known = replace(known, initial=dict(zip(names, initial, strict=True)) | dict(known.initial))
        else:
            name, *chosen = item if isinstance(item, tuple) and item not in layout.families else (item,)
            attribute = layout.attributes[position(name, list(layout.by_name), "attribute")]
            named = attribute.family.named(start.hypothesis.parameters[0, :, attribute.parameters])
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
