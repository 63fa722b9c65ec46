"""From the files on a command line to one table. Import this inside a command: it loads pandas."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mmlseq.base.errors import CellError, InputError, notify
from mmlseq.cli.labels import as_labels
from mmlseq.cli.options import whole_numbers
from mmlseq.cli.output import is_chain_mixture
from mmlseq.cli.spellings import as_levels, note_lookalikes
from mmlseq.model.applying.attaching import beside
from mmlseq.readers.layout import name_key
from mmlseq.readers.snob import is_snob_sample, read_snob
from mmlseq.readers.structures import is_structure, read_dihedrals
from mmlseq.readers.tables import read_table
from mmlseq.readers.text import binary_format, file_name, naming

if TYPE_CHECKING:
    from mmlseq.model.model import Model


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of one or more files. Use as ``with rows.located(): model.decode(rows.table, **rows.keywords)``.

    ``table`` is for the model. ``shown`` has the same rows as the files gave them, for writing beside results.
    """

    table: Any  # a DataFrame, or the partitions of a folder of Parquet files
    shown: pd.DataFrame
    files: Sequence[str]
    sequence: Hashable | None = None
    lengths: list[int] | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        return {"sequence": self.sequence, "lengths": self.lengths}

    @contextmanager
    def located(self) -> Iterator[None]:
        """Name the file and line of a bad value."""
        try:
            yield
        except CellError as error:
            file, line = error.row if isinstance(error.row, tuple) else (file_name(self.files[0]), error.row)
            raise InputError(f"{file}: line {line}, column {error.column!r}: {error.problem}") from None

    def beside(self, results: pd.DataFrame) -> pd.DataFrame:
        """The files' columns, and then the results. A column with the name of a result becomes ``input NAME``."""
        return beside(self.shown, results)


def load_model(name: str) -> "Model":
    """As `load_either`, for a command that has no use for a mixture of chains."""
    model = load_either(name)
    if is_chain_mixture(model):
        raise InputError(f"{name}: is a mixture of chains, but this command needs a model from `mmlseq fit`")
    return model


def load_either(name: str) -> Any:
    """The model that a command's argument names: a file, or ``protein`` for the bundled alphabet."""
    from mmlseq.loading import load

    if name == "protein" and not Path(name).is_file():
        from mmlseq.proteins import alphabet

        return alphabet()
    return load(name)


def are_structures(files: Sequence[str]) -> bool:
    kinds = [file != "-" and is_structure(file) for file in files]
    if any(kinds) and not all(kinds):
        raise InputError(f"{files[kinds.index(False)]}: is not a structure, but {files[kinds.index(True)]} is")
    return all(kinds)


def read_rows(
    files: Sequence[str],
    *,
    sequence: Hashable | None = None,
    lengths: str | None = None,
    text: Iterable[Hashable] = (),
    alike: bool = False,
    ordered: bool = False,
    **reading: Any,
) -> Rows:
    """Read tables, Snob samples or structures. Other keywords are `read_table`'s. No sequence spans two files.

    With ``alike``, the files must agree on their columns, and on which of them hold numbers. With ``ordered``, the
    order of the rows matters.
    """
    runs = whole_numbers(lengths, "--lengths")
    if sequence is not None and runs is not None:
        raise InputError("give --sequence or --lengths, not both")
    if are_structures(files):
        angles = read_dihedrals(files)
        if angles.empty:
            raise InputError("the structures have no angles")
        return Rows(angles, angles, files, "segment" if sequence is None and runs is None else sequence, runs)
    text = [*text, *([] if sequence is None else [sequence])]
    if ordered and runs is None:
        reading["in_order_by"] = [] if sequence is None else [sequence]
    tables = _spelt_alike([_read_one(file, text=text, **reading) for file in files])
    if alike:
        _check_alike(files, tables)
    return joined(files, tables, sequence, runs)


def read_for(
    model: "Model",
    files: Sequence[str],
    sequence: str | None = None,
    lengths: str | None = None,
    *,
    keep: bool = False,
    partial: bool = False,
) -> Rows:
    """Read a model's columns, each as its family needs. With ``keep``, the other columns come too, as text.

    With ``partial``, the files may lack some of the model's columns.
    """
    from mmlseq.engine.layout import columns_of

    kinds = {column: family.numeric for name, family in model.attributes.items() for column in columns_of(name)}
    rules = model.state.rules
    labels = [rules.labels] if keep and rules and rules.labels is not None else []
    rows = read_rows(
        files,
        sequence=model.sequence if sequence is None and lengths is None else sequence,
        lengths=lengths,
        text=[column for column, numeric in kinds.items() if not numeric] + labels,
        numeric=[column for column, numeric in kinds.items() if numeric],
        only=not keep,
        all_text=True,
        optional=[*(kinds if partial else ()), *(name for name in labels if name != sequence)],
        ordered=model.order > 0,
    )
    rows = replace(rows, table=rows.table.copy(deep=False), shown=_typed(rows.shown, files) if keep else rows.shown)
    alphabets = {name: getattr(family, "levels", None) for name, family in model.attributes.items()}
    if rules:
        alphabets[rules.labels] = rules.names
    for name, levels in alphabets.items():
        if levels and name in rows.table:
            rows.table[name] = as_levels(rows.table[name], levels)
    if rules and rules.labels in rows.table:
        rows.table[rules.labels] = as_labels(rows.table[rules.labels], rules.names)
    note_lookalikes(rows.table, kinds)
    return rows


def _typed(shown: pd.DataFrame, files: Sequence[str]) -> pd.DataFrame:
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


def joined(
    files: Sequence[str], tables: list[pd.DataFrame], sequence: Hashable | None, lengths: list[int] | None
) -> Rows:
    """One table from each file's."""
    for file, table in zip(files, tables, strict=True):
        with naming(file):
            if not len(table):
                raise InputError("the table has no rows")
    if len(tables) == 1:
        table = shown = tables[0]
    else:
        labels = [file_name(file) for file in files]
        if len(set(labels)) < len(labels):
            raise InputError(f"{max(labels, key=labels.count)}: is named twice")
        table = pd.concat(tables, keys=labels, names=["file", "line"])
        shown = table if "file" in table else table.reset_index("file")
        if sequence in table and sum(each[sequence].nunique() for each in tables) > table[sequence].nunique():
            notify(f"some ids in column {sequence!r} occur in several files; each file's are separate sequences")
            table = table.copy()
            table[sequence] = table.index.get_level_values("file") + ":" + table[sequence].astype("string")
    if sequence is None and lengths is None:
        lengths = [len(each) for each in tables]
    rows = Rows(table, shown, files, sequence, lengths)
    note_lookalikes(rows.table, [sequence], "ids")  # an id typed in two ways would cut its sequence in two
    return rows


def _spelt_alike(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Names that differ between files only by letter case take their first spelling."""
    spellings: dict[str, Hashable] = {}
    for table in tables if len(tables) > 1 else ():
        if len(set(map(name_key, table.columns))) == len(table.columns):
            table.columns = [spellings.setdefault(name_key(name), name) for name in table.columns]
    return tables


def _check_alike(files: Sequence[str], tables: list[pd.DataFrame]) -> None:
    for name in dict.fromkeys(name for table in tables for name in table):
        if lacking := [file for file, table in zip(files, tables, strict=True) if name not in table]:
            raise InputError(f"{lacking[0]}: there is no column {name!r}, which the other files have")
        kinds = {t[name].dtype.kind in "fiu": file for file, t in zip(files, tables, strict=True) if t[name].count()}
        if len(kinds) > 1:
            raise InputError(f"{kinds[False]}: column {name!r} holds text, but in {kinds[True]} it holds numbers")


def _read_one(file: str, **reading: Any) -> pd.DataFrame:
    if not is_snob_sample(file):
        return read_table(file, **reading)
    sample = read_snob(file)
    if not reading.get("only") and "case" not in sample.table:
        sample.table.insert(0, "case", sample.cases)
    return sample.table
