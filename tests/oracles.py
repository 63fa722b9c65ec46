"""Slow and plain answers to check the fast ones against."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp


class Enumeration(NamedTuple):
    log_likelihood: float
    memberships: np.ndarray
    transition_counts: np.ndarray
    best_path: np.ndarray


def enumerate_paths(log_densities, initial, transitions, lengths=None):
    """Visit every path of classes through each sequence. ``log_densities`` is (rows, classes)."""
    pieces = np.split(np.asarray(log_densities, float), np.cumsum(lengths or [len(log_densities)])[:-1])
    totals, memberships, counts, paths = zip(*[_one_sequence(p, initial, transitions) for p in pieces], strict=True)
    return Enumeration(sum(totals), np.concatenate(memberships), sum(counts), np.concatenate(paths))


def _one_sequence(log_densities, initial, transitions):
    n_rows, n_classes = log_densities.shape
    paths = np.array(list(itertools.product(range(n_classes), repeat=n_rows)))
    with np.errstate(divide="ignore"):
        scores = np.log(initial)[paths[:, 0]] + np.log(transitions)[paths[:, :-1], paths[:, 1:]].sum(1)
    scores += log_densities[np.arange(n_rows), paths].sum(1)
    total = logsumexp(scores)
    weights, marks = np.exp(scores - total), np.eye(n_classes)[paths]
    counts = np.einsum("p,pri,prj->ij", weights, marks[:, :-1], marks[:, 1:])
    return total, np.einsum("p,prk->rk", weights, marks), counts, paths[scores.argmax()]


class Posterior(NamedTuple):
    log_densities: np.ndarray  # of each row, given those before it
    filtered: np.ndarray
    memberships: np.ndarray
    transition_counts: np.ndarray


def forward_backward(densities, initial, transitions, lengths=None):
    """The textbook's scaled recursions, one row after another. ``densities`` is (rows, classes)."""
    pieces = np.split(np.asarray(densities, float), np.cumsum(lengths or [len(densities)])[:-1])
    logs, filtered, memberships, counts = zip(*[_recursions(p, initial, transitions) for p in pieces], strict=True)
    return Posterior(np.concatenate(logs), np.concatenate(filtered), np.concatenate(memberships), sum(counts))


def _recursions(densities, initial, transitions):
    filtered = np.empty(densities.shape)
    scales = np.empty(len(densities))
    predicted = initial
    for row, density in enumerate(densities):
        scales[row] = predicted @ density
        filtered[row] = predicted * density / scales[row]
        predicted = filtered[row] @ transitions
    scaled = densities / scales[:, None]
    backward = np.ones(densities.shape)
    for row in reversed(range(1, len(densities))):
        backward[row - 1] = transitions @ (scaled[row] * backward[row])
    counts = transitions * (filtered[:-1].T @ (scaled * backward)[1:])
    return np.log(scales), filtered, filtered * backward, counts
