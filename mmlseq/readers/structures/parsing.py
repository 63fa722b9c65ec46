"""From a PDB or mmCIF file to gemmi's structure."""

import re
from itertools import islice
from pathlib import Path

import gemmi

from mmlseq.base import limits
from mmlseq.base.errors import InputError
from mmlseq.readers.structures.amino_acids import SHORT_NAMES
from mmlseq.readers.text import read_text

_STRUCTURE_NAME = re.compile(r"(?P<stem>.+)\.(?:(?P<mmcif>cif|mmcif)|pdb\d*|ent)(?:\.gz)?", re.IGNORECASE)
_MMCIF_START = re.compile(rb"(?:\s|#[^\n]*)*+data_", re.IGNORECASE)
# Entries from before 1996 number their lines in the columns that now hold the element and the charge.
_NUMBERED_LINE = re.compile(rb"\nATOM  .{72}(?:\d\d| [1-9])")
# Atoms whose coordinates are not in the usual form, and what else a coordinate's eight columns may hold.
_UNUSUAL_ATOM = re.compile(rb"\n(?:ATOM[ \t\d]|HETAT)(?!.{25}(?:[ \d-]{4}\.\d{3}){3}).*")
_COORDINATE = re.compile(rb" *(?:[-+]?(?:\d*\.?\d+|nan)|\*+)", re.IGNORECASE)
_END = re.compile(rb"\nEND\b")
# gemmi finds no atoms in a table that lacks one of these.
_NEEDED_COLUMNS = ("id", "type_symbol", "label_alt_id", "label_asym_id", "Cartn_x", "Cartn_y", "Cartn_z")


def structure_name(path: Path) -> re.Match[str] | None:
    """Split the name of a structure file into the groups ``stem`` and ``mmcif``; None for any other name."""
    return _STRUCTURE_NAME.fullmatch(path.name)


def parse_structure(path: Path) -> gemmi.Structure:
    """Parse a file. The message of an InputError leaves it to the caller to name the file."""
    contents = _contents(path)
    try:
        structure = _parse_mmcif(contents) if _MMCIF_START.match(contents) else _parse_pdb(contents)
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError) as error:
        reason = " ".join(str(error).removeprefix("string:").split())[:200]
        raise InputError(f"not a readable PDB or mmCIF file ({reason})") from None
    if not _has_atoms(structure):
        raise InputError("no atoms found; is it a PDB or mmCIF file?")
    if structure[0].num == 0:  # some predictors count from 0
        structure.renumber_models()
    return structure


def _has_atoms(structure: gemmi.Structure) -> bool:
    return any(len(model) for model in structure)


def _contents(path: Path) -> bytes:
    try:
        text = read_text(path, max_bytes=limits.MAX_STRUCTURE_BYTES)
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{path}: ")) from None
    return text.encode("ascii", "replace")  # both formats are ASCII


def _parse_mmcif(contents: bytes) -> gemmi.Structure:
    blocks = [block for block in gemmi.cif.read_string(contents) if block.find_mmcif_category("_atom_site.")]
    if len(blocks) > 1:
        raise InputError(f"it holds {len(blocks)} data blocks with atoms; save each to a file of its own")
    if not blocks:
        return gemmi.Structure()
    if absent := [name for name in _NEEDED_COLUMNS if not blocks[0].find_values(f"_atom_site.{name}")]:
        raise InputError(f"its table of atoms has no column _atom_site.{absent[0]}")
    return gemmi.make_structure_from_block(blocks[0])


def _parse_pdb(contents: bytes) -> gemmi.Structure:
    """gemmi stops at END, which also parts the frames of some trajectories, and files that were joined."""
    _check_columns(b"\n" + contents)
    parts = filter(_has_atoms, map(_parse_pdb_part, _END.split(contents)))
    structure = next(parts, gemmi.Structure())
    for part in parts:
        if len(part) > 1 or _first_chain(part) == _first_chain(structure):
            for model in part:
                model.num = structure[-1].num + 1
                structure.add_model(model)
        else:
            for chain in part[0]:
                structure[-1].add_chain(chain)
            structure.mod_residues = [*structure.mod_residues, *part.mod_residues]
    return structure


def _check_columns(contents: bytes) -> None:
    """gemmi takes whatever stands in a field's columns, which in a file split by spaces is nonsense."""
    for atom in _UNUSUAL_ATOM.finditer(contents):
        record = atom[0].removeprefix(b"\n")
        if not all(_COORDINATE.fullmatch(record[start : start + 8]) for start in (30, 38, 46)):
            line = contents.count(b"\n", 0, atom.start() + 1)
            raise InputError(
                f"line {line} has no coordinates in columns 31 to 54; if spaces split its fields, as in some PQR "
                "files, save it in PDB or mmCIF format"
            )


def _first_chain(structure: gemmi.Structure) -> list[tuple[str, str]]:
    return [(chain.name, residue.name) for chain in islice(structure[0], 1) for residue in chain]


def _parse_pdb_part(contents: bytes) -> gemmi.Structure:
    first_atom = max(contents.find(b"\nATOM  "), 0)
    width = 72 if _NUMBERED_LINE.match(contents, first_atom) else 0
    # Unless TER splits them, unnamed chains with the same numbering are merged residue by residue.
    structure = gemmi.read_pdb_string(contents + b"\n", max_line_length=width, split_chain_on_ter=True)
    for model in structure:
        _mend_long_names(model)
    return structure


def _mend_long_names(model: gemmi.Model) -> None:
    """gemmi takes the fourth letter of a name such as HISE for the start of a chain's name, which breaks the chain."""
    names = {chain.name for chain in model}
    for chain in model:
        letter = chain.name[:1]
        rest = chain.name[1:]
        if letter and rest in names and all(residue.name + letter in SHORT_NAMES for residue in chain):
            chain.name = rest
            for residue in chain:
                residue.name = SHORT_NAMES[residue.name + letter]
