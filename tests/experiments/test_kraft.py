"""Lengths belong to a code only if exp(-length) sums to at most 1 over everything that could be sent."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import mmlseq
from mmlseq.state_graphs.edits import dedicate, divert
from mmlseq.state_graphs.weighted import WeightedGraph


def kraft_sum(n_levels, shape, **settings):
    attributes = dict.fromkeys(range(shape[1]), mmlseq.Categorical(range(n_levels)))
    tables = (np.reshape(cells, shape) for cells in itertools.product(range(n_levels), repeat=math.prod(shape)))
    return sum(math.exp(-mmlseq.fit(table, attributes, threads=1, **settings).message_length.total) for table in tables)


@pytest.mark.parametrize("order", [0, 1, None])
@pytest.mark.parametrize(("n_levels", "shape"), [(2, (4, 1)), (3, (2, 1)), (2, (2, 2))])
def test_the_shortest_messages_form_a_code(n_levels, shape, order):
    assert 0.1 < kraft_sum(n_levels, shape, order=order) <= 1


@pytest.mark.parametrize("order", [0, 1])
def test_messages_with_two_classes_keep_within_their_share(order):
    # So few rows seldom choose two classes. Naming that count takes two bits, and naming the order one.
    assert 0.001 < kraft_sum(2, (4, 1), order=order, n_classes=2) <= 1 / 8


@pytest.mark.parametrize(
    ("graph", "alphabet", "longest", "n_sequences"),
    [
        (None, "a", 12, 1),
        ("x: a; quit: <end>; start -> x; x -> x, quit", "a", 12, 1),
        ("x: a; y: b; quit: <end>; start -> x, y; x, y -> quit", "ab", 1, 4),
        ("x, y: a; quit: <end>; start -> x, y; x, y -> *", "a", 8, 1),
    ],
)
def test_the_messages_of_a_state_graph_form_a_code(graph, alphabet, longest, n_sequences):
    words = [word for n in range(1, longest + 1) for word in itertools.product(alphabet, repeat=n)]
    every = [each for each in itertools.product(words, repeat=n_sequences) if set().union(*each) == set(alphabet)]
    given = [mmlseq.fit_state_graph(each, graph, threads=1).message_length.total for each in every]
    grown = [mmlseq.grow_state_graph(each, graph, threads=1).model.message_length.total for each in every]
    # A bit names the order, and one more ends the edits. So few symbols call for none.
    assert 0.05 < np.exp(np.negative(given)).sum() <= 1 / 2
    assert grown == pytest.approx(np.add(given, math.log(2)))


def test_the_edits_of_a_state_graph_keep_within_their_share():
    shape = mmlseq.StateGraph.parse("x, y: *; quit: <end>; x, y -> *")
    graph = WeightedGraph.at_random(shape, ("a", "b", "c", "<end>"), np.random.default_rng(0))
    graph = replace(graph, symbols=(*graph.symbols, "any other"))  # which the code counts as a place too
    symbols = [(state, code) for state, code in np.argwhere(graph.emissions) if graph.states[state] != "quit"]
    edits = [dedicate(graph, state, code) for state, code in symbols]
    edits += [divert(graph, row - 1, target) for row, target in np.argwhere(np.roll(graph.arrows, 1, axis=0))]
    assert sum(math.exp(graph.cost - edit.cost) for edit in edits) == pytest.approx(1 / 2)
