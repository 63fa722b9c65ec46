"""Making the attributes' inputs, for fitting, streams, samples and shards alike.

Each column that an input needs is read once, as a *source*. Inputs are then looked up in the sources by row.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.families import Categorical, Input
from mmlseq.families.angles import RADIANS_PER, radians
from mmlseq.families.columns import numbers
from mmlseq.families.inputs import FACTOR, LONGEST_GAP


def columns_of(name: Hashable) -> tuple[Hashable, ...]:
    """An attribute is named by its column, or by a tuple of them."""
    return name if isinstance(name, tuple) else (name,)


def in_full(given: Input, name: Hashable, family: object) -> Input:
    """With the attribute's own column, levels and unit, if it names no other."""
    if given.column is not None or given == FACTOR:
        return given
    if isinstance(name, tuple) or given.lag < 1:
        raise InputError(f"an input of {name!r} must name a column, or an earlier row of a single one")
    return replace(given, column=name, levels=getattr(family, "levels", None), unit=getattr(family, "unit", None))


def source_of(given: Input) -> Input:
    return given if given == FACTOR or given.is_offset else replace(given, lag=0, take="value")


def read_source(source: Input, column: pd.Series, modelled: bool) -> np.ndarray:
    """A symbol that the alphabet lacks is unknown in a modelled column, whose family judges it, and else an error."""
    if source.levels is not None:
        codes = Categorical(source.levels, open=modelled).read([column])
        return np.where((codes >= 0) & (codes < len(source.levels)), codes, np.nan)
    return numbers(column) if source.unit is None else radians(column, source.unit)


def as_source(source: Input, drawn: Any) -> np.ndarray:
    """The same for values that a family has drawn, which need no checks."""
    if source.levels is not None:
        codes = pd.Index(source.levels).get_indexer(drawn)
        return np.where(codes < 0, np.nan, codes)
    return drawn if source.unit is None else drawn * RADIANS_PER[source.unit]


def places_in_sequences(restarts: np.ndarray) -> np.ndarray:
    """How many rows of its sequence come before each row. The first row counts as a first."""
    rows = np.arange(len(restarts) - 1)
    return rows - np.maximum.accumulate(rows * restarts[:-1])


def look_up(given: Input, source: np.ndarray, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The input at some rows, which have these places in their sequences."""
    values = np.where(places >= given.lag, source[np.maximum(rows - given.lag, 0)], np.nan)
    if given.take not in ("latest", "age"):
        return values
    ages = np.zeros(len(rows))
    lacking = np.flatnonzero(np.isnan(values))
    for age in range(1, LONGEST_GAP + 1):
        lacking = lacking[places[lacking] >= given.lag + age]
        if not len(lacking):
            break
        values[lacking] = source[rows[lacking] - given.lag - age]
        ages[lacking] = age
        lacking = lacking[np.isnan(values[lacking])]
    return values if given.take == "latest" else ages


def sending_order(inputs: Mapping[Hashable, Iterable[Input]]) -> list[Hashable]:
    """The attributes, each after those whose values in the same row it depends on."""
    owners = {column: name for name in inputs for column in columns_of(name)}
    needs = {
        name: [owners[each.column] for each in own if each.lag == 0 and each.column in owners]
        for name, own in inputs.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = " and ".join(map(repr, dict.fromkeys(error.args[1])))
        raise InputError(f"within a row, {circle} cannot each be given the other; drop one, or use a lag") from None
