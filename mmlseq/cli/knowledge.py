"""The flags by which `mmlseq fit` takes prior knowledge."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.options import Repeated, names, option, switch

if TYPE_CHECKING:
    from mmlseq import Known

_FIX_FORMS = "CLASS:COLUMN:PARAMETER=VALUE, FROM:TO=PROBABILITY or CLASS=PROBABILITY"
_FORBID_FORMS = "FROM:TO, CLASS:COLUMN:SYMBOL or CLASS"
_FREEZE_FORMS = "COLUMN, COLUMN:PARAMETER, transitions or initial"


@dataclass(frozen=True)
class Knowledge:
    labels: Annotated[str | None, option("--labels", "COLUMN", "Known classes; empty where unknown.")] = None
    classes: Annotated[Repeated, option("--classes", "A,B", "The names of the classes.")] = None
    others: Annotated[
        bool | None, switch("--others/--no-others", "Allow unnamed classes. By default, without --classes.")
    ] = None
    divisible: Annotated[Repeated, option("--divisible", "A,B", "Named classes that may be split.")] = None
    forbid: Annotated[Repeated, option("--forbid", "RULE", f"A transition, a symbol or a start: {_FORBID_FORMS}.")] = (
        None
    )
    fix: Annotated[Repeated, option("--fix", "RULE", f"A parameter, a transition or a start: {_FIX_FORMS}.")] = None
    start: Annotated[str | None, option("--start", "MODEL", "Search from this model, with its attributes.")] = None
    freeze: Annotated[Repeated, option("--freeze", "WHAT", f"Keep from --start: {_FREEZE_FORMS}.")] = None

    def known(self) -> "Known | None":
        if not (self.classes or self.divisible or self.forbid or self.fix) and self.others is None:
            return None
        return mmlseq.Known(
            classes=list(map(_class, names(self.classes))) or None,
            others=self.others,
            divisible=list(map(_class, names(self.divisible))),
            **_forbidden(names(self.forbid)),
            **_fixed(names(self.fix)),
        )

    def frozen(self) -> list[Any]:
        return [tuple(_parts(item)) if ":" in item else item for item in names(self.freeze)]


def _forbidden(rules: list[str]) -> dict[str, Any]:
    starts = []
    transitions = []
    symbols: dict[Any, dict[str, list[str]]] = {}
    for rule in rules:
        match _parts(rule):
            case [name]:
                starts.append(_class(name))
            case [source, target]:
                transitions.append((_class(source), _class(target)))
            case [name, column, symbol]:
                symbols.setdefault(_class(name), {}).setdefault(column, []).append(symbol)
    return {"forbidden_starts": starts, "forbidden_transitions": transitions, "forbidden_symbols": symbols}


def _fixed(rules: list[str]) -> dict[str, Any]:
    initial = {}
    transitions = {}
    parameters: dict[Any, dict[str, dict[str, float]]] = {}
    for rule in rules:
        what, _, text = rule.rpartition("=")
        try:
            parts = _parts(what)
            value = float(text)
        except ValueError:
            raise InputError(f"--fix takes {_FIX_FORMS}, not {rule!r}") from None
        match parts:
            case [name]:
                initial[_class(name)] = value
            case [source, target]:
                transitions[_class(source), _class(target)] = value
            case [name, column, parameter]:
                parameters.setdefault(_class(name), {}).setdefault(column, {})[parameter] = value
    return {"initial": initial, "transitions": transitions, "parameters": parameters}


def _parts(rule: str) -> list[str]:
    """Up to three parts, with colons between them. A transition may also be written ``a->b``."""
    with_colons = rule if ":" in rule else rule.replace("->", ":")
    parts = [part.strip() for part in with_colons.split(":", 2)]
    if not all(parts):
        raise InputError(f"the rule {rule!r} has an empty part")
    return parts


def _class(text: str) -> str | int:
    """A class's name, which is a number if it is written as one."""
    is_number = text.isdecimal() and len(text) < 10 and str(int(text)) == text
    return int(text) if is_number else text
