"""A model's classes as every plot and table shows them: named, ordered and grouped. This needs no Matplotlib."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.model.model import Model
from mmlseq.model.tree import class_tree
from mmlseq.proteins.backbones import is_alphabet
from mmlseq.proteins.letters import describe_classes
from mmlseq.regimes.regimes import Regimes

MOST_UNGROUPED = 8  # more classes than these cannot all have hues that are easy to tell apart
_CLASSES_IN_A_GROUP = 3  # on average, at the least
# A protein alphabet's letters by their kind of shape: helical, extended, and with positive phi.
KINDS_OF_LETTER = ("HTCWK", "EPNYQ", "LISGF")
_PROTEIN_SEQUENCES = ("segment", "chain")  # phi and psi may also follow one residue through time
_MOST_LISTED = 5
_LEAST_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Grouping:
    """Classes are known by their numbers. Those of a group stand together in ``order``."""

    names: list[str]
    order: np.ndarray
    groups: np.ndarray  # each class's
    group_names: pd.Index  # its own name says what the groups are
    shapes: pd.DataFrame | None = None  # for a protein alphabet: each class's letter, name and structure

    @property
    def is_grouped(self) -> bool:
        return self.group_names.name not in ("class", "regime")

    @property
    def kind(self) -> str:
        """What a colour stands for: "class", "group", "letter" or "regime"."""
        return str(self.group_names.name).split()[0]

    @property
    def lane(self) -> str:
        """What ``names`` are the names of."""
        return "regime" if self.kind == "regime" else "class"

    @property
    def ordered_names(self) -> list[str]:
        return [self.names[k] for k in self.order]

    @property
    def group_titles(self) -> pd.Index:
        """The groups' names, with the shape that each letter stands for."""
        if self.shapes is None:
            return self.group_names
        meanings = dict(zip(self.shapes["letter"], self.shapes["name"], strict=True))
        return self.group_names.map(lambda letter: f"{letter}: {meanings[letter]}")

    @property
    def group_labels(self) -> list[str]:
        """As `group_titles`, for where nothing else says what they are."""
        kind = "" if self.shapes is not None else f"{self.kind.capitalize()} "
        return [f"{kind}{title}" for title in self.group_titles]

    @property
    def edges(self) -> np.ndarray:
        """The places in ``order`` at which a further group begins."""
        return np.flatnonzero(np.diff(self.groups[self.order]) * self.is_grouped) + 1

    @property
    def members(self) -> np.ndarray:
        """(classes, groups): 1 where the class is in the group."""
        return np.eye(len(self.group_names))[self.groups]


def classes_of(model: Model | Regimes) -> Model:
    return model if isinstance(model, Model) else model.model


def grouping_of(model: Model | Regimes, table: Any = None, n_groups: int | None = None) -> Grouping:
    """A few classes keep their own order. Many follow their `class_tree`, which may need the table's covariates.

    The classes of a protein alphabet are grouped by their letters, unless a number of groups is asked for.
    Regimes stand in the place of classes, each by itself.
    """
    if not isinstance(model, Model):
        if n_groups is not None:
            raise InputError("n_groups= groups the classes of a Model; for fewer regimes, fit them with n_regimes=")
        numbers = np.arange(model.n_regimes)
        return Grouping(list(map(str, numbers)), numbers, numbers, model.regimes)
    if n_groups is None and model.sequence in _PROTEIN_SEQUENCES and is_alphabet(model):
        return _by_letter(model)
    n = model.n_classes
    names = list(map(str, model.classes))
    needs_table = model.order == 0 and bool(model.state.layout.covariates)
    if n_groups is None and (n <= MOST_UNGROUPED or (needs_table and table is None)):
        return Grouping(names, np.arange(n), np.arange(n), model.classes.rename("class"))
    tree = class_tree(model, table if needs_table else None)
    groups = tree.cut(min(n // _CLASSES_IN_A_GROUP, MOST_UNGROUPED) if n_groups is None else n_groups).to_numpy()
    leaves = model.classes.get_indexer(tree.order)
    order = leaves[np.argsort(groups[leaves], kind="stable")]
    return Grouping(names, order, groups, pd.RangeIndex(groups.max() + 1, name="group of classes"))


def _by_letter(model: Model) -> Grouping:
    shapes = describe_classes(model)
    letters = pd.Index(sorted(set(shapes["letter"]), key="".join(KINDS_OF_LETTER).index), name="letter")
    groups = letters.get_indexer(shapes["letter"])
    space = "" if model.classes.dtype.kind == "i" else " "
    names = [f"{letter}{space}{name}" for name, letter in shapes["letter"].items()]
    return Grouping(names, np.argsort(groups, kind="stable"), groups, letters, shapes)


def class_table(model: Model, grouping: Grouping, successors: bool) -> pd.DataFrame:
    """The model's summary in the grouping's order, with each class's group and, if asked, what follows it."""
    table = model.summary()
    if successors and model.order and model.n_classes > 1:
        table.insert(2, "leaves for", _successors(model.transitions, grouping.names), allow_duplicates=True)
    if grouping.shapes is not None:
        table = pd.concat([grouping.shapes[["letter", "name"]], table], axis=1)
    elif grouping.is_grouped:
        table.insert(0, "group", grouping.group_names[grouping.groups], allow_duplicates=True)
    return table.iloc[grouping.order].reset_index(allow_duplicates=True)


def group_transitions(model: Model, grouping: Grouping) -> np.ndarray:
    """(groups, groups): the chance of each group, given that of the row before."""
    flows = grouping.members.T @ (np.maximum(model.abundances, 1e-12)[:, None] * model.transitions) @ grouping.members
    return flows / flows.sum(1, keepdims=True)


def group_table(model: Model, grouping: Grouping) -> pd.DataFrame:
    """A row for each group: its abundance, what follows it, and its classes from the most abundant down."""
    columns: dict[str, Any] = {"group" if grouping.shapes is None else "letter": grouping.group_titles}
    columns["abundance"] = model.abundances @ grouping.members
    if model.order:
        transitions = group_transitions(model, grouping)
        columns["stay"] = transitions.diagonal()
        columns["leaves for"] = _successors(transitions, list(grouping.group_names))
    ranked = np.argsort(-model.abundances, kind="stable")
    members = [ranked[grouping.groups[ranked] == group] for group in range(len(grouping.group_names))]
    columns["classes"] = [_listed([grouping.names[k] for k in own]) for own in members]
    return pd.DataFrame(columns)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
    return ", ".join(names[:_MOST_LISTED]) + more


def _successors(transitions: np.ndarray, names: list[Any]) -> list[str]:
    """The two that most often come next, with their shares of the departures."""
    leaving = transitions * (1 - np.eye(len(names)))
    shares = leaving / np.maximum(leaving.sum(1, keepdims=True), 1e-300)
    likeliest = [[to for to in np.argsort(-row)[:2] if row[to] > _LEAST_SHARE] for row in shares]
    return [", ".join(f"{names[to]} ({shares[k, to]:.0%})" for to in own) for k, own in enumerate(likeliest)]
