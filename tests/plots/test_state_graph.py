import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from experiments.surprises import simulated_visits
from mmlseq import fit_state_graph
from mmlseq.plots.state_graph import plot_state_graph, write_dot

NAMES = ['$\\x$ "a"\\', "<b>&lt;\\N"]


@pytest.fixture(scope="module")
def model():
    return fit_state_graph(simulated_visits(50, 0)).renamed(NAMES)


def test_the_plot_shows_each_arrow_but_none_from_the_end(model):
    ax = plot_state_graph(model, Figure().subplots())
    ax.figure.draw_without_rendering()
    assert len(ax.patches) == 3
    assert {f"{p:.2g}" for p in model.transitions[0]} <= {text.get_text() for text in ax.texts}
    assert len(plot_state_graph(model, Figure().subplots(), states=NAMES[:1]).patches) == 2


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_names_as_they_are(model, tmp_path):
    write_dot(model, tmp_path / "g.dot")
    drawn = subprocess.run(["dot", "-Tsvg", tmp_path / "g.dot"], capture_output=True, check=True).stdout
    texts = [each.text for each in ElementTree.fromstring(drawn).iterfind(".//{*}text")]
    assert set(NAMES) <= set(texts) and len(texts) == 5


def test_many_states_are_drawn_in_outline():
    walks = [list("abcdefghij"[:length]) for length in range(1, 11)] * 20
    steps = "; ".join(f"{a} -> {b}, quit" for a, b in zip("abcdefghi", "bcdefghij", strict=True))
    states = "; ".join(f"{name}: {name}" for name in "abcdefghij")
    model = fit_state_graph(walks, f"{states}; quit: <end>; start -> a; {steps}; j -> quit")
    ax = plot_state_graph(model, Figure().subplots())
    texts = {text.get_text() for text in ax.texts}
    assert len(ax.patches) == 10 and "quit" not in texts and {"ends 0.5", "ends 1"} <= texts
    assert len(plot_state_graph(model, Figure().subplots(), least=0.05).patches) == 20
