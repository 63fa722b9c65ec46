"""Time each command as a whole process, on a small input, a usual one and ten times the usual."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import mmlseq
from experiments.common import option_parser


def seconds(arguments: str, folder: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "mmlseq", *arguments.split()], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def main(argv: Sequence[str] | None = None) -> None:
    sizes = (1_000,) if option_parser(__doc__).parse_args(argv).quick else (1_000, 100_000, 1_000_000)
    truth = mmlseq.Model.from_parameters(
        {"speed": mmlseq.Gaussian(), "turn": mmlseq.VonMises("degrees")},
        {"speed": {"mean": [0, 3, 7], "sd": [1, 1, 2]}, "turn": {"mean": [0, 180, 60], "kappa": [4, 1, 2]}},
        [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]],
    )
    commands = [
        "fit rows.csv --real speed --degrees turn -o model.json",
        "classify model.json rows.csv -o classes.csv",
        "score model.json rows.csv",
        "simulate model.json -n {n_rows} -o simulated.csv",
        "report model.json rows.csv -o report.html",
        "associations rows.csv --model model.json",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print(f"--help: {min(seconds('--help', folder) for _ in range(5)):.2f} s")
        for n_rows in sizes:
            mmlseq.write_table(truth.sample(n_rows, seed=0).round(2), Path(folder) / "rows.csv")
            if n_rows == sizes[0]:
                seconds(commands[0], folder)  # fills the kernels' cache
            times = [f"{each.split()[0]} {seconds(each.format(n_rows=n_rows), folder):.1f} s" for each in commands]
            print(f"{n_rows:,} rows: {', '.join(times)}")


if __name__ == "__main__":
    main()
