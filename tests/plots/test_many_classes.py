"""Order and colour follow the tree, and long data are drawn whole."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import mmlseq
from mmlseq import proteins
from mmlseq.base.display import as_text
from mmlseq.plots.checks import plot_dwell_times
from mmlseq.plots.grouping import KINDS_OF_LETTER, group_table, grouping_of
from mmlseq.plots.palette import palette_of
from mmlseq.plots.style import class_colours, new_axes
from mmlseq.proteins.motifs import MOTIFS
from tests.cli_runner import run
from tests.walk import walk_model


def in_blocks(n_classes, n_blocks=3):
    """Class k is in block k mod ``n_blocks``, which is left once in a hundred rows."""
    blocks = np.arange(n_classes) % n_blocks
    same = blocks[:, None] == blocks
    transitions = np.where(same, 0.99 / same.sum(1), 0.01 / (~same).sum(1))
    parameters = {"x": {"mean": 5.0 * np.arange(n_classes), "sd": np.ones(n_classes)}}
    return mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, parameters, transitions), blocks


def test_the_matrix_shows_its_blocks():
    model, _ = in_blocks(9)
    drawn = mmlseq.plot_transitions(model, new_axes((5, 4))).images[0].get_array()
    np.testing.assert_array_equal(drawn > 0.1, np.kron(np.eye(3), np.ones((3, 3))))


def test_like_classes_have_like_colours():
    model, blocks = in_blocks(9)
    colours = palette_of(model).colours
    nearest = cdist(colours, class_colours(3)).argmin(1)
    assert len(np.unique(colours, axis=0)) == 9
    np.testing.assert_array_equal(nearest[:, None] == nearest, blocks[:, None] == blocks)


def test_protein_classes_carry_their_letters_and_names():
    assert sorted("".join(KINDS_OF_LETTER)) == sorted(MOTIFS)
    model = proteins.alphabet()
    letters = proteins.describe_classes(model)["letter"]
    ax = mmlseq.plot_transitions(model, new_axes((8, 8)))
    ticks = [tick.get_text() for tick in ax.get_yticklabels()]
    assert all(letters[int(tick[1:])] == tick[0] for tick in ticks)
    assert "H: helix" in [text.get_text() for text in ax.get_legend().texts]
    assert "H: helix" in run("show", "protein").out


def test_groups_have_their_share_and_their_chance_of_staying():
    model, _ = in_blocks(9)
    groups = group_table(model, grouping_of(model))
    np.testing.assert_allclose(groups[["abundance", "stay"]], [[1 / 3, 0.99]] * 3)


def test_few_classes_print_their_transitions_and_many_their_groups(tmp_path):
    walk_model().save(tmp_path / "few.json")
    assert "0.950  0.050" in run("show", tmp_path / "few.json").out
    in_blocks(60)[0].save(tmp_path / "many.json")
    assert len(run("show", tmp_path / "many.json").out.splitlines()) < 20
    assert len(run("show", tmp_path / "many.json", "--all").out.splitlines()) > 60


def test_memberships_cover_every_row_by_date():
    model, _ = in_blocks(3)
    days = pd.date_range("1990-01-01", periods=6000)
    table = pd.DataFrame({"x": np.repeat([0.0, 10.0], [4500, 1500])}, days)
    ax = mmlseq.plot_memberships(model, table, new_axes((5, 2)))
    coloured = ax.images[0].get_array().min(2) < 0.5
    np.testing.assert_allclose(coloured.mean(1), [0.75, 0, 0.25], atol=0.001)
    assert ax.get_xlim() == (7305, 13305)  # days since 1970


def test_a_track_has_each_step_in_its_class_s_colour_and_none_between_animals():
    model, _ = in_blocks(3)
    table = pd.DataFrame({"x": [0, 10, 5, 0, 0, 0], "east": [0, 5, 1, 6, 2, np.nan], "north": 0, "id": list("ababab")})
    lines = mmlseq.plot_track(model, table, "east", "north", new_axes((4, 4)), sequence="id").collections[0]
    assert [step[:, 0].tolist() for step in lines.get_segments()] == [[0, 1], [1, 2], [5, 6]]
    np.testing.assert_allclose(lines.get_colors()[:, :3], class_colours(3)[[0, 1, 2]])
    with pytest.raises(mmlseq.InputError, match="no row has both"):
        mmlseq.plot_track(model, table.assign(north=np.nan), "east", "north")


def test_values_with_memory_are_divided_among_the_classes():
    noise = np.random.default_rng(0).normal(size=601)
    table = pd.DataFrame({"x": (noise[1:] + 0.8 * noise[:-1] + 20 * (np.arange(600) >= 450)).round(2)})
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian(lags=1)}, n_classes=2)
    bars = [patch.get_data() for patch in mmlseq.plot_attribute(model, "x", table, new_axes((4, 3))).patches]
    areas = [(top - floor) @ np.diff(edges) for top, edges, floor in bars]
    np.testing.assert_allclose(areas, [0.75, 0.25], atol=0.01)
    assert "drawn from the model" in mmlseq.plot_attribute(model, "x", ax=new_axes((4, 3))).get_xlabel()


def test_the_model_s_line_follows_visits_that_are_not_geometric():
    random = np.random.default_rng(0)
    visits = 1 + random.poisson(9, 120)
    table = pd.DataFrame({"x": random.normal(np.repeat(8 * (np.arange(120) % 2), visits)).round(1)})
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian()}, n_classes=2, durations=True)
    times, lasting = plot_dwell_times(model, table, 0, new_axes((4, 3))).lines[1].get_data()
    np.testing.assert_allclose(lasting, stats.poisson.sf(times - 2, 9), atol=0.15)


def test_each_estimate_is_printed_in_its_own_unit():
    table = pd.DataFrame({"term": ["level", "slope"], "estimate": [3189.352, 0.000213], "se": [295.28, 0.000101]})
    assert as_text(table).to_numpy().tolist() == [["level", "3,189.4", "295.3"], ["slope", "0.000213", "0.000101"]]
