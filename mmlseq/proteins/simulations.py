"""The metastable regimes of a simulated molecule."""

from collections.abc import Hashable

import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.families import Family, VonMises
from mmlseq.readers.trajectories import angle_columns

_ACCURACY = 0.1  # degrees; trajectories keep coordinates to 0.01 Å or so


def angle_attributes(frames: pd.DataFrame, chi: bool = False) -> dict[Hashable, Family | None]:
    """The attributes for a table from `read_trajectory`: its backbone angles and, with ``chi``, the rest."""
    names = angle_columns(frames, chi)
    if not names:
        raise InputError("the table has no angles named like phi_2 or psi_2; read_trajectory gives such a table")
    return dict.fromkeys(names, VonMises("degrees", _ACCURACY))
