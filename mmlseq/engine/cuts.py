"""Making the messages that cross the cuts in a sequence agree, between blocks and between shards alike.

Messages are logs, of shape (models, pieces, 2, states). Piece ``cuts[i]`` continues the one before it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FORWARD = 0
BACKWARD = 1


@dataclass(frozen=True, eq=False)
class Messages:
    """What each piece assumed of its neighbours, and what it found for them."""

    incoming: np.ndarray
    outgoing: np.ndarray
    cuts: np.ndarray

    def arrived(self) -> np.ndarray:
        """What the pieces should have assumed."""
        arrived = self.incoming.copy()
        arrived[:, self.cuts, FORWARD] = self.outgoing[:, self.cuts - 1, FORWARD]
        arrived[:, self.cuts - 1, BACKWARD] = self.outgoing[:, self.cuts, BACKWARD]
        return arrived

    def errors(self) -> np.ndarray:
        """(models, pieces): the largest gap between a message that was assumed and the one that arrived."""
        with np.errstate(invalid="ignore"):  # two impossible states agree
            return np.fmax.reduce(np.abs(self.arrived() - self.incoming), axis=(2, 3), initial=0.0)

    def repair(
        self,
        tolerance: float,
        redo: Callable[[np.ndarray, np.ndarray], object],
        relay: Callable[[int, int], object],
        rounds: int,
        possible: Callable[[], np.ndarray | bool] = lambda: True,
    ) -> np.ndarray:
        """Correct the messages of the ``possible`` models. Returns those for which they had to go from piece to piece.

        ``redo(models, pieces)`` runs pieces again side by side, and ``relay(model, piece)`` at least updates one's
        outgoing messages. A chain that forgets within a piece needs only the first, which is tried in some ``rounds``.
        """
        for done in range(rounds + 1):
            wrong = self.errors() > tolerance
            models = np.flatnonzero(wrong.any(1) & possible())
            if not len(models) or done == rounds:
                break
            pieces = np.flatnonzero(wrong[models].any(0))
            self.incoming[np.ix_(models, pieces)] = self.arrived()[np.ix_(models, pieces)]
            redo(models, pieces)
        for model in models.tolist():
            self._relay(model, FORWARD, self.cuts - 1, self.cuts, tolerance, relay)
            self._relay(model, BACKWARD, self.cuts[::-1], self.cuts[::-1] - 1, tolerance, relay)
        return models

    def _relay(
        self,
        model: int,
        direction: int,
        senders: np.ndarray,
        receivers: np.ndarray,
        tolerance: float,
        relay: Callable[[int, int], object],
    ) -> None:
        for sender, receiver in zip(senders.tolist(), receivers.tolist(), strict=True):
            sent = self.outgoing[model, sender, direction]
            assumed = self.incoming[model, receiver, direction]
            if not np.allclose(sent, assumed, rtol=0, atol=tolerance, equal_nan=True):
                assumed[:] = sent
                relay(model, receiver)
