"""Time against the numbers of rows and of classes, with fitted exponents. Run it on an idle machine."""

import timeit
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import mmlseq
from experiments.common import option_parser, publish

ITERATIONS = 10
USUAL_ROWS, USUAL_CLASSES = 50_000, 4
# Fixed costs hide the growth of small jobs, so an exponent is fitted to this many of the largest.
FITTED_SIZES = 3
ATTRIBUTES: dict[Any, mmlseq.Family] = {"x": mmlseq.Gaussian(accuracy=0.01)}
Job = Callable[[], object]


def simulate(n_rows: int, n_classes: int) -> tuple[mmlseq.Model, pd.DataFrame]:
    """One sequence from classes that lie 3 sd apart on a line, and that may each follow any other."""
    parameters: dict[Any, Any] = {"x": {"mean": 3.0 * np.arange(n_classes), "sd": np.ones(n_classes)}}
    model = mmlseq.Model.from_parameters(ATTRIBUTES, parameters, 0.7 * np.eye(n_classes) + 0.3 / n_classes)
    return model, model.sample(n_rows, seed=0)[["x"]].round(2)


def reestimation(n_rows: int, n_classes: int) -> Job:
    model, table = simulate(n_rows, n_classes)
    return partial(model.refit, table, max_iter=ITERATIONS, tol=0, threads=1)


def search(n_rows: int, n_classes: int) -> Job:
    return partial(mmlseq.fit, simulate(n_rows, n_classes)[1], ATTRIBUTES, threads=1, progress=False)


def measure(quick: bool) -> pd.DataFrame:
    iterating, searching = f"{ITERATIONS} iterations", "Whole search"
    studies: list[tuple[str, str, Callable[[int], Job], list[int]]] = [
        ("rows", iterating, lambda n: reestimation(n, USUAL_CLASSES), [1000 * 4**i for i in range(7)]),
        ("rows", searching, lambda n: search(n, USUAL_CLASSES), [1000 * 3**i for i in range(6)]),
        ("classes", iterating, lambda n: reestimation(USUAL_ROWS, n), [2**i for i in range(1, 8)]),
    ]
    rows = []
    for variable, task, prepare, sizes in studies:
        prepare(sizes[0])()  # compiles the kernels
        for size in sizes[:2] if quick else sizes:
            times = timeit.repeat(prepare(size), number=1, repeat=2 if quick else 3)
            rows += [(variable, task, size, seconds) for seconds in times]
    return pd.DataFrame(rows, columns=["variable", "task", "size", "seconds"])


def exponents(numbers: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (variable, task), line in numbers.groupby(["variable", "task"], sort=False):
        large = line[line["size"].isin(line["size"].unique()[-FITTED_SIZES:])]
        fit = stats.linregress(np.log(large["size"]), np.log(large["seconds"]))
        margin = fit.stderr * stats.t.ppf(0.975, len(large) - 2)
        rows.append(
            (variable, task, large["size"].min(), large["size"].max(), fit.slope, margin, np.exp(fit.intercept))
        )
    return pd.DataFrame(rows, columns=["variable", "task", "least", "most", "exponent", "margin", "factor"])


def draw(numbers: pd.DataFrame, fits: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.2, 3))
    panels = dict(zip(("rows", "classes"), figure.subplots(1, 2), strict=True))
    lines = numbers.groupby(["variable", "task"], sort=False)
    for marker, fit, (_, line) in zip("oso", fits.itertuples(), lines, strict=True):
        times, ax = line.groupby("size")["seconds"].agg(["median", "min", "max"]), panels[fit.variable]
        label = f"{fit.task}: exponent {fit.exponent:.2f} ± {fit.margin:.2f}"
        spread = [times["median"] - times["min"], times["max"] - times["median"]]
        drawn = ax.errorbar(times.index, times["median"], spread, fmt=marker, markersize=3, capsize=2, label=label)
        ends = np.array([fit.least, fit.most])
        ax.plot(ends, fit.factor * ends**fit.exponent, color=drawn[0].get_color(), linewidth=1)
    for variable, title in ("rows", f"{USUAL_CLASSES} classes"), ("classes", f"{USUAL_ROWS:,} rows"):
        panels[variable].set(xscale="log", yscale="log", xlabel=f"Number of {variable}", title=title)
        panels[variable].legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
    panels["rows"].set_ylabel("Time (s; median and range)")
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    numbers = measure(options.quick)
    fits = exponents(numbers)
    publish(options, "complexity", numbers, draw(numbers, fits))
    publish(options, "complexity_exponents", fits)
    print(fits.drop(columns="factor").round(2).to_string(index=False))


if __name__ == "__main__":
    main()
