"""The commands for web logs and other sequences of symbols: visits, and what a model gets wrong about them."""

import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import are_distinct, check_output, suffix_of
from mmlseq.cli.models import load_classes
from mmlseq.cli.options import Inputs, Json, Output, Search, SequenceColumn, argument, option, switch
from mmlseq.cli.output import print_json, print_table, save_figure, tell
from mmlseq.cli.stopping import Keeper

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq.state_graphs.growth import Growth

_LOG_NAME = re.compile(r"[._]log([.-]\d+)?(\.gz)?$", re.IGNORECASE)
_DRAWINGS = (".dot", ".gv", ".pdf", ".png", ".svg")


@dataclass(frozen=True)
class LogKeywords:
    """How a log is cut into visits. Each field is the keyword of `mmlseq.read_sessions` with the same name."""

    gap_minutes: Annotated[float, option("--gap", "MINUTES", "A pause this long ends a visit.")] = 30
    depth: Annotated[int, option("--depth", "N", "How many folders make a symbol.")] = 1
    forwarded_field: Annotated[
        int | None, option("--forwarded-field", "N", "Behind a proxy: the client is in the Nth field after the size.")
    ] = None


@dataclass(frozen=True)
class VisitFiles:
    files: Annotated[list[str], argument("FILE...", "Tables of symbols, or logs named *.log.")]
    symbol: Annotated[str | None, option("--symbol", "COLUMN", "The column of symbols.")] = None
    sequence: SequenceColumn = None
    logs: Annotated[bool, switch("--logs", "The files are logs, whatever their names.")] = False
    lines: Annotated[bool, switch("--lines", "The files have one sequence on each line.")] = False


@dataclass(frozen=True)
class GraphOutputs:
    save_model: Annotated[str | None, option("--save-model", "FILE", "Save the fitted model as JSON.")] = None
    save_graph: Annotated[str | None, option("--save-graph", "FILE", "Save the state graph as text, to edit.")] = None
    draw: Annotated[str | None, option("--draw", "FILE", "Draw the states: .png, .pdf, .svg or .dot.")] = None

    def check(self, output: str | None, inputs: list[str | None]) -> None:
        if "-" in (self.save_model, self.save_graph):
            raise InputError("--save-model and --save-graph take a file's name")
        outputs = [output, self.save_model, self.save_graph, self.draw]
        for name in outputs:
            check_output(name, inputs)
        if not are_distinct(*outputs):
            raise InputError("two outputs have the same name")
        if self.draw and suffix_of(self.draw) not in _DRAWINGS:
            raise InputError(f"{self.draw}: a drawing's name must end in {', '.join(_DRAWINGS)}")


def sessions(
    *,
    files: Annotated[list[str], argument("LOG...", "Common or Combined Log Format; may be gzipped.")],
    output: Output = None,
    cutting: LogKeywords,
    clients: Annotated[bool, switch("--clients", "Add each visit's host or address.")] = False,
    as_json: Json = False,
) -> None:
    """Cut web server logs into visits: a row for each request, and one for each visit's end."""
    check_output(output, files)
    visits = mmlseq.read_sessions(files, clients=clients, **vars(cutting))
    if output is not None or not as_json:
        mmlseq.write_table(visits, output or "-")
    n_visits = visits["session"].nunique()
    counts = {"visits": n_visits, "requests": len(visits) - n_visits, "symbols": visits["symbol"].nunique() - 1}
    if as_json:
        print_json(counts | {"malformed": visits.attrs["malformed"]})
    else:
        tell(", ".join(f"{name}: {count:,}" for name, count in counts.items()))


def surprises(
    *,
    inputs: VisitFiles,
    output: Output = None,
    epsilon: Annotated[float | None, option("--epsilon", "P", "The least difference: 0.01, or the target.")] = None,
    model_file: Annotated[str | None, option("--model", "FILE", "Judge this saved model or mixture of chains.")] = None,
    graph_file: Annotated[
        str | None, option("--graph", "FILE", "Fit this state graph. By default it has two states.")
    ] = None,
    grow: Annotated[bool, switch("--grow", "Add states while they shorten the message.")] = False,
    target: Annotated[
        float | None, option("--target", "P", "Find the smallest graph with no prefix off by this much.")
    ] = None,
    saving: GraphOutputs,
    top: Annotated[int, option("--top", "N", "How many prefixes to print.", min=1)] = 20,
    max_length: Annotated[int | None, option("--max-length", "N", "The longest prefix.")] = None,
    cutting: LogKeywords,
    search: Search,
    as_json: Json = False,
) -> None:
    """List the openings of sequences whose probability a model gets wrong.

    A difference of less than about three times its sampling error may be chance. With both --grow and --target, states
    are added while they shorten the message, and then until the target is met.
    """
    from mmlseq.criticism.prefixes import check_epsilon

    saving.check(output, [*inputs.files, model_file, graph_file])
    if model_file and (graph_file or grow or target is not None or saving.save_graph):
        raise InputError("--model is judged as it stands; to fit, grow or save a state graph, leave it out")
    if epsilon is None:
        epsilon = target or 0.01
    check_epsilon(epsilon)
    model: Any = load_classes(model_file) if model_file else None
    if saving.draw and isinstance(model, mmlseq.ChainMixture):
        raise InputError("--draw needs a model with states, not a mixture of chains")
    graph = mmlseq.read_state_graph(graph_file) if graph_file else mmlseq.StateGraph.starting()
    visits = _read_visits(inputs, cutting, model)
    with Keeper() as keeper:
        summary = {}
        if grow or target is not None:
            growth = keeper.fit(mmlseq.grow_state_graph, **visits, graph=graph, target=target, **vars(search))
            model = growth.model if grow else growth.smallest
            graph = growth.graph if grow else growth.smallest_graph
            summary = _describe_growth(growth, model, target)
        elif model is None:
            model = mmlseq.fit_state_graph(**visits, graph=graph, seed=search.seed, threads=search.threads)
            summary = {"message_length": model.message_length.total}
        keeper.save(model.save, saving.save_model)
        keeper.save(graph.save, saving.save_graph)
        keeper.save(partial(_draw, model), saving.draw)
        table = mmlseq.surprising_prefixes(model, **visits, epsilon=epsilon, max_length=max_length)
        if output is not None:
            mmlseq.write_table(_with_prefixes_as_text(table), output)
        if as_json:
            print_json({"n_classes": model.n_classes, **summary, "surprises": table})
            return
        tell(f"{model!r}; prefixes that are off by {epsilon:g} or more: {len(table):,}")
        if output is None and len(table):
            print_table(_with_prefixes_as_text(table.head(top)))


def _describe_growth(growth: "Growth", model: "mmlseq.Model", target: float | None) -> dict[str, Any]:
    """Tell what the target cost with the chosen model, and return a summary for scripts."""
    cost = model.message_length.total - growth.shortest.message_length.total
    fewest = growth.smallest.n_classes
    if target is not None:
        shortest = f"the shortest message, which has {growth.shortest.n_classes} states"
        tell(f"the target cost {cost:,.1f} nits beyond {shortest}")
    if fewest < model.n_classes:
        tell(f"a graph of {fewest} states meets the target too; leave out --grow to get it")
    elif fewest < growth.model.n_classes:
        tell(f"this is the smallest graph found that meets the target; --grow gives {growth.model.n_classes} states")
    return {"message_length": model.message_length.total, "target_cost": cost, "steps": growth.steps}


def _with_prefixes_as_text(table: "pd.DataFrame") -> "pd.DataFrame":
    return table.assign(prefix=[" ".join(map(str, prefix)) for prefix in table["prefix"]])


def _read_visits(inputs: VisitFiles, cutting: LogKeywords, model: Any) -> dict[str, Any]:
    """The keywords that give the sequences to a call. Without a model, the columns are those of `sessions`."""
    from mmlseq.base.sequences import Sequences
    from mmlseq.cli.chain_files import respelt
    from mmlseq.cli.reading import read_inputs

    fitted_column, symbols = _symbols_of(model)
    from mmlseq.readers.logs import is_log

    if inputs.lines:
        return {"visits": [visit for file in inputs.files for visit in respelt(mmlseq.read_sequences(file), symbols)]}
    if inputs.logs or all(_LOG_NAME.search(file) or is_log(file) for file in inputs.files):
        visits = mmlseq.read_sessions(inputs.files, **vars(cutting))
        return {"visits": visits, "symbol": "symbol", "sequence": "session"}
    symbol = inputs.symbol or fitted_column or "symbol"
    sequence = inputs.sequence or getattr(model, "sequence", None) or "session"
    data = read_inputs(Inputs(inputs.files, sequence), text=[symbol], only=True)
    data.apply(Sequences.of)  # finds a missing id while its file is still known
    return {"visits": respelt(data.table, symbols), "symbol": symbol, "sequence": sequence}


def _symbols_of(model: Any) -> tuple[Any, Any]:
    """A model's column of symbols, and the symbols that it knows."""
    from mmlseq.criticism.prefixes import symbol_attribute

    if model is None:
        return None, ()
    if isinstance(model, mmlseq.ChainMixture):
        return model.symbol, model.symbols
    column, family = symbol_attribute(model)
    return column, family.levels or ()


def _draw(model: "mmlseq.Model", path: str) -> None:
    from matplotlib.figure import Figure

    if suffix_of(path) in (".dot", ".gv"):
        mmlseq.write_dot(model, path)
        return
    figure = Figure(layout="constrained")
    axes = mmlseq.plot_state_graph(model, figure.subplots())
    figure.set_size_inches(max(axes.viewLim.width, 4), axes.viewLim.height + 0.3)  # the axes are in inches
    save_figure(figure, path, dpi=200)


COMMANDS = [sessions, surprises]
