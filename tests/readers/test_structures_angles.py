import gzip
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from Bio.PDB import MMCIFParser, PDBParser, Vector, calc_dihedral
from hypothesis import given
from hypothesis import strategies as st

from mmlseq.base.errors import InputError, Notice
from mmlseq.readers.bundled import example_proteins, example_structures
from mmlseq.readers.structures import read_dihedrals
from tests.structure_builder import HELIX, STRAND, changed, pdb_text, peptide, write_structure

COLUMNS = ["file", "model", "chain", "resnum", "icode", "aa", "segment", "phi", "psi", "omega", "b_factor"]


def assert_angles(found, expected, tolerance=0.3):
    """The default tolerance allows for coordinates that are rounded to 0.001 Å."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    assert np.nanmax(np.abs((found - expected + 180) % 360 - 180)) < tolerance


@pytest.fixture(params=["x.pdb", "x.cif"])
def read(request, tmp_path):
    return lambda *models, **options: read_dihedrals(write_structure(tmp_path / request.param, *models), **options)


@given(
    angles=st.lists(st.tuples(*[st.floats(-180, 180)] * 3), min_size=2, max_size=8),
    name=st.sampled_from(["x.pdb", "x.ent.gz", "x.cif", "x.cif.gz"]),
)
def test_the_angles_that_built_a_chain_are_read_back(tmp_path_factory, angles, name):
    table = read_dihedrals(write_structure(tmp_path_factory.mktemp("built") / name, peptide(angles)))
    expected = np.array(angles)
    expected[0, [0, 2]] = expected[-1, 1] = np.nan
    assert list(table) == COLUMNS
    assert_angles(table[["phi", "psi", "omega"]], expected)


def test_no_angle_spans_deleted_residues_even_if_the_numbers_run_on(read):
    atoms = peptide([HELIX] * 8, numbers=[1, 2, 3, 99, 99, 4, 5, 6])
    table = read([atom for atom in atoms if atom.resnum != 99])
    assert table.segment.tolist() == [1, 1, 1, 2, 2, 2]
    assert_angles(table.phi, [np.nan, -60, -60] * 2)
    assert_angles(table.psi, [-45, -45, np.nan] * 2)
    assert_angles(table.omega, [np.nan, 180, 180] * 2)


def test_insertion_codes_and_jumps_in_numbering_are_not_breaks(read):
    table = read(peptide([HELIX] * 6, numbers=[3, (3, "A"), (3, "B"), 4, 10, -2]))
    assert table.segment.tolist() == [1] * 6
    assert table.resnum.tolist() == [3, 3, 3, 4, 10, -2]
    assert table.icode.tolist() == ["", "A", "B", "", "", ""]


def test_modified_residues_are_their_parents(tmp_path):
    atoms = peptide([HELIX] * 6, names=["MSE", "HYP", "HSD", "QQQ", "ZZZ", "SEP"])
    (tmp_path / "x.pdb").write_text("MODRES 1ABC QQQ A    4  TRP\n" + pdb_text(atoms))
    assert "".join(read_dihedrals(tmp_path / "x.pdb").aa) == "MPHWXS"


def test_a_modified_residue_written_last_takes_its_place_in_the_chain(read):
    atoms = peptide([HELIX] * 5, names=["ALA", "ALA", "MSE", "GLY", "GLY"])
    table = read(sorted(atoms, key=lambda atom: atom.resname == "MSE"))
    assert "".join(table.aa) == "AAMGG" and table.segment.nunique() == 1


def test_free_amino_acids_and_calcium_are_not_rows(read):
    free = [replace(atom, position=atom.position + 30) for atom in peptide([HELIX], numbers=[50])]
    calcium = replace(free[1], resname="CA", resnum=60)
    assert read(peptide([HELIX] * 3) + free + [calcium]).resnum.tolist() == [1, 2, 3]


def test_a_lone_nitrogen_still_gives_the_psi_before_it(read):
    table = read([atom for atom in peptide([HELIX] * 3) if atom.resnum < 3 or atom.name == "N"])
    assert_angles(table[["phi", "psi"]], [[np.nan, -45], HELIX, [np.nan, np.nan]])


def test_one_conformer_is_followed_although_occupancies_cross(read):
    minor = changed(peptide([HELIX] * 5, altloc="A", occupancy=0.3), [3], occupancy=0.6)
    major = peptide([STRAND] * 5, names=["ALA", "SER", "ALA", "ALA", "ALA"], altloc="B", occupancy=0.7)
    table = read(sorted(minor + changed(major, [3], occupancy=0.4), key=lambda atom: atom.resnum))
    assert "".join(table.aa) == "ASAAA"
    assert_angles(table[["phi", "psi"]][1:-1], [STRAND] * 3)


def test_a_residue_without_the_chains_conformer_uses_its_own(read):
    atoms = changed(changed(peptide([HELIX] * 6), [1, 2], altloc="A"), [5], altloc="C")
    assert_angles(read(atoms).phi, [np.nan] + [-60] * 5)


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize(("angles", "box"), [(STRAND, 20.0), (HELIX, 12.0)])
def test_each_angle_of_a_wrapped_chain_is_right_or_missing(read, angles, box):
    atoms = peptide([angles] * 40, names=["LYS"] * 40, side_chain=[("CG", -65), ("CD", 175)])
    with pytest.warns(Notice, match="periodic box"):
        table = read([replace(atom, position=atom.position % box) for atom in atoms], chi=True)
    for name, expected in zip(["phi", "psi", "omega", "chi1", "chi2"], [*angles, 180, -65, 175], strict=True):
        found = table[name].dropna()
        assert 5 < len(found) < 39
        assert_angles(found, [expected] * len(found))


def capped(angles, last_cap):
    """The outer residues of a longer chain, cut down to caps."""
    kept = {"ACE": {"CA": "CH3", "C": "C", "O": "O"}, "NME": {"N": "N", "CA": "CH3"}, "NH2": {"N": "N"}}
    atoms = peptide([HELIX, *angles, HELIX], names=["ACE", *["ALA"] * len(angles), last_cap])
    names = [kept[atom.resname].get(atom.name) if atom.resname in kept else atom.name for atom in atoms]
    return [replace(atom, name=name) for atom, name in zip(atoms, names, strict=True) if name]


@pytest.mark.parametrize(("angles", "last_cap"), [([(-80, 70)], "NME"), ([STRAND, HELIX, (60, 40)], "NH2")])
def test_caps_give_the_angles_at_the_ends_but_no_rows(read, angles, last_cap):
    table = read(capped(angles, last_cap))
    assert table.resnum.tolist() == list(range(2, len(angles) + 2))
    assert set(table.segment) == {1}
    assert_angles(table[["phi", "psi", "omega"]], [(*pair, 180) for pair in angles])


def test_alanine_dipeptide_agrees_with_biopython(real_data):
    path = real_data / "simulations" / "ala2.pdb"
    points = np.loadtxt(path, usecols=(5, 6, 7), max_rows=22)[[4, 6, 8, 14, 16]]  # C, N, CA, C, N
    expected = [calc_dihedral(*map(Vector, points[first : first + 4])) for first in (0, 1)]
    assert_angles(read_dihedrals(path)[["phi", "psi"]], [np.degrees(expected)], 0.01)


def test_a_trajectory_says_that_one_frame_was_read(read):
    frames = [peptide([HELIX] * 2)] * 100
    with pytest.warns(Notice, match="first of its 100 models"):
        assert len(read(*frames)) == 2
    with warnings.catch_warnings(action="error"):
        assert len(read(*frames, models=1)) == 2


def test_models(read):
    models = peptide([HELIX] * 3), peptide([STRAND] * 3)
    with pytest.warns(Notice, match="first of its 2 models"):
        assert read(*models).model.tolist() == [1] * 3
    assert read(*models, models="all").segment.tolist() == [1, 1, 1, 2, 2, 2]
    assert_angles(read(*models, models=2).phi, [np.nan, -120, -120])
    with pytest.raises(InputError, match="no model 3"):
        read(*models, models=[1, 3])
    with pytest.raises(InputError, match="models must be"):
        read(*models, models="last")


def test_chains_that_touch_stay_apart_and_can_be_selected(read):
    atoms = changed(peptide([HELIX] * 6), [4, 5, 6], chain="B")
    assert read(atoms).segment.tolist() == [1, 1, 1, 2, 2, 2]
    assert read(atoms, chains="B").resnum.tolist() == [4, 5, 6]
    with pytest.raises(InputError, match="no chain C; its chains are 'A', 'B'"):
        read(atoms, chains=["C"])


def test_unnamed_chains_with_the_same_numbers(tmp_path):
    first, second = (pdb_text(peptide([angles] * 3, chain="")).splitlines()[1:-2] for angles in (HELIX, STRAND))
    (tmp_path / "x.pdb").write_text("\n".join([*first, "TER", *second, ""]))
    assert_angles(read_dihedrals(tmp_path / "x.pdb").phi, [np.nan, -60, -60, np.nan, -120, -120])


@pytest.mark.parametrize(
    ("usual", "odd", "options"),
    [(20, 80, {"max_b_factor": 30}), (90, 40, {"min_plddt": 70}), (0.7, 0.4, {"min_plddt": 70})],
)
def test_a_filtered_residue_is_a_break(read, usual, odd, options):
    table = read(changed(peptide([HELIX] * 5, b_factor=usual), [3], b_factor=odd), **options)
    assert table.resnum.tolist() == [1, 2, 4, 5]
    assert_angles(table.psi, [-45, np.nan, -45, np.nan])


def test_chi_angles(read):
    side_chain = [("CG", -65), ("SE", 175), ("CE", 70)]
    table = read(peptide([HELIX] * 3, names=["MSE", "ALA", "LYS"], side_chain=side_chain), chi=True)
    assert_angles(table.filter(like="chi"), [[-65, 175, 70, np.nan], [np.nan] * 4, [-65] + [np.nan] * 3])


def test_a_c_alpha_trace_has_no_angles_and_says_why(read):
    with pytest.warns(Notice, match="C-alpha atoms only"):
        table = read([atom for atom in peptide([HELIX] * 4) if atom.name == "CA"])
    assert table.empty and list(table) == COLUMNS


@pytest.mark.parametrize(
    "resave",
    [
        lambda lines: "\ufeff" + "\r\n".join(lines),
        lambda lines: "\n".join(line[:54] for line in lines),
        lambda lines: "\n".join(f"{line[:72]}1ABC{number:4d}" for number, line in enumerate(lines, 199)),
    ],
    ids=["windows", "coordinates only", "numbered lines"],
)
def test_pdb_files_as_people_save_them(tmp_path, resave):
    lines = pdb_text(peptide([HELIX] * 3)).splitlines()[1:-2]
    (tmp_path / "x.pdb").write_bytes((resave(lines) + "\n").encode())
    assert_angles(read_dihedrals(tmp_path / "x.pdb").phi, [np.nan, -60, -60])


@pytest.mark.parametrize("name", ["1a7g.cif.gz", "2beg.pdb.gz"])
def test_every_angle_of_a_real_entry_agrees_with_biopython(name):
    path = example_structures() / name
    with gzip.open(path, "rt") as text:
        chain = next(iter((MMCIFParser if "cif" in name else PDBParser)(QUIET=True).get_structure("x", text)[0]))
    chain.atom_to_internal_coordinates()
    names = ["phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4"]
    expected = [[residue.internal_coord.get_angle(name) for name in names] for residue in chain if "CA" in residue]
    expected = pd.DataFrame(expected, columns=names, dtype=float)
    table = read_dihedrals(path, chains=chain.id, chi=True)
    for letters, name, start in [("FY", "chi2", 0), ("D", "chi2", -90), ("E", "chi3", -90)]:
        expected.loc[table["aa"].isin(list(letters)), name] = (expected[name] - start) % 180 + start
    assert_angles(table[names], expected, 0.01)
    assert table["b_factor"].tolist() == [residue["CA"].bfactor for residue in chain if "CA" in residue]


def test_the_reference_structures(real_data):
    references = sorted((real_data / "structures" / "expected").glob("*.csv"))
    assert references
    for reference in references:
        path, expected = reference.parent.parent / reference.stem, pd.read_csv(reference, dtype={"icode": str})
        if expected.empty:
            with pytest.warns(Notice, match="C-alpha"):
                assert read_dihedrals(path).empty
            continue
        table = read_dihedrals(path, models="all")
        if path.name.startswith("1pfe"):  # Biopython breaks this chain wherever it has two residue types
            assert table.segment.nunique() < expected.segment.nunique()
            continue
        keys = ["model", "chain", "resnum", "icode"]
        assert table[keys].to_numpy().tolist() == expected[keys].fillna("").to_numpy().tolist()
        assert table.segment.nunique() == expected.groupby(["model", "chain", "segment"]).ngroups
        if path.name.startswith("1AS5"):  # the chain ends in an amide, whose psi Biopython leaves out
            last = expected.psi.isna()
            assert table.psi[last].notna().all()
            table.loc[last, "psi"] = np.nan
        single = np.convolve(expected.backbone_altloc, [1, 1, 1], "same") == 0
        assert_angles(table.loc[single, ["phi", "psi"]], expected.loc[single, ["phi", "psi"]], 0.01)


def test_the_bundled_table_holds_the_angles_of_the_bundled_structures():
    proteins = example_proteins()
    assert list(proteins) == ["chain", "segment", "resnum", "aa", "phi", "psi"]
    assert proteins.chain.nunique() == 30 and proteins.segment.is_monotonic_increasing
    assert proteins.groupby("segment").chain.nunique().max() == 1
    direct = read_dihedrals(example_structures() / "4cup.cif.gz")
    assert_angles(proteins.loc[proteins.chain == "4cupA", ["phi", "psi"]], direct[["phi", "psi"]], 0.0501)
