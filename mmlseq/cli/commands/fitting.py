"""The command that finds the classes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.cluster import Cluster
from mmlseq.cli.column_flags import ColumnFlags
from mmlseq.cli.destinations import are_distinct, check_model_output, check_output
from mmlseq.cli.knowledge import Knowledge
from mmlseq.cli.models import load_model, print_model
from mmlseq.cli.molecules import SelectedInputs
from mmlseq.cli.options import Inputs, Json, ModelOutput, NClasses, Progress, Search, given, option, switch
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    from mmlseq import Model
    from mmlseq.cli.declarations import Attributes
    from mmlseq.cli.input_table import InputTable


@dataclass(frozen=True)
class FitKeywords(Search):
    """Each field is the keyword of `mmlseq.fit` with the same name, and is passed on as it is."""

    plain: Annotated[
        bool | None,
        switch("--plain/--no-plain", "Add no lags, correlations or tails. By default if all are declared."),
    ] = None
    durations: Annotated[
        bool | None, switch("--durations/--no-durations", "Whether visits need not have geometric lengths.")
    ] = None
    outliers: Annotated[bool | None, switch("--outliers/--no-outliers", "Whether whole rows may be outliers.")] = None
    individuals: Annotated[
        bool | None, switch("--individuals/--no-individuals", "Whether each sequence may have its own offsets.")
    ] = None
    order: Annotated[
        int | None, option("--order", "0|1", "Independent rows or Markov. By default the shorter message wins.")
    ] = None
    n_classes: NClasses = None
    progress: Progress = None
    checkpoint: Annotated[
        str | None, option("--checkpoint", "FILE", "Follow the search in this file, or resume from it.")
    ] = None


def fit(
    *,
    inputs: SelectedInputs,
    output: ModelOutput = None,
    columns: ColumnFlags,
    knowledge: Knowledge,
    keywords: FitKeywords,
    cluster: Cluster,
    as_json: Json = False,
) -> None:
    """Find the classes that give the shortest message.

    The attributes are the columns that the flags name; with no such flag, or with --ignore, all the other columns too.
    Angles are never guessed. Snob samples, structures and trajectories need no flags. Ctrl-C keeps the best model so
    far.
    """
    check_model_output(output, [*inputs.files, *inputs.files_read, knowledge.start])
    check_output(keywords.checkpoint, inputs.files)
    if keywords.checkpoint == "-" or not are_distinct(keywords.checkpoint, output):
        raise InputError("--checkpoint needs a file of its own")
    if knowledge.start and columns != ColumnFlags():
        raise InputError("--start gives the attributes, so leave out the flags that name columns")
    on_dask = cluster.takes(inputs.files)
    known = knowledge.known()
    start = load_model(knowledge.start) if knowledge.start else None
    labels = knowledge.labels or None
    data, attributes = _read(inputs, columns, start, given(labels), on_dask, ordered=keywords.order != 0)
    if labels and not on_dask and labels in data.table:
        from mmlseq.cli.labels import convert_labels

        named = known and known.names() or ()
        inherited = start.classes if start else ()
        convert_labels(data.table, labels, [*named, *inherited])
    from mmlseq.cli.declarations import Declarations

    covariates = Declarations.of(columns).covariates
    prior = {"labels": labels, "known": known, "start": start, "freeze": knowledge.frozen()}
    with cluster.connected(), Keeper() as keeper:
        model = keeper.fit(data.apply, _search, attributes, **covariates, **prior, **vars(keywords))
        keeper.save(model.save, output)
        print_model(model, as_json)


def _read(
    inputs: Inputs, columns: ColumnFlags, start: "Model | None", others: list[str], on_dask: bool, ordered: bool
) -> tuple["InputTable", "Attributes | None"]:
    """The rows and their attributes. ``others`` are further columns to read, which are no attributes."""
    from mmlseq.cli.declarations import Declarations
    from mmlseq.cli.fitting_files import open_declared, read_declared
    from mmlseq.cli.reading import open_folder, read_for

    if start is not None:
        data = open_folder(inputs) if on_dask else read_for(start, inputs, keep=True)
        return data, dict(start.attributes)
    if on_dask:
        return open_declared(inputs, Declarations.of(columns), others)
    return read_declared(inputs, Declarations.of(columns), others, ordered)


def _search(table: Any, attributes: "Attributes | None", **keywords: Any) -> "Model":
    if attributes is None:
        from mmlseq.proteins import fit_structures

        return fit_structures(table, **keywords)
    return mmlseq.fit(table, attributes, **keywords)


COMMANDS = [fit]
