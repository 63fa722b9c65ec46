"""The command that classifies whole sequences, and what the other commands do with its models."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli import options as o
from mmlseq.cli.options import Repeated, assignments, columns_option, names
from mmlseq.cli.output import check_model_output, check_output, class_counts, print_json, printable, write_rows
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    from mmlseq.chains.mixture import ChainMixture

_GRAPHS = (".png", ".svg", ".pdf", ".dot")


def chains(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Text with a sequence on each line, tables, or .log files.")
    ],
    output: o.ModelOutput = None,
    symbol: Annotated[str | None, typer.Option(metavar="COLUMN", help="A long table's column of symbols.")] = None,
    sequence: o.SequenceColumn = None,
    wide: Annotated[bool, typer.Option("--wide", help="A row for each sequence, and a column for each step.")] = False,
    ignore: Annotated[Repeated, columns_option("--ignore", "Columns of a wide table that are not steps.")] = None,
    column: Annotated[
        str | None, typer.Option("--column", metavar="COLUMN", help="Each cell is a sequence, with spaces between.")
    ] = None,
    where: Annotated[Repeated, typer.Option(metavar="COLUMN=VALUE", help="Take only these rows of a table.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="A sequence on each line, whatever the suffix.")] = False,
    separator: Annotated[
        str | None, typer.Option(metavar="CHARACTER", help="Between a line's symbols; '' if each letter is one.")
    ] = None,
    graph: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw the classes as .png, .svg or .pdf, or write .dot files.")
    ] = None,
    n_classes: o.NClasses = None,
    max_classes: o.MaxClasses = None,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    time_limit: o.TimeLimit = None,
    progress: o.Progress = None,
    as_json: o.Json = False,
) -> None:
    """Classify whole sequences of symbols, as a mixture of Markov chains.

    The model works with show, classify, score, simulate and surprises. Ctrl-C keeps the best model so far.
    """
    check_model_output(output, files)
    check_output(graph, [*files, output])
    if graph is not None and Path(graph).suffix.lower() not in _GRAPHS:
        raise InputError(f"{graph}: --graph writes {', '.join(_GRAPHS)}")
    wide, lines, conditions = wide or bool(ignore), lines or separator is not None, assignments(where, "--where")
    if sum([symbol is not None, wide, column is not None, lines]) > 1 or (lines and (sequence or conditions)):
        raise InputError("give one of --symbol, --wide, --column and --lines; and with --lines, name no columns")
    import mmlseq
    from mmlseq.cli.chain_files import selected, sequences_in
    from mmlseq.tabular.symbol_tables import whole_sequences

    named = [*names(ignore), *conditions, *([] if column is None else [column])]
    as_table = False if lines else bool(wide or named or symbol or sequence) or None
    with sequences_in(files, symbol, sequence, columns=named, as_table=as_table, separator=separator) as data:
        data = selected(data, conditions, files[0])
        if column is not None:
            data, sequence = whole_sequences(data, column, sequence), None
        elif wide:
            data = data.drop(columns=names(ignore))
        elif data.ndim == 2 and symbol is None and "symbol" not in data and sequence is None:
            raise InputError(
                f"{files[0]}: say how it holds sequences: --symbol and --sequence, --wide, --column or --lines"
            )
        with Keeper() as keeper:
            model = keeper.fit(
                mmlseq.fit_chains,
                data,
                symbol,
                sequence,
                n_classes=n_classes,
                max_classes=max_classes,
                seed=seed,
                threads=threads,
                time_limit=time_limit,
                progress=progress,
            )
            keeper.save(model.save, output)
            print_chains(model, as_json)
    if graph is not None:
        _draw(model, Path(graph))


def _draw(model: "ChainMixture", path: Path) -> None:
    from mmlseq.base.files import replacing
    from mmlseq.plots.chains import plot_chains, write_chain_dot

    if path.suffix.lower() == ".dot":
        for k in model.classes:
            write_chain_dot(model, k, path.with_stem(f"{path.stem}-{k}"))
    else:
        with replacing(path) as scratch:
            plot_chains(model).savefig(scratch, dpi=150)


def print_chains(model: "ChainMixture", as_json: bool = False) -> None:
    """Each class's share, typical paths and distinguishing transitions, and the message's length."""
    from mmlseq.base.display import counted

    paths, apart, length = model.typical_paths(), model.distinguishing_transitions(3), model.message_length
    n_sequences = model.state.fitting.n_sequences
    if as_json:
        summary = {name: getattr(model, name) for name in ("n_classes", "abundances", "symbols", "stopped")}
        summary["cutoffs"] = model.cutoffs.reset_index()
        summary["message_length"] = {name: getattr(length, name) for name in ("total", "hypothesis", "data", "parts")}
        print_json(summary | {"n_sequences": n_sequences, "typical_paths": paths, "distinguishing_transitions": apart})
        return
    for k, share, mean_length in zip(model.classes, model.abundances, model.state.mean_lengths, strict=True):
        print(f"class {k}: {share:.1%} of sequences, {mean_length:.1f} symbols on average")
        for _, path, probability in paths[paths["class"] == k].to_numpy():
            print(printable(f"  typical  {' '.join(path)}  ({100 * probability:.2g}%)"))
        for _, source, target, probability, usual, *_ in apart[apart["class"] == k].to_numpy():
            print(printable(f"  favours  {source} -> {target}  ({probability:.0%}, against {usual:.0%} overall)"))
    if len(model.cutoffs):
        print(f"\nlengths at which sequences are cut off, in every class: {', '.join(map(str, model.cutoffs.index))}")
    size = f"{counted(n_sequences, 'sequence')} over {counted(len(model.symbols) - 1, 'symbol')}"
    print(f"\n{counted(model.n_classes, 'class')} for {size}: {length!r}")


@contextmanager
def sequences_for(model: "ChainMixture", files: list[str], sequence: str | None, lengths: str | None) -> Iterator[Any]:
    """Yield the files' sequences, in a form that the model's methods take."""
    from mmlseq.cli.chain_files import FROM_LINES, respelt, sequences_in, starts_with_symbols
    from mmlseq.tabular.symbol_tables import like_fitted

    if lengths is not None:
        raise InputError("a mixture of chains takes --sequence, not --lengths")
    as_table = False if model.state.columns == FROM_LINES and starts_with_symbols(files[0], model.symbols) else None
    with sequences_in(files, model.symbol, sequence or model.sequence, as_table=as_table) as data:
        data = respelt(data, model.symbols)
        yield like_fitted(data, None, sequence, model.state.columns, model.symbols)


def classify_sequences(
    model: "ChainMixture",
    files: list[str],
    output: str | None,
    sequence: str | None,
    lengths: str | None,
    every: bool,
    as_json: bool,
) -> None:
    with sequences_for(model, files, sequence, lengths) as walks:
        shares = model.memberships(walks)
    results = shares[[]].assign(**{"class": shares.to_numpy().argmax(1), "probability": shares.max(axis=1).round(6)})
    if every:
        results[[f"p({k})" for k in model.classes]] = shares.to_numpy().round(6)
    counts = class_counts(model.classes, results["class"])
    write_rows(results.rename_axis(columns=None).reset_index(allow_duplicates=True), output, as_json, **counts)


def score_sequences(
    model: "ChainMixture",
    files: list[str],
    output: str | None,
    sequence: str | None,
    lengths: str | None,
    as_json: bool,
) -> None:
    """The table has the most unusual sequences first."""
    from mmlseq.base.display import counted
    from mmlseq.readers.writing import write_table

    with sequences_for(model, files, sequence, lengths) as walks:
        table = model.unusual(walks)
    nits, n_symbols = table["nits"].sum(), table["length"].sum() + len(table)
    if output is not None:
        write_table(table.reset_index(allow_duplicates=True), output)
    if as_json:
        print_json(
            {
                "n_sequences": len(table),
                "n_symbols": n_symbols,
                "nits": nits,
                "nits_per_symbol": nits / n_symbols,
                "log_likelihood": -nits,
            }
        )
    elif output != "-":
        size = f"{counted(n_symbols, 'symbol')}, ends included, in {counted(len(table), 'sequence')}"
        print(f"{nits:,.1f} nits for {size}: {nits / n_symbols:.4f} a symbol.")


def simulate_sequences(model: "ChainMixture", n_sequences: int, output: str | None, seed: int, as_json: bool) -> None:
    from mmlseq.base.limits import MAX_SIMULATED_CELLS, refuse_above

    n_rows = n_sequences * round(model.abundances @ model.state.mean_lengths + 1)
    refuse_above(MAX_SIMULATED_CELLS, 3 * n_rows, "simulated cells")
    write_rows(model.sample(n_sequences, seed), output, as_json, n_sequences=n_sequences)


COMMANDS = [chains]
