"""What the experiment scripts share: their options, their look, and where results go."""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from mmlseq.base.files import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
FIGURES = Path(__file__).parent.parent / "paper_figures"

warnings.filterwarnings("ignore", "the count is not certain")  # studies of hard cases would say so hundreds of times
mpl.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "figure.constrained_layout.use": True,
        "font.size": 9,
        "legend.frameon": False,
        "pdf.fonttype": 42,
    }
)


def option_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small run that checks the script")
    parser.add_argument("-o", "--output", type=Path, help="folder for the results")
    return parser


def output_folder(options: argparse.Namespace) -> Path:
    """A quick run never overwrites the published figures."""
    return options.output or (Path(tempfile.gettempdir()) / "mmlseq-quick" if options.quick else FIGURES)


def real_data(name: str) -> Path | None:
    """A file under ``MMLSEQ_DATA``, if that is set."""
    folder = os.environ.get("MMLSEQ_DATA")
    return Path(folder) / name if folder else None


def publish(
    options: argparse.Namespace, name: str, numbers: pd.DataFrame, figure: Figure | None = None, question: str = ""
) -> None:
    """Write the numbers as CSV, and the figure beside them as PDF and PNG, under the question that it answers."""
    stem = output_folder(options) / name
    with replacing(stem.with_suffix(".csv")) as scratch:
        numbers.to_csv(scratch, index=False, float_format="%.7g")
    if figure is not None:
        if question:
            figure.suptitle(question, fontweight="bold", fontsize=10)
            figure.set_figheight(figure.get_figheight() + 0.25)
        with replacing(stem.with_suffix(".pdf")) as scratch:
            figure.savefig(scratch, metadata={"CreationDate": None})
        with replacing(stem.with_suffix(".png")) as scratch:
            figure.savefig(scratch, dpi=200)
