"""From a PDB or mmCIF file to gemmi's structure."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

import gemmi

from mmlseq.base import limits
from mmlseq.base.errors import InputError

_STRUCTURE_NAME = re.compile(r"(?P<stem>.+)\.(?:(?P<mmcif>cif|mmcif)|pdb\d*|ent)(?:\.gz)?", re.IGNORECASE)
_MMCIF_START = re.compile(rb"(?:\s|#[^\n]*)*+data_", re.IGNORECASE)
# Entries from before 1996 number their lines in the columns that now hold the element and the charge.
_NUMBERED_LINE = re.compile(rb"\nATOM  .{72}(?:\d\d| [1-9])")
# Both formats are ASCII. Replacing byte for byte keeps the columns in place.
_TO_ASCII = bytes(range(128)) + b"?" * 128


def structure_name(path: Path) -> re.Match[str] | None:
    """Split the name of a structure file into the groups ``stem`` and ``mmcif``; None for any other name."""
    return _STRUCTURE_NAME.fullmatch(path.name)


def parse_structure(path: Path) -> gemmi.Structure:
    """Parse a file. The message of an InputError leaves it to the caller to name the file."""
    try:
        structure = _parse(_contents(path))
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except InputError:
        raise
    except (EOFError, zlib.error, RuntimeError, ValueError, IndexError) as error:
        reason = " ".join(str(error).removeprefix("string:").split())[:200]
        raise InputError(f"not a readable PDB or mmCIF file ({reason})") from None
    if not any(len(model) for model in structure):
        raise InputError("no atoms found; is it a PDB or mmCIF file?")
    if structure[0].num == 0:  # some predictors count from 0
        structure.renumber_models()
    return structure


def _contents(path: Path) -> bytes:
    blocks: list[bytes] = []
    size = 0
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        while block := stream.read(2**20):
            size += len(block)
            limits.refuse_above(limits.MAX_STRUCTURE_BYTES, size, "bytes of structure")
            blocks.append(block)
    return b"".join(blocks).removeprefix(codecs.BOM_UTF8).translate(_TO_ASCII)


def _parse(contents: bytes) -> gemmi.Structure:
    if _MMCIF_START.match(contents):
        return gemmi.read_structure_string(contents, merge_chain_parts=False, format=gemmi.CoorFormat.Mmcif)
    first_atom = max(contents.find(b"\nATOM  "), 0)
    width = 72 if _NUMBERED_LINE.match(contents, first_atom) else 0
    # Unless TER splits them, unnamed chains with the same numbering are merged residue by residue.
    return gemmi.read_pdb_string(contents, max_line_length=width, split_chain_on_ter=True)
