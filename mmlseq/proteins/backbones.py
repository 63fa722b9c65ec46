"""The angles phi and psi of a model or a table, whatever their unit."""

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.inputs import columns_of
from mmlseq.families.angles import RADIANS_PER, radians, wrapped
from mmlseq.model.model import Model

BACKBONE = ("phi", "psi")


def backbone_units(model: Model) -> dict[str, str]:
    """The unit of each of phi and psi that the model has as an angle."""
    units = {
        column: getattr(family, "unit", None) for key, family in model.attributes.items() for column in columns_of(key)
    }
    return {name: str(units[name]) for name in BACKBONE if units.get(name) in RADIANS_PER}


def is_alphabet(model: Model) -> bool:
    """Whether the model is a structural alphabet: it has the angles ``phi`` and ``psi``, and no covariates."""
    return len(backbone_units(model)) == len(BACKBONE) and not model.state.layout.covariates


def require_alphabet(model: Model) -> None:
    if not is_alphabet(model):
        raise InputError("this needs a structural alphabet: a model of the angles phi and psi, without covariates")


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
