"""The command that looks for related attributes."""

from typing import Annotated, Any

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli import options as o
from mmlseq.cli.options import Repeated, columns_option, names
from mmlseq.cli.output import check_output, emit


def associations(
    files: o.Inputs,
    output: o.Output = None,
    model_file: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Find what this model misses.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option("--reference", metavar="FILE", help="Find what differs from this table or model.")
    ] = None,
    real: Annotated[Repeated, columns_option("--real", "Search just these columns, and the angles.")] = None,
    degrees: Annotated[Repeated, columns_option("--degrees", "Angles in degrees.")] = None,
    radians: Annotated[Repeated, columns_option("--radians", "Angles in radians.")] = None,
    ignore: Annotated[Repeated, columns_option("--ignore", "Leave these columns out.")] = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    lags: Annotated[
        int | None, typer.Option(metavar="N", help="Earlier rows to include: 0, or 1 with a model.")
    ] = None,
    degree: Annotated[int, typer.Option(metavar="N", help="The highest degree of a formula.")] = 2,
    max_size: Annotated[int, typer.Option(metavar="N", help="The most attributes in a set.")] = 3,
    top: Annotated[int, typer.Option(metavar="N", help="The most sets to test and report.")] = 50,
    level: Annotated[float, typer.Option(metavar="P", help="The accepted chance of any false finding.")] = 0.01,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Find numeric attributes that are related, linearly or not.

    By default every numeric column is searched, against the same columns made independent; for structures, phi and psi.
    """
    check_output(output, [*files, model_file, reference])
    if model_file and reference:
        raise InputError("give --model or --reference, not both")
    import mmlseq
    from mmlseq.cli.reading import are_structures, load_model, read_for, read_rows
    from mmlseq.proteins.checks import BACKBONE

    if reference and reference.lower().endswith((".json", ".json.gz")):
        model_file, reference = reference, None
    angles = dict.fromkeys(names(degrees), "degrees") | dict.fromkeys(names(radians), "radians")
    if not (real or angles or model_file) and are_structures(files):  # the other numbers only say where a residue is
        real, angles = list(BACKBONE), dict.fromkeys(BACKBONE, "degrees")
    chosen, ignored = list(dict.fromkeys([*names(real), *angles])), names(ignore)
    keywords: dict[str, Any] = {"attributes": chosen if real else None, "angles": angles}
    reading: dict[str, Any] = {"sequence": sequence, "numeric": chosen, "text": ignored, "only": bool(real)}
    if model_file:
        keywords["reference"] = model = load_model(model_file)
        rows = read_for(model, files, sequence, lengths)
        if ignored and not real:
            numeric = rows.table.select_dtypes("number").columns
            keywords["attributes"] = [name for name in numeric if name not in (*ignored, rows.sequence)]
    else:
        rows = read_rows(files, lengths=lengths, alike=True, **reading)
    if reference:
        other = read_rows([reference], **reading)
        keywords |= {"reference": other.table, "reference_lengths": other.lengths}
    with rows.located():
        found = mmlseq.associations(
            rows.table, lags=lags, degree=degree, max_size=max_size, top=top, level=level, seed=seed,
            **keywords, **rows.keywords,
        )  # fmt: skip
    if not as_json or output:
        found["attributes"] = [", ".join(map(str, group)) for group in found["attributes"]]
    emit(found, output, as_json)


COMMANDS = [associations]
