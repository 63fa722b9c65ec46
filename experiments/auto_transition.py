"""The three rivals' message lengths, as the chance of staying in a class goes from 0 to 1."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.common import option_parser, publish
from experiments.two_classes import STYLES, band, draw_rows, rival_lengths, summarise, truth

N_ROWS = 1000
SEPARATION = 3.0
# At 1 the sequence never leaves its first class, so the last steps before it are close.
STAYS = (*np.linspace(0, 0.9, 10).round(1), 0.95, 0.98, 1.0)


def measure(stays: Sequence[float], repetitions: int) -> pd.DataFrame:
    rows = []
    for i, stay in enumerate(stays):
        for repetition in range(repetitions):
            lengths = rival_lengths(draw_rows(truth(SEPARATION, stay), N_ROWS, 1000 * i + repetition))
            rows += [(stay, name, length.total / N_ROWS) for name, length in lengths.items()]
            rows.append((stay, "M2C - 2C", lengths["M2C"].total - lengths["2C"].total))
            rows.append((stay, "M2C - 2C, first part", lengths["M2C"].hypothesis - lengths["2C"].hypothesis))
    return summarise(pd.DataFrame(rows, columns=["stay", "quantity", "nits"]), ["stay", "quantity"], "nits")


def draw(numbers: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.2, 3))
    whole, difference = figure.subplots(1, 2)
    lines = dict(list(numbers.groupby("quantity")))
    for name, style in STYLES.items():
        band(whole, lines[name]["stay"], lines[name], **style)
    whole.set(xlabel="Chance of staying in a class", ylabel="Message length (nits per row)")
    whole.legend(loc="lower center")
    for name, label, style in (
        ("M2C - 2C", "Whole message", {"color": STYLES["M2C"]["color"], "marker": "o"}),
        ("M2C - 2C, first part", "First part alone", {"color": "0.3", "linestyle": "--"}),
    ):
        band(difference, lines[name]["stay"], lines[name], label=label, **style)
    difference.axhline(0, color="0.7", linewidth=0.6, zorder=0)
    difference.set_yscale("symlog", linthresh=10)
    difference.set(
        xlabel="Chance of staying in a class", ylabel="M2C less 2C (nits; linear within ±10)", ylim=(-1000, 10)
    )
    difference.legend(loc="lower center")
    figure.supxlabel(f"{N_ROWS:,} rows, means {SEPARATION:g} sd apart; means with 95% intervals", fontsize=8)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    numbers = measure((0.1, 0.5, 0.9), 2) if options.quick else measure(STAYS, 12)
    publish(options, "auto_transition", numbers, draw(numbers), "When does a chain of classes shorten the message?")
    print("Nits per row, and differences in nits:")
    print(numbers.pivot(index="stay", columns="quantity", values="mean").round(3).to_string())


if __name__ == "__main__":
    main()
