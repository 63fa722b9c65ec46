"""Offsets by which individuals might differ: a first guess at them from a drawn path, and better ones from a fit."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from mmlseq.engine.offsets import Offsets, learn
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import sequence_nits
from mmlseq.families import Categorical
from mmlseq.families.terms import offset_term
from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.screening import working_values
from mmlseq.model.wording.vocabulary import FEW_LEVELS, Vocabulary
from mmlseq.model.wording.wording import Wording
from mmlseq.search.descent import Fit
from mmlseq.search.racing import Racing
from mmlseq.search.splitting import split_few

_BACKFITS = 3
_VARIANCE_ROUNDS = 20
_NEWTON_STEPS = 2
_MOST_REFRESHES = 4
_TELLING = 1 / 4  # of the doubt about a row's class
_MOST_FRESH_CLASSES = 8


def offsets_on_offer(vocabulary: Vocabulary, drawn: Drawn) -> Offsets | None:
    """Those that the fit has, and a guess for each other attribute whose individuals seem to differ."""
    problem = drawn.fit.problem
    if not vocabulary.offers_offsets:
        return None
    edges = vocabulary.sample.individual_edges
    owners = np.searchsorted(edges, drawn.rows, side="right") - 1
    columns = {}
    for name in vocabulary.open:
        column = offset_term(name).column
        if problem.offsets is not None and column in problem.layout.offsets:
            own = problem.offsets.only([column])
        elif (guess := _guess(vocabulary, drawn, name, owners, len(edges) - 1)) is not None:
            own = Offsets((column,), edges, guess[0][:, None], guess[1][:, None]).for_estimating()
        else:
            continue
        columns[column] = own.values, own.variances, np.asarray(own.blurs)
    if not columns:
        return None
    return Offsets(tuple(columns), edges, *np.concatenate(list(columns.values()), axis=-1))


def _guess(vocabulary: Vocabulary, drawn: Drawn, name: Hashable, owners: np.ndarray, count: int) -> Any:
    """A symbol's is that of the level in which individuals differ most."""
    family: Any = drawn.shard.layout.families[name]
    levels = (
        range(1, len(family.levels) * (len(family.levels) <= FEW_LEVELS)) if isinstance(family, Categorical) else [0]
    )
    terms = [vocabulary.inputs.term_values(name, term, drawn.rows) for term in family.terms or ()]
    circular = np.array([hasattr(family, "unit"), *(term.form == "angle" for term in family.terms or ())])
    guesses = []
    for level in levels:
        own = working_values(vocabulary, drawn, name, family.plain(), level)
        residuals = _residuals(drawn, drawn.deviations(np.array([own, *terms]), circular), owners, count)
        present = ~np.isnan(own)
        guesses.append(_shrunk_means(residuals[present], owners[present], count))
    saving, *guess = max(guesses, key=lambda guess: guess[0], default=(0,))
    return guess if saving > 0 else None


def _residuals(drawn: Drawn, deviations: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """The first variable, less what its class and the others explain within an individual."""
    sizes = np.maximum(np.bincount(owners, minlength=count), 1)

    def within(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(owners, values, count) / sizes)[owners]

    centred = np.array(list(map(within, deviations)))
    residuals = deviations[0] - np.linalg.lstsq(centred[1:].T, centred[0])[0] @ deviations[1:]
    for _ in range(_BACKFITS):  # individuals spend different times in the classes
        residuals = residuals - drawn.by_row(drawn.means(within(residuals)))
    return residuals


def _shrunk_means(residuals: np.ndarray, owners: np.ndarray, count: int) -> tuple[float, np.ndarray, np.ndarray]:
    """The nits that normal offsets would save, and their posterior means and variances in units of their prior."""
    sizes = np.bincount(owners, minlength=count)
    means = np.bincount(owners, residuals, count) / np.maximum(sizes, 1)
    freedom = len(residuals) - np.count_nonzero(sizes)
    noise = ((residuals - means[owners]) ** 2).sum() / max(freedom, 1)
    if not noise > 0 or not means.any():
        return 0.0, means, np.ones(count)
    between = np.mean(means**2)
    for _ in range(_VARIANCE_ROUNDS):
        variances = 1 / (1 + sizes * between / noise)
        values = means * (1 - variances) / np.sqrt(between)
        between *= np.mean(values**2 + variances)
    saving = (sizes * means**2 * (1 - variances) / noise + np.log(variances)).sum() / 2
    return float(saving), values, variances


def fresh_starts(vocabulary: Vocabulary, racing: Racing, best: Fit) -> list[Fit]:
    """Where classes stand in for individuals, none of them may be a start. Offsets come first, and then new classes."""
    if not vocabulary.offers_offsets or best.n_classes < 3 or _share_told(vocabulary, best) < _TELLING:
        return []
    alone = Fit.of(best.problem, best.problem.alone())
    offsets = offsets_on_offer(vocabulary, Drawn(alone, racing.random))
    if offsets is None:
        return []
    wording = replace(Wording.of(best.problem), offsets=offsets)
    for name in vocabulary.open:
        family = wording.families[name]
        if (term := offset_term(name)).column in offsets.names and family.is_plain:
            wording = wording.with_families({name: vocabulary.worded(name, family, [term])})
    problem = vocabulary.problem(wording)
    fit = Fit.of(problem, problem.first_hypothesis(best.order))
    # A split at a time, or the classes would make up for the errors in the offsets.
    while fit.n_classes < min(best.n_classes, _MOST_FRESH_CLASSES):
        grown = next(split_few(racing, fit), fit)
        if grown.n_classes <= fit.n_classes or not racing.better(grown, fit):
            break
        before = fit
        fit = relearn(vocabulary, racing, grown)
        if before.length - fit.length < (fit.length - best.length) / 2:
            break
    return [fit]


def _share_told(vocabulary: Vocabulary, fit: Fit) -> float:
    """How much of the doubt about a row's class goes once its individual is known."""
    assert isinstance(fit.problem.data, Shard)
    masses = np.add.reduceat(
        fit.problem.data.memberships(fit.hypothesis, True), vocabulary.sample.individual_edges[:-1]
    )
    within = entr(masses / masses.sum(1, keepdims=True)).sum(1) @ masses.sum(1) / masses.sum()
    return float(1 - within / (entr(masses.sum(0) / masses.sum()).sum() + 1e-9))


def relearn(vocabulary: Vocabulary, racing: Racing, fit: Fit) -> Fit:
    """Learn the offsets from the classes and the classes from the offsets, by turns."""
    for turn in range(_MOST_REFRESHES):
        layout = fit.problem.layout
        if fit.problem.offsets is None or not layout.offsets:
            break
        racing.record.check_time()
        old = fit.problem.offsets.only(list(layout.offsets))
        nits_with = partial(sequence_nits, layout, fit.hypothesis, vocabulary.sample.read(layout))
        start = old.values if turn else None
        offsets = learn(nits_with, old.names, old.edges, start, _NEWTON_STEPS).for_estimating()
        problem = vocabulary.problem(replace(Wording.of(fit.problem), offsets=offsets), fit.problem.population)
        before = fit
        relearnt = racing.race(problem, fit.hypothesis, most_passes=8)
        fit = relearnt if racing.note("offsets", relearnt, fit) else fit
        if fit.length > before.length - max(1, fit.class_cost / 4):
            break
    return fit
