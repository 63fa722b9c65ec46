"""Forward selection of regression terms, for many responses at once, as if each were normal within its class."""

from typing import NamedTuple

import numpy as np

from mmlseq.families.regression.least_squares import diagonal
from mmlseq.families.regression.shape import SLOPE_SCALE
from mmlseq.model.wording import naming

UNUSED, OWN, SHARED = range(3)
_MOST_STEPS = 15
_LEAST_VARIANCE = 1e-12  # in units of the variable's


class Offers(NamedTuple):
    """Arrays of (responses, terms)."""

    kinds: np.ndarray  # of word
    details: np.ndarray  # nits to name each, besides saying that it is used; infinite for an empty place
    follows: np.ndarray  # whether it needs the term before it, as a lag does
    stated: np.ndarray  # how it must be used


def savings(cross: np.ndarray, spread: np.ndarray, left: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nits that each term saves if each class has its own slope, and if they share one.

    ``cross`` and ``spread`` are (responses, classes, terms) scatters, with the response and alone. ``left`` is the
    response's, and ``n`` the rows to spare.
    """
    floor = _LEAST_VARIANCE * (n + 1)
    left = np.abs(left) + floor
    spread = np.abs(spread) + floor
    precision = n / left
    information = spread * precision
    pooled = information.sum(1, keepdims=True) + 1e-9
    shared = (cross * precision).sum(1, keepdims=True) / pooled

    def fitted(slopes: np.ndarray) -> np.ndarray:
        return n / 2 * np.log(left / np.maximum(left - slopes * (2 * cross - slopes * spread), floor))

    own = cross / spread
    return (fitted(own) - _cost(own, information)).sum(1), fitted(shared).sum(1) - _cost(shared, pooled)[:, 0]


def _cost(slopes: np.ndarray, information: np.ndarray) -> np.ndarray:
    width = np.pi * SLOPE_SCALE * (1 + (slopes / SLOPE_SCALE) ** 2)
    return 0.5 * (np.log1p(information * width**2 / 12) + 1)


def select(
    scatters: np.ndarray, n: np.ndarray, offers: Offers, offered: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How each term is used, and the nits that it saves before its kind's share of the naming.

    ``scatters`` are (responses, classes, terms + 1, terms + 1), with the response last, and are overwritten.
    ``weights`` say how much of an attribute each response is, since the more words are used the cheaper each is.
    """
    uses = np.zeros(offers.kinds.shape, np.int64)
    gains = np.zeros(uses.shape)
    going = np.arange(len(uses))
    for step in range(_MOST_STEPS + int(offers.stated.astype(bool).sum(1).max(initial=0))):
        own = scatters[going]
        spare = np.maximum(n[going] - step - 2, 0)[..., None]
        both = np.stack(savings(own[..., -1, :-1], diagonal(own)[..., :-1], own[..., -1:, -1], spare), axis=-1)
        both -= offers.details[going, :, None]
        used = np.bincount(offers.kinds.ravel(), ((uses > 0) * weights[:, None]).ravel(), len(naming.KINDS))
        prices = np.log(np.maximum((offered - used) / (used + 1), 1))[offers.kinds[going]]
        prices *= ~offers.follows[going]
        scores = both - prices[..., None]
        scores[offers.follows[going] & (np.roll(uses[going], 1, axis=1) == UNUSED)] = -np.inf
        scores[offers.stated[going, :, None] == [OWN, SHARED]] = 1e300
        scores[uses[going] > 0] = -np.inf
        scores = scores.reshape(len(going), -1)
        paying = scores.max(1) > 0
        if not paying.any():
            break
        terms, sharing = np.divmod(scores.argmax(1)[paying], 2)
        going = going[paying]
        uses[going, terms] = OWN + sharing
        gains[going, terms] = both[paying, terms, sharing]
        scatters[going] = _swept(own[paying], terms, sharing == 1, spare[paying])
    return uses, np.where(offers.stated > 0, 0, gains)


def _swept(scatters: np.ndarray, terms: np.ndarray, shared: np.ndarray, n: np.ndarray) -> np.ndarray:
    """With each response's term regressed out of all its variables."""
    responses = np.arange(len(terms))
    cross = scatters[responses, :, terms]
    spread = np.abs(cross[responses, :, terms])[..., None] + _LEAST_VARIANCE * (n + 1)
    precision = (n + 1e-9) / (np.abs(scatters[..., -1:, -1]) + _LEAST_VARIANCE * (n + 1))
    pooled = (cross * precision).sum(1, keepdims=True) / (spread * precision).sum(1, keepdims=True)
    slopes = np.where(shared[:, None, None], pooled, cross / spread)
    half = slopes[..., :, None] * (cross - slopes * spread / 2)[..., None, :]
    return scatters - half - half.swapaxes(-1, -2)
