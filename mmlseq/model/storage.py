"""Models as strict, versioned JSON."""

import dataclasses
import json
import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike, write_text
from mmlseq.base.limits import MAX_MODEL_BYTES
from mmlseq.engine.fingerprint import Fingerprint
from mmlseq.engine.hypothesis import Rules
from mmlseq.engine.layout import columns_of
from mmlseq.families.categorical import distributions
from mmlseq.model.family_names import family_of, naming_of
from mmlseq.model.known import check_rules, checked_names
from mmlseq.model.state import Fitting, State
from mmlseq.model.stated import renamed, stated
from mmlseq.readers.text import read_text
from mmlseq.search.record import Move

FORMAT, VERSION = "mmlseq", 1
Document = dict[str, Any]


def write(path: PathLike, document: Document) -> None:
    """One top-level entry to a line, which is readable without a line for every number."""
    entries = {"format": FORMAT, "version": VERSION, **document}
    lines = [
        f" {json.dumps(key)}: {json.dumps(value, allow_nan=False, default=_plain)}" for key, value in entries.items()
    ]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"{value!r} cannot be saved; column names must be text or numbers")


@contextmanager
def reading(path: PathLike) -> Iterator[Document]:
    """Yield a file's document. Whatever goes wrong in making sense of it becomes one line that names the file."""
    text = read_text(path, max_bytes=MAX_MODEL_BYTES)
    try:
        document = json.loads(text, parse_constant=_finite, parse_float=_finite)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("this is not an mmlseq model")
        if (version := _checked(document["version"], int, "version")) != VERSION:
            raise InputError(f"its format is version {version}, and this mmlseq reads {VERSION}; upgrade mmlseq")
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield document
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path}: the model has no entry {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: this is not a whole mmlseq model ({cause})") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _checked(value: Any, kind: Any, entry: str) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"its entry {entry!r} cannot be {json.dumps(value)[:40]}")
    return value


def document_of(state: State) -> Document:
    hypothesis, fitting = state.hypothesis, state.fitting
    attributes = [
        {
            "name": attribute.name,
            **naming_of(attribute.family, hypothesis.parameters[0, :, attribute.parameters]),
            "settings": dataclasses.asdict(attribute.family),
            "parameters": attribute.family.named(hypothesis.parameters[0, :, attribute.parameters]),
            "significant": hypothesis.significant[0, :, attribute.index],
        }
        for attribute in map(state.layout.by_name.__getitem__, state.layout.families)
    ]
    return {
        "kind": "classes",
        "sequence": state.sequence,
        "array_width": state.array_width,
        "attributes": attributes,
        "abundances": state.abundances,
        "initial": hypothesis.initial[0],
        "tied": hypothesis.tied[0],
        "transitions": None if hypothesis.transitions is None else hypothesis.transitions[0],
        "names": state.names,
        "known": None if state.rules is None else _known(state, state.rules),
        "fitting": None if fitting is None else vars(fitting),
    }


def _known(state: State, rules: Rules) -> Document:
    """The rules, with null for whatever is free. Parameters go by attribute, in the order of the file."""

    def listed(fixed: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(fixed), None, fixed)  # type: ignore[call-overload]

    places = [state.layout.by_name[name].parameters for name in state.layout.families]
    return vars(rules) | {
        "roles": state.hypothesis.roles[0],
        "parameters": [listed(rules.parameters[:, place]) for place in places],
        "transitions": listed(rules.transitions),
        "initial": listed(rules.initial),
    }


def state_of(document: Document) -> State:
    if document["kind"] != "classes":
        raise InputError(f"this is a model of {str(document['kind'])[:40]!r}, not of hidden classes")
    entries = {_name(entry["name"]): entry for entry in document["attributes"]}
    families = {name: family_of(entry, columns_of(name)) for name, entry in entries.items()}
    parameters = {name: entry["parameters"] for name, entry in entries.items()}
    state = stated(families, parameters, document["transitions"], document["initial"], _name(document["sequence"]))
    n = state.hypothesis.n_classes
    significant = np.array([entries[a.name]["significant"] for a in state.layout.attributes], bool).reshape(-1, n).T
    hypothesis = dataclasses.replace(
        state.hypothesis, significant=significant[None], tied=np.array([bool(document["tied"])])
    )
    if len(entries) < len(document["attributes"]) or significant.shape[1] != len(entries):
        raise InputError("its attributes repeat, or do not match its classes")
    abundances = distributions(document["abundances"], 1, "abundances").reshape(n)
    fitting = None if document["fitting"] is None else fitting_of(document["fitting"])
    state = dataclasses.replace(state, hypothesis=hypothesis, abundances=abundances, fitting=fitting)
    state = dataclasses.replace(state, array_width=_checked(document.get("array_width"), int | None, "array_width"))
    state = _with_known(state, document.get("known"))
    _try_out(state)
    return state if document.get("names") is None else renamed(state, _names(document["names"]))


def fitting_of(entry: Document) -> Fitting:
    prints = tuple((_name(column), Fingerprint(*sums)) for column, sums in entry.get("fingerprints", ()))
    rebuilt: Document = {"moves": tuple(Move(*move) for move in entry["moves"]), "fingerprints": prints}
    rebuilt["pricing"] = entry.get("pricing", 0)
    fitting = Fitting(**entry | rebuilt)
    for _, sums in prints:
        _checked(sums.values, int, "fingerprints")
        _checked(sums.neighbours, int | None, "fingerprints")
    for nits in (fitting.parts["data"], *fitting.parts.values(), fitting.family_cost):
        if abs(_checked(nits, int | float, "parts")) > 1e300:
            raise InputError("its message is impossibly long")
    for move in fitting.moves:
        for value, kind in zip(move, (str, int, int, int | float, bool), strict=True):
            _checked(value, kind, "moves")
    _checked(fitting.pricing, int, "pricing")
    _checked(fitting.stopped, str, "stopped")
    if not 1 <= _checked(fitting.n_sequences, int, "n_sequences") <= _checked(fitting.n_rows, int, "n_rows") < 2**63:
        raise InputError("its counts of rows and sequences are impossible")
    return fitting


def _with_known(state: State, known: Document | None) -> State:
    layout, hypothesis = state.layout, state.hypothesis
    if known is None:
        roles = np.zeros_like(hypothesis.roles)
        return dataclasses.replace(state, rules=None, hypothesis=dataclasses.replace(hypothesis, roles=roles))
    n, names = len(known["initial"]), _names(known["names"])
    by_name = dict(zip(layout.families, known["parameters"], strict=True))
    parameters = [np.array(by_name[a.name], float).reshape(n, a.family.n_parameters) for a in layout.attributes]
    rules = Rules(
        np.hstack(parameters),
        np.array(known["transitions"], float).reshape(n, n),
        np.array(known["initial"], float).reshape(n),
        np.array(known["divisible"], bool).reshape(n),
        np.array(known["optional"], bool).reshape(n),
        names,
        _checked(known["labels"], str | int | float | None, "labels"),
    )
    roles = np.array([_checked(role, int, "roles") for role in known["roles"]]).reshape(hypothesis.roles.shape)
    if len(names) not in (0, n) or roles.min() < 0 or roles.max() >= n or (rules.labels is not None and not names):
        raise InputError("its roles do not match its classes")
    checked_names(names[:-1] if names and names[-1] is None else names)
    check_rules(rules, layout)
    for fixed, values in ((rules.parameters[roles], hypothesis.parameters), (rules.initial[roles], hypothesis.initial)):
        if not np.allclose(np.where(np.isnan(fixed), values, fixed), values, rtol=1e-5, atol=0):
            raise InputError("its parameters break its own rules")
    return dataclasses.replace(state, rules=rules, hypothesis=dataclasses.replace(hypothesis, roles=roles))


def _try_out(state: State) -> None:
    """Use the numbers as the engine will, so that a damaged setting fails now and not in some later call."""
    layout, parameters = state.layout, state.hypothesis.parameters
    if np.abs(parameters).max() > 1e150:
        raise InputError("a parameter is impossibly large")
    layout.coefficients(parameters, coded=False)
    if state.fitting is not None:
        layout.coefficients(parameters, coded=True)
        with np.errstate(all="ignore"):
            costs = layout.costs(parameters, np.zeros((*parameters.shape[:2], layout.n_slots)), np.ones((1, 1)))
        if np.isnan(costs).any():
            raise InputError("the settings of its attributes are impossible")


def _names(names: Any) -> tuple[Hashable, ...]:
    return tuple(_checked(name, str | int | float | None, "names") for name in _checked(names, list, "names"))


def _name(name: Any) -> Hashable:
    return _names(name) if isinstance(name, list) else _checked(name, str | int | float | None, "name")
