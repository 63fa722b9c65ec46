import numpy as np
import pytest

import mmlseq
from mmlseq.plots.style import new_axes


def area(ax):
    (model,) = [line for line in ax.lines if line.get_label() == "Model"]
    density, edges, _ = ax.patches[0].get_data()
    return np.trapezoid(model.get_ydata(), np.log10(model.get_xdata())), density @ np.diff(np.log10(edges))


def test_a_long_tail_gets_a_log_axis_on_which_areas_are_probabilities():
    parameters = {"step": {"mean": [0.1, 10], "shape": [2, 2]}}
    model = mmlseq.Model.from_parameters({"step": mmlseq.Gamma()}, parameters, initial=[0.7, 0.3])
    ax = mmlseq.plot_attribute(model, "step", model.sample(2000, seed=0))
    assert ax.get_xscale() == "log"
    assert area(ax) == pytest.approx((1, 1), abs=0.02)


def test_a_short_tail_keeps_a_linear_axis():
    model = mmlseq.Model.from_parameters({"step": mmlseq.Gamma()}, {"step": {"mean": [1], "shape": [1]}}, initial=[1])
    assert mmlseq.plot_attribute(model, "step", model.sample(2000, seed=0)).get_xscale() == "linear"


def test_an_angle_has_no_sliver_of_a_last_bar():
    attributes = {"turn": mmlseq.VonMises("radians", 0.0001)}
    model = mmlseq.Model.from_parameters(attributes, {"turn": {"mean": [3], "kappa": [1]}}, initial=[1])
    widths = np.diff(mmlseq.plot_attribute(model, "turn", model.sample(725, seed=0)).patches[0].get_data().edges)
    assert widths.sum() == pytest.approx(2 * np.pi, abs=1e-3)
    assert widths.min() > 0.99 * widths.max()


def test_long_names_are_told_apart():
    names = [f"foraging in shallow water {when} near the colony" for when in ("at night", "by day")] + ["rest"]
    model = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, {"x": {"mean": [0, 1, 2], "sd": [1, 1, 1]}})
    ticks = mmlseq.plot_transitions(model.renamed(names), new_axes((5, 5))).get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["forag…r at nigh…", "forag…r by day …", "rest"]
