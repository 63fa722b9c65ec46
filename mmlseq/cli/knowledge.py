"""The flags by which `mmlseq fit` takes prior knowledge."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli.options import Repeated, names

if TYPE_CHECKING:
    from mmlseq.model.known import Known

_FIX_FORMS = "CLASS:COLUMN:PARAMETER=VALUE, FROM:TO=PROBABILITY or CLASS=PROBABILITY"
_FORBID_FORMS = "FROM:TO, CLASS:COLUMN:SYMBOL or CLASS"


def _option(flag: str, metavar: str, description: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=description)


Labels = Annotated[str | None, _option("--labels", "COLUMN", "Known classes; empty where unknown.")]
Classes = Annotated[Repeated, _option("--classes", "A,B", "The names of the classes.")]
Others = Annotated[
    bool | None, typer.Option("--others/--no-others", help="Allow unnamed classes. By default, without --classes.")
]
Divisible = Annotated[Repeated, _option("--divisible", "A,B", "Named classes that may be split.")]
Forbid = Annotated[Repeated, _option("--forbid", "RULE", f"A transition, a symbol or a start: {_FORBID_FORMS}.")]
Fix = Annotated[Repeated, _option("--fix", "RULE", f"A parameter, a transition or a start: {_FIX_FORMS}.")]
Start = Annotated[str | None, _option("--start", "MODEL", "Search from this model, with its attributes.")]
Freeze = Annotated[
    Repeated, _option("--freeze", "WHAT", "Keep from --start: COLUMN, COLUMN:PARAMETER, transitions or initial.")
]


def known_from(
    classes: Repeated, others: bool | None, divisible: Repeated, forbid: Repeated, fix: Repeated
) -> "Known | None":
    if not (classes or divisible or forbid or fix) and others is None:
        return None
    from mmlseq.model.known import Known

    transitions: dict[Any, float] = {}
    initial: dict[Any, float] = {}
    parameters: dict[Any, dict[Any, dict[Any, float]]] = {}
    symbols: dict[Any, dict[Any, list[str]]] = {}
    forbidden = [_parts(rule) for rule in names(forbid)]
    for name, column, symbol in (parts for parts in forbidden if len(parts) == 3):
        symbols.setdefault(_name(name), {}).setdefault(column, []).append(symbol)
    for rule in names(fix):
        what, _, text = rule.rpartition("=")
        try:
            value, parts = float(text if what else ""), _parts(what)
        except ValueError:
            raise InputError(f"--fix takes {_FIX_FORMS}, not {rule!r}") from None
        if len(parts) == 3:
            parameters.setdefault(_name(parts[0]), {}).setdefault(parts[1], {})[parts[2]] = value
        elif len(parts) == 2:
            transitions[tuple(map(_name, parts))] = value
        else:
            initial[_name(parts[0])] = value
    return Known(
        classes=list(map(_name, names(classes))) or None,
        others=others,
        divisible=list(map(_name, names(divisible))),
        forbidden_transitions=[(_name(parts[0]), _name(parts[1])) for parts in forbidden if len(parts) == 2],
        forbidden_starts=[_name(parts[0]) for parts in forbidden if len(parts) == 1],
        forbidden_symbols=symbols,
        parameters=parameters,
        transitions=transitions,
        initial=initial,
    )


def frozen(freeze: Repeated) -> list[Any]:
    return [tuple(_parts(item)) if ":" in item else item for item in names(freeze)]


def _parts(rule: str) -> list[str]:
    parts = [part.strip() for part in (rule if ":" in rule else rule.replace("->", ":")).split(":", 2)]
    if not all(parts):
        raise InputError(f"the rule {rule!r} has an empty part")
    return parts


def _name(text: str) -> str | int:
    return int(text) if text.isdecimal() and len(text) < 10 and str(int(text)) == text else text
