"""A model's classes as every plot and table shows them: in one order, in groups, and with one colour each."""

import colorsys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.model.model import Model
from mmlseq.model.tree import class_tree
from mmlseq.plots.style import class_colours, literals

MOST_UNGROUPED = 8  # more classes than these cannot all have hues that are easy to tell apart
_CLASSES_IN_A_GROUP = 3  # on average, at the least
_LIGHTNESS = (0.27, 0.72)
_HUE_DRIFT = 0.025


@dataclass(frozen=True, eq=False)
class Palette:
    """Classes are known by their numbers. Those of a group stand together in ``order``, and share a hue."""

    names: list[str]
    order: np.ndarray
    groups: np.ndarray  # each class's
    group_names: pd.Index
    group_colours: np.ndarray  # (groups, 3) in RGB

    @property
    def is_grouped(self) -> bool:
        return len(self.group_names) < len(self.order)

    @property
    def ordered_names(self) -> list[str]:
        return [self.names[k] for k in self.order]

    @property
    def group_labels(self) -> list[str]:
        """For a legend."""
        kind = "Group" if self.is_grouped else "Class"
        return [f"{kind} {name}" for name in literals(self.group_names, 16)]

    @property
    def edges(self) -> np.ndarray:
        """The places in ``order`` at which a further group begins."""
        return np.flatnonzero(np.diff(self.groups[self.order]) * self.is_grouped) + 1

    @property
    def colours(self) -> np.ndarray:
        """(classes, 3) in RGB. Each group runs from dark to light."""
        colours = self.group_colours[self.groups]
        for group, colour in enumerate(self.group_colours):
            members = self.order[self.groups[self.order] == group]
            if len(members) > 1:
                colours[members] = _shades(colour, len(members))
        return colours


def palette_of(model: Model, table: Any = None, n_groups: int | None = None) -> Palette:
    """A few classes keep their own order. Many follow their `class_tree`, which may need the table's covariates."""
    n = model.n_classes
    names = list(map(str, model.classes))
    needs_table = model.order == 0 and bool(model.state.layout.covariates)
    if n_groups is None and (n <= MOST_UNGROUPED or (needs_table and table is None)):
        return Palette(names, np.arange(n), np.arange(n), model.classes.rename("class"), class_colours(n))
    tree = class_tree(model, table if needs_table else None)
    groups = tree.cut(min(n // _CLASSES_IN_A_GROUP, MOST_UNGROUPED) if n_groups is None else n_groups).to_numpy()
    leaves = model.classes.get_indexer(tree.order)
    order = leaves[np.argsort(groups[leaves], kind="stable")]
    group_names = pd.RangeIndex(groups.max() + 1, name="group of classes")
    return Palette(names, order, groups, group_names, class_colours(len(group_names)))


def _shades(colour: np.ndarray, n: int) -> np.ndarray:
    hue, _, saturation = colorsys.rgb_to_hls(*colour)
    places = np.linspace(-1, 1, n) * min(1, n / 4)
    lightnesses = np.interp(places, [-1, 1], _LIGHTNESS)
    hues = (hue + _HUE_DRIFT * places) % 1
    return np.array([colorsys.hls_to_rgb(*pair, min(saturation, 0.8)) for pair in zip(hues, lightnesses, strict=True)])
