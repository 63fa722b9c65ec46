"""How a saved model names its families and its dynamics, so that it is never read with a namesake."""

import json
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from mmlseq import families
from mmlseq.base.errors import InputError
from mmlseq.engine.dynamics import Dynamics
from mmlseq.families import Family
from mmlseq.families.regression import computing

_CHECKED_COEFFICIENTS = 16


def naming_of(family: Family, parameters: np.ndarray) -> dict[str, Any]:
    """A user's own family also gives its module, and a few of its coefficients by which to know it again."""
    kind = type(family)
    if kind is getattr(families, kind.__name__, None):
        return {"family": kind.__name__}
    return {"family": kind.__name__, "module": kind.__module__, "coefficients": _coefficients(family, parameters)}


def family_of(entry: dict[str, Any], columns: tuple[Hashable, ...]) -> Family:
    name = entry["family"]
    if "module" not in entry and name in families.__all__:
        return _made(getattr(families, name), entry)
    # A script's families belong to __main__, and to its own name once it is imported, so the module only ranks them.
    namesakes = [kind for kind in _subclasses(Family) if kind.__name__ == name]
    namesakes = [kind for kind in reversed(namesakes) if kind is not getattr(families, name, None)]
    if not namesakes:
        raise InputError(f"the family {name!r} is unknown; import the module that defines it first")
    for kind in sorted(namesakes, key=lambda kind: kind.__module__ != entry.get("module")):
        if _computes_as_saved(kind, entry, columns):
            return _made(kind, entry)
    raise InputError(f"the family {name!r} is not the one that was saved; import {entry.get('module')} first")


def dynamics_kind(name: str, module: str) -> type[Dynamics]:
    namesakes = [kind for kind in _subclasses(Dynamics) if kind.__name__ == name]
    own = [kind for kind in namesakes if kind.__module__ == module]
    outside = [kind for kind in namesakes if not kind.__module__.startswith("mmlseq.")]
    if not own and len(outside) != 1:
        raise InputError(f"the dynamics {name!r} are unknown; import {module} first")
    return (own or outside)[-1]


def _subclasses(kind: Any) -> Iterator[Any]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _made(kind: type[Family], entry: dict[str, Any]) -> Family:
    try:
        return kind(**entry["settings"])
    except TypeError:
        raise InputError(f"{entry['name']!r} cannot have the settings {json.dumps(entry['settings'])[:120]}") from None


def _coefficients(family: Family, parameters: np.ndarray) -> np.ndarray:
    return np.nan_to_num(computing(family).coefficients(parameters, False)).ravel()[:_CHECKED_COEFFICIENTS]


def _computes_as_saved(kind: type[Family], entry: dict[str, Any], columns: tuple[Hashable, ...]) -> bool:
    try:
        own = _coefficients(*computing(_made(kind, entry)).stated(entry["parameters"], columns))
    except InputError:
        return False
    saved = entry.get("coefficients", own)
    return np.shape(saved) == own.shape and np.allclose(own, saved)
