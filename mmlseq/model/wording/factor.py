"""Leads that bring in the hidden factor, or give it up."""

from typing import NamedTuple

import numpy as np

from mmlseq.families import Categorical, StudentT
from mmlseq.families.dependent import FACTOR_LABEL
from mmlseq.model.wording.attributes import attribute_leads, changed
from mmlseq.model.wording.look import Look
from mmlseq.model.wording.wording import Lead

_FEWEST_ATTRIBUTES = 3
_ROUNDS = 15
_MOST_LOADING = 0.995
_CLOSE = 0.7  # both estimates are rough, so slopes and the factor each get a race if they are this near the other


class _Component(NamedTuple):
    gain: float  # nits, less the loadings' cost
    by_variable: np.ndarray  # a rough share of that for each


def factor_leads(look: Look) -> list[Lead]:
    vocabulary = look.vocabulary
    families = look.wording.families
    if not vocabulary.rich or len(vocabulary.open) < _FEWEST_ATTRIBUTES:
        return []
    if any(getattr(family, "factor", False) for family in vocabulary.stated.values()):
        return []
    components = _components(look)
    loaded = [name for name in vocabulary.open if families[name].factor]
    present = components[families[loaded[0]].shares(FACTOR_LABEL)].gain if loaded else look.same_row_gain
    without = look.wording.with_families({name: changed(look, name, families[name], factor=False) for name in loaded})
    leads = []
    for shared, component in components.items():
        pairs = zip(look.scores[0], component.by_variable, strict=True)
        names = list(dict.fromkeys(name for name, gain in pairs if gain > 0))
        has_slopes = any(term.lag == 0 for name in names for term in families[name].terms or ())
        if len(names) >= _FEWEST_ATTRIBUTES and component.gain > _CLOSE * max(present, 0):
            wording = without.with_families({name: _with_factor(look, name, shared) for name in names})
            gain = _hopeful(look, component.gain) - present * bool(loaded or has_slopes)
            leads.append(Lead("shared factor" if shared else "factor", wording, gain))
    if loaded and look.same_row_gain > _CLOSE * present:
        lead = next(iter(attribute_leads(look, without)), Lead("", without, 0.0))
        leads.append(Lead("no factor", lead.wording, lead.gain - _CLOSE * present))
    return leads


def factor_hope(look: Look) -> float:
    return max(_hopeful(look, component.gain) for component in _components(look).values())


def _hopeful(look: Look, gain: float) -> float:
    """Symbols and angles are not normal, so a factor may do more for them than their correlations show."""
    return gain + min(gain * (1 / _CLOSE - 1), len(look.drawn.rows) / 2)


def _with_factor(look: Look, name: object, shared: bool) -> object:
    family = look.wording.families[name]
    if isinstance(family, Categorical) and not family.terms:
        family = family.plain()
    if isinstance(family, StudentT) and look.vocabulary.offers_tails(name):
        normal = next(iter(look.vocabulary.options[name]))
        family = look.vocabulary.worded(name, normal, family.terms or (), switching=family.switching)
    return changed(look, name, family, factor=True, shared=shared)


def _components(look: Look) -> dict[bool, _Component]:
    """By whether the classes share it."""
    scores = look.scores[1]
    own = [_first_component(part) for part in np.split(scores, look.drawn.firsts[1:], axis=1)]
    apart = _Component(sum(each.gain for each in own), np.sum([each.by_variable for each in own], axis=0))
    return (
        {False: apart, True: _first_component(scores)} if len(own) > 1 else {False: apart, True: apart._replace(gain=0)}
    )


def _first_component(scores: np.ndarray) -> _Component:
    """The normal factor that best explains the correlations of (variables, rows) standard scores."""
    n = scores.shape[1]
    variances = (scores * scores).mean(1)
    loadings = scores @ scores[np.abs(scores @ scores.sum(0) - variances * n).argmax()] / n / 2
    for _ in range(_ROUNDS):
        weights = loadings / (1 - loadings**2)
        others = weights @ loadings - weights * loadings
        pull = scores @ (weights @ scores) / n - variances * weights
        loadings = np.clip((loadings + pull / (others + 1e-3)) / 2, -_MOST_LOADING, _MOST_LOADING)
    signals = loadings**2 / (1 - loadings**2)
    known = (signals.sum() - signals) / (1 + signals.sum() - signals)  # of the factor, from the other variables
    costs = 0.5 * np.log1p(n * known * (1 + signals) / 2) + 0.5
    rows = max(n - 2, 0) / 2
    gain = rows * (np.log1p(signals).sum() - np.log1p(signals.sum()))
    return _Component(gain - costs.sum(), -rows * np.log1p(-(loadings**2) * known) - costs)
