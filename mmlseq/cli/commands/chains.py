"""The command that classifies whole sequences."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import check_model_output, check_output, suffix_of
from mmlseq.cli.models import print_chains
from mmlseq.cli.options import (
    Json,
    ModelOutput,
    NClasses,
    Progress,
    Repeated,
    Search,
    SequenceColumn,
    argument,
    assignments,
    columns_option,
    given,
    names,
    option,
    switch,
)
from mmlseq.cli.output import save_figure
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    from mmlseq import ChainMixture

_GRAPHS = (".png", ".svg", ".pdf", ".dot")


@dataclass(frozen=True)
class SequenceForm:
    """How the files hold their sequences."""

    symbol: Annotated[str | None, option("--symbol", "COLUMN", "A long table's column of symbols.")] = None
    sequence: SequenceColumn = None
    wide: Annotated[bool, switch("--wide", "A row for each sequence, and a column for each step.")] = False
    ignore: Annotated[Repeated, columns_option("--ignore", "Columns of a wide table that are not steps.")] = None
    column: Annotated[str | None, option("--column", "COLUMN", "Each cell is a sequence, with spaces between.")] = None
    where: Annotated[Repeated, option("--where", "COLUMN=VALUE", "Take only these rows of a table.")] = None
    lines: Annotated[bool, switch("--lines", "A sequence on each line, whatever the suffix.")] = False
    separator: Annotated[
        str | None, option("--separator", "CHARACTER", "Between a line's symbols; '' if each letter is one.")
    ] = None


def chains(
    *,
    files: Annotated[list[str], argument("FILE...", "Text with a sequence on each line, tables, or .log files.")],
    output: ModelOutput = None,
    form: SequenceForm,
    graph: Annotated[
        str | None, option("--graph", "FILE", "Draw the classes as .png, .svg or .pdf, or write .dot files.")
    ] = None,
    n_classes: NClasses = None,
    search: Search,
    progress: Progress = None,
    as_json: Json = False,
) -> None:
    """Classify whole sequences of symbols, as a mixture of Markov chains.

    The model works with show, classify, score, simulate and surprises. Ctrl-C keeps the best model so far.
    """
    from mmlseq.cli.input_table import located

    check_model_output(output, files)
    check_output(graph, [*files, output])
    if graph is not None and suffix_of(graph) not in _GRAPHS:
        raise InputError(f"{graph}: --graph writes {', '.join(_GRAPHS)}")
    with located(files), Keeper() as keeper:
        sequences = _read(files, form)
        model = keeper.fit(mmlseq.fit_chains, **sequences, n_classes=n_classes, progress=progress, **vars(search))
        keeper.save(model.save, output)
        print_chains(model, as_json)
    if graph is not None:
        _draw(model, Path(graph))


def _read(files: list[str], form: SequenceForm) -> dict[str, Any]:
    """The keywords that give the sequences to `fit_chains`."""
    from mmlseq.cli.chain_files import read_by_suffix, read_lines, read_tables, selected
    from mmlseq.tabular.symbol_tables import whole_sequences

    is_wide = form.wide or bool(form.ignore)
    is_lines = form.lines or form.separator is not None
    conditions = assignments(form.where, "--where")
    n_forms = sum([form.symbol is not None, is_wide, form.column is not None, is_lines])
    if n_forms > 1 or (is_lines and (form.sequence or conditions)):
        raise InputError("give one of --symbol, --wide, --column and --lines; and with --lines, name no columns")
    if is_lines:
        return {"data": read_lines(files, form.separator)}
    columns = given(form.sequence, *names(form.ignore), *conditions, form.column, form.symbol)
    if is_wide or columns:
        data = selected(read_tables(files, form.sequence, columns), conditions, files[0])
    else:
        data = read_by_suffix(files, None, None)
    if form.column is not None:
        return {"data": whole_sequences(data, form.column, form.sequence)}
    if is_wide:
        data = data.drop(columns=names(form.ignore))
    elif data.ndim == 2 and form.symbol is None and "symbol" not in data and form.sequence is None:
        flags = "--symbol and --sequence, --wide, --column or --lines"
        raise InputError(f"{files[0]}: say how it holds sequences: {flags}")
    return {"data": data, "symbol": form.symbol, "sequence": form.sequence}


def _draw(model: "ChainMixture", path: Path) -> None:
    from mmlseq.plots.chains import plot_chains, write_chain_dot

    if path.suffix.lower() == ".dot":
        for name in model.classes:
            write_chain_dot(model, name, path.with_stem(f"{path.stem}-{name}"))
    else:
        save_figure(plot_chains(model), path)


COMMANDS = [chains]
