import io
import os
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mmlseq
from mmlseq import InputError, proteins
from mmlseq.proteins import bundled
from mmlseq.proteins.backbones import widened
from mmlseq.proteins.motifs import MOTIFS
from mmlseq.proteins.ramachandran import Ramachandran, fit_ramachandran
from mmlseq.proteins.torus import Torus
from tests.protein_builder import many_classes, small_alphabet

HELIX = (-63, -42)
STRAND = (-120, 130)


def chain(*angles, aa="A", **columns):
    return pd.DataFrame(angles, columns=["phi", "psi"], dtype=float).assign(segment=1, aa=aa, **columns)


def classified(table):
    return proteins.classify_residues(proteins.alphabet(), table)


@pytest.mark.parametrize(
    ("turn", "letters"), [([(-57, 130), (82, 0)], "YL"), ([(52, 42), (78, 4)], "IS"), ([(60, -125), (-95, 5)], "F[CK]")]
)
def test_textbook_hairpins_get_the_letters_of_their_turns(turn, letters):
    residues = classified(chain(*[STRAND] * 5, *turn, *[STRAND] * 5))
    assert re.fullmatch(f".EEEE{letters}.EEEE", "".join(residues["letter"]))
    assert "".join(residues["structure"][[2, 3, 5, 6, 8, 9]]) == "EECCEE"


def test_a_helix_and_polyproline():
    residues = classified(chain(*[(-68, 148)] * 6, *[HELIX] * 10))
    assert "".join(residues["letter"][1:4]) + "".join(residues["letter"][7:]) == "PPP" + "H" * 9
    assert "".join(residues["structure"][[2, 10]]) == "CH"


def test_letters_survive_noise_that_changes_most_classes():
    table = mmlseq.example_proteins()[:2000]
    moved = table.assign(**(table[["phi", "psi"]] + np.random.default_rng(0).normal(0, 8, (2000, 2))))
    same = (classified(table)[["class", "letter"]] == classified(moved)[["class", "letter"]]).mean()
    assert same["class"] < 0.7 and same["letter"] > 0.9


def test_the_bundled_letters_are_those_that_any_copy_of_the_alphabet_gets():
    copy = mmlseq.load(bundled.ALPHABET_FILE)
    same = proteins.describe_classes(copy) == proteins.describe_classes(proteins.alphabet())
    assert (copy.abundances @ same > 0.95).all()  # not 1, since another NumPy may draw other chains


@pytest.mark.parametrize("model", [small_alphabet(), small_alphabet(None, "radians", True)], ids=["pair", "radians"])
def test_a_users_alphabet_gets_letters_and_the_same_annotations(model):
    assert proteins.describe_classes(model)["letter"].tolist() == list("HEL")
    assert proteins.describe_classes(model)["structure"][0] == "helix"
    table = chain(*[HELIX] * 6, (60, 35), *[STRAND] * 4, omega=[180] * 10 + [5])
    scale = 1 if ("phi", "psi") in model.attributes else np.pi / 180
    residues = proteins.classify_residues(model, table.assign(**table[["phi", "psi", "omega"]] * scale))
    assert "".join(residues["letter"]) == "HHHHHHLEEEE"
    columns = ["structure", "percentile", "cis"]
    pd.testing.assert_frame_equal(residues[columns], classified(table)[columns])


@pytest.mark.parametrize("model", [proteins.alphabet(), small_alphabet()], ids=["bundled", "own"])
def test_biopython_reads_the_matrix_which_is_fit_for_local_alignment(model):
    matrices = pytest.importorskip("Bio.Align.substitution_matrices")
    matrix = proteins.substitution_matrix(model)
    read = matrices.read(io.StringIO(proteins.matrix_text(model)))
    assert read.alphabet == "".join(matrix) + "X" and set(matrix) <= set("ACDEFGHIKLMNPQRSTVWY")
    assert_array_equal(np.array(read)[:-1, :-1], matrix.T)
    shares = pd.Series(model.abundances).groupby(proteins.describe_classes(model)["letter"]).sum()
    assert shares @ matrix @ shares < 0 < np.diag(matrix).min()


def test_the_shipped_matrix_file_is_current():
    assert bundled.MATRIX_FILE.read_text() == proteins.matrix_text(proteins.alphabet())


def test_classes_unlike_any_proteins_still_get_letters():
    assert set(proteins.describe_classes(many_classes(12))["letter"]) <= set(MOTIFS)


def test_a_model_of_other_things_has_codes_and_no_letters():
    model = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian(0.1)}, {"x": {"mean": [0, 9], "sd": 1}}, None, [0.5] * 2)
    assert proteins.classify_residues(model, pd.DataFrame({"x": [9.0, 0.0]}))["letter"].tolist() == ["B", "A"]
    with pytest.raises(InputError, match="structural alphabet"):
        proteins.substitution_matrix(model)


def test_widening_matches_adding_noise():
    drawn = small_alphabet().sample(20_000, seed=0).query("`class` == 0")[["phi", "psi"]]
    expected = np.cov(drawn.T) + 10**2 * np.eye(2)
    found = widened(small_alphabet(), 10).sample(20_000, seed=1).query("`class` == 0")[["phi", "psi"]]
    assert_allclose(np.cov(found.T), expected, rtol=0.1)


def test_an_angle_that_regresses_on_the_other_is_drawn_with_their_correlation():
    table = small_alphabet().sample(3000, seed=0).query("`class` == 0")
    attributes = {"phi": mmlseq.VonMises("degrees", 0.1), "psi": mmlseq.VonMises("degrees", 0.1, given=["phi"])}
    torus = Torus.of(mmlseq.fit(table, attributes, n_classes=1))
    assert torus.coupling[0] / np.sqrt(torus.kappa.prod()) == pytest.approx(-0.7, abs=0.04)
    assert_allclose(torus.kappa[0], [90, 70], rtol=0.15)


def test_interleaved_segments_are_annotated_as_they_are_alone():
    table = mmlseq.example_proteins().groupby("segment").head(30)[:90]
    mixed = table.iloc[np.argsort(table.groupby("segment").cumcount().to_numpy(), kind="stable")]
    pd.testing.assert_frame_equal(classified(mixed).sort_index(), classified(table))


def test_a_residue_is_judged_by_its_amino_acid_and_by_a_proline_after_it():
    angles = [STRAND, (85, 175), (85, 175), STRAND, (-95, 0), STRAND, (-95, 0), (-65, 145), (-90, 0), (np.nan, 130)]
    residues = classified(chain(*angles, aa=list("AGVAAAAPPA"), omega=[180] * 8 + [-8, np.nan]))
    assert residues["outlier"][:6].tolist() == [False, False, True, False, False, False]
    assert residues["percentile"][6] < 1
    assert residues.index[residues["cis"]].tolist() == [8]
    assert (residues["percentile"][[1, 4, 8]] > 5).all() and np.isnan(residues["percentile"][9])
    assert classified(chain(HELIX, (0, 0)).drop(columns="aa"))["outlier"].tolist() == [False, True]


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_percentiles_are_uniform_under_the_model_that_was_fitted():
    table = small_alphabet(amino_acids=True).sample(1500, seed=0)
    fresh = small_alphabet(amino_acids=True).sample(3000, seed=1)
    found = Ramachandran(fit_ramachandran(table, max_classes=3)).percentiles(fresh, fresh["aa"].to_numpy())
    assert_allclose(np.percentile(found, [10, 50, 90]), [10, 50, 90], atol=3.5)


@pytest.mark.skipif("MMLSEQ_DATA" not in os.environ, reason="needs MMLSEQ_DATA")
@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_the_figures_on_proteins_that_the_alphabet_has_not_seen():
    from experiments import alphabet_checks as checks

    residues = classified(checks.read("test"))
    rows = checks.on_test_chains(residues)
    rows += checks.alignments_recovered("letters", checks.our_letters(), checks.real_data("proteins/homstrad"))
    figures = {row["measure"]: row["value"] for row in rows}
    assert figures["bits a residue"] <= 18.78 and figures["structure right"] > 0.89
    assert figures["average precision for outliers"] > 0.7 and figures["aligned, letters, gaps 11/1"] > 0.58
    assert_allclose(residues["percentile"].quantile([0.1, 0.5, 0.9]), [10, 50, 90], atol=1.5)
