"""A model on one page."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike

from mmlseq.base.files import PathLike, write_text
from mmlseq.model.model import Model
from mmlseq.report import markup, sections
from mmlseq.report.findings import findings
from mmlseq.report.subject import Rows, Subject


def write_report(model: Model, table: Any, path: PathLike, **keywords: Any) -> None:
    """Write `report_html`'s page to a file. ``table`` may be None."""
    write_text(path, report_html(model, table, **keywords))


def report_html(
    model: Model,
    table: Any = None,
    *,
    title: str = "Classification",
    time: Hashable | None = None,
    track: tuple[Hashable, Hashable] | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> str:
    """One HTML page, with no scripts and no outside files: what was found, how sure it is, and the figures behind that.

    Parameters
    ----------
    model : Model
    table : DataFrame or array, optional
        Adds the data over time, their histograms and memberships, and the checks. If it is the fitted table and is
        small, the nearest class counts are searched too.
    title : str
    time : column name, optional
        As for `plot_timeline`.
    track : pair of column names, optional
        Positions to draw on a map.
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    subject = Subject(model, None if table is None else Rows(table, sequence, lengths))
    with markup.drawing():
        parts = {
            "Findings": findings(subject),
            "Data": sections.data(subject, time, track),
            "Classes": sections.classes(subject),
            "Attributes": sections.attributes(subject),
            "Transitions": sections.transitions(subject),
            "Memberships": sections.memberships(subject, time),
            "Checks": sections.checks(subject),
            "Message": sections.message(subject),
        }
    return markup.page(title, parts)
