"""What a model says of each residue, and of each stretch of residues."""

from collections.abc import Hashable
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.inputs import columns_of
from mmlseq.families.scale import Scale
from mmlseq.model.model import Model
from mmlseq.proteins.backbones import backbone_degrees, backbone_units, is_alphabet
from mmlseq.proteins.checks import check_residues
from mmlseq.proteins.places import chain_names, residue_names, runs_of
from mmlseq.proteins.ramachandran import OUTLIER_PERCENTILE, are_cis, bundled_ramachandran, residue_kinds
from mmlseq.proteins.strings import spell
from mmlseq.proteins.structure import secondary_structure


def classify_residues(
    model: Model, table: pd.DataFrame, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """The table with what is known of each residue, in further columns which replace any of the same names.

    The structure and the percentile describe the angles themselves, so they come from the bundled models whichever
    alphabet is given. A model that has no phi and psi gives just the class, its code, its probability and the nits.

    Returns
    -------
    DataFrame
        ==============  ===============================================================================================
        ``class``       on the most probable path
        ``probability`` of that class
        ``letter``      the letter whose classes together are most probable, allowing for an error of 12° in each
                        angle; usually it is that of ``class``
        ``structure``   H for helix, E for strand or C for coil, as DSSP's HGI, EB and the rest
        ``percentile``  the percentage of residues of that amino acid whose angles are less likely; missing at the ends
                        of a segment. A residue before a proline, or a cis proline, is compared with others like it.
                        Without a column ``aa``, or for an unknown amino acid, it is compared with all residues.
        ``outlier``     whether the percentile is below 0.1
        ``cis``         whether the peptide bond before the residue is within 30° of cis, if there is an ``omega``
        ``nits``        the residue's surprise given those before it; about half as much at the ends of a segment
        ==============  ===============================================================================================
    """
    check_residues(model, table, sequence, lengths)
    classified = model.classify(table, nits=True, sequence=sequence, lengths=lengths)
    results = {name: classified[name].array for name in ("class", "probability")}
    results |= annotations(model, table, sequence=sequence, lengths=lengths)
    return table.assign(**results, nits=classified["nits"].array)


def annotations(
    model: Model, table: pd.DataFrame, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> dict[str, np.ndarray]:
    """The columns of `classify_residues` that `Model.classify` does not give."""
    runs = runs_of(model, table, sequence, lengths)
    letters = spell(model, table, sequence=sequence, lengths=lengths)
    if not is_alphabet(model):
        return {"letter": letters}
    angles = backbone_degrees(model, table, runs)
    unit = backbone_units(model)["phi"]
    kinds = residue_kinds(table, runs, unit)
    percentile = runs.ungroup(bundled_ramachandran().percentiles(angles, kinds))
    columns = {
        "letter": letters,
        "structure": runs.ungroup(secondary_structure(angles, runs)),
        "percentile": percentile,
        "outlier": percentile < OUTLIER_PERCENTILE,
    }
    return columns | ({"cis": are_cis(table, unit)} if "omega" in table else {})


def surprising_windows(
    model: Model,
    table: pd.DataFrame,
    width: int = 7,
    top: int = 3,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """Each chain's stretches that take the most nits, given the residues before them.

    So that they can be compared, windows span no break and hold no residue that lacks an angle. They do not overlap.

    Parameters
    ----------
    width : int
        Residues in a window.
    top : int
        The most windows for each chain.

    Returns
    -------
    DataFrame
        The most surprising first: ``chain``; the ``first`` and ``last`` residues; ``aa``, if the table has it;
        ``letters``; ``nits``; and ``excess``, the nits beyond what its chain spends on an average window.
    """
    if not all(isinstance(count, Integral) and count >= 1 for count in (width, top)):
        raise InputError("the width of a window and the number of windows must be whole numbers from 1 up")
    runs = runs_of(model, table, sequence, lengths)
    rows = runs.group(np.arange(len(table)))
    chains = runs.group(chain_names(table, runs))
    nits = runs.group(model.code_lengths(table, sequence=sequence, lengths=lengths).to_numpy())
    angles = [
        column for name, family in model.attributes.items() if Scale.of(family).circular for column in columns_of(name)
    ]
    lacking = runs.group(table[angles].isna().any(axis=1).to_numpy())
    totals = _window_sums(nits, width)
    whole = (_window_sums(lacking, width) == 0) & (_window_sums(runs.first_rows()[1:], width - 1) == 0)
    windows = pd.DataFrame({"chain": chains[: len(totals)], "nits": totals})[whole]
    windows["excess"] = windows["nits"] - windows.groupby("chain")["nits"].transform("mean")
    windows = windows.sort_values("nits", ascending=False, kind="stable")
    # Each window taken rules out fewer than 2 * width others.
    windows = windows.groupby("chain").head(min(2 * width * top, len(windows)))
    windows = windows[_apart(windows.index.to_numpy(), width, len(table))].groupby("chain").head(top)

    starts = windows.index.to_numpy()
    columns = {"chain": windows["chain"].to_numpy()}
    for name, offset in (("first", 0), ("last", width - 1)):
        columns[name] = np.array(residue_names(table, runs, rows[starts + offset]), object)
    spelt = {"aa": table["aa"].astype("string").fillna("X").to_numpy()} if "aa" in table else {}
    spelt["letters"] = spell(model, table, sequence=sequence, lengths=lengths)
    for name, symbols in spelt.items():
        columns[name] = np.array(["".join(symbols[rows[start : start + width]]) for start in starts], object)
    return pd.DataFrame(columns | {name: windows[name].to_numpy() for name in ("nits", "excess")})


def _window_sums(values: np.ndarray, width: int) -> np.ndarray:
    running = np.r_[0, np.cumsum(values)]
    return running[width:] - running[: max(len(running) - width, 0)]


def _apart(starts: np.ndarray, width: int, n_rows: int) -> np.ndarray:
    """Which windows to keep, taking them in order and passing over any that overlaps one already taken."""
    used = np.zeros(n_rows, bool)
    kept = np.zeros(len(starts), bool)
    for i, start in enumerate(starts):
        if not (used[start] or used[start + width - 1]):
            used[start : start + width] = kept[i] = True
    return kept
