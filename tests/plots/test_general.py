import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import mmlseq
from mmlseq.plots.style import class_colours, literal, new_axes
from tests.walk import fitted_walk, walk_model, walk_rows


@pytest.fixture
def ax():
    return new_axes((5, 4))


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label).get_data()


def test_sixty_colours_differ_and_are_stable():
    colours = class_colours(60)
    assert pdist(colours).min() > 0.04 and np.linalg.norm(np.diff(colours, axis=0), axis=1).min() > 0.25
    np.testing.assert_array_equal(class_colours(3), colours[:3])


def test_literal_text_is_not_parsed(ax):
    ax.set_title(literal(r"$\nonsense^$"))
    ax.figure.draw_without_rendering()
    assert ax.get_title() == r"\$\nonsense^\$"


def test_the_transition_map_has_sources_in_rows(ax):
    assert mmlseq.plot_transitions(walk_model(), ax) is ax
    np.testing.assert_allclose(ax.images[0].get_array(), [[0.95, 0.05], [0.1, 0.9]])


def test_the_strip_shows_the_memberships_of_whole_interleaved_sequences(ax):
    model, rows = fitted_walk(), walk_rows().assign(speed=np.nan, turn=np.nan)
    mixed = rows.iloc[np.arange(300).reshape(3, 100).T.ravel()]
    image = mmlseq.plot_memberships(model, mixed, ax, start=130, n_rows=100).images[0].get_array()
    drawn = (1 - image[:, :, 0]).T / (1 - class_colours(2)[:, 0])
    np.testing.assert_allclose(drawn, model.memberships(rows)[130:230], atol=1e-6)


def test_a_real_attribute_is_the_weighted_mixture(ax):
    x, y = line(mmlseq.plot_attribute(walk_model(), "speed", walk_rows(), ax), "Model")
    np.testing.assert_allclose(y, stats.norm.pdf(x) * 2 / 3 + stats.norm.pdf(x, 8, 1.5) / 3)


def test_a_count_is_drawn_as_probabilities(ax):
    x, y = line(mmlseq.plot_attribute(walk_model(), "calls", ax=ax), "Class 1")
    np.testing.assert_allclose(y, stats.poisson.pmf(x, 6) / 3)


def test_angles_are_wrapped(ax):
    rows = walk_rows()
    heights, edges, _ = (
        mmlseq.plot_attribute(walk_model(), "turn", rows.assign(turn=rows["turn"] % 360), ax).patches[0].get_data()
    )
    assert heights @ np.diff(edges) == pytest.approx(1)


def test_symbols_are_compared_with_the_data(ax):
    rows = walk_rows()
    drawn = mmlseq.plot_attribute(walk_model(), "mark", rows, ax).images[0].get_array()
    shares = rows["mark"].value_counts(normalize=True)
    np.testing.assert_allclose(drawn[-1], [shares[label.get_text()] for label in ax.get_xticklabels()])


def test_the_bars_add_up_to_the_hypothesis(ax):
    bars = mmlseq.plot_message_parts(fitted_walk(), ax).patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(fitted_walk().message_length.hypothesis)


def test_only_counts_that_were_searched_are_joined(ax):
    model = fitted_walk()
    rivals = model.best_by_count(walk_rows(), [1, 3])
    counts, excess = line(mmlseq.plot_lengths(model, ax, searched=rivals), "Searched for")
    assert list(counts) == [1, 2, 3] and excess[1] == 0
    assert excess[2] == pytest.approx(rivals[3].message_length.total - model.message_length.total)
    assert all(each.get_linestyle() == "None" for each in ax.lines if "passing" in each.get_label())


def test_a_fixed_count_shows_no_false_minimum(ax):
    levels = np.random.default_rng(0).normal(8 * (np.arange(600) // 20 % 6)).round(1)
    model = mmlseq.fit(levels, {0: mmlseq.Gaussian()}, n_classes=3)
    assert model.history["length"].min() < model.message_length.total - 1
    mmlseq.plot_lengths(model, ax)
    assert min(each.get_ydata().min() for each in ax.lines) == 0 and "shorter" in ax.get_xlabel()


def test_the_search_trace_only_falls(ax):
    best = mmlseq.plot_search(fitted_walk(), ax).lines[0].get_ydata()
    assert len(best) == len(fitted_walk().history) and np.all(np.diff(best) <= 0) and best[0] > 100
