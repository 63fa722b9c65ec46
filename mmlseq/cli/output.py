"""Results go to standard output or a file; everything else goes to standard error."""

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmlseq.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq.model.model import Model


def tell(text: str) -> None:
    """One line on standard error."""
    print(f"mmlseq: {printable(text)}", file=sys.stderr)


def printable(text: str) -> str:
    """Text on one line, with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)


def check_output(output: str | None, inputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of the inputs."""
    if output is None or output == "-":
        return
    path = Path(output)
    if path.is_dir() or output.endswith(("/", os.sep)):
        raise InputError(f"{output}: is a folder; give a file's name")
    if path.is_file() and any(name and _includes(name, path) for name in inputs):
        raise InputError(f"{output}: is also an input, which would be lost; give another name")
    if path.exists() and not path.is_file():  # a device or a pipe
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"{output}: cannot be written, because {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"{output}: cannot be written: permission denied")


def check_model_output(output: str | None, inputs: Iterable[str | None]) -> None:
    if output == "-":
        raise InputError("give -o a file for the model; --json prints a summary")
    check_output(output, inputs)


def _includes(name: str, path: Path) -> bool:
    """Whether reading ``name``, which may be a folder or a pattern of structures, would read the file."""
    if Path(name).is_file():
        return path.samefile(name)
    from mmlseq.readers.structures.sources import find_sources

    return any(Path(source.name).is_file() and path.samefile(source.name) for source in find_sources(name, None))


def print_json(summary: Any) -> None:
    """Strict JSON: a table becomes a list of rows, and a number that is not finite becomes null."""
    print(json.dumps(_plain(summary), indent=2, allow_nan=False))


def print_table(table: "pd.DataFrame", *, index: bool = False) -> None:
    """A table for people to read."""
    from mmlseq.base.display import as_text

    table = table.reset_index(allow_duplicates=True) if index else table
    shown = as_text(table).map(printable).rename(columns=printable)
    columns = [[name, *column] for name, column in shown.items()]
    widths = [max(map(len, column)) for column in columns]
    aligns = [str.rjust if dtype.kind in "fiu" else str.ljust for dtype in table.dtypes]
    for row in zip(*columns, strict=True):
        print("  ".join(align(cell, width) for align, cell, width in zip(aligns, row, widths, strict=True)).rstrip())


def emit(table: "pd.DataFrame", output: str | None, as_json: bool = False) -> None:
    """A short table of results: written to ``output`` if there is one, and printed as JSON or for people."""
    from mmlseq.readers.writing import write_table

    if output is not None:
        write_table(table, output)
    if as_json:
        print_json(table)
    elif output is None:
        print_table(table)


def check_json(as_json: bool, to_standard_output: bool) -> None:
    if as_json and to_standard_output:
        raise InputError("--json and the results would share standard output; give -o a file")


def write_rows(table: "pd.DataFrame", output: str | None, as_json: bool, **summary: Any) -> None:
    """A long table of results. On standard output, a summary in JSON takes its place."""
    from mmlseq.readers.writing import write_table

    if output is not None or not as_json:
        write_table(table, output)
    print_written(output, as_json, n_rows=len(table), **summary)


def print_written(output: str | None, as_json: bool, **summary: Any) -> None:
    if as_json:
        print_json({"output": output} | summary)


def class_counts(classes: "pd.Index", path: Any) -> dict[str, Any]:
    """How often each class was chosen, for a summary."""
    import numpy as np

    return {"n_classes": len(classes), "classes": classes, "counts": np.bincount(path, minlength=len(classes))}


def is_chain_mixture(model: Any) -> bool:
    from mmlseq.chains.mixture import ChainMixture

    return isinstance(model, ChainMixture)


def describe(model: "Model") -> dict[str, Any]:
    """A model's summary for scripts."""
    from mmlseq.base.display import label

    summary: dict[str, Any] = {"n_classes": model.n_classes, "order": model.order}
    if fitting := model.state.fitting:
        length = model.message_length
        summary |= {"n_rows": fitting.n_rows, "n_sequences": fitting.n_sequences, "stopped": model.stopped}
        summary["message_length"] = {name: getattr(length, name) for name in ("total", "hypothesis", "data", "parts")}
    summary["attributes"] = {label(name): type(family).__name__ for name, family in model.attributes.items()}
    summary["levels"] = {label(name): f.alphabet for name, f in model.attributes.items() if hasattr(f, "alphabet")}
    summary["parameters"] = {label(name): values for name, values in model.parameters.items()}
    return summary | {name: getattr(model, name) for name in ("classes", "abundances", "initial", "transitions")}


def print_model(model: "Model", as_json: bool = False) -> None:
    """The class table, the attributes and the message's length."""
    from mmlseq.base.display import caption, counted, label

    if as_json:
        print_json(describe(model))
        return
    print_table(model.summary(), index=True)
    print()
    for name, family in model.attributes.items():
        print(printable(f"{label(name)}: {caption(family)}"))
    length = repr(model.message_length) if model.state.fitting else "stated"
    print(f"\n{counted(model.n_classes, 'class')}, order {model.order}: {length}")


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
