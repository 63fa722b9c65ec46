"""Simulated inputs of any size, for the benchmarks that time the whole interface."""

import shutil
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import mmlseq

ANGLE = mmlseq.VonMises("degrees", 0.01)
ATTRIBUTES: dict[Hashable, mmlseq.Family] = {"speed": mmlseq.Gaussian(0.01), "turn": ANGLE}
TRUTH = mmlseq.Model.from_parameters(
    ATTRIBUTES,
    {"speed": {"mean": [0, 3, 7], "sd": [1, 1, 2]}, "turn": {"mean": [0, 180, 60], "kappa": [4, 1, 2]}},
    [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]],
    sequence="track",
)
ROWS_PER_STRUCTURE = 1_000  # a structure's file has about a line for each of a thousand atoms


def tracks(n_rows: int) -> pd.DataFrame:
    """Sequences of 100 rows from `TRUTH`, with one speed in twenty missing."""
    table = TRUTH.sample(lengths=np.full(n_rows // 100, 100), seed=0).round(2)
    return table.assign(speed=table["speed"].mask(table.index % 20 == 7))


def visits(n_rows: int) -> pd.DataFrame:
    """Visits of ten requests, each of which tends to go round eight folders one way or the other."""
    random, n = np.random.default_rng(0), n_rows // 10
    steps = np.where(random.random((n, 10)) < 0.8, random.choice([-1, 1], (n, 1)), random.integers(8, size=(n, 10)))
    symbols = np.array(list("abcdefgh"))[steps.cumsum(axis=1) % 8]
    return pd.DataFrame({"session": np.arange(n).repeat(10), "symbol": symbols.ravel()})


def write_files(folder: Path, n_rows: int) -> None:
    """The tracks as rows.csv and rows.s, the visits as access.log and visits.txt, and a folder of structures."""
    table, requests = tracks(n_rows), visits(n_rows)
    mmlseq.write_table(table.drop(columns="class"), folder / "rows.csv")
    cases = table[["speed", "turn"]].set_axis(table.index + 1).to_csv(sep=" ", header=False, na_rep="=")
    (folder / "rows.v").write_text("tracks\n2\nspeed 1\nturn 4\n")
    (folder / "rows.s").write_text(f"rows\ntracks\n0.01\n1 0.01\n{n_rows}\n{cases}")
    with (folder / "access.log").open("w") as log:
        for row, (client, symbol) in enumerate(requests.itertuples(index=False)):
            print(f'c{client} - - [01/Jul/1995:00:00:0{row % 10} -0400] "GET /{symbol}/ HTTP/1.0" 200 1', file=log)
    lines = requests["symbol"].to_numpy().reshape(-1, 10)
    (folder / "visits.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
    (folder / "structures").mkdir()
    for copy in range(max(1, n_rows // ROWS_PER_STRUCTURE)):
        shutil.copy(mmlseq.example_structures() / "4cup.cif.gz", folder / "structures" / f"copy{copy}.cif.gz")


def print_markdown(heading: str, sizes: Sequence[int], times: Mapping[str, Sequence[float]], unit: str) -> None:
    """A row for each job. One that takes no input of varying size has a single time."""
    print(f"| {heading} | {' | '.join(f'{size:,} rows ({unit})' for size in sizes)} |")
    print("|---|" + "--:|" * len(sizes))
    for name, row in times.items():
        cells = [f"{each:,.0f}" if each >= 100 else f"{each:.2f}" if each < 10 else f"{each:.1f}" for each in row]
        print(f"| `{name}` | {' | '.join(cells + [''] * (len(sizes) - len(cells)))} |")
