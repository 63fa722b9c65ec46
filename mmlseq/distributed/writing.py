"""Writing partitions to a folder of Parquet files, which appears only once it is whole."""

import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from dask.delayed import Delayed

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.distributed.partitions import task
from mmlseq.distributed.scheduling import compute

_MARK = "_mmlseq"  # readers of Parquet folders pass over names that begin with an underscore
_OUR_FILE = re.compile(rf"part-\d{{6}}\.parquet|{_MARK}")


def check_folder(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a place where writing would lose something other than an earlier output, or add to an input."""
    target = Path(path).resolve()
    if any(target.is_relative_to(Path(name).resolve()) for name in inputs):
        raise InputError(f"{path}: is or lies within an input; give another name")
    if target.exists() and not target.is_dir():
        raise InputError(f"{path}: is a file, but this output is a folder of Parquet files; give another name")
    names = [file.name for file in target.iterdir()] if target.exists() else []
    if names and not (_MARK in names and all(map(_OUR_FILE.fullmatch, names))):
        raise InputError(f"{path}: the folder holds files that mmlseq did not write; give another name")


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a scratch folder, which takes the place of ``path`` if the block succeeds and writes to it."""
    check_folder(path)
    target = Path(path).resolve()
    scratch, earlier = (target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}") for _ in range(2))
    scratch.mkdir(parents=True)
    try:
        (scratch / _MARK).touch()
        yield scratch
        if not any(scratch.glob("part-*")):
            return
        if target.exists():
            target.rename(earlier)
        scratch.rename(target)
        shutil.rmtree(earlier, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_folder(table: Any, path: PathLike) -> None:
    """Write a Dask DataFrame, with a file for each partition."""
    with new_folder(path) as scratch:
        compute(writes(table.to_delayed(optimize_graph=False), scratch))


def writes(tables: Sequence[Delayed], folder: Path) -> list[Delayed]:
    """Tasks that write a file for each table with rows, named so that any reader keeps their order."""
    return [task(_write, table, file=folder / f"part-{i:06}.parquet") for i, table in enumerate(tables)]


def _write(table: pd.DataFrame, file: Path) -> None:
    if not file.parent.is_dir():
        raise InputError(f"a worker cannot see {file.parent.parent}; write to a file system that all of them share")
    if len(table):
        table.to_parquet(file, index=False)
