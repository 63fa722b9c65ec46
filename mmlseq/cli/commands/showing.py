"""The commands that show what a saved model is: by its samples, its classes or a page."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mmlseq
from mmlseq.base.errors import InputError, notify
from mmlseq.cli.destinations import check_json, check_output
from mmlseq.cli.models import load_any, load_classes, load_model, print_chains, print_model
from mmlseq.cli.options import (
    CovariatesFile,
    Inputs,
    Json,
    Lengths,
    ModelFile,
    Output,
    Seed,
    SequenceColumn,
    argument,
    given,
    names,
    option,
    output_option,
    switch,
)
from mmlseq.cli.output import print_written, write_document, write_rows
from mmlseq.cli.regime_results import print_regimes

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq import Model


def simulate(
    model_file: ModelFile,
    n_rows: Annotated[int, typer.Option("-n", "--rows", min=1, metavar="N", help="Rows in each sequence.")] = 1000,
    n_sequences: Annotated[
        int | None, option("--sequences", "N", "How many sequences: 1, or for chains -n.", min=1)
    ] = None,
    covariates: CovariatesFile = None,
    output: Output = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw rows from a model, with their true classes. With --covariates, there is one for each row of that file."""
    from mmlseq.cli.chain_results import simulated_sequences

    check_json(as_json, output == "-")
    check_output(output, [model_file, covariates])
    model = load_classes(model_file)
    if covariates is not None:
        table, n_sequences = _simulated_at(load_model(model_file), covariates, seed)
    elif isinstance(model, mmlseq.ChainMixture):
        n_sequences = n_sequences or n_rows
        table = simulated_sequences(model, n_sequences, seed)
    else:
        n_sequences = n_sequences or 1
        table = _simulated_rows(model, n_sequences, n_rows, seed)
    write_rows(table, output, as_json, n_sequences=n_sequences)


def _simulated_at(model: "Model", file: str, seed: int) -> tuple["pd.DataFrame", int]:
    from mmlseq.cli.input_table import located
    from mmlseq.cli.reading import read_covariates

    with located([file]):
        table = model.sample(seed=seed, covariates=read_covariates(model, file, model.sequence))
    return table, 1 if model.sequence is None else table[model.sequence].nunique()


def _simulated_rows(model: "Model", n_sequences: int, n_rows: int, seed: int) -> "pd.DataFrame":
    import numpy as np

    from mmlseq.base.limits import MAX_SIMULATED_CELLS, refuse_above
    from mmlseq.base.symbols import END

    refuse_above(MAX_SIMULATED_CELLS, n_rows * n_sequences * (len(model.attributes) + 1), "simulated cells")
    table = model.sample(seed=seed, lengths=np.full(n_sequences, n_rows))
    if model.sequence is None and n_sequences > 1:
        column = "sequence number" if "sequence" in table else "sequence"
        table[column] = np.arange(n_sequences).repeat(n_rows)
        notify(f"the model has no sequence column; to keep these sequences apart, read them with --sequence {column!r}")
    for name, family in model.attributes.items():
        if END in (getattr(family, "levels", None) or ()):  # nothing follows it
            is_end = (table[name] == END).to_numpy(bool).reshape(n_sequences, n_rows)
            earlier_ends = is_end.cumsum(axis=1) - is_end
            return table[earlier_ends.ravel() == 0]
    return table


def show(
    model_file: ModelFile,
    every_class: Annotated[bool, switch("--all", "List every class, however many there are.")] = False,
    as_json: Json = False,
) -> None:
    """Print a saved model's classes and message length."""
    model = load_any(model_file)
    if isinstance(model, mmlseq.ChainMixture):
        print_chains(model, as_json)
    elif isinstance(model, mmlseq.Regimes):
        print_regimes(model, as_json)
    else:
        print_model(model, as_json, every_class)


def report(
    model_file: ModelFile,
    files: Annotated[list[str] | None, argument("[FILE...]", "Data to show beside the model.")] = None,
    output: Annotated[str | None, output_option("The page; by default standard output.")] = None,
    sequence: SequenceColumn = None,
    lengths: Lengths = None,
    title: Annotated[str | None, typer.Option("--title", help="By default the model file's name.")] = None,
    time: Annotated[str | None, option("--time", "COLUMN", "The time axis. By default dates, if any.")] = None,
    track: Annotated[str | None, option("--track", "X,Y", "Columns of positions, to draw on a map.")] = None,
    as_json: Json = False,
) -> None:
    """Describe a model, or regimes, on one self-contained HTML page."""
    check_json(as_json, output in (None, "-"))
    title = title or Path(model_file).name
    positions = names(given(track))
    if track is not None and len(positions) != 2:
        raise InputError("--track takes two columns, as in east,north")
    if (time or track) and not files:
        raise InputError("--time and --track name columns, so give the data too")
    check_output(output, [model_file, *(files or ())])
    shown = load_any(model_file)
    if isinstance(shown, mmlseq.ChainMixture):
        raise InputError(
            f"{model_file}: is a mixture of chains, which has no report; `mmlseq chains --graph` draws one"
        )
    model = shown.model if isinstance(shown, mmlseq.Regimes) else shown
    if files:
        from mmlseq.cli.reading import read_for

        data = read_for(model, Inputs(files, sequence, lengths), keep=True, numbers=positions)
        time = time and _as_time(data.table, time)
        page = data.apply(partial(mmlseq.report_html, shown), title=title, time=time, track=tuple(positions) or None)
    else:
        page = mmlseq.report_html(shown, title=title)
    write_document(page, output)
    print_written(output, as_json, n_classes=model.n_classes, order=model.order)


def _as_time(table: "pd.DataFrame", name: str) -> str:
    """The column's name as the file spells it. It was read as text, and becomes numbers if it holds them."""
    import pandas as pd

    from mmlseq.readers.layout import name_key

    name = next((column for column in table if name_key(column) == name_key(name)), name)
    with suppress(KeyError, ValueError):
        table[name] = pd.to_numeric(table[name])
    return name


COMMANDS = [simulate, show, report]
