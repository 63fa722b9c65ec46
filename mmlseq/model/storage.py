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
from mmlseq.engine.constraints import Constraints
from mmlseq.engine.dynamics import Dynamics, Independent, Markov
from mmlseq.engine.fingerprint import Fingerprint
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.states import States
from mmlseq.families.categorical import distributions
from mmlseq.model.known import check_constraints, checked_names
from mmlseq.model.saved_names import dynamics_kind, family_of, naming_of
from mmlseq.model.state import Fitting, State
from mmlseq.model.stated import renamed, stated
from mmlseq.model.stated_tilts import tilts_entry, with_saved_tilts
from mmlseq.readers.text import read_text
from mmlseq.search.record import Move

FORMAT = "mmlseq"
VERSION = 2  # version 1 has the same entries, less some that are optional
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
        if (version := _checked(document["version"], int, "version")) not in range(1, VERSION + 1):
            raise InputError(f"its format is version {version}, and this mmlseq reads up to {VERSION}; upgrade mmlseq")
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
    hypothesis = state.hypothesis
    fitting = state.fitting
    attributes = [
        {
            "name": attribute.name,
            **naming_of(state.layout.families[attribute.name], state.parameters_of(attribute.name)),
            "settings": dataclasses.asdict(state.layout.families[attribute.name]),
            "parameters": getattr(attribute.family, "in_full", attribute.family.named)(
                state.parameters_of(attribute.name)
            ),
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
        "initial": hypothesis.dynamics.initial[0],
        "tied": getattr(hypothesis.dynamics, "tied", [False])[0],
        "transitions": hypothesis.dynamics.matrix()[0] if hypothesis.order else None,
        "dynamics": dynamics_entry(hypothesis.dynamics),
        "outlier_rate": None if hypothesis.outlier_rates is None else hypothesis.outlier_rates[0],
        "covariates": tilts_entry(state),
        "names": state.names,
        "known": None if state.constraints.are_none else _known(state, state.constraints),
        "fitting": None if fitting is None else vars(fitting),
    }


def dynamics_entry(dynamics: Dynamics) -> Document | None:
    """What a kind of dynamics has besides its starts and transitions, unless it is one of the two plain kinds."""
    kind = type(dynamics)
    if kind in (Independent, Markov):
        return None
    further = {name: value for name, value in vars(dynamics).items() if name not in vars(Markov())}
    arrays = {name: value[0] for name, value in further.items() if isinstance(value, np.ndarray)}
    settings = {name: value for name, value in further.items() if name not in arrays}
    return {"kind": kind.__name__, "module": kind.__module__, "settings": settings, "arrays": arrays}


def dynamics_of(plain: Dynamics, entry: Document | None) -> Dynamics:
    """The inverse, given the plain dynamics with the same starts and transitions."""
    if entry is None:
        return plain
    arrays = {name: np.array([values], float) for name, values in entry["arrays"].items()}
    return dynamics_kind(entry["kind"], entry["module"])(**vars(plain), **arrays, **entry["settings"])


def _known(state: State, constraints: Constraints) -> Document:
    """The rules, with null for whatever is free. Parameters go by attribute, in the order of the file."""

    def listed(fixed: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(fixed), None, fixed)  # type: ignore[call-overload]

    places = [state.layout.by_name[name].parameters for name in state.layout.families]
    return {field.name: getattr(constraints, field.name) for field in dataclasses.fields(constraints)} | {
        "roles": state.hypothesis.rule_numbers[0],
        "parameters": [listed(constraints.parameters[:, place]) for place in places],
        "transitions": listed(constraints.transitions),
        "initial": listed(constraints.initial),
    }


def state_of(document: Document) -> State:
    if document["kind"] != "classes":
        raise InputError(f"this is a model of {str(document['kind'])[:40]!r}, not of hidden classes")
    entries = {_name(entry["name"]): entry for entry in document["attributes"]}
    families = {name: family_of(entry, columns_of(name)) for name, entry in entries.items()}
    parameters = {name: entry["parameters"] for name, entry in entries.items()}
    rate = _checked(document.get("outlier_rate"), float | None, "outlier_rate")
    state = stated(
        families, parameters, document["transitions"], document["initial"], _name(document["sequence"]), rate
    )
    n = state.hypothesis.n_classes
    significant = np.array([entries[a.name]["significant"] for a in state.layout.attributes], bool).reshape(-1, n).T
    dynamics = state.hypothesis.dynamics
    if isinstance(dynamics, Markov):
        dynamics = dataclasses.replace(dynamics, tied=np.array([bool(document["tied"])]))
    dynamics = dynamics_of(dynamics, document.get("dynamics"))
    hypothesis = dataclasses.replace(state.hypothesis, significant=significant[None], dynamics=dynamics)
    if len(entries) < len(document["attributes"]) or significant.shape[1] != len(entries):
        raise InputError("its attributes repeat, or do not match its classes")
    abundances = distributions(document["abundances"], 1, "abundances").reshape(n)
    fitting = None if document["fitting"] is None else fitting_of(document["fitting"])
    state = dataclasses.replace(state, hypothesis=hypothesis, abundances=abundances, fitting=fitting)
    state = dataclasses.replace(state, array_width=_checked(document.get("array_width"), int | None, "array_width"))
    state = with_saved_tilts(_with_known(state, document.get("known")), document.get("covariates"))
    _try_out(state)
    return state if document.get("names") is None else renamed(state, _names(document["names"]))


def fitting_of(entry: Document) -> Fitting:
    prints = tuple((_name(column), Fingerprint(*sums)) for column, sums in entry.get("fingerprints", ()))
    rebuilt: Document = {"moves": tuple(Move(*move) for move in entry["moves"]), "fingerprints": prints}
    if "family_cost" in entry:  # its name in version 1
        entry = {"structure_cost" if name == "family_cost" else name: value for name, value in entry.items()}
    rebuilt["pricing"] = entry.get("pricing", 0)
    rebuilt["offered"] = _names(entry.get("offered", []))
    fitting = Fitting(**entry | rebuilt)
    for _, sums in prints:
        _checked(sums.values, int, "fingerprints")
        _checked(sums.neighbours, int | None, "fingerprints")
    for nits in (fitting.parts["data"], *fitting.parts.values(), fitting.structure_cost):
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
    layout = state.layout
    hypothesis = state.hypothesis
    if known is None:
        rule_numbers = np.zeros_like(hypothesis.rule_numbers)
        return dataclasses.replace(
            state,
            constraints=Constraints.none(layout.n_parameters),
            hypothesis=dataclasses.replace(hypothesis, rule_numbers=rule_numbers),
        )
    n = len(known["initial"])
    names = _names(known["names"])
    by_name = dict(zip(layout.families, known["parameters"], strict=True))
    parameters = [np.array(by_name[a.name], float).reshape(n, a.family.n_parameters) for a in layout.attributes]
    constraints = Constraints(
        np.hstack(parameters),
        np.array(known["transitions"], float).reshape(n, n),
        np.array(known["initial"], float).reshape(n),
        np.array(known["divisible"], bool).reshape(n),
        np.array(known["optional"], bool).reshape(n),
        names,
        _checked(known["labels"], str | int | float | None, "labels"),
    )
    rule_numbers = np.array([_checked(role, int, "roles") for role in known["roles"]]).reshape(
        hypothesis.rule_numbers.shape
    )
    if (
        len(names) not in (0, n)
        or rule_numbers.min() < 0
        or rule_numbers.max() >= n
        or (constraints.labels is not None and not names)
    ):
        raise InputError("its rule_numbers do not match its classes")
    checked_names(names[:-1] if names and names[-1] is None else names)
    check_constraints(constraints, layout)
    for fixed, values in (
        (constraints.parameters[rule_numbers], hypothesis.parameters),
        (constraints.initial[rule_numbers], hypothesis.dynamics.initial),
    ):
        if not np.allclose(np.where(np.isnan(fixed), values, fixed), values, rtol=1e-5, atol=0):
            raise InputError("its parameters break its own rules")
    return dataclasses.replace(
        state, constraints=constraints, hypothesis=dataclasses.replace(hypothesis, rule_numbers=rule_numbers)
    )


def _try_out(state: State) -> None:
    """Use the numbers as the engine will, so that a damaged setting fails now and not in some later call."""
    layout = state.layout
    parameters = state.hypothesis.parameters
    if np.abs(parameters).max() > 1e150:
        raise InputError("a parameter is impossibly large")
    states = States.of(layout, state.hypothesis, averaged=False)
    if not all(np.all(each >= 0) and np.allclose(each.sum(-1), 1) for each in states.chain()):
        raise InputError("its dynamics are impossible")
    if state.fitting is not None:
        layout.coefficients(parameters, averaged=True)
        with np.errstate(all="ignore"):
            costs = layout.costs(parameters, np.zeros((*parameters.shape[:2], layout.n_slots)), np.ones((1, 1)))
        if np.isnan(costs).any():
            raise InputError("the settings of its attributes are impossible")


def _names(names: Any) -> tuple[Hashable, ...]:
    return tuple(_checked(name, str | int | float | None, "names") for name in _checked(names, list, "names"))


def _name(name: Any) -> Hashable:
    return _names(name) if isinstance(name, list) else _checked(name, str | int | float | None, "name")
