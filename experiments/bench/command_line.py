"""Time every command as a whole process, on a small input, a usual one and ten times the usual."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from experiments.bench._inputs import print_markdown, write_files
from experiments.bench._timing import timed
from experiments.common import option_parser

SIZES = (500, 5_000, 50_000)
FIT = "fit rows.csv --sequence track --real speed --degrees turn -o model.json"
# In this order, since some read what others wrote.
COMMANDS = [
    FIT,
    "classify model.json rows.csv -o classes.csv",
    "score model.json rows.csv",
    "simulate model.json -n {n_rows} -o simulated.csv",
    "report model.json rows.csv -o report.html",
    "filter model.json rows.csv -o filtered.csv",
    "forecast model.json rows.csv --steps 5 -o forecast.csv",
    "impute model.json rows.csv -o imputed.csv",
    "paths model.json rows.csv -n 5 -o paths.csv",
    "revise model.json rows.csv --split 0 -o split.json",
    "compare model.json split.json --data rows.csv",
    "counts model.json rows.csv --counts 4",
    "standard-errors model.json rows.csv --replicates 39",
    "residuals model.json rows.csv -o residuals.csv",
    "dwell-times model.json rows.csv",
    "associations rows.csv --model model.json",
    "sessions access.log -o visits.csv",
    "surprises visits.csv",
    "chains visits.txt --lines -o chains.json",
    "dihedrals structures -o angles.csv",
    "predict-angles protein angles.csv -o predicted.csv",
]
WITHOUT_INPUT = ["--help", "show model.json", "demo -o demo --max-classes 4"]


def seconds(arguments: str, folder: str) -> float:
    command = [sys.executable, "-m", "mmlseq", *arguments.split()]
    finished, taken = timed(partial(subprocess.run, command, cwd=folder, capture_output=True, text=True))
    if finished.returncode:
        raise SystemExit(f"mmlseq {arguments} failed:\n{finished.stderr}")
    return taken


def main(argv: Sequence[str] | None = None) -> None:
    quick = option_parser(__doc__).parse_args(argv).quick
    sizes, commands = (SIZES[:1], COMMANDS[:2]) if quick else (SIZES, COMMANDS)
    times: dict[str, list[float]] = {}
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), n_rows)
            if not times:
                seconds(FIT, folder)  # fills the kernels' cache
                times = {command: [seconds(command, folder)] for command in WITHOUT_INPUT[: 1 if quick else None]}
            for command in commands:
                times.setdefault(command.format(n_rows="N"), []).append(seconds(command.format(n_rows=n_rows), folder))
    print_markdown("Command", sizes, times, "s")


if __name__ == "__main__":
    main()
