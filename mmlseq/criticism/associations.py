"""Minimum variance associations: small sets of numeric attributes that are related, linearly or not."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, require_count
from mmlseq.base.sequences import Sequences
from mmlseq.criticism.coordinates import Variable, variables
from mmlseq.criticism.moments import AttributeSet, MomentStore, attribute_sets, check_search
from mmlseq.criticism.recording import as_recorded, with_gaps
from mmlseq.criticism.relations import Contrast, Relation
from mmlseq.criticism.significance import held_out, holm, p_value
from mmlseq.model.model import Model
from mmlseq.tabular.numbers import Table, as_frame, numeric_names

REFERENCE_ROWS = 100_000
MAX_REPLICATES = 40


@runtime_checkable
class Simulator(Protocol):
    """What a model must offer to serve as a reference."""

    @property
    def attributes(self) -> Mapping[Any, Any]: ...

    @property
    def sequence(self) -> Hashable | None: ...

    def sample(self, *, lengths: np.ndarray, seed: int) -> pd.DataFrame: ...


def associations(
    table: Table,
    reference: Table | Simulator | None = None,
    *,
    attributes: Iterable[Hashable] | None = None,
    angles: Mapping[Hashable, str] | None = None,
    lags: int | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
    reference_lengths: ArrayLike | None = None,
    degree: int = 2,
    max_size: int = 3,
    top: int = 50,
    level: float = 0.01,
    seed: int = 0,
) -> pd.DataFrame:
    """Find the sets of attributes with a polynomial f that stays nearer to zero on the data than on a reference.

    Parameters
    ----------
    table : DataFrame or array
    reference : DataFrame, array or fitted model, optional
        What is already known. By default, the same attributes made independent.
    attributes : column names, optional
        By default the model's numeric attributes, or else all numeric columns.
    angles : mapping from column name to "degrees" or "radians", optional
        Columns that enter as sine and cosine. A model supplies its own.
    lags : int, optional
        How many earlier rows to include, named as ``x[t-1]``. By default 1 against a model, otherwise 0.
    sequence, lengths : optional
        A column of sequence ids, or run lengths. Lags never cross from one sequence to another.
    reference_lengths : optional
        The run lengths of a reference table.
    degree, max_size : int
        The highest degree of f, and the most attributes in a set.
    top : int
        The most sets to test and report.
    level : float
        The accepted chance that anything is wrongly called significant.
    seed : int
        Seeds the model's samples and the shuffles.

    Returns
    -------
    DataFrame
        Best first: ``attributes`` (a tuple), ``variance`` (the least mean f² on the data, given 1 on the reference),
        ``formula``, ``p_value`` (adjusted for the search) and ``significant``.
    """
    frame, rng, angles = as_frame(table), np.random.default_rng(seed), dict(angles or {})
    if lags is None:
        lags = int(isinstance(reference, Simulator))
    require_count(lags, "lags", 0)
    require_count(top, "top")
    if not 0 < level < 1:
        raise InputError("level must be between 0 and 1")
    if unknown := [name for name in angles if name not in frame]:
        raise InputError(f"the table has no column {unknown[0]!r}")
    if isinstance(reference, Simulator):
        families = _numeric_families(reference)
        attributes = families if attributes is None else attributes
        angles = {name: family.unit for name, family in families.items() if getattr(family, "circular", False)} | angles
        sequence = reference.sequence if sequence is None and lengths is None else sequence
    runs = Sequences.of(frame, sequence, lengths)
    names = list(
        dict.fromkeys(numeric_names(frame.loc[:, frame.columns != sequence]) if attributes is None else attributes)
    )
    check_search(len(names) * (lags + 1), degree, max_size)

    tables = [(frame, runs)]
    if isinstance(reference, Simulator):
        replicated = np.tile(runs.lengths, _replicates(len(frame)))
        sample = reference.sample(lengths=replicated, seed=int(rng.integers(2**31)))
        if isinstance(reference, Model):
            sample = with_gaps(as_recorded(sample, reference, frame), reference, frame, runs, int(rng.integers(2**31)))
        tables.append((sample, Sequences.of(sample, None, replicated)))
    elif reference is not None:
        if lags and lengths is not None and reference_lengths is None:
            raise InputError("with lags and lengths, give reference_lengths too")
        other = as_frame(reference)
        tables.append((other, Sequences.of(other, sequence if reference_lengths is None else None, reference_lengths)))
    if lacking := [name for name in names if name in frame and name not in tables[-1][0]]:
        raise InputError(f"the reference has no attribute {lacking[0]!r}; name the shared ones in attributes")

    found = variables(tables, names, angles, lags)
    if len(found) < (2 if reference is None else 1):
        raise InputError("too few numeric attributes vary for any to be associated")
    result = _search(found, degree, max_size, top, rng)
    result["significant"] = result["p_value"] <= level
    return result


def _numeric_families(model: Simulator) -> dict[Hashable, Any]:
    return {
        name: family
        for key, family in model.attributes.items()
        for name in (key if isinstance(key, tuple) else (key,))
        if getattr(family, "numeric", True)
    }


def _replicates(n_rows: int) -> int:
    return int(np.clip(REFERENCE_ROWS // n_rows, 2, MAX_REPLICATES))


def _search(found: list[Variable], degree: int, max_size: int, top: int, rng: np.random.Generator) -> pd.DataFrame:
    """Choose sets and polynomials on half of the rows, test them on the other half, and describe them from all."""
    halves = [held_out(values.shape[1]) for values in found[0].values]
    choosing = _contrast(found, degree, max_size, [~half for half in halves])
    chosen = sorted(_informative(choosing, found, max_size).items(), key=lambda item: item[1].variance)[:top]
    rows = []
    for members, relation in chosen:
        subset = [found[member] for member in members]
        tested = _test(choosing.simplest(members, relation), subset, halves, rng)
        whole, everyone = _contrast(subset, degree, len(subset), [slice(None)] * len(halves)), tuple(range(len(subset)))
        final = _informative(whole, subset, len(subset)).get(everyone)
        labels, scales = zip(*((label, v.scale) for v in subset for label in v.labels), strict=True)
        formula = whole.simplest(everyone, final).formula(labels, scales) if final else ""
        rows.append((tuple(v.name for v in subset), final.variance if final else np.nan, formula, tested))
    result = pd.DataFrame(rows, columns=["attributes", "variance", "formula", "p_value"])
    result["p_value"] = holm(result["p_value"].to_numpy(float))
    return result.dropna(subset="variance").sort_values("variance", kind="stable", ignore_index=True)


def _contrast(found: list[Variable], degree: int, max_size: int, rows: Sequence[np.ndarray | slice]) -> Contrast:
    stores = [MomentStore([v.values[i][:, part] for v in found], 2 * degree, max_size) for i, part in enumerate(rows)]
    return Contrast(stores[0], stores[1] if len(stores) > 1 else None)


def _informative(contrast: Contrast, found: list[Variable], max_size: int) -> dict[AttributeSet, Relation]:
    """The sets that do clearly better than all of their subsets."""
    least: dict[AttributeSet, float] = {}
    kept = {}
    for members in attribute_sets(len(found), range(1 if contrast.reference else 2, min(max_size, len(found)) + 1)):
        relation = contrast.least(members, contrast.data.degree // 2)
        known = min(least.get(subset, 1.0) for subset in combinations(members, len(members) - 1))
        least[members] = min(known, relation.variance) if relation else known
        # A set of earlier rows alone repeats a set of current ones.
        if relation and relation.variance < known * max(known**0.5, 0.5) - 1e-9 and found[members[0]].lag == 0:
            kept[members] = relation
    return kept


def _test(relation: Relation, subset: list[Variable], halves: list[np.ndarray], rng: np.random.Generator) -> float:
    data, *others = ([v.values[i][:, half] for v in subset] for i, half in enumerate(halves))
    if others:
        return p_value(relation.values(data), relation.values(others[0]))
    complete = np.flatnonzero(~np.isnan(np.vstack(data)).any(axis=0))
    pool = np.tile(complete, 8 if len(complete) < REFERENCE_ROWS // 8 else 1)
    return p_value(relation.values(data), relation.values([values[:, rng.permutation(pool)] for values in data]))
