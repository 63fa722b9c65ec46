"""What the reader knows of amino acids: their parents and their side chains."""

from collections.abc import Iterable

import gemmi
import numpy as np
from numpy.typing import NDArray

# The names that Amber, CHARMM and GROMACS give to protonation states. Some mean other molecules in the PDB.
_FORCE_FIELD_NAMES = {
    **dict.fromkeys(["HID", "HIE", "HIP", "HSD", "HSE", "HSP"], "H"),
    **{"CYX": "C", "CYM": "C", "ASH": "D", "GLH": "E", "LYN": "K", "ARN": "R"},
}
_STANDARD = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL"
_STATES = "HISA HISB HISD HISE HISH HIS1 LYSH LYSN ASPH ASPP GLUH GLUP CYSH CYS2 ARGN"
# Their names of four letters, for such states and for the ends of a chain, with the name of three that each stands for.
SHORT_NAMES = {
    **{name: name[:3] for name in _STATES.split()},
    **{end + name: name for end in "NC" for name in [*_STANDARD.split(), *_FORCE_FIELD_NAMES]},
}

# The groups that close a peptide's ends: acetyl and formyl before it, and amides after it.
CAPS = (b"ACE", b"FOR", b"NME", b"NMA", b"NAC", b"NH2", b"NHE")

# The atoms after CB that define chi1, chi2, ... (IUPAC-IUB 1970). Other names for an atom follow a slash.
SIDE_CHAINS = {
    "R": "CG CD NE CZ",
    "N": "CG OD1",
    "D": "CG OD1",
    "C": "SG",
    "Q": "CG CD OE1",
    "E": "CG CD OE1",
    "H": "CG ND1",
    "I": "CG1 CD1/CD",
    "L": "CG CD1",
    "K": "CG CD CE NZ",
    "M": "CG SD/SE CE",
    "F": "CG CD1",
    "P": "CG CD",
    "S": "OG",
    "T": "OG1",
    "W": "CG CD1",
    "Y": "CG CD1",
    "V": "CG1",
    "U": "SE",
    "O": "CG CD CE NZ",
}

# Half a turn of these side chains' last angle only swaps the names of two like atoms, so it is taken modulo 180°.
# Each has the angle's number, and the start of the half turn that has the usual rotamer in its middle.
SYMMETRIC_ANGLES = {"F": (2, 0.0), "Y": (2, 0.0), "D": (2, -90.0), "E": (3, -90.0)}


def one_letter_codes(names: NDArray[np.bytes_], modifications: Iterable[gemmi.ModRes] = ()) -> NDArray[np.str_]:
    """The letter of each residue or, if it is modified, of its parent; X if that is not known."""
    parents = {modified.res_id.name: modified.parent_comp_id for modified in modifications}
    distinct, inverse = np.unique(names, return_inverse=True)
    short = [SHORT_NAMES.get(name, name) for name in np.strings.decode(distinct, "latin-1").tolist()]
    letters = [_letter(name) or _letter(parents.get(name, "")) or _FORCE_FIELD_NAMES.get(name, "X") for name in short]
    return np.array(letters, dtype="U1")[inverse]


def _letter(name: str) -> str:
    known = gemmi.find_tabulated_residue(name)
    return known.one_letter_code.upper().strip(" X") if known and known.is_amino_acid() else ""
