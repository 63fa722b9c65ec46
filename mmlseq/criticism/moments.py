"""Sums of monomials over the rows, for every small set of attributes."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from mmlseq.base.errors import require_count
from mmlseq.base.limits import MAX_ATTRIBUTE_SETS, MAX_DEGREE, MAX_MOMENTS, refuse_above

AttributeSet = tuple[int, ...]
BLOCK_ROWS = 2048


@cache
def exponents(n_coordinates: int, degree: int) -> np.ndarray:
    """The exponents of every monomial up to a total degree, one monomial a row, lowest degree first."""
    if n_coordinates == 0:
        return np.zeros((1, 0), int)
    rows = [(*rest, k) for k in range(degree + 1) for rest in exponents(n_coordinates - 1, degree - k).tolist()]
    return np.array(sorted(rows, key=sum))


def monomials(coordinates: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Each monomial's value at each row, shape (monomials, rows), from coordinates of shape (coordinates, rows)."""
    values = np.ones((len(powers), coordinates.shape[1]))
    for value, row in zip(values, powers, strict=True):
        for factor in np.repeat(np.arange(len(row)), row):
            value *= coordinates[factor]
    return values


def attribute_sets(n_attributes: int, sizes: range) -> Iterator[AttributeSet]:
    """Level by level, so that every set comes after its subsets."""
    return (members for size in sizes for members in combinations(range(n_attributes), size))


@cache
def _factors(widths: tuple[int, ...], degree: int) -> np.ndarray:
    """For each monomial of several attributes, its factor's place among each attribute's own monomials."""
    return places(widths, degree, exponents(sum(widths), degree))


def places(widths: tuple[int, ...], degree: int, powers: np.ndarray) -> np.ndarray:
    """Where the monomials with these exponents (on the last axis) stand along each axis of `MomentStore.sums`."""
    found = np.zeros((len(widths), *powers.shape[:-1]), int)
    for axis, (width, end) in enumerate(zip(widths, np.cumsum(widths), strict=True)):
        own_powers = powers[..., None, end - width : end]
        found[axis] = (own_powers == exponents(width, degree)).all(-1).argmax(-1)
    return found


class MomentStore:
    """The sums of all monomials up to ``degree`` in each set of up to ``max_size`` attributes, from one pass.

    An attribute is an array of shape (coordinates, rows): one coordinate for a number, two for an angle. A set's sums
    run over the rows in which none of its members is NaN, so its moment matrix is that of real rows.
    """

    def __init__(self, attributes: Sequence[np.ndarray], degree: int, max_size: int) -> None:
        self.degree = degree
        self.widths = [len(attribute) for attribute in attributes]
        max_size = min(max_size, len(attributes))
        n_monomials = [len(exponents(width, degree)) for width in self.widths]
        n_cells = sum(comb(len(attributes), size) * max(n_monomials) ** size for size in range(1, max_size + 1))
        refuse_above(MAX_MOMENTS, n_cells, "moments (name fewer attributes, or lower max_size or degree)")
        self._starts = np.cumsum([0, *n_monomials])
        # A set is a prefix and one later attribute. One matrix product gives all the sets that share a prefix.
        prefixes = attribute_sets(len(attributes) - 1, range(max_size))
        self._sums: dict[AttributeSet, np.ndarray] = dict.fromkeys(prefixes, np.zeros(1))
        for first in range(0, attributes[0].shape[1], BLOCK_ROWS):
            self._add([attribute[:, first : first + BLOCK_ROWS] for attribute in attributes])

    def _add(self, attributes: list[np.ndarray]) -> None:
        terms = np.vstack([self._own_monomials(attribute) for attribute in attributes])
        for prefix in self._sums:
            products = np.ones((1, terms.shape[1]))
            for member, factor in zip(prefix, self._factors(prefix), strict=True):
                products = products * terms[self._starts[member] + factor]
            self._sums[prefix] = self._sums[prefix] + products @ terms[self._after(prefix) :].T

    def _own_monomials(self, attribute: np.ndarray) -> np.ndarray:
        """All 0 where the attribute is missing."""
        is_present = ~np.isnan(attribute[0])
        return monomials(np.nan_to_num(attribute), exponents(len(attribute), self.degree)) * is_present

    def sums(self, members: AttributeSet) -> np.ndarray:
        """An array with an axis for each member, indexed by `places`. Its first entry counts the complete rows."""
        prefix = members[:-1]
        last = members[-1]
        begin, end = self._starts[last : last + 2] - self._after(prefix)
        sums = np.zeros([self._starts[member + 1] - self._starts[member] for member in members])
        sums[tuple(self._factors(prefix))] = self._sums[prefix][:, begin:end]
        return sums

    def _factors(self, prefix: AttributeSet) -> np.ndarray:
        return _factors(tuple(self.widths[member] for member in prefix), self.degree)

    def _after(self, prefix: AttributeSet) -> int:
        """The first monomial of the attributes that follow a prefix."""
        return self._starts[prefix[-1] + 1] if prefix else 0


def check_search(n_attributes: int, degree: int, max_size: int) -> None:
    require_count(degree, "degree")
    require_count(max_size, "max_size")
    refuse_above(MAX_DEGREE, degree, "as a degree")
    n_sets = sum(comb(n_attributes, size) for size in range(1, min(max_size, n_attributes) + 1))
    refuse_above(MAX_ATTRIBUTE_SETS, n_sets, "sets of attributes (name fewer attributes, or lower max_size)")
