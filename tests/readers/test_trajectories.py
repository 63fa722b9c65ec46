import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mmlseq
from mmlseq import InputError, Notice, read_trajectory
from mmlseq.readers.trajectories import files, iter_trajectory, write_frames
from tests.structure_builder import HELIX, STRAND, Atom, pdb_text, peptide, write_structure
from tests.trajectory_builder import NAMES, SIDE_CHAIN, simulation

mdtraj = pytest.importorskip("mdtraj")
SKEWED_BOX = np.array([[2.6, 0, 0], [0.8, 2.5, 0], [-0.8, 1.2, 2.2]])


def assert_same_angles(actual, expected, period=360, tolerance=0.01):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose((np.asarray(actual) - expected + period / 2) % period, period / 2, atol=tolerance)


@pytest.fixture
def run(tmp_path):
    """A topology file, mdtraj's trajectory of it, and the angles from which that was built."""
    angles = np.random.default_rng(0).uniform(-180, 180, (12, 4, 2))
    topology = simulation(tmp_path / "run.pdb", angles)
    return topology, mdtraj.load(topology), angles


def wrapped_into_box(trajectory):
    fractions = trajectory.xyz @ np.linalg.inv(SKEWED_BOX) % 1
    wrapped = mdtraj.Trajectory(fractions @ SKEWED_BOX, trajectory.topology)
    wrapped.unitcell_vectors = np.tile(SKEWED_BOX, (len(trajectory), 1, 1))
    return wrapped


@pytest.mark.parametrize("suffix", [".xtc", ".dcd", ".trr", ".nc", ".pdb"])
def test_each_format_gives_the_angles_that_were_built(run, tmp_path, suffix):
    topology, trajectory, angles = run
    trajectory.save(path := str(tmp_path / f"copy{suffix}"))
    table = read_trajectory(path, topology)
    assert list(table)[:8] == ["trajectory", "frame", "phi_2", "phi_3", "phi_4", "psi_1", "psi_2", "psi_3"]
    assert_same_angles(table.filter(like="phi"), angles[:, 1:, 0], tolerance=2 if suffix == ".xtc" else 0.2)
    assert_same_angles(table.filter(like="psi"), angles[:, :-1, 1], tolerance=2 if suffix == ".xtc" else 0.2)


def test_a_molecule_that_is_wrapped_into_a_box_is_made_whole(run, tmp_path):
    topology, trajectory, _ = run
    wrapped_into_box(trajectory).save(path := str(tmp_path / "wrapped.trr"))
    assert_same_angles(read_trajectory(path, topology), read_trajectory(topology).to_numpy())


def test_solvent_and_a_gro_topology_change_nothing(run, tmp_path):
    topology, trajectory, _ = run
    solvent = mdtraj.Topology()
    solvent.add_atom("O", mdtraj.element.oxygen, solvent.add_residue("HOH", solvent.add_chain(), 5))
    wet = wrapped_into_box(trajectory.stack(mdtraj.Trajectory(np.ones((12, 1, 3)), solvent)))
    wet.save(path := str(tmp_path / "wet.dcd"))
    wet.save(text := str(tmp_path / "wet.gro"))
    table = read_trajectory(path, text)
    assert_same_angles(table, read_trajectory(topology)[table.columns].to_numpy())
    write_frames({tmp_path / "binary.pdb": (path, 3), tmp_path / "text.pdb": (text, 3)}, text)
    for name in ("binary.pdb", "text.pdb"):
        assert mdtraj.rmsd(mdtraj.load(tmp_path / name), trajectory[3])[0] < 2e-3


@pytest.mark.parametrize("name", ["models.pdb", "models.cif.gz"])
def test_models_may_differ_in_their_waters(tmp_path, name):
    water = Atom("O", "HOH", 9, np.zeros(3))
    path = write_structure(tmp_path / name, [*peptide([HELIX] * 3), water], peptide([STRAND] * 3))
    assert_allclose(read_trajectory(path)[["phi_2", "psi_2"]], [HELIX, STRAND], atol=0.2)
    write_frames({tmp_path / "second.pdb": (str(path), 1)})
    assert_allclose(read_trajectory(tmp_path / "second.pdb")[["phi_2", "psi_2"]], [STRAND], atol=0.2)


def test_each_model_has_a_box_of_its_own(tmp_path):
    texts = []
    for side in (9.0, 10.0):
        atoms = [replace(atom, position=atom.position % side) for atom in peptide([STRAND] * 6)]
        texts.append(f"CRYST1{f'{side:9.3f}' * 3}{'  90.00' * 3} P 1\n{pdb_text(atoms)}")
    (tmp_path / "boxes.pdb").write_text("".join(texts))
    assert_allclose(read_trajectory(tmp_path / "boxes.pdb").filter(like="phi"), np.full((2, 5), STRAND[0]), atol=0.2)


def test_a_molecule_that_is_torn_without_a_box_has_missing_angles(run, tmp_path):
    topology, trajectory, _ = run
    trajectory.xyz[5, trajectory.topology.select("resid 3")] += 3
    trajectory.save(path := str(tmp_path / "torn.dcd"))
    with pytest.warns(Notice, match="2 angles are missing"):
        table = read_trajectory(path, topology)
    assert table.columns[table.isna().any()].tolist() == ["phi_4", "psi_3"]


def test_pieces_strides_and_several_files(run, tmp_path, monkeypatch):
    topology, trajectory, _ = run
    trajectory.time = np.arange(12) * 2.5
    for name in "ab":
        trajectory.save(str(tmp_path / f"{name}.trr"))
    whole = read_trajectory([tmp_path / "*.trr", tmp_path / "a.trr"], topology)
    assert whole["trajectory"].tolist() == [0] * 12 + [1] * 12
    monkeypatch.setattr(files, "_ATOMS_IN_PIECE", 2 * trajectory.n_atoms)
    assert len(list(iter_trajectory(tmp_path / "a.trr", topology))) == 6
    sparse = read_trajectory(tmp_path / "*.trr", topology, stride=5)
    pd.testing.assert_frame_equal(sparse, whole[whole["frame"] % 5 == 0].reset_index(drop=True))
    assert (whole.attrs["time_step"], sparse.attrs["time_step"]) == (2.5, 12.5)
    assert read_trajectory(topology).attrs["time_step"] is None
    trajectory[[0, 1, 5]].save(str(tmp_path / "uneven.xtc"))
    with pytest.warns(Notice, match="from 2.5 to 10 ps"):
        assert read_trajectory(tmp_path / "uneven.xtc", topology).attrs["time_step"] is None


def test_a_flipped_symmetric_side_chain_is_the_same_rotamer(tmp_path):
    def model(last):
        return peptide([HELIX] * 4, names=NAMES, side_chain=[("CG", -60), ("CD1", last)])

    path = write_structure(tmp_path / "flip.pdb", model(100), model(-80))
    frames = read_trajectory(path)
    assert_allclose(frames[["chi2_1", "chi2_2"]], [[100, 100], [100, -80]], atol=0.2)  # Phe and Leu
    residues = mmlseq.read_dihedrals(path, models="all", chi=True)
    assert_allclose(residues.loc[residues["aa"].isin(["F", "L"]), "chi2"], [100, 100, 100, -80], atol=0.2)


def test_chains_that_share_numbers_are_told_apart(tmp_path):
    first, second = (peptide([angles] * 3, chain=name) for angles, name in [(HELIX, "A"), (STRAND, "B")])
    path = write_structure(tmp_path / "two.pdb", [*first, *second, Atom("O", "HOH", 9, np.zeros(3), chain="A")])
    assert read_trajectory(path).filter(like="phi").round().iloc[0].to_dict() == {
        "phi_A_2": -60, "phi_A_3": -60, "phi_B_2": -120, "phi_B_3": -120
    }  # fmt: skip
    assert list(read_trajectory(path, chains="B").filter(like="phi")) == ["phi_B_2", "phi_B_3"]
    with pytest.raises(InputError, match="no chain C"):
        read_trajectory(path, chains="C")


def test_a_cyclic_peptide_has_every_angle(tmp_path):
    turn = np.exp(2j * np.pi * np.arange(12) / 12) * 2.6
    atoms = [atom for atom in peptide([HELIX] * 4) if atom.name in ("N", "CA", "C")]
    for atom, point, height in zip(atoms, turn, [0.2, -0.2] * 6, strict=True):
        atom.position[:] = point.real, point.imag, height
    table = read_trajectory(write_structure(tmp_path / "ring.pdb", atoms))
    assert table.shape == (1, 10)
    assert_allclose(table[["phi_1", "psi_4"]], table[["phi_3", "psi_2"]], atol=0.2)


def test_frames_are_written_whole(run, tmp_path):
    topology, trajectory, _ = run
    wrapped_into_box(trajectory).save(path := str(tmp_path / "wrapped.trr"))
    write_frames({tmp_path / "first.pdb": (path, 0), tmp_path / "late.pdb": (path, 7)}, topology)
    assert mdtraj.rmsd(mdtraj.load(tmp_path / "late.pdb"), trajectory[7])[0] < 1e-3


def test_mistakes_name_the_file_and_the_remedy(run, tmp_path):
    topology, trajectory, _ = run
    trajectory.save(path := str(tmp_path / "run.xtc"))
    other = write_structure(tmp_path / "other.pdb", peptide([HELIX] * 3, side_chain=SIDE_CHAIN))
    (cut := tmp_path / "cut.xtc").write_bytes(Path(path).read_bytes()[:-40])
    (empty := tmp_path / "empty.dcd").write_bytes(b"")
    for arguments, words in [
        ([path], "run.xtc: .*give its topology"),
        ([path, other], "run.xtc: .*21 atoms"),
        ([path, tmp_path / "absent.gro"], "absent.gro: no such file"),
        ([cut, topology], "cut.xtc: "),
        ([empty, topology], "empty.dcd: "),
        ([[topology, other]], "other.pdb: it has 21 atoms"),
    ]:
        with pytest.raises(InputError, match=words):
            read_trajectory(*arguments)
    with pytest.raises(InputError, match="this is a trajectory"):
        mmlseq.read_table(path)


def test_reading_prints_nothing(run, tmp_path):
    run[1].save(path := str(tmp_path / "run.dcd"))
    code = f"import mmlseq; mmlseq.read_trajectory({path!r}, {str(run[0])!r})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""


@pytest.mark.skipif("MMLSEQ_DATA" not in os.environ, reason="needs MMLSEQ_DATA")
@pytest.mark.parametrize(("name", "n_angles"), [("ala2.dcd", 2), ("pentapeptide.xtc", 16)])
def test_real_simulations_agree_with_mdtraj(name, n_angles):
    path = Path(os.environ["MMLSEQ_DATA"]) / "simulations" / name
    table = read_trajectory(path, path.with_suffix(".pdb"))
    trajectory = mdtraj.load(path, top=path.with_suffix(".pdb"))
    assert len(table.columns) == 2 + n_angles
    for kind in ("phi", "psi", "chi1", "chi2"):
        expected = getattr(mdtraj, f"compute_{kind}")(trajectory)[1]
        assert_same_angles(table.filter(like=kind), np.degrees(expected), tolerance=0.001)
