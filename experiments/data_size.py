"""How many rows the Markov model needs before its message is the shortest, at an auto-transition of 0.8."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binomtest

from experiments.common import option_parser, publish
from experiments.two_classes import RIVALS, STYLES, band, draw_rows, rival_lengths, summarise, truth

STAY = 0.8
SEPARATIONS = (1.0, 1.5, 2.0, 3.0)
SHOWN = 2.0  # the separation whose curves are drawn
SEMINAR_CROSSOVER = 2.3
# Repetitions at each log10 of the number of rows. Large sets are slow, and leave no doubt.
# The other separations get half as many, and stop at 10,000 rows.
PLAN = {**dict.fromkeys(np.arange(1, 3.6, 0.25).tolist(), 20), 4.0: 6, 4.5: 3, 5.0: 3}


def measure(separations: Sequence[float], plan: dict[float, int]) -> pd.DataFrame:
    rows, seed = [], 0
    for separation in separations:
        for size, repetitions in plan.items():
            for _ in range(repetitions if separation == SHOWN else repetitions // 2 * (size <= 4)):
                n_rows, seed = round(10**size), seed + 1
                table = draw_rows(truth(separation, STAY), n_rows, seed)
                nits = {name: length.total / n_rows for name, length in rival_lengths(table).items()}
                shortest = min(nits.values())
                rows += [
                    (separation, size, name, nits[name], nits[name] - nits["1C"], nits[name] == shortest)
                    for name in nits
                ]
    results = pd.DataFrame(rows, columns=["separation", "log10_rows", "model", "nits", "excess", "won"])
    keys = ["separation", "log10_rows", "model"]
    others = results.groupby(keys).agg(nits_per_row=("nits", "mean"), wins=("won", "sum"))
    return summarise(results, keys, "excess").join(others, on=keys)


def crossovers(numbers: pd.DataFrame) -> pd.DataFrame:
    """Spearman and Kärber's estimate of the size at which M2C starts to win: the area above its curve of wins."""
    rows = []
    for separation, line in numbers[numbers["model"] == "M2C"].groupby("separation"):
        sizes, share = line["log10_rows"].to_numpy(), line["wins"] / line["repetitions"]
        weights = np.trapezoid(np.eye(len(sizes)), sizes)
        variance = weights**2 @ (share * (1 - share) / (line["repetitions"] - 1))
        rows.append((separation, sizes[0] + weights @ (1 - share), 1.96 * np.sqrt(variance)))
    return pd.DataFrame(rows, columns=["separation", "log10_rows", "margin"])


def draw(numbers: pd.DataFrame, crossings: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8.4, 3.1))
    lengths, wins, moving = figure.subplots(1, 3)
    for name in RIVALS:
        line, style = numbers[(numbers["separation"] == SHOWN) & (numbers["model"] == name)], STYLES[name]
        band(lengths, line["log10_rows"], line, **style)
        wins.plot(line["log10_rows"], line["wins"] / line["repetitions"], markersize=3, linewidth=1.2, **style)
        if name == "M2C":
            intervals = [
                binomtest(k, n).proportion_ci(method="wilson") for k, n in line[["wins", "repetitions"]].values
            ]
            wins.vlines(line["log10_rows"], *np.transpose(intervals), color=style["color"], linewidth=0.7, alpha=0.6)
    shared = {"xlabel": "log$_{10}$ of the number of rows, K", "title": f"Means {SHOWN:g} sd apart"}
    lengths.set(ylabel="Length less 1C's (nits per row)", **shared)
    wins.set(ylabel="Share of data sets won", **shared)
    moving.errorbar(
        crossings["separation"], crossings["log10_rows"], crossings["margin"], marker="o", markersize=3, capsize=2
    )
    seminar = moving.axhline(
        SEMINAR_CROSSOVER, color="0.3", linestyle="--", linewidth=0.8, label="The seminar's crossover"
    )
    moving.set(xlabel="Distance between means (sd)", ylabel="Crossover (log$_{10}$ K)", title="Where M2C starts to win")
    figure.legend(handles=[*lengths.get_lines(), seminar], loc="outside lower center", ncols=4)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    numbers = measure((SHOWN,), {1.0: 2, 2.0: 2, 3.0: 2}) if options.quick else measure(SEPARATIONS, PLAN)
    crossings = crossovers(numbers)
    named = numbers.rename(columns={"mean": "nits_per_row_less_1C"})
    publish(options, "data_size", named, draw(numbers, crossings), "How many rows does it take to find a second class?")
    publish(options, "data_size_crossovers", crossings)
    print(f"Crossovers, with the half-widths of their 95% intervals:\n{crossings.round(2).to_string(index=False)}")
    print("Wins:", numbers.groupby("model")["wins"].sum().to_dict())


if __name__ == "__main__":
    main()
