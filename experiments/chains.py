"""Mixtures of chains by message length and by BIC: how often the true count is found, and held-out code lengths."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import beta

import mmlseq
from experiments.chain_baselines import bic_sweep, simulate, transition_counts
from experiments.common import option_parser, publish, real_data

# Sequences, symbols, mean length, and the share of rows in which a class has its own probabilities.
DESIGNS = {
    "500 sequences, 8 symbols,\nall rows differ": (500, 8, 12, 1.0),
    "1,000 sequences, 10 symbols,\n40% of rows differ": (1000, 10, 20, 0.4),
}


def counts_found(true_counts: range, repetitions: int, restarts: int) -> Iterator[dict[str, Any]]:
    for design, (n_sequences, n_symbols, length, own_rows) in DESIGNS.items():
        for true in true_counts:
            for repetition in range(repetitions):
                random = np.random.default_rng([true, repetition])
                table, _ = simulate(true, n_sequences, n_symbols, length, random, own_rows)
                model = mmlseq.fit_chains(table)
                counts = transition_counts([each[:-1] for each in model.sequences_of(table)], model.symbols[:-1])
                rival = bic_sweep(counts, random, true_counts.stop + 1, restarts)
                for method, found in {"message length": model.n_classes, "BIC": len(rival.log_abundances)}.items():
                    yield {"design": design.replace("\n", " "), "true": true, "method": method, "found": found}


def real_sequences() -> Iterator[tuple[str, list[list[str]]]]:
    if path := real_data("sequences/msnbc323.txt"):
        yield "msnbc", list(mmlseq.read_sequences(path))
    if path := real_data("sequences/biofam.csv"):
        yield "biofam", mmlseq.read_table(path, all_text=True).filter(regex=r"^a\d").to_numpy().tolist()
    if path := real_data("logs/nasa_19950801.log"):
        yield "NASA", [list(visit)[:-1] for _, visit in mmlseq.read_sessions(path).groupby("session")["symbol"]]


def held_out(restarts: int) -> Iterator[dict[str, Any]]:
    """Bits for each symbol, ends counted, of sequences 1, 5, 9, ... Plain EM is told the held-out symbols too."""
    for name, sequences in real_sequences():
        train, test = [each for i, each in enumerate(sequences) if i % 4], sequences[::4]
        per_bit = math.log(2) * sum(len(each) + 1 for each in test)
        for method, n_classes in {"message length": None, "one class": 1}.items():
            model = mmlseq.fit_chains(train, n_classes=n_classes)
            yield {
                "data": name,
                "method": method,
                "classes": model.n_classes,
                "bits": model.code_lengths(test).sum() / per_bit,
            }
        alphabet = sorted({symbol for each in sequences for symbol in each})
        rival = bic_sweep(transition_counts(train, alphabet), np.random.default_rng(0), restarts=restarts)
        bits = -rival.log_likelihood(transition_counts(test, alphabet)) / per_bit
        yield {"data": name, "method": "BIC", "classes": len(rival.log_abundances), "bits": bits}


def draw(found: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 3))
    panels = figure.subplots(1, len(DESIGNS), sharey=True)
    for ax, design in zip(panels, DESIGNS, strict=True):
        runs = found[found["design"] == design.replace("\n", " ")]
        for shift, marker, (method, rows) in zip((-0.1, 0.1), "os", runs.groupby("method", sort=False), strict=True):
            right = (rows["found"] == rows["true"]).groupby(rows["true"])
            hits, n = right.sum(), right.size()
            low, high = beta.ppf([[0.05], [0.95]], hits + 0.5, n - hits + 0.5)
            errors = 100 * np.maximum([hits / n - low, high - hits / n], 0)
            ax.errorbar(hits.index + shift, 100 * hits / n, errors, marker=marker, elinewidth=0.6, label=method)
        ax.set(title=design, xlabel="True number of chains", xticks=runs["true"].unique())
    panels[0].set_ylabel("True count found\n(%, with 90% interval)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--repetitions", type=int, default=2, help="data sets for each design and true count")
    parser.add_argument("--restarts", type=int, default=3, help="of plain EM, for each class count")
    options = parser.parse_args(argv)
    sizes = (range(1, 3), 1, 1) if options.quick else (range(1, 9), options.repetitions, options.restarts)
    if not options.quick and len(bits := pd.DataFrame(held_out(options.restarts))):
        publish(options, "chains_held_out", bits)
        print(bits.to_string(index=False), flush=True)
    found = pd.DataFrame(counts_found(*sizes))
    publish(options, "chains", found, draw(found), "How often is the true number of chains found?")
    print((found["found"] == found["true"]).groupby([found["design"], found["method"]]).agg(["sum", "size"]))


if __name__ == "__main__":
    main()
