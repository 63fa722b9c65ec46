"""The generator behind the seminar's synthetic tests, and the three rival models.

The seminar does not give its settings. These are ours: one sequence, one Gaussian attribute recorded to 0.01, and two
equally abundant classes with a standard deviation of 1.
"""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

import mmlseq
from experiments.common import COLOURS

ATTRIBUTES: dict[Any, mmlseq.Family] = {"x": mmlseq.Gaussian(accuracy=0.01)}
RIVALS: dict[str, dict[str, Any]] = {
    "1C": {"n_classes": 1, "order": 0},
    "2C": {"n_classes": 2, "order": 0},
    "M2C": {"n_classes": 2, "order": 1},
}
STYLES: dict[str, dict[str, Any]] = {
    "1C": {"label": "1C: one class", "color": COLOURS[2], "marker": "^"},
    "2C": {"label": "2C: Snob, two classes", "color": COLOURS[1], "marker": "s"},
    "M2C": {"label": "M2C: Markov, two classes", "color": COLOURS[0], "marker": "o"},
}


def truth(separation: float, stay: float) -> mmlseq.Model:
    parameters: dict[Any, Any] = {"x": {"mean": [0, separation], "sd": [1, 1]}}
    return mmlseq.Model.from_parameters(ATTRIBUTES, parameters, [[stay, 1 - stay], [1 - stay, stay]], [0.5, 0.5])


def draw_rows(model: mmlseq.Model, n_rows: int, seed: int) -> pd.DataFrame:
    return model.sample(n_rows, seed=seed)[["x"]].round(2)


def rival_lengths(table: pd.DataFrame) -> dict[str, mmlseq.MessageLength]:
    return {
        name: mmlseq.fit(table, ATTRIBUTES, threads=1, progress=False, **settings).message_length
        for name, settings in RIVALS.items()
    }


def summarise(results: pd.DataFrame, by: list[str], column: str) -> pd.DataFrame:
    """The mean over repetitions, and the half-width of its 95% interval."""
    numbers = results.groupby(by, sort=False)[column].agg(mean="mean", margin="sem", repetitions="size")
    numbers["margin"] *= stats.t.ppf(0.975, numbers["repetitions"] - 1)
    return numbers.reset_index()


def band(ax: Axes, x: pd.Series, line: pd.DataFrame, **style: Any) -> None:
    """Draw a summary's means, with their intervals."""
    (drawn,) = ax.plot(x, line["mean"], markersize=3, linewidth=1.2, **style)
    low, high = line["mean"] - line["margin"], line["mean"] + line["margin"]
    ax.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)
