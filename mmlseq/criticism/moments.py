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
        found[axis] = (powers[..., None, end - width : end] == exponents(width, degree)).all(-1).argmax(-1)
    return found


class MomentStore:
    """The sums of all monomials up to ``degree`` in each set of up to ``max_size`` attributes, from one pass.

    An attribute is an array of shape (coordinates, rows): one coordinate for a number, two for an angle. A set's sums
    run over the rows in which none of its members is NaN, so its moment matrix is that of real rows.
    """

    def __init__(self, attributes: Sequence[np.ndarray], degree: int, max_size: int) -> None:
        self.degree, self.widths = degree, [len(attribute) for attribute in attributes]
        max_size = min(max_size, len(attributes))
        own = [exponents(width, degree) for width in self.widths]
        cells = sum(comb(len(own), size) * max(map(len, own)) ** size for size in range(1, max_size + 1))
        refuse_above(MAX_MOMENTS, cells, "moments (name fewer attributes, or lower max_size or degree)")
        self._starts = np.cumsum([0, *map(len, own)])
        # A set is a prefix and one later attribute. One matrix product gives all the sets that share a prefix.
        prefixes = list(attribute_sets(len(attributes) - 1, range(max_size)))
        self._blocks: dict[AttributeSet, np.ndarray] = dict.fromkeys(prefixes, np.zeros(1))
        for start in range(0, attributes[0].shape[1], BLOCK_ROWS):
            pieces = [attribute[:, start : start + BLOCK_ROWS] for attribute in attributes]
            terms = np.vstack(
                [monomials(np.nan_to_num(x), powers) * ~np.isnan(x[0]) for x, powers in zip(pieces, own, strict=True)]
            )
            for prefix in prefixes:
                left = np.ones((1, terms.shape[1]))
                for member, factor in zip(prefix, self._factors(prefix), strict=True):
                    left = left * terms[self._starts[member] + factor]
                self._blocks[prefix] = self._blocks[prefix] + left @ terms[self._after(prefix) :].T

    def sums(self, members: AttributeSet) -> np.ndarray:
        """An array with an axis for each member, indexed by `places`. Its first entry counts the complete rows."""
        prefix, last = members[:-1], members[-1]
        begin, end = self._starts[last : last + 2] - self._after(prefix)
        sums = np.zeros([self._starts[member + 1] - self._starts[member] for member in members])
        sums[tuple(self._factors(prefix))] = self._blocks[prefix][:, begin:end]
        return sums

    def _factors(self, prefix: AttributeSet) -> np.ndarray:
        return _factors(tuple(self.widths[member] for member in prefix), self.degree)

    def _after(self, prefix: AttributeSet) -> int:
        return self._starts[prefix[-1] + 1] if prefix else 0


def check_search(n_attributes: int, degree: int, max_size: int) -> None:
    require_count(degree, "degree")
    require_count(max_size, "max_size")
    refuse_above(MAX_DEGREE, degree, "as a degree")
    n_sets = sum(comb(n_attributes, size) for size in range(1, min(max_size, n_attributes) + 1))
    refuse_above(MAX_ATTRIBUTE_SETS, n_sets, "sets of attributes (name fewer attributes, or lower max_size)")
