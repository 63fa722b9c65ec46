"""A model's sample, recorded as a table was: in its steps, and with its gaps."""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.inputs import columns_of
from mmlseq.families import Family
from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.families.columns import Survey, in_range
from mmlseq.families.positive import Positive
from mmlseq.families.scale import Scale
from mmlseq.model.applying.rounding import NARROWEST
from mmlseq.model.model import Model
from mmlseq.tabular.numbers import numbers

_OFF_GRID = 0.2  # steps; a grid that was converted to another unit and rounded again is uneven
_FINE = 0.03  # a step below this share of a class's sd adds less than 0.02% to its variance
_LEAST_ROWS = 20
_ROUNDS = 20
_NO_GRID = 0.0, 0.0, 0.0, 0.0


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
    recorded = sample.copy()
    classes = _rows_by_class(sample) if model.state.fitting else {}  # a stated model was not widened by a fit
    for name, family in model.attributes.items():
        if Scale.of(family).numeric and not Scale.of(family).discrete and hasattr(family, "accuracy"):
            names = list(columns_of(name))
            grid = _grid_of(table, names, family)
            recorded[names] = _on_grid(numbers(sample, names).T, grid, family, classes.values())
    return recorded


def with_gaps(sample: pd.DataFrame, model: Model, table: pd.DataFrame, sequences: Sequences, seed: int) -> pd.DataFrame:
    """Each class's rows lack what its rows in the table lack, in the same order. Gaps may be commoner in one class."""
    names = [column for name in model.attributes for column in columns_of(name) if column in table]
    grouped = table[names].iloc[sequences.group(np.arange(len(table)))]
    missing = grouped.isna().to_numpy()
    if not missing.any():
        return sample
    try:
        # A drawn path, since the likeliest would put the rows that say least into the largest class.
        path = model.sample_paths(grouped, 1, seed, lengths=sequences.lengths).to_numpy()[:, 0]
    except InputError:  # a table that the model cannot read has no classes, but can still be compared
        return sample
    gaps = np.zeros((len(sample), len(names)), bool)
    for name, rows in _rows_by_class(sample).items():
        pattern = missing[path == name]
        if len(pattern):
            gaps[rows] = np.resize(pattern, (len(rows), len(names)))
    return sample[names].mask(gaps).join(sample.drop(columns=names))


def _rows_by_class(sample: pd.DataFrame) -> dict[Hashable, np.ndarray]:
    return sample.groupby(sample.iloc[:, -1], observed=True).indices


def _grid_of(table: pd.DataFrame, names: list[Hashable], family: Family) -> _Grid:
    columns = [numbers(table, [name])[0] if name in table else np.empty(0) for name in names]
    by_column = list(map(_column_grid, columns, Scale.of(family).steps(len(names))))
    grid = _Grid(*np.transpose(by_column))
    if isinstance(family, Positive):
        return grid
    return grid._replace(least=np.full(len(names), -np.inf))


def _column_grid(column: np.ndarray, accuracy: float) -> tuple[float, float, float, float]:
    """The coarser of the model's step and the values' own, if they keep to it. A value or two show no step."""
    column = column[~np.isnan(column)]
    if not len(column) or not in_range(column):
        return _NO_GRID
    origin = float(column[np.abs(column).argmin()])
    survey = Survey.of_numbers(column, True)
    own_step = survey.step if survey.n_distinct > 2 else 0
    for step in sorted([accuracy, own_step], reverse=True):
        if step and np.abs(wrapped(column - origin, step)).max() <= _OFF_GRID * step:
            least = origin % step if origin % step > _OFF_GRID * step else step
            return origin, step, accuracy, least
    return _NO_GRID


def _on_grid(drawn: np.ndarray, grid: _Grid, family: Family, classes: Iterable[np.ndarray]) -> np.ndarray:
    is_positive = isinstance(family, Positive)
    is_zero = is_positive & (drawn == 0)
    values = np.where(is_zero, 0, grid.nearest(drawn))
    if not grid.step.any():
        return values
    for rows in classes:
        rows = rows[~is_zero[rows, 0]]
        if len(rows) >= _LEAST_ROWS:
            values[rows] = _narrowed(_unwrapped(drawn[rows], family), grid, is_positive)
    return values


def _unwrapped(x: np.ndarray, family: Family) -> np.ndarray:
    """Angles within half a turn of their mean direction."""
    if not Scale.of(family).circular:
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
    scale = _StandardScale(x, grid, is_positive)
    standard = scale.standardised(x)
    wanted = standard.T @ standard / len(x)
    white = standard @ np.linalg.pinv(_root(wanted))
    least_variances = np.minimum(NARROWEST * scale.step, 1) ** 2
    covariance = np.zeros_like(wanted)
    for attempt in range(_ROUNDS):
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), least_variances))
        root = _root(covariance)
        recorded = scale.recorded(white @ root)
        low, high = scale.spread(recorded)
        within_steps = np.diag(((high - low) ** 2).mean(0) / 4)
        lack = wanted - np.cov((low + high).T / 2, bias=True) - within_steps
        # A class within two steps has no spread to match, and must not be given tails by the sample's noise.
        if np.abs(lack).max() < scale.noise * (0.5 if attempt else 4):
            break
        covariance = root @ root + lack
    return recorded


class _StandardScale:
    """The scale on which a class's rows, or the logs of positive ones, have mean 0 and sd 1."""

    def __init__(self, x: np.ndarray, grid: _Grid, is_positive: bool) -> None:
        self._grid = grid
        self._is_positive = is_positive
        linear = np.log(x) if is_positive else x
        self._mean = linear.mean(0)
        self._sd = linear.std(0)
        self.step = grid.step / self._sd / (np.exp(self._mean) if is_positive else 1)
        self.noise = len(x) ** -0.5

    def standardised(self, x: np.ndarray) -> np.ndarray:
        linear = np.log(x) if self._is_positive else x
        return (linear - self._mean) / self._sd

    def spread(self, recorded: np.ndarray) -> np.ndarray:
        """The two points of Gauss's rule for each value's step, standardised."""
        width = np.minimum(self._grid.accuracy, 2 * recorded) if self._is_positive else self._grid.accuracy
        offset = width / math.sqrt(12)
        return self.standardised(np.array([recorded - offset, recorded + offset]))

    def recorded(self, standard: np.ndarray) -> np.ndarray:
        """These rows on the grid, shifted by bisection until their mean is right."""
        shift = np.zeros(len(self._sd))
        for halvings in range(1, _ROUNDS + 1):
            linear = self._mean + self._sd * (standard + shift)
            recorded = self._grid.nearest(np.exp(linear) if self._is_positive else linear)
            error = self.spread(recorded).mean((0, 1))
            if np.abs(error).max() < self.noise / 2:
                break
            shift -= np.sign(error) * np.minimum(self.step, 4) / 2**halvings
        return recorded


def _root(covariance: np.ndarray) -> np.ndarray:
    spectrum, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(spectrum, 0)) @ axes.T
