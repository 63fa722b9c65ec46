"""The command for molecular simulations."""

from pathlib import Path
from typing import Annotated

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.destinations import check_output, suffix_of
from mmlseq.cli.molecules import Chains, Stride, Topology
from mmlseq.cli.options import Json, Progress, Seed, argument, names, option, output_option, switch
from mmlseq.cli.output import print_json, print_table, printable
from mmlseq.cli.stopping import Keeper


def trajectory(
    files: Annotated[list[str], argument("FILE...", "XTC, DCD or other trajectories, or files of many models.")],
    topology: Topology = None,
    output: Annotated[str, output_option("The page, or a folder for it. The rest goes beside it.")] = "report.html",
    chains: Chains = None,
    chi: Annotated[bool, switch("--chi", "Find the regimes from the side chains too.")] = False,
    stride: Stride = 1,
    time_step: Annotated[
        float | None, option("--time-step", "PS", "Picoseconds between a file's frames, if it does not say.")
    ] = None,
    n_regimes: Annotated[int | None, option("--n-regimes", "N", "By default the shortest message wins.", min=1)] = None,
    visit: Annotated[
        float | None, option("--visit", "ROWS", "What counts as slow, in the frames that are read; by default 50.")
    ] = None,
    seed: Seed = 0,
    time_limit: Annotated[float | None, option("--time-limit", "SECONDS", "For finding the classes.")] = None,
    progress: Progress = None,
    as_json: Json = False,
) -> None:
    """Report on the metastable regimes of a molecular simulation.

    The page has their populations and rates, and the angles that tell them apart. Beside it go a typical frame of each
    as a PDB file, every frame's angles and regime as a table, and the regimes as a file that `mmlseq.load` reads.
    """
    from mmlseq.proteins import Simulation, angle_attributes
    from mmlseq.report.simulation import regime_table

    page = _page(output)
    saved = page.with_name(f"{page.stem}_regimes.json")
    table = page.with_name(f"{page.stem}_frames.csv")
    for path in (page, saved, table):
        check_output(str(path), [*files, topology])
    if time_step is not None and not 0 < time_step < float("inf"):
        raise InputError(f"--time-step takes a positive number of picoseconds, not {time_step}")
    frames = mmlseq.read_trajectory(files, topology, chains=names(chains) or None, stride=stride)
    settings = {"n_regimes": n_regimes, "seed": seed, "time_limit": time_limit, "progress": progress}
    settings |= {} if visit is None else {"visit": visit}
    with Keeper() as keeper:
        regimes = keeper.fit(mmlseq.fit_regimes, frames, angle_attributes(frames, chi), "trajectory", **settings)
        keeper.save(regimes.save, str(saved))
        simulation = Simulation(regimes, frames, time_step and time_step * stride)
        mmlseq.write_table(frames.round(3).assign(regime=simulation.path), table)
        structures = mmlseq.write_simulation_report(simulation, page)
        if as_json:
            summary = {"output": page, "structures": structures, "n_regimes": regimes.n_regimes}
            tables = {"regimes": simulation.populations().reset_index(), "rates": simulation.rates().reset_index()}
            print_json(summary | {"time_unit": simulation.unit} | tables)
        else:
            print_table(regime_table(simulation))
            print(printable(f"Wrote {page}, with a typical frame of each regime beside it."))


def _page(output: str) -> Path:
    if suffix_of(output) in (".html", ".htm"):
        return Path(output)
    if output == "-" or (suffix_of(output) and not Path(output).is_dir() and not output.endswith("/")):
        raise InputError(f"{output}: the report is a page and some files; give a name such as report.html, or a folder")
    return Path(output) / "report.html"


COMMANDS = [trajectory]
