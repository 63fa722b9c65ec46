"""Which of the attributes' features go in which of the kernel's columns."""

from typing import Any

import numpy as np

from mmlseq.base.regression import NORMAL, RegressionRows
from mmlseq.base.sparse import SparseRows
from mmlseq.engine.irregular import IrregularRows
from mmlseq.engine.layout import Layout
from mmlseq.families import Features
from mmlseq.families.broad import log_broad
from mmlseq.kernels import regression
from mmlseq.kernels.lanes import NOWHERE

_NO_SPARSE_ROWS = SparseRows()


class KernelColumns:
    """None stands for a column that is 0, or that a kernel fills.

    An attribute with no missing value shares the column that marks the real rows, unless it must be ``row_by_row``.
    """

    def __init__(self, layout: Layout, values: list[Any], first_row: int, row_by_row: bool) -> None:
        self.linear: list[np.ndarray | None] = [None]
        self.centred: list[np.ndarray] = []
        self.symbols: list[np.ndarray] = []
        self.terms: list[np.ndarray | None] = []
        self.drivers: list[np.ndarray] = list(values[-1].T) if layout.drivers else []
        self.angles: list[tuple[int, int]] = []  # a linear column, and the one that marks it present
        self.linear_slots: list[tuple[int, int]] = []
        self.centred_slots: list[tuple[int, int]] = []
        self.sparse = _NO_SPARSE_ROWS
        self.sparse_slots = 0, 0
        self.irregular: list[IrregularRows] = []
        self.regression_rows = 0
        self._regressions: list[np.ndarray] = []
        if layout.outlying_rows:
            self.terms.append(np.sum([log_broad(a.family, values[a.index]) for a in layout.attributes], axis=0))
        for attribute, own in zip(layout.attributes, values, strict=not layout.drivers):
            features = attribute.family.features(own)
            complete = not row_by_row and np.count_nonzero(features.present) == len(features.present)
            self._add(features, attribute.slots, complete)
            if features.irregular is not None and features.irregular.any():
                self.irregular.append(IrregularRows(attribute, features.irregular, own, first_row))

    def _add(self, features: Features, slots: slice, complete: bool) -> None:
        marker = 0 if complete else len(self.linear)
        if not complete:
            self.linear.append(features.present)
        self.linear_slots.append((marker, slots.start))
        slot = slots.start + 1
        if features.centred is not None:
            self.centred.append(features.centred if complete else np.where(features.present, features.centred, 0))
            self.centred_slots.append((marker, slot))
            slot += 2
        linear: list[np.ndarray | None] = []
        for angle in features.angles:
            self.angles.append((len(self.linear) + len(linear), marker))
            linear += [angle, None]
        for feature in (*linear, *features.linear):
            self.linear_slots.append((len(self.linear), slot))
            self.linear.append(feature)
            slot += 1
        if features.symbols is not None:
            places = np.add(features.symbols, slot, dtype=np.uint32, casting="unsafe")
            self.symbols.append(places if complete else np.where(features.present, places, NOWHERE))
        if features.sparse is not None:
            self.sparse = features.sparse
            self.sparse_slots = slot, slots.stop - slot
        if features.regression is not None:
            self._add_regression(features.regression, slot)

    def _add_regression(self, rows: RegressionRows, slot: int) -> None:
        entry = np.empty(regression.N_FIELDS, np.int64)
        entry[regression.KIND] = rows.kind
        entry[regression.N_TERMS] = rows.n_terms
        entry[regression.ROOM] = rows.room
        entry[regression.N_PREDICTORS] = rows.n_predictors
        entry[regression.HAS_FACTOR] = rows.has_factor
        entry[regression.HAS_EXCEPTIONS] = rows.has_exceptions
        entry[regression.ON_GRID] = rows.has_factor and (rows.kind != NORMAL or rows.has_exceptions)
        entry[regression.FIRST_COLUMN] = len(self.terms)
        entry[regression.SLOT] = slot
        entry[regression.FIRST_ROW] = max(self.regression_rows, regression.N_SHARED_ROWS)
        self._regressions.append(entry)
        self.regression_rows = int(entry[regression.FIRST_ROW]) + 1 + rows.n_predictors + rows.n_terms
        self.terms += rows.columns

    def regression_table(self) -> np.ndarray:
        return np.array(self._regressions, np.int64).reshape(-1, regression.N_FIELDS)
