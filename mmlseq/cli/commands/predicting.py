"""The commands that infer what is unseen: classes from the past alone, later rows, missing values and paths."""

from typing import Annotated

import typer

import mmlseq
from mmlseq.cli.destinations import check_output
from mmlseq.cli.models import load_any, load_model
from mmlseq.cli.opening import load_and_read
from mmlseq.cli.options import CovariatesFile, Inputs, Level, ModelFile, Output, Seed, option
from mmlseq.cli.output import probability_columns


def filter_(model_file: ModelFile, inputs: Inputs, output: Output = None) -> None:
    """Give each row its class or regime probabilities without look-ahead."""
    from mmlseq.cli.reading import read_for

    check_output(output, [model_file, *inputs.files])
    saved = load_any(model_file)
    model = saved if isinstance(saved, mmlseq.Regimes) else load_model(model_file)
    data = read_for(model.model if isinstance(model, mmlseq.Regimes) else model, inputs, keep=True)
    probabilities = data.apply(model.filter)
    results = probability_columns(probabilities)
    results.insert(0, probabilities.columns.name, probabilities.columns[probabilities.to_numpy().argmax(axis=1)])
    mmlseq.write_table(data.beside(results), output)


def forecast(
    model_file: ModelFile,
    inputs: Inputs,
    steps: Annotated[int, option("--steps", "N", "How many rows ahead.", min=1)] = 1,
    level: Level = 0.95,
    covariates: CovariatesFile = None,
    output: Output = None,
) -> None:
    """Predict the classes and attributes after each sequence's end."""
    from mmlseq.cli.reading import read_covariates

    model, data = load_and_read(model_file, inputs, output)
    check_output(output, [covariates])
    future = None if covariates is None else read_covariates(model, covariates, data.sequence)
    classes = data.apply(model.forecast, steps, covariates=future)
    attributes = data.apply(model.forecast_attributes, steps, level, covariates=future)
    result = probability_columns(classes).join(attributes)
    if data.sequence is None and inputs.lengths is None and len(inputs.files) > 1:  # each file is a sequence
        result = result.rename(index=dict(enumerate(inputs.files)), level=0)
    if data.sequence == "step" and result.index.nlevels > 1:
        result = result.rename_axis(["input step", "step"])
    mmlseq.write_table(result.reset_index(allow_duplicates=True), output)


def impute(model_file: ModelFile, inputs: Inputs, output: Output = None) -> None:
    """Fill in missing values from the rest of their sequences."""
    from mmlseq.engine.inputs import columns_of
    from mmlseq.families.scale import Scale

    model, data = load_and_read(model_file, inputs, output, keep=True)
    filled = data.apply(model.impute)
    shown = data.shown.copy()
    for name, family in model.attributes.items():
        if Scale.of(family).discrete:  # so that other commands can read the file
            filled[name] = filled[name].round().astype("int64")
        for column in columns_of(name):
            shown[column] = filled[column].array
    mmlseq.write_table(shown, output)


def paths(
    model_file: ModelFile,
    inputs: Inputs,
    n_paths: Annotated[int, typer.Option("-n", "--paths", min=1, metavar="N", help="How many paths.")] = 10,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Draw paths of classes from the posterior."""
    model, data = load_and_read(model_file, inputs, output, keep=True)
    drawn = data.apply(model.sample_paths, n_paths, seed)
    mmlseq.write_table(data.beside(drawn.add_prefix("path ")), output)


COMMANDS = [filter_, forecast, impute, paths]
