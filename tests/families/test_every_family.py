"""What must hold of every family."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mmlseq
from mmlseq.engine.dynamics import Independent
from mmlseq.engine.tables import TableSource, adapted
from mmlseq.families import optional
from mmlseq.families.scale import Scale
from tests.families.cases import CASES, INITIAL, TRANSITIONS
from tests.oracles import enumerate_paths

CERTAIN = np.ones(2)


@pytest.fixture(params=CASES, ids=lambda case: case.label)
def case(request):
    return request.param


class Tallied:
    """A simulated table with its adapted family, and the statistics of its true classes."""

    def __init__(self, case, n_rows, missing=0.0):
        self.table, model = case.table(n_rows, missing=missing), case.model()
        source = TableSource.of(self.table)
        self.shard = source.load(adapted(source, model.attributes))
        self.attribute, self.hypothesis = self.shard.layout.attributes[0], model.state.hypothesis
        self.family, self.truth = self.attribute.family, self.hypothesis.parameters[0]
        self.memberships = np.eye(2)[self.table["class"]]
        self.statistics = self.tally(self.memberships)

    def tally(self, memberships):
        return self.shard.tally(self.hypothesis, memberships)[0, :, self.attribute.slots]

    def length(self, parameters):
        return self.family.misfit(parameters, self.statistics) + self.family.cost(parameters, self.statistics, CERTAIN)


def test_every_public_family_has_a_case():
    public = [getattr(mmlseq, name) for name in mmlseq.__all__ if name in mmlseq.families.__all__ and name != "Family"]
    # Student's t is always computed as a regression, and has its cases with those.
    assert {each for each in public if issubclass(each, mmlseq.Family)} <= {type(c.family) for c in CASES} | {
        mmlseq.StudentT
    }


@pytest.mark.parametrize("missing", [0, 0.3])
def test_the_kernel_agrees_with_enumeration_over_independent_densities(case, missing):
    table, lengths = case.table(14, seed=3, missing=missing), [8, 1, 5]
    expected = enumerate_paths(case.log_densities(table), INITIAL, TRANSITIONS, lengths)
    for model in (case.model(), case.model().refit(case.table(200), max_iter=0)):  # without and with its prior
        assert model.log_likelihood(table, lengths=lengths) == pytest.approx(expected.log_likelihood, abs=1e-7)
        assert_allclose(model.memberships(table, lengths=lengths), expected.memberships, atol=1e-8)
        assert_array_equal(model.decode(table, lengths=lengths), expected.best_path)


def test_transition_counts_agree_with_enumeration(case):
    table, model = case.table(10, seed=4, missing=0.2), case.model()
    family = model.attributes[case.name]
    source = TableSource.of(table, lengths=[7, 3])
    fine = replace(family, accuracy=1e-7) if hasattr(family, "accuracy") else family  # so that coding changes nothing
    sums = source.load(adapted(source, {case.name: fine})).sweep(model.state.hypothesis)
    expected = enumerate_paths(case.log_densities(table), INITIAL, TRANSITIONS, [7, 3])
    assert_allclose(sums.counts[0], expected.transition_counts, atol=1e-6)
    assert_allclose(sums.masses[0], expected.memberships.sum(0), atol=1e-6)


def test_code_lengths_make_a_nearly_complete_code(case):
    table = pd.DataFrame(itertools.product(case.grid, repeat=len(case.columns)), columns=case.columns)
    total = np.exp(-case.model().code_lengths(table, lengths=np.ones(len(table), int))).sum()
    assert 0.99 < total <= 1 + 1e-9


def test_missing_rows_cost_nothing_and_change_no_estimate(case):
    whole = Tallied(case, 200, missing=0.3)
    empty = whole.table[case.columns].isna().all(axis=1).to_numpy()
    assert empty.any()
    assert_allclose(case.model().code_lengths(whole.table)[empty], 0, atol=1e-9)
    assert_allclose(whole.tally(whole.memberships * ~empty[:, None]), whole.statistics, rtol=1e-9, atol=1e-9)


def test_pooled_statistics_are_those_of_the_union(case):
    whole = Tallied(case, 300)
    family, union = whole.family, whole.tally(np.ones((300, 2)))
    pooled = family.pool(whole.statistics, whole.statistics[::-1])
    assert_allclose(family.estimate(pooled), family.estimate(union), rtol=1e-6)
    assert_allclose(family.misfit(whole.truth, pooled), family.misfit(whole.truth, union), rtol=1e-9)


def test_misfit_is_the_length_of_the_rows_behind_the_statistics(case):
    whole = Tallied(case, 300, missing=0 if case.misfit_has_entropy else 0.2)
    first = replace(whole.hypothesis, dynamics=Independent(np.array([[1.0, 0]])))
    nits = whole.shard.averaged_constant - whole.shard.log_densities(first, averaged=True).sum()
    assert whole.family.misfit(whole.truth, whole.tally(np.ones((300, 2))))[0] == pytest.approx(nits, rel=1e-7)


def test_refitting_recovers_simulated_parameters(case):
    model = case.model().refit(case.table(12_000, missing=0.1), tol=0.05)
    for name, values in case.parameters.items():
        assert_allclose(model.parameters[case.name][name], values, rtol=0.12, atol=0.02)


@pytest.mark.parametrize("n_rows", [90, 3000])
def test_no_nearby_parameters_give_a_much_shorter_message(case, n_rows):
    whole = Tallied(case, n_rows)
    best = whole.family.estimate(whole.statistics)
    for direction in np.random.default_rng(0).standard_normal((60, *best.shape)):
        moved = best * np.exp(direction * 0.3 / np.sqrt(n_rows))
        moved = moved if Scale.of(whole.family).numeric else moved / moved.sum(1, keepdims=True)
        assert np.all(whole.length(moved) > whole.length(best) - 1.5 / np.sqrt(n_rows))


def test_a_parameter_costs_half_the_log_of_the_count(case):
    whole = Tallied(case, 2000)
    costs = [whole.family.cost(whole.truth, whole.tally(whole.memberships * n), CERTAIN) for n in (1, 100)]
    assert_allclose(
        costs[1] - costs[0],
        getattr(whole.family, "n_free_parameters", whole.family.n_parameters) * np.log(100) / 2,
        rtol=0.03,
    )


def test_empty_tiny_and_extrapolated_statistics_give_valid_parameters(case):
    whole = Tallied(case, 40, missing=0.2)
    lone = whole.tally(np.eye(40, 2))
    for statistics in (0 * lone, lone, whole.tally(whole.memberships * 1e-12), whole.statistics - 6 * lone):
        kept = [0, 2] if whole.family.has_centred else [0]  # the engine keeps these from going negative
        statistics[:, kept] = np.abs(statistics[:, kept])
        with np.errstate(all="raise", under="ignore"):
            parameters = whole.family.estimate(statistics)
            assert np.all(whole.family.cost(parameters, statistics, CERTAIN) >= 0)
            assert np.isfinite(whole.family.coefficients(parameters, averaged=True)).all()
        whole.family.stated(whole.family.named(parameters), tuple(case.columns))


def test_frozen_parameters_stay_and_are_not_paid_for(case):
    whole = Tallied(case, 3000)
    family, free = whole.family, np.full(whole.truth.shape, np.nan)
    estimate, full_cost = optional.estimate_given(family, whole.statistics, free, CERTAIN)
    assert_allclose(estimate, family.estimate(whole.statistics))
    assert_allclose(full_cost, family.cost(estimate, whole.statistics, CERTAIN))
    assert_allclose(optional.estimate_given(family, whole.statistics, whole.truth, CERTAIN)[1], 0)
    for places in family.named(np.arange(family.n_parameters)[None]).values():
        fixed, places = free.copy(), np.unique(places)
        fixed[:, places] = whole.truth[:, places]
        try:
            parameters, cost = optional.estimate_given(family, whole.statistics, fixed, CERTAIN)
        except mmlseq.InputError:
            assert not hasattr(family, "estimate_given")
            continue
        assert_array_equal(parameters[:, places], whole.truth[:, places])
        assert np.all((cost >= 0) & (cost < full_cost - 1))
        assert np.all(family.misfit(parameters, whole.statistics) < family.misfit(whole.truth, whole.statistics) + 0.1)


def test_the_search_finds_both_classes_and_the_model_survives_saving(case, tmp_path):
    table = case.table(500, missing=0.05)
    model = mmlseq.fit(table, {case.name: case.family})
    assert model.n_classes == 2
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)
    model.save(tmp_path / "model.json")
    loaded = mmlseq.load(tmp_path / "model.json")
    assert loaded.attributes == model.attributes
    assert_allclose(loaded.code_lengths(table), model.code_lengths(table))
    assert repr(loaded.summary()) == repr(model.summary())


def test_samples_and_marginals_agree(case):
    whole, random = Tallied(case, 3000), np.random.default_rng(1)
    marginals, classes = whole.family.marginals(whole.truth), whole.table["class"].to_numpy()
    assert len(marginals) == len(case.columns) * Scale.of(whole.family).numeric
    for column, marginal in zip(case.columns, marginals, strict=False):
        x, step = whole.table[column].to_numpy(float)[:, None], 1 if Scale.of(whole.family).discrete else 1e-6
        below, upto = marginal.cdf(x - step), marginal.cdf(x)
        uniform = random.uniform(below, np.maximum(upto, below))[np.arange(len(x)), classes]
        assert stats.kstest(uniform, "uniform").pvalue > 1e-3
        quartiles = marginal.ppf(np.array([[0.5], [0.75]]))
        assert np.all(marginal.cdf(quartiles) >= np.array([[0.5], [0.75]]) - 1e-6)
        rise = (marginal.cdf(quartiles) - marginal.cdf(quartiles - step)) / step
        assert_allclose((marginal.pmf if Scale.of(whole.family).discrete else marginal.pdf)(quartiles), rise, rtol=1e-3)
        if not Scale.of(whole.family).circular:
            assert_allclose(marginal.mean(), [x[classes == k].mean() for k in range(2)], rtol=0.1)
