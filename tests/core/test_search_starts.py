"""Patterns that ordinary splits miss, and the starts that find them."""

import numpy as np
import pytest

import mmlseq
from mmlseq import Gaussian, Model
from mmlseq.search import patterns, seeds


def ring(n, stay):
    return (1 - stay) * np.roll(np.eye(n), 1, axis=1) + stay * np.eye(n)


def assert_found(means, sds, transitions, n_rows, seed):
    attributes = {f"x{i}": Gaussian(0.001) for i in range(len(means))}
    parameters = {name: {"mean": mean, "sd": sds} for name, mean in zip(attributes, means, strict=True)}
    truth = Model.from_parameters(attributes, parameters, 0.999 * transitions + 0.001 / len(sds))
    table = truth.sample(n_rows, seed=seed).round(3)
    found = mmlseq.fit(table, attributes)
    assert found.n_classes == truth.n_classes
    assert found.message_length.total < truth.refit(table).message_length.total + 1


@pytest.mark.parametrize("seed", range(2))
def test_a_noisy_cycle_that_slips(seed):
    assert_found([[0.8, 1.9, -0.4, -1.2, 1, 0.2]], np.ones(6), ring(6, 0.06), 800, seed)


@pytest.mark.parametrize("seed", range(2))
def test_a_long_noisy_cycle(seed):
    assert_found([np.random.default_rng(seed).normal(0, 1.2, 19)], np.ones(19), ring(19, 0), 800, seed)


@pytest.mark.parametrize("seed", range(3))
def test_tight_classes_within_a_broad_one(seed):
    assert_found([[0, 0.1, 0.9], [0, -1.4, -0.3]], [1, 0.03, 0.03], np.tile([0.84, 0.08, 0.08], (3, 1)), 300, seed)


def test_a_small_lasting_shift():
    rows = np.random.default_rng(0).normal(size=1200) + np.repeat([0, 0.55, 0], 400)
    assert np.mean(patterns.era(seeds.standardised(rows[None])) == np.repeat([False, True, False], 400)) > 0.9
    assert mmlseq.fit(rows.round(3)).n_classes == 2


def test_runs_of_like_lengths_are_cut_in_two_stages():
    assert patterns.first_stage(np.repeat(np.arange(30), 4)).tolist() == [True, True, False, False] * 30
    assert patterns.first_stage(np.repeat(np.arange(30), [1, 1, 12] * 10)) is None


@pytest.mark.parametrize("period", [3, 5, 12, 32])
def test_the_period_is_not_a_multiple_of_the_cycle(period):
    random = np.random.default_rng(period)
    rows = np.resize(np.arange(period) / period * 4, 1000) + random.normal(size=1000)
    assert {stretch.shape[1] for stretch in patterns.clear_turns(seeds.standardised(rows[None]), 4)} == {period}


def test_noise_seldom_suggests_a_start():
    noise = [seeds.standardised(z) for z in np.random.default_rng(0).normal(size=(50, 2, 500))]
    assert sum(patterns.clump(z) is not None for z in noise) < 15
    assert sum(patterns.era(z) is not None for z in noise) < 8
    assert not any(patterns.clear_turns(z, 4) for z in noise)
    assert sum(patterns.burst(z) is not None for z in noise) < 2


@pytest.mark.parametrize("seed", range(4))
def test_one_short_visit_to_a_rare_class(seed):
    rows = np.random.default_rng(seed).normal(size=(1000, 1))
    rows[400:412] += 2.5
    path = mmlseq.fit(rows.round(3), {0: Gaussian()}).decode(rows)
    assert path[402:410].eq(1).all() and path.sum() < 20
