"""A molecular simulation on one page, with a typical frame of each regime beside it."""

import math
from pathlib import Path

import pandas as pd

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike, write_text
from mmlseq.plots.kinetics import plot_timescales
from mmlseq.plots.simulations import plot_backbone, plot_telling_angles
from mmlseq.plots.style import class_colours
from mmlseq.plots.timeline import plot_timeline
from mmlseq.proteins.simulations import Simulation
from mmlseq.readers.trajectories import write_frames
from mmlseq.report import markup

_FEW_VISITS = 10
_TIMELINE_ANGLES = 4
_MOST_PROCESSES = 4


def write_simulation_report(simulation: Simulation, path: PathLike) -> list[Path]:
    """Write one HTML page on a simulation's regimes and, beside it, a typical frame of each as a PDB file.

    For the page ``report.html``, those are ``report_regime_0.pdb`` and so on. Returns their paths.
    """
    sources = simulation.frames.attrs
    if "files" not in sources:
        raise InputError("the typical frames are taken from the trajectories, so give the table of read_trajectory")
    typical = simulation.typical_frames()[["trajectory", "frame"]]
    typical["trajectory"] = [sources["files"][number] for number in typical["trajectory"]]
    paths = [Path(path).with_name(f"{Path(path).stem}_regime_{regime}.pdb") for regime in typical.index]
    if inputs := {each.resolve() for each in paths} & {Path(each).resolve() for each in _inputs(sources)}:
        raise InputError(f"{inputs.pop()}: is also an input, which would be lost; give the report another name")
    write_frames(dict(zip(paths, typical.itertuples(index=False), strict=True)), sources["topology"])
    are_several = simulation.regimes.n_regimes > 1
    with markup.drawing():
        sections = {
            "Regimes": _regimes(simulation),
            "Angles": _angles(simulation),
            "Over time": _over_time(simulation),
            "Rates": _rates(simulation) if are_several else "",
            "Timescales": _timescales(simulation),
            "Typical frames": _typical_frames(typical.assign(file=[each.name for each in paths])),
        }
    write_text(path, markup.page(f"Regimes of {_subject(sources['files'])}", sections))
    return paths


def _inputs(sources: dict) -> list[str]:
    return [*sources["files"], *filter(None, [sources["topology"]])]


def _subject(files: list[str]) -> str:
    return Path(files[0]).name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")


def regime_table(simulation: Simulation) -> pd.DataFrame:
    """The regimes as people read them."""
    populations = simulation.populations()
    columns = {
        "population": populations["population"].map("{:.1%}".format),
        "95% interval": [f"{low:.1%} to {high:.1%}" for low, high in populations[["low", "high"]].to_numpy()],
        "free energy (kT)": populations["free energy"].map("{:.1f}".format),
        "visits": populations["visits"],
        f"mean visit ({simulation.unit})": populations["mean visit"].map(_rough),
        "set apart by": simulation.regimes.summary()["set apart by"],
    }
    return pd.DataFrame(columns, populations.index).reset_index()


def _regimes(simulation: Simulation) -> str:
    regimes = simulation.regimes
    rows = regime_table(simulation)
    n_frames = len(simulation.frames)
    found = f"The {counted(n_frames, 'frame')} fall into {counted(regimes.n_regimes, 'regime')}."
    timing = f"They span {_rough(n_frames * simulation.step)} {simulation.unit}."
    if simulation.unit == "rows":
        timing = "No even time step is known, so times are in rows, with a row for each frame that was read."
    meaning = (
        "A regime is a metastable state: a set of shapes among which the molecule moves quickly, and which it seldom "
        f"leaves. These were found from {counted(len(regimes.model.state.layout.columns), 'dihedral angle')}."
    )
    text = markup.paragraph(found, timing, meaning)
    if regimes.n_regimes == 1:
        text += markup.paragraph(
            "Either the molecule has no slow change of shape, or the run was too short for one.",
            "To count quicker changes, such as any under Timescales, lower --visit or give --n-regimes.",
        )
    elif rare := rows.loc[rows["visits"] < _FEW_VISITS, "regime"].tolist():
        which = f"Regime {rare[0]} was" if len(rare) == 1 else f"Regimes {', '.join(map(str, rare))} were"
        warning = f"{which} visited fewer than {_FEW_VISITS} times, so the populations and rates are rough."
        text += markup.paragraph(warning, "Only more simulation can firm them up.", heading="Few visits.")
    return text + markup.table(rows, class_colours(regimes.n_regimes)[rows["regime"]])


def _angles(simulation: Simulation) -> str:
    text = "Each point is a frame, in its regime's colour. The numbers mark the typical frames."
    backbone = plot_backbone(simulation)
    body = "" if backbone is None else markup.paragraph(text) + markup.gallery([markup.figure("Backbone", backbone)])
    if simulation.regimes.n_regimes == 1:
        return body
    text = (
        "These angles best tell the regimes apart. The percentage is how much of the uncertainty about a frame's "
        "regime is removed by knowing that one angle. Each regime's curve has the same area."
    )
    return body + markup.paragraph(text) + markup.gallery([markup.figure("Angles", plot_telling_angles(simulation))])


def _over_time(simulation: Simulation) -> str:
    columns = list(simulation.telling_angles().index[:_TIMELINE_ANGLES])
    frames = simulation.frames.copy(deep=False)
    time = f"time ({simulation.unit})"
    frames[time] = frames.index * simulation.step
    figure = plot_timeline(simulation.regimes, frames, columns, time=time, sequence="trajectory")
    text = "The strip shows each frame's regime. Several trajectories are laid end to end."
    return markup.paragraph(text) + markup.gallery([markup.figure("The frames in order", figure)])


def _rates(simulation: Simulation) -> str:
    rates = simulation.rates()
    per = "row" if simulation.unit == "rows" else simulation.unit
    columns = {
        "passages": rates["passages"],
        f"rate (per {per})": rates["rate"].map(_rough),
        "95% interval": [f"{_rough(low)} to {_rough(high)}" for low, high in rates[["low", "high"]].to_numpy()],
        f"mean first passage ({simulation.unit})": rates["first passage"].map(_rough),
    }
    text = (
        "A rate is the number of direct passages from one regime to another, over the time spent in the first. The "
        "mean first passage is the time to arrive by any route. A brief excursion may not count as a passage."
    )
    return markup.paragraph(text) + markup.table(pd.DataFrame(columns).reset_index())


def _timescales(simulation: Simulation) -> str:
    if simulation.frames.groupby("trajectory").size().max() < 2:
        return ""
    times = simulation.timescales().query(f"process <= {_MOST_PROCESSES}")
    if not times["timescale"].between(0, math.inf, inclusive="neither").any():
        return ""
    ax = plot_timescales(times)
    ax.set(xlabel=f"Lag ({simulation.unit})", ylabel=f"Relaxation time ({simulation.unit})")
    ax.xaxis.set_major_formatter("{x:g}")
    text = (
        "These are the relaxation times of the slowest processes, with 95% intervals. Each point is worked out from "
        "the pairs of frames that are one lag apart. Trust a time that stays level as the lag grows. One in the grey "
        "region is too quick for that lag to show."
    )
    return markup.paragraph(text) + markup.gallery([markup.figure("Implied timescales", ax)])


def _typical_frames(typical: pd.DataFrame) -> str:
    text = (
        "Each file is beside this page, and holds a frame from the middle of its regime's commonest shape. The "
        "molecules are whole, without solvent, and superposed. Frames are numbered from 0."
    )
    return markup.paragraph(text) + markup.table(typical.astype({"frame": str}).reset_index())


def _rough(value: float) -> str:
    """To three significant figures."""
    if pd.isna(value):
        return "unknown"
    return "never" if value == math.inf else f"{float(f'{value:.3g}'):,g}"
