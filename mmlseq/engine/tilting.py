"""The arrays in which a pass gathers what it learns of the tilts, and their sums by class."""

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.states import States
from mmlseq.engine.tilts import ByCell, cell_sums
from mmlseq.kernels.tilts import Tilting

_NO_CELLS = np.empty((0, 0, 0, 0))
NO_TILTING = Tilting(_NO_CELLS, np.empty((0, 0, 0)), _NO_CELLS, _NO_CELLS)


def tiltings(states: States, n_jobs: int) -> tuple[Tilting, Tilting]:
    """For the transitions and for the starts."""
    if states.tilts is None:
        return NO_TILTING, NO_TILTING
    steps = _empty(states.tilts.transitions, n_jobs) if states.steps_vary else NO_TILTING
    return steps, _empty(states.tilts.starts, n_jobs) if states.tilts.starts.size else NO_TILTING


def _empty(slopes: np.ndarray, n_jobs: int) -> Tilting:
    cells = n_jobs, *slopes.shape[1:3]
    width = slopes.shape[3]
    return Tilting(slopes, np.zeros(cells), np.zeros((*cells, width)), np.zeros((*cells, width * (width + 1) // 2)))


def sums_by_class(hypotheses: Hypotheses, steps: Tilting, starts: Tilting) -> ByCell | None:
    if hypotheses.tilts is None:
        return None
    dynamics = hypotheses.dynamics
    return ByCell(
        _by_class(steps, dynamics.matrix(), hypotheses.tilts.transitions),
        _by_class(starts, dynamics.initial[:, None], hypotheses.tilts.starts),
    )


def _by_class(tilting: Tilting, chances: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    n_models, n_left, n, width = tilts.shape
    if not len(tilting.slopes):
        return np.zeros((n_models, n_left, n, (2 + 2 * width + width * (width + 1) // 2) * (width > 0)))
    per_class = tilting.events.shape[2] // n
    axes = n_models, -1, n_left, tilting.events.shape[1] // n_left, n, per_class
    sums = [array.reshape(axes + array.shape[3:]).sum((1, 3, 5)) for array in tilting[1:]]
    return cell_sums(chances, tilts, *sums)


def tally_rows(
    tilting: Tilting, place: int, terms: np.ndarray, seen: np.ndarray, chances: np.ndarray, staying: np.ndarray | float
) -> None:
    """What the fast kernel adds, from the (rows, left, entered) posterior and prior probabilities of some rows."""
    terms = np.column_stack([np.ones(len(terms)), terms])
    firsts, seconds = np.tril_indices(terms.shape[1])
    expected = seen.sum(2, keepdims=True) * chances
    weights = expected * (2 - 2 * chances - staying)
    tilting.events[place] += seen.sum(0)
    tilting.scores[place] += np.einsum("rij,rt->ijt", seen - expected, terms)
    tilting.information[place] += np.einsum("rij,rt->ijt", weights, terms[:, firsts] * terms[:, seconds])
