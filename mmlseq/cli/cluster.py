"""The options for Dask, and the choice between a table in memory and one in partitions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from mmlseq.base.errors import InputError
from mmlseq.cli.options import option


@dataclass(frozen=True)
class Cluster:
    workers: Annotated[
        int | None, option("--workers", "N", "Start N Dask workers on this machine.", min=1, max=1024)
    ] = None
    scheduler: Annotated[str | None, option("--scheduler", "ADDRESS", "Use a running Dask cluster.")] = None

    @property
    def is_wanted(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    def connected(self) -> AbstractContextManager[object]:
        """A block in which the cluster that the options ask for, if any, is the active one."""
        if not self.is_wanted:
            return nullcontext()
        if self.workers is not None and self.scheduler is not None:
            raise InputError("give --workers or --scheduler, not both")
        from mmlseq.distributed.scheduling import cluster

        return cluster(self.workers, self.scheduler)

    def takes(self, files: Sequence[str]) -> bool:
        """Whether Dask is to read the input: a folder of Parquet files or, on a cluster, one such file."""
        from mmlseq.model.sources import require_dask
        from mmlseq.readers.folders import is_parquet_file, is_parquet_folder
        from mmlseq.readers.structures import is_structure

        folders = [file for file in files if is_parquet_folder(file) and not is_structure(file)]
        if folders and len(files) > 1:
            raise InputError(f"{folders[0]}: a folder of Parquet files must be the only input")
        if not folders and not self.is_wanted:
            return False
        if not Path(files[0]).exists():
            raise InputError(f"{files[0]}: no such file or folder")
        if not folders and not (len(files) == 1 and is_parquet_file(files[0])):
            raise InputError("with --workers or --scheduler, give one Parquet file, or one folder of them")
        require_dask()
        return True
