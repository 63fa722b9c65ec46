"""What a pass over the rows says of each class."""

from dataclasses import dataclass

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.engine.batch import Batch
from mmlseq.engine.layout import Layout
from mmlseq.engine.tilts import ByCell
from mmlseq.kernels.lanes import MASS, OUTLYING, SQUARED_MASS, STARTS


@dataclass(frozen=True, eq=False)
class Sums(Batch):
    statistics: np.ndarray  # (models, classes, slots)
    counts: np.ndarray | None  # (models, classes, classes): expected transitions; None for independent rows
    log_likelihood: np.ndarray  # (models,)
    visits: np.ndarray | None = None  # (models, classes, any): whatever else the dynamics have counted
    tilts: ByCell | None = None  # `CellSums`, if covariates act on the transitions or the starts

    @property
    def order(self) -> int:
        return int(self.counts is not None)

    @property
    def masses(self) -> np.ndarray:
        return self.statistics[..., MASS]

    @property
    def starts(self) -> np.ndarray:
        return self.statistics[..., STARTS]

    @property
    def outlying(self) -> np.ndarray:
        """The part of each class's mass that is outlying rows."""
        return self.statistics[..., OUTLYING]

    @property
    def certainties(self) -> np.ndarray:
        """How much of a certain member's information each class's members carry: Σr² / Σr over memberships r."""
        return np.minimum((np.abs(self.statistics[..., SQUARED_MASS]) + 1e-9) / (self.masses + 1e-9), 1)

    def with_classes(self, classes: np.ndarray) -> "Sums":
        counts = None if self.counts is None else self.counts[:, classes][:, :, classes]
        visits = None if self.visits is None else self.visits[:, classes]
        tilts = None if self.tilts is None else self.tilts.with_classes(classes)
        return Sums(self.statistics[:, classes], counts, self.log_likelihood, visits, tilts)

    def in_order(self, order: int) -> "Sums":
        """As a chain's sums or as those of independent rows. A chain that is new has no memory."""
        if order == self.order:
            return self
        memoryless = self.masses[:, :, None] * self.masses[:, None] / self.masses.sum()
        return Sums(self.statistics, memoryless if order else None, self.log_likelihood)

    def pooled(self, other: "Sums", layout: Layout) -> "Sums":
        """With those of further rows."""
        counts = None if self.counts is None else self.counts + other.counts
        visits = None if self.visits is None else self.visits + other.visits
        log_likelihood = self.log_likelihood + other.log_likelihood
        tilts = None if self.tilts is None or other.tilts is None else self.tilts + other.tilts
        return Sums(layout.pool(self.statistics, other.statistics), counts, log_likelihood, visits, tilts)

    def copy(self) -> "Sums":
        return self[np.arange(len(self))]

    def merge(self, host: int, gone: int, layout: Layout) -> None:
        """Add one class's sums to another's, in place."""
        self.statistics[:, [host]] = layout.pool(self.statistics[:, [host]], self.statistics[:, [gone]])
        if self.counts is not None:
            self.counts[:, host] += self.counts[:, gone]
            self.counts[:, :, host] += self.counts[:, :, gone]
        if self.visits is not None:
            self.visits[:, host] += self.visits[:, gone]
        if self.tilts is not None:
            self.tilts.merge(host, gone)

    def bypass(self, gone: int) -> None:
        """Let the paths that went through a class go straight on, in place."""
        if self.counts is not None:
            self.counts[:, gone, gone] = 0
            onward = self.counts[:, None, gone] / (self.counts[:, gone].sum(1)[:, None, None] + TINY)
            self.counts[:] += self.counts[:, :, gone, None] * onward
