"""Individuals' offsets: a hidden covariate for each attribute, which is constant in a sequence and standard normal.

An offset acts through a slope that all the classes share, as any covariate may, so that slope is the sd between
individuals. Like the rows' classes, the offsets are summed out of the data part. Their rows share what that costs.
"""

import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from mmlseq.families import Input

_SCANS = ((-3, -2, -1, 1, 2, 3), (-1 / 3, 1 / 3))
_NUDGE = 2e-3
_LONGEST_STEP = 0.5
_SETTLED = 1e-4  # nits that a further step would save
_GRAIN = 2.0**-14  # offsets are rounded, so that no sequence's depend on the last bits of a sum over the others


@dataclass(frozen=True, eq=False)
class Offsets:
    """Arrays of (spans, offsets). Span ``i`` is grouped rows ``edges[i]`` to ``edges[i + 1]``: usually a sequence."""

    names: tuple[Hashable, ...]
    edges: np.ndarray
    values: np.ndarray
    variances: np.ndarray  # of the posterior
    blurs: np.ndarray | None = None  # errors that are added to the values, while a hypothesis is estimated

    @classmethod
    def at(cls, names: tuple[Hashable, ...], edges: np.ndarray, values: np.ndarray) -> Self:
        """Values that cost nothing, for trying them out."""
        return cls(names, edges, values, np.full(values.shape, np.nan))

    @property
    def nits(self) -> np.ndarray:
        """What integrating over an offset adds, by Laplace's method. A blur has made the rows pay some of it."""
        paid = 0.0 if self.blurs is None else 1 - self.variances
        return np.nan_to_num(self.values**2 - np.log(self.variances) - paid) / 2

    def for_estimating(self) -> Self:
        """Centred and scaled as their prior says, and blurred as if each were drawn from its posterior.

        Estimates from these allow for how little is known of an individual, as they do for a row's uncertain class.
        """
        values = self.values - self.values.mean(0)
        scales = np.mean(values**2 + self.variances, axis=0)
        values = values / np.sqrt(scales)
        variances = np.minimum(self.variances / scales, 1)
        blurs = np.column_stack(list(map(_blurs, self.names, values.T, variances.T)))
        return replace(self, values=values, variances=variances, blurs=blurs)

    def only(self, names: list[Hashable]) -> Self:
        kept = list(map(self.names.index, names))
        blurs = None if self.blurs is None else self.blurs[:, kept]
        return type(self)(tuple(names), self.edges, self.values[:, kept], self.variances[:, kept], blurs)

    def at_rows(self, source: Input, rows: np.ndarray) -> np.ndarray:
        column = self.names.index(source.column)
        spans = np.searchsorted(self.edges, rows, side="right") - 1
        if source.take == "offset nits":
            return (self.nits[:, column] / np.diff(self.edges))[spans]
        return (self.values if self.blurs is None else self.values + self.blurs)[spans, column]


def _blurs(name: Hashable, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Normal errors with no luck in them: their squares add up as expected, and they do not lean with the values."""
    ranks = np.random.default_rng(zlib.crc32(str(name).encode())).permutation(len(values))
    sizes = ndtri((ranks + 0.5) / len(values) / 2)
    information = 1 - variances + 1e-9
    blurs = sizes * np.sqrt(variances * information.sum() / (information @ sizes**2))
    # The real part adds up the errors, which a class's level would absorb, and the imaginary part what a slope would.
    leans = blurs * (1 + 1j * values)
    total = 0j
    for span in np.argsort(-np.abs(leans), kind="stable").tolist():
        sign = -1 if abs(total + leans[span]) > abs(total - leans[span]) else 1
        blurs[span] *= sign
        total += sign * leans[span]
    return blurs


def learn(
    nits_with: Callable[[Offsets], np.ndarray],
    names: tuple[Hashable, ...],
    edges: np.ndarray,
    start: np.ndarray | None = None,
    most_steps: int = 20,
) -> Offsets:
    """Each sequence's likeliest offsets, by Newton's method from a start or from the best of a scan.

    ``nits_with`` gives the nits for each sequence's rows. It tries values in all the sequences at once, but each one's
    result depends only on its own rows.
    """

    def with_prior(values: np.ndarray) -> np.ndarray:
        return nits_with(Offsets.at(names, edges, values)) + np.nansum(values**2, axis=1) / 2

    values = _scanned(with_prior, len(edges) - 1, len(names)) if start is None else start
    nits = with_prior(values)
    curvatures = np.ones(values.shape)
    paces = np.ones((len(values), 1))
    going = np.ones(len(values), bool)
    for _ in range(most_steps):
        nudges = _NUDGE * np.eye(len(names))
        above = np.column_stack([with_prior(values + nudge) for nudge in nudges])
        below = np.column_stack([with_prior(values - nudge) for nudge in nudges])
        slopes = (above - below) / (2 * _NUDGE)
        curvatures[going] = np.fmax((above + below - 2 * nits[:, None]) / _NUDGE**2, 1)[going]
        steps = paces * np.clip(-slopes / curvatures, -_LONGEST_STEP, _LONGEST_STEP)
        going &= -np.vecdot(steps, slopes) / 2 > _SETTLED
        if not going.any():
            break
        tried = np.round((values + steps * going[:, None]) / _GRAIN) * _GRAIN
        nits_there = with_prior(tried)
        better = going & (nits_there < nits)
        values = np.where(better[:, None], tried, values)
        nits = np.where(better, nits_there, nits)
        paces[going & ~better] /= 4
    return Offsets(names, edges, values, 1 / curvatures)


def _scanned(nits_at: Callable[[np.ndarray], np.ndarray], n_sequences: int, n_offsets: int) -> np.ndarray:
    """One offset at a time, with the later ones unknown. Far from the best, one class's rows may sit on another."""
    values = np.full((n_sequences, n_offsets), np.nan)
    for column in values.T:
        column[:] = 0
        least = nits_at(values)
        for shifts in _SCANS:
            centres = column.copy()
            best = column.copy()
            for shift in shifts:
                column[:] = centres + shift
                nits = nits_at(values)
                best = np.where(nits < least, column, best)
                least = np.minimum(nits, least)
            column[:] = best
    return values
