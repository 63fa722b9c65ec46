import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mmlseq
from mmlseq import Categorical, Gaussian, InputError, Model, Notice, surprising_prefixes
from mmlseq.base.symbols import END
from mmlseq.criticism import prefix_search
from mmlseq.tabular.symbol_tables import complete_sequences

SYMBOLS = ("a", "b", "c", END)
VISITS = st.lists(st.lists(st.sampled_from("abz"), max_size=5), min_size=1, max_size=12)


def hidden(emissions, transitions, initial, symbols=SYMBOLS):
    parameters = {"symbol": {"probabilities": emissions}}
    return Model.from_parameters({"symbol": Categorical(symbols)}, parameters, transitions, initial, sequence="session")


def table_of(visits):
    return pd.DataFrame([(i, s) for i, visit in enumerate(visits) for s in visit], columns=["session", "symbol"])


def assert_matches_enumeration(found, probability, visits, epsilon, longest=4):
    expected = {}
    for length in range(1, longest + 1):
        for head, last in itertools.product(itertools.product("abcz", repeat=length - 1), (*SYMBOLS, "z")):
            prefix = (*head, last)
            observed = sum(tuple(visit[:length]) == prefix for visit in visits) / len(visits)
            predicted = 0 if "z" in prefix else probability(prefix)
            if abs(observed - predicted) >= epsilon:
                expected[prefix] = observed, predicted, abs(observed - predicted)
    assert sorted(found["prefix"]) == sorted(expected)
    for row in found.itertuples():
        assert (row.observed, row.expected, row.interest) == pytest.approx(expected[row.prefix])
    assert found["interest"].is_monotonic_decreasing


@given(st.integers(0, 1000), VISITS, st.sampled_from([0.003, 0.03, 0.21]))
def test_hidden_models_match_enumeration(seed, visits, epsilon):
    random = np.random.default_rng(seed)
    emissions, transitions, initial = (random.dirichlet([0.5] * n, size) for n, size in ((4, 2), (2, 2), (2, None)))

    def probability(prefix):
        paths = np.array(list(itertools.product(range(2), repeat=len(prefix))))
        emitted = emissions[paths, list(map(SYMBOLS.index, prefix))].prod(1)
        return initial[paths[:, 0]] @ (transitions[paths[:, :-1], paths[:, 1:]].prod(1) * emitted)

    model, closed = hidden(emissions, transitions, initial), [(*visit, END) for visit in visits]
    found = surprising_prefixes(model, table_of(closed), epsilon, max_length=4)
    assert_matches_enumeration(found, probability, closed, epsilon)
    assert found.equals(surprising_prefixes(model, visits, epsilon, max_length=4))


@given(st.integers(0, 1000), VISITS)
def test_mixtures_match_enumeration(seed, visits):
    random = np.random.default_rng(seed)
    shares, rows = random.dirichlet([1, 1]), {before: random.dirichlet([0.5] * 4, 2) for before in (None, *"abc")}
    closed = [(*visit, END) for visit in visits]
    predictor = prefix_search.Predictor(SYMBOLS, shares, lambda previous, length: rows[previous])

    def probability(prefix):
        return shares @ np.prod([rows[a][:, SYMBOLS.index(b)] for a, b in itertools.pairwise((None, *prefix))], 0)

    found = prefix_search.surprises(predictor, complete_sequences(closed).with_ends(), 0.02, max_length=4)
    assert_matches_enumeration(found, probability, closed, 0.02)


def test_sampling_errors_match_the_spread_of_repeated_samples():
    model, random = hidden([[0.3, 0.7]], [[1]], [1], "ab"), np.random.default_rng(0)
    samples = random.choice(["a", "b"], (60, 400, 1), p=[0.3, 0.7]).tolist()
    rows = pd.concat([surprising_prefixes(model, sample, 1e-9, max_length=1) for sample in samples])
    assert np.sqrt((rows["interest"] ** 2).mean()) == pytest.approx(rows["error"].mean(), rel=0.25)


def test_sequences_that_break_off_are_no_surprise():
    visits = [["a"], ["b"], ["a", "a"], ["a", "b"], ["b", "a"], ["b", "b", None, "b"]]
    assert surprising_prefixes(hidden([[0.5, 0.5]], [[1]], [1], "ab"), visits, 0.001).empty


def test_an_absorbing_state_meets_the_length_limit():
    with pytest.warns(Notice, match="raise max_length"):
        found = surprising_prefixes(hidden([[1, 0, 0, 0]], [[1]], [1]), [["a"]], 0.5)
    assert found["prefix"].map(len).max() == 500


def test_slips_and_limits(monkeypatch):
    model = hidden([[0.25] * 4], [[1]], [1])
    for epsilon in (0, -1, np.nan, "0.1", 5):
        with pytest.raises(InputError, match="epsilon must"):
            surprising_prefixes(model, [["a"]], epsilon)
    with pytest.raises(InputError, match="categorical"):
        surprising_prefixes(Model.from_parameters({"x": Gaussian()}, {"x": {"mean": [0], "sd": [1]}}), [["a"]])
    monkeypatch.setattr(prefix_search, "MAX_PREFIXES", 1000)
    with pytest.raises(InputError, match="raise epsilon"):
        surprising_prefixes(model, [["a"]], 1e-12)


def test_a_model_of_lists_finds_the_sequences_of_a_table():
    walks = [["a", "a"]] * 30 + [["b"]] * 10
    rows = [(number, symbol) for number, walk in enumerate(walks) for symbol in [*walk, "<end>"]]
    table, model = pd.DataFrame(rows, columns=["session", "symbol"]), mmlseq.fit_state_graph(list(map(np.array, walks)))
    found = mmlseq.surprising_prefixes(model, table)
    pd.testing.assert_frame_equal(found, mmlseq.surprising_prefixes(model, walks))
    assert dict(zip(found["prefix"], found["observed"], strict=True))["a", "a"] == 0.75
    with pytest.raises(InputError, match="several sequences"):
        mmlseq.surprising_prefixes(model, table.rename(columns={"session": "visit"}))
    with pytest.warns(Notice, match="cut short"):
        mmlseq.surprising_prefixes(model, table[table["symbol"] != "<end>"])
