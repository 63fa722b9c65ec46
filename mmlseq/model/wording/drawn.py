"""A fit's rows, sorted by a path of classes drawn from its posterior. Other wordings are first judged on these."""

import numpy as np

from mmlseq.engine.outlying import outlier_probabilities
from mmlseq.engine.shard import Shard
from mmlseq.families.angles import wrapped
from mmlseq.search.descent import Fit
from mmlseq.search.trials import drawn_path


class Drawn:
    """``rows`` has each class's in turn, less outlying ones. ``path`` numbers only the ``classes`` that have some."""

    def __init__(self, fit: Fit, random: np.random.Generator) -> None:
        assert isinstance(fit.problem.data, Shard)
        self.fit = fit
        self.shard = fit.problem.data
        self.random = random
        path = drawn_path(fit.problem, self.shard, fit.hypothesis, random)
        rows = np.argsort(path.astype(np.uint16), kind="stable")
        if fit.problem.layout.outlying_rows:
            chances = outlier_probabilities(self.shard, fit.hypothesis)
            rows = rows[(random.random(len(rows)) >= chances[rows]) | (rows == chances.argmin())]
        self.rows = rows
        self.classes, self.sizes = np.unique(path[rows], return_counts=True)
        self.path = np.minimum(self.classes.searchsorted(path), len(self.classes) - 1)
        self.firsts = np.cumsum(self.sizes) - self.sizes

    def sums(self, values: np.ndarray) -> np.ndarray:
        """By class, along a last axis that follows ``rows``."""
        return np.add.reduceat(values, self.firsts, axis=-1, dtype=float)

    def by_row(self, of_classes: np.ndarray) -> np.ndarray:
        return of_classes.repeat(self.sizes, axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        present = ~np.isnan(values)
        return self.sums(np.where(present, values, 0)) / np.maximum(self.sums(present), 1)

    def deviations(self, values: np.ndarray, circular: np.ndarray) -> np.ndarray:
        """(variables, rows) values less their classes' means. What is missing becomes 0."""
        if circular.any():
            angles = values[circular]
            directions = np.arctan2(self.means(np.sin(angles)), self.means(np.cos(angles)))
            values = values.copy()
            values[circular] = wrapped(angles - self.by_row(directions))
        return np.where(np.isnan(values), 0, values - self.by_row(self.means(values)))

    def earlier_levels(self, values: np.ndarray, rows: np.ndarray, lag: int) -> np.ndarray:
        """The mean of ``values``, which follow ``self.rows``, in the class of an earlier row."""
        return self.means(values)[self.path[np.maximum(rows - lag, 0)]]

    def scatters(self, deviations: np.ndarray) -> np.ndarray:
        """(classes, variables, variables)."""
        return np.array([part @ part.T for part in np.split(deviations, self.firsts[1:], axis=1)])
