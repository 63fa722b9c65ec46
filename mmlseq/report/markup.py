"""The pieces of HTML that a report is made of. Text is escaped here, and nowhere else."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from importlib.resources import files
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from mmlseq import __version__
from mmlseq.base.display import as_html

# inches
HALF = 5.6
FULL = 11.4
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
<nav>{links}</nav>
{sections}
<footer>Made by mmlseq {version}.</footer>
</body>
</html>
"""


def page(title: str, sections: dict[str, str]) -> str:
    """``sections`` has the HTML under each heading. Empty ones are left out."""
    anchors = {name: name.lower().replace(" ", "-") for name, body in sections.items() if body}
    return _PAGE.format(
        title=escape(title),
        style=files("mmlseq.report").joinpath("page.css").read_text("utf-8"),
        links=" ".join(f'<a href="#{anchor}">{name}</a>' for name, anchor in anchors.items()),
        sections="\n".join(f'<section id="{at}"><h2>{n}</h2>\n{sections[n]}</section>' for n, at in anchors.items()),
        version=__version__,
    )


@contextmanager
def drawing() -> Iterator[None]:
    """The browser sets the figures' text, so a letter that Matplotlib's font lacks does no harm."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mmlseq"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def paragraph(*sentences: str, heading: str = "") -> str:
    opening = f"<strong>{escape(heading)}</strong> " if heading else ""
    return f"<p>{opening}{escape(' '.join(filter(None, sentences)))}</p>\n"


def key(lines: Iterable[str], colours: np.ndarray) -> str:
    """A list whose bullets have these colours."""
    items = [f"<li {_edge(colour)}>{escape(line)}</li>" for line, colour in zip(lines, colours, strict=True)]
    return f'<ul class="key">{"".join(items)}</ul>\n'


def table(rows: pd.DataFrame, colours: np.ndarray | None = None) -> str:
    head, _, body = as_html(rows).partition("<tbody>")
    for colour in () if colours is None else colours:
        body = body.replace("<tr>", f'<tr class="coloured" {_edge(colour)}>', 1)
    return f'<div class="scroll">{head}<tbody>{body}</div>\n'


def gallery(figures: Iterable[str]) -> str:
    return f'<div class="figures">{"".join(figures)}</div>\n'


def figure(name: str, drawn: Any) -> str:
    """``drawn`` is a Matplotlib figure, or axes."""
    picture = io.BytesIO()
    drawn.figure.savefig(picture, format="svg", dpi=150, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<figure><figcaption>{escape(name)}</figcaption><img alt="{escape(name)}" src="{source}"></figure>\n'


def _edge(colour: Any) -> str:
    return f'style="--colour: {to_hex(colour)}"'
