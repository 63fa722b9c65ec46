import math

import numpy as np
import pandas as pd
import pytest

import mmlseq
from experiments.surprises import simulated_visits
from mmlseq import InputError, Notice, fit_state_graph, grow_state_graph, surprising_prefixes
from mmlseq.base.symbols import END
from mmlseq.state_graphs.edits import proposals
from mmlseq.state_graphs.weighted import WeightedGraph

U = "/updates"
BY_HAND = """
all: <rest>; quit: <end>; one, two, three, four: /updates
start -> all, one; all -> all, quit
one -> two -> three -> four -> quit; two -> quit
"""
HIDDEN = "a, b: *; quit: <end>; start -> a, b; a, b -> *"


@pytest.fixture(scope="module")
def visits():
    return simulated_visits(600, seed=1)


def test_the_starting_model_is_symbol_frequencies(visits):
    model, pages = fit_state_graph(visits), visits["symbol"][visits["symbol"] != END]
    assert list(model.classes) == ["all", "quit"] and model.initial.tolist() == [1, 0]
    assert model.transitions[0, 1] == pytest.approx(600 / len(pages), abs=0.003)
    emitted = dict(
        zip(model.attributes["symbol"].alphabet, model.parameters["symbol"]["probabilities"][0], strict=True)
    )
    assert emitted[U] == pytest.approx((pages == U).mean(), abs=0.003) and emitted[END] == 0
    assert math.isfinite(model.code_lengths(pd.DataFrame({"session": 1, "symbol": ["/new", END]})).sum())


@pytest.mark.parametrize("seed", range(3))
def test_twice_or_four_times_is_found_and_then_explained(seed):
    visits = simulated_visits(1000, seed)
    top = surprising_prefixes(fit_state_graph(visits), visits)["prefix"].tolist()
    assert top[0] == (U, U) and {(U, U, END), (U, U, U, U, END), (U, END)} <= set(top[:8])
    growth = grow_state_graph(visits)
    assert not any(prefix[0] == U for prefix in surprising_prefixes(growth.model, visits)["prefix"])
    assert growth.model.n_classes <= 8 and (growth.steps["nits"] < 0).all() and growth.target_cost == 0


def test_a_graph_written_by_hand_explains_it_too(visits):
    model = fit_state_graph(visits, BY_HAND)
    assert not any(prefix[0] == U for prefix in surprising_prefixes(model, visits)["prefix"])
    assert model.decode(pd.DataFrame({"session": 1, "symbol": [U, U, END]})).tolist() == ["one", "two", "quit"]
    with pytest.raises(InputError, match="row 1 of sequence 7 is impossible"):
        model.decode(pd.DataFrame({"session": 7, "symbol": [U, END]}))


def test_random_browsing_grows_nothing(visits):
    browsing = visits[~visits["session"].isin(visits["session"][visits["symbol"] == U])]
    assert grow_state_graph(browsing).model.n_classes == 2


@pytest.mark.parametrize("graph", [None, HIDDEN])
def test_a_target_is_reached_and_the_graph_is_paid_for(visits, graph, tmp_path):
    growth = grow_state_graph(visits, graph, target=0.012)
    model = growth.model
    assert surprising_prefixes(model, visits, 0.012).empty
    assert growth.steps["forced"].any() and growth.target_cost > 0
    assert model.code_lengths(visits).sum() == pytest.approx(model.message_length.data)
    given = fit_state_graph(visits, str(growth.graph))
    assert np.array_equal(given.transitions > 0, model.transitions > 0)
    added = model.n_classes - fit_state_graph(visits, graph).n_classes
    assert model.message_length.parts["structure"] > given.message_length.parts["structure"] + added * math.log(8)
    model.save(tmp_path / "m.json")
    again = mmlseq.load(tmp_path / "m.json").refit(visits, max_iter=0)
    assert again.message_length.total == pytest.approx(model.message_length.total)


def test_edits_change_no_probability(visits):
    graph = WeightedGraph.at_random(mmlseq.StateGraph.parse(HIDDEN), ("/", U, END), np.random.default_rng(0))
    offers = list(proposals(graph, [graph.symbols.index(symbol) for symbol in (U, "/", U, U, END)]))
    assert len(offers) == 2
    symbols = visits[visits["symbol"].isin(graph.symbols)].groupby("session").filter(lambda rows: len(rows) > 1)

    def log_likelihood(graph):
        attributes = {"symbol": mmlseq.Categorical(graph.symbols, open=True)}
        parameters = {"symbol": {"probabilities": graph.emissions}}
        model = mmlseq.Model.from_parameters(attributes, parameters, graph.transitions, graph.initial)
        return model.log_likelihood(symbols, sequence="session")

    for offer in offers:
        assert log_likelihood(offer) == pytest.approx(log_likelihood(graph))


def test_limits_are_announced(visits):
    with pytest.warns(Notice, match="still off by .* max_classes"):
        assert grow_state_graph(visits, target=0.001, max_classes=4).model.n_classes <= 4
    with pytest.warns(Notice, match="time ran out"):
        assert grow_state_graph(visits, time_limit=0).model.stopped == "time limit"


def test_slips_are_explained(visits):
    with pytest.raises(InputError, match=r"row \d+ of sequence \d+ is impossible in this state graph"):
        fit_state_graph(visits, BY_HAND.replace("; two -> quit", ""))
    with pytest.raises(InputError, match="comes after the end"):
        fit_state_graph(visits, sequence=None)
    with pytest.raises(InputError, match="no sequence ends"):
        fit_state_graph(visits[visits["symbol"] != END])
    with pytest.warns(Notice, match="did you mean '/updates'"):
        fit_state_graph(visits, BY_HAND.replace(U, "updates"))


def test_the_nasa_log(real_data):
    visits = mmlseq.read_sessions(real_data / "logs" / "nasa_19950801.log")
    with pytest.warns(Notice, match="max_classes"):
        model = grow_state_graph(visits, max_classes=16).model
    assert surprising_prefixes(fit_state_graph(visits), visits)["interest"][0] > 0.3
    assert surprising_prefixes(model, visits, 0.1).empty


def test_the_smallest_graph_meets_the_target_with_fewer_states():
    """Three ways in lead to one run of images, which the shortest message also tells apart by rarer events."""
    walks = []
    for number, page in enumerate("abc"):
        walks += [[page, "i", "i", "i"]] * 300 + [[page, f"rare {number}", f"rarer {number}"]] * 12
    growth = grow_state_graph(walks, target=0.03)
    assert surprising_prefixes(growth.smallest, walks, 0.03).empty
    assert sum(name.startswith("i") for name in growth.smallest.classes) <= 4
    assert growth.smallest.n_classes < growth.model.n_classes
    assert growth.smallest.message_length.total > growth.shortest.message_length.total
    refitted = fit_state_graph(walks, growth.smallest_graph)
    assert refitted.message_length.data == pytest.approx(growth.smallest.message_length.data, abs=1)
