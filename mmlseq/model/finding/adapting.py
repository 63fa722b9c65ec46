"""Families as they suit a table, with the checks that every fit makes of its columns."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from mmlseq.base.errors import InputError, notify
from mmlseq.base.looking.symbols import mostly_unique
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.scaling import Scales
from mmlseq.engine.tables import Source
from mmlseq.families import Categorical, Family
from mmlseq.families.columns import MOST_STEPS, Survey
from mmlseq.families.recording import FINEST_STEP
from mmlseq.model.state import State

_FINEST_DECLARED = 1e-140  # an accuracy whose square is still an ordinary double
_ROWS_TO_TELL = 30


def adapted_to(source: Source, state: State) -> State:
    """A model with its priors read off a user's table."""
    layout = state.layout.with_families(checked_families(source, state.layout.families))
    if layout.drivers and not layout.drivers.scaled:
        layout = layout.with_drivers(Scales(source.survey, source.dtypes).rescaled(layout.drivers))
    return state.laid_out_as(layout)


def checked_families(source: Source, families: Mapping[Hashable, Family]) -> dict[Hashable, Family]:
    adapted: dict[Hashable, Family] = {}
    if not families:
        return adapted
    for name, surveys in source.survey(families).items():
        family = families[name]
        if hasattr(family, "accuracy"):
            declared = np.broadcast_to(np.array(family.accuracy, object), len(columns := columns_of(name)))
            for column, survey, accuracy in zip(columns, surveys, declared, strict=False):
                check_accuracy(column, survey, accuracy)
                _check_unit(column, survey, getattr(family, "unit", None))
        if isinstance(family, Categorical):
            _check_symbols(name, surveys[0])
        adapted[name] = family.adapt(surveys)
    return Scales(source.survey, source.dtypes).applied_to(adapted)


def check_accuracy(column: Hashable, values: Survey, declared: float | None) -> None:
    """Refuse a scale at which squares would overflow or vanish."""
    if declared is None:
        if values.low < values.high and values.largest < 100 * FINEST_STEP:
            raise InputError(f"column {column!r} is too small to model, at {values.largest:.0e} or less; rescale it")
        return
    finest = max(values.largest / MOST_STEPS, _FINEST_DECLARED)
    if not finest <= declared <= 1 / FINEST_STEP:
        allowed = f"between {finest:.2g} and {1 / FINEST_STEP:g}"
        raise InputError(f"the accuracy of column {column!r} must lie {allowed}, not {declared:g}")


def _check_unit(column: Hashable, values: Survey, unit: str | None) -> None:
    if unit == "degrees" and values.count >= _ROWS_TO_TELL and values.largest < 2 * math.pi + 0.01:
        notify(f"no angle in column {column!r} is past 2π; if they are radians, say so rather than degrees")


def _check_symbols(column: Hashable, symbols: Survey) -> None:
    if symbols.distinct is not None and mostly_unique(len(symbols.distinct), symbols.count):
        notify(f"nearly every symbol in column {column!r} occurs just once, so it can say little about the classes")
