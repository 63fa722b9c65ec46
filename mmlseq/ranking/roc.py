"""The ROC curve of any scores, and the exact area under it."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import CellError, InputError
from mmlseq.tabular.numbers import as_frame, numbers


def auc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The exact chance that an event scores above another row, with ties counted as a half."""
    return area(*_by_label(scores, labels))


def roc_curve(scores: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """The ``false_positive_rate`` and ``true_positive_rate`` of flagging the rows at or above each ``threshold``."""
    events, others = _by_label(scores, labels)
    thresholds = np.append(np.inf, np.union1d(events, others)[::-1])

    def flagged(values: np.ndarray) -> np.ndarray:
        return 1 - np.searchsorted(np.sort(values), thresholds) / len(values)

    columns = {"threshold": thresholds, "false_positive_rate": flagged(others), "true_positive_rate": flagged(events)}
    return pd.DataFrame(columns)


def area(events: np.ndarray, others: np.ndarray) -> float:
    """The AUC, from the scores of the events and of the other rows."""
    events = np.sort(events)
    others = np.sort(others)
    n_below = np.searchsorted(others, events)
    n_not_above = np.searchsorted(others, events, side="right")
    return float((n_below + n_not_above).mean() / 2 / len(others))


def which_are_events(labels: ArrayLike, n_rows: int) -> np.ndarray:
    frame = as_frame(labels)
    if frame.shape != (n_rows, 1):
        raise InputError(f"there must be one label for each of the {n_rows:,} rows, not {frame.size:,} labels")
    values = numbers(frame, frame.columns)[0]
    other = 0 if (values == 0).any() else -1
    bad = np.flatnonzero(~np.isin(values, (other, 1)))
    if bad.size:
        raise CellError("a label must be 1 for an event and 0 otherwise", frame.columns[0], frame.index[bad[0]])
    if np.ptp(values) == 0:
        raise InputError("the labels must include both events and other rows")
    return values == 1


def _by_label(scores: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    values = np.asarray(scores, float)
    if values.ndim != 1 or np.isnan(values).any():
        raise InputError("there must be one score for each row, and none may be missing")
    is_event = which_are_events(labels, len(values))
    return values[is_event], values[~is_event]
