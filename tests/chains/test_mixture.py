import json
import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax
from scipy.stats import dirichlet_multinomial, spearmanr

import mmlseq
from experiments.chain_baselines import simulate
from mmlseq.base.coding import ROUNDING_COST
from mmlseq.base.symbols import END
from mmlseq.chains import cells as cells_module
from mmlseq.chains.cells import Cells
from mmlseq.chains.cutoffs import Cutoffs
from mmlseq.chains.pitman_yor import PitmanYor
from mmlseq.chains.population import Population
from mmlseq.chains.search import ChainFamily, counted_rows
from mmlseq.chains.shrinkage import CONCENTRATIONS, LEVEL, N_OWN
from mmlseq.engine.dynamics import Independent
from mmlseq.engine.layout import Layout
from mmlseq.engine.population import lone_class
from mmlseq.engine.shard import Shard
from mmlseq.tabular.symbol_tables import complete_sequences

small_data = st.lists(st.lists(st.sampled_from("abcd"), max_size=9), min_size=1, max_size=12).filter(any)


@pytest.fixture(scope="module")
def simulated():
    return simulate(3, 600, 6, 15, np.random.default_rng(0))


@pytest.fixture(scope="module")
def model(simulated):
    return mmlseq.fit_chains(simulated[0])


def one_even_row():
    return ChainFamily(Cells(Population.of(complete_sequences([["a"], ["b"], ["c"]] * 40), Cutoffs.none())))


def joint(model, symbols):
    """By the textbook formula, from the published rows."""
    probabilities = model.abundances
    for length, (previous, symbol) in enumerate(pairwise([None, *symbols])):
        probabilities = probabilities * model.next_probabilities(previous, length)[:, model.symbols.index(symbol)]
    return probabilities


def test_the_classes_are_recovered(model, simulated):
    table, classes = simulated
    assert model.n_classes == 3
    assert pd.crosstab(model.decode(table), classes).max().sum() > 0.85 * len(classes)
    assert model.history["length"].min() == pytest.approx(model.message_length.total, abs=0.1)
    assert list(model.abundances) == sorted(model.abundances, reverse=True)


@pytest.mark.parametrize("seed", range(3))
def test_one_chain_is_not_split(seed):
    assert mmlseq.fit_chains(simulate(1, 400, 4 + 5 * seed, 10, np.random.default_rng(seed))[0]).n_classes == 1


def test_classes_may_differ_only_in_their_end_probabilities():
    random = np.random.default_rng(0)
    lengths = random.geometric(np.repeat([0.5, 0.02], 200))
    model = mmlseq.fit_chains([["a"] * n for n in lengths])
    assert sorted(model.next_probabilities("a")[:, -1]) == pytest.approx([0.02, 0.5], rel=0.25)


def test_a_class_pays_only_for_the_rows_that_differ():
    random = np.random.default_rng(1)
    data = [
        [
            s
            for other in random.choice(list("cdefgh"), 12)
            for s in ("x", "ab"[(i + (random.random() < 0.1)) % 2], other)
        ]
        for i in range(200)
    ]
    model = mmlseq.fit_chains(data)
    assert model.summary()["own rows"].tolist() == [1, 1]
    assert {tuple(row) for row in model.distinguishing_transitions()[["from", "to"]].to_numpy()} == {
        ("x", "a"),
        ("x", "b"),
    }
    assert np.array_equal(*model.next_probabilities("c"))


def test_code_lengths_and_memberships_follow_the_formula(model, simulated):
    sequences = model.sequences_of(simulated[0])[:20]
    expected = np.array([joint(model, each) for each in sequences])
    np.testing.assert_allclose(model.code_lengths(sequences), -np.log(expected.sum(1)))
    np.testing.assert_allclose(model.memberships(sequences), expected / expected.sum(1, keepdims=True), atol=1e-12)


@settings(max_examples=25)
@given(small_data)
def test_any_data_give_a_proper_code(data):
    model = mmlseq.fit_chains(data)
    assert model.code_lengths(data).sum() == pytest.approx(model.message_length.data)
    assert all(nits >= 0 for name, nits in model.message_length.parts.items() if name != "classes")
    for source in range(model.state.chains.population.size):
        np.testing.assert_allclose(model.state.chains.probabilities_after(source).sum(1), 1)
    every = [list(each) for n in range(4) for each in product("abcd", repeat=n)]
    assert 0 < np.exp(-model.code_lengths(every)).sum() <= 1
    assert np.isfinite(model.unusual(every)["surprise"]).all()
    assert len(model.summary()) == model.n_classes
    assert set(model.sample(5, seed=0)["symbol"]) <= set(model.symbols)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), min_size=1, max_size=40))
def test_the_population_code_is_as_long_as_sending_event_by_event(events):
    counts = Counter(events)
    code = PitmanYor.best_for(np.array([row for row, _ in counts]), np.array(list(counts.values())))
    rows, nits = [Counter() for _ in range(3)], math.log(200)
    for row, kind in events:
        seen = rows[row]
        weight = seen[kind] - code.discount if kind in seen else code.concentration + code.discount * len(seen)
        nits -= math.log(weight / (seen.total() + code.concentration))
        seen[kind] += 1
    assert code.nits == pytest.approx(nits)


def test_a_row_costs_its_dirichlet_multinomial_code():
    family = one_even_row()
    counts, statistics = np.array([30, 2, 0]), np.array([32.0, 30, 2, 0])
    parameters = family.estimate(statistics)
    concentration = CONCENTRATIONS[int(parameters[LEVEL])]
    pseudocounts = np.full(3, concentration / 3)
    ordered = dirichlet_multinomial.logpmf(counts, pseudocounts, 32) - math.log(math.comb(32, 2))
    rounding = ROUNDING_COST * ((counts / (counts + pseudocounts + 1)).sum() - 32 / (33 + concentration))
    length = family.cost(parameters, statistics, np.array(1.0)) + family.misfit(parameters, statistics)
    assert parameters[N_OWN] == 1
    assert length == pytest.approx(-ordered + rounding + math.log(2 * len(CONCENTRATIONS)))
    np.testing.assert_allclose(np.exp(parameters[:LEVEL]), (counts + pseudocounts) / (32 + concentration))


def test_new_symbols_pay_for_their_spelling(model):
    short, long, known = model.code_lengths([["s0", "x", "s1"], ["s0", "xyz", "s1"], ["s0", "s0", "s1"]])
    assert known < short < math.inf
    assert long - short == pytest.approx(2 * math.log(256))
    assert model.predict_next(["never seen"]).sum() > 0.5


def test_samples_have_the_model_s_probabilities():
    model = mmlseq.fit_chains([list("ab"), list("a"), list("ba"), list("aab")] * 3 + [list("bbbbbbbbbbbb")] * 6)
    drawn = Counter(model.sequences_of(model.sample(20_000, seed=0)))
    for symbols in [(*each, END) for n in range(4) for each in product("ab", repeat=n)]:
        expected = 20_000 * joint(model, symbols).sum()
        assert abs(drawn[symbols] - expected) < 4 * math.sqrt(expected) + 0.04 * expected + 1
    assert model.sample(9, seed=3).equals(model.sample(9, seed=3))
    assert model.sample(0).empty


def test_the_next_symbol_is_predicted_from_the_whole_prefix(model):
    prefix = ["s1", "s4", "s4", "s0"]
    predicted = model.predict_next(prefix)
    for symbol in model.symbols:
        assert predicted[symbol] == pytest.approx(joint(model, [*prefix, symbol]).sum() / joint(model, prefix).sum())
    with pytest.raises(mmlseq.InputError, match="nothing follows"):
        model.predict_next(["s1", END])
    for missing in (None, np.nan, pd.NA, ""):
        with pytest.raises(mmlseq.InputError, match="missing symbol"):
            model.predict_next(["s1", missing])


def test_surprise_does_not_grow_with_length(model):
    ordinary = model.sequences_of(model.sample(2000, seed=1))
    ranking = model.unusual(ordinary)
    assert spearmanr(ranking["length"], ranking["nits"]).statistic > 0.9
    assert abs(spearmanr(ranking["length"], ranking["surprise"]).statistic) < 0.25
    assert 0.7 < ranking["surprise"].std() < 1.2
    odd = ["s0"]
    for _ in range(12):
        odd.append(model.symbols[model.next_probabilities(odd[-1])[:, :-1].max(0).argmin()])
    assert 0 in model.unusual([odd, *ordinary]).index[:3]


def test_typical_paths_are_the_planted_ones():
    model = mmlseq.fit_chains([["open", "seek", "read", "close"]] * 60 + [["lock", "seek", "write", "unlock"]] * 40)
    paths = model.typical_paths(1)
    assert paths["path"].tolist() == [("open", "seek", "read", "close", END), ("lock", "seek", "write", "unlock", END)]
    assert paths["probability"].min() > 0.9
    for method in (model.typical_paths, model.distinguishing_transitions):
        with pytest.raises(mmlseq.InputError, match="whole number"):
            method(-1)
    assert model.summary()["mean length"].tolist() == pytest.approx([4, 4])


def test_a_saved_model_is_the_same_model(model, simulated, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = mmlseq.load(tmp_path / "model.json")
    assert loaded.code_lengths(simulated[0]).equals(model.code_lengths(simulated[0]))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary(), atol=1e-5)
    assert loaded.history.equals(model.history) and loaded.message_length == model.message_length


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: d["alphabet"].pop(),
        lambda d: d["classes"].pop(),
        lambda d: d["classes"][0]["log_probabilities"].__setitem__(0, 0.5),
        lambda d: d["population"]["targets"].reverse(),
        lambda d: d.pop("visits"),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, damage):
    model.save(path := tmp_path / "model.json")
    damage(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(mmlseq.InputError, match="model.json"):
        mmlseq.load(path)


def test_the_settings_are_obeyed(model, simulated):
    table = simulated[0]
    assert mmlseq.fit_chains(table, threads=1).message_length == model.message_length
    assert mmlseq.fit_chains(table, n_classes=2).n_classes == 2
    with pytest.warns(mmlseq.Notice, match="time ran out"):
        assert mmlseq.fit_chains(table, time_limit=0).stopped == "time limit"
    with pytest.warns(mmlseq.Notice, match="only 1 of the 2"):
        mmlseq.fit_chains([["a", "b"]] * 9, n_classes=2)


def test_a_large_alphabet_stays_sparse(monkeypatch):
    table, _ = simulate(1, 3000, 5000, 8, np.random.default_rng(0), successors=3)
    monkeypatch.setattr(cells_module, "MOST_CELLS", 1000)
    model = mmlseq.fit_chains(table)
    assert len(model.symbols) > 3000 and model.state.chains.log_probabilities.shape[1] <= 2000
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)


def test_held_out_click_streams(real_data):
    lines = list(mmlseq.read_sequences(real_data / "sequences/msnbc323.txt"))
    model = mmlseq.fit_chains([line for i, line in enumerate(lines) if i % 4])
    assert model.code_lengths(lines[::4]).sum() / sum(len(line) + 1 for line in lines[::4]) / math.log(2) < 2.91


def test_api_calls_of_one_library(real_data):
    table = mmlseq.read_table(real_data / "sequences/java_api_calls.csv.gz")
    calls = table["calls"][table["library"] == "camel"]
    model = mmlseq.fit_chains(calls)
    assert model.message_length.total < mmlseq.fit_chains(calls, n_classes=1).message_length.total
    assert model.code_lengths(calls).sum() == pytest.approx(model.message_length.data)


def test_copies_of_a_class_are_no_cheaper_than_the_class():
    family = one_even_row()
    statistics = np.array([32.0, 30, 2, 0])

    def length(copies):
        parameters = family.estimate(part := statistics / copies)
        return copies * (family.cost(parameters, part, np.array(1 / copies)) + family.misfit(parameters, part))

    assert length(1) < min(length(2), length(5), length(50))


@pytest.mark.parametrize("n_classes", [1, 2, 4, 5, 9])
def test_a_pass_over_sparse_counts_matches_scipy(n_classes):
    random = np.random.default_rng(n_classes)
    sequences = complete_sequences([list(random.choice(list("abcde"), size)) for size in random.integers(1, 9, 9_000)])
    family = ChainFamily(cells := Cells(Population.of(sequences, Cutoffs.none())))
    counts = counted_rows(cells, sequences)
    spans, columns, values = counts.sparse
    matrix = csr_array((values.astype(float), columns, np.r_[0, spans[:, 1]]), (len(sequences), len(cells)))
    shard = Shard(Layout({"chain": family}), [counts], np.ones(len(sequences) + 1, bool), threads=2)
    parameters, abundances = random.normal(size=(1, n_classes, family.n_parameters)), np.full(n_classes, 1 / n_classes)
    hypothesis = replace(lone_class(shard.layout, parameters), dynamics=Independent(abundances[None]))
    joint = matrix @ parameters[0, :, :LEVEL].T + np.log(abundances)
    sums = shard.sweep(hypothesis)
    assert sums.log_likelihood[0] == pytest.approx(logsumexp(joint, axis=1).sum() + counts.log_common.sum())
    np.testing.assert_allclose(sums.statistics[0, :, -len(cells) :], softmax(joint, axis=1).T @ matrix)


@pytest.mark.parametrize("counts", [(900, 0, 0), (30, 2, 0), (60, 30, 10), (5400, 5000, 4600), (10**6, 990_000, 10**6)])
def test_the_concentration_is_the_best_of_them_all(counts):
    family, counts = (
        one_even_row(),
        np.array(counts),
    )
    pseudocounts, n = CONCENTRATIONS[:, None] / 3 * np.ones(3), counts.sum()
    in_use = (counts / (counts + pseudocounts + 1)).sum(1) - n / (n + CONCENTRATIONS + 1)
    lengths = ROUNDING_COST * np.maximum(in_use, 0) - dirichlet_multinomial.logpmf(counts, pseudocounts, n)
    assert family.estimate(np.r_[1.0, counts])[LEVEL] == lengths.argmin()
