"""The automatic loop on a web log: the worst prefix on fitted and held-out visits, with and without a target."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mmlseq
from experiments.common import option_parser, output_folder, publish, real_data
from mmlseq.base.files import replacing
from mmlseq.base.symbols import END
from mmlseq.plots.state_graph import plot_state_graph
from mmlseq.state_graphs.growth import Growth


def simulated_visits(n_visits: int, seed: int) -> pd.DataFrame:
    """Random browsing, except that one folder is fetched twice or four times, and never once or three times."""
    random, rows = np.random.default_rng(seed), []
    for session in range(n_visits):
        if random.random() < 0.35:
            symbols = ["/updates"] * random.choice([2, 4], p=[0.6, 0.4])
        else:
            symbols = random.choice(["/", "/news", "/images", "/papers", "/staff"], random.geometric(0.3)).tolist()
        rows += [(session, symbol) for symbol in (*symbols, END)]
    return pd.DataFrame(rows, columns=["session", "symbol"])


def worst(model: mmlseq.Model, visits: pd.DataFrame) -> tuple[float, float]:
    """The largest interest of any prefix, and its sampling error."""
    for epsilon in (0.01, 0.002, 0.0004):
        if len(table := mmlseq.surprising_prefixes(model, visits, epsilon)):
            return table["interest"][0], table["error"][0]
    return 0.0, 0.0


def measure(growth: Growth, fitted: pd.DataFrame, held_out: pd.DataFrame) -> list[dict[str, object]]:
    rows = []
    models = {"two states": mmlseq.fit_state_graph(fitted), "no target": growth.shortest, "target": growth.model}
    models["smallest"] = growth.smallest
    for name, model in models.items():
        row = {"model": name, "states": model.n_classes, "nits": model.message_length.total}
        row |= {"worst_fitted": worst(model, fitted)[0]}
        if len(held_out):
            row |= zip(("worst_held_out", "its_error"), worst(model, held_out), strict=True)
            row["held_out_bits"] = model.code_lengths(held_out).mean() / np.log(2)
        rows.append(row)
    return rows


def draw(results: pd.DataFrame, target: float) -> Figure:
    figure = Figure((5.6, 2.8))
    ax = figure.subplots()
    folds = results[results["fold"] != "all"].groupby("model", sort=False)
    for shift, column, name in ((-0.08, "worst_fitted", "Fitted visits"), (0.08, "worst_held_out", "Held-out visits")):
        low, mean, high = (folds[column].agg(statistic) for statistic in ("min", "mean", "max"))
        spread = np.maximum([mean - low, high - mean], 0)
        ax.errorbar(np.arange(4) + shift, mean, spread, fmt="o" if shift < 0 else "s", capsize=3, label=name)
    ax.axhline(target, color="0.5", linestyle=":", label=f"Target, {target:g}")
    ax.set_xticks(
        range(4), ["Two states", "Grown by\nmessage length", "Grown on to\nthe target", "Smallest for\nthe target"]
    )
    ax.set(yscale="log", ylabel="Largest error in the probability\nof a visit's opening", xlim=(-0.4, 3.4))
    ax.legend(title="Mean and range over folds", alignment="left")
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--target", type=float, help="by default 0.01, or 0.025 in a quick run")
    parser.add_argument("--folds", type=int, default=1, choices=range(1, 5), help="how many quarters to hold out")
    options = parser.parse_args(argv)
    options.target = options.target or (0.025 if options.quick else 0.01)
    simulated = simulated_visits(300 if options.quick else 3000, seed=0)
    log = None if options.quick else real_data("logs/nasa_19950801.log")
    visits = simulated if log is None else mmlseq.read_sessions(log)
    print(f"{'simulated' if log is None else log.name}: {visits['session'].nunique():,} visits")
    growth = mmlseq.grow_state_graph(visits, target=options.target)
    graph = Figure((11, 10.5))
    plot_state_graph(growth.smallest, graph.subplots())
    rows = [{"fold": "all", **row} for row in measure(growth, visits, visits[:0])]
    for fold in range(1 if options.quick else options.folds):
        held = visits["session"] % 4 == fold
        growth = mmlseq.grow_state_graph(visits[~held], target=options.target)
        rows += [{"fold": fold, **row} for row in measure(growth, visits[~held], visits[held])]
    results = pd.DataFrame(rows)
    print(results.round(4).to_string(index=False))
    publish(
        options,
        "surprises" if log else "surprises_simulated",
        results,
        draw(results, options.target),
        "How well do state graphs explain the openings of visits?",
    )

    if log or options.quick:
        with replacing(output_folder(options) / "state_graph.png") as scratch:
            graph.savefig(scratch, dpi=120)


if __name__ == "__main__":
    main()
