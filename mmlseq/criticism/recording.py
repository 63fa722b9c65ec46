"""A model's sample, recorded as a table was: in its steps, and with its gaps."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.layout import columns_of
from mmlseq.families import Family
from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.families.columns import Survey, in_range
from mmlseq.families.positive import Positive
from mmlseq.model.applying.predictive import accuracies
from mmlseq.model.applying.rounding import NARROWEST
from mmlseq.model.model import Model
from mmlseq.tabular.numbers import numbers

_OFF_GRID = 0.2  # steps; a grid that was converted to another unit and rounded again is uneven
_FINE = 0.03  # a step below this share of a class's sd adds less than 0.02% to its variance
_LEAST_ROWS = 20
_ROUNDS = 20


class _Grid(NamedTuple):
    """Each field has an entry for each column. A step of 0 is no grid."""

    origin: np.ndarray
    step: np.ndarray
    accuracy: np.ndarray  # the width over which the fit spread each value
    least: np.ndarray  # where values must be positive, the first point above zero

    def nearest(self, x: np.ndarray) -> np.ndarray:
        rounded = self.origin + self.step * np.round((x - self.origin) / np.where(self.step, self.step, 1))
        return np.where(self.step, np.maximum(rounded, self.least), x)


def as_recorded(sample: pd.DataFrame, model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """The sample on the table's grid, where it has one.

    A fit spreads each value over its step, so a fitted class holds the variance of rounding twice: in the values, and
    in that spread. Its rows are drawn in until, once rounded and spread, they have the class's moments.
    """
    classes, recorded = sample.groupby(sample.iloc[:, -1], observed=True).indices, sample.copy()
    for name, family in model.attributes.items():
        names = list(columns_of(name))
        if family.discrete or not family.numeric or not hasattr(family, "accuracy"):
            continue
        columns = [numbers(table, [column])[0] if column in table else np.empty(0) for column in names]
        grid = _Grid(*np.transpose(list(map(_grid, columns, accuracies(family, len(names))))))
        drawn, is_positive = numbers(sample, names).T, isinstance(family, Positive)
        grid = grid if is_positive else grid._replace(least=np.full(len(names), -np.inf))
        values = np.where(is_positive & (drawn == 0), 0, grid.nearest(drawn))
        for rows in classes.values() if model.state.fitting and grid.step.any() else ():
            rows = rows[drawn[rows, 0] > 0] if is_positive else rows
            if len(rows) >= _LEAST_ROWS:
                values[rows] = _narrowed(_unwrapped(drawn[rows], family), grid, is_positive)
        recorded[names] = values
    return recorded


def with_gaps(sample: pd.DataFrame, model: Model, table: pd.DataFrame, runs: Sequences, seed: int) -> pd.DataFrame:
    """Each class's rows lack what its rows in the table lack, in the same order. Gaps may be commoner in one class."""
    names = [column for name in model.attributes for column in columns_of(name) if column in table]
    grouped = table[names].iloc[runs.group(np.arange(len(table)))]
    missing, gaps = grouped.isna().to_numpy(), np.zeros((len(sample), len(names)), bool)
    if not missing.any():
        return sample
    try:
        # A drawn path, since the likeliest would put the rows that say least into the largest class.
        path = model.sample_paths(grouped, 1, seed, lengths=runs.lengths).to_numpy()[:, 0]
    except InputError:  # a table that the model cannot read has no classes, but can still be compared
        return sample
    for name, rows in sample.groupby(sample.iloc[:, -1], observed=True).indices.items():
        if (own := path == name).any():
            gaps[rows] = np.resize(missing[own], (len(rows), len(names)))
    return sample[names].mask(gaps).join(sample.drop(columns=names))


def _grid(column: np.ndarray, accuracy: float) -> tuple[float, float, float, float]:
    """The coarser of the model's step and the values' own, if they keep to it. A value or two show no step."""
    column = column[~np.isnan(column)]
    if len(column) and in_range(column):
        origin, survey = float(column[np.abs(column).argmin()]), Survey.of_numbers(column, True)
        for step in sorted([accuracy, survey.step if survey.n_distinct > 2 else 0], reverse=True):
            if step and np.abs(wrapped(column - origin, step)).max() <= _OFF_GRID * step:
                return origin, step, accuracy, origin % step if origin % step > _OFF_GRID * step else step
    return 0.0, 0.0, 0.0, 0.0


def _unwrapped(x: np.ndarray, family: Family) -> np.ndarray:
    """Angles within half a turn of their mean direction."""
    if not family.circular:
        return x
    scale = RADIANS_PER[family.unit]  # type: ignore[attr-defined]
    mean = np.angle(np.exp(1j * scale * x).sum(0))
    return (mean + wrapped(scale * x - mean)) / scale


def _narrowed(x: np.ndarray, grid: _Grid, is_positive: bool) -> np.ndarray:
    """One class's rows, moved linearly (positive ones in their logs) and rounded.

    Sheppard's correction fails once the step is twice the sd. So the rows start narrow, and what their covariance lacks
    is added until it is right.
    """
    if np.all(grid.accuracy <= _FINE * x.std(0)) or not x.std(0).all():
        return grid.nearest(x)
    forth, back = (np.log, np.exp) if is_positive else (np.positive, np.positive)
    centre, unit = forth(x).mean(0), forth(x).std(0)
    standard, noise = (forth(x) - centre) / unit, len(x) ** -0.5
    wanted, step = standard.T @ standard / len(x), grid.step / unit / (np.exp(centre) if is_positive else 1)
    white = standard @ np.linalg.pinv(_root(wanted))

    def record(latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rounded rows with the right mean, by bisection; and the two points of Gauss's rule for their spread."""
        shift = np.zeros(len(unit))
        for halving in range(_ROUNDS):
            y = grid.nearest(back(centre + unit * (latent + shift)))
            offset = np.minimum(grid.accuracy, 2 * y if is_positive else np.inf) / math.sqrt(12)
            points = (forth([y - offset, y + offset]) - centre) / unit
            if np.abs(error := points.mean((0, 1))).max() < noise / 2:
                break
            shift -= np.sign(error) * np.minimum(step, 4) / 2 ** (halving + 1)
        return y, points

    covariance = np.zeros_like(wanted)
    for attempt in range(_ROUNDS):
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), np.minimum(NARROWEST * step, 1) ** 2))
        y, (low, high) = record(white @ (root := _root(covariance)))
        lack = wanted - np.cov((low + high).T / 2, bias=True) - np.diag(((high - low) ** 2).mean(0) / 4)
        # A class within two steps has no spread to match, and must not be given tails by the sample's noise.
        if np.abs(lack).max() < noise * (0.5 if attempt else 4):
            break
        covariance = root @ root + lack
    return y


def _root(covariance: np.ndarray) -> np.ndarray:
    spectrum, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(spectrum, 0)) @ axes.T
