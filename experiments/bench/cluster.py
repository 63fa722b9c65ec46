"""Time passes of 16 classes on two single-thread Dask workers, each capped at 1 GB, against two threads in memory."""

import re
import statistics
import tempfile
import time
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, Worker

import mmlseq
from experiments.common import option_parser
from mmlseq.distributed.scheduling import cluster
from mmlseq.engine.problem import Data
from mmlseq.engine.tables import adapted
from mmlseq.model.sources import open_source

N_CLASSES, SEQUENCE_ROWS, MEMORY = 16, 200, "1GB"


def truth(family: str) -> mmlseq.Model:
    """Sticky classes on a grid of four by four."""
    one = mmlseq.VonMises("degrees") if family == "angles" else mmlseq.Gaussian()
    spread = {"kappa": np.full(N_CLASSES, 12.0)} if family == "angles" else {"sd": np.full(N_CLASSES, 17.0)}
    means = np.array(np.divmod(np.arange(N_CLASSES), 4)) * 90.0 - 135
    parameters: dict[Hashable, dict] = {"phi": {"mean": means[0], **spread}, "psi": {"mean": means[1], **spread}}
    transitions = 0.8 * np.eye(N_CLASSES) + 0.2 / N_CLASSES
    return mmlseq.Model.from_parameters(dict.fromkeys(parameters, one), parameters, transitions, sequence="segment")


def write_files(model: mmlseq.Model, folder: Path, n_files: int, file_rows: int, rounded: bool) -> list[Path]:
    files = [folder / f"part-{number:03}.parquet" for number in range(n_files)]
    for number, file in enumerate(files):
        table = model.sample(seed=number, lengths=np.full(file_rows // SEQUENCE_ROWS, SEQUENCE_ROWS))
        table = table.drop(columns="class").assign(segment=table["segment"] + number * file_rows)
        (table.round(1) if rounded else table).to_parquet(file, index=False)
    return files


def linked(files: list[Path], folder: Path) -> Path:
    folder.mkdir()
    for file in files:
        (folder / file.name).hardlink_to(file)
    return folder


def seconds_per_pass(model: mmlseq.Model, table: object, repeats: int) -> tuple[float, float]:
    """The median pass, and the time to survey and load the rows."""
    started = time.perf_counter()
    source = open_source(table, "segment", None, 2)
    data: Data = source.load(adapted(source, model.attributes))
    loading, hypothesis, times = time.perf_counter() - started, model.state.laid_out_as(data.layout).hypothesis, []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        data.sweep(hypothesis)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]), loading


def _memory(dask_worker: Worker) -> tuple[float, float]:
    written = getattr(dask_worker.data, "cumulative_metrics", {}).get(("disk-write", "bytes"), 0)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())  # getrusage would count the parent's
    return int(peak[0]) * 1024 / 1e6, written / 1e6


def report_memory(client: Client, addresses: set[str]) -> None:
    peaks, spills = zip(*client.run(_memory).values(), strict=True)
    lost = len(addresses - set(client.nthreads()))
    print(f"a worker's peak memory {max(peaks):,.0f} MB; {sum(spills):,.0f} MB spilled; {lost} workers lost")


def main(argv: list[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--family", choices=["angles", "reals"], default="angles")
    parser.add_argument("--unrounded", action="store_true", help="keep every digit, so that values cannot be packed")
    parser.add_argument("--search", action="store_true", help="find the classes afresh instead of refitting")
    options = parser.parse_args(argv)
    model, file_rows = truth(options.family), 2_000 if options.quick else 1_000_000
    sizes, repeats = ((5, 10), 2) if options.quick else ((5, 10, 25, 50), 5)
    with tempfile.TemporaryDirectory() as scratch:
        files = write_files(model, Path(scratch), sizes[-1], file_rows, not options.unrounded)
        folders = {size: linked(files[:size], Path(scratch, str(size))) for size in sizes}
        in_memory = {size: seconds_per_pass(model, pd.read_parquet(folders[size]), repeats)[0] for size in sizes[:2]}

        with cluster(workers=2, memory_limit="4GB"):
            for size, theirs in in_memory.items():
                ours, _ = seconds_per_pass(model, folders[size], repeats)
                print(
                    f"{size * file_rows:>10,} rows that fit: {theirs / ours:.0%} of two threads' speed ({theirs:.3f} s)"
                )

        with cluster(workers=2, memory_limit=MEMORY) as client:
            addresses, per_row = set(client.nthreads()), {}
            for size, folder in folders.items():
                seconds, loading = seconds_per_pass(model, folder, repeats)
                per_row[size] = seconds / (size * file_rows) * 1e9
                pace = f"{per_row[size]:.1f} ns a row, {per_row[size] / per_row[sizes[0]]:.2f} of the smallest's"
                print(
                    f"{size * file_rows:>10,} rows at {MEMORY}: a pass {seconds:.3f} s, {pace}; loading {loading:.1f} s"
                )
            started = time.perf_counter()
            if options.search:
                fitted = mmlseq.fit(folder, model.attributes, sequence="segment")
            else:
                fitted = model.refit(folder, max_iter=3, tol=0)
            print(f"{fitted} in {time.perf_counter() - started:.0f} s")
            report_memory(client, addresses)
        print(f"a pass over a billion rows: {2 * per_row[sizes[-1]]:.0f} core-seconds")


if __name__ == "__main__":
    main()
