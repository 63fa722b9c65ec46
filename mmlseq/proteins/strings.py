"""Classes as letters, and chains as strings of them."""

import itertools
import string
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.model import Model
from mmlseq.proteins.places import chain_names, residue_names, runs_of

_CHARACTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits


def class_letters(n_classes: int) -> list[str]:
    """The code for each class in a string.

    Up to 62 classes are one character each: A to Z, a to z, 0 to 9. With more, every class is a capital and a small
    letter: Aa, Ab, ..., Az, Ba. Past 676 there is a second small letter.
    """
    if n_classes <= len(_CHARACTERS):
        return list(_CHARACTERS[:n_classes])
    places = [string.ascii_uppercase] + [string.ascii_lowercase] * (1 if n_classes <= 26**2 else 2)
    return list(map("".join, itertools.islice(itertools.product(*places), n_classes)))


def letters_of(model: Model, classes: ArrayLike) -> np.ndarray:
    names = pd.Index(classes)
    places = model.classes.get_indexer(names)
    if (places < 0).any():
        raise InputError(f"the model has no class {names[places < 0].tolist()[0]!r}")
    return np.array(class_letters(model.n_classes))[places]


def fasta(
    model: Model,
    table: pd.DataFrame,
    *,
    classes: ArrayLike | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> str:
    """FASTA text with a record for each unbroken segment, in the codes of `class_letters`.

    A header such as ``>4cup_A/1856-1970 residues=115 classes=99 width=2`` names the file, the chain and the first and
    last residues. ``width`` is the number of characters for each residue.

    Parameters
    ----------
    classes : array, optional
        The class of each row. By default the most probable path.
    """
    runs = runs_of(model, table, sequence, lengths)
    path = model.decode(table, sequence=sequence, lengths=lengths) if classes is None else classes
    if np.shape(path) != (len(table),):
        raise InputError(f"classes must hold one class for each of the {len(table):,} rows")
    letters = runs.group(letters_of(model, path))
    rows = runs.group(np.arange(len(table)))
    chains = chain_names(table, runs)[rows[runs.offsets[:-1]]]
    firsts, lasts = (residue_names(table, runs, rows[ends]) for ends in (runs.offsets[:-1], runs.offsets[1:] - 1))
    records = []
    seen = Counter[str]()
    for chain, first, last, own in zip(chains, firsts, lasts, np.split(letters, runs.offsets[1:-1]), strict=True):
        name = "_".join(f"{chain}/{first}-{last}".split())
        seen[name] += 1
        name += f"#{seen[name]}" * (seen[name] > 1)
        records.append(f">{name} residues={len(own)} classes={model.n_classes} width={len(own[0])}\n{''.join(own)}\n")
    return "".join(records)
