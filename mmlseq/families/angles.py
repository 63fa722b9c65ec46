"""Units of angle, and the Bessel ratio behind the von Mises distribution."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e

from mmlseq.base.coding import block_cost
from mmlseq.base.errors import InputError
from mmlseq.families.columns import Survey, numbers, refuse_where

RADIANS_PER = {"degrees": math.pi / 180, "radians": 1.0}
# Sums of cosines cannot resolve a spread of less than about 3e-5 radians.
LEAST_CIRCULAR_VARIANCE = 5e-10


def check_unit(unit: str) -> None:
    if unit not in RADIANS_PER:
        raise InputError(f'unit must be "degrees" or "radians", not {unit!r}')


def angles_of(column: pd.Series, unit: str, signed: bool) -> np.ndarray:
    """The column in its own unit. Among angles within ±180°, 360 is how DSSP and others write "no angle".

    ``signed`` says that such angles are expected, for when the column is too short to show it.
    """
    values = numbers(column)
    if unit != "degrees" or not np.any(marked := np.abs(values) == 360):
        return values
    others = np.where(marked, np.nan, values)
    return others if (signed or np.any(others < 0)) and not np.any(np.abs(others) > 180) else values


def is_signed(survey: Survey) -> bool:
    return survey.low < 0 and survey.largest <= 180


def radians(column: pd.Series, unit: str, signed: bool = False) -> np.ndarray:
    values = angles_of(column, unit, signed)
    if unit == "degrees" and _fill_a_turn_of_radians(values):
        raise InputError(f'column {column.name!r} runs over just 2π, so its angles are in "radians", not "degrees"')
    values = values * RADIANS_PER[unit]
    advice = "are these degrees?" if unit == "radians" else "leave it empty if it is missing"
    refuse_where(np.abs(values) > 4 * math.pi, column, f"is more than two turns in {unit}; {advice}")
    return values


def _fill_a_turn_of_radians(values: np.ndarray) -> bool:
    """Whether they crowd against both ends of a turn and never pass them, as small angles in degrees would."""
    if not len(values) or not np.fmax.reduce(values) < 2 * math.pi + 0.01:
        return False
    middle = 0 if np.fmin.reduce(values) < 0 else math.pi
    gaps = values - middle
    near_ends = [np.count_nonzero(side * gaps > 0.9 * math.pi) for side in (-1, 1)]
    return bool(min(near_ends) >= 2 and sum(near_ends) >= 20 and not np.any(np.abs(gaps) > math.pi + 0.01))


def wrapped(angles: np.ndarray, turn: float = 2 * math.pi) -> np.ndarray:
    """The same directions, within half a turn of zero."""
    return (angles + turn / 2) % turn - turn / 2


def shrinkage(step: Any) -> Any:
    """What averaging over a step, in radians, does to a sine or a cosine."""
    return np.minimum(np.sin(step / 2) / (step / 2), 1 - LEAST_CIRCULAR_VARIANCE)


def mean_resultant(kappa: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A = I1 / I0, and its derivative, for which the exact form cancels at large kappa."""
    ratio = i1e(kappa) / i0e(kappa)
    inverse = 1 / np.maximum(kappa, 500)
    series = inverse**2 * (0.5 + inverse * (0.25 + inverse * 0.375))
    return ratio, np.where(kappa > 500, series, 1 - ratio / kappa - ratio**2)


def log_kappa_prior(kappa: np.ndarray) -> np.ndarray:
    """Wallace and Dowe's h3."""
    return np.log(kappa) - 1.5 * np.log1p(kappa**2)


def angle_cost(kappa: np.ndarray, log_fisher: np.ndarray, scale: Any = 1.0) -> np.ndarray:
    """Nits for a mean and a kappa, where kappa / ``scale`` has the prior h3."""
    return block_cost(log_kappa_prior(kappa / scale) - np.log(2 * math.pi * scale), log_fisher, 2)


def scaled_angle_costs(kappa: np.ndarray, log_fisher: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(models, attributes) nits for a scale, and then all the members' angles, which lie along a last axis.

    h3 expects a kappa of about 2, and so overcharges every tight class. The scale 2^j has the prior 1 / (j (j + 1)).
    """
    usual = (np.log2(np.hypot(1, kappa / 2)).mean(-1) * members).sum(1) / np.maximum(members.sum(1), 1)
    doublings = np.add.outer([0, 1], np.maximum(np.floor(usual), 1))
    costs = angle_cost(kappa, log_fisher, 2 ** doublings[:, :, None, ..., None]).sum(-1)
    return ((costs * members).sum(2) + np.log(doublings * (doublings + 1))).min(0)
