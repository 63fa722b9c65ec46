"""The sections that only a report on regimes has."""

from collections.abc import Hashable

from mmlseq.base.display import counted
from mmlseq.plots.message import plot_regime_lengths
from mmlseq.plots.style import new_axes
from mmlseq.regimes.regimes import Regimes
from mmlseq.report.markup import HALF, figure, gallery, paragraph, table
from mmlseq.report.subject import Subject

_MOST_VISITS = 200


def summary(subject: Subject, regimes: Regimes) -> str:
    text = "Share is that of the rows, and a mean visit is in rows. “Classes” is how many cover nine tenths of them."
    return paragraph(text) + table(regimes.summary().reset_index(), subject.palette.colours)


def visits(subject: Subject, regimes: Regimes, time: Hashable | None) -> str:
    if subject.given is None or regimes.n_regimes == 1:
        return ""
    segments = regimes.segments(time=time, **subject.rows.keywords)
    shown = segments.head(_MOST_VISITS).drop(columns=["sequence"] * (len(subject.source.sequences) == 1))
    part = f" These are the first {len(shown)}." * (len(shown) < len(segments))
    text = f"The most probable path makes {counted(len(segments), 'visit')}, each to one regime.{part}"
    return paragraph(text) + table(shown, subject.palette.colours[shown["regime"]])


def message(regimes: Regimes) -> str:
    text = "The message states the classes, each row's regime, each row's class, and then the data."
    ax = plot_regime_lengths(regimes, new_axes((HALF, 3.6)))
    return paragraph(text) + gallery([figure("Length against the number of regimes", ax)])
