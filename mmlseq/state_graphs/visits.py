"""The table to which a state graph is fitted, checked against the graph."""

import difflib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, notify
from mmlseq.base.looking.tables import note_disorder
from mmlseq.base.sequences import Sequences
from mmlseq.base.symbols import END
from mmlseq.engine.tables import TableSource, adapted, column_of
from mmlseq.families import Categorical
from mmlseq.families.columns import refuse_where
from mmlseq.readers.state_graphs import ANY, REST, StateGraph
from mmlseq.tabular.symbol_tables import are_lists, as_column


@dataclass(frozen=True, eq=False)
class Visits:
    source: TableSource
    symbol: Hashable
    sequence: Hashable | None
    symbols: tuple[Any, ...]  # the table's, and then any that only the graph lists

    @classmethod
    def of(
        cls,
        data: Any,
        graph: StateGraph,
        symbol: Hashable,
        sequence: Hashable | None,
        lengths: ArrayLike | None,
        threads: int | None,
    ) -> "Visits":
        listed = list(dict.fromkeys(each for symbols in graph.emits.values() for each in symbols))
        if are_lists(data):
            column, sequences = as_column(data, with_ends=END in listed)
            data = column.to_frame(symbol)
            lengths = sequences.lengths
        if lengths is not None:
            sequence = None
        source = TableSource.of(data, sequence, lengths, threads)
        note_disorder(source, [symbol, sequence])
        family: Any = adapted(source, {symbol: Categorical()}).families[symbol]
        absent = _absent(listed, family.levels)
        _refuse_early_ends(column_of(source.table, symbol), source.sequences)
        return cls(source, symbol, sequence, (*family.levels, *absent))

    @property
    def column(self) -> pd.Series:
        return column_of(self.source.table, self.symbol)


def as_graph(graph: StateGraph | str | None) -> StateGraph:
    if graph is None:
        return StateGraph.starting()
    if isinstance(graph, str) and ":" in graph:
        return StateGraph.parse(graph)
    if not isinstance(graph, StateGraph):
        raise InputError("expected a StateGraph or its text; read a file with mmlseq.read_state_graph")
    return graph


def _absent(listed: list[str], seen: tuple[Any, ...]) -> list[str]:
    """The symbols that a graph lists and the data lack."""
    texts = dict.fromkeys(map(str, seen))
    absent = [symbol for symbol in listed if symbol not in (ANY, REST) and symbol not in texts]
    if END in absent:
        raise InputError(f"no sequence ends with the symbol {END!r}; add it to each, or take it out of the graph")
    if absent:
        close = difflib.get_close_matches(absent[0], texts, 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        notify(f"the graph lists symbols that are not in the data: {', '.join(map(repr, absent[:5]))}{hint}")
    return absent


def _refuse_early_ends(column: pd.Series, sequences: Sequences) -> None:
    is_end = sequences.group(column.isin([END]).to_numpy(bool))
    follows_an_end = np.roll(is_end, 1) & ~sequences.first_rows()
    refuse_where(sequences.ungroup(follows_an_end), column, "comes after the end of its sequence")
