"""The command that finds the classes."""

from typing import Annotated, Any

import typer

from mmlseq.base.errors import InputError, notify
from mmlseq.cli import cluster
from mmlseq.cli import knowledge as k
from mmlseq.cli import options as o
from mmlseq.cli.options import Repeated, columns_option
from mmlseq.cli.output import check_model_output, print_model
from mmlseq.cli.stopping import Keeper


def fit(
    files: o.Inputs,
    output: o.ModelOutput = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    degrees: Annotated[Repeated, columns_option("--degrees", "Angles in degrees (von Mises).")] = None,
    radians: Annotated[Repeated, columns_option("--radians", "Angles in radians (von Mises).")] = None,
    real: Annotated[Repeated, columns_option("--real", "Measurements (Gaussian).")] = None,
    lognormal: Annotated[Repeated, columns_option("--lognormal", "Positive measurements (log-normal).")] = None,
    gamma: Annotated[Repeated, columns_option("--gamma", "Positive measurements (gamma).")] = None,
    count: Annotated[Repeated, columns_option("--count", "Counts (Poisson).")] = None,
    negative_binomial: Annotated[Repeated, columns_option("--negative-binomial", "Overdispersed counts.")] = None,
    categorical: Annotated[Repeated, columns_option("--categorical", "Symbols.")] = None,
    open_: Annotated[Repeated, columns_option("--open", "Symbols, of which later data may hold new ones.")] = None,
    auto: Annotated[Repeated, columns_option("--auto", "Columns whose family the message chooses.")] = None,
    ignore: Annotated[Repeated, columns_option("--ignore", "Leave these out, and take all other columns.")] = None,
    joint: Annotated[Repeated, columns_option("--joint", "Reals, or two angles, that are correlated.")] = None,
    accuracy: Annotated[
        Repeated, typer.Option("--accuracy", metavar="A=STEP", help="The recording step. By default read off the data.")
    ] = None,
    labels: k.Labels = None,
    classes: k.Classes = None,
    others: k.Others = None,
    divisible: k.Divisible = None,
    forbid: k.Forbid = None,
    fix: k.Fix = None,
    start: k.Start = None,
    freeze: k.Freeze = None,
    order: o.Order = None,
    n_classes: o.NClasses = None,
    max_classes: o.MaxClasses = None,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    time_limit: o.TimeLimit = None,
    progress: o.Progress = None,
    checkpoint: cluster.Checkpoint = None,
    workers: cluster.Workers = None,
    scheduler: cluster.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Find the classes that give the shortest message.

    The attributes are the columns that the flags name; with no such flag, or with --ignore, all the other columns too.
    Angles are never guessed. Snob samples and structures need no flags. Ctrl-C keeps the best model so far.
    """
    check_model_output(output, [*files, start])
    cluster.check_checkpoint(checkpoint, output, files)
    folder = cluster.partitioned_input(files, workers, scheduler)
    from mmlseq.cli.declarations import Declarations, read_declared
    from mmlseq.cli.reading import load_model, read_for

    columns = {
        "--degrees": degrees,
        "--radians": radians,
        "--real": real,
        "--lognormal": lognormal,
        "--gamma": gamma,
        "--count": count,
        "--negative-binomial": negative_binomial,
        "--categorical": categorical,
        "--open": open_,
        "--auto": auto,
        "--ignore": ignore,
    }
    known, first = k.known_from(classes, others, divisible, forbid, fix), load_model(start) if start else None
    declared, text = Declarations.of(columns, joint, accuracy), [labels] if labels else []
    attributes: Any
    if first is not None and any([*columns.values(), joint, accuracy]):
        raise InputError("--start gives the attributes, so leave out the flags that name columns")
    if folder:
        from mmlseq.cli.partitioned import declared_in

        rows, attributes = declared_in(folder, dict(first.attributes) if first else declared, sequence, lengths, text)
    elif first is None:
        rows, attributes = read_declared(files, declared, sequence, lengths, text, ordered=order != 0)
    else:
        rows, attributes = read_for(first, files, sequence, lengths, keep=True), dict(first.attributes)
    if labels and not folder and labels in rows.table:
        _read_labels(rows, labels, [*(known and known.names() or ()), *(first.classes if first else ())])
    knowledge = {"labels": labels, "known": known, "start": first, "freeze": k.frozen(freeze)}
    keywords = rows.keywords | {name: value for name, value in knowledge.items() if value}
    keywords |= {
        "order": order,
        "n_classes": n_classes,
        "max_classes": max_classes,
        "seed": seed,
        "threads": threads,
        "time_limit": time_limit,
        "progress": progress,
        "checkpoint": checkpoint,
    }
    with rows.located(), cluster.connected(workers, scheduler), Keeper() as keeper:
        model = keeper.fit(_search, rows.table, attributes, keywords)
        keeper.save(model.save, output)
        print_model(model, as_json)


def _read_labels(rows: Any, column: str, names: list[Any]) -> None:
    from mmlseq.cli.labels import as_labels
    from mmlseq.cli.spellings import note_lookalikes

    cells = rows.table[column]
    rows.table[column] = labels = as_labels(cells, names)
    if len(marks := cells[labels.isna()].dropna()):
        notify(f"{marks.iloc[0]!r} in column {column!r} is taken as no label; if it is a class, list it in --classes")
    note_lookalikes(rows.table, [column], "labels")


def _search(table: Any, attributes: Any, keywords: dict[str, Any]) -> Any:
    import mmlseq

    if attributes is None:
        from mmlseq.proteins import fit_structures

        return fit_structures(table, **keywords)
    return mmlseq.fit(table, attributes, **keywords)


COMMANDS = [fit]
