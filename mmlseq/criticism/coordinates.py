"""Columns as the coordinates that enter polynomials: scaled numbers, sines and cosines, and earlier rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.sequences import Sequences
from mmlseq.families.angles import RADIANS_PER
from mmlseq.tabular.numbers import numbers


class Sample(NamedTuple):
    """The data, or their reference."""

    table: pd.DataFrame
    sequences: Sequences

    def column(self, name: Hashable) -> np.ndarray:
        """With the rows grouped by sequence."""
        return self.sequences.group(numbers(self.table, [name])[0])

    def lagged(self, column: np.ndarray, lag: int) -> np.ndarray:
        """(1, rows). No value comes from another sequence."""
        positions = np.arange(len(column)) - np.repeat(self.sequences.offsets[:-1], self.sequences.lengths)
        return np.where(positions >= lag, np.roll(column, lag), np.nan)[None]


@dataclass(frozen=True, eq=False)
class Variable:
    """An attribute at one lag. ``values`` has an array (coordinates, rows) for the data, then any reference."""

    name: Hashable
    labels: tuple[str, ...]
    scale: float
    values: list[np.ndarray]
    lag: int = 0


def variables_of(
    samples: Sequence[Sample], names: Sequence[Hashable], angles: Mapping[Hashable, str], lags: int
) -> list[Variable]:
    """The attributes that vary, at each lag. ``samples`` are the data, and then any reference."""
    for name in names:
        if name in samples[0].table and name not in samples[-1].table:
            raise InputError(f"the reference has no attribute {name!r}; name the shared ones in attributes")
    variables = []
    for name in names:
        variables += _at_each_lag(samples, name, angles, lags)
    has_reference = len(samples) > 1
    if len(variables) < (1 if has_reference else 2):
        raise InputError("too few numeric attributes vary for any to be associated")
    return sorted(variables, key=lambda variable: variable.lag)


def _at_each_lag(
    samples: Sequence[Sample], name: Hashable, angles: Mapping[Hashable, str], lags: int
) -> list[Variable]:
    columns = [sample.column(name) for sample in samples]
    present = [column[~np.isnan(column)] for column in columns]
    if min(map(len, present)) == 0 or np.ptp(np.concatenate(present)) == 0:
        notify(f"column {name!r} is constant or empty, and is left out")
        return []
    stem = name if isinstance(name, str) else f"x{name}"
    variables = []
    for lag in range(lags + 1):
        label = f"{stem}[t-{lag}]" if lag else stem
        values = [sample.lagged(column, lag) for sample, column in zip(samples, columns, strict=True)]
        raw = Variable(label if lag else name, (label,), 1.0, values, lag)
        variables.append(_angle(raw, angles[name]) if name in angles else _number(raw, present))
    return variables


def _angle(raw: Variable, unit: str) -> Variable:
    if unit not in RADIANS_PER:
        raise InputError(f"the unit of angle {raw.name!r} must be 'degrees' or 'radians', not {unit!r}")
    if unit == "radians" and (np.abs(raw.values[0]) > 4 * np.pi).any():
        raise InputError(f"angle {raw.name!r} is too large for radians; is it in degrees?")
    radians = [x * RADIANS_PER[unit] for x in raw.values]
    values = [np.vstack([np.sin(x), np.cos(x)]) for x in radians]
    return replace(raw, labels=(f"sin({raw.labels[0]})", f"cos({raw.labels[0]})"), values=values)


def _number(raw: Variable, present: list[np.ndarray]) -> Variable:
    """Centre and scale. Far outliers would own the fourth moments, so they count as missing.

    Dropping by each column's own value keeps independent columns independent and exact relations exact.
    """
    bulk = np.concatenate([np.quantile(column, [0.05, 0.95], method="nearest") for column in present])
    if np.ptp(bulk) == 0:
        bulk = np.concatenate(present)
    span = np.ptp(bulk)
    middle = (bulk.max() + bulk.min()) / 2
    centre = 0.0
    label = raw.labels[0]
    if abs(middle) > span:
        centre = round(float(middle), 1 - int(np.floor(np.log10(span))))  # a round number, since formulas show it
        label = f"({label} {'-' if centre > 0 else '+'} {abs(centre):.15g})"
    values = [np.where(np.abs(x - middle) <= 1.5 * span, x - centre, np.nan) / span for x in raw.values]
    return replace(raw, labels=(label,), scale=float(span), values=values)
