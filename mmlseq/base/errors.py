"""The error that stands for a user's mistake, and the warning that stands for a notice."""

import itertools
import os
import warnings
from collections.abc import Hashable
from inspect import currentframe
from numbers import Integral
from pathlib import Path
from traceback import walk_stack
from typing import Any

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"


class InputError(ValueError):
    """A mistake in the user's data, files or arguments. The message is one line and says what to do."""


class CellError(InputError):
    """A mistake in one value. ``row`` is the label in the table's index, which readers set to the file's line."""

    def __init__(self, problem: str, column: Hashable, row: Hashable) -> None:
        super().__init__(problem, column, row)
        self.problem = problem
        self.column = column
        self.row = row

    def __str__(self) -> str:
        return f"row {self.row}, column {self.column!r}: {self.problem}"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. ``model`` is the best that it had found, in the form that the call would have returned."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model


class Notice(UserWarning):
    """Something that the user should know about a result that is still right."""


def require_count(count: object, name: str, least: int = 1) -> None:
    if not (isinstance(count, Integral) and int(count) >= least):
        raise InputError(f"{name} must be a whole number from {least} up, not {count!r}")


def notify(text: str) -> None:
    """Python shows a warning with a line of code. That is the caller's own, rather than one of the package's."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(currentframe()))
    inside = itertools.takewhile(lambda file: file.startswith(_PACKAGE), files)
    warnings.warn(text, Notice, stacklevel=1 + len(list(inside)))
