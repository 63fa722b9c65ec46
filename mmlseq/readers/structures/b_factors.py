"""Writing a value for each residue into the B-factor column, for a molecular viewer to colour by."""

import gzip
from pathlib import Path

import gemmi
import numpy as np
import pandas as pd

from mmlseq.base.errors import CellError, InputError, notify
from mmlseq.base.files import PathLike, replacing
from mmlseq.base.symbols import text_of
from mmlseq.readers.structures.parsing import parse_structure, structure_name

_PDB_LOWEST, _PDB_HIGHEST = -99.99, 999.99
_PDB_COORDINATES = -999.999, 9999.999
_PDB_NUMBERS = range(-999, 10_000 + 26 * 36**3)  # hybrid-36, from A000 to ZZZZ, follows 9999
_NO_ANISOTROPY = gemmi.SMat33f(0, 0, 0, 0, 0, 0)
ResidueKey = tuple[int | None, str, int, str]


def write_b_factors(
    source_structure: PathLike,
    values_by_residue_table: pd.DataFrame,
    column: str,
    output: PathLike,
    *,
    missing: float = 0.0,
) -> None:
    """Write a copy of a structure in which every atom's B-factor is its residue's value.

    Parameters
    ----------
    source_structure : path
        A PDB or mmCIF file. It is never overwritten.
    values_by_residue_table : DataFrame
        Has ``chain``, ``resnum`` and ``column``. If it has ``file``, ``model`` or ``icode``, as the table of
        `read_dihedrals` does, those must match too.
    column : str
        The column of numbers to write.
    output : path
        Ends in ``.pdb`` or ``.cif``, which chooses the format, and then optionally in ``.gz``.
    missing : float
        The value for residues with no row or a missing value, and for ligands and water.
    """
    source, target = Path(source_structure), Path(output)
    name = structure_name(target)
    if not name:
        raise InputError(f"{target}: the name must end in .pdb or .cif, with or without .gz")
    if target.resolve() == source.resolve():
        raise InputError(f"{target}: writing here would destroy the structure's own B-factors; choose another name")
    try:
        structure = parse_structure(source)
        values = _values_by_residue(_rows_of_file(values_by_residue_table, source), column)
        unmatched = _assign(structure, values, missing)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if unmatched:
        notify(f"{source}: {unmatched:,} rows of the table name residues that it does not have")

    structure.merge_chain_parts()
    structure.setup_entities()
    if name["mmcif"]:
        structure.assign_label_seq_id()
        text = structure.make_mmcif_document().as_string()
    else:
        text = _pdb_text(structure, [missing, *values.values()], target)
    with replacing(target) as scratch:
        scratch.write_bytes(gzip.compress(text.encode(), mtime=0) if target.suffix.lower() == ".gz" else text.encode())


def _rows_of_file(table: pd.DataFrame, source: Path) -> pd.DataFrame:
    if "file" not in table or table["file"].nunique() <= 1:
        return table
    files = [file for file in table["file"].unique() if Path(file).name == source.name]
    if len(files) > 1:
        files = [file for file in files if Path(file).resolve() == source.resolve()]
    if not files:
        raise InputError("the table holds several files, and this is not one of them")
    return table[table["file"].isin(files)]


def _values_by_residue(table: pd.DataFrame, column: str) -> dict[ResidueKey, float]:
    for needed in ("chain", "resnum", column):
        if needed not in table:
            raise InputError(f"the table has no column {needed!r}")
    table = table[table[column].notna()]

    def numbers(name: str) -> list[float]:
        parsed = pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if len(bad := np.flatnonzero(~np.isfinite(parsed))):
            raise CellError(f"'{table[name].iloc[bad[0]]}' is not a finite number", name, table.index[bad[0]])
        return parsed.tolist()

    def labels(name: str) -> list[str]:
        cells = table[name] if name in table else [""] * len(table)
        return ["" if pd.isna(cell) else text_of(cell).strip() for cell in cells]

    models = map(int, numbers("model")) if "model" in table else [None] * len(table)
    keys = zip(models, labels("chain"), map(int, numbers("resnum")), labels("icode"), strict=True)
    values: dict[ResidueKey, float] = {}
    for key, value in zip(keys, numbers(column), strict=True):
        if values.setdefault(key, value) != value:
            raise InputError(f"the table has two values for residue {key[2]}{key[3]} of chain {key[1]!r}")
    return values


def _assign(structure: gemmi.Structure, values: dict[ResidueKey, float], missing: float) -> int:
    """Set every B-factor, and return the number of values that found no residue."""
    unmatched = set(values)
    for model in structure:
        residues = [
            ((chain.name, residue.seqid.num or 0, residue.seqid.icode.strip()), residue, _is_amino_acid(residue))
            for chain in model
            for residue in chain
        ]
        # Docking programs number a ligand from 1, whatever else has that number.
        taken = {place for place, _, is_amino_acid in residues if is_amino_acid}
        for place, residue, is_amino_acid in residues:
            key = (model.num, *place) if (model.num, *place) in values else (None, *place)
            value = missing
            if key in values and not residue.is_water() and (is_amino_acid or place not in taken):
                value = values[key]
                unmatched.discard(key)
            for atom in residue:
                atom.b_iso, atom.aniso = value, _NO_ANISOTROPY
    if len(unmatched) == len(values):
        raise InputError("no row of the table gives a value for any of its residues")
    return len(unmatched)


def _is_amino_acid(residue: gemmi.Residue) -> bool:
    known = gemmi.find_tabulated_residue(residue.name)
    return bool(known and known.is_amino_acid()) or all(residue.find_atom(name, "*") for name in ("N", "CA", "C"))


def _pdb_text(structure: gemmi.Structure, values: list[float], target: Path) -> str:
    if min(values) < _PDB_LOWEST or max(values) > _PDB_HIGHEST:
        raise InputError(f"{target}: PDB format holds values from {_PDB_LOWEST} to {_PDB_HIGHEST}; write a .cif file")
    # gemmi would cut these short, or let them run into the next field.
    residues = [(chain.name, residue) for model in structure for chain in model for residue in chain]
    if any(len(chain) > 2 or len(residue.name) > 3 for chain, residue in residues):
        raise InputError(f"{target}: a chain or residue name is too long for PDB format; write a .cif file")
    box, (least, most) = structure.calculate_box(), _PDB_COORDINATES
    placed = least <= min(box.minimum.tolist()) and max(box.maximum.tolist()) <= most
    if not placed or any((residue.seqid.num or 0) not in _PDB_NUMBERS for _, residue in residues):
        raise InputError(f"{target}: a coordinate or residue number is too long for PDB format; write a .cif file")
    return structure.make_pdb_string()
