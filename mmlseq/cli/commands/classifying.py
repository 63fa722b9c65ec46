"""The commands that give each row its class or its cost, in memory or on Dask."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.cluster import Cluster
from mmlseq.cli.destinations import check_json, check_output, folder_output
from mmlseq.cli.models import load_any, load_classes, load_model
from mmlseq.cli.molecules import SelectedInputs
from mmlseq.cli.opening import load_and_read
from mmlseq.cli.options import Inputs, Json, ModelFile, Output, given, option, output_option, switch
from mmlseq.cli.output import DECIMALS, class_counts, print_json, print_written, write_result, write_rows
from mmlseq.cli.protein_results import names_fasta, names_structure, with_annotations, write_coloured, write_fasta
from mmlseq.cli.regime_results import classify_rows

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq import Model
    from mmlseq.cli.input_table import InputTable


def classify(
    *,
    model_file: ModelFile,
    inputs: SelectedInputs,
    output: Output = None,
    marginal: Annotated[
        bool, switch("--marginal", "Give each row's own likeliest class, not the likeliest path.")
    ] = False,
    memberships: Annotated[bool, switch("--memberships", "Add the probability of every class.")] = False,
    fasta: Annotated[bool, switch("--fasta", "Write each sequence as a string, as -o x.fasta does.")] = False,
    class_codes: Annotated[
        bool, switch("--class-codes", "In a protein's string, spell each class rather than its letter.")
    ] = False,
    cluster: Cluster,
    as_json: Json = False,
) -> None:
    """Give each row its class, and that class's probability.

    The class is the one on the most probable path. The input's columns are kept. A protein's residues also get their
    letter, structure, percentile and flags. If the output ends in .pdb or .cif, it is a copy of the structure with each
    residue's class as its B-factor. A folder of Parquet files gives another.
    """
    from mmlseq.cli.chain_results import classify_sequences
    from mmlseq.cli.reading import read_for

    check_json(as_json, output == "-" or (fasta and output is None))
    if cluster.takes(inputs.files):
        folder = folder_output(None if fasta else output, [model_file, *inputs.files])
        with cluster.connected():
            _classify_folder(load_model(model_file), inputs, folder, memberships=memberships, marginal=marginal)
        print_written(folder, as_json)
        return
    check_output(output, [model_file, *inputs.files, *inputs.files_read])
    model = load_any(model_file)
    if isinstance(model, mmlseq.ChainMixture):
        classify_sequences(model, inputs, output, memberships, as_json)
        return
    if isinstance(model, mmlseq.Regimes):
        classify_rows(model, inputs, output, marginal, memberships, as_json)
        return
    data = read_for(model, inputs, keep=True)
    classified = data.apply(model.classify, memberships=memberships, marginal=marginal)
    results = _rounded(classified, data.table).iloc[:, len(data.table.columns) :]
    counts = class_counts(model.classes, results["class"])
    if fasta or names_fasta(output):
        write_fasta(model, data, results["class"], output, class_codes)
    elif names_structure(output):
        write_coloured(data, model.classes.get_indexer(results["class"]), str(output), missing=-1)
    else:
        write_rows(data.beside(with_annotations(model, data, results)), output, as_json, **counts)
        return
    print_written(output, as_json, n_rows=len(results), **counts)


def _classify_folder(model: "Model", inputs: Inputs, output: str, **wanted: bool) -> None:
    from mmlseq.cli.reading import open_folder
    from mmlseq.distributed.writing import write_folder

    data = open_folder(inputs)
    classified = data.apply(model.classify, **wanted)
    write_folder(_rounded(classified, data.shown), output)


def _rounded(classified: Any, table: "pd.DataFrame") -> Any:
    """With its probabilities rounded. They follow the table's own columns and the class."""
    probabilities = classified.columns[len(table.columns) + 1 :]
    return classified.round(dict.fromkeys(probabilities, DECIMALS))


def score(
    *,
    model_file: ModelFile,
    inputs: SelectedInputs,
    output: Annotated[str | None, output_option("Write each row with its nits; - prints them.")] = None,
    per_sequence: Annotated[bool, switch("--per-sequence", "Write a row for each sequence.")] = False,
    windows: Annotated[
        int | None, option("--windows", "WIDTH", "List each chain's most surprising stretches.", min=1)
    ] = None,
    top: Annotated[int, option("--top", "N", "With --windows, how many for each chain.", min=1)] = 3,
    cluster: Cluster,
    as_json: Json = False,
) -> None:
    """Measure data in nits, given the model.

    Surprising rows and sequences are the long ones. If the output ends in .pdb or .cif, it is a copy of the structure
    with each residue's nits as its B-factor.
    """
    from mmlseq.cli.chain_results import score_sequences
    from mmlseq.cli.reading import open_folder, read_for

    on_dask = cluster.takes(inputs.files)
    by_row = output is not None and not per_sequence
    if on_dask and windows:
        raise InputError("--windows needs structures or a table in memory")
    check = folder_output if on_dask and by_row else check_output
    check(output, [model_file, *inputs.files, *given(*inputs.files_read)])
    if bool(windows) + per_sequence + names_structure(output) > 1:
        raise InputError("choose one of --windows, --per-sequence and a structure as the output")
    if windows:
        write_result(_surprising_windows(model_file, inputs, windows, top), output, as_json)
        return
    if per_sequence and not output and not as_json:
        output = "-"
    check_json(as_json, output == "-")
    model = load_model(model_file) if on_dask else load_classes(model_file)
    if isinstance(model, mmlseq.ChainMixture):
        score_sequences(model, inputs, output, as_json)
        return
    data = open_folder(inputs) if on_dask else read_for(model, inputs, keep=by_row)
    with cluster.connected():
        sequences = data.apply(model.sequence_code_lengths)
        log_likelihood = data.apply(model.log_likelihood)
        if by_row:
            _write_nits(model, data, str(output), on_dask)
    if not on_dask and data.sequence is None and inputs.lengths is None:  # each file is a sequence
        sequences.index = inputs.files
    _print_scores(sequences.rename_axis("sequence").reset_index(), log_likelihood, output, per_sequence, as_json)


def _surprising_windows(model_file: str, inputs: Inputs, width: int, top: int) -> "pd.DataFrame":
    from mmlseq.proteins import surprising_windows

    model, data = load_and_read(model_file, inputs, None, keep=True)
    return data.apply(partial(surprising_windows, model), width, top)


def _write_nits(model: "Model", data: "InputTable", output: str, on_dask: bool) -> None:
    scored = data.apply(model.classify, classes=False, nits=True)
    if on_dask:
        from mmlseq.distributed.writing import write_folder

        write_folder(scored, output)
    elif names_structure(output):
        write_coloured(data, scored["nits"].to_numpy(), output, missing=0)
    else:
        mmlseq.write_table(data.beside(scored[["nits"]]), output)


def _print_scores(
    sequences: "pd.DataFrame", log_likelihood: float, output: str | None, per_sequence: bool, as_json: bool
) -> None:
    from mmlseq.base.display import counted

    n_rows = int(sequences["rows"].sum())
    nits = sequences["nits"].sum()
    if per_sequence and output is not None:
        mmlseq.write_table(sequences, output)
    if as_json:
        summary = {"n_rows": n_rows, "n_sequences": len(sequences), "nits": nits, "nits_per_row": nits / n_rows}
        summary["log_likelihood"] = log_likelihood
        if per_sequence:
            summary["sequences"] = sequences
        print_json(summary)
    elif output != "-":
        size = f"{counted(n_rows, 'row')} in {counted(len(sequences), 'sequence')}"
        print(f"{nits:,.1f} nits for {size}: {nits / n_rows:.4f} a row. Log-likelihood {log_likelihood:,.1f}.")


COMMANDS = [classify, score]
