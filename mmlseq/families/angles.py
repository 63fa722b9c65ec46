"""Units of angle, and the Bessel ratio behind the von Mises distribution."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e

from mmlseq.base.coding import block_cost
from mmlseq.base.errors import InputError
from mmlseq.families.columns import numbers, refuse_where

RADIANS_PER = {"degrees": math.pi / 180, "radians": 1.0}
# Sums of cosines cannot resolve a spread of less than about 3e-5 radians.
LEAST_CIRCULAR_VARIANCE = 5e-10


def check_unit(unit: str) -> None:
    if unit not in RADIANS_PER:
        raise InputError(f'unit must be "degrees" or "radians", not {unit!r}')


def radians(column: pd.Series, unit: str) -> np.ndarray:
    values = numbers(column) * RADIANS_PER[unit]
    advice = "are these degrees?" if unit == "radians" else "leave it empty if it is missing"
    refuse_where(np.abs(values) > 4 * math.pi, column, f"is more than two turns in {unit}; {advice}")
    return values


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
