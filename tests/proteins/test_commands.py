import gemmi
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mmlseq
from experiments import alphabet as experiment
from mmlseq import proteins
from tests.cli_runner import run
from tests.protein_builder import small_alphabet

FOLDER = mmlseq.example_structures()
ENTRY = FOLDER / "4cup.cif.gz"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def residues():
    return proteins.classify_residues(proteins.alphabet(), mmlseq.read_dihedrals(ENTRY))


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_dihedrals_passes_on_its_filters():
    table = run("dihedrals", FOLDER, "--chains", "A,U", "--max-b-factor", 50, "--chi", "--models", "1").table
    expected = mmlseq.read_dihedrals(FOLDER, chains="A,U", max_b_factor=50, chi=True)
    assert_allclose(table[["resnum", "phi", "chi2"]], expected[["resnum", "phi", "chi2"]], atol=1e-3)


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_fit_classify_and_score_take_the_same_filters():
    filters = [FOLDER, "--chains", "U", "--max-b-factor", 30]
    expected = mmlseq.read_dihedrals(FOLDER, chains="U", max_b_factor=30)
    assert run("fit", *filters, "--n-classes", 1, "--json").json["n_rows"] == len(expected)
    assert run("score", "protein", *filters, "--json").json["n_rows"] == len(expected)
    table = run("classify", "protein", *filters).table
    expected = proteins.classify_residues(proteins.alphabet(), expected)
    for name in ("b_factor", "letter", "structure", "outlier", "cis"):
        assert_array_equal(table[name], expected[name])
    assert_allclose(table["percentile"], expected["percentile"], atol=1e-4)


def test_letters_and_their_matrix(tmp_path):
    letters = run("letters", "protein", "-o", "letters.out", "--json").json
    assert letters[0]["name"] == "helix" and sum(letter["share"] for letter in letters) == pytest.approx(1)
    assert (tmp_path / "letters.out").read_text() == proteins.matrix_text(proteins.alphabet())
    assert "width=2" in run("classify", "protein", ENTRY, "--fasta", "--class-codes").out


def test_a_bad_file_is_named_and_the_rest_are_read(tmp_path, residues):
    (tmp_path / "bad.cif").write_text("not a structure")
    result = run("dihedrals", "bad.cif", ENTRY)
    assert "bad.cif" in result.err and len(result.table) == len(residues)


def test_a_table_of_angles_classifies_as_its_structure_does(residues):
    run("dihedrals", ENTRY, "-o", "angles.csv")
    for source in ("angles.csv", ENTRY):
        table = run("classify", "protein", source).table
        assert_array_equal(table[["resnum", "class"]], residues[["resnum", "class"]])
        assert run("classify", "protein", source, "--fasta").out == proteins.fasta(proteins.alphabet(), residues)


@pytest.mark.parametrize(("command", "column", "name"), [("classify", "class", "x.pdb"), ("score", "nits", "x.cif")])
def test_a_structure_as_the_output_gets_b_factors(residues, command, column, name):
    run(command, "protein", ENTRY, "-o", name)
    chain = gemmi.read_structure(name)[0]["A"]
    assert_allclose([chain[str(n)][0]["CA"][0].b_iso for n in residues["resnum"]], residues[column], atol=0.01)


def test_windows_and_a_fasta_file(tmp_path, residues):
    windows = run("score", "protein", ENTRY, "--windows", 5, "--top", 2, "--json").json
    expected = proteins.surprising_windows(proteins.alphabet(), residues, 5, 2)
    assert [window["aa"] for window in windows] == list(expected["aa"])
    run("classify", "protein", ENTRY, "-o", "classes.fasta")
    assert (tmp_path / "classes.fasta").read_text().startswith(">4cup_A/")


def test_a_file_named_protein_comes_before_the_bundled_alphabet():
    small_alphabet().save("protein")
    assert run("show", "protein", "--json").json["n_classes"] == 3


def test_angles_are_predicted_and_drawn(residues):
    small_alphabet(amino_acids=True).save("model.json")
    assert run("predict-angles", "model.json", "--amino-acids", "AAAA").table["phi"].between(-70, -55).all()
    assert len(run("predict-angles", "model.json", "--amino-acids", "AVG", "--samples", 4).table) == 12
    pd.DataFrame({"segment": 1, "aa": list("VVV")}).to_csv("chain.csv", index=False)
    assert run("predict-angles", "model.json", "chain.csv").table["phi"].between(-130, -110).all()
    run("dihedrals", ENTRY, "-o", "angles.csv")
    filled = run("predict-angles", "protein", "angles.csv").table
    assert filled["phi"].notna().all()
    assert_allclose(filled["phi"][1:], residues["phi"][1:], atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["dihedrals"], "no structures"),
        (["dihedrals", ENTRY, "-o", "x.pdb"], "not a structure"),
        (["dihedrals", ENTRY, "--models", "some"], "--models"),
        (["classify", "protein", ENTRY, "--stride", 2], "--stride does not apply to structures"),
        (["fit", "angles.csv", "--chains", "A"], "--chains does not apply to tables"),
        (["fit", ENTRY, "--chi"], "name the attributes"),
        (["classify", "protein", FOLDER, "-o", "x.pdb"], "one structure"),
        (["score", "protein", ENTRY, "--windows", 5, "--per-sequence"], "choose one"),
        (["predict-angles", "protein", "--amino-acids", "AAAA"], "amino acids"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(tmp_path, arguments, words):
    assert words in run(*arguments, status=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_a_quick_experiment_leaves_the_bundled_alphabet_alone(tmp_path):
    before = experiment.bundled.ALPHABET_FILE.read_bytes()
    experiment.main(["--quick", "-o", str(tmp_path)])
    assert experiment.bundled.ALPHABET_FILE.read_bytes() == before
    assert mmlseq.load(tmp_path / "alphabet.json").n_classes == 3


def test_associations_in_structures_are_between_the_angles():
    assert set(run("associations", ENTRY, "-o", "-").table["attributes"]) == {"phi, psi"}
