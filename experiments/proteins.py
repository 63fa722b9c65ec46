"""Classes of backbone angles: the Ramachandran plot, the transitions, and message length against the class count."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import mmlseq
from experiments.common import COLOURS, option_parser, publish, real_data
from mmlseq.plots.proteins import plot_ramachandran
from mmlseq.plots.style import literal

MONASH = "Monash proteins"
ORDERS = {1: "Markov", 0: "Snob"}


class Proteins(NamedTuple):
    name: str
    table: pd.DataFrame  # with the columns segment, phi and psi
    angle: mmlseq.VonMises


def protein_sets(quick: bool) -> Iterator[Proteins]:
    table = mmlseq.example_proteins()
    yield Proteins("Bundled proteins", table[:400] if quick else table, mmlseq.VonMises("degrees", 0.1))
    if not quick and (path := real_data("proteins/monash.csv")):
        yield Proteins(MONASH, mmlseq.read_table(path), mmlseq.VonMises("radians", 0.001))


def fitted(proteins: Proteins, order: int) -> mmlseq.Model:
    """Independent von Mises angles within each class, as in Snob."""
    attributes = dict.fromkeys(["phi", "psi"], proteins.angle)
    return mmlseq.fit(proteins.table, attributes, sequence="segment", order=order, progress=False)


def lengths_by_count(model: mmlseq.Model, n_rows: int) -> pd.DataFrame:
    """The shortest message that the search saw at each class count."""
    seen = model.history.groupby("n_classes")["length"].min().reset_index(name="nits")
    return seen.assign(nits_per_row=seen["nits"] / n_rows, chosen=seen["n_classes"] == model.n_classes)


def draw_lengths(ax: Axes, numbers: pd.DataFrame) -> None:
    for marker, colour, (name, line) in zip("os", COLOURS, numbers.groupby("model", sort=False), strict=False):
        best = line[line["chosen"]].iloc[0]
        label = f"{name}: {best['n_classes']} classes, {best['nits']:,.0f} nits"
        ax.plot(line["n_classes"], line["nits_per_row"], marker=marker, markersize=2.5, color=colour, label=label)
        ax.plot(best["n_classes"], best["nits_per_row"], "o", markersize=8, markerfacecolor="none", color="black")
    ax.set(xlabel="Number of classes", ylabel="Message length (nits per residue)", box_aspect=1)
    ax.legend()


def taken_legend(ax: Axes) -> dict[str, Any]:
    """Remove the axes' legend, and return its entries."""
    legend = ax.get_legend()
    if legend is None:
        return {}
    legend.remove()
    return {text.get_text(): handle for text, handle in zip(legend.texts, legend.legend_handles, strict=True)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--data", type=Path, help="another table, with the columns segment, phi and psi")
    parser.add_argument("--unit", choices=["degrees", "radians"], help="of the angles in --data")
    options = parser.parse_args(argv)
    if bool(options.data) != bool(options.unit):
        parser.error("--data and --unit go together")
    if options.data:
        sets = [Proteins(options.data.name, mmlseq.read_table(options.data), mmlseq.VonMises(options.unit))]
    else:
        sets = list(protein_sets(options.quick))
    figure = Figure(figsize=(15, 0.5 + 4.7 * len(sets)))
    results = {}
    key: dict[str, Any] = {}
    for proteins, (classes, graph, lengths) in zip(sets, figure.subplots(len(sets), 3, squeeze=False), strict=True):
        models = {name: fitted(proteins, order) for order, name in ORDERS.items()}
        curves = {name: lengths_by_count(model, len(proteins.table)) for name, model in models.items()}
        results[proteins.name] = pd.concat(curves, names=["model"]).reset_index("model")
        plot_ramachandran(models["Markov"], proteins.table, classes, colour_bar=False)
        mmlseq.plot_transitions(models["Markov"], graph)
        key |= taken_legend(classes) | taken_legend(graph)
        graph.set_title("Which class follows which")
        draw_lengths(lengths, results[proteins.name])
        classes.set_title(f"{literal(proteins.name)}: {len(proteins.table):,} residues")
        lengths.set_title("Shortest message seen at each count")
        for name, model in models.items():
            print(f"{proteins.name}, {name}: {model}")
    figure.legend(list(key.values()), list(key), loc="outside lower center", ncols=6)
    numbers = pd.concat(results, names=["data"]).reset_index("data")
    publish(
        options,
        "proteins_other" if options.data else "proteins",
        numbers,
        figure,
        "What are the classes of backbone angles?",
    )


if __name__ == "__main__":
    main()
