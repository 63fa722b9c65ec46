"""Real data with default settings, beside the plain fit: series, labelled rows, and Snob's samples."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import mmlseq
from experiments.common import option_parser, real_data
from mmlseq import Categorical, VonMises

LABELLED = ("iris", "wine", "sonar", "ecoli", "yeast", "penguins")
SNOB_SAMPLES = ("sd1", "6m2r2c", "6r1b", "6r1c", "vm")
_FITTED_SHARE = 0.7
_RADIANS = VonMises("radians")


class Series(NamedTuple):
    file: str
    attributes: dict[str, Any]
    sequence: str | None = None


def _free(*columns: str) -> dict[str, Any]:
    return dict.fromkeys(columns)


SERIES = [
    Series("earthquakes", _free("count")),
    Series("speed", _free("rt", "corr"), "series"),
    Series("elk", {"step_km": None, "angle_rad": _RADIANS}, "id"),
    Series("geyser", _free("waiting", "duration")),
    Series("occupancy", _free("Temperature", "Humidity", "Light", "CO2"), "part"),
    Series("alanine_dipeptide_302K", dict.fromkeys(["phi", "psi"], VonMises("degrees")), "segment"),
    Series("fedfunds", _free("fedfunds")),
    Series("areturns", _free("areturns")),
    Series("gnp", _free("growth")),
    Series("dax", _free("logret")),
    Series("muskox", {"step": None, "angle": _RADIANS}),
    Series("haggis", {"step": None, "angle": _RADIANS}, "ID"),
    Series("balance", dict.fromkeys(["d1", "d2", "d3", "d4"], Categorical())),
    Series("nonverbal", dict.fromkeys(["p_vocalizing", "p_looking", "t_vocalizing", "t_looking"], Categorical()), "id"),
]


def measure(folder: Path, series: Series) -> Iterator[tuple[str, Any]]:
    """The count comes from all the rows. The later rows of each sequence are priced by a fit to the earlier ones."""
    table = pd.read_csv(folder / f"{series.file}.csv")
    if series.file == "elk":  # its one step of 0 comes late, where a fit that has seen none would refuse it
        table["step_km"] = table["step_km"].where(table["step_km"] > 0)
    groups = table.groupby(np.zeros(len(table)) if series.sequence is None else series.sequence, sort=False)
    early = groups.cumcount() < _FITTED_SHARE * groups[table.columns[-1]].transform("size")
    keywords: dict[str, Any] = {"sequence": series.sequence, "order": 0 if series.file == "balance" else None}
    yield "data", series.file
    for name, plain in (("plain", True), ("default", False)):
        yield f"{name} classes", mmlseq.fit(table, series.attributes, plain=plain, **keywords).n_classes
        earlier = mmlseq.fit(table[early], series.attributes, plain=plain, **keywords)
        yield f"{name} score", earlier.code_lengths(table)[~early].mean()


def labelled_rows(folder: Path, name: str) -> Iterator[tuple[str, Any]]:
    table = pd.read_csv(folder / f"{name}.csv.gz")
    yield "data", name
    for method, plain in (("plain", True), ("default", False)):
        model = mmlseq.fit(table.drop(columns="label"), order=0, plain=plain)
        yield f"{method} classes", model.n_classes
        yield f"{method} score", adjusted_rand_score(table["label"], model.decode(table))


def snob_sample(folder: Path, name: str) -> Iterator[tuple[str, Any]]:
    yield "data", name
    for method, plain in (("plain", True), ("default", False)):
        model = mmlseq.fit_snob(folder / f"{name}.s", order=0, plain=plain)
        yield f"{method} classes", model.n_classes
        yield f"{method} score", model.message_length.total


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    warnings.simplefilter("ignore", mmlseq.Notice)
    folder = real_data("")
    if folder is None:
        print("set MMLSEQ_DATA to run this on real data")
        return
    some = slice(1 if options.quick else None)
    tables = {
        "nits a later row": [measure(folder / "series", series) for series in SERIES[some]],
        "adjusted Rand index": [labelled_rows(folder / "labelled" / "rows", name) for name in LABELLED[some]],
        "nits in all": [snob_sample(folder / "snob", name) for name in SNOB_SAMPLES[some]],
    }
    results = pd.DataFrame([dict(row, score=score) for score, rows in tables.items() for row in rows])
    print(results.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
