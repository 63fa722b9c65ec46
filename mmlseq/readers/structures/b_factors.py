"""Writing a value for each residue into the B-factor column, for a molecular viewer to colour by."""

import gzip
import math
from collections import defaultdict
from functools import partial
from itertools import groupby
from pathlib import Path

import gemmi
import numpy as np
import pandas as pd

from mmlseq.base.errors import CellError, InputError, notify
from mmlseq.base.files import PathLike, replacing
from mmlseq.base.symbols import text_of
from mmlseq.readers.structures.parsing import parse_structure, structure_name

_PDB_LOWEST = -99.99
_PDB_HIGHEST = 999.99
_PDB_LEAST_COORDINATE = -999.999
_PDB_MOST_COORDINATE = 9999.999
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
        `read_dihedrals` does, those must match too. Where chains repeat each other's name and numbers, their
        rows are matched in the order of ``segment``.
    column : str
        The column of numbers to write.
    output : path
        Ends in ``.pdb`` or ``.cif``, which chooses the format, and then optionally in ``.gz``. PDB format holds values
        from -99.99 to 999.99, and limits coordinates, residue numbers and names; past those limits, use ``.cif``. The
        copy has every atom and the main header records, without anisotropic B-factors.
    missing : float
        The value for residues with no row or a missing value, and for ligands and water.
    """
    source = Path(source_structure)
    target = Path(output)
    name = structure_name(target)
    if not name:
        raise InputError(f"{target}: the name must end in .pdb or .cif, with or without .gz")
    if target.resolve() == source.resolve():
        raise InputError(f"{target}: writing here would destroy the structure's own B-factors; choose another name")
    try:
        structure = parse_structure(source)
        values = _values_by_residue(_rows_of_file(values_by_residue_table, source), column)
        notices = _assign(structure, values, missing)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    for notice in notices:
        notify(f"{source}: {notice}")

    structure.merge_chain_parts()
    structure.setup_entities()
    if name["mmcif"]:
        structure.assign_label_seq_id()
        text = structure.make_mmcif_document().as_string()
    else:
        text = _pdb_text(structure, np.concatenate([[missing], *values.values()]), target)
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


def _values_by_residue(table: pd.DataFrame, column: str) -> dict[ResidueKey, list[float]]:
    """The values under each key, in the file's order. Chains that share a name may repeat each other's numbers."""
    for needed in ("chain", "resnum", column):
        if needed not in table:
            raise InputError(f"the table has no column {needed!r}")
    table = table[table[column].notna() | table["resnum"].notna()]
    if "segment" in table:
        table = table.sort_values("segment", key=partial(pd.to_numeric, errors="coerce"), kind="stable")
    models = map(int, _numbers(table["model"])) if "model" in table else [None] * len(table)
    icodes = _labels(table["icode"]) if "icode" in table else [""] * len(table)
    keys = zip(models, _labels(table["chain"]), map(int, _numbers(table["resnum"])), icodes, strict=True)
    values = defaultdict(list)
    for key, value in zip(keys, _numbers(table[column], may_be_missing=True), strict=True):
        values[key].append(value)
    return {key: own for key, own in values.items() if not all(map(math.isnan, own))}


def _numbers(cells: pd.Series, may_be_missing: bool = False) -> list[float]:
    parsed = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    bad = cells[~np.isfinite(parsed)]
    if may_be_missing:
        bad = bad.dropna()
    if len(bad):
        raise CellError(f"'{bad.iloc[0]}' is not a finite number", cells.name, bad.index[0])
    return parsed.tolist()


def _labels(cells: pd.Series) -> list[str]:
    return ["" if pd.isna(cell) else text_of(cell).strip() for cell in cells]


def _assign(structure: gemmi.Structure, values: dict[ResidueKey, list[float]], missing: float) -> list[str]:
    """Set every B-factor, and return notices."""
    unmatched = set(values)
    n_shared = 0
    for model in structure:
        for site in model.all():
            site.atom.b_iso = missing
            site.atom.aniso = _NO_ANISOTROPY
        for place, residues in _residues_by_place(model).items():
            key = (model.num, *place) if (model.num, *place) in values else (None, *place)
            if key in values:
                _colour(residues, _one_for_each(values[key], len(residues), key))
                n_shared += len(values[key]) < len(residues)
                unmatched.discard(key)
    if len(unmatched) == len(values):
        raise InputError("no row of the table gives a value for any of its residues")
    notices = []
    if unmatched:
        notices.append(f"{len(unmatched):,} rows of the table name residues that it does not have")
    if n_shared:
        notices.append(f"{n_shared:,} rows of the table each colour several residues, which share a chain and number")
    return notices


def _residues_by_place(model: gemmi.Model) -> dict[tuple[str, int, str], list[list[gemmi.Residue]]]:
    """The residues under each chain and number. Each is a list, as its conformers may be different amino acids."""
    amino_acids = defaultdict(list)
    others = defaultdict(list)
    for chain in model:
        for (number, icode, _), run in groupby(chain, _number_and_segment):
            place = (chain.name, number, icode)
            residues = [residue for residue in run if not residue.is_water()]
            if conformers := list(filter(_is_amino_acid, residues)):
                amino_acids[place].append(conformers)
            elif residues:
                others[place].append(residues)
    # Docking programs number a ligand from 1, whatever else has that number.
    return others | amino_acids


def _number_and_segment(residue: gemmi.Residue) -> tuple[int, str, str]:
    return residue.seqid.num or 0, residue.seqid.icode.strip(), residue.segment


def _one_for_each(values: list[float], n_residues: int, key: ResidueKey) -> list[float]:
    if len(values) == n_residues:
        return values
    distinct = {value for value in values if not math.isnan(value)}
    if len(distinct) > 1:
        _, chain, number, icode = key
        raise InputError(f"the table has two values for residue {number}{icode} of chain {chain!r}")
    return [*distinct] * n_residues


def _colour(residues: list[list[gemmi.Residue]], values: list[float]) -> None:
    for conformers, value in zip(residues, values, strict=True):
        if math.isnan(value):
            continue
        for residue in conformers:
            for atom in residue:
                atom.b_iso = value


def _is_amino_acid(residue: gemmi.Residue) -> bool:
    known = gemmi.find_tabulated_residue(residue.name)
    return bool(known and known.is_amino_acid()) or all(residue.find_atom(name, "*") for name in ("N", "CA", "C"))


def _pdb_text(structure: gemmi.Structure, values: np.ndarray, target: Path) -> str:
    if np.nanmin(values) < _PDB_LOWEST or np.nanmax(values) > _PDB_HIGHEST:
        raise InputError(f"{target}: PDB format holds values from {_PDB_LOWEST} to {_PDB_HIGHEST}; write a .cif file")
    # gemmi would cut these short, or let them run into the next field.
    residues = [(chain.name, residue) for model in structure for chain in model for residue in chain]
    if any(len(chain) > 2 or len(residue.name) > 3 for chain, residue in residues):
        raise InputError(f"{target}: a chain or residue name is too long for PDB format; write a .cif file")
    box = structure.calculate_box()
    placed = min(box.minimum.tolist()) >= _PDB_LEAST_COORDINATE and max(box.maximum.tolist()) <= _PDB_MOST_COORDINATE
    if not placed or any((residue.seqid.num or 0) not in _PDB_NUMBERS for _, residue in residues):
        raise InputError(f"{target}: a coordinate or residue number is too long for PDB format; write a .cif file")
    return structure.make_pdb_string()
