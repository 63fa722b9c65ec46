"""Single frames of a trajectory, written as structures."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mmlseq.base.files import PathLike, replacing
from mmlseq.readers.trajectories.dihedrals import Peptides
from mmlseq.readers.trajectories.files import Trajectories, whole_paths
from mmlseq.readers.trajectories.models import ANGSTROMS_PER_NANOMETRE


def write_frames(frames: Mapping[Any, tuple[str, int]], topology: PathLike | None = None) -> None:
    """Write the peptides of some frames as PDB files, whole, without solvent, and superposed on the first.

    Parameters
    ----------
    frames : mapping of path to (trajectory file, frame number)
        What to write at each path.
    topology : path, optional
        As for `read_trajectory`.
    """
    trajectories = None
    reference = None
    for path, (file, number) in frames.items():
        trajectories = trajectories or Trajectories(topology, file)
        molecule = _whole_peptides(trajectories.frame(file, number))
        reference = reference or molecule
        molecule.superpose(reference, atom_indices=molecule.topology.select("name N CA C"))
        with replacing(path) as scratch:
            molecule.save_pdb(str(scratch))


def _whole_peptides(frame: Any) -> Any:
    """Each residue is brought next to the one before, and each atom next to the first of its residue."""
    peptides = Peptides(frame)
    residues = [residue for residue, is_bonded in zip(peptides.residues, peptides.is_bonded, strict=True) if is_bonded]
    places = [(atom.index, place) for place, residue in enumerate(residues) for atom in residue.atoms]
    atoms, owners = np.transpose(places)
    firsts = np.array([residue.atom(0).index for residue in residues])
    anchors = whole_paths(frame, firsts[None])[0, 0]
    offsets = np.diff(whole_paths(frame, np.column_stack([firsts[owners], atoms]))[0], axis=1)[:, 0]
    frame.xyz[0, atoms] = (anchors[owners] + offsets) / ANGSTROMS_PER_NANOMETRE
    molecule = frame.atom_slice(np.sort(atoms))
    molecule.unitcell_vectors = None
    return molecule
