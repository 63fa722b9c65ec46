"""The search among hypotheses of one order: try each proposal in turn, until none shortens the message."""

from collections.abc import Iterator
from itertools import islice

from mmlseq.search.descent import Fit
from mmlseq.search.leaps import ring, shatter, unfold
from mmlseq.search.racing import Proposal, Racing
from mmlseq.search.shrinking import prune
from mmlseq.search.splitting import split_few, split_many

# Those that most often succeed come first. Each knows when it applies.
PROPOSALS: tuple[Proposal, ...] = (split_few, split_many, shatter, unfold, ring)


def climb(racing: Racing, fit: Fit, patient: bool = True) -> Fit:
    """After each gain the list starts again. If not ``patient``, only the first attempt of each round is made."""
    best = prune(racing, fit)
    while True:
        before = best
        for attempt in islice(_attempts(racing, before), None if patient else 1):
            best = min(best, attempt, key=racing.record.rank)
            if racing.better(best, before, racing.worthwhile_gain(best)):
                break
        else:
            return best


def _attempts(racing: Racing, fit: Fit) -> Iterator[Fit]:
    for proposal in (*racing.settings.proposals, *PROPOSALS):
        yield from proposal(racing, fit)
