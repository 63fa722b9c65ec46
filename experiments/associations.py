"""Minimum variance associations: planted relations, a kinase cascade, and what a fitted HMM misses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

import mmlseq
from experiments.common import COLOURS, option_parser, publish

SPECIES = ["Raf", "MEK", "MAPK", "MAPKP", "RSK"]
INTERACTIONS = [("Raf", "MEK"), ("MEK", "MAPK"), ("MAPK", "MAPKP"), ("MAPK", "RSK")]
STRENGTHS = (0.0, 0.1, 0.2, 0.4, 0.6)


def planted(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Ten independent columns, a noisy circle (u, v) and a noisy product z = xy."""
    table = pd.DataFrame(rng.normal(size=(n_rows, 15)), columns=[*"abcdefghij", *"uvxyz"])
    turn = rng.uniform(0, 2 * np.pi, n_rows)
    return table.assign(
        u=np.cos(turn) + 0.05 * table["u"], v=np.sin(turn) + 0.05 * table["v"], z=table.eval("x * y + 0.05 * z")
    )


def cascade(n_cells: int, rng: np.random.Generator, removed: tuple[str, str] | None = None) -> pd.DataFrame:
    """The active fraction of each species in cells that differ in their signal and rates, measured with 2% noise.

    A signal activates Raf, Raf MEK, and MEK MAPK. MAPK activates RSK and its own phosphatase, MAPKP. Where an
    activation is removed, a constant drive takes its place, so that the target stays in play.
    """
    signal, basal = rng.lognormal(-0.7, 0.8, n_cells), rng.lognormal(-1, 0.4, n_cells)
    rates = rng.lognormal(0, 0.15, (len(SPECIES), n_cells))

    def change(_: float, state: np.ndarray) -> np.ndarray:
        active = state.reshape(rates.shape)
        level = dict(zip(SPECIES, active, strict=True))
        drive = [signal, *(basal if pair == removed else level[pair[0]] for pair in INTERACTIONS)]
        decay = np.full(rates.shape, 0.5)
        decay[SPECIES.index("MAPK")] = 0.25 + 0.5 * level["MAPKP"]
        return (rates * drive * (1 - active) / (2 - active) - decay * active / (1 + active)).ravel()

    final = solve_ivp(change, (0, 30), np.zeros(rates.size), t_eval=[30], rtol=1e-5).y.reshape(rates.shape).T
    return pd.DataFrame(final * rng.lognormal(0, 0.02, final.shape), columns=SPECIES)


def two_classes(n_rows: int, rng: np.random.Generator, correlation: float = 0, memory: float = 0) -> pd.DataFrame:
    """A sticky HMM, with a correlation of x and y or an autocorrelation of z that its classes do not carry."""
    state = (rng.random(n_rows) < 0.05).cumsum() % 2
    x, y, z = rng.normal(size=(3, n_rows))
    y = correlation * x + np.sqrt(1 - correlation**2) * y
    z = lfilter([np.sqrt(1 - memory**2)], [1, -memory], z)
    return pd.DataFrame({"x": x + 4 * state, "y": y - 3 * state, "z": z + 2 * state})


def trials(n_rows: int, rng: np.random.Generator, strengths: Sequence[float]) -> list[tuple[str, str, float, bool]]:
    """One repetition of each study: its name, the case, the planted strength and the outcome."""
    table = planted(n_rows, rng)
    first = set(mmlseq.associations(table).query("significant")["attributes"][:2])
    rows = [
        ("planted", "circle and product rank first", np.nan, first == {("u", "v"), ("x", "y", "z")}),
        ("planted", "false alarm on noise", np.nan, mmlseq.associations(table.iloc[:, :10])["significant"].any()),
    ]
    for pair in INTERACTIONS:
        whole, cut = cascade(n_rows, rng), cascade(n_rows, rng, pair)
        for study, tables in (("whole against cut", (whole, cut)), ("cut against whole", (cut, whole))):
            found = mmlseq.associations(*tables, max_size=2).query("significant")["attributes"]
            rows.append((study, "-".join(pair), np.nan, [names for names in found if len(names) == 2][:1] == [pair]))
    for flaw, expected in (("correlation", ("x", "y")), ("memory", ("z", "z[t-1]"))):
        for strength in strengths:
            table = two_classes(2 * n_rows, rng, **{flaw: strength})
            model = mmlseq.fit(table, attributes=dict.fromkeys("xyz", mmlseq.Gaussian()), n_classes=2, order=1)
            found = list(mmlseq.associations(table, model).query("significant")["attributes"])
            rows.append(("hmm", flaw, strength, expected in found if strength else bool(found)))
    own = mmlseq.associations(model.sample(2 * n_rows, seed=int(rng.integers(2**31))), model)
    return [*rows, ("hmm", "false alarm on own sample", np.nan, own["significant"].any())]


def scatter(ax: Axes, title: str, tables: dict[str, pd.DataFrame], x: str, y: str) -> None:
    for colour, (label, table) in zip(("0.7", COLOURS[0]), tables.items(), strict=True):
        ax.plot(table[x], table[y], ".", markersize=2, color=colour, label=label)
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.legend(markerscale=4, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.22), columnspacing=0.5)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, rng = Figure(figsize=(8.5, 3.1)), np.random.default_rng(0)
    circle, cells, power = figure.subplots(1, 3)
    table = planted(1000, rng)
    formula = mmlseq.associations(table[["u", "v"]])["formula"][0].replace("^2", "²").replace("*", " ")
    scatter(circle, formula, {"Made independent": table.apply(rng.permutation), "Data": table}, "u", "v")
    tables = {"Link removed": cascade(1000, rng, ("MAPK", "MAPKP")), "Whole": cascade(1000, rng)}
    scatter(cells, "Kinase cascade", tables, "MAPK", "MAPKP")
    cells.set(xlabel="MAPK (active fraction)", ylabel="MAPKP (active fraction)")
    for marker, case, label in (("o", "correlation", "Correlation"), ("s", "memory", "Autocorrelation")):
        line = numbers[numbers["case"] == case]
        share, n = line["successes"] / line["repetitions"], line["repetitions"]
        middle, half = (share + 2 / n) / (1 + 4 / n), 2 * np.sqrt(share * (1 - share) / n + 1 / n**2) / (1 + 4 / n)
        power.plot(line["strength"], share, marker=marker, markersize=3, label=label)
        power.fill_between(line["strength"], middle - half, middle + half, alpha=0.15)
    power.set(title="Against a fitted HMM", xlabel="Planted within classes", ylabel="Share found (95% interval)")
    power.legend(ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.22), columnspacing=0.5)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    n_rows, repetitions, strengths = (500, 1, STRENGTHS[-1:]) if options.quick else (2000, 10, STRENGTHS)
    rows = [row for seed in range(repetitions) for row in trials(n_rows, np.random.default_rng(seed), strengths)]
    outcomes = pd.DataFrame(rows, columns=["study", "case", "strength", "outcome"])
    grouped = outcomes.groupby(["study", "case", "strength"], dropna=False)["outcome"]
    numbers = grouped.agg(successes="sum", repetitions="size").reset_index()
    publish(options, "associations", numbers, draw(numbers), "Are planted relations found?")


if __name__ == "__main__":
    main()
