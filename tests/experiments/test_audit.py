import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multinomial

import mmlseq
from experiments.audit.channel import Channel, Reader, Writer
from experiments.audit.families import CASES, fitted_case
from experiments.audit.figure import MIXED, mixed_table
from experiments.audit.grids import multistate
from experiments.audit.known import Known
from experiments.audit.message import Audit, audit, decode


@pytest.fixture(scope="module")
def mixed():
    table = mixed_table(300)
    return mmlseq.fit(table, MIXED, sequence="run"), table


def assert_as_claimed(model, table):
    result = audit(model, table)
    assert abs(len(result.contents) * math.log(256) - model.message_length.total) <= result.tolerance
    assert result.faults == []
    return result


def test_mixed_attributes_come_back_from_a_file_of_the_claimed_length(mixed, tmp_path):
    model, table = mixed
    assert model.n_classes > 1 and not model.significant.all(axis=None)
    result = assert_as_claimed(model, table)
    (tmp_path / "message").write_bytes(result.contents)
    # The receiver's knowledge comes from a table that holds none of the values.
    blank = table.notna().replace({True: 0, False: np.nan}).assign(run=table["run"])
    received = decode((tmp_path / "message").read_bytes(), Known.of(model, blank))
    pd.testing.assert_frame_equal(received[list(MIXED)], table[list(MIXED)], check_dtype=False, check_exact=True)
    assert result.parts["file"].sum() == pytest.approx(len(result.contents) * math.log(256))
    assert -1 < result.parts["file"]["range coder"] < 8 * math.log(256)


@pytest.mark.parametrize(
    ("part", "share", "fault"),
    [("parameters", 0.6, "Class parameters"), ("transitions", 0, "Dynamics"), ("data", 0.995, "Data")],
)
def test_an_undercharged_part_is_caught_however_small_the_file(mixed, part, share, fault):
    model, table = mixed
    parts = model.state.fitting.parts
    fitting = replace(model.state.fitting, parts=parts | {part: share * parts[part]})
    assert audit(mmlseq.Model(replace(model.state, fitting=fitting)), table).faults == [fault]


def test_many_transitions_cost_what_they_claim():
    # A small matrix costs so little that a fifth of it is lost in the luck of rounding.
    random = np.random.default_rng(0)
    parameters = {"x": {"mean": 3 * np.arange(10), "sd": np.ones(10)}}
    truth = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian(0.1)}, parameters, random.dirichlet(np.ones(10), 10))
    table = truth.sample(2000, seed=0).round(1)
    claimed, found = assert_as_claimed(truth.refit(table), table).groups.loc["Dynamics"]
    assert found == pytest.approx(claimed, rel=0.1)


def test_a_claim_far_above_the_file_s_length_is_caught():
    parts = pd.DataFrame({"claimed": [300.0], "file": [111.0]}, ["data"])
    assert Audit(bytes(20), parts).faults == ["Whole file"]


def test_another_table_than_the_fitted_one_is_refused(mixed):
    model, table = mixed
    with pytest.raises(ValueError, match="was fitted to"):
        audit(model, table.assign(run=0))


@pytest.mark.parametrize("settings", [{"order": 0}, {"n_classes": 1}])
def test_other_structures_with_interleaved_sequences(settings):
    table = mixed_table(120, seed=1).sample(frac=1, random_state=0)
    assert_as_claimed(mmlseq.fit(table, MIXED, sequence="run", **settings), table)


def test_correlated_angles_with_either_one_missing():
    table = mmlseq.example_proteins()[:300].assign(psi=lambda rows: (rows["psi"] % 360).round(1))
    table.loc[::17, "phi"] = table.loc[::13, "psi"] = np.nan
    attributes = {("phi", "psi"): mmlseq.BivariateVonMises("degrees", 0.1)}
    result = assert_as_claimed(mmlseq.fit(table, attributes, sequence="segment", n_classes=3, order=1), table)
    assert result.parts["file"]["data"] == pytest.approx(result.parts["claimed"]["data"], abs=4)


@pytest.mark.parametrize(
    "name",
    ["LogNormal", "LogNormal with zeros", "Gamma with zeros", "NegativeBinomial", "MultivariateGaussian, 2 columns"],
)
def test_each_family_costs_what_it_claims(name):
    model, table = fitted_case(CASES[name], 60, seed=0)
    result = assert_as_claimed(model, table)
    claimed, found = result.parameter_nits
    assert model.n_classes > 1
    assert found == pytest.approx(claimed, abs=5)
    assert result.parts["file"]["data"] == pytest.approx(result.parts["claimed"]["data"], abs=1)


def test_many_closely_correlated_columns_cost_what_they_claim():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 7)).cumsum(1)[:, 1:]).round(2)
    model = mmlseq.fit(table, {tuple(table): mmlseq.MultivariateGaussian(0.01)}, n_classes=1)
    claimed, found = assert_as_claimed(model, table).parameter_nits
    assert found == pytest.approx(claimed, rel=0.1)


def test_a_group_with_few_more_rows_than_columns_is_not_undercharged():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(18, 14))).round(2)
    model = mmlseq.fit(table, {tuple(table): mmlseq.MultivariateGaussian(0.01)}, n_classes=1)
    claimed, found = assert_as_claimed(model, table).parameter_nits
    assert found < 1.2 * claimed


def test_values_finer_than_their_accuracy_are_refused():
    table = pd.DataFrame({"x": [0.0, 0.5, 1.25, 2.0]})
    with pytest.raises(ValueError, match="cannot express"):
        audit(mmlseq.fit(table, {"x": mmlseq.Gaussian(0.5)}), table)


def test_a_multiset_costs_its_multinomial_probability():
    weights = np.array([0.5, 0.1, 0.15, 0.25])
    for values in itertools.combinations_with_replacement(range(4), 4):
        meter = Channel()
        assert meter.multiset(weights, 4, values[::-1]) == list(values)
        assert meter.nits[""] == pytest.approx(-multinomial.logpmf(np.bincount(values, minlength=4), 4, weights))


@given(st.lists(st.integers(0, 3000), min_size=2, max_size=6), st.sampled_from([0.01, 1, 30]))
def test_stated_probabilities_are_received_exactly(counts, pseudocount):
    prior, writer = np.full(len(counts), pseudocount), Writer()
    stated = writer.describe(multistate(prior, sum(counts), np.array(counts)))
    assert np.array_equal(Reader(writer.contents()).describe(multistate(prior, sum(counts), None)), stated)
    assert stated.sum() == pytest.approx(1) and stated.min() > 0
