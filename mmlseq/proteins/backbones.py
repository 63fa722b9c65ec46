"""The angles phi and psi of a model or a table, whatever their unit."""

from functools import lru_cache

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.inputs import columns_of
from mmlseq.families import BivariateVonMises
from mmlseq.families.angles import RADIANS_PER, radians, wrapped
from mmlseq.model.model import Model
from mmlseq.proteins.torus import Torus

BACKBONE = ("phi", "psi")
_TOLERANCE = 12.0  # degrees; five angles in six differ by less between the copies in a crystal


def backbone_units(model: Model) -> dict[str, str]:
    """The unit of each of phi and psi that the model has as an angle."""
    units = {
        column: getattr(family, "unit", None) for key, family in model.attributes.items() for column in columns_of(key)
    }
    return {name: str(units[name]) for name in BACKBONE if units.get(name) in RADIANS_PER}


def is_alphabet(model: Model) -> bool:
    """Whether the model is a structural alphabet: it has the angles ``phi`` and ``psi``, apart or as a pair."""
    try:
        Torus.of(model, BACKBONE)
    except InputError:
        return False
    return True


@lru_cache(maxsize=16)
def widened(model: Model, degrees: float) -> Model:
    """The classes and transitions of an alphabet, with only phi and psi, each of which has this much more noise."""
    if not is_alphabet(model):
        raise InputError("this needs a structural alphabet, which is a model of the angles phi and psi")
    torus = Torus.of(model, BACKBONE)
    # As for a normal distribution, whose precision P becomes P / (1 + variance P).
    precision = torus.kappa[:, None] * np.eye(2) - torus.coupling[:, None, None] * (1 - np.eye(2))
    precision = np.linalg.solve(np.eye(2) + np.radians(degrees) ** 2 * precision, precision)
    pair = {"mean": np.degrees(torus.mean), "kappa": precision.diagonal(0, 1, 2), "coupling": -precision[:, 0, 1]}
    transitions = model.transitions if model.order else None
    return Model.from_parameters({BACKBONE: BivariateVonMises("degrees")}, {BACKBONE: pair}, transitions, model.initial)


def rough_memberships(model: Model, angles: pd.DataFrame, runs: Sequences) -> np.ndarray:
    """Memberships that ignore the few degrees by which two copies of a chain differ. Rows are grouped by segment."""
    return widened(model, _TOLERANCE).memberships(angles, lengths=runs.lengths).to_numpy()


def backbone_degrees(model: Model, table: pd.DataFrame, runs: Sequences) -> pd.DataFrame:
    """Phi and psi from -180° to 180°, with each segment's rows together."""
    units = backbone_units(model)
    return pd.DataFrame({name: runs.group(np.degrees(wrapped(radians(table[name], units[name])))) for name in units})


def neighbours(values: np.ndarray, runs: Sequences, offset: int, beyond: object) -> np.ndarray:
    """For rows that are grouped by segment, the value ``offset`` rows further on, or ``beyond`` past either end."""
    segments = np.repeat(np.arange(len(runs)), runs.lengths)
    places = np.arange(len(values)) + offset
    within = np.clip(places, 0, len(values) - 1)
    shifted = values[within]
    shifted[(places != within) | (segments[within] != segments)] = beyond
    return shifted
