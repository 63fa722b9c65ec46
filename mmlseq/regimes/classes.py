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
from mmlseq.families.regression import computing
from mmlseq.model.finding.candidates import candidates
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.model.sources import array_width
from mmlseq.model.state import State
from mmlseq.model.stated import check_attributes

MOST_CLASSES = 64
_LAGGED_SAMPLE = 5_000  # rows
_FINAL_PASSES = 10
_DRIFT_SHARE = 1 / 50  # of the rows; a column that takes longer to forget passes through each value too seldom
_SHORTEST_DRIFT = 20  # rows


def fit_classes(
    table: Any, attributes: Mapping[Any, Family | None] | None, source: TableSource, **settings: Any
) -> Model:
    """``settings`` are those of `fit`."""
    if attributes is None:
        attributes = {column: None for column in source.dtypes.index if column != settings["sequence"]}
    check_attributes(attributes)
    families = {}
    naming = 0.0
    for name, options in candidates(source, attributes, ordered=True).items():
        families[name] = family = next(iter(options))
        if attributes[name] is None and isinstance(family, Gaussian):
            naming += math.log(2)
            families[name] = replace(family, lags=1) if _column_drifts(source, name, family) else family
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # they are advice on the classes, which here are only a means
        state, stopped = _fitted(table, families, source, settings)
    if stopped == "time limit":
        notify(f"time ran out; the regimes are built on the {counted(state.n_classes, 'class')} found so far")
    assert state.fitting is not None
    parts = state.fitting.parts | {"structure": state.fitting.parts["structure"] + naming}
    fitting = replace(state.fitting, parts=parts, structure_cost=state.structure_cost + naming, stopped=stopped)
    return Model(replace(state, fitting=fitting))


def _fitted(
    table: Any, families: Mapping[Hashable, Family], source: TableSource, settings: dict[str, Any]
) -> tuple[State, str]:
    """The classes, and why their search ended. Lags make a pass several times dearer, so they search in a sample."""
    if source.n_rows <= 2 * _LAGGED_SAMPLE or not any(family.inputs for family in map(computing, families.values())):
        model = fit(table, families, plain=True, order=1, **settings)
        return model.state, model.stopped
    sample = source.sample(_LAGGED_SAMPLE, list(source.table.columns), np.random.default_rng(settings["seed"]))
    runs: dict[str, Any] = {"sequence": None, "lengths": sample.sequences.lengths}
    rough = fit(sample.table, families, plain=True, order=1, **(settings | runs))
    named = Model(replace(rough.state, sequence=settings["sequence"], array_width=array_width(table)))
    return named.refit(table, max_iter=_FINAL_PASSES, lengths=settings["lengths"]).state, rough.stopped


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
