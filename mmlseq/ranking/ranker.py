"""A linear score that maximises the area under the ROC curve, in time linear in the rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_ATTRIBUTES, refuse_above
from mmlseq.ranking.roc import auc, which_are_events
from mmlseq.ranking.search import Groups, best_weights, normalise
from mmlseq.tabular.numbers import Table, as_frame, numbers


@dataclass(frozen=True, eq=False)
class Ranker:
    """The score ``(features - centres) @ weights``. A missing feature stands at its centre, the training median."""

    weights: pd.Series
    centres: pd.Series

    def score(self, features: Table) -> pd.Series:
        """A score for each row, on the table's index; higher means more like an event."""
        frame = as_frame(features)
        if not isinstance(features, pd.DataFrame | pd.Series):
            if frame.shape[1] != len(self.weights):
                raise InputError(f"the ranker takes {len(self.weights)} features, not {frame.shape[1]}")
            frame = frame.set_axis(self.weights.index, axis=1)
        centred = _centred(numbers(frame, self.weights.index), self.centres.to_numpy())
        return pd.Series(self.weights.to_numpy() @ centred, index=frame.index, name="score")

    def auc(self, features: Table, labels: ArrayLike) -> float:
        """The exact area under the ROC curve of these rows' scores."""
        return auc(self.score(features), labels)


def fit_ranker(features: Table, labels: ArrayLike, *, seed: int = 0) -> Ranker:
    """Find the linear score that best ranks events above the other rows.

    Parameters
    ----------
    features : DataFrame or array of shape (rows, features)
        Attributes, memberships or code lengths, in any units. NaN is a missing value.
    labels : array of shape (rows,)
        True or 1 for an event; False, 0 or -1 otherwise. Matched to the rows by position.
    seed : int
        Seeds the sample on which a large fit starts.

    Returns
    -------
    Ranker
    """
    frame = as_frame(features)
    refuse_above(MAX_ATTRIBUTES, frame.shape[1], "features")
    is_event = which_are_events(labels, len(frame))
    values = numbers(frame, frame.columns)
    centres = np.array([0.0 if np.isnan(feature).all() else np.nanmedian(feature) for feature in values])
    values = _centred(values, centres)
    units = np.array([normalise(feature) for feature in values])
    groups = Groups(values[:, is_event], values[:, ~is_event])
    scaled_weights = best_weights(groups, np.random.default_rng(seed))
    with np.errstate(over="ignore"):
        weights = scaled_weights / units
    if np.isinf(weights).any():
        name = frame.columns.tolist()[np.isinf(weights).argmax()]
        raise InputError(f"the values of column {name!r} are too small to be given a weight; scale them up")
    return Ranker(pd.Series(weights, frame.columns), pd.Series(centres, frame.columns))


def _centred(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    values -= centres[:, None]
    values[np.isnan(values)] = 0
    return values
