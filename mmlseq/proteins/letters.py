"""An alphabet's letters: groups of classes that have one character and one name, and the scores that align them."""

from functools import lru_cache

import numpy as np
import pandas as pd

from mmlseq.model.model import Model
from mmlseq.proteins.bundled import alphabet, alphabet_classes, alphabet_matrix
from mmlseq.proteins.grouping import Chains, group_classes, substitution_scores
from mmlseq.proteins.motifs import MOTIFS, UNKNOWN
from mmlseq.proteins.structure import STRUCTURES, secondary_structure


def describe_classes(model: Model) -> pd.DataFrame:
    """What each class of a structural alphabet is.

    The letters are found from chains that are drawn from the model, so any alphabet has them, and a letter has the same
    meaning in all. A class may take any letter whose shape a quarter of its residues have. Among those, the letters are
    chosen to tell much about a chain and yet to stay the same when its angles move by a few degrees.

    Returns
    -------
    DataFrame
        A row for each class: its ``letter``; the letter's ``name``, such as "type II turn"; and the ``structure`` that
        most of its residues have, which is "helix", "strand" or "coil".
    """
    classes = alphabet_classes() if model is alphabet() else _derived(model)[0]
    columns = {
        "letter": classes["letter"].to_numpy(),
        "name": [MOTIFS[letter].name for letter in classes["letter"]],
        "structure": classes["structure"].map(STRUCTURES).to_numpy(),
    }
    return pd.DataFrame(columns, model.classes)


def substitution_matrix(model: Model) -> pd.DataFrame:
    """Letters by letters: the scores for aligning an alphabet's strings, in half bits, as BLOSUM62's are.

    A score is the log of the odds that two letters stand at one place in related chains, rather than meet by chance.
    The relatives are simulated: chains are drawn from the model, and their angles are moved as far as those of distant
    homologues differ. `matrix_text` gives the file that aligners read.
    """
    if model is alphabet():
        return alphabet_matrix().drop(index=UNKNOWN, columns=UNKNOWN)
    return _derived(model)[1].copy()


def matrix_text(model: Model) -> str:
    """`substitution_matrix` in the text format of BLAST, which Biopython reads, and MMseqs2 from a file named ``.out``.

    It has the further letter X, for a residue that is unknown, since MMseqs2 needs one.
    """
    matrix = substitution_matrix(model)
    shares = pd.Series(model.abundances).groupby(describe_classes(model)["letter"].to_numpy()).sum()
    return format_matrix(matrix, shares)


def format_matrix(matrix: pd.DataFrame, shares: pd.Series) -> str:
    letters = [*matrix, UNKNOWN]
    background = shares.reindex(letters, fill_value=0).clip(lower=1e-5)
    lines = [
        "# Scores in half bits for the letters of a structural alphabet, from mmlseq",
        *(f"# {letter}: {MOTIFS[letter].name}" for letter in matrix),
        # MMseqs2 looks for these two lines, word for word.
        "# Background (precomputed optional): " + " ".join(f"{share:.5f}" for share in background),
        f"# Lambda     (precomputed optional): {np.log(2) / 2:.5f}",
        " " + "".join(f"{letter:>4}" for letter in letters),
    ]
    for letter, scores in matrix.reindex(index=letters, columns=letters, fill_value=0).iterrows():
        lines.append(f"{letter}" + "".join(f"{score:4}" for score in scores))
    return "\n".join(lines) + "\n"


def derive_letters(model: Model) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each class's letter and usual structure, and the substitution matrix."""
    chains = Chains(model)
    letters = group_classes(chains)
    structures = secondary_structure(chains.angles, chains.runs)[:, None] == list(STRUCTURES)
    usual = np.array(list(STRUCTURES))[chains.class_means(structures).argmax(axis=1)]
    return pd.DataFrame({"letter": letters, "structure": usual}), substitution_scores(chains, letters)


_derived = lru_cache(maxsize=8)(derive_letters)
