"""The commands that find regimes, list their visits, and measure how slowly they change."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.column_flags import ColumnFlags
from mmlseq.cli.destinations import are_distinct, check_model_output, check_output, check_plot
from mmlseq.cli.models import load_any, load_model
from mmlseq.cli.molecules import SelectedInputs
from mmlseq.cli.options import (
    Inputs,
    Json,
    Level,
    ModelOutput,
    Output,
    Progress,
    Search,
    Seed,
    argument,
    given,
    option,
    switch,
    whole_numbers,
)
from mmlseq.cli.output import print_json, print_table, save_figure, write_result
from mmlseq.cli.regime_results import print_regimes
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq import Regimes
    from mmlseq.cli.input_table import InputTable

RegimesFile = Annotated[str, argument("REGIMES", "A file from `mmlseq regimes -o`.")]
Plot = Annotated[str | None, option("--plot", "FILE", "Draw them, as a .png, .pdf or .svg.")]
Time = Annotated[str | None, option("--time", "COLUMN", "A column of dates or times, by which to name the rows.")]


def regimes(
    *,
    inputs: SelectedInputs,
    output: ModelOutput = None,
    n_regimes: Annotated[int | None, option("--n-regimes", "N", "Fix the number of regimes.", min=1)] = None,
    visit: Annotated[float | None, option("--visit", "ROWS", "What counts as slow; by default 50 rows.")] = None,
    start: Annotated[str | None, option("--start", "MODEL", "Use the classes of this model as they are.")] = None,
    segments: Annotated[str | None, option("--segments", "FILE", "Write a row for each visit.")] = None,
    plot: Plot = None,
    time: Time = None,
    columns: ColumnFlags,
    search: Search,
    progress: Progress = None,
    as_json: Json = False,
) -> None:
    """Find the few slow states above the many classes.

    The flags that name columns are those of `mmlseq fit`. To apply saved regimes to other files, use `mmlseq classify`,
    `filter`, `segments` or `kinetics`.
    """
    read = [*inputs.files, *inputs.files_read, start]
    check_model_output(output, read)
    check_output(segments, read)
    check_plot(plot, read)
    if segments == "-" or not are_distinct(output, segments, plot):
        raise InputError("give each of -o, --segments and --plot a file of its own")
    data, classes = _read(inputs, columns, start, time)
    settings = {name: value for name, value in (vars(search) | {"visit": visit}).items() if value is not None}
    with Keeper() as keeper:
        found = keeper.fit(
            data.apply, mmlseq.fit_regimes, n_regimes=n_regimes, progress=progress, **classes, **settings
        )
        keeper.save(found.save, output)
        keeper.save(lambda path: mmlseq.write_table(_segments(found, data, time), path), segments)
        keeper.save(partial(_draw, found, data, time), plot)
        print_regimes(found, as_json)


def _read(inputs: Inputs, columns: ColumnFlags, start: str | None, time: str | None) -> tuple["InputTable", dict]:
    """The rows, and the keyword that says where their classes come from."""
    from mmlseq.cli.declarations import Declarations
    from mmlseq.cli.fitting_files import read_declared
    from mmlseq.cli.reading import read_for

    if start is not None:
        if columns != ColumnFlags():
            raise InputError("--start gives the attributes, so leave out the flags that name columns")
        model = load_model(start)
        return read_for(model, inputs, keep=True), {"start": model}
    declared = Declarations.of(columns)
    if declared.covariate_columns:
        raise InputError("regimes take no covariates; fit the classes with `mmlseq fit`, and give them as --start")
    data, attributes = read_declared(inputs, declared, given(time), ordered=True)
    if attributes is None:
        raise InputError("with structures, name the attributes too, as in --degrees phi,psi")
    return data, {"attributes": attributes}


def segments(
    *,
    regimes_file: RegimesFile,
    inputs: Inputs,
    output: Output = None,
    plot: Plot = None,
    time: Time = None,
    as_json: Json = False,
) -> None:
    """List the visits to saved regimes, each with its first and last row.

    Rows are numbered from 0 through all the files, unless --time names them.
    """
    found, data = _load_and_read(regimes_file, inputs, output, plot)
    write_result(_segments(found, data, time), output, as_json)
    if plot is not None:
        _draw(found, data, time, plot)


def _segments(found: "Regimes", data: "InputTable", time: str | None) -> "pd.DataFrame":
    data.apply(found.decode)  # so that a bad value is named by its file and line
    return replace(data, table=data.table.reset_index(drop=True)).apply(found.segments, time=time)


def _draw(found: "Regimes", data: "InputTable", time: str | None, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.4 + 1.1 * min(len(found.model.state.layout.columns), 6)), layout="constrained")
    save_figure(data.apply(partial(mmlseq.plot_timeline, found), time=time, figure=figure), path)


def kinetics(
    *,
    regimes_file: RegimesFile,
    inputs: Inputs,
    lags: Annotated[str | None, option("--lags", "N,N,...", "For the timescales; by default 1, 2, 5, ... 100.")] = None,
    lag: Annotated[int, option("--lag", "N", "For the passage times and the test.", min=1)] = 1,
    steps: Annotated[int, option("--steps", "N", "How many lags ahead the test looks.", min=1)] = 5,
    of_regimes: Annotated[bool, switch("--of-regimes", "Count the timescales from regimes, not classes.")] = False,
    plot: Plot = None,
    level: Level = 0.95,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Give implied timescales, mean first-passage times and the Chapman-Kolmogorov test. Times are in rows."""
    found, data = _load_and_read(regimes_file, inputs, None, plot)
    counted = data.apply(found.kinetics, level=level, seed=seed)
    tables = {
        "timescales": counted.timescales(whole_numbers(lags, "--lags"), of="regimes" if of_regimes else "classes"),
        "passage_times": counted.passage_times(lag),
        "chapman_kolmogorov": counted.chapman_kolmogorov(lag, steps),
    }
    if plot is not None:
        from mmlseq.plots.kinetics import kinetics_figure

        save_figure(kinetics_figure(**tables), plot)
    if as_json:
        print_json({name: table.reset_index() for name, table in tables.items()})
        return
    staying = tables["chapman_kolmogorov"].query("`from` == to").droplevel("to").rename_axis(["lag", "regime"])
    _print("Implied timescales", tables["timescales"])
    if found.n_regimes > 1:
        _print(f"\nMean first-passage times, at lag {lag}", tables["passage_times"])
        _print("\nChapman-Kolmogorov test: the chance of being in the same regime", staying)


def _print(title: str, table: Any) -> None:
    print(title)
    print_table(table, index=True)


def _load_and_read(file: str, inputs: Inputs, output: str | None, plot: str | None) -> tuple["Regimes", "InputTable"]:
    from mmlseq.cli.reading import read_for

    check_output(output, [file, *inputs.files])
    check_plot(plot, [file, *inputs.files])
    if not are_distinct(output, plot):
        raise InputError("give each of -o and --plot a file of its own")
    found = load_any(file)
    if not isinstance(found, mmlseq.Regimes):
        raise InputError(f"{file}: holds no regimes; this command needs a file from `mmlseq regimes -o`")
    return found, read_for(found.model, inputs, keep=True)


COMMANDS = [regimes, segments, kinetics]
