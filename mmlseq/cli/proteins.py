"""The commands for proteins, and the outputs that ``classify`` and ``score`` have for them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmlseq.base.errors import InputError
from mmlseq.cli import cluster
from mmlseq.cli import options as o
from mmlseq.cli.output import check_json, check_output, emit, print_written, write_rows

if TYPE_CHECKING:
    from mmlseq.cli.reading import Rows
    from mmlseq.model.model import Model

Fasta = Annotated[bool, typer.Option("--fasta", help="Write each sequence's classes as a string, as -o x.fasta does.")]
Windows = Annotated[
    int | None, typer.Option("--windows", min=1, metavar="WIDTH", help="List each chain's most surprising stretches.")
]
Top = Annotated[int, typer.Option("--top", min=1, metavar="N", help="With --windows, how many for each chain.")]

_DECIMALS = 3


def dihedrals(
    structures: Annotated[
        list[str] | None, typer.Argument(metavar="STRUCTURE...", help="PDB or mmCIF files, folders, patterns or ids.")
    ] = None,
    output: o.Output = None,
    chains: Annotated[o.Repeated, o.columns_option("--chains", "Keep these chains of every file.")] = None,
    chain_list: Annotated[
        str | None, typer.Option("--chain-list", metavar="FILE", help="Entries and chains, as PISCES lists them.")
    ] = None,
    models: Annotated[str, typer.Option("--models", metavar="first|all|N,N", help="Of an ensemble.")] = "first",
    max_b_factor: Annotated[
        float | None, typer.Option("--max-b-factor", metavar="B", help="Leave out residues with a looser backbone.")
    ] = None,
    min_plddt: Annotated[
        float | None, typer.Option("--min-plddt", metavar="0-100", help="Leave out less confident residues.")
    ] = None,
    chi: Annotated[bool, typer.Option("--chi", help="Add the side-chain angles.")] = False,
    cache: Annotated[str | None, typer.Option("--cache", metavar="FOLDER", help="Where downloads are kept.")] = None,
    workers: cluster.Workers = None,
    scheduler: cluster.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Read phi, psi and omega from protein structures.

    Angles are in degrees. Each unbroken run of residues has its own segment number. A bad file is named and skipped.
    Parquet is written as the files are read, so they may be larger than memory; on a cluster it is a folder.
    """
    from mmlseq.readers.structures import read_dihedrals
    from mmlseq.readers.structures.dihedrals import Batch, iter_dihedrals
    from mmlseq.readers.writing import write_parquet_in_parts

    check_json(as_json, output == "-")
    if names_structure(output):
        raise InputError(f"{output}: the angles are a table, not a structure; give a name such as angles.csv")
    selection: dict[str, Any] = {
        "paths": structures or None,
        "chains": o.names(chains) or None,
        "chain_list": chain_list,
        "models": models if models in ("first", "all") else o.whole_numbers(models, "--models") or "first",
        "max_b_factor": max_b_factor,
        "min_plddt": min_plddt,
        "chi": chi,
        "cache": cache,
    }
    if workers is not None or scheduler is not None:
        output = cluster.check_folder_output(output)
        from mmlseq.distributed.structures import write_dihedrals

        batch = Batch(**selection)
        with cluster.connected(workers, scheduler):
            written = write_dihedrals(batch, output, _DECIMALS)
    else:
        check_output(output, [*(structures or ()), chain_list])
        if output is not None and output.lower().endswith(".parquet"):
            written = write_parquet_in_parts((table.round(_DECIMALS) for table in iter_dihedrals(**selection)), output)
        elif written := len(table := read_dihedrals(**selection)) > 0:
            write_rows(table.round(_DECIMALS), output, as_json, n_sequences=table["segment"].nunique())
            return
    if not written:
        raise InputError("the structures have no angles, so there is nothing to write")
    print_written(output, as_json)


def predict_angles(
    model_file: o.ModelFile,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE...]", help="Tables or structures with angles missing.")
    ] = None,
    amino_acids: Annotated[
        str | None, typer.Option("--amino-acids", metavar="LETTERS", help="One chain's sequence, instead of files.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option("--samples", min=1, metavar="N", help="Draw N sets of angles, instead of the mean.")
    ] = None,
    output: o.Output = None,
    sequence: o.SequenceColumn = None,
    lengths: o.Lengths = None,
    seed: o.Seed = 0,
) -> None:
    """Fill in missing phi and psi, from their neighbours or from amino acids.

    To use amino acids, the model must have been fitted with them.
    """
    check_output(output, [model_file, *(files or ())])
    if bool(files) == (amino_acids is not None):
        raise InputError("give either files or --amino-acids")
    from mmlseq import proteins
    from mmlseq.cli.reading import load_model, read_for
    from mmlseq.readers.writing import write_table

    model = load_model(model_file)

    def fill(residues: Any, **keywords: Any) -> Any:
        if samples is None:
            return proteins.predict_angles(model, residues, **keywords)
        return proteins.sample_angles(model, residues, samples, seed, **keywords)

    if files:
        rows = read_for(model, files, sequence, lengths, keep=True, partial=True)
        with rows.located():
            filled = fill(rows.table, **rows.keywords)
    else:
        filled = fill(amino_acids)
    write_table(filled, output)


def list_windows(
    model_file: str,
    files: list[str],
    sequence: str | None,
    lengths: str | None,
    width: int,
    top: int,
    output: str | None,
    as_json: bool,
) -> None:
    from mmlseq.cli.reading import load_model, read_for
    from mmlseq.proteins import surprising_windows

    model = load_model(model_file)
    rows = read_for(model, files, sequence, lengths, keep=True)
    with rows.located():
        emit(surprising_windows(model, rows.table, width, top, **rows.keywords), output, as_json)


def names_fasta(output: str | None) -> bool:
    return Path(output or "").suffix.lower() in (".fasta", ".fa", ".fas")


def names_structure(output: str | None) -> bool:
    from mmlseq.readers.structures.parsing import structure_name

    return bool(output and structure_name(Path(output)))


def write_fasta(model: "Model", rows: "Rows", classes: Any, output: str | None) -> None:
    from mmlseq.base.files import write_text
    from mmlseq.proteins import fasta

    text = fasta(model, rows.table, classes=classes, **rows.keywords)
    if output in (None, "-"):
        print(text, end="")
    else:
        write_text(str(output), text)


def write_coloured(rows: "Rows", values: Any, output: str, missing: float) -> None:
    """A copy of the one structure that the rows came from, with a value for each residue as its B-factor."""
    from mmlseq.readers.structures import write_b_factors

    files = rows.table["file"].unique() if "file" in rows.table else []
    if len(files) != 1:
        raise InputError(f"{output}: a copy with B-factors needs the residues of one structure, not of {len(files)}")
    write_b_factors(files[0], rows.table.assign(value=values), "value", output, missing=missing)


COMMANDS = [dihedrals, predict_angles]
