"""The commands that infer what is unseen: classes from the past alone, later rows, missing values and paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from mmlseq.cli import options as o
from mmlseq.cli.output import check_output

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq.cli.reading import Rows
    from mmlseq.model.model import Model

Level = Annotated[float, typer.Option("--level", metavar="P", help="The probability that an interval holds.")]


@contextmanager
def opened(
    model_file: str, files: list[str], output: str | None, sequence: str | None, lengths: str | None, keep: bool = False
) -> Iterator[tuple["Model", "Rows"]]:
    """The model and its rows. Within the block, a bad value is reported by file and line."""
    check_output(output, [model_file, *files])
    from mmlseq.cli.reading import load_model, read_for

    model = load_model(model_file)
    rows = read_for(model, files, sequence, lengths, keep=keep)
    with rows.located():
        yield model, rows


def write(table: "pd.DataFrame", output: str | None) -> None:
    from mmlseq.readers.writing import write_table

    write_table(table, output)


def _headed(probabilities: "pd.DataFrame") -> "pd.DataFrame":
    return probabilities.round(6).rename(columns="p({})".format)


def filter_(
    model_file: o.ModelFile,
    files: o.Inputs,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
) -> None:
    """Give each row its class probabilities without look-ahead."""
    with opened(model_file, files, output, sequence, lengths, keep=True) as (model, rows):
        probabilities = model.filter(rows.table, **rows.keywords)
    results = _headed(probabilities)
    results.insert(0, "class", model.classes[probabilities.to_numpy().argmax(1)])
    write(rows.beside(results), output)


def forecast(
    model_file: o.ModelFile,
    files: o.Inputs,
    steps: Annotated[int, typer.Option("--steps", min=1, metavar="N", help="How many rows ahead.")] = 1,
    level: Level = 0.95,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
) -> None:
    """Predict the classes and attributes after each sequence's end."""
    with opened(model_file, files, output, sequence, lengths) as (model, rows):
        classes = model.forecast(rows.table, steps, **rows.keywords)
        attributes = model.forecast_attributes(rows.table, steps, level, **rows.keywords)
    result = _headed(classes).join(attributes)
    if rows.sequence is None and lengths is None and len(files) > 1:
        result = result.rename(index=dict(enumerate(files)), level=0)
    if rows.sequence == "step" and result.index.nlevels > 1:
        result = result.rename_axis(["input step", "step"])
    write(result.reset_index(allow_duplicates=True), output)


def impute(
    model_file: o.ModelFile,
    files: o.Inputs,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
) -> None:
    """Fill in missing values from the rest of their sequences."""
    from mmlseq.engine.layout import columns_of

    with opened(model_file, files, output, sequence, lengths, keep=True) as (model, rows):
        filled = model.impute(rows.table, **rows.keywords)
    shown = rows.shown.copy()
    for name, family in model.attributes.items():
        if family.discrete:  # so that other commands can read the file
            filled[name] = filled[name].round().astype("int64")
        for column in columns_of(name):
            shown[column] = filled[column].array
    write(shown, output)


def paths(
    model_file: o.ModelFile,
    files: o.Inputs,
    n_paths: Annotated[int, typer.Option("-n", "--paths", min=1, metavar="N", help="How many paths.")] = 10,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    seed: o.Seed = 0,
) -> None:
    """Draw paths of classes from the posterior."""
    with opened(model_file, files, output, sequence, lengths, keep=True) as (model, rows):
        drawn = model.sample_paths(rows.table, n_paths, seed, **rows.keywords)
    write(rows.beside(drawn.add_prefix("path ")), output)


COMMANDS = [filter_, forecast, impute, paths]
