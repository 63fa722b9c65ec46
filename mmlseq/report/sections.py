"""The report's tables and figures, each with the words that it needs."""

from collections.abc import Hashable

import numpy as np

from mmlseq.base.display import caption
from mmlseq.engine.inputs import columns_of
from mmlseq.families.scale import Scale
from mmlseq.plots.attributes import can_draw, plot_attribute
from mmlseq.plots.checks import check_figure
from mmlseq.plots.classes import plot_memberships, plot_transitions
from mmlseq.plots.effects import effect_figure
from mmlseq.plots.grouping import class_table, group_table
from mmlseq.plots.message import plot_lengths, plot_message_parts, plot_search
from mmlseq.plots.ramachandran import plot_ramachandran
from mmlseq.plots.style import new_axes, new_figure
from mmlseq.plots.timeline import plot_timeline
from mmlseq.plots.track import plot_track
from mmlseq.report.markup import FULL, HALF, figure, gallery, paragraph, table
from mmlseq.report.subject import Subject

MOST_COLUMNS_DRAWN = 60
_REPLICATES = 39
_MOST_PANELS = 6
_LEGIBLE_ROWS = 500
_LEGIBLE_VISITS = 400


def data(subject: Subject, time: Hashable | None, track: tuple[Hashable, Hashable] | None) -> str:
    if subject.given is None:
        return ""
    model = subject.model
    rows = subject.rows.keywords
    key = 0.06 * len(subject.palette.group_names) * (subject.palette.shapes is not None)
    size = (FULL, 1.4 + key + 1.2 * min(len(model.state.layout.columns), _MOST_PANELS))
    figures = [figure("All the rows", plot_timeline(subject.shown, time=time, figure=new_figure(size), **rows))]
    changes = np.count_nonzero(np.diff(subject.group_memberships.argmax(1)))
    if changes > _LEGIBLE_VISITS and subject.source.n_rows > 2 * _LEGIBLE_ROWS:
        closer = plot_timeline(subject.shown, time=time, n_rows=_LEGIBLE_ROWS, figure=new_figure(size), **rows)
        figures.append(figure(f"The first {_LEGIBLE_ROWS} rows", closer))
    if track is not None:
        figures.append(
            figure("On the map", plot_track(subject.shown, x=track[0], y=track[1], ax=new_axes((9, 7)), **rows))
        )
    text = f"Each row has the colour of its {subject.palette.kind} on the most probable path."
    return paragraph(text, "Upright lines divide the sequences." * (len(subject.source.sequences) > 1)) + gallery(
        figures
    )


def classes(subject: Subject) -> str:
    model = subject.model
    palette = subject.palette
    rows = class_table(model, palette, successors=True)
    text = ["Abundance is the share of the rows."]
    if model.order:
        text.append("Stay is the probability that the next row has the same class.")
        text.append("“Leaves for” gives the commonest next classes, with their shares of the departures.")
    if any(str(name).endswith("kappa") for name in rows):
        text.append("Kappa is an angle's concentration: about 57° / √kappa is its spread.")
    if "insignificant" in rows:
        text.append("For an insignificant attribute, a class uses the parameters of all the rows together.")
    groups = table(group_table(model, palette), palette.group_colours) if palette.is_grouped else ""
    return paragraph(*text) + groups + table(rows, palette.colours[palette.order])


def attributes(subject: Subject) -> str:
    model = subject.model
    rows = subject.given.keywords if subject.given else {}
    columns = [(column, name) for name in model.attributes for column in columns_of(name)]
    text = [f"Each column's values are divided by {subject.palette.kind}."]
    if subject.shown is model:
        text.append("A curve is a class's distribution, weighted by its abundance.")
    if len(columns) > MOST_COLUMNS_DRAWN:
        text.append(f"Of {len(columns):,} columns, these {MOST_COLUMNS_DRAWN} are significant in the most classes.")
        significant = dict(zip(model.attributes, model.significant.sum(), strict=True))
        columns = sorted(columns, key=lambda pair: -significant[pair[1]])[:MOST_COLUMNS_DRAWN]
    figures = []
    if subject.palette.shapes is not None:
        angles = plot_ramachandran(model, rows.get("table"), new_axes((8, 7.6)))
        figures.append(figure("Each outline holds half of a class", angles))
    for column, name in sorted(columns, key=lambda pair: not Scale.of(model.attributes[pair[1]]).numeric):
        family = model.attributes[name]
        if can_draw(subject.shown, name, bool(rows)):
            ax = new_axes((HALF, 3.4 if Scale.of(family).numeric else max(_lanes_height(subject), 3.4)))
            figures.append(figure(f"{column}: {caption(family)}", plot_attribute(subject.shown, column, ax=ax, **rows)))
    return paragraph(*text) + gallery(figures) if figures else ""


def transitions(subject: Subject) -> str:
    palette = subject.palette
    if len(palette.order) == 1 or (subject.shown is subject.model and not subject.model.order):
        return ""
    side = min(max(2.4 + 0.14 * len(palette.order), 3.6), 9.8)
    text = [
        f"Each line of the map gives the probabilities for the {palette.lane} of the next row.",
        f"Thin lines divide the {palette.kind}s." * palette.is_grouped,
        "Covariates move these probabilities; see below." * bool(subject.model.state.layout.drivers.transitions),
    ]
    drawn = plot_transitions(subject.shown, new_axes((side + 1.2, side + 0.8 * palette.is_grouped)))
    return paragraph(*text) + gallery([figure("Transition probabilities", drawn)])


def covariates(subject: Subject) -> str:
    model = subject.model
    if not model.state.layout.covariates:
        return ""
    text = [
        "A slope is the effect of one unit of a covariate. On “to 1”, it moves the log odds of a step into class 1,",
        "against staying. On an attribute it moves the mean, or for counts and positive values the log of the mean.",
    ]
    if subject.given is None or not subject.is_small:
        text.append("The command “mmlseq effects” gives their intervals and figures.")
        return paragraph(*text) + table(model.effects().reset_index())
    drawn = effect_figure(model.effect_curves(replicates=_REPLICATES, **subject.rows.keywords))
    slopes = model.effects(replicates=_REPLICATES, **subject.rows.keywords).reset_index()
    text.append(f"The bands, and “low” to “high”, are rough 95% intervals from {_REPLICATES} simulated tables.")
    return paragraph(*text) + gallery([figure("What the covariates move", drawn)]) + table(slopes)


def memberships(subject: Subject, time: Hashable | None) -> str:
    if subject.given is None or len(subject.palette.order) == 1:
        return ""
    ax = new_axes((FULL, _lanes_height(subject)))
    plot_memberships(subject.shown, ax=ax, time=time, **subject.classified.keywords)
    lane = subject.palette.lane
    text = f"A row's membership of a {lane} is the probability that it belongs there. Deeper colours are surer."
    return paragraph(text) + gallery([figure(f"Memberships{subject.part(subject.classified)}", ax)])


def checks(subject: Subject) -> str:
    if subject.given is None or subject.residuals.empty:
        return ""
    text = [
        "These checks are of the classes beneath the regimes." * (subject.shown is not subject.model),
        "A residual says how unusual a value was, given the rows before it, in standard deviations.",
        "If the model is right, the residuals follow the diagonal and have no autocorrelation.",
        "The lengths of visits then follow the model's lines." * (subject.model.n_classes > 1),
    ]
    drawn = check_figure(subject.model, figure=new_figure((FULL, 4)), **subject.checked.keywords)
    return paragraph(*text) + gallery([figure(f"Checks of the model{subject.part(subject.checked)}", drawn)])


def message(subject: Subject) -> str:
    model = subject.model
    if not model.state.fitting:
        return ""
    text = [
        f"The message takes {model.message_length!r}. The hypothesis is the model itself.",
        "A nit is 1.44 bits, and each nit that a model saves makes it 2.7 times as probable.",
    ]
    figures = {
        "Length against class count": plot_lengths(model, new_axes((HALF, 3.6)), searched=subject.rivals),
        "The search": plot_search(model, new_axes((HALF, 3.6))),
        "Parts of the hypothesis": plot_message_parts(model, new_axes((HALF, 3))),
    }
    return paragraph(*text) + gallery(figure(name, ax) for name, ax in figures.items())


def _lanes_height(subject: Subject) -> float:
    return min(1.5 + 0.125 * len(subject.palette.order), 9.8)
