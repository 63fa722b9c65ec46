"""Whether the data look as the model says they should."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from mmlseq.base.sequences import Sequences
from mmlseq.model.applying.filtering import Recursion
from mmlseq.model.applying.predictive import Angles, predictives
from mmlseq.model.applying.reading import source_of

if TYPE_CHECKING:
    from mmlseq.model.model import Model

_SMALLEST_TAIL = 1e-15


def residuals(
    self: "Model",
    table: Any,
    *,
    seed: int | None = 0,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """Forecast pseudo-residuals: where each value fell in its distribution given the rows before, as a normal score.

    If the model is right, each column is independent standard normal draws. Counts, symbols and rounded values cover a
    range of scores, from which one is drawn. A missing value gives NaN, and scores stop at about ±8.
    """
    source, random = source_of(self, table, sequence, lengths), np.random.default_rng(seed)
    weights, scores = source.sequences.ungroup(Recursion(self.state).run(source, before=True)), {}
    for _, column, predictive in predictives(self.state, unrounded=True):
        below, through = predictive.bracket(weights, source.table[column])
        share = below + random.random(len(below)) * (through - below)
        share = share % 1 if isinstance(predictive, Angles) else share
        scores[column] = ndtri(np.clip(share, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
    return pd.DataFrame(scores, source.table.index)


def dwell_times(
    self: "Model", table: Any = None, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """How many rows a visit to each class lasts: the ``mean`` and ``sd`` of the model's geometric distribution.

    With a table, also the number of ``visits`` on the most probable path, and their ``decoded mean``. That is rows over
    departures, so a visit that the end of its sequence cuts short does not bias it. Where no visit ends
    there is no duration to give, and it is NaN.
    """
    stay = self.transitions.diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {"stay": stay, "mean": 1 / (1 - stay), "sd": np.sqrt(stay) / (1 - stay)}
        if table is not None:
            source = source_of(self, table, sequence, lengths)
            path = self.classes.get_indexer(self.decode(source.table, sequence=sequence, lengths=lengths))
            classes, durations, ended = visits(source.sequences.group(path), source.sequences)
            count, rows, ends = (np.bincount(classes, w, self.n_classes) for w in (None, durations - ~ended, ended))
            columns |= {"visits": count, "decoded mean": rows / ends}
    return pd.DataFrame(columns, self.classes).replace(np.inf, np.nan)


def visits(path: np.ndarray, sequences: Sequences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's class and length in a grouped path, and whether it ended before its sequence did."""
    restarts = np.append(sequences.first_rows(), True)
    edges = np.flatnonzero(restarts | (np.diff(path, prepend=-1, append=-1) != 0))
    return path[edges[:-1]], np.diff(edges), ~restarts[edges[1:]]
