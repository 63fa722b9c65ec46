"""Time reading phi and psi against Biopython, on the structures under MMLSEQ_DATA or else the bundled ones."""

import gzip
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from Bio.PDB import MMCIFParser, PDBParser, PPBuilder

from experiments.common import option_parser, real_data
from mmlseq.readers.bundled import example_structures
from mmlseq.readers.structures import is_structure, read_dihedrals


def biopython_angles(path: Path) -> np.ndarray:
    """Phi and psi of the first model, in degrees."""
    parser = MMCIFParser(QUIET=True) if ".cif" in path.suffixes else PDBParser(QUIET=True)
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as text:
        model = parser.get_structure(path.name, text)[0]
    peptides = PPBuilder().build_peptides(model, aa_only=False)
    pairs = [pair for peptide in peptides for pair in peptide.get_phi_psi_list()]
    return np.degrees(np.array(pairs, dtype=float).reshape(-1, 2))


def main(argv: list[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    folder = real_data("structures") or example_structures()
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and is_structure(path)]
    files = files[:2] if options.quick else files

    def seconds(job: Callable[[], object]) -> float:
        return min(timeit.repeat(job, number=1, repeat=1 if options.quick else 7))

    with warnings.catch_warnings(action="ignore"):
        rows, their_rows = len(read_dihedrals(files)), sum(len(biopython_angles(path)) for path in files)
        theirs = seconds(lambda: [biopython_angles(path) for path in files])
        ours = {
            "one call": seconds(lambda: read_dihedrals(files)),
            "a call per file": seconds(lambda: [read_dihedrals(path) for path in files]),
        }
    print(f"{len(files)} files; Biopython: {their_rows:,} residues in {theirs * 1e3:.0f} ms")
    for how, taken in ours.items():
        print(f"mmlseq, {how}: {rows:,} residues in {taken * 1e3:.0f} ms, {theirs / taken:.1f} times as fast")


if __name__ == "__main__":
    main()
