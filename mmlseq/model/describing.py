"""A model in words and in a table."""

from typing import Any

import pandas as pd

from mmlseq.base.display import counted
from mmlseq.families import optional
from mmlseq.model.message import MessageLength
from mmlseq.model.state import State
from mmlseq.model.summary import Summary

_MOST_NAMED = 8


def class_table(state: State) -> pd.DataFrame:
    hypothesis = state.hypothesis
    columns: dict[str, Any] = {"abundance": state.abundances}
    if hypothesis.order:
        columns["stay"] = hypothesis.dynamics.matrix()[0].diagonal()
    attributes = [state.layout.by_name[name] for name in state.layout.families]
    for attribute in attributes:
        columns |= optional.describe(attribute.family, state.parameters_of(attribute.name), attribute.columns)
    if state.n_classes > 1 and not hypothesis.significant.all():
        names = [[str(a.name) for a in attributes if not flags[a.index]] for flags in hypothesis.significant[0]]
        columns["insignificant"] = list(map(", ".join, names))
    return Summary(columns, state.index)


def headline(state: State) -> str:
    length = "stated" if state.fitting is None else repr(MessageLength(state.fitting.parts))
    if state.structure_cost:  # the message chose some of the families
        families = [f"{name} {type(family).__name__}" for name, family in state.layout.families.items()]
        length += f"; {', '.join(families[:_MOST_NAMED])}{', ...' * (len(families) > _MOST_NAMED)}"
    return f"{counted(state.n_classes, 'class')}, order {state.hypothesis.order}, {length}"
