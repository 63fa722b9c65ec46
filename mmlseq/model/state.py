"""Everything that a model is, as plain data."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError
from mmlseq.engine.constraints import Constraints
from mmlseq.engine.fingerprint import Fingerprints
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Data, Problem
from mmlseq.engine.states import States
from mmlseq.engine.tilts import rescaled
from mmlseq.search.descent import Fit
from mmlseq.search.record import Move

# Raise this whenever a cost changes, since totals that were priced by different rules cannot be compared.
PRICING = 2


@dataclass(frozen=True, eq=False)
class Fitting:
    """How a model met its data."""

    parts: dict[str, float]
    moves: tuple[Move, ...]
    stopped: str
    n_rows: int
    n_sequences: int
    structure_cost: float
    fingerprints: Fingerprints = ()
    pricing: int = PRICING  # 0 if the saved model does not say
    offered: tuple[Hashable, ...] = ()  # the covariates from which the message chose

    def history(self) -> pd.DataFrame:
        history = pd.DataFrame(self.moves, columns=Move._fields)
        history["shortest"] = history.index.isin(history.groupby(["order", "n_classes"])["length"].idxmin())
        return history


@dataclass(frozen=True, eq=False)
class State:
    layout: Layout
    hypothesis: Hypotheses  # a batch of one
    abundances: np.ndarray
    constraints: Constraints
    sequence: Hashable | None = None
    fitting: Fitting | None = None  # None for a stated model
    rivals: tuple["State", ...] = ()  # the best that the search saw at other class counts; not saved
    names: tuple[Hashable, ...] | None = None  # of the classes, where the user has replaced those of their rules
    array_width: int | None = None  # of the fitted table, if its columns had no names

    @property
    def n_classes(self) -> int:
        return self.hypothesis.n_classes

    @property
    def uses_order(self) -> bool:
        """Whether a row's results depend on the rows around it."""
        return bool(self.hypothesis.order or self.layout.reach or self.layout.offsets)

    @cached_property
    def states(self) -> States:
        return States.of(self.layout, self.hypothesis, averaged=False)

    @cached_property
    def hidden_chain(self) -> tuple[np.ndarray, np.ndarray]:
        """The start distribution and the transitions of the hidden states, before any covariates tilt them."""
        return self.states.chain()

    @cached_property
    def index(self) -> pd.Index:
        """The names of the classes, for the axis of a result."""
        numbers = pd.RangeIndex(self.n_classes, name="class")
        return numbers if self.classes == tuple(numbers) else pd.Index(self.classes, name="class")

    def class_number(self, name: Hashable) -> int:
        if not isinstance(name, Hashable) or name not in self.index:
            known = ", ".join(map(repr, self.index[:10].tolist())) + ", ..." * (self.n_classes > 10)
            raise InputError(f"the model has no class {name!r}; its classes are {known}")
        return self.index.get_loc(name)

    def parameters_of(self, name: Hashable) -> np.ndarray:
        """(classes, parameters) for one attribute."""
        return self.hypothesis.parameters[0, :, self.layout.by_name[name].parameters]

    def problem_on(self, data: Data, constraints: Constraints | None = None) -> Problem:
        """That of fitting this kind of model to some data, under its own constraints unless others are given."""
        hypothesis = self.hypothesis
        # A class that has the population's parameters shows them. Failing that, the largest is a fair guess.
        likest = np.argmax(~hypothesis.significant[0] + self.abundances[:, None], axis=0)
        guess = hypothesis.parameters[0, likest[self.layout.owners], np.arange(self.layout.n_parameters)]
        guess = guess[None, None] if self.layout.has_inputs else None
        return Problem(data, constraints or self.constraints, self.structure_cost, hypothesis.dynamics, guess)

    def check_width(self, width: int | None, sequence: Hashable | None) -> None:
        """Columns without names are matched by place, which is safe only in a table of the same width."""
        places = [
            column for column in (*self.layout.columns, *self.layout.covariates, sequence) if isinstance(column, int)
        ]
        if width is None or not places:
            return
        if width > (expected := max(self.array_width or 0, max(places) + 1)):
            raise InputError(f"the model is of an array of {counted(expected, 'column')}, but this one has {width}")

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """Each class's name: that of its rule, numbered if the rule has several classes or no name."""
        if self.names is not None or not self.constraints.names:
            return self.names or tuple(range(self.hypothesis.n_classes))
        stems = [self.constraints.names[rule] for rule in self.hypothesis.rule_numbers[0]]
        numbered = all(isinstance(name, int | None) for name in self.constraints.names)
        taken = set(map(str, self.constraints.names))
        names = []
        for stem in stems:
            name = stem
            if stem is None or stems.count(stem) > 1:
                plain = numbered and stem is None
                offers = (i if plain else f"{'other' if stem is None else stem} {i + 1}" for i in itertools.count())
                name = next(offer for offer in offers if str(offer) not in taken)
            taken.add(str(name))
            names.append(name)
        return tuple(names)

    def named_as(self, earlier: "State") -> "State":
        """With the names that a user gave ``earlier``, which has the same rules, for each rule of one class in both."""
        if earlier.names is None or not earlier.constraints.names:
            return self
        before = earlier.hypothesis.rule_numbers[0].tolist()
        now = self.hypothesis.rule_numbers[0].tolist()
        names = tuple(
            earlier.names[before.index(rule)] if before.count(rule) == now.count(rule) == 1 else name
            for rule, name in zip(now, self.classes, strict=True)
        )
        return replace(self, names=names) if len(set(map(str, names))) == len(names) else self

    @property
    def structure_cost(self) -> float:
        return self.fitting.structure_cost if self.fitting else 0.0

    @classmethod
    def fitted(cls, fit: Fit, moves: list[Move], stopped: str, sequence: Hashable | None) -> "State":
        problem = fit.problem
        data = problem.data
        masses = fit.sums.masses[0]
        abundances = (
            masses / masses.sum() if fit.order or problem.layout.drivers else fit.hypothesis.dynamics.initial[0]
        )
        fitting = Fitting(fit.parts, tuple(moves), stopped, data.n_rows, data.n_sequences, problem.structure_cost)
        return cls(problem.layout, fit.hypothesis, abundances, problem.constraints, sequence, fitting)

    def offered(self, covariates: list[Hashable]) -> "State":
        return replace(self, fitting=self.fitting and replace(self.fitting, offered=tuple(covariates)))

    def charged(self, nits: float) -> "State":
        """With the cost of naming one more choice that was made for it."""
        assert self.fitting is not None
        parts = self.fitting.parts | {"structure": self.fitting.parts["structure"] + nits}
        fitting = replace(self.fitting, parts=parts, structure_cost=self.structure_cost + nits)
        return replace(self, fitting=fitting, rivals=tuple(rival.charged(nits) for rival in self.rivals))

    def of_data(self, fingerprints: Fingerprints) -> "State":
        return replace(self, fitting=self.fitting and replace(self.fitting, fingerprints=fingerprints))

    def sequence_column(self, sequence: Hashable | None, lengths: object) -> Hashable | None:
        """The column of ids for a call: the model's own, unless the caller gave a column or run lengths."""
        return self.sequence if sequence is None and lengths is None else sequence

    def laid_out_as(self, layout: Layout) -> "State":
        """For the same attributes with other priors, which may put them in another order."""
        if layout is self.layout:
            return self
        old = [self.layout.by_name[attribute.name] for attribute in layout.attributes]
        places = np.r_[tuple(a.parameters for a in old)]
        attributes = [a.index for a in old]
        hypothesis = replace(
            self.hypothesis,
            parameters=self.hypothesis.parameters.take(places, axis=2),
            significant=self.hypothesis.significant.take(attributes, axis=2),
        )
        if hypothesis.tilts is not None and layout.drivers != self.layout.drivers:
            hypothesis = replace(hypothesis, tilts=rescaled(hypothesis.tilts, self.layout.drivers, layout.drivers))
        constraints = replace(self.constraints, parameters=self.constraints.parameters.take(places, axis=1))
        return replace(self, layout=layout, hypothesis=hypothesis, constraints=constraints)

    def in_canonical_order(self) -> "State":
        """By rule, and then from the most abundant class down."""
        classes = np.lexsort(
            (self.hypothesis.parameters[0, :, 0], -self.abundances.round(9), self.hypothesis.rule_numbers[0])
        )
        ordered = self._with_classes(classes)
        numbers = np.array(ordered.classes)  # classes that are named by numbers stand in that order
        return ordered._with_classes(np.argsort(numbers)) if numbers.dtype.kind == "i" else ordered

    def _with_classes(self, classes: np.ndarray) -> "State":
        names = self.names and tuple(self.names[k] for k in classes)
        hypothesis = self.hypothesis.with_classes(classes)
        return replace(self, hypothesis=hypothesis, abundances=self.abundances[classes], names=names)
