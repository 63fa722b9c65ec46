"""The command that looks for related attributes."""

from dataclasses import dataclass
from typing import Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import check_output
from mmlseq.cli.opening import load_and_read
from mmlseq.cli.options import Inputs, Json, Output, Repeated, Seed, columns_option, names, option
from mmlseq.cli.output import write_result


@dataclass(frozen=True)
class AssociationKeywords:
    """Each field is the keyword of `mmlseq.associations` with the same name."""

    lags: Annotated[int | None, option("--lags", "N", "Earlier rows to include: 0, or 1 with a model.")] = None
    degree: Annotated[int, option("--degree", "N", "The highest degree of a formula.")] = 2
    max_size: Annotated[int, option("--max-size", "N", "The most attributes in a set.")] = 3
    top: Annotated[int, option("--top", "N", "The most sets to test and report.")] = 50
    level: Annotated[float, option("--level", "P", "The accepted chance of any false finding.")] = 0.01
    seed: Seed = 0


def associations(
    *,
    inputs: Inputs,
    output: Output = None,
    model_file: Annotated[str | None, option("--model", "MODEL", "Find what this model misses.")] = None,
    reference: Annotated[
        str | None, option("--reference", "FILE", "Find what differs from this table or model.")
    ] = None,
    real: Annotated[Repeated, columns_option("--real", "Search just these columns, and the angles.")] = None,
    degrees: Annotated[Repeated, columns_option("--degrees", "Angles in degrees.")] = None,
    radians: Annotated[Repeated, columns_option("--radians", "Angles in radians.")] = None,
    ignore: Annotated[Repeated, columns_option("--ignore", "Leave these columns out.")] = None,
    keywords: AssociationKeywords,
    as_json: Json = False,
) -> None:
    """Find numeric attributes that are related, linearly or not.

    By default every numeric column is searched, against the same columns made independent; for structures, phi and psi.
    """
    from mmlseq.cli.reading import are_structures, read_inputs
    from mmlseq.proteins.backbones import BACKBONE

    check_output(output, [*inputs.files, model_file, reference])
    if model_file and reference:
        raise InputError("give --model or --reference, not both")
    if reference and reference.lower().endswith((".json", ".json.gz")):
        model_file = reference
        reference = None
    angles = dict.fromkeys(names(degrees), "degrees") | dict.fromkeys(names(radians), "radians")
    if not (real or angles or model_file) and are_structures(inputs.files):
        real = list(BACKBONE)  # the other numbers only say where a residue is
        angles = dict.fromkeys(BACKBONE, "degrees")
    named = list(dict.fromkeys([*names(real), *angles]))
    attributes = named if real else None
    ignored = names(ignore)
    reading: dict[str, Any] = {"numeric": named, "text": ignored, "only": bool(real)}
    against: dict[str, Any] = {}
    if model_file:
        against["reference"], data = load_and_read(model_file, inputs, output)
        if ignored and not real:
            attributes = [name for name in data.table.select_dtypes("number") if name not in (*ignored, data.sequence)]
    else:
        data = read_inputs(inputs, alike=True, **reading)
    if reference:
        other = read_inputs(Inputs([reference], inputs.sequence), **reading)
        against = {"reference": other.table, "reference_lengths": other.lengths}
    found = data.apply(mmlseq.associations, attributes=attributes, angles=angles, **against, **vars(keywords))
    if output or not as_json:
        found["attributes"] = [", ".join(map(str, group)) for group in found["attributes"]]
    write_result(found, output, as_json)


COMMANDS = [associations]
