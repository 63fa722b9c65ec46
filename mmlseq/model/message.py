"""The length of a two-part message."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class MessageLength:
    """In nits. ``parts`` itemises ``total``: its entry "data" is the second part, and the others are the first."""

    parts: Mapping[str, float]

    @property
    def data(self) -> float:
        """Nits for the data, given the hypothesis."""
        return self.parts["data"]

    @property
    def hypothesis(self) -> float:
        """Nits for every part but the data."""
        return math.fsum(nits for name, nits in self.parts.items() if name != "data")

    @property
    def total(self) -> float:
        """Nits for the hypothesis and the data together."""
        return self.hypothesis + self.data

    def __float__(self) -> float:
        return self.total

    def __repr__(self) -> str:
        return f"{self.total:,.1f} nits ({self.hypothesis:,.1f} hypothesis + {self.data:,.1f} data)"
