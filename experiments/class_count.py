"""How often the true class count is found, and at what cost on fresh rows, beside hmmlearn's ways of choosing it."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import bootstrap
from threadpoolctl import threadpool_limits

import mmlseq
from experiments import suite
from experiments.common import COLOURS, option_parser, publish

METHODS = ["MML", "BIC", "AIC", "variational"]
# A few wild failures, mostly the peers', would otherwise decide the mean.
EXCESS_CAP = 1.0


def judge(task: tuple[int, str, bool]) -> list[dict[str, Any]]:
    seed, kind, quick = task
    case = suite.random_case(seed, kind)
    model = mmlseq.fit(case.table, case.truth.attributes, threads=1)
    above = model.message_length.total - case.truth.refit(case.table, threads=1).message_length.total
    results: list[dict[str, Any]] = [
        {
            "method": "MML",
            "found": model.n_classes,
            "excess": case.excess(model.log_likelihood(case.fresh)),
            "above_truth": above,
        }
    ]
    if kind == "Gaussian":
        with threadpool_limits(1):
            rivals = suite.hmmlearn_sweep(case, *((1, 3) if quick else ()))
            rivals["variational"] = suite.hmmlearn_variational(case)
        for method, rival in rivals.items():
            if rival is not None:
                found = (
                    len(set(rival.predict(case.table.to_numpy()))) if method == "variational" else rival.n_components
                )
                results.append(
                    {"method": method, "found": found, "excess": case.excess(suite.score_on_fresh_rows(rival, case))}
                )
    facts = {
        "kind": kind,
        "seed": seed,
        "classes": case.truth.n_classes,
        "rows": len(case.table),
        "sticky": case.sticky,
    }
    return [facts | result for result in results]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "cases": results["found"].notna(),
        "true count": results["found"] == results["classes"],
        "too many": results["found"] > results["classes"],
        "excess": results["excess"],
        "capped excess": results["excess"].clip(upper=EXCESS_CAP),
        "over 1 nit above the truth": results["above_truth"] > 1,
    }
    groups = pd.DataFrame(columns).groupby([results["kind"], results["method"]], sort=False)
    return groups.mean().assign(cases=groups.size())


def draw(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9.5, 3))
    by_size, by_cost, by_kind = figure.subplots(1, 3)
    results = results.assign(
        right=100.0 * (results["found"] == results["classes"]), cost=results["excess"].clip(upper=EXCESS_CAP)
    )
    edges = np.geomspace(100, 3001, 5)
    results["size"] = np.sqrt(edges[1:] * edges[:-1])[np.digitize(results["rows"], edges[1:-1])]
    for i, (method, marker) in enumerate(zip(METHODS, "osD^", strict=True)):
        cases = results[(results["kind"] == "Gaussian") & (results["method"] == method)]
        for axes, column in ((by_size, "right"), (by_cost, "cost")):
            sizes, means, errors = _means(cases, "size", column)
            axes.errorbar(
                np.array(sizes) * 1.04 ** (i - 1.5),
                means,
                errors,
                marker=marker,
                ms=4,
                lw=1,
                label=method,
                color=COLOURS[i],
            )
    for axes, label in ((by_size, "True count found (%)"), (by_cost, "Excess on fresh rows (nits a row)")):
        axes.set(xscale="log", xlabel="Rows", ylabel=label, title="Gaussian classes", ylim=(0, None))
        axes.set_xticks([150, 300, 1000, 2000], ["150", "300", "1,000", "2,000"], minor=False)
        axes.minorticks_off()
    by_cost.legend()
    kinds, means, errors = _means(results[results["method"] == "MML"], "kind", "right")
    by_kind.bar(kinds, means, 0.6, yerr=errors, color=COLOURS[0])
    by_kind.set(xlabel="Attributes", ylabel="True count found (%)", title="MML on each kind", ylim=(0, 100))
    return figure


def _means(cases: pd.DataFrame, by: str, column: str) -> tuple[list[Any], list[float], np.ndarray]:
    """Each group's mean, and how far its 95% bootstrap interval reaches down and up."""
    keys, means, errors = [], [], []
    for key, values in cases.groupby(by)[column]:
        low = high = mean = values.mean()
        if values.nunique() > 1:
            low, high = bootstrap([values], np.mean, n_resamples=2000, method="percentile", rng=0).confidence_interval
        keys.append(key)
        means.append(mean)
        errors.append([mean - low, high - mean])
    return keys, means, np.reshape(errors, (-1, 2)).T


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    counts = {kind: 1 if options.quick else 200 if kind == "Gaussian" else 100 for kind in suite.KINDS}
    tasks = [(suite.FIRST_REPORTED_SEED + i, kind, options.quick) for kind, n in counts.items() for i in range(n)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        results = pd.DataFrame([row for rows in (map if options.quick else pool.map)(judge, tasks) for row in rows])
    publish(options, "class_count", results, draw(results), "How often is the true number of classes found?")
    print(summarise(results).round(3).to_string())


if __name__ == "__main__":
    main()
