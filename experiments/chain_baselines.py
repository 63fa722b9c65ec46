"""Simulated mixtures of Markov chains, and the usual way to fit one: plain sparse EM for each count, judged by BIC."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import logsumexp


def simulate(
    n_classes: int,
    n_sequences: int,
    n_symbols: int,
    mean_length: float,
    random: np.random.Generator,
    own_rows: float = 1.0,
    successors: int | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """A long table, and each sequence's class.

    A class has a share ``own_rows`` of rows of its own, and the others are common to all. A row is uniformly random
    over all the symbols, or over some ``successors``. Each step after the first may be the end.
    """
    shape = (n_classes, n_symbols + 1, successors or n_symbols)
    targets = random.integers(n_symbols, size=shape) if successors else np.tile(np.arange(n_symbols), (*shape[:2], 1))
    weights = random.dirichlet(np.ones(shape[2]), shape[:2])
    common = np.argsort(random.random(shape[:2]), axis=1) >= math.ceil(own_rows * shape[1])
    for array in (targets, weights):
        array[common] = np.broadcast_to(array[0], shape)[common]
    edges = np.cumsum(weights)
    classes = random.choice(n_classes, n_sequences, p=random.dirichlet(np.full(n_classes, 10)))
    lengths = random.geometric(1 / mean_length, n_sequences)
    firsts, symbols = np.cumsum(lengths) - lengths, np.empty(lengths.sum(), np.int32)
    active, previous = np.arange(n_sequences), np.full(n_sequences, n_symbols)
    for step in range(lengths.max()):
        drawn = np.searchsorted(edges, classes[active] * shape[1] + previous + random.random(len(active)))
        symbols[firsts[active] + step] = previous = targets.ravel().take(drawn, mode="clip")
        going = lengths[active] > step + 1
        active, previous = active[going], previous[going]
    names = pd.Categorical.from_codes(symbols, [f"s{i}" for i in range(n_symbols)])
    return pd.DataFrame({"sequence": np.arange(n_sequences, dtype=np.int32).repeat(lengths), "symbol": names}), classes


def transition_counts(sequences: Sequence[Sequence[str]], alphabet: Sequence[str]) -> csr_array:
    """Sequences by (source, target) pairs. The last source is the start, and the last target the end."""
    numbers, edge = {symbol: i for i, symbol in enumerate(alphabet)}, len(alphabet)
    offsets = np.cumsum([0, *map(len, sequences)])
    codes = np.array([numbers[symbol] for symbol in itertools.chain.from_iterable(sequences)])
    pairs = np.insert(codes, offsets[:-1], edge) * (edge + 1) + np.insert(codes, offsets[1:], edge)
    ends = offsets + np.arange(len(offsets))
    counts = csr_array((np.ones(len(pairs)), pairs, ends), (len(sequences), (edge + 1) ** 2))
    counts.sum_duplicates()
    return counts


class PlainMixture(NamedTuple):
    log_abundances: np.ndarray
    logs: np.ndarray  # (pairs, classes)

    def log_joint(self, counts: csr_array) -> np.ndarray:
        return counts @ self.logs + self.log_abundances

    def log_likelihood(self, counts: csr_array) -> float:
        return float(logsumexp(self.log_joint(counts), axis=1).sum())


def plain_em(counts: csr_array, n_classes: int, random: np.random.Generator) -> PlainMixture:
    """From random memberships, with a half added to each count, until a pass gains less than a millionth."""
    size, transposed, before = math.isqrt(counts.shape[1]), counts.T, -math.inf
    memberships = random.dirichlet(np.ones(n_classes), counts.shape[0])
    for _ in range(200):
        rows, masses = (transposed @ memberships + 0.5).reshape(size, size, n_classes), memberships.sum(0) + 0.5
        logs = np.log(rows / rows.sum(1, keepdims=True)).reshape(-1, n_classes)
        mixture = PlainMixture(np.log(masses / masses.sum()), logs)
        joint = mixture.log_joint(counts)
        top = joint.max(1, keepdims=True)
        memberships = np.exp(joint - top)
        totals = memberships.sum(1, keepdims=True)
        memberships /= totals
        now = (np.log(totals) + top).sum()
        if abs(now - before) < 1e-6 * abs(now):
            break
        before = now
    return mixture


def bic_sweep(counts: csr_array, random: np.random.Generator, most: int = 10, restarts: int = 10) -> PlainMixture:
    """The best by BIC of ``restarts`` fits for each class count up to ``most``."""
    size = math.isqrt(counts.shape[1])

    def bic(mixture: PlainMixture) -> float:
        n_parameters = len(mixture.log_abundances) * (size * (size - 1) + 1) - 1
        return n_parameters * math.log(counts.shape[0]) - 2 * mixture.log_likelihood(counts)

    return min(
        (plain_em(counts, k, random) for k in range(1, most + 1) for _ in range(restarts if k > 1 else 1)), key=bic
    )
