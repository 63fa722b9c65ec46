"""Hypotheses, what a pass over the data says of them, and what the user knows beforehand.

Arrays have a leading axis of models, so that rival hypotheses with one class count share every call.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mmlseq.kernels.lanes import MASS, SQUARED_MASS, STARTS


class _Batch:
    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, models: Any) -> Self:
        """Some of the models. An integer gives a batch of one."""
        chosen = [models] if isinstance(models, int | np.integer) else models
        return type(self)(*[None if array is None else array[chosen] for array in vars(self).values()])

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        fields = zip(*[vars(batch).values() for batch in batches], strict=True)
        return cls(*[None if arrays[0] is None else np.concatenate(arrays) for arrays in fields])

    def updated(self, where: np.ndarray, other: Self) -> Self:
        """A copy with ``other``'s models at the marked places."""
        if (count := np.count_nonzero(where)) in (0, len(where)):
            return other if count else self
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*[None if old is None else np.where(where, new.T, old.T).T for old, new in pairs])


@dataclass(frozen=True, eq=False)
class Hypotheses(_Batch):
    parameters: np.ndarray  # (models, classes, parameters)
    significant: np.ndarray  # (models, classes, attributes): false where a class has the population's parameters
    initial: np.ndarray  # (models, classes); for independent rows, the abundances
    transitions: np.ndarray | None  # (models, classes, classes); None for independent rows
    tied: np.ndarray  # (models,): whether ``initial`` is the stationary distribution, and so costs nothing
    roles: np.ndarray  # (models, classes): the row of ``Rules`` that binds each class

    @property
    def n_classes(self) -> int:
        return self.initial.shape[1]

    @property
    def order(self) -> int:
        return int(self.transitions is not None)

    def with_classes(self, classes: np.ndarray) -> "Hypotheses":
        """The classes in another order."""
        transitions = None if self.transitions is None else self.transitions[:, classes][:, :, classes]
        kept = self.parameters[:, classes], self.significant[:, classes], self.initial[:, classes]
        return Hypotheses(*kept, transitions, self.tied, self.roles[:, classes])


@dataclass(frozen=True, eq=False)
class Sums(_Batch):
    statistics: np.ndarray  # (models, classes, slots)
    counts: np.ndarray | None  # (models, classes, classes): expected transitions; None for independent rows
    log_likelihood: np.ndarray  # (models,)

    @property
    def masses(self) -> np.ndarray:
        return self.statistics[..., MASS]

    @property
    def starts(self) -> np.ndarray:
        return self.statistics[..., STARTS]

    @property
    def shares(self) -> np.ndarray:
        """How much of a certain member's information each class's members carry: Σr² / Σr over memberships r."""
        return np.minimum((np.abs(self.statistics[..., SQUARED_MASS]) + 1e-9) / (self.masses + 1e-9), 1)

    def with_classes(self, classes: np.ndarray) -> "Sums":
        counts = None if self.counts is None else self.counts[:, classes][:, :, classes]
        return Sums(self.statistics[:, classes], counts, self.log_likelihood)


@dataclass(frozen=True, eq=False)
class Rules:
    """What sender and receiver both know beforehand, by role. NaN is free, and a forbidden event is fixed at 0.

    Each class has a role. The halves of a split class keep it, and only classes of one role merge.
    """

    parameters: np.ndarray  # (roles, parameters)
    transitions: np.ndarray  # (roles, roles)
    initial: np.ndarray  # (roles,)
    divisible: np.ndarray  # (roles,): whether the role may have several classes
    optional: np.ndarray  # (roles,): whether it may have none
    names: tuple[Hashable, ...] = ()  # of the roles, if they have any; None for that of the unnamed classes
    labels: Hashable | None = None  # the column that gives some rows' roles
