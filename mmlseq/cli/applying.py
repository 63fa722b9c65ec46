"""The commands that use a saved model."""

from typing import Annotated, Any

import typer

from mmlseq.base.errors import InputError, notify
from mmlseq.cli import chains, cluster, proteins
from mmlseq.cli import options as o
from mmlseq.cli.output import (
    check_json,
    check_output,
    class_counts,
    is_chain_mixture,
    print_json,
    print_model,
    print_written,
    write_rows,
)


def classify(
    model_file: o.ModelFile,
    files: o.Inputs,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    marginal: Annotated[
        bool, typer.Option("--marginal", help="Give each row's own likeliest class, not the likeliest path.")
    ] = False,
    memberships: Annotated[bool, typer.Option("--memberships", help="Add the probability of every class.")] = False,
    fasta: proteins.Fasta = False,
    workers: cluster.Workers = None,
    scheduler: cluster.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Give each row its class, and that class's probability.

    The class is the one on the most probable path. The input's columns are kept. If the output ends in .pdb or .cif,
    it is a copy of the structure with each residue's class as its B-factor. A folder of Parquet files gives another.
    """
    check_json(as_json, output == "-" or (fasta and output is None))
    if folder := cluster.partitioned_input(files, workers, scheduler):
        output = cluster.check_folder_output(None if fasta else output, [model_file, folder])
        from mmlseq.cli import partitioned
        from mmlseq.cli.reading import load_model

        with cluster.connected(workers, scheduler):
            partitioned.classify(load_model(model_file), folder, output, sequence, lengths, marginal, memberships)
        print_written(output, as_json)
        return
    check_output(output, [model_file, *files])
    from mmlseq.cli.reading import load_either, read_for

    model = load_either(model_file)
    if is_chain_mixture(model):
        chains.classify_sequences(model, files, output, sequence, lengths, memberships, as_json)
        return
    rows = read_for(model, files, sequence, lengths, keep=True)
    with rows.located():
        classified = model.classify(rows.table, memberships=memberships, marginal=marginal, **rows.keywords)
    results = classified.iloc[:, rows.table.shape[1] :]
    path = model.classes.get_indexer(results["class"])
    counts = class_counts(model.classes, path)
    if fasta or proteins.names_fasta(output):
        proteins.write_fasta(model, rows, model.classes[path], output)
    elif proteins.names_structure(output):
        proteins.write_coloured(rows, path, str(output), missing=-1)
    else:
        write_rows(rows.beside(results.round(dict.fromkeys(results.columns[1:], 6))), output, as_json, **counts)
        return
    print_written(output, as_json, n_rows=len(path), **counts)


def score(
    model_file: o.ModelFile,
    files: o.Inputs,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="Write each row with its nits; - prints them.")
    ] = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    per_sequence: Annotated[bool, typer.Option("--per-sequence", help="Write a row for each sequence.")] = False,
    windows: proteins.Windows = None,
    top: proteins.Top = 3,
    workers: cluster.Workers = None,
    scheduler: cluster.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Measure data in nits, given the model.

    Surprising rows and sequences are the long ones. If the output ends in .pdb or .cif, it is a copy of the structure
    with each residue's nits as its B-factor.
    """
    folder = cluster.partitioned_input(files, workers, scheduler)
    if folder and windows:
        raise InputError("--windows needs structures or a table in memory")
    if folder and output is not None and not per_sequence:
        cluster.check_folder_output(output, [model_file, folder])
    else:
        check_output(output, [model_file, *files])
    if bool(windows) + per_sequence + proteins.names_structure(output) > 1:
        raise InputError("choose one of --windows, --per-sequence and a structure as the output")
    if windows:
        proteins.list_windows(model_file, files, sequence, lengths, windows, top, output, as_json)
        return
    output = output or ("-" if per_sequence and not as_json else None)
    check_json(as_json, output == "-")
    import numpy as np
    import pandas as pd

    from mmlseq.base.sequences import Sequences
    from mmlseq.cli.reading import load_either, load_model, read_for
    from mmlseq.readers.writing import write_table

    if folder:
        from mmlseq.cli import partitioned

        with cluster.connected(workers, scheduler):
            scores = partitioned.score(
                load_model(model_file), folder, None if per_sequence else output, sequence, lengths
            )
        _print_scores(*scores, output, per_sequence, as_json)
        return
    model = load_either(model_file)
    if is_chain_mixture(model):
        chains.score_sequences(model, files, output, sequence, lengths, as_json)
        return
    rows = read_for(model, files, sequence, lengths, keep=output is not None and not per_sequence)
    with rows.located():
        nits = model.classify(rows.table, classes=False, nits=True, **rows.keywords)["nits"]
        log_likelihood = model.log_likelihood(rows.table, **rows.keywords)
    if proteins.names_structure(output):
        proteins.write_coloured(rows, nits.to_numpy(), str(output), missing=0)
    elif output is not None and not per_sequence:
        write_table(rows.beside(nits.to_frame()), output)
    runs = Sequences.of(rows.table, **rows.keywords)
    totals = np.add.reduceat(runs.group(nits.to_numpy()), runs.offsets[:-1])
    names = files if rows.sequence is None and lengths is None and len(files) == len(runs) else runs.names
    sequences = pd.DataFrame({"sequence": names, "rows": runs.lengths, "nits": totals})
    _print_scores(sequences, log_likelihood, output, per_sequence, as_json)


def _print_scores(sequences: Any, log_likelihood: float, output: str | None, per_sequence: bool, as_json: bool) -> None:
    from mmlseq.base.display import counted
    from mmlseq.readers.writing import write_table

    n_rows, nits = int(sequences["rows"].sum()), sequences["nits"].sum()
    summary = {"n_rows": n_rows, "n_sequences": len(sequences), "nits": nits, "nits_per_row": nits / n_rows}
    summary["log_likelihood"] = log_likelihood
    if per_sequence:
        summary["sequences"] = sequences.assign(**{"nits per row": sequences["nits"] / sequences["rows"]})
        if output is not None:
            write_table(summary["sequences"], output)
    if as_json:
        print_json(summary)
    elif output != "-":
        size = f"{counted(n_rows, 'row')} in {counted(len(sequences), 'sequence')}"
        print(f"{nits:,.1f} nits for {size}: {nits / n_rows:.4f} a row. Log-likelihood {log_likelihood:,.1f}.")


def simulate(
    model_file: o.ModelFile,
    n_rows: Annotated[int, typer.Option("-n", "--rows", min=1, metavar="N", help="Rows in each sequence.")] = 1000,
    n_sequences: Annotated[
        int | None, typer.Option("--sequences", min=1, metavar="N", help="How many sequences: 1, or for chains -n.")
    ] = None,
    output: o.Output = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Draw rows from a model, with their true classes."""
    check_json(as_json, output == "-")
    check_output(output, [model_file])
    import numpy as np

    from mmlseq.base.limits import MAX_SIMULATED_CELLS, refuse_above
    from mmlseq.base.symbols import END
    from mmlseq.cli.reading import load_either

    model = load_either(model_file)
    if is_chain_mixture(model):
        chains.simulate_sequences(model, n_sequences or n_rows, output, seed, as_json)
        return
    n_sequences = n_sequences or 1
    refuse_above(MAX_SIMULATED_CELLS, n_rows * n_sequences * (len(model.attributes) + 1), "simulated cells")
    table = model.sample(seed=seed, lengths=np.full(n_sequences, n_rows))
    if model.sequence is None and n_sequences > 1:
        column = "sequence number" if "sequence" in table else "sequence"
        table[column] = np.arange(n_sequences).repeat(n_rows)
        notify(f"the model has no sequence column; to keep these sequences apart, read them with --sequence {column!r}")
    for name, family in model.attributes.items():
        if END in (getattr(family, "levels", None) or ()):  # nothing follows it
            ends = (table[name] == END).to_numpy(bool).reshape(n_sequences, n_rows)
            table = table[(ends.cumsum(1) == ends).ravel()]
            break
    write_rows(table, output, as_json, n_sequences=n_sequences)


def show(model_file: o.ModelFile, as_json: o.Json = False) -> None:
    """Print a saved model's classes and message length."""
    from mmlseq.cli.reading import load_either

    model = load_either(model_file)
    (chains.print_chains if is_chain_mixture(model) else print_model)(model, as_json)


def report(
    model_file: o.ModelFile,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE...]", help="Data to show beside the model.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="The page; by default standard output.")
    ] = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    title: Annotated[str | None, typer.Option("--title", help="By default the model file's name.")] = None,
    as_json: o.Json = False,
) -> None:
    """Describe a model on one self-contained HTML page."""
    check_json(as_json, output in (None, "-"))
    check_output(output, [model_file, *(files or ())])
    from pathlib import Path

    from mmlseq.base.files import write_text
    from mmlseq.cli.reading import load_model, read_for
    from mmlseq.report.page import report_html

    model, title = load_model(model_file), title or Path(model_file).name
    if files:
        rows = read_for(model, files, sequence, lengths)
        with rows.located():
            page = report_html(model, rows.table, title=title, **rows.keywords)
    else:
        page = report_html(model, title=title)
    if output in (None, "-"):
        print(page)
    else:
        write_text(str(output), page)
    print_written(output, as_json, n_classes=model.n_classes, order=model.order)


COMMANDS = [classify, score, simulate, show, report]
