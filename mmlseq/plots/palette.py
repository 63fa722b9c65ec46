"""The colours of a model's classes. Those of a group share a hue."""

import colorsys
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from mmlseq.model.model import Model
from mmlseq.plots.grouping import KINDS_OF_LETTER, Grouping, grouping_of
from mmlseq.plots.style import class_colours, literals
from mmlseq.regimes.regimes import Regimes

_SHADING = 0.14  # of lightness, either way
# Reds for the helical letters, blues for the extended ones, and greens for those with positive phi.
_LETTER_COLOURS = (
    "#d0342c #8c1c3f #f08a24 #e3b505 #d9719f",
    "#1763b8 #3fb0d9 #332288 #8f6fd0 #5b7c99",
    "#1b9e5a #0b5d3b #8fbf26 #2cc2ad #7a7a2a",
)


@dataclass(frozen=True, eq=False, kw_only=True)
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


def palette_of(model: Model | Regimes, table: Any = None, n_groups: int | None = None) -> Palette:
    """The arguments are those of `grouping_of`."""
    grouping = grouping_of(model, table, n_groups)
    if grouping.shapes is None:
        return Palette(**vars(grouping), group_colours=class_colours(len(grouping.group_names)))
    colours = dict(zip("".join(KINDS_OF_LETTER), " ".join(_LETTER_COLOURS).split(), strict=True))
    return Palette(**vars(grouping), group_colours=np.array([to_rgb(colours[name]) for name in grouping.group_names]))


def _shades(colour: np.ndarray, n: int) -> np.ndarray:
    hue, lightness, saturation = colorsys.rgb_to_hls(*colour)
    shifts = np.linspace(-_SHADING, _SHADING, n) * min(1, n / 4)
    return np.array([colorsys.hls_to_rgb(hue, lightness + shift, saturation) for shift in shifts])


def add_key(ax: Axes, palette: Palette) -> None:
    """Say under the axes what the colours mean, if the classes are in groups."""
    if not palette.is_grouped:
        return
    labels = literals(palette.group_labels, 40)
    n_columns = max(int(ax.bbox.width / ax.figure.dpi * 17 / (max(map(len, labels)) + 5)), 1)
    below = ax.transAxes + ScaledTranslation(0, -0.55 if ax.axison else 0, ax.figure.dpi_scale_trans)
    patches = [Patch(color=colour) for colour in palette.group_colours]
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    ax.legend(patches, labels, ncols=n_columns, frameon=False, fontsize=8, handlelength=1, columnspacing=1.2, **place)
