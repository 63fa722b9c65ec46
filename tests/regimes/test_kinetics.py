import numpy as np
import pytest

import mmlseq
from mmlseq.plots.kinetics import kinetics_figure

MATRIX = np.array([[0.98, 0.015, 0.005], [0.04, 0.95, 0.01], [0.005, 0.005, 0.99]])


def kinetics_of(path, offsets=None):
    path = np.asarray(path)
    return mmlseq.Kinetics(path, path, path.max() + 1, np.array(offsets or [0, len(path)]))


def drawn(matrix, n_rows):
    stated = {"x": {"mean": np.arange(len(matrix)), "sd": np.ones(len(matrix))}}
    return mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, stated, matrix).sample(n_rows, 0)["class"]


@pytest.fixture(scope="module")
def markov():
    return kinetics_of(drawn(MATRIX, 200_000), [0, 50_000, 200_000])


def test_timescales_are_those_of_the_true_chain_at_every_lag(markov):
    true = np.tile(-1 / np.log(np.sort(np.linalg.eigvals(MATRIX))[1::-1]), 2)
    found = markov.timescales([1, 10])
    assert found["timescale"].to_numpy() == pytest.approx(true, rel=0.06)
    assert (found["low"] < found["timescale"]).all()
    assert (found["high"] / found["low"]).between(1.05, 1.25).all()
    assert np.array_equal(markov.timescale_estimates([1, 10]).to_numpy().ravel(), found["timescale"])


def test_passage_times_are_the_mean_waits_along_the_path(markov):
    path = markov.regimes
    for (source, target), time in markov.passage_times()["time"].items():
        arrivals = np.flatnonzero(path == target)
        rows = np.flatnonzero(path[: arrivals[-1]] == source)
        assert time == pytest.approx((arrivals[np.searchsorted(arrivals, rows)] - rows).mean(), rel=0.12)


def test_deeptime_agrees(markov):
    msm = pytest.importorskip("deeptime.markov.msm")
    peer = msm.MaximumLikelihoodMSM(reversible=False, lagtime=5).fit_fetch(np.split(markov.regimes, [50_000]))
    assert markov.timescale_estimates(5).loc[5].to_numpy() == pytest.approx(peer.timescales())
    assert markov.passage_times(5).loc[(0, 2), "time"] == pytest.approx(peer.mfpt(0, 2))
    assert markov.to_deeptime(5).timescales() == pytest.approx(peer.timescales(), rel=0.01)


def test_chapman_kolmogorov_passes_a_chain_and_fails_a_lumped_one(markov):
    def share_within(kinetics):
        test = kinetics.chapman_kolmogorov(5, 6)
        return test["predicted"].between(test["low"], test["high"]).mean()

    assert share_within(markov) > 0.9
    hidden = [[0.8, 0.19, 0.01], [0.3, 0.7, 0], [0.002, 0, 0.998]]
    assert share_within(kinetics_of(np.minimum(drawn(hidden, 100_000), 1))) < 0.4


def test_no_step_is_counted_across_sequences():
    kinetics = kinetics_of([0] * 50 + [1] * 50, [0, 50, 100])
    assert np.isinf(kinetics.passage_times()["time"]).all()
    with pytest.raises(mmlseq.InputError, match="50 apart"):
        kinetics.timescales([50])


def test_a_passage_that_never_happened_takes_for_ever_and_can_still_be_drawn():
    kinetics = kinetics_of([0] * 50 + [1] * 50)
    times = kinetics.passage_times()
    assert times["time"].tolist() == [pytest.approx(50), np.inf]
    figure = kinetics_figure(kinetics.timescales(), times, kinetics.chapman_kolmogorov())
    figure.draw_without_rendering()
    assert figure.axes[0].lines[0].get_ydata()[0] == pytest.approx(-1 / np.log(49 / 50))


@pytest.mark.parametrize("keywords", [{"lags": [0]}, {"lags": []}, {"lags": [1.5]}, {"n": 0}, {"of": "rows"}])
def test_bad_requests_are_refused(markov, keywords):
    with pytest.raises(mmlseq.InputError):
        markov.timescales(**keywords)


def test_a_class_that_straddles_two_regimes_does_not_hide_their_timescale():
    random = np.random.default_rng(0)
    truth = np.cumsum(random.random(30_000) < 1 / 200) % 2
    values = np.where(random.random(len(truth)) < 0.03, 4, 2 * truth + random.integers(2, size=len(truth)))
    stated = {0: {"mean": np.arange(5), "sd": np.full(5, 0.1)}}
    model = mmlseq.Model.from_parameters({0: mmlseq.Gaussian(0.1)}, stated, np.full((5, 5), 0.2))
    slowest = mmlseq.fit_regimes(values, start=model).timescales(values, [1]).loc[1, 1]
    assert slowest == pytest.approx(0.5 / np.diff(truth).astype(bool).mean(), rel=0.1)
