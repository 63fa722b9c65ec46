"""Known classes, as one more attribute: a symbol that only the classes of one rule can emit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmlseq.engine.constraints import Constraints
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.families import Categorical
from mmlseq.families.columns import refuse_where
from mmlseq.model.state import State


@dataclass(frozen=True)
class Label(Categorical):
    """The last level, which no row has, belongs to the classes that have no name."""

    open: bool = True

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        values = super().read(columns)
        blank = values == len(self.levels)  # an unknown symbol of no bytes
        listed = ", ".join(map(str, self.levels[:12]))
        refuse_where(values > len(self.levels), columns[0], f"is not one of the named classes, as fitted: {listed}")
        return np.where(blank, -1, values)

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.empty((len(values), 0))

    def log_broad(self, values: np.ndarray) -> np.ndarray:
        """An outlying row's label is still that of its class."""
        return np.zeros(len(values))


def labelled(layout: Layout, constraints: Constraints) -> tuple[Layout, Constraints]:
    """The label comes last, so the other attributes keep their places."""
    label = Label([name for name in constraints.names if name is not None])
    parameters = np.hstack([constraints.parameters, np.eye(len(constraints.names), label.n_parameters)])
    return layout.with_families({**layout.families, constraints.labels: label}), replace(
        constraints, parameters=parameters
    )


def ignoring_labels(hypothesis: Hypotheses, layout: Layout) -> Hypotheses:
    """A hypothesis for ``layout`` that takes no notice of the labels, if there are any."""
    if not isinstance(layout.attributes[-1].family, Label):
        return hypothesis
    label = layout.attributes[-1]
    shape = hypothesis.rule_numbers.shape
    parameters = np.ones((*shape, layout.n_parameters))
    significant = np.ones((*shape, label.index + 1), bool)
    parameters[..., : label.parameters.start] = hypothesis.parameters[..., : label.parameters.start]
    significant[..., : label.index] = hypothesis.significant[..., : label.index]
    return replace(hypothesis, parameters=parameters, significant=significant)


def with_labels(state: State) -> State:
    """A state that reads its column of labels, if it was fitted with one."""
    if state.constraints.labels is None or state.constraints.labels in state.layout.families:
        return state
    layout, constraints = labelled(state.layout, state.constraints)
    hypothesis = ignoring_labels(state.hypothesis, layout)
    place = layout.attributes[-1].parameters
    hypothesis.parameters[..., place] = constraints.parameters[hypothesis.rule_numbers, place]
    return replace(state, layout=layout, constraints=constraints, hypothesis=hypothesis)


def without_labels(state: State, problem: Problem | None = None) -> State:
    """The inverse. Given the fitted problem, it also itemises what the labels cost once the data are known."""
    label = state.layout.attributes[-1]
    hypothesis = state.hypothesis
    fitting = state.fitting
    if not isinstance(label.family, Label):
        return state
    if problem is not None and fitting is not None:
        data = -float(problem.data.sweep(ignoring_labels(hypothesis, state.layout)).log_likelihood[0])
        fitting = replace(fitting, parts=fitting.parts | {"labels": fitting.parts["data"] - data, "data": data})
    end = label.parameters.start
    return replace(
        state,
        layout=state.layout.with_families(
            {name: family for name, family in state.layout.families.items() if name != label.name}
        ),
        hypothesis=replace(
            hypothesis, parameters=hypothesis.parameters[..., :end], significant=hypothesis.significant[..., :-1]
        ),
        constraints=replace(state.constraints, parameters=state.constraints.parameters[:, :end]),
        fitting=fitting,
    )
