"""The colours of a model's classes. Those of a group share a hue."""

import colorsys
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlseq.model.model import Model
from mmlseq.plots.grouping import Grouping, grouping_of
from mmlseq.plots.style import class_colours

_LIGHTNESS = (0.27, 0.72)
_HUE_DRIFT = 0.025


@dataclass(frozen=True, eq=False)
class Palette(Grouping):
    group_colours: np.ndarray  # (groups, 3) in RGB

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
    """The arguments are those of `grouping_of`."""
    grouping = grouping_of(model, table, n_groups)
    return Palette(**vars(grouping), group_colours=class_colours(len(grouping.group_names)))


def _shades(colour: np.ndarray, n: int) -> np.ndarray:
    hue, _, saturation = colorsys.rgb_to_hls(*colour)
    places = np.linspace(-1, 1, n) * min(1, n / 4)
    lightnesses = np.interp(places, [-1, 1], _LIGHTNESS)
    hues = (hue + _HUE_DRIFT * places) % 1
    return np.array([colorsys.hls_to_rgb(*pair, min(saturation, 0.8)) for pair in zip(hues, lightnesses, strict=True)])
