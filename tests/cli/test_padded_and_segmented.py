"""Wide tables that R has padded, and structures whose chains have no letters."""

from dataclasses import replace
from pathlib import Path

import gemmi
import pandas as pd
import pytest

import mmlseq
from tests.cli_runner import run
from tests.structure_builder import HELIX, STRAND, pdb_text, peptide

WALKS = [["a", "b", "c", "a"], ["b", "a"], ["c"], ["a", "c", "b"]] * 5


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_wide(walks, quote):
    """As R's write.csv does, with row names and a bare NA after each sequence's end."""
    rows = [[f"{quote}{cell}{quote}" for cell in [number, *walk]] for number, walk in enumerate(walks, 1)]
    lines = [",".join(row + ["NA"] * (6 - len(row))) for row in rows]
    header = ",".join(f"{quote}{name}{quote}" for name in ["", "t1", "t2", "t3", "t4", "t5"])
    Path("wide.csv").write_text("\n".join([header, *lines, ""]))


@pytest.mark.parametrize("quote", ['"', ""])
def test_na_that_pads_a_wide_table_is_no_symbol(quote):
    write_wide(WALKS, quote)
    summary = run("chains", "wide.csv", "--wide", "-o", "m.json", "--json").json
    assert summary["symbols"] == ["a", "b", "c", "<end>"]
    expected = mmlseq.fit_chains(WALKS).message_length
    assert summary["message_length"]["total"] == pytest.approx(expected.total)
    assert run("score", "m.json", "wide.csv", "--json").json["nits"] == pytest.approx(expected.data)


def test_a_quoted_na_is_a_symbol_even_at_the_end():
    walks = [["EU", "SA", "NA"], ["SA", "NA", "NA"], ["EU"]] * 5
    write_wide(walks, '"')
    summary = run("chains", "wide.csv", "--wide", "--json").json
    assert summary["symbols"] == ["EU", "NA", "SA", "<end>"]
    assert summary["message_length"]["total"] == pytest.approx(mmlseq.fit_chains(walks).message_length.total)


@pytest.mark.parametrize(("command", "column", "letter"), [("classify", "class", " "), ("score", "nits", "P")])
def test_chains_told_apart_by_segment_id_are_coloured(command, column, letter):
    lines = []
    for segment, angles, shift in [("PROA", HELIX, 0), ("PROB", STRAND, 50)]:
        atoms = [replace(atom, position=atom.position + shift) for atom in peptide([angles] * 6, chain=letter)]
        lines += [line[:72] + segment + line[76:] for line in pdb_text(atoms).splitlines() if line.startswith("ATOM")]
    Path("two.pdb").write_text("\n".join([*lines, "END", ""]))
    run(command, "protein", "two.pdb", "-o", "coloured.pdb")
    run(command, "protein", "two.pdb", "-o", "table.csv")
    residues = [residue for chain in gemmi.read_structure("coloured.pdb")[0] for residue in chain]
    expected = pd.read_csv("table.csv")[column].tolist()
    assert expected[:6] != expected[6:]
    assert [residue["CA"][0].b_iso for residue in residues] == pytest.approx(expected, abs=0.006)
