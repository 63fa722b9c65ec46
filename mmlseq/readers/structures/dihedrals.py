"""Reading a batch of structures into a table of dihedral angles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.readers.structures.archive import fetch_entry
from mmlseq.readers.structures.extraction import Columns, NoAnglesError, Selection, extract_columns
from mmlseq.readers.structures.geometry import N_CHI
from mmlseq.readers.structures.parsing import parse_structure
from mmlseq.readers.structures.sources import Paths, Source, find_sources

_COLUMN_TYPES = {
    **{"file": str, "model": int, "chain": str, "resnum": int, "icode": str, "aa": str, "segment": int},
    **{"phi": float, "psi": float, "omega": float},
}


def read_dihedrals(
    paths: Paths | None = None,
    *,
    chains: str | Iterable[str] | None = None,
    chain_list: PathLike | Iterable[str] | None = None,
    models: str | int | Iterable[int] = "first",
    max_b_factor: float | None = None,
    min_plddt: float | None = None,
    chi: bool = False,
    cache: PathLike | None = None,
    base_url: str | None = None,
) -> pd.DataFrame:
    """Read the dihedral angles of protein structures.

    Parameters
    ----------
    paths : str, Path or a list of them
        PDB or mmCIF files (gzipped or not), folders, glob patterns, or PDB ids such as ``1abc`` or ``1abcA``.
    chains : str or list of str, optional
        The author's names of the chains to keep in every file: ``"A"``, ``"A,B"`` or ``["A", "B"]``.
    chain_list : path or list of str, optional
        Entries and chains such as ``1abcA``, or a file of them as PISCES writes it. They are looked for among
        ``paths`` by file name (``1abc.cif``, ``pdb1abc.ent.gz``, ``1abcA.pdb``), or downloaded if ``paths`` is omitted.
    models : "first", "all", int or list of int
        Which models of an ensemble to read, by their numbers in the file.
    max_b_factor : float, optional
        Leave out a residue if its N, CA or C has a higher B-factor.
    min_plddt : float, optional
        Leave out a residue if the pLDDT (0 to 100) in its CA's B-factor column is lower.
    chi : bool
        Add the side-chain angles ``chi1`` to ``chi4``. The last angle of a symmetric side chain is taken modulo 180°:
        from 0° for Phe and Tyr, and from -90° for Asp and Glu.
    cache : path, optional
        The folder for downloads. By default ``mmlseq/pdb`` under ``XDG_CACHE_HOME`` or ``~/.cache``.
    base_url : str, optional
        Where to find ``1abc.cif.gz``. By default ``MMLSEQ_PDB_URL``, or else RCSB.

    Returns
    -------
    DataFrame
        A row per residue: file, model, chain, resnum, icode, aa, segment, phi, psi, omega, b_factor. Angles are in
        degrees, and omega is the bond before the residue. Each unbroken run of residues has its own segment number.
        ``b_factor`` is that of the alpha carbon, where a predicted structure keeps its pLDDT.
        ``attrs["skipped"]`` maps each file that gave no rows to the reason, which is also given as a notice.

    Raises
    ------
    InputError
        If no file at all can be read. Sound files with no angles, such as C-alpha traces, give an empty table.

    Notes
    -----
    Files
        They may be UTF-8 or UTF-16, and up to 1 GiB once unpacked. One that is named twice is read once. A folder
        gives its ``.pdb``, ``.pdb1``, ``.ent``, ``.cif`` and ``.mmcif`` files, unless hidden; other formats, such as
        ``.bcif`` and ``.gro``, are named in a notice. A file's name comes before a PDB id of the same spelling.
    Formats
        Residue numbers from ``A000`` are hybrid-36. A letter in column 21 begins a chain's name, unless it ends a force
        field's residue name such as HISE. Atoms after END are further models if they repeat the first chain, and
        otherwise further chains. Models that count from 0 are renumbered from 1. Coordinates outside columns 31 to 54
        are refused. mmCIF's ``label_`` names stand in if the author's are absent. If all pLDDTs are at most 1, the
        filter takes them as fractions.
    Bonds
        Successive residues are bonded if C and N are 0.8 to 1.8 Å apart. A ring is left open. An angle is missing
        unless each of its three bonds is 0.8 to 2.4 Å long, so a molecule that was wrapped into a periodic box gives
        each angle correctly or not at all; `read_trajectory` makes it whole.
    Caps
        ACE or FOR before a peptide gives its first phi, and NME, NMA, NAC, NH2 or NHE after it gives its last psi.
        Caps and free amino acids have no rows.
    Conformers
        Each chain follows the alternate location with the greatest backbone occupancy, which also decides between two
        amino acids at one position. A residue that lacks it uses the next best. Atoms of zero occupancy count.
    Parents
        They come from gemmi's table, then the file's own record, then the force fields' names for protonation states.
        A D-amino acid has the letter of its L form, and an unknown one X.
    """
    batch = Batch(paths, chains, chain_list, models, max_b_factor, min_plddt, chi, cache, base_url)
    if parts := list(batch):
        table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    else:
        types = _COLUMN_TYPES | {f"chi{number + 1}": float for number in range(N_CHI if chi else 0)}
        types["b_factor"] = float
        table = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in types.items()})
    table.attrs["skipped"] = batch.skipped
    return table


def iter_dihedrals(paths: Paths | None = None, **options: Any) -> Iterator[pd.DataFrame]:
    """Yield the table of `read_dihedrals` a file at a time, holding one file in memory.

    Parameters
    ----------
    paths, **options
        As for `read_dihedrals`.

    Yields
    ------
    DataFrame
        The rows of one file. Segment numbers run on from file to file.
    """
    return map(pd.DataFrame, Batch(paths, **options))


class Batch:
    """Iterates over the columns of each file that has angles, and keeps account of the other files."""

    def __init__(
        self,
        paths: Paths | None,
        chains: str | Iterable[str] | None = None,
        chain_list: PathLike | Iterable[str] | None = None,
        models: str | int | Iterable[int] = "first",
        max_b_factor: float | None = None,
        min_plddt: float | None = None,
        chi: bool = False,
        cache: PathLike | None = None,
        base_url: str | None = None,
    ) -> None:
        if min_plddt is not None and not (min_plddt == 0 or 1 <= min_plddt <= 100):
            raise InputError(f"the least pLDDT is on the scale of 0 to 100, such as 70, not {min_plddt}")
        self.selection = Selection(chain_names(chains), _model_numbers(models), max_b_factor, min_plddt, chi)
        self.sources = find_sources(paths, chain_list)
        self.cache = cache
        self.base_url = base_url
        self.skipped: dict[str, str] = {}
        self._unreadable = 0

    def __iter__(self) -> Iterator[Columns]:
        yield from self.read_each(self.skip)
        self.conclude()

    def read_each(self, skip: Callable[[str, InputError], None]) -> Iterator[Columns]:
        segments = 0
        for source in self.sources:
            try:
                columns = self._read(source)
            except InputError as error:
                skip(source.name, error)
                continue
            columns["segment"] += segments
            segments = int(columns["segment"][-1])
            yield columns

    def skip(self, name: str, error: InputError) -> None:
        self._unreadable += not isinstance(error, NoAnglesError)
        total = len(self.sources)
        if self._unreadable == total:
            prefix = f"none of the {total:,} structures could be read; " if total > 1 else ""
            raise InputError(f"{prefix}{name}: {error}") from None
        self.skipped[name] = str(error)
        notify(f"skipped {name}: {error}")

    def conclude(self) -> None:
        if self.skipped and len(self.sources) > 1:
            notify(f"skipped {len(self.skipped):,} of {len(self.sources):,} structures")

    def _read(self, source: Source) -> Columns:
        if source.problem:
            raise InputError(source.problem)
        chains = source.chains or self.selection.chains
        if source.chains and self.selection.chains:
            chains = source.chains & self.selection.chains
            if not chains:
                raise InputError("none of its listed chains is among the chains selected")
        file = str(fetch_entry(source.name, self.cache, self.base_url)) if source.download else source.name
        return extract_columns(parse_structure(Path(file)), replace(self.selection, chains=chains), file)


def chain_names(chains: str | Iterable[str] | None) -> frozenset[str] | None:
    if chains is None:
        return None
    names = frozenset(str(name).strip() for name in (chains.split(",") if isinstance(chains, str) else chains))
    if not names:
        raise InputError("the list of chains is empty; omit it to read every chain")
    return names


def _model_numbers(models: Any) -> str | frozenset[int]:
    if isinstance(models, str) and models in ("first", "all"):
        return models
    given = models
    if isinstance(models, str):
        given = models.split(",")
    elif isinstance(models, Integral):
        given = [models]
    try:
        if numbers := frozenset(map(int, given)):
            return numbers
    except (TypeError, ValueError):
        pass
    raise InputError(f"models must be 'first', 'all' or model numbers, not {models!r}")
