"""Folders of Parquet files, which together hold one table."""

import os
import re
from pathlib import Path
from typing import Any

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike

_SUFFIXES = (".parquet", ".parq", ".pq")


def is_parquet_folder(path: Any) -> bool:
    """Whether ``path`` names a folder with a Parquet file somewhere in it."""
    return isinstance(path, str | os.PathLike) and Path(path).is_dir() and bool(_files_under(Path(path)))


def is_parquet_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _SUFFIXES and Path(path).is_file()


def parquet_files(path: PathLike) -> list[Path]:
    """A folder's Parquet files in the order of their rows, in which part.2 comes before part.10."""
    if Path(path).is_file():
        return [Path(path)]
    if not (files := _files_under(Path(path))):
        raise InputError(f"{path}: the folder holds no .parquet files")
    return sorted(files, key=_natural_order)


def _files_under(folder: Path) -> list[Path]:
    # Writers keep their metadata and unfinished files under names that begin with a dot or an underscore.
    found = (file for file in folder.rglob("*") if file.suffix.lower() in _SUFFIXES and not file.is_dir())
    return [file for file in found if not any(part[0] in "._" for part in file.relative_to(folder).parts)]


def _natural_order(file: Path) -> tuple[list[Any], str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(file)))], str(file)
