"""The report's sections, and the page around them."""

import base64
import io
import warnings
from collections.abc import Hashable
from html import escape
from importlib.resources import files
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from mmlseq import __version__
from mmlseq.base.display import as_html, caption, counted
from mmlseq.base.files import PathLike, write_text
from mmlseq.engine.inputs import columns_of
from mmlseq.families import Categorical
from mmlseq.families.scale import Scale
from mmlseq.model.model import Model
from mmlseq.plots.attributes import plot_attribute
from mmlseq.plots.classes import plot_memberships, plot_transitions
from mmlseq.plots.message import plot_lengths, plot_message_parts, plot_search
from mmlseq.plots.style import class_colours, new_axes

MOST_COLUMNS_DRAWN = 60
# inches
_HALF = 5.6
_FULL = 11.4
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}
</style>
</head>
<body>
<h1>{title}</h1>
<p class="lead">{lead}</p>
<nav>{links}</nav>
{sections}
<footer>Made by mmlseq {version}.</footer>
</body>
</html>
"""


def write_report(model: Model, table: Any, path: PathLike, **keywords: Any) -> None:
    """Write `report_html`'s page to a file. ``table`` may be None."""
    write_text(path, report_html(model, table, **keywords))


def report_html(
    model: Model,
    table: Any = None,
    *,
    title: str = "Classification",
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> str:
    """One HTML page, with no scripts and no outside files, on a model's classes, message and search.

    Parameters
    ----------
    model : Model
    table : DataFrame or array, optional
        Adds histograms of the data, and a strip of memberships.
    title : str
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    # The browser sets the text, so a letter that Matplotlib's font lacks does no harm.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mmlseq"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        memberships = "" if table is None else _memberships(model, table, sequence, lengths)
        sections = {
            "Classes": _classes(model),
            "Attributes": _attributes(model, table),
            "Transitions": _transitions(model) if model.order else "",
            "Memberships": memberships,
            "Message": _message(model) if model.state.fitting else "",
        }
    sections = {name: body for name, body in sections.items() if body}
    chips = [
        f"#classes tbody tr:nth-child({row}) td:first-child {{ border-left-color: {to_hex(colour)}; }}"
        for row, colour in enumerate(class_colours(model.n_classes), 1)
    ]
    return _PAGE.format(
        title=escape(title),
        style=files("mmlseq.report").joinpath("page.css").read_text("utf-8") + "\n".join(chips),
        lead=escape(_lead(model)),
        links=" ".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections),
        sections="\n".join(f'<section id="{n.lower()}"><h2>{n}</h2>\n{body}</section>' for n, body in sections.items()),
        version=__version__,
    )


def _lead(model: Model) -> str:
    kind = "in a Markov chain (order 1)" if model.order else "of independent rows (order 0)"
    lead = f"{counted(model.n_classes, 'class')} {kind}"
    if not (fitting := model.state.fitting):
        return f"{lead}, as stated."
    size = f"{counted(fitting.n_rows, 'row')} in {counted(fitting.n_sequences, 'sequence')}"
    early = "" if model.stopped == "converged" else f" Fitting stopped early: {model.stopped}."
    return f"{lead}, fitted to {size}.{early}"


def _classes(model: Model) -> str:
    table = model.summary()
    text = "Abundance is a class's share of the rows."
    if model.order:
        text += " Stay is the probability that the next row has the same class."
        table.insert(2, "leaves for", _successors(model), allow_duplicates=True)
    if "insignificant" in table:
        text += " For an insignificant attribute, a class uses the whole population's parameters."
    return f'<p>{text}</p><div class="scroll">{as_html(table.reset_index(allow_duplicates=True))}</div>'


def _successors(model: Model) -> list[str]:
    """The classes that most often come next, with their shares of the departures."""
    leaving = model.transitions * (1 - np.eye(model.n_classes))
    return [
        ", ".join(f"{model.classes[to]} ({row[to] / row.sum():.0%})" for to in np.argsort(-row)[:2] if row[to] > 0)
        for row in leaving
    ]


def _attributes(model: Model, table: Any) -> str:
    columns = [(column, name) for name in model.attributes for column in columns_of(name)]
    figures = []
    text = "Each class's curve is weighted by its abundance, so that the curves add up to the model's."
    if len(columns) > MOST_COLUMNS_DRAWN:
        text += f" Of {len(columns):,} columns, these are the {MOST_COLUMNS_DRAWN} significant in the most classes."
        significant = dict(zip(model.attributes, model.significant.sum(), strict=True))
        columns = sorted(columns, key=lambda pair: -significant[pair[1]])[:MOST_COLUMNS_DRAWN]
    for column, name in sorted(columns, key=lambda pair: not Scale.of(model.attributes[pair[1]]).numeric):
        family = model.attributes[name]
        state = model.state
        if isinstance(family, Categorical):
            size = (_HALF, max(_lanes_height(model), 3.4))
        elif state.layout.by_name[name].family.marginals(state.parameters_of(name)):
            size = (_HALF, 3.4)
        else:
            continue
        figures.append(_figure(f"{column}: {caption(family)}", plot_attribute(model, column, table, new_axes(size))))
    return _gallery(text, figures)


def _transitions(model: Model) -> str:
    side = min(max(2.4 + 0.14 * model.n_classes, 4.4), 9.8)
    figure = _figure("Transition probabilities", plot_transitions(model, new_axes((side + 1.2, side))))
    return _gallery("Each line of the map gives the probabilities for the class of the next row.", [figure])


def _memberships(model: Model, table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> str:
    ax = plot_memberships(model, table, new_axes((_FULL, _lanes_height(model))), sequence=sequence, lengths=lengths)
    text = "The deeper the colour, the more surely a row belongs to the class. Upright lines divide the sequences."
    return _gallery(text, [_figure(f"The first {counted(int(ax.get_xlim()[1]), 'row')}", ax)])


def _message(model: Model) -> str:
    text = (
        f"The message takes {model.message_length!r}. "
        "A model whose message is n nits shorter is e<sup>n</sup> times as probable."
    )
    plots = {
        "Length against class count": plot_lengths,
        "The search": plot_search,
        "Parts of the hypothesis": plot_message_parts,
    }
    return _gallery(text, [_figure(name, plot(model, new_axes((_HALF, 3.6)))) for name, plot in plots.items()])


def _lanes_height(model: Model) -> float:
    return min(1.5 + 0.125 * model.n_classes, 9.8)


def _gallery(text: str, figures: list[str]) -> str:
    return f'<p>{text}</p><div class="figures">{"".join(figures)}</div>'


def _figure(name: str, ax: Axes) -> str:
    drawing = io.BytesIO()
    ax.figure.savefig(drawing, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
    return f'<figure><figcaption>{escape(name)}</figcaption><img alt="{escape(name)}" src="{source}"></figure>\n'
