"""The classes on which regimes are built: many and simple, so that a class says where the data are."""

import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import fft

from mmlseq.base.display import counted
from mmlseq.base.errors import Notice, notify
from mmlseq.engine.tables import TableSource
from mmlseq.families import Family, Gaussian
from mmlseq.model.finding.candidates import candidates
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.model.stated import check_attributes

MOST_CLASSES = 64
_DRIFT_SHARE = 1 / 50  # of the rows; a column that takes longer to forget passes through each value too seldom
_SHORTEST_DRIFT = 20  # rows


def fit_classes(
    table: Any, attributes: Mapping[Any, Family | None] | None, source: TableSource, **settings: Any
) -> Model:
    """``settings`` are those of `fit`."""
    if attributes is None:
        attributes = {column: None for column in source.dtypes.index if column != settings["sequence"]}
    check_attributes(attributes)
    families = dict(attributes)
    naming = 0.0
    for name, options in candidates(source, attributes, ordered=True).items():
        if attributes[name] is None:
            families[name] = family = next(iter(options))
            if isinstance(family, Gaussian):
                naming += math.log(2)
                families[name] = replace(family, lags=1) if _column_drifts(source, name, family) else family
    kept = {name: family for name, family in families.items() if family is not None}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # they are advice on the classes, which here are only a means
        state = fit(table, kept, plain=True, order=1, **settings).state
    assert state.fitting is not None
    if state.fitting.stopped == "time limit":
        notify(f"time ran out; the regimes are built on the {counted(state.n_classes, 'class')} found so far")
    parts = state.fitting.parts | {"structure": state.fitting.parts["structure"] + naming}
    fitting = replace(state.fitting, parts=parts, structure_cost=state.structure_cost + naming)
    return Model(replace(state, fitting=fitting))


def _column_drifts(source: TableSource, name: Hashable, family: Family) -> bool:
    return drifts(source.sequences.group(family.read(source.columns(name))))


def drifts(values: np.ndarray) -> bool:
    """Whether a column wanders so slowly that its classes would be mere stretches of time, unless it has a lag."""
    present = np.isfinite(values)
    if present.sum() < 2 * _SHORTEST_DRIFT:
        return False
    centred = np.where(present, values - values[present].mean(), 0)
    size = fft.next_fast_len(2 * len(values))
    products = fft.irfft(np.abs(fft.rfft(centred / (np.abs(centred).max() or 1), size)) ** 2, size)
    span = max(_SHORTEST_DRIFT, int(_DRIFT_SHARE * len(values)))
    return bool(products[1] > products[0] / 2 and products[1 : span + 1].min() > products[1] / 2)
