"""What sender and receiver both know beforehand."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class FixedChain(NamedTuple):
    """The probabilities that are known, for each model's classes. NaN is free, and None is free throughout."""

    initial: np.ndarray | None = None  # (models, classes)
    transitions: np.ndarray | None = None  # (models, classes, classes)


@dataclass(frozen=True, eq=False)
class Constraints:
    """A set of rules, of which one binds each class. NaN is free, and a forbidden event is fixed at 0.

    The halves of a split class keep its rule, and only classes with one rule merge.
    """

    parameters: np.ndarray  # (rules, parameters)
    transitions: np.ndarray  # (rules, rules)
    initial: np.ndarray  # (rules,)
    divisible: np.ndarray  # (rules,): whether the rule may bind several classes
    optional: np.ndarray  # (rules,): whether it may bind none
    names: tuple[Hashable, ...] = ()  # of the rules' classes, if they have any; None for the unnamed classes
    labels: Hashable | None = None  # the column that gives some rows' rules

    @classmethod
    def none(cls, n_parameters: int) -> "Constraints":
        """One rule that fixes nothing, for any number of classes."""
        free = np.full((1, n_parameters), np.nan)
        return cls(free, np.full((1, 1), np.nan), np.full(1, np.nan), np.ones(1, bool), np.zeros(1, bool))

    @property
    def n_rules(self) -> int:
        return len(self.initial)

    @cached_property
    def fixes_parameters(self) -> bool:
        return not np.isnan(self.parameters).all()

    @cached_property
    def fixes_starts(self) -> bool:
        return not np.isnan(self.initial).all()

    @cached_property
    def fixes_chain(self) -> bool:
        return self.fixes_starts or not np.isnan(self.transitions).all()

    @property
    def are_none(self) -> bool:
        return self.one_for_all and not (self.names or self.fixes_parameters or self.fixes_chain)

    @property
    def one_for_all(self) -> bool:
        """Whether any classes will do, however they were found, since one rule binds them all."""
        return self.n_rules == 1 and bool(self.divisible[0])

    def chain_for(self, rule_numbers: np.ndarray) -> FixedChain:
        if not self.fixes_chain:
            return FixedChain()
        return FixedChain(self.initial[rule_numbers], self.transitions[rule_numbers[:, :, None], rule_numbers[:, None]])
