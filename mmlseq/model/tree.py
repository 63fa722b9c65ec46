"""A tree over a model's classes, by which many classes can be ordered and grouped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from mmlseq.base.errors import InputError, require_count
from mmlseq.base.sequences import Sequences
from mmlseq.engine.states import by_class
from mmlseq.engine.tables import TableSource
from mmlseq.model.applying.filtering import state_log_densities
from mmlseq.model.applying.reading import source_of
from mmlseq.model.applying.sampling import Drawing
from mmlseq.model.state import State

_ROWS_OF_A_CLASS = 100
_MOST_ROWS = 20_000
_FEWEST_FOR_SETS = 6
_SLOW_ROWS = 20
_CHANGES_IN_A_VISIT = 5
_FARTHEST = 1e12  # stands for the distance between classes that never meet


@dataclass(frozen=True, eq=False)
class ClassTree:
    """A binary tree whose leaves are classes. ``linkage`` is in SciPy's form, so its ``dendrogram`` can draw it."""

    classes: pd.Index
    abundances: np.ndarray
    linkage: np.ndarray

    @property
    def order(self) -> pd.Index:
        """The classes from the first leaf to the last. At any cut, each group's classes stand together."""
        return self.classes.take(hierarchy.leaves_list(self.linkage) if len(self.linkage) else [0])

    def cut(self, n_groups: int) -> pd.Series:
        """Each class's group, numbered from the most abundant down. There are never more groups than classes."""
        require_count(n_groups, "n_groups")
        groups = groups_at(self.linkage, n_groups)
        ranks = np.argsort(np.argsort(-np.bincount(groups, self.abundances), kind="stable"))
        return pd.Series(ranks[groups], self.classes, name="group")


def class_tree(model: Any, table: Any = None) -> ClassTree:
    """Join a model's classes two by two, the closest first.

    In a chain, groups are close if it passes quickly between them, so the last to be joined are the sets that it leaves
    most rarely. Where rows are independent, groups are close if their rows are alike.

    Parameters
    ----------
    model : Model
    table : DataFrame or array, optional
        Needed only for independent rows with covariates, which the model cannot make up.
    """
    state = model.state
    if state.n_classes == 1:
        linkage = np.empty((0, 4))
    elif state.hypothesis.order:
        linkage = linkage_by_flow(state.abundances[:, None] * model.transitions)
    else:
        linkage = hierarchy.linkage(squareform(_divergences(state, table), checks=False), "average")
    return ClassTree(state.index, state.abundances, linkage)


def slow_sets(state: State) -> Iterator[str]:
    """A notice if the chain stays in some sets of classes far longer than in any one class of them."""
    if not state.hypothesis.order or not state.constraints.are_none or state.n_classes < _FEWEST_FOR_SETS:
        return
    flow = state.abundances[:, None] * state.hypothesis.dynamics.matrix()[0]
    linkage = linkage_by_flow(flow)
    members = np.eye(state.n_classes)[groups_at(linkage, 1 + int(sum(linkage[:, 2] > _SLOW_ROWS)))]
    rows = flow.sum(1) @ members
    exits = rows - (members.T @ flow @ members).diagonal()
    changes = rows - flow.diagonal() @ members
    if np.count_nonzero(changes > _CHANGES_IN_A_VISIT * np.maximum(exits, 1 / _FARTHEST)) > 1:
        yield "the classes fall into sets that are left only rarely; fit_regimes (mmlseq regimes) finds that level"


def groups_at(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    """Each leaf's group once the last joins are undone. Unlike a cut at some height, it is not upset by ties."""
    n = len(linkage) + 1
    nodes = np.arange(n)
    for step, (first, second) in enumerate(linkage[: max(n - n_groups, 0), :2].tolist()):
        nodes[(nodes == first) | (nodes == second)] = n + step
    return pd.factorize(nodes)[0]


def linkage_by_flow(flow: np.ndarray) -> np.ndarray:
    """From the numbers of steps between classes. A height is the time, in rows, in which the two groups would mix."""
    n = len(flow)
    flow = (flow + flow.T) / (2 * flow.sum() or 1)
    masses = np.maximum(flow.sum(1), 1 / _FARTHEST)
    nodes = np.arange(n)
    sizes = np.ones(n)
    apart = ~np.eye(n, dtype=bool)
    linkage = np.empty((n - 1, 4))
    for step in range(n - 1):
        closeness = np.where(apart, np.maximum(flow / masses + flow / masses[:, None], 1 / _FARTHEST), 0)
        kept, gone = np.unravel_index(closeness.argmax(), closeness.shape)
        for total in (flow, flow.T, masses, sizes):
            total[kept] += total[gone]
        linkage[step] = nodes[kept], nodes[gone], 1 / closeness[kept, gone], sizes[kept]
        nodes[kept] = n + step
        apart[gone] = apart[:, gone] = False
    linkage[:, 2] = np.maximum.accumulate(linkage[:, 2])  # a join can leave a pair that is closer still
    return linkage


def _divergences(state: State, table: Any) -> np.ndarray:
    """(classes, classes): the nits that a row of either class loses by being coded as the other, added up."""
    n = state.n_classes
    random = np.random.default_rng(0)
    if table is None:
        classes = np.arange(n).repeat(_ROWS_OF_A_CLASS)
        sequences = Sequences.from_lengths([_ROWS_OF_A_CLASS] * n)
        if state.layout.covariates:
            raise InputError("the classes depend on covariates, so their tree needs the table")
        drawn = Drawing(state, len(classes), random).all_rows(classes, sequences)
        source = TableSource(pd.DataFrame(drawn), sequences, 1)
    else:
        source = source_of(state, table, None, None)
        source = source.sample(_MOST_ROWS, list(source.table.columns), random)
    densities = np.maximum(by_class(state_log_densities(state, source.values(state.layout)), n), -_FARTHEST)
    if table is not None:
        classes = (densities + np.log(state.abundances + 1 / _FARTHEST)).argmax(1)
    members = np.eye(n)[classes]
    means = members.T @ densities / np.maximum(members.sum(0), 1)[:, None]
    losses = np.maximum(means.diagonal()[:, None] - means, 0)
    return np.log1p(losses + losses.T)
