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
        sizes = np.abs(self.coefficients) * self.term_sizes
        order = 1 + np.argsort(-sizes[1:], kind="stable")  # the constant goes on the other side
        least_size = min(0.1 * self.variance**0.5, sizes[order[0]])
        # Powers of the user's scales may be past a double's range.
        units = np.prod(_decimals(scales) ** self.powers.astype(object), axis=1)
        coefficients = _decimals(np.where(sizes >= least_size, self.coefficients, 0)) / units
        coefficients /= coefficients[order[0]]
        terms = [_term(coefficients[i], labels, self.powers[i]) for i in order if coefficients[i] != 0]
        return f"{' '.join(terms).removeprefix('+ ')} = {_text(0 - coefficients[0])}"


def _term(coefficient: Decimal, labels: Sequence[str], powers: np.ndarray) -> str:
    factors = [label if k == 1 else f"{label}^{k}" for label, k in zip(labels, powers, strict=True) if k]
    size = _text(abs(coefficient))
    if size != "1":
        factors.insert(0, size)
    return f"{'+' if coefficient > 0 else '-'} {'*'.join(factors)}"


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
        own_sums = np.moveaxis(sums, axis, -1)[(0,) * (sums.ndim - 1)]
        moments = np.multiply.outer(moments, own_sums / sums.flat[0])
    return moments


@dataclass(frozen=True)
class Contrast:
    """The moments of the data and of their reference; without one, the attributes are made independent."""

    data: MomentStore
    reference: MomentStore | None = None

    @property
    def degree(self) -> int:
        """The highest of a polynomial whose square has its moments here."""
        return self.data.degree // 2

    def least(self, members: AttributeSet, degree: int) -> Relation | None:
        """The smallest generalised eigenpair, or None if the set has too few complete rows."""
        widths = tuple(self.data.widths[member] for member in members)
        powers, where = _basis(widths, degree, self.data.degree)
        sums = self.data.sums(members)
        reference_sums = sums if self.reference is None else self.reference.sums(members)
        if min(sums.flat[0], reference_sums.flat[0]) < ROWS_PER_TERM * len(powers):
            return None
        observed = sums[where] / sums.flat[0]
        if self.reference is None:
            expected = _independent(sums)[where]
        else:
            expected = reference_sums[where] / reference_sums.flat[0]
        # Either matrix may be singular. Whitening by their sum drops only the polynomials that vanish on both.
        both = observed + expected
        sizes = np.sqrt(np.where(both.diagonal() > 0, both.diagonal(), 1))
        spectrum, axes = np.linalg.eigh(both / np.outer(sizes, sizes))
        varies = spectrum > ROUNDING
        whitening = axes[:, varies] / np.sqrt(spectrum[varies]) / sizes[:, None]
        on_data, vectors = np.linalg.eigh(whitening.T @ observed @ whitening)
        on_reference = 1 - on_data[0]
        variance = max(on_data[0] / on_reference, ROUNDING)
        coefficients = whitening @ vectors[:, 0] / np.sqrt(on_reference)
        return Relation(variance, powers, coefficients, sizes / np.sqrt(2))

    def simplest(self, members: AttributeSet, best: Relation) -> Relation:
        """A relation g = 0 makes g² smaller still. If ``best`` is no better than such a power, return its root."""
        for lower in range(1, self.degree // 2 + 1):
            root = self.least(members, lower)
            if root is not None and best.variance >= root.variance ** (1.25 * (self.degree // lower)):
                return root
        return best
