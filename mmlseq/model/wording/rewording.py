"""A change of wording, as a proposal of the search."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from mmlseq.engine.shard import Shard
from mmlseq.model.wording.attributes import attribute_leads
from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.driving import abundance_leads, driver_leads
from mmlseq.model.wording.exceptions import absorbing_leads, row_leads
from mmlseq.model.wording.factor import factor_hope, factor_leads
from mmlseq.model.wording.individuals import relearn
from mmlseq.model.wording.look import Look
from mmlseq.model.wording.signs import Signs
from mmlseq.model.wording.visits import visit_leads
from mmlseq.model.wording.vocabulary import Vocabulary
from mmlseq.model.wording.wording import Lead
from mmlseq.search.carrying import carried_over
from mmlseq.search.descent import Fit
from mmlseq.search.racing import Racing, has_many
from mmlseq.search.shrinking import prune

_GROWTH = 1.3  # of the class count, before the search looks at its wording again
_LEAST_GAIN = 1.0  # nits
_SHARE_OF_CLASS = 0.1  # and, among many classes, of what one costs to state
_MOST_ROUNDS = 8
_FURTHER_GAIN = 1.0  # nits for each row


class Prospect(NamedTuple):
    """A lead from a fit, and the length that it should reach."""

    expected: float
    origin: Fit
    lead: Lead


class Rewording:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._failed: dict[Hashable, int] = {}  # the class count at which each did
        self._settled_at = 0

    def __call__(self, racing: Racing, fit: Fit) -> Iterator[Fit]:
        if differ(fit.n_classes, self._settled_at):
            yield self.settle(racing, fit)

    def prospects(self, racing: Racing, fit: Fit, target: float) -> list[Prospect]:
        """Those that should beat the target, best first. If that is not the fit's own length, the fit must be plain."""
        racing.record.check_time()
        vocabulary = self.vocabulary
        look = Look(vocabulary, Drawn(fit, racing.random))
        # Classes that are then free to move gain more than they do as they stand, but only so much for each row.
        further = _FURTHER_GAIN * fit.problem.data.n_rows * (target < fit.length)
        if (
            target < fit.length
            and look.signs is not None
            and fit.length - _wide_hope(look, look.signs) - further > target
        ):
            return []
        leads = [*factor_leads(look), *visit_leads(vocabulary, look.drawn), *absorbing_leads(look)]
        leads += driver_leads(vocabulary, fit) + abundance_leads(fit) * (racing.settings.order is None)
        if target >= fit.length or fit.length - look.hope - min(look.hope, further) < target:
            by_attribute = attribute_leads(look, look.wording)
            leads += [*by_attribute, *row_leads(look, by_attribute)]
        leads = [lead for lead in leads if fit.n_classes - len(lead.spare) >= racing.settings.fewest or not lead.spare]
        unnamed = fit.length - fit.problem.structure_cost
        prospects = [Prospect(unnamed + vocabulary.cost(lead.wording) - lead.gain, fit, lead) for lead in leads]
        hopes = [each.expected - min(each.lead.gain, further) for each in prospects]
        hopeful = [each for each, hope in zip(prospects, hopes, strict=True) if hope < target]
        hopeful = [each for each in hopeful if each.lead.spare or each.lead.wording.key != look.wording.key]
        return sorted(hopeful, key=lambda prospect: prospect.expected)

    def settle(self, racing: Racing, fit: Fit) -> Fit:
        """Follow leads for as long as they shorten the message."""
        fit = relearn(self.vocabulary, racing, fit)
        for _ in range(_MOST_ROUNDS):
            before = fit
            margin = max(_LEAST_GAIN, _SHARE_OF_CLASS * fit.class_cost * has_many(fit))
            for expected, _, lead in self.prospects(racing, fit, fit.length):
                key = lead.wording.key if lead.kind in ("attributes", "drivers") else lead.kind
                if expected > fit.length - margin or not differ(fit.n_classes, self._failed.get(key, 0)):
                    continue
                reworded = self.follow(racing, fit, lead)
                if racing.better(reworded, fit):
                    fit = reworded
                    break
                self._failed[key] = fit.n_classes
            if fit is before:
                break
        self._settled_at = fit.n_classes
        return fit

    def follow(self, racing: Racing, fit: Fit, lead: Lead) -> Fit:
        """The same classes in other words, less any that are then not needed."""
        near_miss = fit.length + fit.class_cost
        reworded = self.carry(racing, fit, lead, near_miss, 40)
        return prune(racing, reworded) if reworded.length < near_miss else reworded

    def carry(self, racing: Racing, fit: Fit, lead: Lead, target: float, most_passes: int) -> Fit:
        problem = self.vocabulary.problem(lead.wording)
        assert isinstance(fit.problem.data, Shard)
        memberships = fit.problem.data.memberships(fit.hypothesis, averaged=True)
        start = carried_over(fit, problem, memberships, lead.spare, lead.independent)
        reworded = racing.race(problem, start, target, most_passes)
        racing.note("reword", reworded, fit)
        if reworded.length < target and not set(problem.layout.offsets) <= set(fit.problem.layout.offsets):
            return relearn(self.vocabulary, racing, reworded)
        return reworded


def _wide_hope(look: Look, signs: Signs) -> float:
    of_exceptions = sum(look.tail_hopes.values()) + sum(look.held_hopes.values())
    return signs.memory + max(signs.slopes, factor_hope(look)) + of_exceptions


def differ(count: int, other: int) -> bool:
    return max(count, other) >= _GROWTH * min(count, other)
