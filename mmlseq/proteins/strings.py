"""Chains as strings, of an alphabet's letters or of a code for each class."""

import itertools
import string
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.model import Model
from mmlseq.proteins.backbones import backbone_degrees, is_alphabet, rough_memberships
from mmlseq.proteins.grouping import likeliest_letters
from mmlseq.proteins.letters import describe_classes
from mmlseq.proteins.places import chain_names, residue_names, runs_of

_CHARACTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits


def class_letters(n_classes: int) -> list[str]:
    """The code for each class in a string that keeps every class apart, as ``fasta(class_codes=True)`` writes.

    Up to 62 classes are one character each: A to Z, a to z, 0 to 9. With more, every class is a capital and a small
    letter: Aa, Ab, ..., Az, Ba. Past 676 there is a second small letter.
    """
    if n_classes <= len(_CHARACTERS):
        return list(_CHARACTERS[:n_classes])
    places = [string.ascii_uppercase] + [string.ascii_lowercase] * (1 if n_classes <= 26**2 else 2)
    return list(map("".join, itertools.islice(itertools.product(*places), n_classes)))


def spell(
    model: Model,
    table: pd.DataFrame,
    classes: ArrayLike | None = None,
    class_codes: bool = False,
    **sequences: Any,
) -> np.ndarray:
    """Each row's letter, or its class's code if that is asked for or the model is no structural alphabet."""
    if class_codes or not is_alphabet(model):
        symbols = np.array(class_letters(model.n_classes))
        classes = model.decode(table, **sequences) if classes is None else classes
    else:
        symbols = describe_classes(model)["letter"].to_numpy(str)
    if classes is None:
        runs = runs_of(model, table, **sequences)
        memberships = rough_memberships(model, backbone_degrees(model, table, runs), runs)
        return runs.ungroup(likeliest_letters(memberships, symbols))
    if np.shape(classes) != (len(table),):
        raise InputError(f"classes must hold one class for each of the {len(table):,} rows")
    names = pd.Index(classes)
    places = model.classes.get_indexer(names)
    if (places < 0).any():
        raise InputError(f"the model has no class {names[places < 0].tolist()[0]!r}")
    return symbols[places]


def fasta(
    model: Model,
    table: pd.DataFrame,
    *,
    classes: ArrayLike | None = None,
    class_codes: bool = False,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> str:
    """FASTA text with a record for each unbroken segment, in the letters of `classify_residues`.

    A header such as ``>4cup_A/1856-1970 residues=115 classes=99 width=1`` names the file, the chain and the first and
    last residues. ``width`` is the number of characters for each residue.

    Parameters
    ----------
    classes : array, optional
        The class of each row, to be spelt in place of what the model finds.
    class_codes : bool
        Spell the most probable path in the codes of `class_letters`, which tell every class apart. A model that has no
        phi and psi is always spelt so.
    """
    runs = runs_of(model, table, sequence, lengths)
    letters = runs.group(spell(model, table, classes, class_codes, sequence=sequence, lengths=lengths))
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
