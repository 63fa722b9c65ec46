"""Results as further columns of a table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ResultColumns:
    """The columns that `Model.classify` was asked for. ``names`` are those of the model's classes."""

    names: pd.Index
    classes: bool
    marginal: bool
    memberships: bool
    nits: bool

    @property
    def passes(self) -> list[str]:
        """The passes over the rows that these columns need."""
        needed = {
            "memberships": self.classes or self.memberships,
            "path": self.classes and not self.marginal,
            "code_lengths": self.nits,
        }
        return [name for name in needed if needed[name]]

    def attach(self, table: pd.DataFrame, found: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """The table and its results. ``found`` has what each of the passes gave."""
        columns = {}
        if self.classes:
            path = found["memberships"].argmax(axis=1) if self.marginal else found["path"]
            columns["class"] = self.names.take(path)
            columns["probability"] = found["memberships"][np.arange(len(path)), path]
        if self.memberships:
            columns |= {f"p({name})": column for name, column in zip(self.names, found["memberships"].T, strict=True)}
        if self.nits:
            columns["nits"] = found["code_lengths"]
        return beside(table, pd.DataFrame(columns))


def beside(table: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The table's columns and then the results, row for row. A column named like a result becomes ``input NAME``."""
    taken = {*table.columns, *results.columns}
    for name in table.columns.intersection(results.columns):
        renamed = f"input {name}"
        while renamed in taken:
            renamed = f"input {renamed}"
        table = table.rename(columns={name: renamed})
    joined = pd.concat([table.reset_index(drop=True), results.reset_index(drop=True)], axis=1)
    return joined.set_axis(table.index)
