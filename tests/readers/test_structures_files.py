import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import gemmi
import numpy as np
import pandas as pd
import pytest

from mmlseq.base import limits
from mmlseq.base.errors import InputError, Notice
from mmlseq.readers.bundled import example_structures
from mmlseq.readers.structures import is_structure, iter_dihedrals, read_dihedrals, write_b_factors
from tests.structure_builder import HELIX, STRAND, peptide, write_structure

DIMER = peptide([HELIX] * 3) + peptide([STRAND] * 4, chain="B")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A loopback archive that holds 1abc and pdb_1000axyz, and an error page in place of 2bad."""
    folder = tmp_path_factory.mktemp("archive")
    write_structure(folder / "1abc.cif.gz", DIMER)
    write_structure(folder / "pdb_1000axyz.cif.gz", DIMER)
    (folder / "2bad.cif.gz").write_bytes(gzip.compress(b"<html>Try later</html>"))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            archive.requests.append(self.path)
            super().do_GET()

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as archive:
        threading.Thread(target=archive.serve_forever, args=(0.01,), daemon=True).start()
        yield archive
        archive.shutdown()


@pytest.fixture(autouse=True)
def offline(server, tmp_path, monkeypatch):
    server.requests = []
    monkeypatch.setenv("MMLSEQ_PDB_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    for name in ["1abc.pdb", "2xyz.cif.gz", "deep/pdb3def.ent.gz", ".backup/1abc.pdb"]:
        write_structure(tmp_path / "set [1]" / name, DIMER)
    (tmp_path / "set [1]" / "notes.txt").write_text("not a structure")
    return tmp_path / "set [1]"


def test_folders_patterns_and_repeats(folder):
    table = read_dihedrals(folder)
    assert table.file.nunique() == 3
    assert table.segment.unique().tolist() == [1, 2, 3, 4, 5, 6]
    assert read_dihedrals("set*/*.*").file.nunique() == 2
    assert read_dihedrals("**/*.gz").file.nunique() == 2
    pd.testing.assert_frame_equal(read_dihedrals([folder, "set [1]/1abc.pdb"]), table)


def test_streaming_gives_the_same_rows(folder):
    parts = list(iter_dihedrals(folder, chi=True))
    assert len(parts) == 3
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), read_dihedrals(folder, chi=True))


def test_is_structure(folder, server):
    assert all(map(is_structure, [folder, "set*/*.gz", "absent.CIF.GZ", "x.pdb1", "1abc", "1abcA"]))
    assert not any(map(is_structure, [folder / "notes.txt", "set*/*.txt", "1abc.csv", "angles.csv.gz", "-", ""]))
    assert not server.requests


def test_bad_files_are_named_and_counted(folder):
    (folder / "empty.pdb").touch()
    (folder / "cut.cif.gz").write_bytes((folder / "2xyz.cif.gz").read_bytes()[:200])
    (folder / "binary.pdb").write_bytes(np.random.default_rng(0).bytes(2000))
    (folder / "broken.cif").write_text("data_x\nloop_\n_atom_site.id\n_atom_site.Cartn_x\n1 'open\n")
    with pytest.warns(Notice) as notices:
        table = read_dihedrals([folder, "absent.pdb"])
    assert table.file.nunique() == 3 and len(table.attrs["skipped"]) == 5
    for name, notice in zip(["binary", "broken", "cut", "empty", "absent", "5 of 8"], notices, strict=True):
        assert name in str(notice.message) and "\n" not in str(notice.message)


@pytest.mark.parametrize(
    ("paths", "message"), [("a.pdb", "a.pdb: no such file"), ("*.cif", "matches no"), (".", "holds no"), ([], "given")]
)
def test_nothing_to_read_is_an_error(paths, message):
    with pytest.raises(InputError, match=message):
        read_dihedrals(paths)


def test_a_file_past_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STRUCTURE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_dihedrals(folder / "2xyz.cif.gz")


@pytest.mark.parametrize(
    "text",
    [
        "PDBchain   len  method  resol  rfac  freerfac\n1ABCB  4  XRAY  1.0  0.1  0.2\n3DEFA  3  XRAY  1.5  0.1  0.2\n",
        "\ufeff# two chains\r\n1abc_B, 3def:A\r\n",
        "pdb,chain\n1abc,B\n3def,A\n",
    ],
)
def test_a_chain_list_selects_among_local_files(folder, tmp_path, server, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    table = read_dihedrals(folder, chain_list="list.txt")
    assert "".join(table.chain) == "BBBBAAA" and table.file.iloc[-1].endswith("pdb3def.ent.gz")
    assert not server.requests


def test_mistakes_in_a_chain_list_are_named(folder, tmp_path):
    with pytest.warns(Notice) as notices:
        assert len(read_dihedrals(folder, chain_list=["1abcA", "1abcB", "9zzzA"])) == 7
    assert "9zzz" in str(notices[0].message)
    (tmp_path / "list.txt").write_text("1abcA\nlysozyme\n")
    with pytest.raises(InputError, match="line 2: 'lysozyme'"):
        read_dihedrals(folder, chain_list="list.txt")


def test_an_entry_is_downloaded_once(server):
    assert len(read_dihedrals("1ABC")) == 7
    assert len(read_dihedrals("1abcB")) == 4
    assert len(read_dihedrals(chain_list=["pdb_00001abc_A"])) == 3
    assert server.requests == ["/1abc.cif.gz"]


def test_an_extended_id_is_downloaded_or_found_by_name(server, folder):
    assert len(read_dihedrals("pdb_1000axyz")) == 7
    assert len(read_dihedrals("PDB_1000AXYZ_B")) == 4
    assert server.requests == ["/pdb_1000axyz.cif.gz"]
    write_structure(folder / "pdb_00019xyz.cif", DIMER)
    assert len(read_dihedrals(folder, chain_list=["pdb_00019xyzA", "pdb_00002xyz_B"])) == 7


@pytest.mark.parametrize("name", ["4abc.bcif.gz", "deep/5abc.MMTF"])
def test_structures_in_other_formats_are_pointed_out(folder, name):
    (folder / name).write_bytes(b"\x83\xa7encoder")
    with pytest.warns(Notice) as notices:
        assert read_dihedrals(folder).file.nunique() == 3
    assert f"{name}: a ." in str(notices[0].message)


def test_failed_downloads_are_not_cached(tmp_path):
    with pytest.warns(Notice):
        table = read_dihedrals(["2bad", "1abc", "4not"], cache="kept")
    assert "404" in table.attrs["skipped"]["4not"] and "no atoms" in table.attrs["skipped"]["2bad"]
    assert [path.name for path in (tmp_path / "kept").iterdir()] == ["1abc.cif.gz"]


def test_the_base_url_can_be_given(server):
    with pytest.raises(InputError, match="404"):
        read_dihedrals("1abc", base_url=f"http://127.0.0.1:{server.server_port}/mirror/")
    assert server.requests == ["/mirror/1abc.cif.gz"]


@pytest.mark.parametrize("output", ["out.pdb", "out.cif.gz"])
@pytest.mark.parametrize("name", ["4cup.cif.gz", "2beg.pdb.gz"])
def test_values_land_on_their_residues(name, output):
    source = example_structures() / name
    read_dihedrals(example_structures()).assign(value=lambda table: table.phi.abs()).to_csv("angles.csv")
    write_b_factors(source, pd.read_csv("angles.csv"), "value", output, missing=-1)
    table = read_dihedrals(source)
    changed = ["file", "b_factor"]
    pd.testing.assert_frame_equal(read_dihedrals(output).drop(columns=changed), table.drop(columns=changed))
    expected = table.set_index(["chain", "resnum"]).phi.abs().dropna().to_dict()
    model = gemmi.read_structure(output)[0]
    assert model.count_atom_sites() == gemmi.read_structure(str(source))[0].count_atom_sites()
    sites = [(site.atom.b_iso, expected.get((site.chain.name, site.residue.seqid.num), -1)) for site in model.all()]
    np.testing.assert_allclose(*np.transpose(sites), atol=0.006)


def test_an_accent_in_the_header_does_not_stop_a_copy():
    source = write_structure("x.pdb", DIMER)
    source.write_bytes("TITLE     AT 2 Å\n".encode("latin-1") + source.read_bytes())
    write_b_factors(source, read_dihedrals(source), "segment", "out.pdb")
    assert len(read_dihedrals("out.pdb")) == 7


@pytest.mark.parametrize("name", ["1abc.pdb", "1abc.cif"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_structure_and_a_chain_list_may_be_saved_as_wide_text(name, encoding):
    source = write_structure(name, DIMER)
    expected, text = read_dihedrals(source, chain_list=["1abcB"]), source.read_text().replace("\n", "\r\n")
    source.write_bytes(f"\ufeff{text}".encode(encoding))
    source.with_name("list.txt").write_bytes("\ufeff1abcB\r\n".encode(encoding))
    pd.testing.assert_frame_equal(read_dihedrals(source, chain_list="list.txt"), expected)
    source.write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_dihedrals(source)


def test_insertion_codes_get_their_own_values():
    source = write_structure("x.pdb", peptide([HELIX] * 3, numbers=[3, (3, "A"), 4]))
    write_b_factors(source, read_dihedrals(source).assign(value=[1, 2, 3]), "value", "out.pdb")
    assert [residue[0].b_iso for residue in gemmi.read_structure("out.pdb")[0]["A"]] == [1, 2, 3]


@pytest.mark.parametrize(
    ("columns", "output", "message"),
    [
        ({"value": 1}, "x.pdb", "destroy"),
        ({"value": 1}, "out.txt", "must end in"),
        ({"value": 1e4}, "out.pdb", "write a .cif"),
        ({"value": "helix"}, "out.pdb", "row 0, column 'value'"),
        ({"value": 1, "chain": "Z"}, "out.pdb", "no row"),
        ({"value": range(7), "chain": "A"}, "out.pdb", "two values"),
        ({}, "out.pdb", "no column 'value'"),
    ],
)
def test_a_refused_copy_writes_nothing(tmp_path, columns, output, message):
    source = write_structure("x.pdb", DIMER)
    before = source.read_bytes()
    with pytest.raises(InputError, match=message):
        write_b_factors(source, read_dihedrals(source).assign(**columns), "value", output)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
