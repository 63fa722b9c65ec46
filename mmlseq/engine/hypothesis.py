"""Hypotheses as arrays."""

from dataclasses import dataclass, replace

import numpy as np

from mmlseq.engine.batch import Batch
from mmlseq.engine.dynamics import Dynamics
from mmlseq.engine.tilts import ByCell


@dataclass(frozen=True, eq=False)
class Hypotheses(Batch):
    parameters: np.ndarray  # (models, classes, parameters)
    significant: np.ndarray  # (models, classes, attributes): false where a class has the population's parameters
    dynamics: Dynamics
    rule_numbers: np.ndarray  # (models, classes): the rule of the constraints that binds each class
    outlier_rates: np.ndarray | None = None  # (models,): the probability that a row is outlying, if rows may be
    tilts: ByCell | None = None  # of the transitions and starts, if the layout has drivers

    @property
    def n_classes(self) -> int:
        return self.parameters.shape[1]

    @property
    def n_stages(self) -> int:
        return self.dynamics.n_stages

    @property
    def order(self) -> int:
        return self.dynamics.order

    def with_classes(self, classes: np.ndarray) -> "Hypotheses":
        """The classes in another order, or with some repeated."""
        return replace(
            self,
            parameters=self.parameters[:, classes],
            significant=self.significant[:, classes],
            dynamics=self.dynamics.with_classes(classes),
            rule_numbers=self.rule_numbers[:, classes],
            tilts=None if self.tilts is None else self.tilts.with_classes(classes),
        )
