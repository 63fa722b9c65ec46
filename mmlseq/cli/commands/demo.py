"""The command that shows the whole job on real data."""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.cli.destinations import check_output
from mmlseq.cli.models import describe
from mmlseq.cli.options import Json, Progress, Search, output_option
from mmlseq.cli.output import print_json, print_table, save_figure, tell
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq import Model

_FILES = ("ramachandran.png", "chain.png", "transitions.png", "report.html", "model.json")
_SEARCHES: dict[str, dict[str, Any]] = {
    "one class": {"order": 0, "n_classes": 1, "max_classes": None},
    "Snob: each residue alone": {"order": 0},
    "Markov: given the one before": {"order": 1},
}
_INTRODUCTION = """\
The shape of a protein is set by two angles, phi and psi, at each residue.
We send those of {n_rows:,} residues, from {n_chains} unrelated chains, in a message that
first states some classes and then the data. Lengths are in nits (1.44 bits),
and the shortest message is the best explanation.
"""
_OUTCOME = """
The shortest has {classes}, found from the angles alone. They are the known
shapes of proteins, and each tends to give way to certain others:
"""


def demo(
    *,
    folder: Annotated[Path, output_option("For the files.", "FOLDER")] = Path("mmlseq-demo"),
    search: Search,
    progress: Progress = None,
    as_json: Json = False,
) -> None:
    """Classify and draw the backbone angles of real proteins."""
    from mmlseq.base.display import counted

    files = [str(folder / name) for name in _FILES]
    for file in files:
        check_output(file)
    table = mmlseq.example_proteins()
    if not as_json:
        print(_INTRODUCTION.format(n_rows=len(table), n_chains=table["chain"].nunique()), flush=True)
    angle = mmlseq.VonMises(unit="degrees", accuracy=0.1)
    attributes = {"phi": angle, "psi": angle}
    fit = partial(mmlseq.fit, table, attributes, sequence="segment", progress=progress, **vars(search))
    with Keeper() as keeper, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the count is not certain")  # the report says so, of the model that is kept
        models = {}
        for name, keywords in _SEARCHES.items():
            models[name] = keeper.fit(fit, **keywords)
            if keeper.interrupted:
                break
        best = min(models.values(), key=lambda model: model.message_length.total)
        keeper.save(best.save, str(folder / "model.json"))
        if as_json:
            print_json(describe(best) | {"lengths": _message_lengths(models), "files": files})
        else:
            lengths = _message_lengths(models)
            print_table(lengths.set_index("model").map("{:,.0f}".format), index=True, right=True)
            print(_OUTCOME.format(classes=counted(best.n_classes, "class")))
            print_table(_shapes(best))
    _illustrate(best, table, folder)
    tell(f"open {folder / 'report.html'}, or the pictures beside it")


def _message_lengths(models: "dict[str, Model]") -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for name, model in models.items():
        length = model.message_length
        rows.append((name, model.n_classes, length.hypothesis, length.data, length.hypothesis + length.data))
    return pd.DataFrame(rows, columns=["model", "classes", "hypothesis", "data", "total"])


def _shapes(model: "Model") -> "pd.DataFrame":
    """A row for each letter, with the angles of its most abundant class."""
    from mmlseq.plots.grouping import group_table, grouping_of

    grouping = grouping_of(model)
    largest = (model.abundances[:, None] * grouping.members).argmax(0)
    shapes = group_table(model, grouping).drop(columns="stay", errors="ignore")
    shapes["classes"] = grouping.members.sum(0).astype(int)
    shapes["%"] = (100 * shapes.pop("abundance")).round().astype(int)
    for angle in ("phi", "psi"):
        shapes[angle] = model.parameters[angle]["mean"][largest].round().astype(int)
    return shapes.filter(["letter", "classes", "%", "phi", "psi", "leaves for"])


def _illustrate(model: "Model", table: "pd.DataFrame", folder: Path) -> None:
    from mmlseq.plots.proteins import plot_class_strip, plot_ramachandran
    from mmlseq.plots.style import new_axes

    mmlseq.write_report(model, table, folder / "report.html", title="Backbone angles of proteins")
    angles = plot_ramachandran(model, table, new_axes((7.5, 7.4)))
    angles.set_title("The classes of backbone angles. Each outline holds half of a class", size=10)
    chain = plot_class_strip(model, table, ax=new_axes((10, 3.2)))
    chain.set_title("One chain: each residue's letter, how sure its class is (above), and its amino acid", size=10)
    transitions = mmlseq.plot_transitions(model, new_axes((7.5, 7)))
    transitions.set_title("Which class follows which along a chain", size=10)
    for name, ax in (("ramachandran.png", angles), ("chain.png", chain), ("transitions.png", transitions)):
        save_figure(ax.figure, folder / name)


COMMANDS = [demo]
