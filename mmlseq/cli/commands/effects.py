"""The commands that say what covariates do, and how individuals differ."""

from typing import Annotated

from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import are_distinct, check_output, suffix_of
from mmlseq.cli.opening import load_and_read
from mmlseq.cli.options import Inputs, Json, Level, ModelFile, Output, Replicates, Seed, option, switch
from mmlseq.cli.output import save_figure, write_result


def effects(
    model_file: ModelFile,
    inputs: Inputs,
    plot: Annotated[str | None, option("--plot", "FILE", "Draw each effect against its covariate.")] = None,
    curves: Annotated[bool, switch("--curves", "Give the numbers of that figure, instead of the slopes.")] = False,
    level: Level = 0.95,
    replicates: Replicates = 200,
    output: Output = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Give each covariate's slopes, with intervals."""
    check_output(plot, [model_file, *inputs.files])
    if not are_distinct(plot, output):
        raise InputError(f"{plot}: is given to both --plot and -o; give each a name of its own")
    if plot is not None and suffix_of(plot) not in (".png", ".pdf", ".svg"):
        raise InputError(f"{plot}: --plot takes a .png, .pdf or .svg file")
    model, data = load_and_read(model_file, inputs, output)
    if model.effects().empty:
        raise InputError(f"{model_file}: this model has no covariates and no offsets")
    bootstrap = {"level": level, "replicates": replicates, "seed": seed}
    if plot is not None or curves:
        result = data.apply(model.effect_curves, **bootstrap)
    if plot is not None:
        from mmlseq.plots.effects import effect_figure

        save_figure(effect_figure(result), plot)
    write_result(result if curves else data.apply(model.effects, **bootstrap).reset_index(), output, as_json)


def offsets(model_file: ModelFile, inputs: Inputs, output: Output = None, as_json: Json = False) -> None:
    """Give each individual's offsets, learnt from its rows."""
    model, data = load_and_read(model_file, inputs, output)
    write_result(data.apply(model.offsets).reset_index(), output, as_json)


COMMANDS = [effects, offsets]
