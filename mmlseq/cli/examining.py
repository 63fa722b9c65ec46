"""The commands that question a model: rivals, standard errors and checks."""

from pathlib import Path
from typing import Annotated

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli import options as o
from mmlseq.cli.output import check_model_output, check_output, emit, print_model, tell
from mmlseq.cli.predicting import Level, opened, write
from mmlseq.cli.stopping import Keeper


def compare(
    model_files: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Models of the same data.")],
    data: Annotated[
        o.Repeated, typer.Option("--data", metavar="FILE", help="Price the models on this file, and add AIC and BIC.")
    ] = None,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    as_json: o.Json = False,
) -> None:
    """Put models' message lengths side by side."""
    check_output(output, model_files)
    from mmlseq.cli.reading import load_model
    from mmlseq.model.judging import comparison

    models = {file: load_model(file) for file in model_files}
    if data:
        with opened(model_files[0], data, output, sequence, lengths, keep=True) as (_, rows):
            result = comparison.compare(models, table=rows.table, **rows.keywords)
    elif sequence or lengths:
        raise InputError("--sequence and --lengths describe the file given by --data")
    else:
        result = comparison.compare(models)
    emit(result.reset_index(), output, as_json)


def counts(
    model_file: o.ModelFile,
    files: o.Inputs,
    wanted: Annotated[
        str | None, typer.Option("--counts", metavar="N,N,...", help="By default 1 to two more than the model has.")
    ] = None,
    folder: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FOLDER", help="Save each model as N-classes.json.")
    ] = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Find the best model at each class count."""
    from mmlseq.model.judging import comparison

    if folder is not None:
        check_output(str(Path(folder, "1-classes.json")))
    with opened(model_file, files, None, sequence, lengths, keep=True) as (model, rows), Keeper() as keeper:
        numbers = o.whole_numbers(wanted, "--counts") or None
        targets = {}
        if folder is not None:
            targets = {n: str(Path(folder, f"{n}-classes.json")) for n in numbers or range(1, model.n_classes + 3)}
        for target in targets.values():
            check_output(target, [model_file, *files])
        models = keeper.fit(model.best_by_count, rows.table, numbers, seed=seed, **rows.keywords)
        for n, best in models.items():
            keeper.save(best.save, targets.get(n))
        emit(comparison.compare(models, table=rows.table, **rows.keywords).sort_index(), None, as_json)


def revise(
    model_file: o.ModelFile,
    files: o.Inputs,
    split: Annotated[str | None, typer.Option("--split", metavar="CLASS", help="Split this class in two.")] = None,
    merge: Annotated[str | None, typer.Option("--merge", metavar="A,B", help="Merge these two classes.")] = None,
    max_iter: Annotated[
        int, typer.Option("--max-iter", min=0, metavar="N", help="Most passes; 0 prices the model as it stands.")
    ] = 500,
    output: o.ModelOutput = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Re-estimate a model, after a split or merge of your choice."""
    check_model_output(output, [model_file, *files])
    pair = o.names([merge or ""])
    if merge is not None and (split is not None or len(pair) != 2):
        raise InputError("give either --split with one class, or --merge with two")
    with opened(model_file, files, output, sequence, lengths, keep=True) as (model, rows), Keeper() as keeper:
        by_text, keywords = {str(name): name for name in model.classes}, {"max_iter": max_iter, **rows.keywords}
        if split is not None:
            model = keeper.fit(model.split, rows.table, by_text.get(split, split), seed=seed, **keywords)
        elif merge is not None:
            model = keeper.fit(model.merge, rows.table, *[by_text.get(name, name) for name in pair], **keywords)
        else:
            model = keeper.fit(model.refit, rows.table, **keywords)
        keeper.save(model.save, output)
        print_model(model, as_json)


def standard_errors(
    model_file: o.ModelFile,
    files: o.Inputs,
    level: Level = 0.95,
    replicates: Annotated[int, typer.Option("--replicates", metavar="N", help="Of the parametric bootstrap.")] = 200,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Give each parameter a standard error and an interval."""
    with opened(model_file, files, output, sequence, lengths, keep=True) as (model, rows):
        errors = model.standard_errors(rows.table, level, replicates=replicates, seed=seed, **rows.keywords)
    emit(errors.reset_index(), output, as_json)


def residuals(
    model_file: o.ModelFile,
    files: o.Inputs,
    plot: Annotated[
        str | None, typer.Option("--plot", metavar="FILE", help="Draw the QQ, autocorrelation and dwell-time checks.")
    ] = None,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    seed: o.Seed = 0,
) -> None:
    """Give each value its pseudo-residual.

    They are independent and standard normal if the model is right. With --plot, they are written only if -o is given.
    """
    check_output(plot, [model_file, *files])
    if plot is not None and output is not None and Path(plot).resolve() == Path(output).resolve():
        raise InputError(f"{plot}: is given to both --plot and -o; give each a name of its own")
    if plot is not None and Path(plot).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{plot}: --plot takes a .png, .pdf or .svg file")
    with opened(model_file, files, output, sequence, lengths, keep=True) as (model, rows):
        scores = model.residuals(rows.table, seed=seed, **rows.keywords)
    if plot is not None:
        from mmlseq.base.files import replacing
        from mmlseq.plots.checks import check_figure

        with replacing(plot) as scratch:
            check_figure(model, rows.table, **rows.keywords).savefig(scratch, dpi=150)
    if plot is None or output is not None:
        write(rows.beside(scores.round(6).add_suffix(" residual")), output)


def dwell_times(
    model_file: o.ModelFile,
    files: o.Inputs,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    as_json: o.Json = False,
) -> None:
    """Say how many rows a visit to each class lasts."""
    with opened(model_file, files, output, sequence, lengths) as (model, rows):
        times = model.dwell_times(rows.table, **rows.keywords)
    emit(times.reset_index(), output, as_json)
    if times.isna().any(axis=None) and not as_json:
        tell("a duration is left out where no visit to the class ends")


COMMANDS = [compare, counts, revise, standard_errors, residuals, dwell_times]
