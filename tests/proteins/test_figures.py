import io

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose

import mmlseq
from mmlseq import InputError
from mmlseq.plots import proteins as plots
from mmlseq.plots.style import new_axes
from mmlseq.proteins import classify_residues
from tests.protein_builder import many_classes, small_alphabet


@pytest.fixture
def ax():
    return new_axes((5, 5))


def outlines(ax, k):
    return next(each for each in ax.collections if each.get_gid() == f"class-{k}").get_segments()


@pytest.mark.parametrize(("correlation", "unit"), [(-0.7, "degrees"), (None, "radians")])
def test_each_outline_holds_its_share_of_the_class_even_across_the_edge(ax, correlation, unit):
    model = small_alphabet(correlation, unit)
    table = model.sample(12_000, seed=0)
    plots.plot_ramachandran(model, table, ax, mass=0.7)
    assert [len(outlines(ax, k)) for k in range(3)] == [1, 2, 1]
    for k, rows in table.groupby("class"):
        inside = sum(Path(line).contains_points(rows[["phi", "psi"]]) for line in outlines(ax, k))
        assert inside.mean() == pytest.approx(0.7, abs=0.04)
    assert ax.get_xlim()[1] == pytest.approx(180 if unit == "degrees" else np.pi)


def test_angles_can_be_swapped_and_need_no_table(ax):
    plots.plot_ramachandran(small_alphabet(), ax=ax, angles=["psi", "phi"])
    assert_allclose(outlines(ax, 0)[0].mean(0), [-43, -63], atol=1)
    assert ax.get_xlabel() == "ψ (degrees)"


def test_a_model_without_two_angles_is_refused(ax):
    model = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, {"x": {"mean": [0], "sd": [1]}})
    with pytest.raises(InputError, match="two angles"):
        plots.plot_ramachandran(model, ax=ax)


def test_the_graph_of_a_cycle_has_its_arrows_and_keeps_neighbours_close(ax):
    plots.plot_transition_graph(many_classes(12), ax)
    assert {patch.get_gid() for patch in ax.patches} == {f"{k}-{(k + 1) % 12}" for k in range(12)}
    places = ax.collections[0].get_offsets()
    assert np.all(np.hypot(*(places - np.roll(places, 6, 0)).T) > 3 * np.hypot(*(places - np.roll(places, 1, 0)).T))


def test_the_tree_puts_like_classes_side_by_side(ax):
    plots.plot_class_tree(many_classes(8), ax)
    leaves = [int(label.get_text().split()[0]) for label in ax.get_yticklabels()]
    assert sorted(leaves) == list(range(8))
    assert set(np.diff(leaves) % 8) <= {1, 7}


def test_the_strip_shows_one_chain_with_its_breaks(ax):
    model, table = small_alphabet(), mmlseq.read_dihedrals(mmlseq.example_structures(), max_b_factor=60)
    plots.plot_class_strip(model, table, "U", ax)
    rows = table[table["chain"] == "U"]
    assert_allclose(ax.containers[0].datavalues, classify_residues(model, rows)["probability"])
    assert len(ax.collections[0].get_segments()) == rows["segment"].nunique() - 1
    with pytest.raises(InputError, match="2beg_A, 4cup_A"):
        plots.plot_class_strip(model, table, "A", ax)


@pytest.mark.parametrize("plot", [plots.plot_enrichment, plots.plot_cross_table])
def test_heat_maps_match_classes_to_labels_that_stay_text(ax, plot):
    table = small_alphabet().sample(300, seed=0)
    table["label"] = np.array(["$a^$", "b", "c"])[table["class"]]
    plot(small_alphabet(), table, "label", ax)
    assert ax.images[0].get_array().argmax(0).tolist() == [0, 1, 2]
    ax.figure.savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize("n", [1, 2])
def test_the_fewest_classes_can_be_drawn(n):
    model = many_classes(n)
    assert len(plots.plot_transition_graph(model, new_axes((4, 4))).texts) == n
    assert outlines(plots.plot_ramachandran(model, model.sample(1, seed=0), new_axes((4, 4))), 0)
