from functools import partial

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq import proteins
from mmlseq.base.errors import InputError

TOOLS = ["classify_residues", "surprising_windows", "fasta", "enrichment", "predict_angles", "sample_angles"]


def chain(file):
    return pd.DataFrame({"file": file, "chain": "A", "segment": 0, "aa": list("AG"), "phi": -60.0, "psi": [-45, 3.0]})


@pytest.mark.parametrize("name", [*TOOLS, "fit_structures"])
def test_joined_readings_and_radians_are_refused(name):
    tool = partial(getattr(proteins, name), *[proteins.alphabet()] * (name in TOOLS))
    with pytest.raises(InputError, match="segment 0 is in more than one chain"):
        tool(pd.concat([chain("a.cif"), chain("b.cif")]))
    with pytest.raises(InputError, match="radians"):
        tool(chain("a.cif").eval("phi = phi / 57.3").eval("psi = psi / 57.3"))


def test_renumbered_segments_and_a_lone_small_angle_are_taken():
    table = pd.concat([chain("a.cif"), chain("b.cif")])
    table["segment"] = table.groupby(["file", "chain", "segment"], dropna=False).ngroup()
    assert proteins.fasta(proteins.alphabet(), table).count(">") == 2
    assert proteins.predict_angles(proteins.alphabet(), table[1:2].assign(phi=np.nan))["phi"].notna().all()


def test_three_letter_codes_are_not_taken_for_unknown_amino_acids():
    families = dict.fromkeys(["phi", "psi"], mmlseq.VonMises("degrees")) | {"aa": mmlseq.Categorical(open=True)}
    model = mmlseq.fit(chain("a.cif"), families, n_classes=1)
    with pytest.raises(InputError, match="like 'A', not 'ALA'"):
        proteins.predict_angles(model, pd.DataFrame({"aa": ["ALA", "GLY"]}))
