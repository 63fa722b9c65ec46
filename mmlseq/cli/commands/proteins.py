"""The commands for proteins."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.cluster import Cluster
from mmlseq.cli.destinations import check_json, check_output, folder_output, suffix_of
from mmlseq.cli.models import load_model
from mmlseq.cli.molecules import Selection
from mmlseq.cli.opening import load_and_read
from mmlseq.cli.options import (
    Inputs,
    Json,
    Lengths,
    ModelFile,
    Output,
    Repeated,
    Seed,
    SequenceColumn,
    argument,
    option,
    output_option,
)
from mmlseq.cli.output import print_written, write_document, write_result, write_rows
from mmlseq.cli.protein_results import names_structure

if TYPE_CHECKING:
    import pandas as pd

_DECIMALS = 3
_NO_ANGLES = "the structures have no angles, so there is nothing to write"


def dihedrals(
    *,
    files: Annotated[
        Repeated, argument("FILE...", "PDB or mmCIF files, folders, patterns or ids; or trajectories.")
    ] = None,
    output: Output = None,
    selection: Selection,
    cluster: Cluster,
    as_json: Json = False,
) -> None:
    """Read the dihedral angles of protein structures or trajectories.

    Angles are in degrees. Structures give a row for each residue, and each unbroken run of residues has its own segment
    number; a bad file is named and skipped. Trajectories give a row for each frame. Parquet is written as the files are
    read, so they may be larger than memory; on a cluster it is a folder.
    """
    check_json(as_json, output == "-")
    if names_structure(output):
        raise InputError(f"{output}: the angles are a table, not a structure; give a name such as angles.csv")
    from mmlseq.readers.structures import iter_dihedrals
    from mmlseq.readers.trajectories import iter_trajectory

    are_trajectories = selection.takes_as_trajectories(files)
    keywords = selection.for_trajectories() if are_trajectories else selection.for_structures()
    if cluster.is_wanted:
        if are_trajectories:
            raise InputError("trajectories are read in one process; leave out --workers and --scheduler")
        _write_from_workers({"paths": files or None, **keywords}, folder_output(output), cluster)
        print_written(output, as_json)
        return
    check_output(output, [*(files or ()), *selection.files_read])
    tables = iter_trajectory(files or [], **keywords) if are_trajectories else iter_dihedrals(files or None, **keywords)
    _write_angles((table.round(_DECIMALS) for table in tables), output, as_json)


def _write_angles(tables: Iterator["pd.DataFrame"], output: str | None, as_json: bool) -> None:
    import pandas as pd

    from mmlseq.readers.writing import write_parquet_in_parts

    if suffix_of(output) == ".parquet":
        if not write_parquet_in_parts(tables, str(output)):
            raise InputError(_NO_ANGLES)
        print_written(output, as_json)
        return
    parts = list(tables)
    if not parts:
        raise InputError(_NO_ANGLES)
    table = pd.concat(parts, ignore_index=True)
    sequences = table["segment" if "segment" in table else "trajectory"]
    write_rows(table, output, as_json, n_sequences=sequences.nunique())


def _write_from_workers(selection: dict[str, Any], folder: str, cluster: Cluster) -> None:
    from mmlseq.distributed.structures import write_dihedrals
    from mmlseq.readers.structures.dihedrals import Batch

    batch = Batch(**selection)
    with cluster.connected():
        if not write_dihedrals(batch, folder, _DECIMALS):
            raise InputError(_NO_ANGLES)


def letters(
    model_file: ModelFile,
    output: Annotated[
        str | None, output_option("Write the substitution matrix; MMseqs2 needs the suffix .out.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List a structural alphabet's letters, and write the matrix that aligns them."""
    from mmlseq import proteins

    check_json(as_json, output == "-")
    check_output(output, [model_file])
    model = load_model(model_file)
    if output is not None:
        write_document(proteins.matrix_text(model), output)
    if output != "-":
        classes = proteins.describe_classes(model).assign(share=model.abundances)
        table = classes.groupby(["letter", "name"])["share"].agg(share="sum", classes="size")
        write_result(table.sort_values("share", ascending=False).reset_index(), None, as_json)


def predict_angles(
    model_file: ModelFile,
    files: Annotated[Repeated, argument("[FILE...]", "Tables or structures with angles missing.")] = None,
    amino_acids: Annotated[
        str | None, option("--amino-acids", "LETTERS", "One chain's sequence, instead of files.")
    ] = None,
    samples: Annotated[
        int | None, option("--samples", "N", "Draw N sets of angles, instead of the mean.", min=1)
    ] = None,
    output: Output = None,
    sequence: SequenceColumn = None,
    lengths: Lengths = None,
    seed: Seed = 0,
) -> None:
    """Fill in missing phi and psi, from their neighbours or from amino acids.

    To use amino acids, the model must have been fitted with them.
    """
    if bool(files) == (amino_acids is not None):
        raise InputError("give either files or --amino-acids")
    if files:
        model, data = load_and_read(model_file, Inputs(files, sequence, lengths), output, keep=True, partial=True)
        filled = data.apply(_fill, model, samples, seed)
    else:
        check_output(output, [model_file])
        filled = _fill(amino_acids, load_model(model_file), samples, seed)
    mmlseq.write_table(filled, output)


def _fill(residues: Any, model: "mmlseq.Model", samples: int | None, seed: int, **sequences: Any) -> Any:
    from mmlseq import proteins

    if samples is None:
        return proteins.predict_angles(model, residues, **sequences)
    return proteins.sample_angles(model, residues, samples, seed, **sequences)


COMMANDS = [dihedrals, letters, predict_angles]
