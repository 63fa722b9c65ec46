"""Choosing sets of attributes and their polynomials on half of the rows, and testing them on the other half."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from mmlseq.criticism.coordinates import Variable
from mmlseq.criticism.moments import AttributeSet, MomentStore, attribute_sets
from mmlseq.criticism.relations import Contrast, Relation
from mmlseq.criticism.significance import held_out, holm, p_value

REFERENCE_ROWS = 100_000
_SHUFFLED_COPIES = 8


def search_associations(
    variables: list[Variable], degree: int, max_size: int, top: int, random: np.random.Generator
) -> pd.DataFrame:
    """The best sets, each described from all the rows."""
    for_testing = [held_out(values.shape[1]) for values in variables[0].values]
    choosing = _contrast(variables, degree, max_size, [~rows for rows in for_testing])
    relations = _informative(choosing, variables, max_size)
    results = []
    for members in sorted(relations, key=lambda members: relations[members].variance)[:top]:
        subset = [variables[member] for member in members]
        tested = _test(choosing.simplest(members, relations[members]), subset, for_testing, random)
        variance, formula = _describe(subset, degree)
        results.append((tuple(variable.name for variable in subset), variance, formula, tested))
    table = pd.DataFrame(results, columns=["attributes", "variance", "formula", "p_value"])
    table["p_value"] = holm(table["p_value"].to_numpy(float))
    return table.dropna(subset="variance").sort_values("variance", kind="stable", ignore_index=True)


def _coordinates(variables: list[Variable], rows: Sequence[np.ndarray | slice]) -> list[list[np.ndarray]]:
    """Each variable at some rows of the data, and then of any reference."""
    return [[variable.values[sample][:, kept] for variable in variables] for sample, kept in enumerate(rows)]


def _contrast(variables: list[Variable], degree: int, max_size: int, rows: Sequence[np.ndarray | slice]) -> Contrast:
    return Contrast(*[MomentStore(each, 2 * degree, max_size) for each in _coordinates(variables, rows)])


def _informative(contrast: Contrast, variables: list[Variable], max_size: int) -> dict[AttributeSet, Relation]:
    """The sets that do clearly better than all of their subsets."""
    min_size = 1 if contrast.reference else 2
    least_variances: dict[AttributeSet, float] = {}
    informative = {}
    for members in attribute_sets(len(variables), range(min_size, min(max_size, len(variables)) + 1)):
        of_subsets = min(least_variances.get(subset, 1.0) for subset in combinations(members, len(members) - 1))
        relation = contrast.least(members, contrast.degree)
        if relation is None:
            least_variances[members] = of_subsets
            continue
        least_variances[members] = min(of_subsets, relation.variance)
        is_clearly_better = relation.variance < of_subsets * max(of_subsets**0.5, 0.5) - 1e-9
        has_current_row = variables[members[0]].lag == 0  # earlier rows alone repeat a set of current ones
        if is_clearly_better and has_current_row:
            informative[members] = relation
    return informative


def _test(relation: Relation, subset: list[Variable], rows: list[np.ndarray], random: np.random.Generator) -> float:
    data, *references = _coordinates(subset, rows)
    reference = references[0] if references else _shuffled(data, random)
    return p_value(relation.values(data), relation.values(reference))


def _shuffled(data: list[np.ndarray], random: np.random.Generator) -> list[np.ndarray]:
    """The complete rows, with their attributes made independent."""
    rows = np.flatnonzero(~np.isnan(np.vstack(data)).any(axis=0))
    if len(rows) < REFERENCE_ROWS // _SHUFFLED_COPIES:
        rows = np.tile(rows, _SHUFFLED_COPIES)
    return [values[:, random.permutation(rows)] for values in data]


def _describe(subset: list[Variable], degree: int) -> tuple[float, str]:
    """The variance and the formula; or NaN, if on all the rows the set is no better than its subsets."""
    members = tuple(range(len(subset)))
    contrast = _contrast(subset, degree, len(subset), [slice(None)] * len(subset[0].values))
    relation = _informative(contrast, subset, len(subset)).get(members)
    if relation is None:
        return np.nan, ""
    labels = [label for variable in subset for label in variable.labels]
    scales = [variable.scale for variable in subset for _ in variable.labels]
    return relation.variance, contrast.simplest(members, relation).formula(labels, scales)
