"""The command that shows the whole job on real data."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmlseq.cli import options as o
from mmlseq.cli.output import check_output, describe, print_json, print_table, tell
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq.model.model import Model


def demo(
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="For the files.")] = Path(
        "mmlseq-demo"
    ),
    max_classes: o.MaxClasses = None,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    time_limit: o.TimeLimit = None,
    progress: o.Progress = None,
    as_json: o.Json = False,
) -> None:
    """Classify and draw the backbone angles of real proteins."""
    files = {name: folder / name for name in ("ramachandran.png", "transitions.png", "report.html", "model.json")}
    for path in files.values():
        check_output(str(path))
    import mmlseq

    table = mmlseq.example_proteins()
    tell(f"classifying the angles phi and psi of {len(table):,} residues in {table['chain'].nunique()} protein chains")
    angle = mmlseq.VonMises(unit="degrees", accuracy=0.1)
    fit = partial(mmlseq.fit, table, {"phi": angle, "psi": angle}, sequence="segment")
    searches: dict[str, dict[str, Any]] = {
        "one class": {"order": 0, "n_classes": 1},
        "Snob (order 0)": {"order": 0, "max_classes": max_classes},
        "Markov (order 1)": {"order": 1, "max_classes": max_classes},
    }
    with Keeper() as keeper:
        models = {}
        for name, own in searches.items():
            models[name] = keeper.fit(fit, **own, seed=seed, threads=threads, time_limit=time_limit, progress=progress)
            if keeper.interrupted:
                break
        best = min(models.values(), key=lambda model: model.message_length.total)
        keeper.save(best.save, str(files["model.json"]))
        if as_json:
            print_json({**describe(best), "lengths": _message_lengths(models), "files": list(files.values())})
        else:
            print_table(best.summary(), index=True)
            print("\nMessage lengths in nits; the shortest is the best explanation:")
            print_table(_message_lengths(models))
    _illustrate(best, table, files)
    tell(f"wrote {', '.join(files)} in {folder}")


def _message_lengths(models: "dict[str, Model]") -> "pd.DataFrame":
    import pandas as pd

    lengths = pd.DataFrame(
        [(name, m.n_classes, m.message_length.hypothesis, m.message_length.data) for name, m in models.items()],
        columns=["model", "classes", "hypothesis", "data"],
    )
    return lengths.assign(total=lengths["hypothesis"] + lengths["data"])


def _illustrate(best: "Model", table: "pd.DataFrame", files: dict[str, Path]) -> None:
    import mmlseq
    from mmlseq.base.files import replacing
    from mmlseq.plots.classes import plot_transitions
    from mmlseq.plots.ramachandran import plot_ramachandran
    from mmlseq.plots.style import new_axes

    mmlseq.write_report(best, table, files["report.html"], title="Backbone angles of proteins")
    for name, ax in {
        "ramachandran.png": plot_ramachandran(best, table, new_axes((7.5, 7))),
        "transitions.png": plot_transitions(best, new_axes((7.5, 6.5))),
    }.items():
        with replacing(files[name]) as scratch:
            ax.figure.savefig(scratch, dpi=150)  # type: ignore[union-attr]


COMMANDS = [demo]
