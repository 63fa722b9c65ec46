import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

import mmlseq
from mmlseq.plots.style import class_colours


def stated(means, transitions=None):
    parameters = {"x": {"mean": means, "sd": np.ones(len(means))}}
    initial = np.full(len(means), 1 / len(means))
    return mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, parameters, transitions, initial)


def groups_of(tree, count):
    cut = tree.cut(count)
    return sorted(sorted(members) for members in cut.groupby(cut).groups.values())


def test_a_chains_tree_parts_its_slow_sets_first_and_every_cut_keeps_the_leaves_together():
    sets = np.arange(9) % 3
    weights = np.array([[1, 0.02, 0.001], [0.02, 1, 0.001], [0.001, 0.001, 1]])[np.ix_(sets, sets)]
    tree = mmlseq.class_tree(stated(np.arange(9), weights / weights.sum(1, keepdims=True)))
    assert is_valid_linkage(tree.linkage)
    assert is_monotonic(tree.linkage)
    assert groups_of(tree, 3) == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]
    assert groups_of(tree, 2) == [[0, 1, 3, 4, 6, 7], [2, 5, 8]]
    for count in range(1, 11):
        assert np.count_nonzero(np.diff(tree.cut(count)[tree.order])) + 1 == min(count, 9)


def test_independent_rows_classes_are_joined_by_likeness():
    model = stated([0, 50, 2, 53, 20]).renamed(list("abcde"))
    for tree in (mmlseq.class_tree(model), mmlseq.class_tree(model, model.sample(500, 0))):
        assert groups_of(tree, 3) == [["a", "c"], ["b", "d"], ["e"]]
    assert mmlseq.class_tree(stated([0])).order.tolist() == [0]


@pytest.mark.parametrize("repeats", [1, 6])
def test_the_timeline_has_real_dates_and_each_regimes_colour(recording, repeats):
    table, _, regimes = recording
    table = pd.concat([table.assign(run=0)] * repeats)
    table.index = pd.date_range("2020-01-01", periods=len(table), freq="h")
    figure = mmlseq.plot_timeline(regimes, table, figure=Figure())
    strip = figure.axes[0].images[0]
    assert strip.get_extent()[0] == dates.date2num(table.index[0])
    share = np.isclose(strip.get_array(), class_colours(1)[0]).all(2).mean()
    assert share == pytest.approx((regimes.decode(table) == 0).mean(), abs=0.01)
