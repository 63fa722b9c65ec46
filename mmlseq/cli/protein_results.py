"""The outputs that `classify` and `score` have for proteins."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import suffix_of
from mmlseq.cli.output import write_document

if TYPE_CHECKING:
    from mmlseq import Model
    from mmlseq.cli.input_table import InputTable


def names_fasta(output: str | None) -> bool:
    return suffix_of(output) in (".fasta", ".fa", ".fas")


def names_structure(output: str | None) -> bool:
    from mmlseq.readers.structures.parsing import structure_name

    return bool(output and structure_name(Path(output)))


def write_fasta(model: "Model", data: "InputTable", classes: Any, output: str | None) -> None:
    from mmlseq.proteins import fasta

    write_document(data.apply(partial(fasta, model), classes=classes), output)


def write_coloured(data: "InputTable", values: Any, output: str, missing: float) -> None:
    """A copy of the one structure that the rows came from, with a value for each residue as its B-factor."""
    from mmlseq.readers.structures import write_b_factors

    files = data.table["file"].unique() if "file" in data.table else []
    if len(files) != 1:
        raise InputError(f"{output}: a copy with B-factors needs the residues of one structure, not of {len(files)}")
    write_b_factors(files[0], data.table.assign(value=values), "value", output, missing=missing)
