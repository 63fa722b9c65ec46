"""What the engine needs to know about a kind of dynamics."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from mmlseq.engine.batch import Batch
from mmlseq.engine.constraints import FixedChain
from mmlseq.engine.sums import Sums


class HiddenChain(NamedTuple):
    """What the kernel runs. Each class is the same number of consecutive states."""

    initial: np.ndarray  # (models, states)
    transitions: np.ndarray | None  # (models, states, states); None if rows are independent


def unestimated() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Dynamics(Batch, ABC):
    """A frozen dataclass of arrays with axes (models, classes, ...), and of settings that can be written as JSON.

    One whose arrays are empty stands for its kind.
    """

    initial: np.ndarray = field(default_factory=unestimated)  # (models, classes), for a sequence's first row

    order: ClassVar[int]  # 0 if rows are independent, and otherwise 1
    between_classes: ClassVar[tuple[str, ...]] = ()  # the arrays that have a second axis of classes

    @property
    def n_stages(self) -> int:
        """The number of hidden states in each class."""
        return 1

    @abstractmethod
    def estimated(self, sums: Sums, fixed: FixedChain, keep: bool = False) -> tuple[Self, dict[str, np.ndarray]]:
        """The estimates that these sums call for, and each model's nits for them, by part of the message.

        With ``keep``, the present values are priced instead.
        """

    @abstractmethod
    def hidden_chain(self) -> HiddenChain:
        """The states that make up the classes."""

    @abstractmethod
    def matrix(self) -> np.ndarray:
        """(models, classes, classes): the chance of each class, given that of the row before."""

    @property
    def n_further_parameters(self) -> int:
        """Besides the starts and the transitions, for AIC and BIC."""
        return 0

    def named(self, classes: Sequence[Hashable]) -> dict[str, np.ndarray]:
        """Those of the first model, as the user sees them, with one value for each class."""
        return {}

    def visit_sds(self) -> np.ndarray:
        """(models, classes): the sd of the number of rows in a visit."""
        stay = self.matrix().diagonal(0, 1, 2)
        return np.sqrt(stay) / (1 - stay)

    def by_class(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """From the expected transitions between hidden states to the ``counts`` and ``visits`` of `Sums`."""
        return counts, None

    def with_classes(self, classes: np.ndarray) -> Self:
        """The classes in another order, or with some repeated."""
        arrays = {name: array[:, classes] for name, array in vars(self).items() if np.ndim(array) > 1}
        for name in self.between_classes:
            arrays[name] = arrays[name][:, :, classes]
        return replace(self, **arrays)

    @abstractmethod
    def with_chain(self, initial: np.ndarray, transitions: np.ndarray) -> Self:
        """A start for re-estimation that has about these probabilities."""
