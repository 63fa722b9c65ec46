"""Families for the columns that the user has not declared."""

from collections.abc import Hashable, Mapping

from mmlseq.engine.problem import Problem
from mmlseq.engine.tables import Source, adapted
from mmlseq.families import Categorical, Family, Gaussian
from mmlseq.search.record import Record
from mmlseq.search.search import Outcome, search


def search_families(source: Source, attributes: Mapping[Hashable, Family | None], record: Record) -> Outcome:
    families = {
        name: family or (Gaussian() if source.dtypes[name].kind in "fiu" else Categorical())
        for name, family in attributes.items()
    }
    return search(Problem(source.load(adapted(source, families))), record)
