"""Refusing, before any work is done, an output that cannot be written or that would lose something."""

import os
from collections.abc import Iterable
from pathlib import Path

from mmlseq.base.errors import InputError

_NOT_FOLDERS = (".csv", ".tsv", ".gz", ".xlsx", ".json", ".fasta", ".fa", ".pdb", ".cif")


def suffix_of(name: str | None) -> str:
    return Path(name or "").suffix.lower()


def are_distinct(*outputs: str | None) -> bool:
    paths = [Path(output).resolve() for output in outputs if output]
    return len(set(paths)) == len(paths)


def check_output(output: str | None, inputs: Iterable[str | None] = ()) -> None:
    """Refuse a file that cannot be written, or that is one of the inputs."""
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
    is_read_only = path.exists() and not os.access(path, os.W_OK)
    if is_read_only or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"{output}: cannot be written: permission denied")


def check_model_output(output: str | None, inputs: Iterable[str | None]) -> None:
    if output == "-":
        raise InputError("give -o a file for the model; --json prints a summary")
    check_output(output, inputs)


def check_plot(plot: str | None, inputs: Iterable[str | None]) -> None:
    check_output(plot, inputs)
    if plot is not None and suffix_of(plot) not in (".png", ".pdf", ".svg"):
        raise InputError(f"{plot}: --plot takes a .png, .pdf or .svg file")


def check_json(as_json: bool, to_standard_output: bool) -> None:
    if as_json and to_standard_output:
        raise InputError("--json and the results would share standard output; give -o a file")


def folder_output(output: str | None, inputs: Iterable[str] = ()) -> str:
    """The output, once it is known to be a good place for a folder of Parquet files."""
    from mmlseq.model.sources import require_dask

    require_dask()
    from mmlseq.distributed.writing import check_folder

    if output is None or output == "-" or suffix_of(output) in _NOT_FOLDERS:
        raise InputError("these rows are written to a folder of Parquet files; name one, as in -o rows.parquet")
    check_folder(output, inputs)
    return output


def _includes(name: str, path: Path) -> bool:
    """Whether reading ``name``, which may be a folder or a pattern of structures, would read the file."""
    if Path(name).is_file():
        return path.samefile(name)
    from mmlseq.readers.structures.sources import find_sources

    return any(Path(source.name).is_file() and path.samefile(source.name) for source in find_sources(name, None))
