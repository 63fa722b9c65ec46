"""How often the true class count is found when the data have a trait that plain classes cannot express."""

import multiprocessing
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import entr

import mmlseq
from experiments.common import COLOURS, option_parser, publish
from experiments.suite import FIRST_REPORTED_SEED, MOST_CLASSES
from experiments.traits import TRAITS, trait_case

METHODS = ["default", "plain=True", "BIC", "ICL"]


def judge(task: tuple[str, int]) -> dict[str, Any]:
    """BIC and ICL choose among plain Gaussian chains with up to ten classes."""
    warnings.simplefilter("ignore", mmlseq.Notice)
    table, n_classes = trait_case(*task)
    gaussians = dict.fromkeys(table, mmlseq.Gaussian())
    plain = mmlseq.fit(table, gaussians, max_classes=MOST_CLASSES, threads=1)
    rivals = plain.best_by_count(table, range(1, min(plain.n_classes + 2, MOST_CLASSES) + 1))
    bic = {n: model.information_criteria(table)["bic"] for n, model in rivals.items()}
    icl = {n: bic[n] + 2 * entr(model.memberships(table).to_numpy()).sum() for n, model in rivals.items()}
    default = mmlseq.fit(table, threads=1)
    found = default.n_classes, plain.n_classes, min(bic, key=bic.__getitem__), min(icl, key=icl.__getitem__)
    return {"trait": task[0], "seed": task[1], "classes": n_classes, **dict(zip(METHODS, found, strict=True))}


def shares_right(results: pd.DataFrame) -> pd.DataFrame:
    right = 100 * results[METHODS].eq(results["classes"], axis=0)
    return pd.concat([right.groupby(results["trait"], sort=False).mean(), right.mean().to_frame("all traits").T])


def draw(results: pd.DataFrame) -> Figure:
    shares = shares_right(results)
    figure = Figure(figsize=(6.5, 5.2))
    axes = figure.subplots()
    places = np.arange(len(shares))
    names = ["mmlseq, default", "mmlseq, plain=True", "BIC", "ICL"]
    for at, method in enumerate(METHODS):
        bars = axes.barh(places + 0.2 * (at - 1.5), shares[method], 0.2, label=names[at], color=COLOURS[at])
        axes.bar_label(bars, fmt=lambda share: f"{round(share, 1):g}", padding=2, fontsize=6.5)
    axes.set_yticks(places, shares.index)
    axes.set(
        xlabel="Data sets in which the true number of classes is found (%)",
        xlim=(0, 106),
        ylim=(len(shares) - 0.4, -0.6),
    )
    axes.set_title(f"Simulated series with one awkward trait, {len(results) // len(TRAITS)} of each")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    seeds = range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + (1 if options.quick else 25))
    tasks = [(trait, seed) for trait in (TRAITS[2:3] if options.quick else TRAITS) for seed in seeds]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        results = pd.DataFrame((map if options.quick else pool.map)(judge, tasks))
    publish(options, "trait_count", results, draw(results))
    print(shares_right(results).round(1).to_string())


if __name__ == "__main__":
    main()
