"""The commands for web logs and other sequences of symbols: visits, and what a model gets wrong about them."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli import options as o
from mmlseq.cli.output import check_output, print_json, print_table, tell
from mmlseq.cli.stopping import Keeper

Gap = Annotated[float, typer.Option("--gap", metavar="MINUTES", help="A pause this long ends a visit.")]
Depth = Annotated[int, typer.Option("--depth", metavar="N", help="How many folders make a symbol.")]
_LOG_NAME = re.compile(r"[._]log([.-]\d+)?(\.gz)?$", re.IGNORECASE)
_DRAWINGS = (".dot", ".gv", ".pdf", ".png", ".svg")


def _file(flag: str, description: str) -> Any:
    return typer.Option(flag, metavar="FILE", help=description)


def sessions(
    files: Annotated[
        list[str], typer.Argument(metavar="LOG...", help="Common or Combined Log Format; may be gzipped.")
    ],
    output: o.Output = None,
    gap: Gap = 30,
    depth: Depth = 1,
    clients: Annotated[bool, typer.Option("--clients", help="Add each visit's host or address.")] = False,
    as_json: o.Json = False,
) -> None:
    """Cut web server logs into visits: a row for each request, and one for each visit's end."""
    check_output(output, files)
    import mmlseq

    visits = mmlseq.read_sessions(files, gap_minutes=gap, depth=depth, clients=clients)
    n_visits, n_symbols = visits["session"].nunique(), visits["symbol"].nunique() - 1
    if output is not None or not as_json:
        mmlseq.write_table(visits, output or "-")
    counts = {"visits": n_visits, "requests": len(visits) - n_visits, "symbols": n_symbols}
    if as_json:
        print_json(counts | {"malformed": visits.attrs["malformed"]})
    else:
        tell(", ".join(f"{name}: {count:,}" for name, count in counts.items()))


def surprises(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Tables of symbols, or logs named *.log.")],
    output: o.Output = None,
    epsilon: Annotated[
        float | None, typer.Option("--epsilon", metavar="P", help="The least difference: 0.01, or the target.")
    ] = None,
    model: Annotated[str | None, _file("--model", "Judge this saved model or mixture of chains.")] = None,
    graph: Annotated[str | None, _file("--graph", "Fit this state graph. By default it has two states.")] = None,
    grow: Annotated[bool, typer.Option("--grow", help="Add states while they shorten the message.")] = False,
    target: Annotated[
        float | None, typer.Option("--target", metavar="P", help="Grow on until no prefix is off by this much.")
    ] = None,
    save_model: Annotated[str | None, _file("--save-model", "Save the fitted model as JSON.")] = None,
    save_graph: Annotated[str | None, _file("--save-graph", "Save the state graph as text, to edit.")] = None,
    draw: Annotated[str | None, _file("--draw", "Draw the states: .png, .pdf, .svg or .dot.")] = None,
    top: Annotated[int, typer.Option("--top", min=1, metavar="N", help="How many prefixes to print.")] = 20,
    max_length: Annotated[int | None, typer.Option("--max-length", metavar="N", help="The longest prefix.")] = None,
    symbol: Annotated[str | None, typer.Option("--symbol", metavar="COLUMN", help="The column of symbols.")] = None,
    sequence: o.SequenceColumn = None,
    logs: Annotated[bool, typer.Option("--logs", help="The files are logs, whatever their names.")] = False,
    lines: Annotated[bool, typer.Option("--lines", help="The files have one sequence on each line.")] = False,
    gap: Gap = 30,
    depth: Depth = 1,
    max_classes: o.MaxClasses = None,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    time_limit: o.TimeLimit = None,
    as_json: o.Json = False,
) -> None:
    """List the openings of sequences whose probability a model gets wrong.

    A difference of less than about three times its sampling error may be chance.
    """
    if "-" in (save_model, save_graph):
        raise InputError("--save-model and --save-graph take a file's name")
    outputs = [name for name in (output, save_model, save_graph, draw) if name]
    for name in outputs:
        check_output(name, [*files, model, graph])
    if len({Path(name).resolve() for name in outputs}) < len(outputs):
        raise InputError("two outputs have the same name")
    if draw and Path(draw).suffix.lower() not in _DRAWINGS:
        raise InputError(f"{draw}: a drawing's name must end in {', '.join(_DRAWINGS)}")
    grow = grow or target is not None
    if model and (graph or grow or save_graph):
        raise InputError("--model is judged as it stands; to fit, grow or save a state graph, leave it out")
    import mmlseq
    from mmlseq.criticism.prefixes import check_epsilon

    check_epsilon(epsilon := (target or 0.01) if epsilon is None else epsilon)
    judged = mmlseq.load(model) if model else None
    if draw and judged is not None and not isinstance(judged, mmlseq.Model):
        raise InputError("--draw needs a model with states, not a mixture of chains")
    states = mmlseq.read_state_graph(graph) if graph else mmlseq.StateGraph.starting()
    reading = {"gap_minutes": gap, "depth": depth} if logs or all(map(_LOG_NAME.search, files)) else None
    visits, summary = _read_visits(files, judged, symbol, sequence, reading, lines), {}
    with Keeper() as keeper:
        if grow:
            limits: dict[str, Any] = {"max_classes": max_classes, "time_limit": time_limit}
            growth = keeper.fit(
                mmlseq.grow_state_graph, **visits, graph=states, target=target, seed=seed, threads=threads, **limits
            )
            judged, states, summary = (
                growth.model,
                growth.graph,
                {"target_cost": growth.target_cost, "steps": growth.steps},
            )
            if target is not None:
                added = judged.n_classes - growth.shortest.n_classes
                tell(f"the target cost {growth.target_cost:,.1f} nits and {added} more state(s)")
        elif judged is None:
            judged = mmlseq.fit_state_graph(**visits, graph=states, seed=seed, threads=threads)
        keeper.save(judged.save, save_model)
        keeper.save(states.save, save_graph)
        keeper.save(lambda path: _draw(judged, path), draw)
        table = mmlseq.surprising_prefixes(judged, **visits, epsilon=epsilon, max_length=max_length)
        shown = table.assign(prefix=[" ".join(map(str, prefix)) for prefix in table["prefix"]])
        if output is not None:
            mmlseq.write_table(shown, output)
        if as_json:
            length = {} if model else {"message_length": judged.message_length.total}
            print_json({"n_classes": judged.n_classes, **length, **summary, "surprises": table})
            return
        tell(f"{judged!r}; prefixes that are off by {epsilon:g} or more: {len(table):,}")
        if output is None:
            print_table(shown.head(top))


def _read_visits(
    files: list[str], model: Any, symbol: str | None, sequence: str | None, logs: dict[str, Any] | None, lines: bool
) -> dict[str, Any]:
    """The keywords that give the sequences to a call."""
    import mmlseq
    from mmlseq.base.sequences import Sequences
    from mmlseq.cli.chain_files import respelt
    from mmlseq.cli.reading import read_rows
    from mmlseq.criticism.prefixes import symbol_attribute

    known = symbol_attribute(model)[1].levels if isinstance(model, mmlseq.Model) else getattr(model, "symbols", ())
    if lines:
        return {"visits": [visit for file in files for visit in respelt(mmlseq.read_sequences(file), known or ())]}
    if logs is not None:
        return {"visits": mmlseq.read_sessions(files, **logs), "symbol": "symbol", "sequence": "session"}
    usual = symbol_attribute(model)[0] if isinstance(model, mmlseq.Model) else getattr(model, "symbol", None)
    column, ids = symbol or usual or "symbol", sequence or getattr(model, "sequence", None) or "session"
    rows = read_rows(files, sequence=ids, text=[column], only=True)
    with rows.located():  # finds a missing id while its file is still known
        Sequences.of(rows.table, **rows.keywords)
    return {"visits": respelt(rows.table, known or ()), "symbol": column, "sequence": ids}


def _draw(model: Any, path: str) -> None:
    from matplotlib.figure import Figure

    from mmlseq.base.files import replacing
    from mmlseq.plots.state_graph import plot_state_graph, write_dot

    if Path(path).suffix.lower() in (".dot", ".gv"):
        write_dot(model, path)
        return
    figure = Figure(layout="constrained")
    ax = plot_state_graph(model, figure.subplots())
    figure.set_size_inches(max(ax.viewLim.width, 4), ax.viewLim.height + 0.3)  # the axes are in inches
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=200)


COMMANDS = [sessions, surprises]
