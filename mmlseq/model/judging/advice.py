"""What a user should know of a new fit: a close runner-up, and whatever its classes plainly fail to explain."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mmlseq.base.display import counted, label
from mmlseq.engine.shard import Shard
from mmlseq.families import Categorical, Given, StudentT
from mmlseq.families.angles import wrapped
from mmlseq.families.inputs import own_values
from mmlseq.families.regression import has_link
from mmlseq.families.regression.rows import term_values
from mmlseq.model.state import State

_CLOSE = 3.0  # nits
_MOST_ROWS = 20_000
_MOST_ATTRIBUTES = 30
_MOST_CLASSES = 20  # the largest, whose rows are checked
# A correlation is reported only if it is this large, and this many standard errors from 0.
_AUTOCORRELATED = 0.2
_CORRELATED = 0.4
_SURE = 5.0
_FAR = 5.0  # sds, past which about one normal value in two million lies
_ANY_WORDS = "plain=False (--no-plain) lets the message add"


def runner_up(state: State, most: int) -> Iterator[str]:
    """A rival that has only added an empty class is no other answer, and nor is one past the cap of ``most``."""
    rivals = [rival for rival in state.rivals if rival.fitting and rival.abundances.min() * rival.fitting.n_rows > 2]
    gaps = {rival.n_classes: _total(rival) - _total(state) for rival in rivals if rival.n_classes <= most}
    if gaps and gaps[count := min(gaps, key=gaps.__getitem__)] < _CLOSE:
        found = f"{counted(count, 'class')} would take only {max(gaps[count], 0):.1f} nits more"
        yield f"the count is not certain: {found}; best_by_count (mmlseq counts) has the rivals"


def _total(state: State) -> float:
    assert state.fitting is not None
    return math.fsum(state.fitting.parts.values())


def failed_checks(state: State, shard: Shard, path: np.ndarray, plain: bool, ordered: bool) -> Iterator[str]:
    """``path`` has the classes of the shard's rows."""
    families: Any = state.layout.families
    names = [name for name, family in families.items() if has_link(family) and not isinstance(family, Categorical)]
    names = names[:_MOST_ATTRIBUTES]
    path = path[:_MOST_ROWS]
    if not names or len(path) < 2:
        return
    scores = np.array([_scores(state, shard, name, path) for name in names])
    present = np.maximum(np.count_nonzero(scores, axis=1), 1)
    bounded = np.clip(scores, -3, 3)
    bounded /= np.sqrt((bounded**2).sum(1, keepdims=True)) + 1e-300
    memory = (bounded[:, 1:] * bounded[:, :-1]) @ ~shard.restarts[1 : len(path)]
    at = int(np.abs(memory).argmax())
    if ordered and abs(memory[at]) > max(_AUTOCORRELATED, _SURE / math.sqrt(present[at])):
        remedy = f"{_ANY_WORDS} lags" if plain else "declare its family with more lags=, or add a covariate"
        yield f"the residuals of {label(names[at])} are still autocorrelated ({memory[at]:.2f} at lag 1); {remedy}"
    if not plain:  # the message has been offered the rest
        return
    apart = np.array([not families[name].factor for name in names])
    together = np.triu(bounded @ bounded.T, 1) * np.outer(apart, apart)
    first, second = np.unravel_index(np.abs(together).argmax(), together.shape)
    if abs(together[first, second]) > max(_CORRELATED, _SURE / math.sqrt(min(present[first], present[second]))):
        pair = f"{label(names[first])} and {label(names[second])}"
        yield f"{pair} are correlated within classes ({together[first, second]:.2f}); {_ANY_WORDS} slopes"
    normal = [_has_thin_tails(families[name]) and not state.layout.outlying_rows for name in names]
    far = np.count_nonzero(np.abs(scores) > _FAR, axis=1) * normal
    if far.max() > 2:
        values = f"{far.max()} values of {label(names[far.argmax()])}"
        yield f"{values} lie over {_FAR:g} sds from their classes; {_ANY_WORDS} outliers"


def _has_thin_tails(family: Any) -> bool:
    return not (family.on_logs or family.outliers or hasattr(family, "unit") or isinstance(family, StudentT))


def _scores(state: State, shard: Shard, name: Any, path: np.ndarray) -> np.ndarray:
    """What a regression on the attribute's terms leaves, in sds of each class. It is 0 where it would mislead."""
    attribute = state.layout.by_name[name]
    family: Any = state.layout.families[name]
    values = shard.values[attribute.index][: len(path)]
    own = own_values(values)
    variables = [family.lag_terms(1)[0].values(own)]
    circular = [attribute.scale.circular]
    if isinstance(values, Given):
        variables += term_values(attribute.family.shape, values.inputs)[0]
        circular += [term.form == "angle" for term in attribute.family.shape.terms]
    joined = np.array(variables)
    usable = np.isfinite(joined).all(0) & ((own != np.roll(own, 1)) | (not family.held))
    for lag in range(1, 1 + getattr(attribute.family, "class_lags", 0)):
        usable &= path == np.roll(path, lag)
    scores = np.zeros(len(path))
    for k in np.argsort(-state.abundances)[:_MOST_CLASSES]:
        rows = np.flatnonzero(usable & (path == k))
        if len(rows) > 4 * len(joined):
            scores[rows] = _residuals(joined[:, rows], np.array(circular))
    return scores


def _residuals(variables: np.ndarray, circular: np.ndarray) -> np.ndarray:
    if circular.any():
        angles = variables[circular]
        variables[circular] = wrapped(angles - np.angle(np.exp(1j * angles).sum(1, keepdims=True)))
    centred = variables - variables.mean(1, keepdims=True)
    centred /= np.abs(centred).max(1, keepdims=True) + 1e-300
    left = centred[0] - np.linalg.lstsq(centred[1:].T, centred[0])[0] @ centred[1:] if len(centred) > 1 else centred[0]
    sd = math.sqrt(left @ left / len(left))
    return left / sd if sd > 1e-9 and np.ptp(variables[0]) > 0 else 0 * left
