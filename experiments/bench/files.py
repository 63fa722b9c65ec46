"""Time reading and writing a CSV file against pandas and Arrow. A ratio below 1 means that we are faster."""

import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from experiments.common import option_parser
from mmlseq.readers.tables import read_table
from mmlseq.readers.writing import write_table


def angles(n_rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    phi, psi = random.uniform(-180, 180, (2, n_rows)).round(1)
    residues = random.choice(list("ACDEFGHIKLMNPQRSTVWY"), n_rows)
    return pd.DataFrame({"segment": np.arange(n_rows) // 200, "aa": residues, "phi": phi, "psi": psi})


def compare(table: pd.DataFrame, path: Path) -> None:
    jobs: dict[str, list[Callable[[], object]]] = {
        "write": [
            lambda: write_table(table, path),
            lambda: table.to_csv(path, index=False),
            lambda: pyarrow.csv.write_csv(pa.Table.from_pandas(table), path),
        ],
        "read": [lambda: read_table(path), lambda: pd.read_csv(path), lambda: pyarrow.csv.read_csv(path).to_pandas()],
    }
    for name, calls in jobs.items():
        ours, by_pandas, by_arrow = (quickest(call, 3) for call in calls)
        ratios = f"{ours / by_pandas:.2f} of pandas's time, {ours / by_arrow:.2f} of Arrow's"
        print(f"{name:5} {len(table):>9,} rows: {ours:.3f} s, {ratios}")


def compare_parsers(table: pd.DataFrame, path: Path) -> None:
    """One cell that spans two lines sends the whole file through Python's reader instead of Arrow's."""
    write_table(table, path)
    with path.open("a") as file:
        file.write('0,"two\nlines",0.5,0.5\n')
    print(f"read  {len(table):>9,} rows: {quickest(lambda: read_table(path), 1):.3f} s by Python's reader")


def quickest(call: Callable[[], object], runs: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=runs))


def main(argv: list[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (20_000,) if options.quick else (2_000, 200_000, 2_000_000):
            compare(angles(n_rows), Path(folder) / "angles.csv")
            compare_parsers(angles(n_rows), Path(folder) / "angles.csv")


if __name__ == "__main__":
    main()
