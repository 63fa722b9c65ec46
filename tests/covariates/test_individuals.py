"""Individuals whose offsets are drawn from a shared prior."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import mmlseq
from tests.cli_runner import run
from tests.oracles import forward_backward

pytestmark = pytest.mark.filterwarnings("ignore:the count is not certain")
CHAIN = [[0.9, 0.1], [0.1, 0.9]]
TRUTH = mmlseq.Model.from_parameters(
    {"x": mmlseq.Gaussian()}, {"x": {"mean": [0, 6], "sd": [1, 1]}}, CHAIN, sequence="id"
)


def individuals(offsets, n_rows=200, seed=0):
    table = TRUTH.sample(lengths=[n_rows] * len(offsets), seed=seed)
    return table.assign(x=(table["x"] + np.repeat(offsets, n_rows)).round(2))


@pytest.fixture(scope="module")
def fitted():
    offsets = np.random.default_rng(0).normal(size=15)
    table = individuals(offsets)
    return mmlseq.fit(table[["x", "id"]], sequence="id"), table, offsets


def test_offsets_take_the_place_of_classes(fitted):
    model, table, offsets = fitted
    assert model.n_classes == 2
    assert model.wording[0].startswith("x has an offset for each sequence (sd 0.")
    found = model.offsets(table)
    assert np.allclose(found["x offset"], offsets - offsets.mean(), atol=0.25)
    assert np.allclose(found["x offset se"], 200**-0.5, rtol=0.1)
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)
    assert (
        mmlseq.fit(table[["x", "id"]], sequence="id", individuals=False).message_length.total
        > model.message_length.total
    )


@pytest.mark.parametrize(("count", "n_rows"), [(15, 200), (400, 5)])
def test_individuals_who_are_alike_get_none(count, n_rows):
    model = mmlseq.fit(individuals(np.zeros(count), n_rows)[["x", "id"]], sequence="id")
    assert (model.n_classes, model.wording) == (2, [])


def test_offsets_wider_than_the_gap_between_classes():
    table = individuals(np.linspace(-6, 6, 8), 150)
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian()}, sequence="id", individuals=True)
    assert model.n_classes == 2


def test_likelihood_is_the_integral_over_the_offset(fitted):
    model = fitted[0]
    table = individuals([1.7], 40, seed=3)
    named = model.parameters["x"]
    grid = np.linspace(-5, 5, 301)
    logs = []
    for score in grid:
        densities = norm.pdf(table[["x"]], named["intercept"] + score * named["slope x offset"], named["sd"])
        logs.append(forward_backward(densities, model.initial, model.transitions).log_densities.sum())
    expected = logsumexp(logs + norm.logpdf(grid)) + np.log(grid[1] - grid[0])
    assert model.log_likelihood(table) == pytest.approx(expected, abs=0.02)


def test_new_individual_is_learnt_without_look_ahead(fitted):
    model = fitted[0]
    table = individuals([2.4, -2.2], 120, seed=5)
    filtered = model.filter(table)
    order = np.argsort(model.parameters["x"]["intercept"])
    assert (filtered.to_numpy()[:, order].argmax(1) == table["class"]).mean() > 0.97
    assert model.filter(table.head(37)).equals(filtered.head(37))
    stream = model.stream()
    streamed = [stream.update(table.iloc[first:end]) for first, end in ((0, 1), (1, 2), (2, 50), (50, 130), (130, 240))]
    assert np.allclose(pd.concat(streamed), filtered, atol=1e-9)
    assert model.residuals(table)["x"].agg(["mean", "std"]).tolist() == pytest.approx([0, 1], abs=0.2)
    means = model.forecast_attributes(table, 60)["x mean"].xs(60, level="step")
    assert means[0] - means[1] == pytest.approx(4.6, abs=0.5)


def test_samples_draw_new_individuals(fitted):
    model = fitted[0]
    drawn = model.sample(lengths=[20] * 300, seed=0)
    own = drawn.groupby("id")["x offset"].first()
    assert own.std() == pytest.approx(model.effects()["estimate"].iloc[0], rel=0.12)
    assert np.corrcoef(own, model.offsets(drawn)["x offset"])[0, 1] > 0.9


def test_saved_partitioned_and_from_the_command_line(fitted, tmp_path, monkeypatch):
    model, table, _ = fitted
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    assert mmlseq.load("model.json").message_length_on(table).total == pytest.approx(
        model.message_length.total, abs=0.01
    )
    table = table.head(600)
    table.to_csv("rows.csv", index=False)
    run("offsets", "model.json", "rows.csv", "-o", "offsets.csv")
    assert np.allclose(pd.read_csv("offsets.csv")["x offset"], model.offsets(table)["x offset"], atol=1e-3)
    parts = pytest.importorskip("dask.dataframe").from_pandas(table, 2)
    with pytest.importorskip("dask").config.set({"mmlseq.shard-rows": 350, "scheduler": "sync"}):
        assert np.allclose(model.memberships(parts).compute(), model.memberships(table), atol=1e-3)
