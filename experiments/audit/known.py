"""What the receiver knows before the message comes."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmlseq import Model
from mmlseq.base.sequences import Sequences
from mmlseq.engine.layout import Attribute, Layout


@dataclass(frozen=True, eq=False)
class Known:
    """Besides the priors. Of the data it holds only their shape, and each family's settings."""

    layout: Layout
    first_rows: np.ndarray  # whether each row begins a sequence
    present: dict[Hashable, np.ndarray]  # for each column, which rows have a value

    @classmethod
    def of(cls, model: Model, table: pd.DataFrame) -> "Known":
        sequences, layout = Sequences.of(table, model.sequence), Layout(model.attributes)
        columns = [column for attribute in layout.attributes for column in attribute.columns]
        present = {column: sequences.group(table[column].notna().to_numpy()) for column in columns}
        return cls(layout, sequences.first_rows(), present)

    @property
    def n_rows(self) -> int:
        return len(self.first_rows)

    @property
    def n_sequences(self) -> int:
        return int(self.first_rows.sum())

    def coverage(self, attribute: Attribute) -> float:
        """The fraction of an attribute's values that are not missing."""
        return float(np.mean([self.present[column] for column in attribute.columns]))
