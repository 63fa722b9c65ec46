"""A model on one page."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike

from mmlseq.base.files import PathLike, write_text
from mmlseq.model.model import Model
from mmlseq.regimes.regimes import Regimes
from mmlseq.report import markup, regime_sections, sections
from mmlseq.report.findings import findings
from mmlseq.report.subject import Rows, Subject


def write_report(model: Model | Regimes, table: Any, path: PathLike, **keywords: Any) -> None:
    """Write `report_html`'s page to a file. ``table`` may be None."""
    write_text(path, report_html(model, table, **keywords))


def report_html(
    model: Model | Regimes,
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
    model : Model or Regimes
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
        parts = {"Findings": findings(subject), "Data": sections.data(subject, time, track)}
        if isinstance(model, Model):
            parts["Classes"] = sections.classes(subject)
        else:
            parts["Regimes"] = regime_sections.summary(subject, model)
            parts["Visits"] = regime_sections.visits(subject, model, time)
        parts["Attributes"] = sections.attributes(subject)
        parts["Transitions"] = sections.transitions(subject)
        parts["Covariates"] = sections.covariates(subject)
        parts["Memberships"] = sections.memberships(subject, time)
        parts["Checks"] = sections.checks(subject)
        parts["Message"] = sections.message(subject) if isinstance(model, Model) else regime_sections.message(model)
    return markup.page(title, parts)
