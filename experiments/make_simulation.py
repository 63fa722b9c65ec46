"""Make the bundled simulation of alanine dipeptide with OpenMM, which takes a few minutes."""

import argparse

import gemmi
import mdtraj
import numpy as np

import mmlseq

N_FRAMES = 2000
STEPS_IN_FRAME = 500  # of 4 fs
# The dipeptide is cut from a protein: an alanine, whose neighbours' nearest atoms become the caps.
ATOMS = {"ACE": {"CA": "CH3", "C": "C", "O": "O"}, "ALA": {name: name for name in ("N", "CA", "CB", "C", "O")}}
ATOMS["NME"] = {"N": "N", "CA": "C"}


def dipeptide() -> mdtraj.Trajectory:
    chain = gemmi.read_structure(str(mmlseq.example_structures() / "1a7g.cif.gz"))[0][0]
    middle = next(place for place, residue in enumerate(chain) if place and residue.name == "ALA")
    topology = mdtraj.Topology()
    molecule = topology.add_chain("A")
    positions = []
    for number, (name, atoms) in enumerate(ATOMS.items(), 1):
        residue = topology.add_residue(name, molecule, number)
        for old, new in atoms.items():
            topology.add_atom(new, mdtraj.element.get_by_symbol(new[0]), residue)
            positions.append(chain[middle + number - 2][old][0].pos.tolist())
    topology.create_standard_bonds()
    return mdtraj.Trajectory(np.array([positions]) / 10, topology)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    from openmm import LangevinMiddleIntegrator, Platform, app, unit

    start = dipeptide()
    forces = app.ForceField("amber99sbildn.xml", "amber99_obc.xml")
    molecule = app.Modeller(start.topology.to_openmm(), start.openmm_positions(0))
    molecule.addHydrogens(forces)
    system = forces.createSystem(molecule.topology, constraints=app.HBonds, hydrogenMass=3 * unit.amu)
    integrator = LangevinMiddleIntegrator(300 * unit.kelvin, 20 / unit.picosecond, 4 * unit.femtosecond)
    integrator.setRandomNumberSeed(1)
    simulation = app.Simulation(molecule.topology, system, integrator, Platform.getPlatformByName("Reference"))
    simulation.context.setPositions(molecule.positions)
    simulation.minimizeEnergy()
    positions = []
    for _ in range(N_FRAMES):
        simulation.step(STEPS_IN_FRAME)
        positions.append(simulation.context.getState(getPositions=True).getPositions(asNumpy=True) / unit.nanometer)
    frames = mdtraj.Trajectory(np.array(positions), mdtraj.Topology.from_openmm(molecule.topology))
    frames.time = np.arange(N_FRAMES) * STEPS_IN_FRAME * 0.004
    frames = frames.atom_slice(frames.topology.select("not element H")).center_coordinates()
    folder = mmlseq.example_simulation()
    folder.mkdir(exist_ok=True)
    frames[0].save_pdb(str(folder / "alanine.pdb"))
    frames.save_xtc(str(folder / "alanine.xtc"))


if __name__ == "__main__":
    main()
