"""Long sequences are cut into pieces. A chain that remembers across many of them must give the uncut answers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mmlseq
from tests.oracles import Posterior, forward_backward
from tests.sharding import partitioned, shard_rows

N_ROWS = 60_000
STEP = 1e-5
# The classes are so alike that it takes about (sd / gap)² rows to tell them apart, and so to forget a wrong guess.
CHAINS = {
    "forgets within a piece": (0.4, 1e-3),
    "remembers across them all": (0.02, 1e-6),
}


class Case(NamedTuple):
    model: mmlseq.Model
    table: pd.DataFrame
    expected: Posterior


@pytest.fixture(scope="module", params=CHAINS)
def case(request):
    gap, leaving = CHAINS[request.param]
    transitions = [[1 - leaving, leaving], [2 * leaving, 1 - 2 * leaving]]
    parameters = {"x": {"mean": [0, gap], "sd": [1, 1]}}
    model = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian(STEP)}, parameters, transitions)
    means = gap * (np.arange(N_ROWS) // 23_000 % 2)
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(means).round(5)})
    densities = stats.norm.pdf(table[["x"]], [0, gap])
    return Case(model, table, forward_backward(densities, model.initial, model.transitions))


def assert_uncut_totals(case, rows):
    """The passes that only add up, which are those of a fit."""
    log_likelihood = case.expected.log_densities.sum()
    assert case.model.log_likelihood(rows) == pytest.approx(log_likelihood, abs=1e-6)
    unchanged = case.model.refit(rows, max_iter=0)
    assert unchanged.message_length.data == pytest.approx(-log_likelihood - N_ROWS * np.log(STEP), abs=1e-5)
    np.testing.assert_allclose(unchanged.abundances, case.expected.memberships.mean(0), atol=1e-8)


def test_rows_in_memory(case):
    model, table, expected = case
    np.testing.assert_allclose(model.memberships(table), expected.memberships, atol=1e-8)
    np.testing.assert_allclose(model.filter(table), expected.filtered, atol=1e-8)
    np.testing.assert_allclose(model.code_lengths(table), -expected.log_densities - np.log(STEP), atol=1e-8)


def test_totals_in_memory(case):
    assert_uncut_totals(case, case.table)


# Large shards are themselves cut into pieces. Small ones have short halos, from which to guess their messages.
@pytest.mark.parametrize("size", [20_000, 4_000])
def test_rows_in_shards(case, size):
    with shard_rows(size):
        memberships = case.model.memberships(partitioned(case.table, [25_000])).compute()
    np.testing.assert_allclose(memberships, case.expected.memberships, atol=1e-8)


@pytest.mark.parametrize("size", [20_000, 4_000])
def test_totals_in_shards(case, size):
    with shard_rows(size):
        assert_uncut_totals(case, partitioned(case.table, [25_000]))
