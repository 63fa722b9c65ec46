"""Results go to standard output or a file; everything else goes to standard error."""

import json
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import mmlseq
from mmlseq.base.files import PathLike, replacing, write_text

if TYPE_CHECKING:
    import pandas as pd

DECIMALS = 6  # of a probability or a residual in a table of rows


def tell(text: str) -> None:
    """One line on standard error."""
    print(f"mmlseq: {printable(text)}", file=sys.stderr)


def printable(text: str) -> str:
    """Text on one line, with nothing that a terminal would obey."""
    return "".join(map(_printable_character, text))


def print_json(summary: Any) -> None:
    """Strict JSON: a table becomes a list of rows, and a number that is not finite becomes null."""
    print(json.dumps(_plain(summary), indent=2, allow_nan=False))


def print_table(table: "pd.DataFrame", *, index: bool = False, right: bool = False) -> None:
    """A table for people to read, with numbers to the right of their columns and text to the left.

    With ``right``, the text stands for numbers too.
    """
    from mmlseq.base.display import as_text

    if index:
        table = table.reset_index(allow_duplicates=True)
    columns: list[list[str]] = []
    for (name, texts), dtype in zip(as_text(table).items(), table.dtypes, strict=True):
        cells = [printable(text) for text in (name, *texts)]
        width = max(map(len, cells))
        align = str.rjust if dtype.kind in "fiu" or (right and len(columns) >= index) else str.ljust
        columns.append([align(cell, width) for cell in cells])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())


def write_result(table: "pd.DataFrame", output: str | None, as_json: bool = False) -> None:
    """A short table of results: written to ``output`` if there is one, and printed as JSON or for people."""
    if output is not None:
        mmlseq.write_table(table, output)
    if as_json:
        print_json(table)
    elif output is None:
        print_table(table)


def write_rows(table: "pd.DataFrame", output: str | None, as_json: bool, **summary: Any) -> None:
    """A long table of results. On standard output, a summary in JSON takes its place."""
    if output is not None or not as_json:
        mmlseq.write_table(table, output)
    print_written(output, as_json, n_rows=len(table), **summary)


def print_written(output: str | None, as_json: bool, **summary: Any) -> None:
    if as_json:
        print_json({"output": output} | summary)


def write_document(text: str, output: str | None) -> None:
    if output is None or output == "-":
        print(text, end="")
    else:
        write_text(output, text)


def save_figure(figure: Any, path: PathLike, dpi: int = 150) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=dpi)


def probability_columns(probabilities: "pd.DataFrame") -> "pd.DataFrame":
    """A column for each class, rounded and headed ``p(0)``, ``p(1)``, ..."""
    return probabilities.round(DECIMALS).rename(columns="p({})".format)


def class_counts(classes: "pd.Index", chosen: "pd.Series") -> dict[str, Any]:
    """How often each class was chosen, for a summary."""
    counts = chosen.value_counts().reindex(classes, fill_value=0)
    return {"n_classes": len(classes), "classes": classes, "counts": counts}


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else repr(character)[1:-1]


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return _plain(value.to_dict("records"))
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
