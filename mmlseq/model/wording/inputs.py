"""The values and the scales of whatever an attribute might depend on, each worked out only once."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.engine.inputs import columns_of, in_full, look_up, places_in_sequences, read_source, source_of
from mmlseq.engine.offsets import Offsets
from mmlseq.engine.scaling import Scales
from mmlseq.engine.tables import TableSource
from mmlseq.families import Input
from mmlseq.families.terms import Term


class Inputs:
    """Values are those of the ``sample``, with each sequence's rows together. ``scales`` are the whole table's."""

    def __init__(self, sample: TableSource, scales: Scales, families: Mapping[Hashable, Any]) -> None:
        self._sample = sample
        self._scales = scales
        self._families = families
        self._modelled = {column for name in families for column in columns_of(name)}
        self.places = places_in_sequences(sample.restarts)
        self.offsets: Offsets | None = None  # those on offer in the latest look
        self._sources: dict[Input, np.ndarray] = {}
        self._scaled: dict[Any, Any] = {}

    def values(self, name: Hashable, given: Input, rows: np.ndarray) -> np.ndarray:
        """One of an attribute's inputs. Without a column or a lag, it is the attribute's own value."""
        if given.is_offset and self.offsets is not None:
            return self.offsets.at_rows(given, rows)
        given = replace(in_full(replace(given, lag=1), name, self._families[name]), lag=given.lag)
        source = source_of(given)
        if source not in self._sources:
            read = read_source(source, self._sample.column(source.column), source.column in self._modelled)
            self._sources[source] = self._sample.sequences.group(read)[:]
        return look_up(given, self._sources[source], rows, self.places[rows])

    def term_values(self, name: Hashable, term: Term, rows: np.ndarray) -> np.ndarray:
        return term.values(self.values(name, term.inputs[0], rows))

    def read(self, name: Hashable, family: Any) -> Any:
        return self._sample.sequences.group(family.read(self._sample.columns(name)))

    def kinds(self, columns: Iterable[Hashable]) -> dict[Hashable, Any]:
        return self._scales.look_at(columns, self._families)[1]

    def n_values(self, column: Hashable) -> float:
        return self._surveys([column])[column].n_distinct

    def _surveys(self, columns: Iterable[Hashable]) -> dict[Hashable, Any]:
        # All at once, since each look at a large table takes a pass over it.
        singles = [name for name in self._families if not isinstance(name, tuple)]
        return self._scales.look_at([*singles, *columns], self._families)[0]

    def scaled(self, name: Hashable, term: Term) -> Term:
        if term.form == "offset":
            return replace(term, shared=True)
        column = name if term.column is None else term.column
        key = column, term.form, term.constant
        if key not in self._scaled:
            self._scaled[key] = term.scaled_to(self._surveys([column])[column])
        known = self._scaled[key]
        return replace(term, middle=known.middle, spread=known.spread, range=known.range)

    def placed(self, name: Hashable, base: Any) -> Any:
        """A plain family that knows where its values lie, as it must if it is to regress."""
        key = name, type(base)
        if key not in self._scaled:
            self._scaled[key] = base.scaled_to(self._surveys([])[name], {}, {})
        return self._scaled[key]
