"""Two numbers for a column, by which to tell whether two messages are about the same data."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.sequences import Sequences
from mmlseq.kernels.compiling import kernel

_MODULUS = 2**52  # JSON holds these exactly
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MISSING = np.uint64(0x7FF8000000000000)


class Fingerprint(NamedTuple):
    """Sums of hashes, so neither depends on the family or on the order of the sequences."""

    values: int
    neighbours: int | None  # of each row with the one before; None once a table is in parts, which may cut a sequence

    def joined(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint((self.values + other.values) % _MODULUS, None)

    def with_neighbours_of(self, pieces: list["Fingerprint"]) -> "Fingerprint":
        """Given pieces that between them hold each pair of neighbouring rows once."""
        return Fingerprint(self.values, sum(piece.neighbours or 0 for piece in pieces) % _MODULUS)

    def matches(self, other: "Fingerprint", in_sequence: bool) -> bool:
        ordered = in_sequence and None not in (self.neighbours, other.neighbours)
        return self == other if ordered else self.values == other.values


Fingerprints = tuple[tuple[Hashable, Fingerprint], ...]  # by column


def fingerprint(column: pd.Series, sequences: Sequences) -> Fingerprint:
    if column.dtype.kind in "fiub":
        values = column.to_numpy(float) if isinstance(column.dtype, np.dtype) else column.to_numpy(float, False, np.nan)
    else:
        codes, symbols = pd.factorize(column)
        texts = np.array(list(map(str, symbols)), object)
        numbers = pd.to_numeric(texts, errors="coerce").astype(float)
        values = np.append(np.where(np.isnan(numbers), pd.util.hash_array(texts) % _MODULUS, numbers), np.nan)[codes]
    bits = np.ascontiguousarray(sequences.group(values)).view(np.uint64)
    bits.flags.writeable = False  # so that one compiled version serves every table
    return Fingerprint(*(int(total) % _MODULUS for total in _hash_sums(bits, sequences.offsets)))


@kernel
def _hash_sums(bits: np.ndarray, offsets: np.ndarray) -> tuple[np.uint64, np.uint64]:
    zero = np.uint64(0)
    one = np.uint64(1)
    half = np.uint64(32)
    infinity = np.uint64(0xFFE0000000000000)
    values = zero
    neighbours = zero
    for i in range(len(offsets) - 1):
        previous = zero
        for word in bits[offsets[i] : offsets[i + 1]]:
            unsigned = word << one
            word = _MISSING if unsigned > infinity else one if unsigned == zero else word  # all NaNs and zeros alike
            word = (word ^ (word >> half)) * _MIXER
            word ^= word >> half
            values += word
            neighbours += word * (previous >> one)
            previous = word
    return values, neighbours
