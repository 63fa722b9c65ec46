"""Rows whose densities and statistics their family computes itself, outside the kernel."""

from typing import Any, NamedTuple

import numpy as np

from mmlseq.engine.layout import Attribute


class Piece(NamedTuple):
    attribute: Attribute
    numbers: np.ndarray
    values: Any


class IrregularRows:
    """One attribute's irregular rows, which are ``marked`` among the values that begin at ``first_row``."""

    def __init__(self, attribute: Attribute, marked: np.ndarray, values: Any, first_row: int) -> None:
        self._attribute = attribute
        self._values = values
        self._first_row = first_row
        self._numbers = first_row + np.flatnonzero(marked)
        self._pieces: dict[tuple[int, int], Piece] = {}

    def within(self, span: np.ndarray) -> Piece | None:
        """Those in a range of rows. Every pass asks for the same ranges, so they are kept."""
        key = int(span[0]), int(span[1])
        if key not in self._pieces:
            numbers = self._numbers[slice(*np.searchsorted(self._numbers, span))]
            rows = slice(*span - self._first_row) if len(numbers) == key[1] - key[0] else numbers - self._first_row
            self._pieces[key] = Piece(self._attribute, numbers, self._values[rows])
        return self._pieces[key] if len(self._pieces[key].numbers) else None


def irregular_log_densities(
    pieces: list[Piece], parameters: np.ndarray, averaged: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted row numbers, which may repeat, and (rows, classes) log densities to add at them."""
    parts = [a.family.irregular_log_densities(values, parameters[:, a.parameters], averaged) for a, _, values in pieces]
    if len(pieces) == 1:
        return pieces[0].numbers, np.array(parts[0], float, order="C")
    numbers = np.concatenate([piece.numbers for piece in pieces])
    order = np.argsort(numbers, kind="stable")
    return numbers[order], np.concatenate(parts)[order]
