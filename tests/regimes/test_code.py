"""The regimes' code and recursions, against every path enumerated and against sending the rows one at a time."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import mmlseq
from mmlseq.kernels.regime_costs import FORGETTING, NEW_CLASS, NEW_SUCCESSOR, PRIOR_EXITS
from mmlseq.regimes import posterior
from mmlseq.regimes.chains import Chains, Code

CODE = Code(np.array([0.3, 0.6, 0.9]), 4.0)


def random_chains(random, n_regimes=3):
    regimes = np.arange(60) // 4 % n_regimes
    classes = (random.integers(2, size=60) + random.permutation(3)[regimes]) % 3
    return Chains.along(CODE, classes, np.arange(60) % 22 == 0, regimes)


def path_probability(chains, regimes, classes, firsts):
    probability = 1.0
    for row, (regime, new) in enumerate(zip(regimes, classes, strict=True)):
        before = -1 if firsts[row] else regimes[row - 1]
        old = classes[row - 1] if before == regime else -1
        probability *= chains.switch_probabilities[before, regime] * chains.step_probabilities[regime, old, new]
    return probability


@pytest.mark.parametrize("seed", range(4))
def test_the_class_path_costs_a_little_more_than_sending_it_row_by_row(seed):
    classes = np.random.default_rng(seed).choice(3, 400, p=[0.6, 0.3, 0.1])
    seen = np.zeros((4, 3))
    novelties = np.zeros(3)
    nits = 0.0
    for old, new in itertools.pairwise([3, *classes]):
        exits = seen[old].sum() - (seen[old, old] if old < 3 else 0)
        if old < 3:
            leaving = (exits + PRIOR_EXITS) / (seen[old].sum() + PRIOR_EXITS / (1 - CODE.stays[old]))
            nits -= math.log(1 - leaving if new == old else leaving)
        if new != old:
            fresh = NEW_SUCCESSOR * (novelties[new] + NEW_CLASS / 3) / (novelties.sum() + NEW_CLASS)
            nits -= math.log((seen[old, new] + fresh) / (exits + NEW_SUCCESSOR))
            novelties[new] += not seen[old, new]
        seen[old, new] += 1
    assert nits <= CODE.chain_nits(seen)[0] < 1.03 * nits


def test_slowness_is_the_likelihood_lost_to_the_best_chain_that_forgets():
    steps = np.array([[90.0, 30, 0], [29, 60, 1], [1, 0, 200], [1, 0, 0]])
    shares = steps.sum(0) / steps.sum()
    lost = 0.0
    for old, counts in enumerate(steps[:3]):
        n = counts.sum()
        floors = (CODE.rate + FORGETTING * (1 - counts[old] / n)) * shares
        total = {"type": "eq", "fun": lambda p: p.sum() - 1}
        best = minimize(lambda p, c=counts: -c @ np.log(p), shares, bounds=[(f, 1) for f in floors], constraints=total)
        lost += best.fun + sum(count * math.log(count / n) for count in counts if count)
    assert lost > 10
    assert CODE.chain_nits(steps)[1] == pytest.approx(lost, abs=1e-3)


def test_the_messages_for_all_paths_obey_krafts_inequality():
    firsts = np.arange(5) == 0
    cuttings = [
        z for z in itertools.product(range(5), repeat=5) if all(z[i] <= max((-1, *z[:i])) + 1 for i in range(5))
    ]
    code = Code(CODE.stays[:2], 4.0)
    paths = itertools.product(itertools.product(range(2), repeat=5), cuttings)
    total = sum(math.exp(-Chains.along(code, np.array(c), firsts, np.array(z)).length) for c, z in paths)
    assert 0.1 < total <= 1


@pytest.mark.parametrize("seed", range(6))
def test_decoding_finds_the_likeliest_of_all_paths(seed):
    random = np.random.default_rng(seed)
    chains = random_chains(random)
    assert chains.step_probabilities.sum(2) == pytest.approx(1)
    assert chains.switch_probabilities.sum(1) == pytest.approx(1)
    classes = random.integers(3, size=7)
    firsts = np.isin(np.arange(7), [0, 5])
    best = max(path_probability(chains, z, classes, firsts) for z in itertools.product(range(3), repeat=7))
    assert path_probability(chains, chains.likeliest(classes, firsts), classes, firsts) == pytest.approx(best)


def test_memberships_and_the_filter_sum_over_all_paths():
    random = np.random.default_rng(1)
    chains = random_chains(random, 2)
    densities = random.random((5, 3))
    restarts = np.isin(np.arange(6), [0, 3, 5])

    def enumerated(n_rows):
        sums = np.zeros((n_rows, 2))
        for pairs in itertools.product(np.ndindex(2, 3), repeat=n_rows):
            regimes, classes = np.transpose(pairs)
            weight = path_probability(chains, regimes, classes, restarts) * densities[range(n_rows), classes].prod()
            sums[range(n_rows), regimes] += weight
        return sums / sums.sum(1, keepdims=True)

    found = posterior.Posterior(chains, densities, restarts)
    assert found.memberships() == pytest.approx(enumerated(5))
    assert found.filtered()[:4] == pytest.approx(np.array([enumerated(n)[-1] for n in range(1, 5)]))


def test_working_in_stretches_changes_nothing(recording, monkeypatch):
    table, _, regimes = recording
    whole = regimes.memberships(table)
    monkeypatch.setattr(posterior, "_CELLS_AT_ONCE", 1)
    assert np.allclose(regimes.memberships(table), whole)


def test_the_data_cost_what_their_own_classes_densities_say(recording):
    table, _, regimes = recording
    classes = regimes.model.decode(table)
    nits = 0.0
    for name, parameters in regimes.model.parameters.items():
        sd = parameters["sd"][classes]
        nits -= (norm.logpdf(table[name], parameters["mean"][classes], sd) + math.log(0.01)).sum()
    assert regimes.message_length.data == pytest.approx(nits, abs=0.1)
    assert regimes.message_length.total > regimes.model.message_length.data
    assert regimes.message_length.total == pytest.approx(regimes.lengths[regimes.n_regimes], abs=3)


def test_the_data_cost_follows_earlier_rows_classes():
    family = mmlseq.Gaussian(0.001, lags=1, switching="level")
    stated = {"mean": [0, 9], "sd": [1, 1], "slope lag 1": [0.5, 0.5]}
    model = mmlseq.Model.from_parameters({"x": family}, {"x": stated}, [[0.9, 0.1], [0.1, 0.9]])
    table = model.sample(400, 0)
    deviations = table["x"] - 9 * model.decode(table)
    expected = -(norm.logpdf(deviations - 0.5 * deviations.shift())[1:] + math.log(0.001)).sum()
    assert 0 < mmlseq.fit_regimes(table, start=model).message_length.data - expected < 15  # the first row's nits
