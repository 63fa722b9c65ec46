"""Measure the bundled alphabet on proteins that it has not seen, and draw its letters.

It needs MMLSEQ_DATA, and Biopython for the alignments. Protein Blocks are measured too if pbxplore is installed. For
the copies of a chain in one crystal, give --copies a folder of files named like 1ez4_A.pdb, such as the folder ldh of
Debian's package theseus-examples.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score

import mmlseq
from experiments.alphabet import read
from experiments.common import FIGURES, option_parser, publish, real_data
from mmlseq import proteins
from mmlseq.proteins.motifs import MOTIFS

RESAMPLES = 1000
GAP_COSTS = [(4, 0.5), (7, 1), (11, 1)]  # to open a gap and to extend it
# MolProbity's grids, and the contour level below which a residue is an outlier.
OUTLIER_LEVELS = {"general-noGPIVpreP": 0.0005, "cispro": 0.002}
OUTLIER_LEVELS |= dict.fromkeys(["gly-sym", "transpro", "prepro-noGP", "ileval-nopreP"], 0.001)


class Alphabet(NamedTuple):
    spell: Callable[[pd.DataFrame], np.ndarray]
    matrix: pd.DataFrame


def our_letters() -> Alphabet:
    model = proteins.alphabet()
    matrix = proteins.substitution_matrix(model)
    return Alphabet(lambda angles: proteins.classify_residues(model, angles)["letter"].to_numpy(), matrix)


def protein_blocks() -> Alphabet:
    """Its file holds the scores times 100. The ends of a segment are Z, which scores 0."""
    import pbxplore

    def spell(angles: pd.DataFrame) -> np.ndarray:
        pairs = angles[["phi", "psi"]].astype(object).where(angles[["phi", "psi"]].notna(), None)
        segments = (rows.reset_index(drop=True).to_dict("index") for _, rows in pairs.groupby(angles["segment"]))
        return np.array(list("".join(map(pbxplore.assign, segments))))

    letters = [*pbxplore.PB.NAMES, "Z"]
    scores = np.pad(pbxplore.PB.load_substitution_matrix(pbxplore.PB.SUBSTITUTION_MATRIX_NAME) / 100, (0, 1))
    return Alphabet(spell, pd.DataFrame(scores, letters, letters))


def with_interval(name: str, values: pd.Series, groups: Any) -> dict[str, Any]:
    """The mean, and its 95% interval from resampling whole groups."""
    totals = values.groupby(groups).agg(["sum", "count"]).to_numpy(float)
    resampled = totals[np.random.default_rng(0).integers(len(totals), size=(RESAMPLES, len(totals)))].sum(1)
    low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return {"measure": name, "value": values.mean(), "low": low, "high": high, "n": len(totals)}


def molprobity_outliers(table: pd.DataFrame) -> pd.Series:
    """For the residues that have both angles."""
    kinds = {
        "gly-sym": table["aa"] == "G",
        "cispro": (table["aa"] == "P") & (table["omega"].abs() < 30),
        "transpro": table["aa"] == "P",
        "prepro-noGP": table.groupby("segment")["aa"].shift(-1) == "P",
        "ileval-nopreP": table["aa"].isin(["I", "V"]),
    }
    table = table.assign(grid=np.select(list(kinds.values()), list(kinds), "general-noGPIVpreP"))
    outliers = []
    for name, rows in table.dropna(subset=["phi", "psi"]).groupby("grid"):
        points = np.loadtxt(str(real_data(f"proteins/top8000/{name}.txt.gz")))
        levels = np.zeros((180, 180))
        levels[_cells(points[:, :2])] = points[:, 2]
        outliers.append(pd.Series(levels[_cells(rows[["phi", "psi"]].to_numpy())] < OUTLIER_LEVELS[name], rows.index))
    return pd.concat(outliers).sort_index()


def _cells(angles: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(((angles + 180) // 2 % 180).astype(int).T)


def on_test_chains(residues: pd.DataFrame) -> list[dict[str, Any]]:
    complete = residues.dropna(subset=["phi", "psi"])
    bits = proteins.alphabet().code_lengths(complete) / math.log(2)
    outliers = molprobity_outliers(residues)
    precision = average_precision_score(outliers, -complete["percentile"])
    return [
        with_interval("bits a residue", bits, complete["chain"]),
        with_interval("structure right", residues["structure"] == residues["dssp"], residues["chain"]),
        {"measure": "average precision for outliers", "value": precision, "n": outliers.sum()},
        {"measure": "flagged that are outliers", "value": outliers[complete["outlier"]].mean()},
        {"measure": "outliers that are flagged", "value": complete["outlier"][outliers].mean()},
    ]


def copies_agree(name: str, alphabet: Alphabet, folder: Path) -> dict[str, Any]:
    """Each chain of an entry against the next, where both have the residue and its angles."""
    angles = mmlseq.read_dihedrals(folder)
    angles["letter"] = alphabet.spell(angles)
    files = dict(list(angles.dropna(subset=["phi", "psi"]).groupby("file")))
    pairs = [
        files[first].merge(files[second], on=["resnum", "icode", "aa"]).assign(entry=entry)
        for entry, chains in itertools.groupby(files, lambda file: Path(file).name[:4])
        for first, second in itertools.pairwise(chains)
    ]
    # Chains that were refined as exact copies would flatter any alphabet.
    both = pd.concat([pair for pair in pairs if (pair["phi_x"] - pair["phi_y"]).abs().median() > 0.5])
    return with_interval(f"copies agree, {name}", both["letter_x"] == both["letter_y"], both["entry"].to_numpy())


def alignments_recovered(name: str, alphabet: Alphabet, folder: Path) -> list[dict[str, Any]]:
    """For each pair, the share of the reference's aligned residues that a local alignment of the letters has."""
    from Bio.Align import PairwiseAligner, substitution_matrices

    scores = substitution_matrices.Array("".join(alphabet.matrix), 2, alphabet.matrix.to_numpy(float, copy=True))
    recovered = []
    for pair in pd.read_csv(folder / "alignments.tsv", sep="\t").itertuples():
        chains = [mmlseq.read_dihedrals(folder / f"{chain}.pdb.gz") for chain in (pair.first, pair.second)]
        columns = [_columns(*each) for each in zip(chains, (pair.first_aligned, pair.second_aligned), strict=True)]
        n_aligned = len(set(columns[0]) & set(columns[1]) - {-1})
        strings = ["".join(alphabet.spell(chain)) for chain in chains]
        for opening, extending in GAP_COSTS:
            aligner = PairwiseAligner(mode="local", open_gap_score=-opening, extend_gap_score=-extending)
            aligner.substitution_matrix = scores
            places = aligner.align(*strings)[0].indices
            first, second = places[:, (places >= 0).all(axis=0)]
            n_right = np.sum((columns[0][first] == columns[1][second]) & (columns[0][first] >= 0))
            recovered.append((f"aligned, {name}, gaps {opening}/{extending}", n_right / n_aligned))
    by_costs = pd.DataFrame(recovered, columns=["measure", "share"]).groupby("measure", sort=False)["share"]
    return [with_interval(measure, shares, shares.index) for measure, shares in by_costs]


def _columns(chain: pd.DataFrame, aligned: str) -> np.ndarray:
    """Each residue's column in the reference alignment, or -1."""
    from Bio.Align import PairwiseAligner

    filled = np.flatnonzero([letter.isalpha() for letter in aligned])
    listed = "".join(aligned[column] for column in filled)
    places = PairwiseAligner(mismatch_score=-1, gap_score=-1).align("".join(chain["aa"]), listed)[0].indices
    ours, theirs = places[:, (places >= 0).all(axis=0)]
    columns = np.full(len(chain), -1)
    columns[ours] = filled[theirs]
    return columns


def draw_letters(residues: pd.DataFrame) -> Figure:
    """A Ramachandran plot for each letter, over all the residues in grey."""
    shares = residues["letter"].value_counts(normalize=True)
    figure = Figure(figsize=(10, 2.15 * math.ceil(len(shares) / 5)))
    axes = figure.subplots(math.ceil(len(shares) / 5), 5, sharex=True, sharey=True, squeeze=False).ravel()
    for ax, (letter, share) in zip(axes, shares.items(), strict=False):
        own = residues[residues["letter"] == letter]
        ax.plot(residues["phi"], residues["psi"], ",", color="0.8", rasterized=True)
        ax.plot(own["phi"], own["psi"], ".", markersize=1.5, markeredgewidth=0, rasterized=True)
        ax.set(xlim=(-180, 180), ylim=(-180, 180), xticks=[-120, 0, 120], yticks=[-120, 0, 120], aspect=1)
        ax.set_title(f"$\\bf{{{letter}}}$  {share:.1%}\n{MOTIFS[letter].name}", size=8)
    for ax in axes[len(shares) :]:
        ax.set_visible(False)
    figure.supxlabel("φ (degrees)", size=9)
    figure.supylabel("ψ (degrees)", size=9)
    return figure


def _alphabets() -> dict[str, Alphabet]:
    try:
        return {"letters": our_letters(), "Protein Blocks": protein_blocks()}
    except ImportError:
        return {"letters": our_letters()}


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--copies", type=Path, help="a folder with a file for each chain of some crystals")
    options = parser.parse_args(argv)
    test = read("test")
    homstrad = real_data("proteins/homstrad")
    if test is None or homstrad is None:
        parser.error("set MMLSEQ_DATA to the folder that holds proteins/")
    if not options.quick:
        options.output = options.output or FIGURES.parent / "docs" / "figures"
    residues = proteins.classify_residues(proteins.alphabet(), test)
    rows = on_test_chains(residues)
    with warnings.catch_warnings(action="ignore"):
        for name, alphabet in _alphabets().items():
            rows += alignments_recovered(name, alphabet, homstrad)
            if options.copies:
                rows.append(copies_agree(name, alphabet, options.copies))
    publish(options, "alphabet", pd.DataFrame(rows), draw_letters(residues))
    print(pd.DataFrame(rows).round(3).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
