"""The file, as a run of symbols that each come with their probabilities.

Sender and receiver run the same functions. The sender passes each symbol in; the receiver passes None, and reads it.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import Any

import constriction
import numpy as np
from scipy.special import comb

from mmlseq.base.coding import TINY

# A description yields each symbol's probabilities with the sender's choice, is told the symbol, and returns a value.
Description = Generator[tuple[np.ndarray, int | None], int, Any]
# The coder's probabilities have 24 bits, and every symbol gets one step. So long alphabets are coded in stages.
WIDEST_STAGE = 128


class Channel:
    """Counts the nits in each part of the message, and writes nothing."""

    def __init__(self) -> None:
        self.nits: dict[str, float] = defaultdict(float)
        self.part = ""

    def symbol(self, weights: np.ndarray, value: int | None) -> int:
        if len(weights) == 1:
            return 0
        if len(weights) > WIDEST_STAGE:
            width = -(-len(weights) // WIDEST_STAGE)
            coarse = np.add.reduceat(weights, np.arange(0, len(weights), width))
            start = width * self.symbol(coarse, None if value is None else value // width)
            return start + self.symbol(weights[start : start + width], None if value is None else value - start)
        probabilities = weights + TINY
        probabilities /= probabilities.sum()
        symbol = self._pass(probabilities, value)
        self.nits[self.part] -= math.log(probabilities[symbol])
        return symbol

    def uniform(self, n: int, value: int | None) -> int:
        return self.symbol(np.ones(n), value)

    def _pass(self, probabilities: np.ndarray, value: int | None) -> int:
        assert value is not None
        return int(value)

    def describe(self, description: Description) -> Any:
        try:
            step = next(description)
            while True:
                step = description.send(self.symbol(*step))
        except StopIteration as end:
            return end.value

    def multiset(self, weights: np.ndarray, size: int, values: Sequence[int] | None) -> list[int]:
        """Independent symbols in no order, which come back sorted: the least, how often it occurs, and so on."""
        symbols: list[int] = []
        while left := size - len(symbols):
            lowest = symbols[-1] + 1 if symbols else 0
            rest = None if values is None else sorted(values)[len(symbols) :]
            above = np.append(np.cumsum(weights[lowest:][::-1] + TINY)[::-1], 0)
            above /= above[0]
            least = self.symbol(-np.diff(above**left), None if rest is None else rest[0] - lowest)
            later, copies = above[least + 1] / above[least], np.arange(1, left + 1)
            repeats = comb(left, copies) * (1 - later) ** copies * later ** (left - copies)
            n_copies = 1 + self.symbol(repeats, None if rest is None else rest.count(rest[0]) - 1)
            symbols += [lowest + least] * n_copies
        return symbols


class Writer(Channel):
    def __init__(self) -> None:
        super().__init__()
        self._encoder = constriction.stream.queue.RangeEncoder()

    def _pass(self, probabilities: np.ndarray, value: int | None) -> int:
        symbol = super()._pass(probabilities, value)
        self._encoder.encode(symbol, _entropy_model(probabilities))
        return symbol

    def contents(self) -> bytes:
        return self._encoder.get_compressed().astype("<u4").tobytes()


class Reader(Channel):
    def __init__(self, contents: bytes) -> None:
        super().__init__()
        self._decoder = constriction.stream.queue.RangeDecoder(np.frombuffer(contents, "<u4").astype(np.uint32))

    def _pass(self, probabilities: np.ndarray, value: int | None) -> int:
        assert value is None, "the receiver cannot know a symbol before reading it"
        return int(self._decoder.decode(_entropy_model(probabilities)))


def _entropy_model(probabilities: np.ndarray) -> Any:
    return constriction.stream.model.Categorical(probabilities, lazy=True)
