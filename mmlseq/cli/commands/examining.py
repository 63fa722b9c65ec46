"""The commands that question a model: rivals, standard errors and checks."""

from collections.abc import Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import are_distinct, check_model_output, check_output, check_plot
from mmlseq.cli.models import load_model, print_model
from mmlseq.cli.opening import load_and_read
from mmlseq.cli.options import (
    Inputs,
    Json,
    Lengths,
    Level,
    ModelFile,
    ModelOutput,
    Output,
    Repeated,
    Replicates,
    Seed,
    SequenceColumn,
    argument,
    names,
    option,
    output_option,
    whole_numbers,
)
from mmlseq.cli.output import DECIMALS, save_figure, tell, write_result
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq import Model


def compare(
    model_files: Annotated[list[str], argument("MODEL...", "Models of the same data.")],
    files: Annotated[Repeated, option("--data", "FILE", "Price the models on this file, and add AIC and BIC.")] = None,
    output: Output = None,
    sequence: SequenceColumn = None,
    lengths: Lengths = None,
    as_json: Json = False,
) -> None:
    """Put models' message lengths side by side."""
    check_output(output, model_files)
    models = {file: load_model(file) for file in model_files}
    if files:
        _, data = load_and_read(model_files[0], Inputs(files, sequence, lengths), output, keep=True)
        result = data.apply(_compare_on, models)
    elif sequence or lengths:
        raise InputError("--sequence and --lengths describe the file given by --data")
    else:
        result = mmlseq.compare(models)
    write_result(result.reset_index(), output, as_json)


def _compare_on(table: Any, models: Mapping[Any, "Model"], **sequences: Any) -> "pd.DataFrame":
    return mmlseq.compare(models, table=table, **sequences)


def counts(
    model_file: ModelFile,
    inputs: Inputs,
    listed: Annotated[str | None, option("--counts", "N,N,...", "By default 1 to two more than the model has.")] = None,
    folder: Annotated[str | None, output_option("Save each model as N-classes.json.", "FOLDER")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the best model at each class count."""

    def file_for(count: int) -> str | None:
        return None if folder is None else str(Path(folder, f"{count}-classes.json"))

    wanted = whole_numbers(listed, "--counts") or None
    model, data = load_and_read(model_file, inputs, None, keep=True)
    for count in wanted or range(1, model.n_classes + 3):
        check_output(file_for(count), [model_file, *inputs.files])
    with Keeper() as keeper:
        models = keeper.fit(data.apply, model.best_by_count, wanted, seed=seed)
        for count, best in models.items():
            keeper.save(best.save, file_for(count))
        write_result(data.apply(_compare_on, models).sort_index(), None, as_json)


def revise(
    model_file: ModelFile,
    inputs: Inputs,
    split: Annotated[str | None, option("--split", "CLASS", "Split this class in two.")] = None,
    merge: Annotated[str | None, option("--merge", "A,B", "Merge these two classes.")] = None,
    max_iter: Annotated[int, option("--max-iter", "N", "Most passes; 0 prices the model as it stands.", min=0)] = 500,
    output: ModelOutput = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Re-estimate a model, after a split or merge of your choice."""
    check_model_output(output, [model_file, *inputs.files])
    pair = names([merge or ""])
    if merge is not None and (split is not None or len(pair) != 2):
        raise InputError("give either --split with one class, or --merge with two")
    model, data = load_and_read(model_file, inputs, output, keep=True)
    if split is not None:
        revision = partial(model.split, which=_class_named(model, split), seed=seed)
    elif merge is not None:
        revision = partial(model.merge, first=_class_named(model, pair[0]), second=_class_named(model, pair[1]))
    else:
        revision = partial(model.refit)
    with Keeper() as keeper:
        revised = keeper.fit(data.apply, revision, max_iter=max_iter)
        keeper.save(revised.save, output)
        print_model(revised, as_json)


def _class_named(model: "Model", text: str) -> Hashable:
    """A class's name may be a number. If there is no such class, the model will say so."""
    return {str(name): name for name in model.classes}.get(text, text)


def standard_errors(
    model_file: ModelFile,
    inputs: Inputs,
    level: Level = 0.95,
    replicates: Replicates = 200,
    output: Output = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Give each parameter a standard error and an interval."""
    model, data = load_and_read(model_file, inputs, output, keep=True)
    errors = data.apply(model.standard_errors, level, replicates=replicates, seed=seed)
    write_result(errors.reset_index(), output, as_json)


def residuals(
    model_file: ModelFile,
    inputs: Inputs,
    plot: Annotated[str | None, option("--plot", "FILE", "Draw the QQ, autocorrelation and dwell-time checks.")] = None,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Give each value its pseudo-residual.

    They are independent and standard normal if the model is right. With --plot, they are written only if -o is given.
    """
    check_plot(plot, [model_file, *inputs.files])
    if not are_distinct(plot, output):
        raise InputError(f"{plot}: is given to both --plot and -o; give each a name of its own")
    model, data = load_and_read(model_file, inputs, output, keep=True)
    scores = data.apply(model.residuals, seed=seed)
    if plot is not None:
        from mmlseq.plots.checks import check_figure

        save_figure(data.apply(partial(check_figure, model)), plot)
    if plot is None or output is not None:
        mmlseq.write_table(data.beside(scores.round(DECIMALS).add_suffix(" residual")), output)


def outliers(
    model_file: ModelFile,
    inputs: Inputs,
    threshold: Annotated[float, option("--threshold", "P", "The least probability of being one.", min=0, max=1)] = 0.5,
    output: Output = None,
) -> None:
    """List the rows that the model takes for outliers, or that hold one."""
    model, data = load_and_read(model_file, inputs, output, keep=True)
    found = data.apply(model.outliers, threshold)
    listed = data.beside(found[["outlying", "probability"]].reindex(data.table.index))
    mmlseq.write_table(listed[data.table.index.isin(found.index)], output)


def dwell_times(model_file: ModelFile, inputs: Inputs, output: Output = None, as_json: Json = False) -> None:
    """Say how many rows a visit to each class lasts."""
    model, data = load_and_read(model_file, inputs, output)
    times = data.apply(model.dwell_times)
    write_result(times.reset_index(), output, as_json)
    if times.isna().any(axis=None) and not as_json:
        tell("a duration is left out where no visit to the class ends")


COMMANDS = [compare, counts, revise, standard_errors, residuals, outliers, dwell_times]
