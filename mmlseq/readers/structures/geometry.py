"""Peptide bonds and torsion angles, from coordinates."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mmlseq.readers.structures.amino_acids import SIDE_CHAINS, SYMMETRIC_ANGLES
from mmlseq.readers.structures.residues import Atoms, Indices, Residues, name_codes

# A peptide bond is 1.33 Å long. The lower limit rejects missing atoms that were all written at the origin.
SHORTEST_BOND = 0.8
LONGEST_PEPTIDE_BOND = 1.8
LONGEST_BOND = 2.4  # carbon and selenium are 2.0 Å apart
N_CHI = 4
Floats = NDArray[np.float64]


def torsions(path: Floats) -> Floats:
    """The angle in degrees about each inner bond of a path of shape (..., points, 3).

    It is missing unless all its three steps are as long as bonds, which they are not across a periodic box.
    """
    bonds = np.diff(path, axis=-2)
    lengths = np.linalg.norm(bonds, axis=-1)
    bonds[(lengths < SHORTEST_BOND) | (lengths > LONGEST_BOND)] = np.nan
    normals = np.cross(bonds[..., :-1, :], bonds[..., 1:, :])
    cosine = (normals[..., :-1, :] * normals[..., 1:, :]).sum(-1)
    sine = (bonds[..., :-2, :] * normals[..., 1:, :]).sum(-1) * lengths[..., 1:-1]
    return np.where((sine == 0) & (cosine == 0), np.nan, np.degrees(np.arctan2(sine, cosine)))


def count_torn(positions: Floats) -> int:
    """How many residues have N, CA and C too far apart to be bonded."""
    lengths = np.linalg.norm(np.diff(positions, axis=1), axis=-1)
    return int((lengths > LONGEST_BOND).any(axis=1).sum())


def bonded_to_previous(atoms: Atoms, backbone: Indices) -> NDArray[np.bool_]:
    """Whether each residue's N is bonded to the C before it. ``backbone`` has rows of N, CA, C."""
    carbon = backbone[:-1, 2]
    nitrogen = backbone[1:, 0]
    length = np.linalg.norm(atoms.positions(nitrogen) - atoms.positions(carbon), axis=1)
    same_chain = (atoms.model[carbon] == atoms.model[nitrogen]) & (atoms.chain[carbon] == atoms.chain[nitrogen])
    bonded = np.zeros(len(backbone), dtype=bool)
    bonded[1:] = same_chain & (length > SHORTEST_BOND) & (length < LONGEST_PEPTIDE_BOND)
    return bonded


def chain_order(atoms: Atoms, backbone: Indices) -> Indices:
    """The file's order, unless numerical order makes more bonds: some programs write modified residues last."""
    present = backbone.max(axis=1)
    chain = name_codes(atoms.chain[present])
    numerical = np.lexsort((atoms.resnum[present], chain, atoms.model[present]))
    if bonded_to_previous(atoms, backbone[numerical]).sum() > bonded_to_previous(atoms, backbone).sum():
        return numerical
    return np.arange(len(backbone))


def backbone_angles(positions: Floats, bonded: NDArray[np.bool_]) -> dict[str, Floats]:
    """Phi, psi and omega from N, CA, C positions of shape (residues, 3, 3). No angle spans a break."""
    angles = np.full((len(positions), 3), np.nan)
    angles.reshape(-1)[2:-1] = torsions(positions.reshape(-1, 3))  # a row is omega, phi, psi
    angles[~bonded, :2] = np.nan
    angles[~np.roll(bonded, -1), 2] = np.nan
    return {"phi": angles[:, 1], "psi": angles[:, 2], "omega": angles[:, 0]}


def chi_angles(residues: Residues, rows: Indices, letters: NDArray[np.str_]) -> dict[str, Floats]:
    """The side-chain angles of the residues ``rows``; missing where an atom is."""
    paths = side_chain_paths(lambda name: residues.find(name.encode())[rows], letters)
    angles = folded(torsions(residues.atoms.positions(paths)), half_turn_starts(letters))
    return {f"chi{number + 1}": angles[:, number] for number in range(N_CHI)}


def side_chain_paths(find: Callable[[str], Indices], letters: NDArray[np.str_]) -> Indices:
    """The atoms from each residue's N out along its side chain. ``find`` gives each one's atom of a name, or -1."""
    find = cache(find)
    paths = np.full((len(letters), 3 + N_CHI), -1)
    for letter, side_chain in SIDE_CHAINS.items():
        of_letter = np.flatnonzero(letters == letter)
        for step, names in enumerate(f"N CA CB {side_chain}".split()):
            for name in names.split("/"):
                unfound = of_letter[paths[of_letter, step] < 0]
                paths[unfound, step] = find(name)[unfound]
    return paths


def half_turn_starts(letters: NDArray[np.str_]) -> Floats:
    """(residues, chi angles): where the range of a symmetric angle starts, and NaN for any other."""
    starts = np.full((len(letters), N_CHI), np.nan)
    for letter, (number, start) in SYMMETRIC_ANGLES.items():
        starts[letters == letter, number - 1] = start
    return starts


def folded(angles: Floats, starts: Floats) -> Floats:
    """Each angle within the half turn from its start, or as it is if it has none."""
    return np.where(np.isnan(starts), angles, (angles - starts) % 180 + starts)
