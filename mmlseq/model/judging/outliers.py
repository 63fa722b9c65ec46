"""The rows that a model takes for outliers."""

import numpy as np
import pandas as pd

from mmlseq.base.display import label
from mmlseq.base.errors import InputError
from mmlseq.engine.layout import Attribute
from mmlseq.engine.outlying import outlier_probabilities
from mmlseq.engine.tables import TableSource
from mmlseq.families.inputs import own_values
from mmlseq.model.applying.reading import naming_impossible_rows
from mmlseq.model.state import State

WHOLE_ROW = "whole row"


def outliers(state: State, source: TableSource, threshold: float) -> pd.DataFrame:
    """The index is each row's place in the table."""
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is a probability, from 0 to 1, not {threshold!r}")
    layout = state.layout
    parts: dict[str, Attribute | None] = {WHOLE_ROW: None} if layout.outlying_rows else {}
    parts |= {label(a.name): a for a in layout.attributes if getattr(layout.families[a.name], "outliers", False)}
    chances = np.zeros((source.n_rows, len(parts)))
    with naming_impossible_rows(source):
        shard = source.load(layout)
        for at, attribute in enumerate(parts.values()):
            present = 1 if attribute is None else ~np.isnan(own_values(shard.values[attribute.index])[:])
            chances[:, at] = source.sequences.ungroup(
                outlier_probabilities(shard, state.hypothesis, attribute) * present
            )
    rows = np.flatnonzero((chances >= threshold).any(1))
    names = np.array(list(parts), object)
    outlying = pd.array([", ".join(names[own >= threshold]) for own in chances[rows]], dtype=str)
    return pd.DataFrame({"outlying": outlying, "probability": chances[rows].max(1, initial=0)}, rows)
