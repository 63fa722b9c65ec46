"""Opening trajectories and topologies through mdtraj, a piece at a time."""

import ctypes
import glob
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.readers.structures.geometry import Floats
from mmlseq.readers.structures.parsing import structure_name
from mmlseq.readers.structures.sources import Paths
from mmlseq.readers.text import naming
from mmlseq.readers.trajectories.models import ANGSTROMS_PER_NANOMETRE, load_models

_TIMED = (".xtc", ".trr", ".nc", ".ncdf", ".netcdf", ".h5")  # for the others, mdtraj makes up the times
_NEED_TOPOLOGY = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf", ".mdcrd", ".lammpstrj", ".dtr")
_ATOMS_IN_PIECE = 2**20  # over all its frames


def is_trajectory(path: PathLike) -> bool:
    """Whether the name is that of a format which holds frames and no topology."""
    return Path(path).suffix.lower() in _NEED_TOPOLOGY


def import_mdtraj() -> Any:
    try:
        import mdtraj
    except ImportError:
        raise InputError("reading trajectories needs mdtraj: pip install 'mmlseq[trajectories]'") from None
    return mdtraj


def find_files(paths: Paths) -> list[str]:
    """With patterns expanded. A file that is named twice is read once."""
    files: dict[Path, str] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.fspath(given)
        matches = [name] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"{name}: no such file")
        for match in matches:
            files.setdefault(Path(match).resolve(), match)
    if not files:
        raise InputError("no trajectories were given")
    return list(files.values())


class Trajectories:
    """Opens the files of one molecule. ``topology`` names its atoms, unless the files do that themselves."""

    def __init__(self, topology: PathLike | None, first_file: str) -> None:
        if topology is None and is_trajectory(first_file):
            raise InputError(
                f"{first_file}: a trajectory does not name its atoms; give its topology too, such as a .pdb, .gro, "
                ".psf or .prmtop file (topology= or --topology)"
            )
        self._mdtraj = import_mdtraj()
        self._models = lru_cache(maxsize=1)(partial(load_models, mdtraj=self._mdtraj))
        file = os.fspath(topology or first_file)
        if not Path(file).is_file():
            raise InputError(f"{file}: no such file")
        if _is_structure(first_file) and _is_structure(file):
            self._atoms = self._models(file).topology
        else:
            with _reading(file, "a topology"):
                self._atoms = self._mdtraj.load_topology(file)

    def pieces(self, file: str) -> Iterator[Any]:
        """mdtraj's trajectories of successive frames, each of a bounded size."""
        n_atoms = self._atoms.n_atoms
        if _is_structure(file):
            pieces = iter([self._models(file)])
        else:
            pieces = self._mdtraj.iterload(file, top=self._atoms, chunk=max(_ATOMS_IN_PIECE // n_atoms, 1))
        while True:
            with _reading(file, f"a trajectory of the topology's {n_atoms:,} atoms"):
                piece = next(pieces, None)
            if piece is None:
                return
            if piece.n_atoms != n_atoms:
                raise InputError(f"{file}: it has {piece.n_atoms:,} atoms, but the topology has {n_atoms:,}")
            yield piece

    def frame(self, file: str, number: int) -> Any:
        with _reading(file, f"a trajectory that has a frame {number}"):
            if _is_structure(file):
                return self._models(file)[number]
            try:
                return self._mdtraj.load_frame(file, number, top=self._atoms)[0]
            except NotImplementedError:  # a text format cannot skip to a frame
                return self._mdtraj.load(file, top=self._atoms)[number]


def _is_structure(file: str) -> bool:
    return bool(structure_name(Path(file)))


def times_of(file: str, piece: Any) -> Floats:
    """In picoseconds; NaN if the format records none."""
    is_timed = Path(file).suffix.lower() in _TIMED
    return piece.time.astype(float) if is_timed else np.full(len(piece), np.nan)


def whole_paths(piece: Any, paths: np.ndarray) -> Floats:
    """The points in ångströms of ``paths`` of atoms, in each frame, each at its periodic image nearest to the last."""
    points = piece.xyz[:, paths].astype(float)
    boxes = piece.unitcell_vectors
    if boxes is not None and (np.abs(np.linalg.det(boxes)) > 0).all():
        boxes = boxes.astype(float)[:, None]
        crossings = np.round(np.diff(points, axis=-2) @ np.linalg.inv(boxes))
        points[..., 1:, :] -= crossings.cumsum(axis=-2) @ boxes
    return points * ANGSTROMS_PER_NANOMETRE


@contextmanager
def _reading(file: str, expected: str) -> Iterator[None]:
    with naming(file), _standard_output_closed(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mdtraj")
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each of mdtraj's parsers fails in its own way
            reason = " ".join(str(error).split())[:200]
            raise InputError(f"it cannot be read as {expected} ({reason})") from None


@contextmanager
def _standard_output_closed() -> Iterator[None]:
    """The C library that reads DCD files describes them on standard output, where a table may be going."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        with suppress(OSError, TypeError):  # Windows has no such handle
            ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
