"""The arguments and options that several commands share. Use one as a parameter's type: ``seed: Seed = 0``."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from mmlseq.base.errors import InputError

Repeated = list[str] | None


def option(flag: str, placeholder: str, description: str, **limits: Any) -> Any:
    """For ``Annotated``: a flag that takes a value."""
    return typer.Option(flag, metavar=placeholder, help=description, **limits)


def switch(flag: str, description: str) -> Any:
    """For ``Annotated[bool, ...]``: a flag that takes none."""
    return typer.Option(flag, help=description)


def columns_option(flag: str, description: str) -> Any:
    """For ``Annotated[Repeated, ...]``: names with commas between them, in a flag that may be repeated."""
    return option(flag, "A,B", description)


def output_option(description: str, placeholder: str = "FILE") -> Any:
    return typer.Option("-o", "--output", metavar=placeholder, help=description)


def argument(placeholder: str, description: str) -> Any:
    return typer.Argument(metavar=placeholder, help=description)


ModelFile = Annotated[str, argument("MODEL", "A file from `mmlseq fit -o`, or `protein`.")]
Output = Annotated[str | None, output_option("A .csv, .tsv, .parquet or .xlsx; by default standard output.")]
ModelOutput = Annotated[str | None, output_option("Save the model as JSON.")]
Json = Annotated[bool, switch("--json", "Print a summary for scripts.")]

SequenceColumn = Annotated[str | None, option("--sequence", "COLUMN", "A column of sequence ids.")]
Lengths = Annotated[str | None, option("--lengths", "N,N,...", "Run lengths, instead of ids.")]

CovariatesFile = Annotated[str | None, option("--covariates", "FILE", "The covariates of the new rows.")]

Level = Annotated[float, option("--level", "P", "The probability that an interval holds.")]
NClasses = Annotated[int | None, option("--n-classes", "N", "Fix the number of classes.")]
Seed = Annotated[int, option("--seed", "N", "The same seed gives the same result.", min=0)]
Replicates = Annotated[int, option("--replicates", "N", "Of the parametric bootstrap.")]
Progress = Annotated[
    bool | None, switch("--progress/--no-progress", "Follow the search. By default only on a terminal.")
]


@dataclass(frozen=True)
class Inputs:
    """The files of rows, and how the rows fall into sequences."""

    files: Annotated[list[str], argument("FILE...", "Tables, Snob samples or protein structures; - is standard input.")]
    sequence: SequenceColumn = None
    lengths: Lengths = None

    @property
    def run_lengths(self) -> list[int] | None:
        return whole_numbers(self.lengths, "--lengths")


@dataclass(frozen=True)
class Search:
    """What every search takes. Each field is the Python keyword of the same name."""

    max_classes: Annotated[int | None, option("--max-classes", "N", "Cap the number of classes.")] = None
    seed: Seed = 0
    threads: Annotated[int | None, option("--threads", "N", "By default one for each core.")] = None
    time_limit: Annotated[float | None, option("--time-limit", "SECONDS", "Then stop, with the best model so far.")] = (
        None
    )


def names(values: Iterable[str] | None) -> list[str]:
    """``["a,b", "c"]`` as ``["a", "b", "c"]``. A name that holds a comma is written in double quotes."""
    lines = [" ".join(value.splitlines()) for value in values or ()]
    rows = csv.reader(lines, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def assignments(values: Iterable[str] | None, flag: str) -> dict[str, str]:
    """``["a=1,b=2"]`` as ``{"a": "1", "b": "2"}``."""
    assigned = {}
    for item in names(values):
        name, _, value = item.rpartition("=")
        if not name:
            raise InputError(f"{flag} takes COLUMN=VALUE, not {value!r}")
        assigned[name.strip()] = value.strip()
    return assigned


def whole_numbers(text: str | None, flag: str) -> list[int] | None:
    if text is None:
        return None
    try:
        return [int(word) for word in names([text])]
    except ValueError:
        raise InputError(f"{flag} takes whole numbers with commas between them, not {text!r}") from None


def given(*values: Any) -> list[Any]:
    """Those of some options' values that are not None."""
    return [value for value in values if value is not None]
