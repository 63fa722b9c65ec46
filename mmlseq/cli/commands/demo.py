"""The command that shows the whole job on real data."""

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

_FILES = ("ramachandran.png", "transitions.png", "report.html", "model.json")
_SEARCHES: dict[str, dict[str, Any]] = {
    "one class": {"order": 0, "n_classes": 1, "max_classes": None},
    "Snob (order 0)": {"order": 0},
    "Markov (order 1)": {"order": 1},
}


def demo(
    *,
    folder: Annotated[Path, output_option("For the files.", "FOLDER")] = Path("mmlseq-demo"),
    search: Search,
    progress: Progress = None,
    as_json: Json = False,
) -> None:
    """Classify and draw the backbone angles of real proteins."""
    files = [str(folder / name) for name in _FILES]
    for file in files:
        check_output(file)
    table = mmlseq.example_proteins()
    tell(f"classifying the angles phi and psi of {len(table):,} residues in {table['chain'].nunique()} protein chains")
    angle = mmlseq.VonMises(unit="degrees", accuracy=0.1)
    attributes = {"phi": angle, "psi": angle}
    fit = partial(mmlseq.fit, table, attributes, sequence="segment", progress=progress, **vars(search))
    with Keeper() as keeper:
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
            print_table(best.summary(), index=True)
            print("\nMessage lengths in nits; the shortest is the best explanation:")
            print_table(_message_lengths(models))
    _illustrate(best, table, folder)
    tell(f"wrote {', '.join(_FILES)} in {folder}")


def _message_lengths(models: "dict[str, Model]") -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for name, model in models.items():
        length = model.message_length
        rows.append((name, model.n_classes, length.hypothesis, length.data, length.hypothesis + length.data))
    return pd.DataFrame(rows, columns=["model", "classes", "hypothesis", "data", "total"])


def _illustrate(model: "Model", table: "pd.DataFrame", folder: Path) -> None:
    from mmlseq.plots.ramachandran import plot_ramachandran
    from mmlseq.plots.style import new_axes

    mmlseq.write_report(model, table, folder / "report.html", title="Backbone angles of proteins")
    angles = plot_ramachandran(model, table, new_axes((7.5, 7)))
    save_figure(angles.figure, folder / "ramachandran.png")
    transitions = mmlseq.plot_transitions(model, new_axes((7.5, 6.5)))
    save_figure(transitions.figure, folder / "transitions.png")


COMMANDS = [demo]
