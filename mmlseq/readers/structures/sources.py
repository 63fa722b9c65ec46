"""Working out which files and chains the user means."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.readers.structures.parsing import structure_name
from mmlseq.readers.text import read_text

Paths = PathLike | Iterable[PathLike]

_ENTRY = re.compile(r"pdb_[a-z0-9]{8}|[1-9][a-z0-9]{3}", re.IGNORECASE)
_ENTRY_AND_CHAIN = re.compile(rf"({_ENTRY.pattern})(?:[_:]?([a-z0-9]{{1,4}}))?", re.IGNORECASE)
_OTHER_FORMAT = re.compile(r".+\.(bcif|mmtf|pdbml|pdbqt|pqr|gro|mol2|mae)(?:\.gz)?", re.IGNORECASE)
_LIST_HEADINGS = {"pdbchain", "ids", "id", "pdb", "pdb_id", "entry", "chain"}


@dataclass(frozen=True)
class Source:
    """A file, or an entry to download, with the chains wanted from it (None for all)."""

    name: str
    chains: frozenset[str] | None = None
    download: bool = False
    problem: str | None = None


def is_structure(path: PathLike) -> bool:
    """Whether ``path`` is something for `read_dihedrals`, judging by names alone.

    Parameters
    ----------
    path : str or Path
        True for a structure's file name, a folder or pattern that holds one, and a PDB id that names no file.
    """
    return any(source.download or _is_named_as_structure(Path(source.name)) for source in _expand(path))


def _is_named_as_structure(path: Path) -> bool:
    return bool(structure_name(path) or _OTHER_FORMAT.fullmatch(path.name))


def find_sources(paths: Paths | None, chain_list: PathLike | Iterable[str] | None) -> list[Source]:
    """Expand folders, patterns and ids, keeping their order. A file that is named twice is read once."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    sources = [] if given is None else [source for path in given for source in _expand(path)]
    if chain_list is not None:
        listed = [_entry_source(code) for code in _listed_codes(chain_list)]
        sources = listed if paths is None else _locate(listed, sources)
    if not sources:
        raise InputError("no structures were given; name files, folders, patterns or PDB ids")
    return _merge_repeats(sources)


def _expand(given: PathLike) -> list[Source]:
    name = os.path.expanduser(given)  # noqa: PTH111 (Path's version raises for an unknown user)
    if os.path.isdir(name):  # noqa: PTH112 (and this one takes "" for the working folder)
        files = _structures_under(Path(name))
        return files or [Source(name, problem="the folder holds no PDB or mmCIF files")]
    if os.path.lexists(name):
        return [Source(name)]
    if _ENTRY_AND_CHAIN.fullmatch(name):
        return [_entry_source(name)]
    if glob.has_magic(name):
        matches = sorted(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207 (patterns may be absolute)
        files = [source for match in matches for source in _structures_under(match)]
        return files or [Source(name, problem="the pattern matches no PDB or mmCIF files")]
    return [Source(name, problem="no such file or folder")]


def _structures_under(path: Path) -> list[Source]:
    files = [path]
    if path.is_dir():
        # Hidden folders hold editors' backups, which would be counted as more data.
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = sorted(visible)
    return [_found(file) for file in files if _is_named_as_structure(file) and not file.is_dir()]


def _found(file: Path) -> Source:
    if other := _OTHER_FORMAT.fullmatch(file.name):
        return Source(str(file), problem=f"a .{other[1]} file is not read; save it in PDB or mmCIF format")
    return Source(str(file))


def _entry_source(code: str) -> Source:
    match = _ENTRY_AND_CHAIN.fullmatch(code)
    if not match:
        raise InputError(f"{code[:40]!r} in the chain list is not a PDB id with an optional chain, such as 1abcA")
    entry, chain = match.groups()
    short = entry.lower().removeprefix("pdb_0000")  # the extended id of an entry that has one of four letters
    return Source(short, frozenset([chain]) if chain else None, download=True)


def _listed_codes(chain_list: PathLike | Iterable[str]) -> list[str]:
    if not isinstance(chain_list, str | os.PathLike):
        return list(chain_list)
    path = Path(chain_list)
    lines = read_text(path).splitlines()
    rows = [(number, re.findall(r'[^\s,;"]+', line.partition("#")[0])) for number, line in enumerate(lines, 1)]
    rows = [(number, fields) for number, fields in rows if fields]
    headings: list[str] = []
    if rows and rows[0][1][0].lower() in _LIST_HEADINGS:
        _, headings = rows.pop(0)
    has_chain_column = [heading.lower() for heading in headings[1:2]] == ["chain"]
    codes = []
    for number, fields in rows:
        if not _ENTRY_AND_CHAIN.fullmatch(fields[0]):
            raise InputError(f"{path}, line {number}: {fields[0][:40]!r} is not a PDB id and chain, such as 1abcA")
        if not headings and all(_ENTRY_AND_CHAIN.fullmatch(field) and not field.isdigit() for field in fields):
            codes += fields
        elif _ENTRY.fullmatch(fields[0]) and len(fields) > 1 and (has_chain_column or fields[1].isalpha()):
            codes.append(fields[0] + fields[1])
        else:
            codes.append(fields[0])
    return codes


def _locate(listed: list[Source], available: list[Source]) -> list[Source]:
    """Find each listed chain in a file named after it (1abcA.pdb) or its entry (1abc.cif, pdb1abc.ent)."""
    index: dict[tuple[str, frozenset[str] | None], Source] = {}
    for source in available:
        name = structure_name(Path(source.name))
        code = re.sub(r"^pdb(?=\d)", "", name["stem"]) if name else source.name
        if not source.problem and _ENTRY_AND_CHAIN.fullmatch(code):
            named = _entry_source(code)
            index.setdefault((named.name, named.chains), source)
    located = [source for source in available if source.problem]
    for wanted in listed:
        if found := index.get((wanted.name, wanted.chains)) or index.get((wanted.name, None)):
            located.append(Source(found.name, wanted.chains, found.download))
        else:
            located.append(Source(wanted.name, problem="in the chain list, but no file given is named after it"))
    return located


def _merge_repeats(sources: list[Source]) -> list[Source]:
    merged: dict[str, Source] = {}
    for source in sources:
        key = source.name if source.download or source.problem else os.path.realpath(source.name)
        first = merged.get(key, source)
        chains = first.chains | source.chains if first.chains and source.chains else None
        merged[key] = Source(first.name, chains, first.download, first.problem)
    return list(merged.values())
