"""Every way of running a chain whose steps and starts depend on covariates, against paths enumerated one by one."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm

import mmlseq
from mmlseq.engine.dynamics import Durations
from mmlseq.engine.exact import exact_pass
from mmlseq.engine.passes import Pass
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import TableSource
from mmlseq.engine.tilts import ByCell, CellSums
from mmlseq.kernels.sweep import STATISTICS

RANDOM = np.random.default_rng(0)
MEANS = np.array([0.0, 1.0, 2.5])
MATRIX = np.array([[0.7, 0.2, 0.1], [0.0, 0.6, 0.4], [0.3, 0.3, 0.4]])
INITIAL = np.array([0.5, 0.3, 0.2])
HEAT, DAY, NIGHT, COSINE, SINE = RANDOM.normal(size=(5, 3, 3))
AGE = np.array([0.0, 1.0, -0.7])
LENGTHS = [5, 1, 4]


def stated(order=1):
    given = {"heat": HEAT, "light": {"day": DAY, "night": NIGHT}, mmlseq.Cycle("hour", 24): [COSINE, SINE]}
    return mmlseq.Model.from_parameters(
        {"x": mmlseq.Gaussian(accuracy=0.01)},
        {"x": {"mean": MEANS, "sd": np.ones(3)}},
        MATRIX if order else None,
        INITIAL,
        transitions_given=given if order else None,
        starts_given={"age": AGE},
    )


def rows(count, seed=1):
    random = np.random.default_rng(seed)
    numbers = {name: random.normal(size=count) for name in ("x", "heat", "age")}
    return pd.DataFrame(numbers | {"light": random.choice(["day", "night"], count), "hour": np.arange(count) % 24})


def step_into(row):
    turn = 2 * np.pi * row.hour / 24
    logits = row.heat * HEAT + (DAY if row.light == "day" else NIGHT) + np.cos(turn) * COSINE + np.sin(turn) * SINE
    weights = MATRIX * np.exp(logits)
    return weights / weights.sum(1, keepdims=True)


def start_at(row):
    return softmax(np.log(INITIAL) + row.age * AGE)


def enumerated(table):
    """One sequence's paths, their posterior probabilities, and its log-likelihood."""
    paths = np.array(list(itertools.product(range(3), repeat=len(table))))
    own = list(table.itertuples())
    logs = np.log(start_at(own[0]))[paths[:, 0]] + np.nansum(norm.logpdf(table["x"], MEANS[paths]), axis=1)
    for at, row in enumerate(own[1:]):
        with np.errstate(divide="ignore"):
            logs += np.log(step_into(row))[paths[:, at], paths[:, at + 1]]
    return paths, softmax(logs), logsumexp(logs)


def memberships_of(table):
    paths, weights, _ = enumerated(table)
    return np.einsum("p,prk->rk", weights, np.eye(3)[paths])


def test_likelihood_memberships_and_best_path():
    model, table = stated(), rows(10)
    pieces = [table.iloc[own] for own in np.split(np.arange(10), np.cumsum(LENGTHS)[:-1])]
    found = list(map(enumerated, pieces))
    assert model.log_likelihood(table, lengths=LENGTHS) == pytest.approx(sum(each[2] for each in found), abs=1e-9)
    assert np.allclose(model.memberships(table, lengths=LENGTHS), np.vstack(list(map(memberships_of, pieces))))
    assert model.decode(table, lengths=LENGTHS).tolist() == [k for paths, p, _ in found for k in paths[p.argmax()]]


def test_abundances_follow_each_rows_covariates():
    table = rows(50)
    joint = np.array([start_at(row) * norm.pdf(row.x, MEANS) for row in table.itertuples()])
    assert stated(0).log_likelihood(table) == pytest.approx(np.log(joint.sum(1)).sum())
    assert np.allclose(stated(0).filter(table), joint / joint.sum(1, keepdims=True))
    assert np.allclose(stated(0).forecast(table, 1, covariates=table), start_at(table.iloc[0]))


def test_filter_stream_and_forecast():
    model, table = stated(), rows(7)
    expected = [memberships_of(table.iloc[: end + 1])[-1] for end in range(5)]
    assert np.allclose(model.filter(table.iloc[:5]), expected)
    stream = model.stream()
    assert np.allclose(stream.forecast(1, covariates=table), start_at(table.iloc[0]))
    streamed = [stream.update(table.iloc[0].to_dict()), stream.update(table.iloc[1:4]), stream.update(table.iloc[4])]
    assert np.array_equal(np.vstack(streamed), model.filter(table.iloc[:5]))
    unseen = memberships_of(table.assign(x=table["x"].mask(table.index > 4)))[5:]
    assert np.allclose(model.forecast(table.iloc[:5], 2, covariates=table.iloc[5:]), unseen)
    assert np.allclose(stream.forecast(2, covariates=table.iloc[5:]), unseen)
    assert np.allclose(
        model.forecast_attributes(table.iloc[:5], 2, covariates=table.iloc[5:])["x mean"], unseen @ MEANS
    )
    assert np.allclose(model.transitions_at(table.iloc[3]), step_into(table.iloc[3]))


def test_imputed_values_and_residuals():
    model, table = stated(), rows(6)
    table.loc[2, "x"] = np.nan
    assert model.impute(table).loc[2, "x"] == pytest.approx(memberships_of(table)[2] @ MEANS)
    for at in (0, 4):
        before = memberships_of(table.assign(x=table["x"].mask(table.index == at)).iloc[: at + 1])[-1]
        expected = norm.ppf(before @ norm.cdf(table.loc[at, "x"], MEANS))
        assert model.residuals(table).loc[at, "x"] == pytest.approx(expected, abs=0.01)


def test_drawn_paths_and_samples():
    model, table = stated(), rows(4)
    paths = model.sample_paths(table, 3000, seed=0).to_numpy()
    assert np.allclose(np.eye(3)[paths].mean(1), memberships_of(table), atol=0.03)
    drawn = model.sample(seed=0, covariates=pd.concat([table] * 3000, ignore_index=True), lengths=[4] * 3000)
    shares = np.eye(3)[drawn["class"].to_numpy().reshape(-1, 4)].mean(0)
    assert np.allclose(shares, memberships_of(table.assign(x=np.nan)), atol=0.03)


def test_lagged_covariate_is_the_column_moved_down():
    parts = {"x": mmlseq.Gaussian()}, {"x": {"mean": MEANS, "sd": np.ones(3)}}, MATRIX, INITIAL
    lagged = mmlseq.Model.from_parameters(*parts, transitions_given={("heat", 1): HEAT})
    direct = mmlseq.Model.from_parameters(*parts, transitions_given={"heat": HEAT})
    table = rows(30)
    moved = table.assign(heat=table["heat"].shift(fill_value=0))
    assert np.allclose(lagged.memberships(table), direct.memberships(moved))
    expected = direct.forecast(moved[:20], 3, covariates=moved[20:])
    assert np.allclose(lagged.forecast(table[:20], 3, covariates=table[20:]), expected)
    stream = lagged.stream()
    assert np.allclose(pd.concat([stream.update(table[:9]), stream.update(table[9:20])]), direct.filter(moved[:20]))
    assert np.allclose(stream.forecast(3, covariates=table[20:]), expected)


def shard_of(state, table, lengths, edges=None):
    source = TableSource.of(table, lengths=lengths)
    return Shard(state.layout, source.values(state.layout), source.restarts, edges=edges)


@pytest.mark.parametrize("kind", ["rows", "chain", "stages"])
def test_fast_kernel_agrees_with_exact_pass_across_cuts(kind):
    state = stated(kind != "rows").state
    hypothesis = state.hypothesis
    if kind == "stages":
        hypothesis = replace(hypothesis, dynamics=Durations(stages=2).with_chain(INITIAL[None], MATRIX[None]))
    table, lengths = rows(900), [400, 3, 497]
    fast = shard_of(state, table, lengths, np.array([0, 150, 151, 600, 900])).sweep(hypothesis)
    shard = shard_of(state, table, lengths, np.array([0, 333, 900]))
    run = Pass(shard, hypothesis, averaged=True)
    exact_pass(run, 0, STATISTICS)
    for ours, exact in zip(fast.arrays(), run.sums(shard.averaged_constant).arrays(), strict=True):
        assert np.allclose(ours, exact, rtol=1e-7, atol=1e-7)


def test_scores_are_the_gradient():
    state = stated().state
    shard = shard_of(state, rows(200), [4] * 50)
    tilts = state.hypothesis.tilts
    sums = shard.sweep(state.hypothesis).tilts
    for place, cell in (("transitions", (0, 0, 2, 1)), ("transitions", (0, 2, 1, 3)), ("starts", (0, 0, 1, 1))):
        heights = []
        for nudge in (1e-5, -1e-5):
            moved = ByCell(*map(np.array, tilts.arrays()))
            getattr(moved, place)[cell] += nudge
            heights.append(shard.sweep(replace(state.hypothesis, tilts=moved)).log_likelihood[0])
        scores = CellSums.of(getattr(sums, place), len(getattr(state.layout.drivers, place))).scores
        assert scores[cell] == pytest.approx((heights[0] - heights[1]) / 2e-5, abs=1e-5)


def test_long_sequence_is_decoded_and_drawn_across_blocks():
    sharp = mmlseq.Model.from_parameters(
        {"x": mmlseq.Gaussian()},
        {"x": {"mean": [0, 1e-3], "sd": [1, 1]}},
        [[0.5, 0.5], [0.5, 0.5]],
        transitions_given={"pull": [[0, 30], [-30, 0]]},
    )
    table = rows(9000).assign(pull=lambda table: np.sign(table["heat"]))
    expected = (table["pull"] > 0).astype(int)[1:]
    assert (sharp.decode(table)[1:] == expected).all()
    assert (expected == sharp.sample_paths(table, 2, seed=0)[1:].T).all(axis=None)


def test_partitions_give_what_memory_does():
    dask = pytest.importorskip("dask")
    model, table = stated(), rows(700)
    parts = pytest.importorskip("dask.dataframe").from_pandas(table, 3)
    with dask.config.set({"mmlseq.shard-rows": 150, "scheduler": "sync"}):
        assert np.allclose(model.memberships(parts).compute(), model.memberships(table), atol=1e-9)
        assert model.decode(parts).compute().equals(model.decode(table))
        refitted = model.refit(parts, max_iter=3)
    assert refitted.message_length.parts == pytest.approx(model.refit(table, max_iter=3).message_length.parts)
