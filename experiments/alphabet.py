"""Fit the structural alphabet that comes with the package, and measure it on chains that it has not seen.

With MMLSEQ_DATA set, this fits proteins/train.csv.gz with default settings and replaces mmlseq/data/alphabet.json.
It also fits independent von Mises angles, to show what the correlations save. A quick run, or one with --output or
--chains, leaves the package's alphabet alone.
"""

import math
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mmlseq
from experiments.common import FIGURES, option_parser, output_folder, publish, real_data
from mmlseq.plots.proteins import plot_ramachandran
from mmlseq.proteins import cross_table, fit_structures
from mmlseq.proteins.fitting import ALPHABET_FILE

KINDS = {**dict.fromkeys("HGI", "helix"), **dict.fromkeys("EB", "strand")}
RESAMPLES = 1000


def read(name: str) -> pd.DataFrame | None:
    path = real_data(f"proteins/{name}.csv.gz")
    if path is None:
        return None
    table = pd.read_csv(path, dtype={"chain": str})
    return table.assign(kind=table["ss"].map(KINDS).fillna("other"))


def first_chains(table: pd.DataFrame, n: int | None) -> pd.DataFrame:
    return table[table["chain"].isin(table["chain"].unique()[:n])]


def with_interval(name: str, values: pd.Series, chains: pd.Series) -> dict[str, float]:
    """The mean over residues, and its 95% interval from resampling whole chains."""
    totals = values.groupby(chains).agg(["sum", "count"]).to_numpy(float)
    resampled = totals[np.random.default_rng(0).integers(len(totals), size=(RESAMPLES, len(totals)))].sum(1)
    low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return {name: values.mean(), f"{name} low": low, f"{name} high": high}


def measure(model: mmlseq.Model, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Bits are for the rows with both angles: sent alone, or "in context", after each segment's first psi."""
    complete = test.dropna(subset=["phi", "psi"])
    figures = {"classes": model.n_classes, "nits": model.message_length.total}
    figures |= with_interval("test bits", model.code_lengths(complete) / math.log(2), complete["chain"])
    figures["test bits in context"] = model.code_lengths(test)[complete.index].mean() / math.log(2)
    if "kind" in train:
        counts = cross_table(model, train, "kind")
        guesses = (model.memberships(test) @ counts.div(counts.sum(axis=1), axis=0).fillna(0)).idxmax(axis=1)
        figures |= with_interval("percent right", 100.0 * (guesses == test["kind"]), test["chain"])
    return figures


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--chains", type=int, help="fit only the first so many chains")
    parser.add_argument("--max-classes", type=int)
    parser.add_argument("--alphabet-only", action="store_true", help="skip the fit with independent angles")
    options = parser.parse_args(argv)
    trial = options.quick or options.output or options.chains or options.max_classes
    if not trial:
        options.output = FIGURES.parent / "docs" / "figures"
    train, test = read("train"), read("test")
    if train is None or test is None:
        if not options.quick:
            parser.error("set MMLSEQ_DATA to the folder that holds proteins/, or use --quick")
        train, test = mmlseq.example_proteins(), mmlseq.example_proteins().iloc[:2000]
    train = first_chains(train, options.chains or (2 if options.quick else None))
    cap = options.max_classes or (3 if options.quick else None)
    angles, angle = train[["segment", "phi", "psi"]], mmlseq.VonMises("degrees")
    fits = {
        "alphabet": lambda: fit_structures(angles, max_classes=cap),
        "independent angles": lambda: mmlseq.fit(
            angles, {"phi": angle, "psi": angle}, sequence="segment", max_classes=cap
        ),
    }
    figure = Figure(figsize=(7.2, 6), layout="constrained")
    rows = []
    for name in list(fits)[: 1 if options.alphabet_only else None]:
        began = time.perf_counter()
        model = fits[name]()
        rows.append({"model": name, "seconds": time.perf_counter() - began} | measure(model, train, test))
        if name == "alphabet":
            model.save(output_folder(options) / "alphabet.json" if trial else ALPHABET_FILE)
            plot_ramachandran(model, train, figure.subplots())
        publish(options, "alphabet", pd.DataFrame(rows), figure)
    numbers = pd.DataFrame(rows).set_index("model")
    print(numbers.T.to_string(float_format="{:,.3f}".format))
    if len(numbers) > 1:
        saved = numbers.iloc[1] - numbers.iloc[0]
        print(f"The alphabet saves {saved['nits']:,.0f} nits and {saved['classes']:.0f} classes.")


if __name__ == "__main__":
    main()
