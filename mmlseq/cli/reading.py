"""From the files on a command line to one table. Import this inside a command: it loads pandas."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.cli.input_table import InputTable, joined
from mmlseq.cli.internals import labelling_of
from mmlseq.cli.labels import as_labels
from mmlseq.cli.molecules import Selection, selection_of
from mmlseq.cli.options import Inputs, given
from mmlseq.cli.spellings import as_levels, note_lookalikes
from mmlseq.engine.inputs import columns_of
from mmlseq.families.scale import Scale
from mmlseq.readers.layout import name_key
from mmlseq.readers.snob import is_snob_sample, read_snob
from mmlseq.readers.structures import is_structure, read_dihedrals
from mmlseq.readers.tables import read_table
from mmlseq.readers.text import binary_format
from mmlseq.readers.trajectories import read_trajectory

if TYPE_CHECKING:
    from mmlseq import Model


def are_structures(files: Sequence[str]) -> bool:
    structures = [file for file in files if file != "-" and is_structure(file)]
    others = [file for file in files if file not in structures]
    if structures and others:
        raise InputError(f"{others[0]}: is not a structure, but {structures[0]} is")
    return not others


def are_trajectories(inputs: Inputs) -> bool:
    return selection_of(inputs).takes_as_trajectories(inputs.files)


def read_inputs(
    inputs: Inputs, *, text: Iterable[Hashable] = (), alike: bool = False, ordered: bool = False, **reading: Any
) -> InputTable:
    """Read tables, Snob samples, structures or trajectories. Other keywords are `read_table`'s.

    With ``alike``, the files must agree on their columns, and on which of them hold numbers. With ``ordered``, the
    order of the rows matters.
    """
    lengths = inputs.run_lengths
    if inputs.sequence is not None and lengths is not None:
        raise InputError("give --sequence or --lengths, not both")
    if are_trajectories(inputs):
        return _read_trajectories(inputs)
    if are_structures(inputs.files):
        return _read_structures(inputs)
    selection_of(inputs).refuse_all_but((), "tables")
    ids = given(inputs.sequence)
    if ordered and lengths is None:
        reading["in_order_by"] = ids
    text = [*text, *ids]
    tables = [_read_file(file, text=text, **reading) for file in inputs.files]
    if len(tables) > 1:
        _spell_names_alike(tables)
    if alike:
        _check_alike(inputs.files, tables)
    return joined(inputs.files, tables, inputs.sequence, lengths)


def read_for(
    model: "Model", inputs: Inputs, *, keep: bool = False, partial: bool = False, numbers: Sequence[str] = ()
) -> InputTable:
    """Read a model's columns, each as its family needs. With ``keep``, the other columns come too, as text.

    With ``partial``, the files may lack some of the model's columns. ``numbers`` are further columns to read as such.
    """
    families = {column: family for name, family in model.attributes.items() for column in columns_of(name)}
    text = [column for column, family in families.items() if not Scale.of(family).numeric]
    numeric = [column for column, family in families.items() if Scale.of(family).numeric]
    for source in model.state.layout.sources:
        if not source.is_offset and source.column not in (*text, *numeric):
            (numeric if source.levels is None else text).append(source.column)
    optional = list(families) if partial else []
    numeric += [column for column in numbers if column not in numeric]
    labelling = labelling_of(model)
    if keep and labelling and labelling.column != inputs.sequence:
        text.append(labelling.column)
        optional.append(labelling.column)
    if inputs.sequence is None and inputs.lengths is None:
        inputs = replace(inputs, sequence=model.sequence)  # type: ignore[arg-type]
    data = read_inputs(
        inputs,
        text=text,
        numeric=numeric,
        optional=optional,
        only=not keep,
        all_text=True,
        ordered=model.state.uses_order,
    )
    table = _spelt_for(model, data.table)
    note_lookalikes(table, families)
    shown = _with_parquet_types(data.shown, inputs.files) if keep else data.shown
    return replace(data, table=table, shown=shown)


def read_covariates(model: "Model", file: str, sequence: Hashable | None) -> pd.DataFrame:
    """Whichever of a model's covariates a file has, and its ids if it has those."""
    layout = model.state.layout
    if not layout.covariates:
        raise InputError("this model uses no covariates, so leave out --covariates")
    sources = [source for source in layout.sources if source.column in layout.covariates]
    numeric = list(dict.fromkeys(source.column for source in sources if source.levels is None))
    text = [column for column in (*layout.covariates, sequence) if column not in (*numeric, None)]
    optional = [*text, *numeric]
    data = read_inputs(Inputs([file]), text=text, numeric=numeric, optional=optional, only=True, all_text=True)
    return _spelt_for(model, data.table)


def open_folder(inputs: Inputs) -> InputTable:
    """A folder of Parquet files in the place of a table. Only its header is shown, and Dask reads the rest."""
    from mmlseq.distributed.partitions import Partitions

    partitions = Partitions.of(inputs.files[0])
    return InputTable(partitions, partitions.header, inputs.files, inputs.sequence, inputs.run_lengths)


def _spelt_for(model: "Model", table: pd.DataFrame) -> pd.DataFrame:
    """The table with its symbols and labels spelt as the model's are."""
    table = table.copy(deep=False)
    for name, family in model.attributes.items():
        levels = getattr(family, "levels", None)
        if levels and name in table:
            table[name] = as_levels(table[name], levels)
    for source in model.state.layout.sources:
        if source.levels and source.column in model.state.layout.covariates and source.column in table:
            table[source.column] = as_levels(table[source.column], source.levels)
    labelling = labelling_of(model)
    if labelling and labelling.column in table:
        cells = as_levels(table[labelling.column], labelling.names)
        table[labelling.column] = as_labels(cells, labelling.names)
    return table


def _with_parquet_types(shown: pd.DataFrame, files: Sequence[str]) -> pd.DataFrame:
    """Columns that only pass through are read as text, but those of Parquet files have types to keep."""
    if not all(map(_is_parquet, files)):
        return shown
    from pyarrow import parquet

    tables = [parquet.ParquetFile(file).read() for file in files]
    typed = pd.concat([table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True) for table in tables])
    shown = shown.copy(deep=False)
    for name in shown.columns.intersection(typed.columns.drop_duplicates(keep=False)):
        shown[name] = typed[name].array
    return shown


def _is_parquet(file: str) -> bool:
    if file == "-" or not Path(file).is_file():
        return False
    with Path(file).open("rb") as stream:
        return binary_format(stream.read(8)) == "parquet"


def _read_structures(inputs: Inputs) -> InputTable:
    angles = read_dihedrals(inputs.files, **selection_of(inputs).for_structures())
    if angles.empty:
        raise InputError("the structures have no angles")
    sequence = "segment" if inputs.sequence is None and inputs.lengths is None else inputs.sequence
    return InputTable(angles, angles, inputs.files, sequence, inputs.run_lengths)


def _read_trajectories(inputs: Inputs) -> InputTable:
    if not isinstance(inputs, Selection):
        raise InputError(f"{inputs.files[0]}: first make a table of its angles, with `mmlseq dihedrals --topology`")
    frames = read_trajectory(inputs.files, **inputs.for_trajectories())
    sequence = "trajectory" if inputs.sequence is None and inputs.lengths is None else inputs.sequence
    if sequence == "segment":
        raise InputError("a trajectory has a row for each frame, but a structural alphabet needs one for each residue")
    return InputTable(frames, frames, inputs.files, sequence, inputs.run_lengths)


def _read_file(file: str, **reading: Any) -> pd.DataFrame:
    if not is_snob_sample(file):
        return read_table(file, **reading)
    sample = read_snob(file)
    if not reading.get("only") and "case" not in sample.table:
        sample.table.insert(0, "case", sample.cases)
    return sample.table


def _spell_names_alike(tables: list[pd.DataFrame]) -> None:
    """Names that differ between files only by letter case take their first spelling."""
    spellings: dict[str, Hashable] = {}
    for table in tables:
        keys = [name_key(name) for name in table.columns]
        if len(set(keys)) == len(keys):
            table.columns = [spellings.setdefault(key, name) for key, name in zip(keys, table.columns, strict=True)]


def _check_alike(files: Sequence[str], tables: list[pd.DataFrame]) -> None:
    for name in dict.fromkeys(name for table in tables for name in table):
        holders = {}  # a file in which the column holds numbers, and one in which it holds text
        for file, table in zip(files, tables, strict=True):
            if name not in table:
                raise InputError(f"{file}: there is no column {name!r}, which the other files have")
            if table[name].count():
                holders["numbers" if table[name].dtype.kind in "fiu" else "text"] = file
        if len(holders) > 1:
            raise InputError(
                f"{holders['text']}: column {name!r} holds text, but in {holders['numbers']} it holds numbers"
            )
