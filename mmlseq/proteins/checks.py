"""Tables of residues that would otherwise be misread without a word."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.families.columns import numbers
from mmlseq.model.model import Model
from mmlseq.proteins.backbones import BACKBONE, backbone_units


def check_residues(model: Model, table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> None:
    refuse_joined_chains(table, model.state.sequence_column(sequence, lengths))
    if backbone_units(model) == dict.fromkeys(BACKBONE, "degrees"):
        refuse_radians(table)


def refuse_radians(table: Any) -> None:
    """No backbone keeps both angles within a few degrees of zero."""
    if isinstance(table, pd.DataFrame) and all(list(table).count(name) == 1 for name in BACKBONE):
        sizes = np.abs([numbers(table[name]) for name in BACKBONE])
        if (sizes < 6.3).all(axis=0).any() and not (sizes >= 6.3).any():
            raise InputError("phi and psi look like radians, but must be in degrees; multiply them by 180 / pi")


def refuse_joined_chains(table: Any, sequence: Hashable | None) -> None:
    """Each reading numbers its segments afresh, so the tables of two readings share numbers."""
    if sequence != "segment" or not isinstance(table, pd.DataFrame) or not table.columns.is_unique:
        return
    if "segment" in table and (places := [name for name in ("file", "model", "chain") if name in table]):
        segments = table[[*places, "segment"]].drop_duplicates()["segment"].dropna()
        if not segments.is_unique:
            raise InputError(
                f"segment {segments[segments.duplicated()].iloc[0]} is in more than one chain; read the structures in "
                f"one call, or set segment to table.groupby({[*places, 'segment']}, dropna=False).ngroup()"
            )
