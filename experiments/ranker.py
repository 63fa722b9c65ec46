"""Held-out AUC against class imbalance: the ranker, linear discriminant analysis and logistic regression."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mmlseq
from experiments.common import option_parser, publish, real_data
from mmlseq.criticism.ranker import auc

OTHER_ROWS = 2000
SENSORS = ["Temperature", "Humidity", "Light", "CO2", "HumidityRatio"]
Labelled = tuple[np.ndarray, np.ndarray]


def simulated(freedom: float | None, rng: np.random.Generator) -> tuple[Labelled, Labelled]:
    """Eight correlated features, with Gaussian or Student noise; events are shifted."""
    labels = np.arange(20_000) % 2 == 0
    noise = rng.normal(size=(len(labels), 8)) if freedom is None else rng.standard_t(freedom, (len(labels), 8))
    features = (noise + np.outer(labels, np.linspace(1, 0, 8))) @ (np.eye(8) + 0.3)
    return (features[:10_000], labels[:10_000]), (features[10_000:], labels[10_000:])


def occupancy(table: pd.DataFrame, rng: np.random.Generator) -> tuple[Labelled, Labelled]:
    """The published split, by period, so that no test row has a neighbour in training."""
    features, labels = table[SENSORS].to_numpy(), table["Occupancy"].to_numpy() == 1
    training = (table["part"] == "datatraining").to_numpy()
    return (features[training], labels[training]), (features[~training], labels[~training])


def compare(training: Labelled, test: Labelled, n_events: int, rng: np.random.Generator) -> dict[str, float]:
    wanted = ((training[1], n_events), (~training[1], OTHER_ROWS))
    rows = np.concatenate([rng.choice(np.flatnonzero(kind), count, replace=False) for kind, count in wanted])
    features, labels = training[0][rows], training[1][rows]
    peers = {
        "Linear discriminant": LinearDiscriminantAnalysis(),
        "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    return {"Ranker": mmlseq.fit_ranker(features, labels).auc(*test)} | {
        name: auc(peer.fit(features, labels).decision_function(test[0]), test[1]) for name, peer in peers.items()
    }


def draw(numbers: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.5, 2.7))
    panels = figure.subplots(1, numbers["data"].nunique())
    for ax, (data, part) in zip(panels, numbers.groupby("data", sort=False), strict=True):
        for marker, (method, line) in zip("os^", part.groupby("method", sort=False), strict=True):
            ratio = OTHER_ROWS / line["events"]
            ax.errorbar(ratio, line["mean"], 2 * line["sem"], marker=marker, markersize=3, capsize=2, label=method)
        ax.set(title=data, xscale="log", xlabel="Other rows per event in training")
    panels[0].set_ylabel("Held-out AUC (mean ± 2 s.e.)")
    panels[0].legend()
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    sources: dict[str, Callable[[np.random.Generator], tuple[Labelled, Labelled]]] = {
        "Gaussian": partial(simulated, None),
        "Student, 2 d.f.": partial(simulated, 2),
    }
    if path := real_data("series/occupancy.csv"):
        sources["Room occupancy"] = partial(occupancy, pd.read_csv(path))
    rows = []
    for data, source in sources.items():
        for n_events in (20,) if options.quick else (5, 20, 100, 1000):
            for seed in range(2 if options.quick else 10):
                rng = np.random.default_rng(seed)
                rows += [(data, n_events, *item) for item in compare(*source(rng), n_events, rng).items()]
    results = pd.DataFrame(rows, columns=["data", "events", "method", "auc"])
    numbers = results.groupby(["data", "events", "method"], sort=False)["auc"].agg(["mean", "sem"]).reset_index()
    publish(options, "ranker", numbers, draw(numbers), "Which method ranks rare events best? Higher is better")


if __name__ == "__main__":
    main()
