"""The commands for proteins."""

from typing import Annotated, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.cluster import Cluster
from mmlseq.cli.destinations import check_json, check_output, folder_output, suffix_of
from mmlseq.cli.models import load_model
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
    columns_option,
    names,
    option,
    switch,
    whole_numbers,
)
from mmlseq.cli.output import print_written, write_rows
from mmlseq.cli.protein_results import names_structure

_DECIMALS = 3
_NO_ANGLES = "the structures have no angles, so there is nothing to write"


def dihedrals(
    *,
    structures: Annotated[Repeated, argument("STRUCTURE...", "PDB or mmCIF files, folders, patterns or ids.")] = None,
    output: Output = None,
    chains: Annotated[Repeated, columns_option("--chains", "Keep these chains of every file.")] = None,
    chain_list: Annotated[
        str | None, option("--chain-list", "FILE", "Entries and chains, as PISCES lists them.")
    ] = None,
    models: Annotated[str, option("--models", "first|all|N,N", "Of an ensemble.")] = "first",
    max_b_factor: Annotated[
        float | None, option("--max-b-factor", "B", "Leave out residues with a looser backbone.")
    ] = None,
    min_plddt: Annotated[float | None, option("--min-plddt", "0-100", "Leave out less confident residues.")] = None,
    chi: Annotated[bool, switch("--chi", "Add the side-chain angles.")] = False,
    cache: Annotated[str | None, option("--cache", "FOLDER", "Where downloads are kept.")] = None,
    cluster: Cluster,
    as_json: Json = False,
) -> None:
    """Read phi, psi and omega from protein structures.

    Angles are in degrees. Each unbroken run of residues has its own segment number. A bad file is named and skipped.
    Parquet is written as the files are read, so they may be larger than memory; on a cluster it is a folder.
    """
    check_json(as_json, output == "-")
    if names_structure(output):
        raise InputError(f"{output}: the angles are a table, not a structure; give a name such as angles.csv")
    selection: dict[str, Any] = {
        "paths": structures or None,
        "chains": names(chains) or None,
        "chain_list": chain_list,
        "models": models if models in ("first", "all") else whole_numbers(models, "--models") or "first",
        "max_b_factor": max_b_factor,
        "min_plddt": min_plddt,
        "chi": chi,
        "cache": cache,
    }
    if cluster.is_wanted:
        _write_from_workers(selection, folder_output(output), cluster)
        print_written(output, as_json)
        return
    check_output(output, [*(structures or ()), chain_list])
    if suffix_of(output) == ".parquet":
        _write_as_read(selection, str(output))
        print_written(output, as_json)
        return
    table = mmlseq.read_dihedrals(**selection)
    if table.empty:
        raise InputError(_NO_ANGLES)
    write_rows(table.round(_DECIMALS), output, as_json, n_sequences=table["segment"].nunique())


def _write_from_workers(selection: dict[str, Any], folder: str, cluster: Cluster) -> None:
    from mmlseq.distributed.structures import write_dihedrals
    from mmlseq.readers.structures.dihedrals import Batch

    batch = Batch(**selection)
    with cluster.connected():
        if not write_dihedrals(batch, folder, _DECIMALS):
            raise InputError(_NO_ANGLES)


def _write_as_read(selection: dict[str, Any], file: str) -> None:
    from mmlseq.readers.structures.dihedrals import iter_dihedrals
    from mmlseq.readers.writing import write_parquet_in_parts

    tables = (table.round(_DECIMALS) for table in iter_dihedrals(**selection))
    if not write_parquet_in_parts(tables, file):
        raise InputError(_NO_ANGLES)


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


COMMANDS = [dihedrals, predict_angles]
