"""Columns as the coordinates that enter polynomials: scaled numbers, sines and cosines, and earlier rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.sequences import Sequences
from mmlseq.families.angles import RADIANS_PER
from mmlseq.tabular.numbers import numbers


@dataclass(frozen=True, eq=False)
class Variable:
    """An attribute at one lag. ``values`` has an array (coordinates, rows) for the data, then any reference."""

    name: Hashable
    labels: tuple[str, ...]
    scale: float
    values: list[np.ndarray]
    lag: int = 0


def variables(
    tables: Sequence[tuple[pd.DataFrame, Sequences]],
    names: Sequence[Hashable],
    angles: Mapping[Hashable, str],
    lags: int,
) -> list[Variable]:
    """The attributes that vary, at each lag, with the rows grouped by sequence."""
    found = []
    positions = [np.arange(len(frame)) - np.repeat(runs.offsets[:-1], runs.lengths) for frame, runs in tables]
    for name in names:
        columns = [runs.group(numbers(frame, [name])[0])[None] for frame, runs in tables]
        present = [column[~np.isnan(column)] for column in columns]
        if min(map(len, present)) == 0 or np.ptp(np.concatenate(present)) == 0:
            notify(f"column {name!r} is constant or empty, and is left out")
            continue
        label = name if isinstance(name, str) else f"x{name}"
        for lag in range(lags + 1):
            text = f"{label}[t-{lag}]" if lag else label
            values = [np.where(at >= lag, np.roll(x, lag), np.nan) for x, at in zip(columns, positions, strict=True)]
            variable = Variable(text if lag else name, (text,), 1.0, values, lag)
            found.append(_angle(variable, angles[name]) if name in angles else _number(variable, present))
    return sorted(found, key=lambda variable: variable.lag)


def _angle(raw: Variable, unit: str) -> Variable:
    if unit not in RADIANS_PER:
        raise InputError(f"the unit of angle {raw.name!r} must be 'degrees' or 'radians', not {unit!r}")
    if unit == "radians" and (np.abs(raw.values[0]) > 4 * np.pi).any():
        raise InputError(f"angle {raw.name!r} is too large for radians; is it in degrees?")
    values = [np.vstack([np.sin(x * RADIANS_PER[unit]), np.cos(x * RADIANS_PER[unit])]) for x in raw.values]
    return replace(raw, labels=(f"sin({raw.labels[0]})", f"cos({raw.labels[0]})"), values=values)


def _number(raw: Variable, present: list[np.ndarray]) -> Variable:
    """Centre and scale. Far outliers would own the fourth moments, so they count as missing.

    Dropping by each column's own value keeps independent columns independent and exact relations exact.
    """
    quantiles = np.array([np.quantile(column, [0.05, 0.95], method="nearest") for column in present])
    low, high = quantiles.min(), quantiles.max()
    if low == high:
        low, high = min(map(np.min, present)), max(map(np.max, present))
    span, middle = high - low, (high + low) / 2
    centre = 0.0 if abs(middle) <= span else round(float(middle), 1 - int(np.floor(np.log10(span))))
    label = f"({raw.labels[0]} {'-' if centre > 0 else '+'} {abs(centre):.15g})" if centre else raw.labels[0]
    values = [np.where(np.abs(x - middle) <= 1.5 * span, x - centre, np.nan) / span for x in raw.values]
    return replace(raw, labels=(label,), scale=float(span), values=values)
