"""The arguments and options that several commands share. Use one as a parameter's type: ``seed: Seed = 0``."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from mmlseq.base.errors import InputError

ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A file from `mmlseq fit -o`, or `protein`.")]
Inputs = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="Tables, Snob samples or protein structures; - is standard input."),
]
Output = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx; by default standard output."),
]
ModelOutput = Annotated[str | None, typer.Option("-o", "--output", metavar="FILE", help="Save the model as JSON.")]
Json = Annotated[bool, typer.Option("--json", help="Print a summary for scripts.")]

SequenceColumn = Annotated[str | None, typer.Option("--sequence", metavar="COLUMN", help="A column of sequence ids.")]
Lengths = Annotated[str | None, typer.Option("--lengths", metavar="N,N,...", help="Run lengths, instead of ids.")]

Order = Annotated[
    int | None,
    typer.Option("--order", metavar="0|1", help="Independent rows or Markov. By default the shorter message wins."),
]
NClasses = Annotated[int | None, typer.Option("--n-classes", metavar="N", help="Fix the number of classes.")]
MaxClasses = Annotated[int | None, typer.Option("--max-classes", metavar="N", help="Cap the number of classes.")]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="The same seed gives the same result.")]
Threads = Annotated[int | None, typer.Option("--threads", metavar="N", help="By default one for each core.")]
TimeLimit = Annotated[
    float | None, typer.Option("--time-limit", metavar="SECONDS", help="Then stop, with the best model so far.")
]
Progress = Annotated[
    bool | None, typer.Option("--progress/--no-progress", help="Follow the search. By default only on a terminal.")
]

Repeated = list[str] | None


def columns_option(flag: str, description: str) -> Any:
    """For ``Annotated[Repeated, ...]``: names with commas between them, in a flag that may be repeated."""
    return typer.Option(flag, metavar="A,B", help=description)


def names(values: Iterable[str] | None) -> list[str]:
    """``["a,b", "c"]`` as ``["a", "b", "c"]``. A name that holds a comma is written in double quotes."""
    import csv

    rows = csv.reader((" ".join(value.splitlines()) for value in values or ()), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def assignments(values: Iterable[str] | None, flag: str) -> dict[str, str]:
    """``["a=1,b=2"]`` as ``{"a": "1", "b": "2"}``."""
    pairs = [item.rpartition("=") for item in names(values)]
    if bad := [value for name, _, value in pairs if not name]:
        raise InputError(f"{flag} takes COLUMN=VALUE, not {bad[0]!r}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def whole_numbers(text: str | None, flag: str) -> list[int] | None:
    if text is None:
        return None
    try:
        return [int(word) for word in names([text])]
    except ValueError:
        raise InputError(f"{flag} takes whole numbers with commas between them, not {text!r}") from None
