"""A table summarised by its frequent polynomials."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.criticism.moments import (
    AttributeSet,
    MomentStore,
    attribute_sets,
    check_search,
    exponents,
    monomials,
    places,
)
from mmlseq.tabular.numbers import Table, as_frame, numbers, numeric_names


@dataclass(frozen=True, eq=False)
class PolynomialSummary:
    """The sums of a table's frequent monomials. It holds no rows; its length is the number of sums kept."""

    attributes: tuple[Hashable, ...]
    centres: np.ndarray
    radii: np.ndarray
    frequent: Mapping[AttributeSet, tuple[np.ndarray, np.ndarray]]  # exponents, and their monomials' sums

    def __len__(self) -> int:
        return sum(len(sums) for _, sums in self.frequent.values())

    def sum(self, function: Callable[..., np.ndarray], attributes: Sequence[Hashable]) -> float:
        """Approximate the sum of ``function`` over the rows in which all of ``attributes`` are present.

        Parameters
        ----------
        function : callable
            Takes one array for each attribute. It must be smooth over the box that the attributes' ranges span.
        attributes : sequence of column names
        """
        if unknown := [name for name in attributes if name not in self.attributes]:
            raise InputError(f"the summary has no attribute {unknown[0]!r}")
        given = [self.attributes.index(name) for name in attributes]
        members = tuple(sorted(set(given)))
        if members not in self.frequent:
            raise InputError(f"the summary holds no sets of {len(members)} attributes; make it with that max_size")
        powers, sums = self.frequent[members]
        # Nodes with Chebyshev's density keep the fit close to the best over the whole box.
        nodes = np.cos(np.random.default_rng(0).uniform(0, np.pi, (len(members), 1000 + 10 * len(sums))))
        values = function(*(self.centres[i] + self.radii[i] * nodes[members.index(i)] for i in given))
        if not np.isfinite(values).all():
            raise InputError("the function must be finite everywhere between the attributes' least and greatest values")
        coefficients = np.linalg.lstsq(monomials(nodes, powers).T, np.broadcast_to(values, nodes.shape[1]))[0]
        return float(coefficients @ sums)


def polynomial_summary(
    table: Table,
    *,
    attributes: Iterable[Hashable] | None = None,
    degree: int = 8,
    max_size: int = 3,
    min_support: float = 1e-5,
) -> PolynomialSummary:
    """Summarise a table, so that sums of smooth functions can be approximated without reading it again.

    Parameters
    ----------
    table : DataFrame or array
    attributes : column names, optional
        By default, all numeric columns.
    degree, max_size : int
        The highest total degree of a monomial, and the most attributes in one.
    min_support : float
        A monomial is frequent if its mean absolute value is at least this, with each attribute scaled to [-1, 1].

    Returns
    -------
    PolynomialSummary
    """
    frame = as_frame(table)
    names = tuple(numeric_names(frame) if attributes is None else attributes)
    if not names:
        raise InputError("there are no numeric attributes to summarise")
    if not 0 <= min_support <= 1:
        raise InputError("min_support must be between 0 and 1")
    check_search(len(names), degree, max_size)
    values = numbers(frame, names)
    low, high = np.nan_to_num([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)])
    centres = (high + low) / 2
    radii = (high - low) / 2
    scaled = ((values.T - centres) / np.where(radii > 0, radii, 1)).T[:, None]
    signed = MomentStore(list(scaled), degree, max_size)
    absolute = MomentStore(list(np.abs(scaled)), degree, max_size)
    frequent = {}
    for members in attribute_sets(len(names), range(1, min(max_size, len(names)) + 1)):
        powers = exponents(len(members), degree)
        where = tuple(places((1,) * len(members), degree, powers))
        support = absolute.sums(members)[where]
        kept = support >= min_support * support[0]
        frequent[members] = powers[kept], signed.sums(members)[where][kept]
    return PolynomialSummary(names, centres, radii, frequent)
