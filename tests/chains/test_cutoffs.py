"""A length that is fixed by design says nothing of a class."""

import json
import math
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq.base.symbols import END
from mmlseq.plots.chains import write_chain_dot
from tests.cli_runner import run

RANDOM = np.random.default_rng(0)
ENDS_AFTER_A = [0.5, 0.01, 0.01, 0.05]


def simulated(lengths, n_classes=1, ends=(0, 0, 0, 0), seed=0):
    """Sequences over four symbols, from each class in turn. They stop at their lengths, unless they end before."""
    random = np.random.default_rng(seed)
    edges = random.dirichlet(np.ones(4), (n_classes, 5)).cumsum(-1)
    sequences = []
    for number, length in enumerate(lengths):
        symbols = []
        code = 4
        for step, ending in random.random((length, 2)):
            code = edges[number % n_classes, code].searchsorted(step)
            symbols.append("abcd"[code])
            if ending < ends[code]:
                break
        sequences.append(symbols)
    return sequences


@pytest.fixture(scope="module")
def triples():
    return simulated([3] * 500)


@pytest.fixture(scope="module")
def model(triples):
    return mmlseq.fit_chains(triples)


@pytest.mark.parametrize(
    ("lengths", "cutoffs"),
    [
        ([3] * 500, [3]),
        ([5] * 10_000, [5]),
        ([2] * 3000, [2]),
        ([3, 5, 10] * 1500, [3, 5, 10]),
        ([2, 3] * 2500, [2, 3]),
        ([5] * 4000 + [1, 2, 3, 4] * 10, [5]),
    ],
    ids=["500 of 3", "10,000 of 5", "pairs", "three lengths", "two short lengths", "a few drop out"],
)
def test_one_chain_at_fixed_lengths_is_one_class(lengths, cutoffs):
    data = simulated(lengths, seed=len(lengths))
    model = mmlseq.fit_chains(data)
    assert model.n_classes == 1
    assert list(model.cutoffs.index) == cutoffs
    assert model.code_lengths(data).sum() == pytest.approx(model.message_length.data)
    assert model.summary()["mean length"][0] == pytest.approx(np.mean(lengths), rel=1e-4)


@pytest.mark.parametrize(
    "lengths", [1 + RANDOM.poisson(5, 4000), 2 + RANDOM.geometric(0.4, 6000)], ids=["peak", "floor"]
)
def test_nor_do_other_lengths_that_no_chain_gives_make_classes(lengths):
    assert mmlseq.fit_chains(simulated(lengths)).n_classes == 1


@pytest.mark.parametrize("limits", [[5], [3, 6]])
def test_a_chain_may_end_by_itself_before_its_limit(limits):
    model = mmlseq.fit_chains(simulated(limits * 4000, ends=ENDS_AFTER_A))
    assert model.n_classes == 1
    assert list(model.cutoffs.index) == limits
    assert model.next_probabilities("a")[0, -1] == pytest.approx(0.5, abs=0.07)
    every = [list(each) for n in range(7) for each in product("abcd", repeat=n)]
    assert 0.999 < np.exp(-model.code_lengths(every)).sum() <= 1


@pytest.mark.parametrize("lengths", [[12] * 1500, [8, 15] * 750])
def test_true_classes_are_still_found(lengths):
    data = simulated(lengths, n_classes=3)
    model = mmlseq.fit_chains(data)
    assert model.n_classes == 3
    assert pd.crosstab(model.decode(data), np.arange(1500) % 3).max().sum() > 0.8 * 1500


def test_lengths_that_a_chain_gives_have_no_cutoffs():
    assert mmlseq.fit_chains(simulated(RANDOM.geometric(0.2, 3000))).cutoffs.empty


def test_lengths_that_tell_the_class_are_left_to_the_classes():
    data = [list("xay"), list("yaxz")] * 300
    model = mmlseq.fit_chains(data)
    assert (model.n_classes, list(model.cutoffs.index)) == (2, [])
    assert model.code_lengths(data).mean() == pytest.approx(math.log(2), abs=0.05)


def test_the_code_lengths_of_all_sequences_form_a_code(model):
    every = [list(each) for n in range(6) for each in product("abcd", repeat=n)]
    nits = model.code_lengths(every)
    assert np.isfinite(nits).all()
    assert 0.99 < np.exp(-nits).sum() <= 1


def test_the_end_is_predicted_from_the_length(model):
    assert model.predict_next("a b")[END] < 0.01
    assert model.predict_next("a b a")[END] > 0.99
    assert model.predict_next("a b a").sum() == pytest.approx(1, abs=1e-4)


def test_samples_have_the_fixed_length_and_the_model_s_probabilities(model):
    drawn = Counter(model.sequences_of(model.sample(20_000, seed=0)))
    every = [(*each, END) for each in product("abcd", repeat=3)]
    assert set(drawn) <= set(every)
    for symbols, expected in zip(every, 20_000 * np.exp(-model.code_lengths(every)), strict=True):
        assert abs(drawn[symbols] - expected) < 4 * math.sqrt(expected) + 1


def test_samples_have_each_length_in_proportion():
    model = mmlseq.fit_chains(simulated([3, 3, 3, 7] * 200))
    lengths = Counter(len(each) - 1 for each in model.sequences_of(model.sample(4000, seed=0)))
    assert set(lengths) == {3, 7}
    assert lengths[3] == pytest.approx(3000, abs=120)


def test_the_fixed_length_is_no_surprise(model, triples):
    assert mmlseq.surprising_prefixes(model, triples, epsilon=0.05).empty
    assert abs(model.unusual(triples)["surprise"].mean()) < 0.3


def test_typical_paths_have_the_fixed_length(model):
    every = [(*each, END) for each in product("abcd", repeat=3)]
    nits = model.code_lengths(every)
    path, probability = model.typical_paths(1).loc[0, ["path", "probability"]]
    assert path == every[nits.argmin()]
    assert probability == pytest.approx(math.exp(-nits.min()))


def test_a_symbol_that_only_comes_last_is_scored_drawn_and_saved(tmp_path):
    data = simulated([3] * 300) + [["a", "b", "z"]] * 30
    mmlseq.fit_chains(data, n_classes=1).save(tmp_path / "model.json")
    model = mmlseq.load(tmp_path / "model.json")
    assert model.code_lengths(data).sum() == pytest.approx(model.message_length.data)
    assert np.isfinite(model.code_lengths([["z", "a", "b"], ["z"], ["a", "b", "new"]])).all()
    assert {len(each) for each in model.sequences_of(model.sample(2000, seed=0))} == {4}
    write_chain_dot(model, 0, tmp_path / "graph.dot")
    graph = (tmp_path / "graph.dot").read_text()
    assert '"z"' in graph and END not in graph


@pytest.mark.parametrize("damage", [{"stopped": [501]}, {"lengths": [0]}, {"reached": []}])
def test_damaged_cutoffs_are_refused(model, tmp_path, damage):
    model.save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["cutoffs"] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(mmlseq.InputError, match="model.json"):
        mmlseq.load(path)


def test_the_command_names_the_cutoffs(triples, tmp_path):
    (path := tmp_path / "lines.txt").write_text("\n".join(map(" ".join, triples)))
    assert "cut off, in every class: 3" in run("chains", path, "--graph", tmp_path / "graph.png").out
    assert run("chains", path, "--json").json["cutoffs"][0]["length"] == 3


@pytest.mark.parametrize(("name", "steps", "length"), [("biofam", r"^a\d", 16), ("mvad", r"^\w{3}\.\d\d$", 72)])
def test_life_courses_of_one_length(real_data, name, steps, length):
    table = mmlseq.read_table(real_data / f"sequences/{name}.csv", all_text=True).filter(regex=steps)
    model = mmlseq.fit_chains(table)
    assert list(model.cutoffs.index) == [length]
    assert model.summary()["mean length"].tolist() == pytest.approx([length] * model.n_classes, rel=1e-4)
