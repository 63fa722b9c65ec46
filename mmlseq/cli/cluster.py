"""The options for Dask, and the choice between a table in memory and one in partitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli.output import check_output

Workers = Annotated[
    int | None, typer.Option("--workers", min=1, max=1024, metavar="N", help="Start N Dask workers on this machine.")
]
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster.")]
Checkpoint = Annotated[
    str | None, typer.Option("--checkpoint", metavar="FILE", help="Follow the search in this file, or resume from it.")
]

_OTHER_FORMATS = (".csv", ".tsv", ".gz", ".xlsx", ".json", ".fasta", ".fa", ".pdb", ".cif")


def partitioned_input(files: Sequence[str], workers: int | None, scheduler: str | None) -> str | None:
    """The Parquet folder that the arguments name, if they do. On a cluster, one Parquet file serves too."""
    from mmlseq.readers.folders import is_parquet_file, is_parquet_folder
    from mmlseq.readers.structures import is_structure

    folders = [file for file in files if is_parquet_folder(file) and not is_structure(file)]
    if folders and len(files) > 1:
        raise InputError(f"{folders[0]}: a folder of Parquet files must be the only input")
    if not folders and workers is None and scheduler is None:
        return None
    if not Path(files[0]).exists():
        raise InputError(f"{files[0]}: no such file or folder")
    if not folders and not (len(files) == 1 and is_parquet_file(files[0])):
        raise InputError("with --workers or --scheduler, give one Parquet file, or one folder of them")
    from mmlseq.model.sources import require_dask

    require_dask()
    return files[0]


def check_checkpoint(checkpoint: str | None, output: str | None, files: Sequence[str]) -> None:
    check_output(checkpoint, files)
    if checkpoint is not None and (checkpoint == "-" or Path(checkpoint).resolve() == Path(output or "-").resolve()):
        raise InputError("--checkpoint needs a file of its own")


def check_folder_output(output: str | None, inputs: Sequence[str] = ()) -> str:
    from mmlseq.model.sources import require_dask

    require_dask()
    from mmlseq.distributed.writing import check_folder

    if output in (None, "-") or Path(str(output)).suffix.lower() in _OTHER_FORMATS:
        raise InputError("these rows are written to a folder of Parquet files; name one, as in -o rows.parquet")
    check_folder(str(output), inputs)
    return str(output)


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Make the cluster that the options ask for, if any, the active one."""
    if workers is None and scheduler is None:
        yield
        return
    if workers is not None and scheduler is not None:
        raise InputError("give --workers or --scheduler, not both")
    from mmlseq.distributed.scheduling import cluster

    with cluster(workers, scheduler):
        yield
