"""The twist: estimates from the single best path are biased, and those from fractional memberships are not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

import mmlseq
from experiments.common import option_parser, publish
from experiments.two_classes import ATTRIBUTES, band, draw_rows, summarise, truth

N_ROWS = 5000
STAY = 0.8
SEPARATIONS = (5.0, 4.0, 3.0, 2.5, 2.0, 1.75, 1.5, 1.25)
QUANTITIES = {
    "separation": "Distance between means (sd)",
    "sd": "Standard deviation",
    "stay": "Chance of staying in a class",
}


def by_best_path(model: mmlseq.Model, table: pd.DataFrame) -> mmlseq.Model:
    """Give each row wholly to its class on the best path, estimate, and repeat until the path settles."""
    path = None
    for _ in range(100):
        previous, path = path, model.decode(table).to_numpy()
        classes = table["x"].groupby(path).agg(["mean", "std"]).dropna()
        if len(classes) < 2 or (previous is not None and np.array_equal(previous, path)):
            break
        counts = np.bincount(2 * path[:-1] + path[1:], minlength=4).reshape(2, 2) + 0.5
        parameters: dict[Any, Any] = {"x": {"mean": classes["mean"], "sd": classes["std"]}}
        model = mmlseq.Model.from_parameters(ATTRIBUTES, parameters, counts / counts.sum(1, keepdims=True))
    return model


def quantities(model: mmlseq.Model) -> pd.Series:
    x = model.parameters["x"]
    return pd.Series([np.ptp(x["mean"]), x["sd"].mean(), model.transitions.diagonal().mean()], list(QUANTITIES))


def measure(separations: Sequence[float], repetitions: int) -> pd.DataFrame:
    """Both methods start at the true parameters, so neither is at the mercy of a search."""
    rows = []
    for i, separation in enumerate(separations):
        true, overlap = truth(separation, STAY), 2 * ndtr(-separation / 2)
        for repetition in range(repetitions):
            table = draw_rows(true, N_ROWS, 1000 * i + repetition)
            fits = {"Fractional memberships": true.refit(table, threads=1), "Best path": by_best_path(true, table)}
            for method, model in fits.items():
                rows += [
                    (separation, overlap, method, *item) for item in (quantities(model) - quantities(true)).items()
                ]
    keys = ["separation", "overlap", "method", "quantity"]
    return summarise(pd.DataFrame(rows, columns=[*keys, "error"]), keys, "error")


def draw(numbers: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8.4, 3))
    panels = figure.subplots(1, len(QUANTITIES))
    for ax, (quantity, title) in zip(panels, QUANTITIES.items(), strict=True):
        lines = numbers[numbers["quantity"] == quantity].groupby("method", sort=False)
        for marker, (method, line) in zip("os", lines, strict=True):
            band(ax, line["overlap"], line, marker=marker, label=method)
        ax.axhline(0, color="0.7", linewidth=0.6, zorder=0)
        ax.set(title=title, xlabel="Overlap (area under both densities)")
    panels[0].set_ylabel("Mean error (95% interval)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    numbers = measure((4.0, 2.0), 2) if options.quick else measure(SEPARATIONS, 40)
    publish(options, "twist", numbers, draw(numbers), "Are estimates biased if each row is given wholly to one class?")
    print("Mean error of each estimate:")
    print(
        numbers.pivot(index=["separation", "method"], columns="quantity", values=["mean", "margin"])
        .round(3)
        .to_string()
    )


if __name__ == "__main__":
    main()
