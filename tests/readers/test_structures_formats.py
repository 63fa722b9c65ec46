"""Rules of the PDB and mmCIF formats, and the ways in which programs bend them."""

import gzip
import re
from dataclasses import replace

import gemmi
import pytest

from mmlseq.base.errors import InputError, Notice
from mmlseq.readers.structures import read_dihedrals, write_b_factors
from tests.cli_runner import run
from tests.structure_builder import HELIX, STRAND, mmcif_text, pdb_text, peptide, write_structure

pytestmark = pytest.mark.filterwarnings("error::mmlseq.base.errors.Notice")
TRIPEPTIDE = peptide([HELIX] * 3)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(tmp_path):
    def read(text, name="x.pdb", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_dihedrals(name, **options).drop(columns=["file", "b_factor"])

    return read


def records(atoms):
    return "".join(pdb_text(atoms).splitlines(keepends=True)[1:-2])


def overwritten(text, column, by_resnum):
    lines = [(line, by_resnum[int(line[22:26]) - 1]) for line in text.splitlines(keepends=True)]
    return "".join(line[: column - 1] + field + line[column - 1 + len(field) :] for line, field in lines)


@pytest.mark.parametrize("frame", [pdb_text, lambda atoms: records(atoms) + "END\n", lambda a: records(a) + "ENDMDL\n"])
def test_frames_are_models_however_they_are_parted(read, frame):
    frames = TRIPEPTIDE, peptide([STRAND] * 3), TRIPEPTIDE
    assert read("".join(map(frame, frames)), models="all").equals(read(pdb_text(*frames), models="all"))


def test_joined_files_of_different_chains_are_one_model(read):
    other = peptide([STRAND] * 4, chain="B")
    assert read(pdb_text(TRIPEPTIDE) + pdb_text(other)).equals(read(pdb_text(TRIPEPTIDE + other)))


@pytest.mark.parametrize("chain", ["A", ""])
def test_names_of_four_letters_do_not_break_a_chain(read, chain):
    names = ["NMET", "HISE", "ALA ", "LYSH", "CYSH", "ASPP", "CHIE"]
    table = read(overwritten(records(peptide([HELIX] * 7, chain=chain)), 18, names))
    assert ("".join(table.aa), set(table.chain), set(table.segment)) == ("MHAKCDH", {chain}, {1})
    write_b_factors("x.pdb", table, "resnum", "out.pdb")
    assert read_dihedrals("out.pdb").drop(columns=["file", "b_factor"]).equals(table)
    assert "".join(read(mmcif_text(peptide([HELIX] * 7, names=names)), "x.cif").aa) == "MHAKCDH"


def test_a_chain_may_have_two_letters(read):
    text = records(peptide([HELIX] * 3, names=["HIS", "ALA", "HIS"]))
    assert read(text + overwritten(text, 21, ["EA"] * 3)).chain.tolist() == ["A"] * 3 + ["EA"] * 3


@pytest.mark.parametrize(
    "respaced",
    [lambda line: " ".join(line.split()), lambda line: f"{line[:16]} {line[16:38]} {line[38:46]} {line[46:]}"],
    ids=["single spaces", "pdb2pqr --whitespace"],
)
def test_fields_out_of_their_columns_are_refused(read, respaced):
    lines = [line[:54] + " -0.4157 1.8240" for line in records(TRIPEPTIDE).splitlines()]
    assert read("\n".join(lines), "x.pqr").equals(read(records(TRIPEPTIDE)))
    with pytest.raises(InputError, match="line 2 has no coordinates in columns 31 to 54"):
        read("\n".join(["REMARK", *map(respaced, lines)]), "x.pqr")


@pytest.mark.parametrize("output", ["out.pdb", "out.cif"])
@pytest.mark.parametrize(("chain", "segment_ids", "between"), [("", ["PROA", "PROB"], ""), ("P", ["", ""], "TER\n")])
def test_chains_of_one_name_are_coloured_apart(read, chain, segment_ids, between, output):
    halves = [peptide([HELIX] * 3, chain=chain, segment_id=segment_id) for segment_id in segment_ids]
    table = read(between.join(map(records, halves))).assign(value=[1, 2, 3, None, 5, 6])
    write_b_factors("x.pdb", table[::-1], "value", output, missing=-1)
    sites = gemmi.read_structure(output)[0].all()
    found = [(site.residue.seqid.num, site.atom.b_iso) for site in sites if site.atom.name == "CA"]
    assert sorted(found) == [(1, -1), (1, 1), (2, 2), (2, 5), (3, 3), (3, 6)]
    with pytest.warns(Notice, match="3 rows of the table each colour several"):
        write_b_factors("x.pdb", table[:3], "value", output)


def test_classify_colours_chains_that_only_segment_ids_tell_apart(read):
    read(records(peptide([HELIX] * 6, chain="", segment_id="A") + peptide([STRAND] * 6, chain="", segment_id="B")))
    classes = run("classify", "protein", "x.pdb").table["class"]
    run("classify", "protein", "x.pdb", "-o", "out.pdb")
    assert [residue[0].b_iso for residue in gemmi.read_structure("out.pdb")[0][0]] == list(classes)
    assert classes[2] != classes[8]


def test_hybrid_36_numbers(read):
    numbers = ["9999", "A000", "A001"]
    assert read(overwritten(records(TRIPEPTIDE), 23, numbers)).resnum.tolist() == [9999, 10000, 10001]


def test_line_ends_and_compression_do_not_matter(read):
    text = records(TRIPEPTIDE)
    for contents, name in [
        (text.replace("\n", "\r"), "x.pdb"),
        ("\n".join(line[:54] for line in text.splitlines()), "x.pdb"),
        (text, "unpacked.pdb.gz"),
        (gzip.compress(text.encode()), "packed.pdb"),
        (gzip.compress(text.encode()), "X.PDB.GZ"),
    ]:
        assert read(contents, name).equals(read(text))


def test_the_authors_names_are_preferred_to_the_labels(read):
    table = read(re.sub(r" (\d) A 1\n", r" 1\1 Z 1\n", mmcif_text(TRIPEPTIDE)), "x.cif")
    assert (set(table.chain), table.resnum.tolist()) == ({"Z"}, [11, 12, 13])


def test_the_atoms_may_be_in_any_one_block(read):
    text = mmcif_text(TRIPEPTIDE)
    assert read("data_comp_list\n_chem_comp.id LIG\n" + text, "x.cif").equals(read(text, "x.cif"))
    with pytest.raises(InputError, match="2 data blocks"):
        read(text + text.replace("data_built", "data_second"), "x.cif")
    with pytest.raises(InputError, match="no column _atom_site.type_symbol"):
        read(text.replace("type_symbol", "other"), "x.cif")


def test_an_nmr_entry_has_no_plddt(read):
    read("EXPDTA    THEORETICAL MODEL\n" + records(TRIPEPTIDE), min_plddt=10)
    with pytest.warns(Notice, match="experimental"):
        read("EXPDTA    SOLUTION NMR\n" + records(TRIPEPTIDE), min_plddt=10)


def test_a_ligand_does_not_take_the_value_of_the_residue_with_its_number(read):
    calcium = replace(TRIPEPTIDE[1], resname="CA", resnum=2, position=TRIPEPTIDE[1].position + 30)
    write_b_factors("x.pdb", read(records(TRIPEPTIDE) + "TER\n" + records([calcium])), "resnum", "out.cif", missing=-1)
    assert [residue[0].b_iso for residue in gemmi.read_structure("out.cif")[0]["A"]] == [1, 2, 3, -1]


def test_a_chain_named_by_a_digit_may_have_become_a_float(read):
    table = read(records(peptide([HELIX] * 3, chain="1"))).astype({"chain": float})
    write_b_factors("x.pdb", table, "resnum", "out.pdb")
    assert [residue[0].b_iso for residue in gemmi.read_structure("out.pdb")[0]["1"]] == [1, 2, 3]


@pytest.mark.parametrize(
    "atoms",
    [
        [replace(atom, position=atom.position - 1500) for atom in TRIPEPTIDE],
        [replace(atom, position=atom.position + 10_000) for atom in TRIPEPTIDE],
        peptide([HELIX] * 3, numbers=[-1000, -999, -998]),
        peptide([HELIX] * 3, numbers=[1, 2, 1_223_056]),
        peptide([HELIX] * 3, chain="ABC"),
        peptide([HELIX] * 3, names=["ALA", "A1QQQ", "ALA"]),
    ],
)
def test_what_pdb_format_cannot_hold_is_refused(atoms):
    table = read_dihedrals(write_structure("x.cif", atoms))
    with pytest.raises(InputError, match="too long for PDB format"):
        write_b_factors("x.cif", table, "segment", "out.pdb")
    write_b_factors("x.cif", table, "segment", "out.cif")
    assert read_dihedrals("out.cif").drop(columns=["file", "b_factor"]).equals(table.drop(columns=["file", "b_factor"]))
