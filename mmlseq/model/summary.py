"""A table of results that prints in full."""

import shutil

import pandas as pd

from mmlseq.base.display import as_text


class Summary(pd.DataFrame):
    """A DataFrame whose text leaves out no row or column. Whatever is derived from it is a plain DataFrame."""

    def __repr__(self) -> str:
        text = as_text(self).add_prefix(" ")  # headings have spaces of their own, so one between them is too few
        return text.to_string(line_width=shutil.get_terminal_size((120, 0)).columns)
