import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, ndtr

from mmlseq.base.errors import InputError
from mmlseq.criticism.ranker import auc, roc_curve
from mmlseq.plots.ranking import plot_roc
from mmlseq.ranking.ranker import fit_ranker
from mmlseq.ranking.smoothed import polynomial_auc


def skewed(rows, events, columns, seed):
    labels = np.arange(rows) < events
    return np.random.default_rng(seed).lognormal(size=(rows, columns)) + np.outer(
        labels, np.linspace(1, 0, columns)
    ), labels


def pairwise_optimum(features, labels):
    """Maximise an ever sharper sigmoid of every pair's difference, from several starts."""
    pairs = (features[labels][:, None] - features[~labels]).reshape(-1, features.shape[1])

    def loss(weights, sharpness):
        length = np.linalg.norm(weights)
        right = expit(sharpness * pairs @ weights / length)
        slope = sharpness * (right * (1 - right)) @ pairs / len(pairs) / length
        return -right.mean(), weights * (slope @ weights) / length**2 - slope

    areas = []
    for weights in np.random.default_rng(0).normal(size=(3, features.shape[1])):
        for sharpness in (1, 4, 16, 64, 256):
            weights = minimize(loss, weights, (sharpness,), jac=True).x
            areas.append((pairs @ weights > 0).mean())
    return max(areas)


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_auc_counts_pairs_and_is_the_area_under_the_curve(events, others):
    scores, labels = events + others, [1] * len(events) + [0] * len(others)
    expected = (np.sign(np.subtract.outer(events, others)).mean() + 1) / 2
    curve = roc_curve(scores, labels)
    assert auc(scores, labels) == pytest.approx(expected)
    assert np.trapezoid(curve.true_positive_rate, curve.false_positive_rate) == pytest.approx(expected)


def test_power_sums_give_the_pairwise_mean_and_its_gradient():
    scores = np.random.default_rng(0).normal(size=30)
    area, slopes = polynomial_auc([scores[:8], scores[8:]], 32)
    squashed = scores / np.hypot(1, scores)
    assert area == pytest.approx(ndtr(8 * (squashed[:8, None] - squashed[8:])).mean(), abs=1e-4)
    numeric = approx_fprime(scores, lambda s: polynomial_auc([s[:8], s[8:]], 32)[0])
    assert np.concatenate(slopes) == pytest.approx(numeric, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_training_auc_matches_a_pairwise_optimiser(seed):
    features, labels = skewed(250, 25, 2 + seed, seed)
    assert fit_ranker(features, labels).auc(features, labels) > pairwise_optimum(features, labels) - 0.005


def test_a_large_fit_reaches_the_best_direction():
    labels = np.arange(12_000) < 4000
    features = np.random.default_rng(0).normal(size=(12_000, 3)) + np.outer(labels, [1, 0.5, 0])
    assert fit_ranker(features, labels).auc(features, labels) >= auc(features @ [1, 0.5, 0], labels) - 1e-4


def test_units_gaps_sentinels_and_redundant_columns_cost_little():
    features, labels = skewed(400, 40, 3, 0)
    clean = fit_ranker(features, labels).auc(features, labels)
    table = pd.DataFrame(features * [1e-6, 1e6, 1] + [0, 0, 1e9], columns=list("abc"), index=np.arange(400)[::-1])
    table = table.assign(copy=table.a, constant=0.1, empty=np.nan)
    table.iloc[100, 1], table.iloc[200:204, 2] = -1e18, np.nan
    ranker = fit_ranker(table, labels)
    assert ranker.auc(table, labels) > clean - 0.01
    pd.testing.assert_series_equal(ranker.score(table.iloc[:, ::-1]), ranker.score(table))


def test_one_event_and_useless_features():
    assert fit_ranker([0, 1, 2, 3], [1, -1, -1, -1]).auc([0, 1, 2, 3], [1, 0, 0, 0]) == 1
    assert fit_ranker(np.ones((4, 2)), [1, 0, 0, 0]).auc(np.ones((4, 2)), [1, 0, 0, 0]) == 0.5


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1], [0, 1, 2], [0, 1, np.nan], ["a", "b", "a"], [-1, 0, 1]])
def test_bad_labels(labels):
    with pytest.raises(InputError):
        fit_ranker(np.eye(3), labels)


def test_plot_keeps_names_as_text():
    ax = plot_roc([3, 1, 2, 0], [1, 1, 0, 0], Figure().subplots(), name=r"$\oops$")
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[0].get_text() == r"AUC 0.750  $\oops$"


@pytest.mark.parametrize("convert", [pd.to_timedelta, pd.to_datetime])
def test_a_missing_duration_or_date_stands_at_the_median(convert):
    features = pd.DataFrame({"wait": convert([1, 2, None, 4, 5], unit="s")})
    scores = fit_ranker(features, [0, 0, 0, 1, 1]).score(features)
    assert scores[2] == 0 and scores.is_monotonic_increasing


@pytest.mark.filterwarnings("error")
def test_extreme_scales_give_the_same_scores_or_are_refused():
    rng = np.random.default_rng(0)
    labels = rng.random(3500) < 0.1
    features = rng.normal(size=(3500, 2)) + np.outer(labels, [1, 1])
    scaled = features * [2.0**660, 2.0**-660]
    assert fit_ranker(scaled, labels).score(scaled).equals(fit_ranker(features, labels).score(features))
    for scale, problem in ((1e305, "too large"), (1e-315, "too small")):
        with pytest.raises(InputError, match=problem):
            fit_ranker(features * scale, labels)


@pytest.mark.parametrize("origin", [pd.Timedelta(0), pd.Timestamp("2020"), pd.Timestamp("2020", tz="UTC")])
def test_times_score_alike_in_any_stored_unit(origin):
    times = pd.Series(origin + pd.to_timedelta(np.arange(3500), "s"))
    ranker = fit_ranker(times.dt.as_unit("s").to_frame(), np.arange(3500) > 3000)
    expected = (np.arange(3500) - 1749.5) * ranker.weights[0]
    assert ranker.score(times.dt.as_unit("ns").to_frame()).to_numpy() == pytest.approx(expected)
