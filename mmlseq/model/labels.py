"""Known classes, as one more attribute: a symbol that only the classes of one role can emit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmlseq.engine.hypothesis import Hypotheses, Rules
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


def labelled(layout: Layout, rules: Rules) -> tuple[Layout, Rules]:
    """The label comes last, so the other attributes keep their places."""
    label = Label([name for name in rules.names if name is not None])
    parameters = np.hstack([rules.parameters, np.eye(len(rules.names), label.n_parameters)])
    return Layout({**layout.families, rules.labels: label}), replace(rules, parameters=parameters)


def blind(hypothesis: Hypotheses, layout: Layout) -> Hypotheses:
    """A hypothesis for ``layout`` that takes no notice of the labels, if there are any."""
    if not isinstance(layout.attributes[-1].family, Label):
        return hypothesis
    label, shape = layout.attributes[-1], hypothesis.roles.shape
    parameters, significant = np.ones((*shape, layout.n_parameters)), np.ones((*shape, label.index + 1), bool)
    parameters[..., : label.parameters.start] = hypothesis.parameters[..., : label.parameters.start]
    significant[..., : label.index] = hypothesis.significant[..., : label.index]
    return replace(hypothesis, parameters=parameters, significant=significant)


def with_labels(state: State) -> State:
    """A state that reads its column of labels, if it was fitted with one."""
    if state.rules is None or state.rules.labels is None or state.rules.labels in state.layout.families:
        return state
    layout, rules = labelled(state.layout, state.rules)
    hypothesis, place = blind(state.hypothesis, layout), layout.attributes[-1].parameters
    hypothesis.parameters[..., place] = rules.parameters[hypothesis.roles, place]
    return replace(state, layout=layout, rules=rules, hypothesis=hypothesis)


def without_labels(state: State, problem: Problem | None = None) -> State:
    """The inverse. Given the fitted problem, it also itemises what the labels cost once the data are known."""
    label, hypothesis, fitting = state.layout.attributes[-1], state.hypothesis, state.fitting
    if state.rules is None or not isinstance(label.family, Label):
        return state
    if problem is not None and fitting is not None:
        data = -float(problem.data.sweep(blind(hypothesis, state.layout)).log_likelihood[0])
        fitting = replace(fitting, parts=fitting.parts | {"labels": fitting.parts["data"] - data, "data": data})
    end = label.parameters.start
    return replace(
        state,
        layout=Layout({name: family for name, family in state.layout.families.items() if name != label.name}),
        hypothesis=replace(
            hypothesis, parameters=hypothesis.parameters[..., :end], significant=hypothesis.significant[..., :-1]
        ),
        rules=replace(state.rules, parameters=state.rules.parameters[:, :end]),
        fitting=fitting,
    )
