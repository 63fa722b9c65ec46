"""The polynomial of a set of attributes that varies least on the data, for unit variation on a reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import numpy as np

from mmlseq.criticism.moments import AttributeSet, MomentStore, exponents, monomials, places

ROUNDING = 1e-11
ROWS_PER_TERM = 2


@dataclass(frozen=True, eq=False)
class Relation:
    """A polynomial f whose mean square is 1 on the reference and ``variance`` on the data."""

    variance: float
    powers: np.ndarray
    coefficients: np.ndarray
    term_sizes: np.ndarray  # each monomial's root mean square

    def values(self, attributes: Sequence[np.ndarray]) -> np.ndarray:
        """f at each complete row."""
        values = self.coefficients @ monomials(np.vstack(attributes), self.powers)
        return values[~np.isnan(values)]

    def formula(self, labels: Sequence[str], scales: Sequence[float]) -> str:
        """f = 0 in the user's units, without the terms that are lost in the scatter about it."""
        weights = np.abs(self.coefficients) * self.term_sizes
        order = 1 + np.argsort(-weights[1:], kind="stable")
        floor = min(0.1 * self.variance**0.5, weights[order[0]])
        # Powers of the user's scales may be past a double's range.
        units = np.prod(_decimals(scales) ** self.powers.astype(object), axis=1)
        coefficients = _decimals(np.where(weights >= floor, self.coefficients, 0)) / units
        coefficients /= coefficients[order[0]]
        text = ""
        for term in order[coefficients[order] != 0]:
            size = _text(abs(coefficients[term]))
            factors = [x if k == 1 else f"{x}^{k}" for x, k in zip(labels, self.powers[term], strict=True) if k]
            text += (" + " if coefficients[term] > 0 else " - ") + "*".join(([] if size == "1" else [size]) + factors)
        return f"{text.removeprefix(' + ')} = {_text(0 - coefficients[0])}"


def _decimals(values: Iterable[float]) -> np.ndarray:
    return np.array([Decimal(value) for value in values])


def _text(number: Decimal) -> str:
    return f"{float(number):.3g}" if not number or abs(number.adjusted()) < 300 else f"{number:.3g}"


@cache
def _basis(widths: tuple[int, ...], degree: int, store_degree: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """The monomials of f, and where their pairwise products are stored. cos² is left out, being 1 - sin²."""
    powers = exponents(sum(widths), degree)
    cosines = np.cumsum(widths)[np.array(widths) == 2] - 1
    powers = powers[(powers[:, cosines] < 2).all(axis=1)]
    return powers, tuple(places(widths, store_degree, powers[:, None] + powers))


def _independent(sums: np.ndarray) -> np.ndarray:
    """The moments that the same rows would have if their attributes were independent."""
    moments = np.ones(())
    for axis in range(sums.ndim):
        moments = np.multiply.outer(moments, np.moveaxis(sums, axis, -1)[(0,) * (sums.ndim - 1)] / sums.flat[0])
    return moments


@dataclass(frozen=True)
class Contrast:
    """The moments of the data and of their reference; without one, the attributes are made independent."""

    data: MomentStore
    reference: MomentStore | None

    def least(self, members: AttributeSet, degree: int) -> Relation | None:
        """The smallest generalised eigenpair, or None if the set has too few complete rows."""
        powers, where = _basis(tuple(self.data.widths[member] for member in members), degree, self.data.degree)
        sums = self.data.sums(members)
        known = sums if self.reference is None else self.reference.sums(members)
        if min(sums.flat[0], known.flat[0]) < ROWS_PER_TERM * len(powers):
            return None
        observed = sums[where] / sums.flat[0]
        expected = _independent(sums)[where] if self.reference is None else known[where] / known.flat[0]
        # Either matrix may be singular. Whitening by their sum drops only the polynomials that vanish on both.
        both = observed + expected
        sizes = np.sqrt(np.where(both.diagonal() > 0, both.diagonal(), 1))
        spectrum, axes = np.linalg.eigh(both / np.outer(sizes, sizes))
        whiten = axes[:, spectrum > ROUNDING] / np.sqrt(spectrum[spectrum > ROUNDING]) / sizes[:, None]
        shares, vectors = np.linalg.eigh(whiten.T @ observed @ whiten)
        variance = max(shares[0] / (1 - shares[0]), ROUNDING)
        return Relation(variance, powers, whiten @ vectors[:, 0] / np.sqrt(1 - shares[0]), sizes / np.sqrt(2))

    def simplest(self, members: AttributeSet, best: Relation) -> Relation:
        """A relation g = 0 makes g² smaller still. If ``best`` is no better than such a power, return its root."""
        degree = self.data.degree // 2
        for lower in range(1, degree // 2 + 1):
            root = self.least(members, lower)
            if root is not None and best.variance >= root.variance ** (1.25 * (degree // lower)):
                return root
        return best
