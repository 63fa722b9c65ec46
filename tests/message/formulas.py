"""The lengths of docs/method.md and docs/families.md, written afresh. Nothing here comes from the package."""

import math

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp, xlogy

ROUNDING = (1 + math.log(math.pi / 6)) / 2
LATTICE = {1: 1 / 12, 2: 5 / (36 * math.sqrt(3)), 3: 19 / (192 * 2 ** (1 / 3))}

PSEUDOCOUNTS = dict(zip(3.0 ** np.arange(-5, 4), np.array([1, 1, 2, 4, 8, 8, 4, 2, 2]) / 32, strict=True))
STICKINESSES = dict(zip([1 / 16, 1, 4, 16, 64, 256], np.array([1, 6, 3, 3, 2, 1]) / 16, strict=True))
SHARE_PSEUDOCOUNTS = dict(zip([1 / 8, 1, 8, 64, 512], np.array([3, 8, 3, 1, 1]) / 16, strict=True))


def block(prior, fisher, dimension):
    """Wallace and Freeman's cost of some parameters, from their prior density and Fisher determinant."""
    return math.log1p(fisher * LATTICE[dimension] ** dimension / prior**2) / 2 + dimension / 2


def information(log_density, parameters, points, weight):
    """One row's Fisher matrix: the covariance of numerical scores, summed over points that each stand for a weight."""
    parameters = np.array(parameters, float)
    steps = 1e-5 * np.eye(len(parameters))
    scores = [(log_density(points, *(parameters + h)) - log_density(points, *(parameters - h))) / 2e-5 for h in steps]
    probabilities = np.exp(log_density(points, *parameters)) * weight
    assert abs(probabilities.sum() - 1) < 1e-4
    return np.array(scores) * probabilities @ np.transpose(scores)


def log_evidence(counts, pseudocounts):
    """The Dirichlet-multinomial probability of events in a given order. Rows are independent."""
    weights = pseudocounts.sum(-1)
    cells = gammaln(counts + pseudocounts) - gammaln(pseudocounts)
    return cells.sum() + (gammaln(weights) - gammaln(weights + counts.sum(-1))).sum()


def rounding(counts):
    totals = counts.sum(-1)
    return ROUNDING * ((counts / (counts + 1)).sum() - (totals / (totals + 1)).sum())


def shares_of(memberships):
    return (memberships**2).sum(0) / memberships.sum(0)


def transition_evidence(counts):
    terms = [
        math.log(weight * sticky_weight) + log_evidence(counts, pseudocount * np.where(np.eye(len(counts)), sticky, 1))
        for pseudocount, weight in PSEUDOCOUNTS.items()
        for sticky, sticky_weight in STICKINESSES.items()
    ]
    return logsumexp(terms)


def share_evidence(counts):
    terms = [log_evidence(counts, np.full(len(counts), pseudocount)) for pseudocount in SHARE_PSEUDOCOUNTS]
    return logsumexp(terms, b=list(SHARE_PSEUDOCOUNTS.values()))


def transition_cost(counts, probabilities, shares):
    entered = counts @ shares / counts.sum(1)
    informative = counts * (shares * entered)[:, None]
    return -transition_evidence(informative) + xlogy(informative, probabilities).sum() + rounding(informative)


def share_cost(counts, probabilities, shares):
    """Of abundances, or of start probabilities."""
    informative = counts * np.average(shares, weights=counts)
    return -share_evidence(informative) + xlogy(informative, probabilities).sum() + rounding(informative)


def symbol_cost(counts, probabilities, share, pseudocount=1.0):
    """Of one class's probabilities. Overlap takes half the log of what each free one loses in information."""
    lost = np.log((counts + 1) / (share * counts + 1)).sum() - math.log((counts.sum() + 1) / (share * counts.sum() + 1))
    evidence = log_evidence(counts, np.full(len(counts), pseudocount))
    return -evidence + xlogy(counts, probabilities).sum() + rounding(counts) - lost / 2


def flag_cost(significant):
    """Of (classes, attributes) flags, sent one attribute after another."""
    n_classes = len(significant)
    pseudocounts = {"none": 0.5, "all": 1.0, "some": 0.5}
    nits = 0.0
    for n_own in significant.sum(0):
        kind = {0: "none", n_classes: "all"}.get(n_own, "some")
        nits -= math.log(pseudocounts[kind] / sum(pseudocounts.values()))
        pseudocounts[kind] += 1
        if kind == "some":
            nits += math.log((n_classes - 1) * math.comb(n_classes, n_own))
    return nits


def spread_prior(log_spread):
    """The density of ln(sd / range)."""
    cauchy = stats.cauchy(math.log(0.1))
    return cauchy.pdf(log_spread) / cauchy.cdf(0)


def kappa_prior(kappa, scale=1):
    return kappa / scale / (1 + (kappa / scale) ** 2) ** 1.5 / scale
