"""The outputs that `classify` and `score` have for proteins."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import suffix_of
from mmlseq.cli.output import write_document

if TYPE_CHECKING:
    import pandas as pd

    from mmlseq import Model
    from mmlseq.cli.input_table import InputTable


def names_fasta(output: str | None) -> bool:
    return suffix_of(output) in (".fasta", ".fa", ".fas")


def names_structure(output: str | None) -> bool:
    from mmlseq.readers.structures.parsing import structure_name

    return bool(output and structure_name(Path(output)))


def write_fasta(model: "Model", data: "InputTable", classes: Any, output: str | None, class_codes: bool) -> None:
    from mmlseq.proteins import fasta, is_alphabet

    spelt = classes if class_codes or not is_alphabet(model) else None
    write_document(data.apply(partial(fasta, model), classes=spelt, class_codes=class_codes), output)


def with_annotations(model: "Model", data: "InputTable", results: "pd.DataFrame") -> "pd.DataFrame":
    """The results and, for the residues of a protein, what else is known of each."""
    from mmlseq.proteins.backbones import is_alphabet
    from mmlseq.proteins.residues import annotations

    if not is_alphabet(model):
        return results
    return results.assign(**data.apply(partial(annotations, model))).round({"percentile": 4})


def write_coloured(data: "InputTable", values: Any, output: str, missing: float) -> None:
    """A copy of the one structure that the rows came from, with a value for each residue as its B-factor."""
    from mmlseq.readers.structures import write_b_factors

    files = data.table["file"].unique() if "file" in data.table else []
    if len(files) != 1:
        raise InputError(f"{output}: a copy with B-factors needs the residues of one structure, not of {len(files)}")
    write_b_factors(files[0], data.table.assign(value=values), "value", output, missing=missing)
