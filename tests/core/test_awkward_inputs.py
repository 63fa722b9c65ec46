"""Small inputs that break other HMM and mixture tools."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mmlseq
from mmlseq import Categorical, Gaussian, Model, VonMises
from mmlseq.search.record import Record

X = {0: Gaussian()}
STICKY = [[0.9, 0.1], [0.1, 0.9]]


def stated(means, transitions=STICKY, initial=(0.5, 0.5), **keywords):
    return Model.from_parameters(X, {0: {"mean": means, "sd": [1, 1]}}, transitions, initial, **keywords)


def drawn(n=400, seed=0):
    return stated([0, 5]).sample(n, seed=seed)[0].to_numpy().round(2)


@pytest.mark.parametrize("order", [None, 1])
def test_class_seen_only_in_the_last_row(order):
    rows = [0, 0.1, -0.1, 0.2, -0.2, 0, 0.1, -0.1, 0, 50]
    model = mmlseq.fit(rows, X, n_classes=2, order=order)
    np.testing.assert_allclose(model.transitions.sum(1), 1)
    assert model.decode(rows).tolist() == [0] * 9 + [1]


def test_class_with_no_members():
    rows = np.random.default_rng(0).normal(size=10).round(2)
    model = stated([0, 1000]).refit(rows)
    assert model.n_classes == 2
    assert np.isfinite([model.message_length.total, *model.parameters[0]["sd"], *model.transitions.ravel()]).all()
    assert mmlseq.fit(rows, X).n_classes == 1


def test_accuracy_bounds_the_spread():
    rows = np.r_[np.random.default_rng(0).normal(size=100), [10.0] * 10]
    model = mmlseq.fit(rows, {0: Gaussian(0.01)})
    assert model.n_classes == 2
    assert model.parameters[0]["sd"].min() >= 0.01 / 12**0.5


@pytest.mark.parametrize("step", [0.5, 1, 2])
def test_coarse_rounding_makes_no_classes(step):
    rows = (np.random.default_rng(0).normal(0, 2, 3000) / step).round() * step
    assert mmlseq.fit(rows, X).n_classes == 1


@pytest.mark.parametrize("rows", [np.tile([-1.0, 0, 1], 30), drawn()])
def test_shift_and_scale_change_nothing(rows):
    plain = mmlseq.fit(rows, {0: Gaussian(0.01)})
    for other in (mmlseq.fit(rows + 1e9, {0: Gaussian(0.01)}), mmlseq.fit(rows * 1e-4, {0: Gaussian(1e-6)})):
        assert other.n_classes == plain.n_classes
        assert other.message_length.total == pytest.approx(plain.message_length.total, abs=0.01)


def test_array_types_and_layouts():
    rows = np.array([10.0, 20, 30, 200, 210, 220])
    read_only = rows.copy()
    read_only.flags.writeable = False
    expected = mmlseq.fit(rows, X, n_classes=2)
    for variant in (rows.astype(np.uint8), rows.astype(np.float32), read_only, np.repeat(rows, 2)[::2]):
        assert mmlseq.fit(variant, X, n_classes=2).message_length == expected.message_length


def test_order_of_sequences_is_irrelevant():
    pieces = [drawn(n, seed=n) for n in (50, 1, 300, 17)]
    model, results = stated([1, 3]), []
    for ordered in (pieces, pieces[::-1]):
        rows, lengths = np.concatenate(ordered), list(map(len, ordered))
        refitted = model.refit(rows, lengths=lengths, max_iter=5, tol=0)
        results.append(
            [model.log_likelihood(rows, lengths=lengths), *refitted.parameters[0]["mean"], *refitted.initial]
        )
    np.testing.assert_allclose(*results, rtol=1e-10)


def test_more_iterations_never_lengthen_the_message():
    rows = drawn()
    models = [stated([2, 2.5]).refit(rows, max_iter=n, tol=0) for n in range(25)]
    assert np.all(np.diff([model.message_length.total for model in models]) <= 1e-3)  # each is priced anew at the end
    assert models[-1].stopped == "iteration limit"
    assert models[-1].refit(rows).stopped == "converged"


def test_time_that_runs_out_keeps_the_best():
    with pytest.warns(mmlseq.Notice, match="time ran out"):
        model = mmlseq.fit(drawn(), X, time_limit=0)
    assert model.stopped == "time limit"
    assert model.message_length.total == pytest.approx(model.history["length"].min())


def test_interrupt_carries_the_best(monkeypatch):
    def interrupt_after_a_split(record):
        if record.best.n_classes > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Record, "check_time", interrupt_after_a_split)
    with pytest.raises(mmlseq.Interrupted) as caught:
        mmlseq.fit(drawn(), X)
    assert (caught.value.model.n_classes, caught.value.model.stopped) == (2, "interrupted")


@pytest.mark.parametrize("order", [None, 1])
def test_sequences_of_one_row_pay_for_no_transitions(order):
    model = mmlseq.fit(drawn(), X, lengths=[1] * 400, order=order)
    assert model.n_classes == 2
    assert model.message_length.parts["transitions"] == pytest.approx(0, abs=1e-9)
    assert model.order == (order or 0)


def test_row_far_from_every_class():
    assert stated([0, 5]).log_likelihood([0, 0, 100, 0]) == pytest.approx(-4521.579394, abs=1e-6)


def test_path_that_scaling_loses():
    model, rows = stated([0, 40], [[0.5, 0.5], [0, 1]], [1, 0]), [0, 40, 0, 0, 0]
    assert model.log_likelihood(rows) == pytest.approx(-807.367281, abs=1e-6)
    assert model.decode(rows).tolist() == [0] * 5
    np.testing.assert_allclose(model.memberships(rows)[0], 1)


def test_new_symbol():
    seen, new = pd.DataFrame({"page": list("abab")}), pd.DataFrame({"page": list("az")}, index=[7, 8])
    assert np.isfinite(mmlseq.fit(seen, {"page": Categorical(open=True)}).code_lengths(new)).all()
    with pytest.raises(mmlseq.InputError, match="row 8, column 'page': 'z'"):
        mmlseq.fit(seen, {"page": Categorical()}).code_lengths(new)


@pytest.mark.parametrize("family", [Gaussian(1), VonMises("degrees", 1)])
def test_spread_below_the_accuracy_costs_something(family):
    rows = np.random.default_rng(0).normal(0, 1e-3, 200)
    assert mmlseq.fit(rows, {0: family}).code_lengths(rows).min() > 0.1


def test_interleaved_sequences():
    model = stated([0, 5], sequence="id")
    table = pd.DataFrame(
        {0: drawn(60), "id": np.random.default_rng(0).choice(["a", "b"], 60)}, index=np.arange(60)[::-1]
    )
    for method in (model.memberships, model.decode):
        alone = pd.concat([method(part) for _, part in table.groupby("id")]).loc[table.index]
        np.testing.assert_allclose(method(table), alone, atol=1e-12)
    with pytest.raises(mmlseq.InputError, match="no sequence column 'id'"):
        model.decode(table[[0]])


def test_same_seed_same_file_whatever_the_threads(tmp_path):
    rows = drawn(40_000)
    for threads in (1, 2, 3):
        np.random.seed(threads)  # noqa: NPY002
        mmlseq.fit(rows, X, threads=threads).save(tmp_path / f"{threads}.json")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    model = mmlseq.load(tmp_path / "1.json")
    assert np.all(np.diff(model.abundances) <= 0)
    assert not model.sample(5).equals(model.sample(5))


def test_five_thousand_symbols():
    random = np.random.default_rng(0)
    halves = np.repeat(random.integers(2, size=600), 100)
    model = mmlseq.fit(random.integers(2500, size=len(halves)) + 2500 * halves, {0: Categorical()})
    assert (model.n_classes, model.order) == (2, 1)


def total_of_a_threaded_fit(_=None):
    return mmlseq.fit(drawn(30_000), X, n_classes=2, threads=2).message_length.total


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_in_threads_and_in_a_forked_child():
    expected = total_of_a_threaded_fit()
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(total_of_a_threaded_fit, range(2))) == [expected] * 2
    context = multiprocessing.get_context("fork")
    answer = context.Value("d", 0)
    child = context.Process(target=lambda: setattr(answer, "value", total_of_a_threaded_fit()))
    child.start()
    child.join(120)
    assert answer.value == expected


def test_install_with_nowhere_to_cache(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    shutil.copytree(Path(mmlseq.__file__).parent, tmp_path / "mmlseq", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "mmlseq/kernels/__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    model = "m.Model.from_parameters({0: m.Poisson()}, {0: {'rate': [1]}}, [[1]])"
    script = f"import mmlseq as m; print(*{model}.sample(3)['class'])"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.stdout == "0 0 0\n", result.stderr


@pytest.mark.parametrize("far", [np.random.default_rng(1).normal(1e9, 1, 300), np.array([1e12])])
def test_values_far_apart(far):
    near = np.random.default_rng(0).normal(size=300)
    rows = np.random.default_rng(2).permutation(np.r_[near, far])
    model = mmlseq.fit(rows, {0: Gaussian(0.001)})
    mean, sd = model.parameters[0]["mean"], model.parameters[0]["sd"]
    assert (model.n_classes, model.order) == (2, 0)
    assert sd[mean.argmin()] == pytest.approx(near.std(ddof=1), rel=0.005)
    assert len(far) == 1 or sd[mean.argmax()] == pytest.approx(far.std(ddof=1), rel=0.005)
    expected = np.log(stats.norm.pdf(rows[:, None], mean, sd) @ model.abundances).sum()
    assert model.log_likelihood(rows) == pytest.approx(expected, rel=1e-10)
