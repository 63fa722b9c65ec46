"""Opening trajectories and topologies through mdtraj, a piece at a time."""

import ctypes
import glob
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.readers.structures.geometry import Floats
from mmlseq.readers.structures.sources import Paths
from mmlseq.readers.text import naming

_TIMED = (".xtc", ".trr", ".nc", ".ncdf", ".netcdf", ".h5")  # for the others, mdtraj makes up the times
_NEED_TOPOLOGY = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf", ".mdcrd", ".lammpstrj", ".dtr")
_ATOMS_IN_PIECE = 2**20  # over all its frames
_ANGSTROMS_PER_NANOMETRE = 10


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


def load_topology(topology: PathLike | None, trajectory: str) -> Any:
    """mdtraj's list of atoms and residues, from the trajectory itself unless another file is named."""
    if topology is None and is_trajectory(trajectory):
        raise InputError(
            f"{trajectory}: a trajectory does not name its atoms; give its topology too, such as a .pdb, .gro, .psf "
            "or .prmtop file (topology= or --topology)"
        )
    mdtraj = import_mdtraj()
    file = os.fspath(topology or trajectory)
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    with _reading(file, "a topology"):
        return mdtraj.load_topology(file)


def pieces_of(file: str, topology: Any) -> Iterator[Any]:
    """mdtraj's trajectories of successive frames, each of a bounded size."""
    pieces = import_mdtraj().iterload(file, top=topology, chunk=max(_ATOMS_IN_PIECE // topology.n_atoms, 1))
    while True:
        with _reading(file, f"a trajectory of the topology's {topology.n_atoms:,} atoms"):
            piece = next(pieces, None)
        if piece is None:
            return
        if piece.n_atoms != topology.n_atoms:
            raise InputError(f"{file}: it has {piece.n_atoms:,} atoms, but the topology has {topology.n_atoms:,}")
        yield piece


def load_frame(file: str, frame: int, topology: Any) -> Any:
    with _reading(file, f"a trajectory that has a frame {frame}"):
        return import_mdtraj().load_frame(file, frame, top=topology)[0]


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
    return points * _ANGSTROMS_PER_NANOMETRE


def in_nanometres(points: Floats) -> Floats:
    return points / _ANGSTROMS_PER_NANOMETRE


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
