import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmlseq
from mmlseq import InputError, proteins
from tests.protein_builder import KAPPA, MEAN, many_classes, small_alphabet


@pytest.fixture(scope="module")
def angles():
    return mmlseq.read_dihedrals(mmlseq.example_structures(), max_b_factor=60)


def records(text):
    return list(pytest.importorskip("Bio.SeqIO").parse(io.StringIO(text), "fasta"))


@pytest.mark.parametrize(("correlation", "names"), [(-0.7, [("phi", "psi")]), (None, ["phi", "psi"])])
def test_the_message_chooses_between_correlated_and_independent_angles(correlation, names):
    table = small_alphabet(correlation).sample(lengths=[100] * 6, seed=1)
    model = proteins.fit_structures(table)
    assert (list(model.attributes), model.n_classes, model.sequence) == (names, 3, "segment")
    assert {family.accuracy for family in model.attributes.values()} == {0.1}


def test_phi_follows_psi_across_the_peptide_bond_if_it_does_in_the_data():
    noise = np.random.default_rng(0).normal(0, 6, (2, 400))
    table = pd.DataFrame({"segment": 1, "phi": -63 + noise[0] - np.roll(noise[1], 1), "psi": -42 + noise[1]}).round(1)
    model = proteins.fit_structures(table)
    assert model.n_classes == 1
    assert model.parameters["phi"]["slope psi lag 1"] == pytest.approx([-1], abs=0.15)
    assert not proteins.fit_structures(table, plain=True, n_classes=1).state.layout.reach


def test_a_fit_keeps_a_coarse_accuracy_and_takes_lengths_and_amino_acids():
    table = small_alphabet(None, amino_acids=True).sample(200, seed=1).round().drop(columns="segment")
    model = proteins.fit_structures(table, amino_acids=True, lengths=[120, 80], n_classes=3)
    assert (model.attributes["phi"].accuracy, model.sequence, model.n_classes) == (1, None, 3)
    assert proteins.predict_angles(model, "AAWAA")["psi"].between(-60, 0).all()


def test_the_bundled_alphabet_beats_a_single_class_by_far(angles):
    table = angles[angles["file"].str.contains("4cup")]
    single = proteins.fit_structures(table, n_classes=1)
    assert proteins.alphabet().code_lengths(table).mean() < single.code_lengths(table).mean() - 1


def test_residues_keep_their_rows_and_index(angles):
    model, table = small_alphabet(), angles.set_axis(angles.index // 2)
    residues = proteins.classify_residues(model, table)
    pd.testing.assert_frame_equal(residues[table.columns], table)
    assert np.mean(residues["letter"] == np.array(list("HEL"))[model.decode(table)]) > 0.95
    assert_allclose(residues["probability"], model.memberships(table).to_numpy()[range(len(table)), residues["class"]])
    assert_allclose(residues["nits"], model.code_lengths(table))


@given(st.integers(1, 1000))
def test_codes_are_distinct_and_of_one_width(n):
    letters = proteins.class_letters(n)
    assert len(set(letters)) == n
    assert {len(code) for code in letters} == {1 if n <= 62 else 2 if n <= 676 else 3}


def test_fasta_has_a_record_for_each_segment_that_names_its_residues(angles):
    model = small_alphabet()
    found, segments = records(proteins.fasta(model, angles)), list(angles.groupby("segment"))
    assert len({record.id for record in found}) == len(segments)
    for record, (_, rows) in zip(found, segments, strict=True):
        assert str(record.seq) == "".join(proteins.classify_residues(model, rows)["letter"])
        first, last = (f"{row.resnum}{row.icode}" for row in rows.iloc[[0, -1]].itertuples())
        assert record.id.endswith(f"_{rows['chain'].iloc[0]}/{first}-{last}")


def test_files_with_one_stem_are_told_apart():
    table = small_alphabet().sample(lengths=[1] * 5, seed=0).assign(chain="A")
    table["file"] = ["a/x.cif", "a/x.pdb", "b/x.pdb", "b/y.cif.gz", "b/z.pdb"]
    names = [record.id.removesuffix("_A/1-1") for record in records(proteins.fasta(small_alphabet(), table))]
    assert names == ["x.cif", "a/x.pdb", "b/x.pdb", "y", "z"]


def test_fasta_of_many_classes_can_be_read_back():
    model = many_classes(70)
    table = model.sample(90, seed=0)
    (record,) = records(proteins.fasta(model, table, class_codes=True))
    assert record.description == "0/1-90 residues=90 classes=70 width=2"
    assert [proteins.class_letters(70).index(record.seq[i : i + 2]) for i in range(0, 180, 2)] == list(table["class"])


def test_interleaved_rows_and_odd_names_give_whole_records():
    model = small_alphabet()
    table = model.sample(lengths=[5, 5], seed=0).assign(chain="a b\n>c")
    mixed = table.iloc[np.arange(10).reshape(2, 5).T.ravel()]
    assert proteins.fasta(model, mixed) == proteins.fasta(model, table)
    assert [record.id for record in records(proteins.fasta(model, table))] == ["a_b_>c/1-5", "a_b_>c/1-5#2"]


@pytest.mark.parametrize("width", [1, 5, 40, 10_000])
def test_windows_are_those_that_a_plain_greedy_search_takes(angles, width):
    model = small_alphabet()
    table, expected = angles.assign(nits=model.code_lengths(angles)), []
    for _, chain in table.groupby(["file", "chain"]):
        sums = chain["nits"].mask(chain[["phi", "psi"]].isna().any(axis=1)).rolling(width).sum().dropna()
        for _ in range(2):
            if len(sums):
                expected.append((sums.max(), "".join(chain.loc[sums.idxmax() - width + 1 : sums.idxmax(), "aa"])))
                sums = sums[np.abs(sums.index - sums.idxmax()) >= width]
    expected.sort(reverse=True)
    windows = proteins.surprising_windows(model, angles, width, top=2)
    assert_allclose(windows["nits"], [nits for nits, _ in expected])
    assert list(windows["aa"]) == [aa for _, aa in expected]


def test_a_planted_oddity_is_the_first_window_and_none_spans_a_break():
    table = small_alphabet().sample(lengths=[40, 40], seed=0).assign(resnum=range(101, 181), chain="A")
    table.loc[38:42, ["phi", "psi"]] = [130, -100]
    windows = proteins.surprising_windows(small_alphabet(), table, 3)
    assert windows.iloc[0][["chain", "first", "last"]].tolist() == ["A", "141", "143"]
    assert windows["last"][1] == "140"


def test_angles_are_predicted_from_amino_acids_alone():
    predicted = proteins.predict_angles(small_alphabet(amino_acids=True), "aaaa g\nVVVV")
    assert_allclose(predicted.loc[[1, 4, 7], ["phi", "psi"]], MEAN[[0, 2, 1]], atol=12)
    with pytest.raises(InputError, match="amino_acids=True"):
        proteins.predict_angles(small_alphabet(), "AAAA")
    with pytest.raises(InputError, match="no header"):
        proteins.predict_angles(small_alphabet(amino_acids=True), ">name\nAAAA")


def test_drawn_angles_keep_what_is_known_and_follow_it():
    model = small_alphabet(amino_acids=True)
    table = pd.DataFrame({"segment": 7, "aa": "A", "phi": [-50, np.nan, np.nan], "psi": [np.nan, np.nan, -30]})
    drawn = proteins.sample_angles(model, table, 2000, seed=0)
    pd.testing.assert_frame_equal(drawn, proteins.sample_angles(model, table, 2000, seed=0))
    values = drawn[["phi", "psi"]].to_numpy().reshape(2000, 3, 2)
    assert (values[:, 0, 0] == -50).all() and (values[:, 2, 1] == -30).all()
    assert_allclose(values.mean(0), proteins.predict_angles(model, table)[["phi", "psi"]], atol=1)
    assert np.corrcoef(values[drawn["class"][1::3] == 0, 1].T)[0, 1] == pytest.approx(-0.7, abs=0.05)
    assert drawn["segment"].nunique() == 2000


def test_cross_table_and_enrichment():
    model = small_alphabet()
    table = small_alphabet(amino_acids=True).sample(600, seed=0)
    table.loc[::7, "aa"] = None
    counts = proteins.cross_table(model, table, "aa")
    assert_allclose(counts, pd.crosstab(table["class"], table["aa"])[counts.columns], atol=0.5)
    assert proteins.enrichment(model, table).idxmax(axis=1).tolist() == list("AVG")
    with pytest.raises(InputError, match="no column 'ss'"):
        proteins.cross_table(model, table, "ss")


@pytest.mark.parametrize("correlation", [-0.7, None])
def test_divergences_agree_with_a_sum_over_the_torus(correlation):
    model, circle = small_alphabet(correlation), np.radians(np.arange(-180, 180, 3))
    a, b = (np.meshgrid(circle, circle)[i].ravel() - np.radians(MEAN[:, i, None]) for i in range(2))
    kappa = KAPPA.T[..., None]
    logs = (
        kappa[0] * np.cos(a)
        + kappa[1] * np.cos(b)
        + (correlation or 0) * np.sqrt(kappa.prod(0)) * np.sin(a) * np.sin(b)
    )
    logs -= np.log(np.exp(logs).sum(1, keepdims=True))
    assert_allclose(proteins.divergences(model), (np.exp(logs)[:, None] * (logs[:, None] - logs)).sum(-1), atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "message"), [([0, 1, 7], "no class 7"), ([0, None, 1], "no class"), ([0, 1], "each of the 3 rows")]
)
def test_fasta_refuses_classes_that_do_not_fit(angles, classes, message):
    with pytest.raises(InputError, match=message):
        proteins.fasta(small_alphabet(), angles[:3], classes=classes)


def test_residue_numbers_held_as_floats_are_named_as_integers(angles):
    model, table = small_alphabet(), angles[:9]
    assert proteins.fasta(model, table.astype({"resnum": float})) == proteins.fasta(model, table)


@pytest.mark.parametrize("least", [-180, 0])
def test_radians_are_not_fitted_as_degrees(angles, least):
    table = angles.assign(**np.radians((angles[["phi", "psi"]] - least) % 360 + least))
    with pytest.raises(InputError, match="look like radians"):
        proteins.fit_structures(table)
