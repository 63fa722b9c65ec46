"""Visits whose lengths need not be geometric."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import binom

from mmlseq.base.coding import TINY, multistate_cost
from mmlseq.base.errors import InputError, require_count
from mmlseq.engine.constraints import FixedChain
from mmlseq.engine.dynamics.dynamics import HiddenChain, unestimated
from mmlseq.engine.dynamics.markov import Markov
from mmlseq.engine.sums import Sums

MOST_STAGES = 32
_FIRST_SHAPE = (0.7, 0.3, 0.6)
_MOST_ADVANCE = 0.99  # so that no length is impossible
# Each is the chance of the first of two events that `by_class` counts.
_EXTRA, _BRIEF, _BRIEF_END = range(3)


class _Visits(NamedTuple):
    """Arrays of (models, classes), made to agree with each class's mean visit."""

    extra: np.ndarray  # the chance of each stage but the last being part of a visit
    brief: np.ndarray  # that of a visit being brief
    brief_end: np.ndarray  # that of a brief visit ending at each row
    advance: np.ndarray  # that of any other stage ending at each row


@dataclass(frozen=True, eq=False)
class Durations(Markov):
    """A visit runs through from one to ``stages`` hidden stages, each of geometric length.

    Their number is binomial, so lengths range from geometric through negative binomial to nearly Poisson or fixed.
    With ``brief``, some visits are instead one stage with a length of its own, so lengths may also vary more than
    geometric ones. ``transitions`` keeps its meaning, and so gives each class's mean visit.
    """

    shapes: np.ndarray = field(default_factory=unestimated)  # (models, classes, 3)
    stages: int = 4
    brief: bool = False

    def __post_init__(self) -> None:
        require_count(self.stages, "stages")
        if self.stages > MOST_STAGES:
            raise InputError(f"a visit has at most {MOST_STAGES} stages, not {self.stages}")

    @property
    def n_stages(self) -> int:
        return self.stages + self.brief

    @property
    def _in_use(self) -> np.ndarray:
        return np.array([self.stages > 1, self.brief, self.brief])

    @property
    def n_further_parameters(self) -> int:
        return self.initial.shape[1] * int(self._in_use.sum())

    def estimated(self, sums: Sums, fixed: FixedChain, keep: bool = False) -> tuple[Self, dict[str, np.ndarray]]:
        chain, parts = super().estimated(sums, fixed, keep)
        if sums.visits is None:  # the classes are new, and their visits have not been counted
            return replace(chain, shapes=unestimated()).with_chain(chain.initial, chain.transitions), parts
        events = np.maximum(sums.visits, 0).reshape(*sums.masses.shape, 3, 2)
        chances = (events + 0.5) / (events.sum(-1, keepdims=True) + 1)
        chain = chain if keep else replace(chain, shapes=chances[..., 0])
        nits = multistate_cost(events, np.ones(2), chances, sums.certainties[..., None]) @ self._in_use
        # Lengths that vary less than geometric ones warrant a finer statement of their mean.
        finer = np.log((Markov.visit_sds(chain._ending()) + 0.3) / (chain.visit_sds() + 0.3))
        return chain, parts | {"durations": (nits + np.maximum(finer, 0)).sum(1)}

    def _ending(self) -> Self:
        """With no class that is never left, whose visits would have no length."""
        return replace(self, transitions=self.transitions * (1 - 1e-12))

    def _means(self) -> np.ndarray:
        return 1 / (1 - self._ending().transitions.diagonal(0, 1, 2))

    def _visits(self) -> _Visits:
        mean = self._means()
        brief = self.shapes[..., _BRIEF] * self.brief
        brief_mean = np.minimum(1 / self.shapes[..., _BRIEF_END], mean)
        other_mean = (mean - brief * brief_mean) / (1 - brief)
        extra = np.clip(_MOST_ADVANCE * (other_mean - 1) / max(self.stages - 1, 1), 0, self.shapes[..., _EXTRA])
        return _Visits(extra, brief, 1 / brief_mean, np.minimum((1 + (self.stages - 1) * extra) / other_mean, 1))

    def hidden_chain(self) -> HiddenChain:
        """A class's states are its stages, by how many are still to come, and then the brief one."""
        visits = self._visits()
        n_models, n = self.initial.shape
        to_come = np.arange(self.stages)
        extra = visits.extra[..., None]
        counts = binom(self.stages - 1, to_come) * extra**to_come * (1 - extra) ** to_come[::-1]
        entering = np.concatenate([counts * (1 - visits.brief[..., None]), visits.brief[..., None]], axis=-1)
        ending = np.stack([*[visits.advance] * self.stages, visits.brief_end], axis=-1)
        reached = entering.copy()
        reached[..., :-1] = entering[..., -2::-1].cumsum(-1)[..., ::-1]
        size = self.n_stages
        entering, ending, reached = (each[..., :size] for each in (entering, ending, reached))
        onward = self.transitions * (1 - np.eye(n))
        onward = onward + np.eye(n) * (onward.sum(2, keepdims=True) == 0)
        onward /= onward.sum(2, keepdims=True)
        leaving = ending * (np.arange(size) % self.stages == 0)
        steps = np.einsum("mks,mkj,mjt->mksjt", leaving, onward, entering)
        within = (1 - ending)[..., None] * np.eye(size) + (ending - leaving)[..., None] * np.eye(size, k=-1)
        steps += np.einsum("mkst,kj->mksjt", within, np.eye(n))
        rows = reached / ending  # a sequence begins at any point of a visit
        initial = self.initial[..., None] * rows / rows.sum(-1, keepdims=True)
        return HiddenChain(initial.reshape(n_models, -1), steps.reshape(n_models, n * size, n * size))

    def by_class(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_models, n = self.initial.shape
        by_stage = counts.reshape(n_models, n, self.n_stages, n, self.n_stages)
        entries = np.einsum("mksjt,kj->mjt", by_stage, 1 - np.eye(n))
        staged = entries[..., : self.stages]
        extra = staged @ np.linspace(0, 1, self.stages)
        last_stays = np.einsum("mkk->mk", by_stage[:, :, -1, :, -1])
        last_ends = by_stage[:, :, -1].sum((2, 3)) - last_stays
        events = [extra, staged.sum(-1) - extra, entries[..., -1], staged.sum(-1), last_ends, last_stays]
        return by_stage.sum((2, 4)), np.stack(events, axis=-1)

    def visit_sds(self) -> np.ndarray:
        extra, brief, brief_end, advance = self._visits()
        n = 1 + (self.stages - 1) * extra
        variance = (n * (1 - advance) + (self.stages - 1) * extra * (1 - extra)) / advance**2
        between = brief * (1 - brief) * (n / advance - 1 / brief_end) ** 2
        return np.sqrt((1 - brief) * variance + brief * (1 - brief_end) / brief_end**2 + between + TINY)

    def named(self, classes: Sequence[Hashable]) -> dict[str, np.ndarray]:
        return {"visit sd": self.visit_sds()[0]}

    def with_chain(self, initial: np.ndarray, transitions: np.ndarray) -> Self:
        """A visit starts with no more stages than half its rows, since EM cannot leave stages that last just one."""
        chain = super().with_chain(initial, transitions)
        means = chain._means()
        if self.shapes.shape[:2] == initial.shape and self.transitions.shape == transitions.shape:
            shapes = self.shapes.copy()
            shapes[..., _EXTRA] *= np.minimum(means / self._means(), 1)
        else:
            shapes = np.tile(_FIRST_SHAPE, (*initial.shape, 1))
            shapes[..., _EXTRA] = np.clip((means / 2 - 1) / max(self.stages - 1, 1), 0.02, shapes[..., _EXTRA])
        return replace(chain, shapes=shapes)
