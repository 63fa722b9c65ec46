"""What sets each regime apart from the other rows, in words."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import circmean, rankdata

from mmlseq.base.display import label
from mmlseq.engine.tables import TableSource
from mmlseq.families.columns import numbers
from mmlseq.model.state import State
from mmlseq.regimes.chains import Chains
from mmlseq.regimes.search import Cutting

_MOST_TRAITS = 3
_LEAST_NITS = 0.05  # for each row; a smaller difference is not worth a mention
_MUCH_ALIKE = 0.7  # the share of their rows that two regimes spend in the same classes
_MOST_ROWS = 20_000
Trait = tuple[float, str]  # roughly the nits by which it tells a row of the regime from the others, and its text


def traits(state: State, source: TableSource, cutting: Cutting) -> tuple[str, ...]:
    """A phrase for each regime."""
    if cutting.n_regimes == 1:
        return ("",)
    regimes = source.sequences.ungroup(cutting.regimes)
    phrases = []
    for regime in range(cutting.n_regimes):
        texts = contrasts(state, source, regimes == regime)
        phrases.append(", ".join([*texts, *_own_step(cutting.chains, regime, state.index, needed=not texts)]))
    return tuple(phrases)


def contrasts(state: State, source: TableSource, marked: np.ndarray) -> list[str]:
    """The columns that most set the marked rows apart from the others, and how."""
    scales = {column: attribute.scale for attribute in state.layout.attributes for column in attribute.columns}
    own, others = (_thinned(np.flatnonzero(marks)) for marks in (marked, ~marked))
    found = []
    for name, scale in scales.items():
        inside, outside = (source.column(name).iloc[rows].dropna() for rows in (own, others))
        if len(inside) and len(outside):
            each = _of_numbers(inside, outside, scale.turn) if scale.numeric else _of_symbols(inside, outside)
            nits, text = max(each)
            found.append((nits, f"{label(name)} {text}"))
    return [text for nits, text in sorted(found, reverse=True)[:_MOST_TRAITS] if nits > _LEAST_NITS]


def _own_step(chains: Chains, regime: int, classes: pd.Index, needed: bool) -> Iterator[str]:
    """The step that best tells it from the regime whose classes are most like its own, if they are much alike."""
    shares = chains.class_rows / chains.class_rows.sum(1, keepdims=True)
    overlaps = np.minimum(shares, shares[regime]).sum(1)
    overlaps[regime] = -1
    if needed or overlaps.max() > _MUCH_ALIKE:
        own, other = chains.step_probabilities[[regime, overlaps.argmax()], :-1]
        nits = chains.steps[regime, :-1] * np.log(own / other)
        old, new = np.unravel_index(nits.argmax(), nits.shape)
        yield f"class {label(classes[old])} " + ("lasts" if old == new else f"leads to {label(classes[new])}")


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MOST_ROWS + 1]


def _of_numbers(inside: pd.Series, outside: pd.Series, turn: float) -> Iterator[Trait]:
    values = numbers(inside)
    centre, scatter = _moments(values, turn)
    pooled = np.concatenate([values, numbers(outside)])
    decimals = 1 - math.floor(math.log10(scatter or 1e-18) / 2)  # to a tenth of the sd or better
    if not turn:  # by their ranks, since a long tail would swamp every other difference
        pooled = ndtri(rankdata(pooled) / (len(pooled) + 1))
        centre = float(np.median(values))
    mean, variance = _moments(pooled[: len(values)], turn)
    other_mean, other_variance = _moments(pooled[len(values) :], turn)
    gap = _shortest(mean - other_mean, turn)
    least = 1e-4 * (variance + other_variance + gap**2) or 1.0  # keeps the ratios finite where a column is constant
    place = "high at" if gap > 0 else "low at"
    if turn:
        place = "near" if scatter < (turn / 6) ** 2 else "spread widely about"
    shift = 0.5 * math.log1p(gap**2 / (variance + other_variance + least) * 2)
    yield shift, f"{place} {round(centre, decimals):z.10g}"
    ratio = math.sqrt((variance + least) / (other_variance + least))
    spread = f"{'variable' if ratio > 1 else 'steady'} (sd {round(scatter**0.5, decimals):.10g})"
    yield 0.5 * math.log((ratio + 1 / ratio) / 2), spread


def _moments(values: np.ndarray, turn: float) -> tuple[float, float]:
    mean = float(circmean(values, turn / 2, -turn / 2) if turn else values.mean())
    return mean, float(np.mean(_shortest(values - mean, turn) ** 2))


def _shortest(differences: np.ndarray | float, turn: float) -> np.ndarray:
    return np.asarray((differences + turn / 2) % turn - turn / 2 if turn else differences)


def _of_symbols(inside: pd.Series, outside: pd.Series) -> Iterator[Trait]:
    shares = inside.astype(str).value_counts(normalize=True)
    other_shares = outside.astype(str).value_counts().reindex(shares.index, fill_value=0).add(0.5) / (len(outside) + 1)
    nits = shares * np.log(shares / other_shares)
    yield float(nits.max()), f"often {label(nits.idxmax())} ({shares[nits.idxmax()]:.0%})"
