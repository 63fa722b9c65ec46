"""Grids for parameters. A cell is sqrt(12 / Fisher information) wide, and is coded by its prior mass."""

import math

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import gammaln

from experiments.audit.channel import Description
from mmlseq.base.coding import TINY, adaptive_length

MESH = 4000  # points at which a prior is tabulated
_LARGEST_DIGIT = 4096
# The share of its pseudocounts that a stated probability keeps, so that no event is impossible.
_SMOOTHING = 0.25


def on_mesh(mesh: np.ndarray, log_prior: np.ndarray, information: np.ndarray, target: float | None) -> Description:
    """A parameter whose prior and Fisher information are tabulated on a fine mesh."""
    arc = cumulative_trapezoid(np.sqrt(information / 12) + TINY, mesh, initial=0)
    n_cells = max(round(arc[-1]), 1)
    marks = np.interp(np.linspace(0, arc[-1], 2 * n_cells + 1), arc, mesh)
    edges, points = marks[::2], marks[1::2]
    masses = np.diff(np.interp(edges, mesh, cumulative_trapezoid(np.exp(log_prior), mesh, initial=0)))
    cell = yield masses, None if target is None else int(np.searchsorted(edges[1:-1], target))
    return float(points[cell])


def evenly(low: float, span: float, information: float, target: float | None) -> Description:
    """A parameter with a uniform prior and constant information. It may need many digits."""
    n_cells = max(span * math.sqrt(information / 12), 1)
    n_digits = max(math.ceil(math.log(n_cells, _LARGEST_DIGIT)), 1)
    base = round(n_cells ** (1 / n_digits))
    for _ in range(n_digits):
        span /= base
        digit = yield np.ones(base), None if target is None else min(max(int((target - low) / span), 0), base - 1)
        low += digit * span
    return low + span / 2


def multistate(pseudocounts: np.ndarray, n: float, counts: np.ndarray | None) -> Description:
    """Probabilities under a Dirichlet prior, for about ``n`` events: each in turn, as a fraction of what is left."""
    probabilities, left = np.empty(len(pseudocounts)), 1.0
    for i in range(len(pseudocounts) - 1):
        masses, fractions = _binomial_cells(round(n * left), pseudocounts[i], pseudocounts[i + 1 :].sum())
        best = None
        if counts is not None:
            fit = counts[i] * np.log(fractions) + counts[i + 1 :].sum() * np.log1p(-fractions)
            best = int(np.argmax(np.log(masses + TINY) + fit))
        fraction = fractions[(yield masses, best)]
        probabilities[i], left = left * fraction, left * (1 - fraction)
    probabilities[-1] = left
    return probabilities


def multistate_among(
    options: np.ndarray, weights: np.ndarray, width: int, n: float, counts: np.ndarray | None
) -> Description:
    """As ``multistate``, after naming one of several symmetric priors."""
    priors = options[:, None] * np.ones(width)
    choice = yield (
        weights,
        None if counts is None else int(np.argmin(adaptive_length(counts, priors) - np.log(weights))),
    )
    return (yield from multistate(priors[choice], n, counts))


def _binomial_cells(n: int, for_it: float, against: float) -> tuple[np.ndarray, np.ndarray]:
    """Runs of the counts 0 to n, with each run's prior probability and mean fraction.

    The counts 0 and n stand alone, and the other runs are evenly wide on the arcsine scale, where information is 4n.
    """
    if n == 0:
        return np.ones(1), np.array([for_it / (for_it + against)])
    k = np.arange(n + 1)
    log_masses = gammaln(k + for_it) - gammaln(k + 1) + gammaln(n - k + against) - gammaln(n - k + 1)
    masses = np.exp(log_masses - log_masses.max()) + TINY
    first = math.asin(math.sqrt(0.5 / n))
    n_inner = max(round((math.pi / 2 - 2 * first) * math.sqrt(n / 3)), 1)
    starts = np.unique(np.r_[0, np.ceil(n * np.sin(np.linspace(first, math.pi / 2 - first, n_inner + 1)) ** 2)])
    totals, moments = (np.add.reduceat(terms, starts.astype(int)) for terms in (masses, masses * k))
    return totals / totals.sum(), (moments / totals + _SMOOTHING * for_it) / (n + _SMOOTHING * (for_it + against))
