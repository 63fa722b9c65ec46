"""The probability of each regime at each row, summed over every path of regimes and classes."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from mmlseq.engine.tables import TableSource
from mmlseq.kernels.regime_paths import filter_pairs, smooth_pairs
from mmlseq.model.applying.filtering import forward
from mmlseq.model.applying.reading import naming_impossible_rows
from mmlseq.model.state import State
from mmlseq.regimes.chains import Chains

_CELLS_AT_ONCE = 1_000_000


def class_densities(state: State, source: TableSource) -> np.ndarray:
    """(rows, classes), relative to each row's greatest. A class of several hidden states weighs them by the past."""
    pieces = []
    with naming_impossible_rows(source):
        for block in forward(state, source.values(state.layout), source.restarts):
            logs = block.densities
            if logs.shape[1] > state.n_classes:
                shape = (len(logs), state.n_classes, -1)
                weights = np.maximum(block.predicted[:-1], -1e4).reshape(shape)
                logs = logsumexp(weights + logs.reshape(shape), 2) - logsumexp(weights, 2)
            pieces.append(np.exp(logs - logs.max(1, keepdims=True)))
    return np.concatenate(pieces)


class Posterior:
    """``restarts`` marks each sequence's first row, and has a last entry for the end."""

    def __init__(self, chains: Chains, densities: np.ndarray, restarts: np.ndarray) -> None:
        self._probabilities = (chains.step_probabilities, chains.switch_probabilities)
        self._densities = densities
        self._restarts = restarts
        self._shape = chains.class_rows.shape

    def filtered(self) -> np.ndarray:
        """(rows, regimes), given each row and those before it."""
        return np.concatenate([filtered.sum(2) for _, _, filtered in self._forward()])

    def memberships(self) -> np.ndarray:
        """The same given the whole sequence. Each stretch is filtered again on the way back, to save memory."""
        stretches = [(rows, before) for rows, before, _ in self._forward()]
        memberships = np.empty((len(self._densities), self._shape[0]))
        ratios = np.zeros(self._shape)
        for rows, before in reversed(stretches):
            lasts = self._restarts[1:][rows]
            memberships[rows] = smooth_pairs(*self._filter(rows, before), lasts, *self._probabilities, ratios)
        return memberships

    def _forward(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        before = np.full(self._shape, 1 / np.prod(self._shape))
        length = max(_CELLS_AT_ONCE // before.size, 256)
        for first in range(0, len(self._densities), length):
            rows = slice(first, first + length)
            filtered = self._filter(rows, before)[1]
            yield rows, before, filtered
            before = filtered[-1].copy()

    def _filter(self, rows: slice, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return filter_pairs(self._densities[rows], self._restarts[rows], *self._probabilities, before)
