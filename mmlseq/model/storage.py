"""Models as strict, versioned JSON."""

import dataclasses
import json
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike, write_text
from mmlseq.base.limits import MAX_MODEL_BYTES
from mmlseq.families import Family
from mmlseq.families.categorical import distributions
from mmlseq.model.state import Fitting, State
from mmlseq.model.stated import stated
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
        document = json.loads(text, parse_constant=_refuse)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("this is not an mmlseq model")
        if document["version"] != VERSION:
            raise InputError(
                f"its format is version {document['version']}, and this mmlseq reads {VERSION}; upgrade mmlseq"
            )
        yield document
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path}: the model has no entry {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: this is not a whole mmlseq model ({error})") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")


def document_of(state: State) -> Document:
    hypothesis, fitting = state.hypothesis, state.fitting
    attributes = [
        {
            "name": attribute.name,
            "family": type(attribute.family).__name__,
            "settings": dataclasses.asdict(attribute.family),
            "parameters": attribute.family.named(hypothesis.parameters[0, :, attribute.parameters]),
            "significant": hypothesis.significant[0, :, attribute.index],
        }
        for attribute in map(state.layout.by_name.__getitem__, state.layout.families)
    ]
    return {
        "kind": "classes",
        "sequence": state.sequence,
        "attributes": attributes,
        "abundances": state.abundances,
        "initial": hypothesis.initial[0],
        "tied": hypothesis.tied[0],
        "transitions": None if hypothesis.transitions is None else hypothesis.transitions[0],
        "fitting": None if fitting is None else vars(fitting),
    }


def state_of(document: Document) -> State:
    entries = {_name(entry["name"]): entry for entry in document["attributes"]}
    families = {name: _family(entry) for name, entry in entries.items()}
    parameters = {name: entry["parameters"] for name, entry in entries.items()}
    state = stated(families, parameters, document["transitions"], document["initial"], _name(document["sequence"]))
    n = state.hypothesis.n_classes
    significant = np.array([entries[a.name]["significant"] for a in state.layout.attributes], bool).reshape(-1, n).T
    hypothesis = dataclasses.replace(
        state.hypothesis, significant=significant[None], tied=np.array([bool(document["tied"])])
    )
    abundances = distributions(document["abundances"], 1, "abundances").reshape(n)
    fitting = document["fitting"]
    if fitting is not None:
        fitting = Fitting(**fitting | {"moves": tuple(Move(*move) for move in fitting["moves"])})
    return dataclasses.replace(state, hypothesis=hypothesis, abundances=abundances, fitting=fitting)


def _name(name: Any) -> Hashable:
    return tuple(name) if isinstance(name, list) else name


def _family(entry: Document) -> Family:
    if entry["family"] not in Family.registry:
        raise InputError(f"the family {entry['family']!r} is unknown; import the module that defines it first")
    return Family.registry[entry["family"]](**entry["settings"])
