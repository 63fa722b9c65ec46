"""The code that says which words a message uses.

Words come in kinds. For each kind the message says whether it uses any, then how many, and then which.
"""

import math

import numpy as np
from scipy.special import digamma, gammaln

from mmlseq.families.terms import Term

KINDS = range(13)
LAGS, SAME_ROW, ROW_BEFORE, COVARIATES, TAILS, OUTLIERS, HELD, FACTOR, OUTLYING_ROWS, DURATIONS = KINDS[:10]
OFFSETS, ON_TRANSITIONS, ON_STARTS = KINDS[10:]
BIT = math.log(2)
_ANY = 0.25  # the prior probability that a kind is used
_LEVEL = 1 / 3  # and that it is the level that switches, given lags


def subset_costs(offered: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Nits by kind, along the last axis. The prior probability of using m words goes as 1 / m."""
    count = np.maximum(used, 1)
    total = np.maximum(offered, count)
    harmonic = digamma(total + 1) + np.euler_gamma
    which = gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1)
    return np.where(used > 0, np.log(count * harmonic / _ANY) + which, -math.log1p(-_ANY) * (offered > 0))


def switching_cost(switching: str) -> float:
    return -math.log(_LEVEL if switching == "level" else 1 - _LEVEL)


def term_cost(term: Term, on_logs: bool) -> float:
    """A bit says whether its slope is shared. Another says whether a further lag follows, or an input is logged."""
    if term.form == "offset":  # which is always shared
        return 0.0
    return BIT * (1 + (term.column is None or (on_logs and term.form in ("linear", "log"))))
