"""Rows of counts that are mostly zero."""

from typing import Any, NamedTuple

import numpy as np


class SparseRows(NamedTuple):
    """Row ``r`` has ``counts[at]`` in column ``columns[at]``, for each ``at`` in ``range(*spans[r])``."""

    spans: np.ndarray = np.empty((0, 2), np.uint32)
    columns: np.ndarray = np.empty(0, np.uint32)
    counts: np.ndarray = np.empty(0, np.float32)

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        """From one of SciPy's CSR arrays."""
        spans = np.c_[matrix.indptr[:-1], matrix.indptr[1:]].astype(np.uint32)
        return cls(spans, matrix.indices.astype(np.uint32), matrix.data.astype(np.float32, copy=False))

    def rows(self, rows: Any) -> "SparseRows":
        """Some of the rows. Their counts are not copied."""
        return SparseRows(np.ascontiguousarray(self.spans[rows]), self.columns, self.counts)
