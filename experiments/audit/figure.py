"""Write two-part messages to real files, decode them, and compare each file's length with the claim."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mmlseq
from experiments.audit.message import Audit, audit
from experiments.common import option_parser, output_folder, publish
from experiments.proteins import MONASH, fitted, protein_sets
from mmlseq.base.files import replacing

MIXED: dict[Hashable, mmlseq.Family] = {
    "size": mmlseq.Gaussian(0.01),
    "noise": mmlseq.Gaussian(0.01),
    "heading": mmlseq.VonMises("degrees", 1),
    "calls": mmlseq.Poisson(),
    "colour": mmlseq.Categorical(list("abcde")),
}


def mixed_table(n_rows: int = 600, seed: int = 0) -> pd.DataFrame:
    """Three classes in six sequences. One attribute is irrelevant, and a tenth of the values are missing."""
    parameters: dict[Hashable, dict[str, list]] = {
        "size": {"mean": [0, 3, 6], "sd": [1, 0.7, 1.5]},
        "noise": {"mean": [0, 0, 0], "sd": [1, 1, 1]},
        "heading": {"mean": [-170, 20, 20], "kappa": [6, 2, 2]},
        "calls": {"rate": [1, 4, 12]},
        "colour": {"probabilities": [[0.6, 0.1, 0.1, 0.1, 0.1], [0.2] * 5, [0, 0, 0.1, 0.3, 0.6]]},
    }
    truth = mmlseq.Model.from_parameters(MIXED, parameters, 0.7 * np.eye(3) + 0.1, sequence="run")
    table = truth.sample(lengths=[n_rows // 6] * 6, seed=seed).round({"size": 2, "noise": 2, "heading": 0})
    values = table[list(MIXED)]
    return values.mask(np.random.default_rng(seed).random(values.shape) < 0.1).assign(run=table["run"])


def cases(quick: bool, monash_model: Path | None) -> Iterator[tuple[str, mmlseq.Model, pd.DataFrame]]:
    table = mixed_table()
    yield "Mixed attributes", mmlseq.fit(table, MIXED, sequence="run"), table
    for proteins in protein_sets(quick):
        if proteins.name == MONASH and monash_model:
            yield proteins.name, mmlseq.load(monash_model), proteins.table
        else:
            yield proteins.name, fitted(proteins, order=1), proteins.table


def draw(audits: dict[str, Audit]) -> Figure:
    figure = Figure(figsize=(1.6 + 2.1 * len(audits), 2.9))
    panels = figure.subplots(1, len(audits), sharey=True, squeeze=False)[0]
    for ax, (name, result) in zip(panels, audits.items(), strict=True):
        bars, data = result.groups.drop(["Data", "Range coder"]), result.groups.loc[["Data", "Range coder"]].sum()
        bars.loc["Data beyond the claim"] = data - data["claimed"]
        places = np.arange(len(bars))
        for offset, column, label in (-0.2, "claimed", "Claimed"), (0.2, "file", "In the file"):
            drawn = ax.barh(places + offset, bars[column], 0.4, label=label)
            ax.bar_label(drawn, [f"{nits:,.0f}" for nits in bars[column]], padding=2, fontsize=7)
        ax.axvline(0, color="black", linewidth=0.6)
        ax.set_title(f"{name}\nfile less claim: {result.gap:+,.0f} nits", fontsize=9)
        ax.set(xlabel="Length (nits)", xmargin=0.25)
    panels[0].set_yticks(places, bars.index)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--model", type=Path, help="a model already fitted to monash.csv, to save fitting it again")
    parser.add_argument("--keep", action="store_true", help="keep the coded files, beside the figure")
    options, audits = parser.parse_args(argv), {}
    for name, model, table in cases(options.quick, options.model):
        result = audits[name] = audit(model, table)
        print(f"\n{name}: {model}\n{result.parts.round(1)}")
        print(f"{len(result.contents):,} bytes, all decoded: {result.gap:+.1f} nits of {result.tolerance:.1f} allowed")
        if options.keep:
            with replacing(output_folder(options) / f"{name.split()[0].lower()}.message") as scratch:
                scratch.write_bytes(result.contents)
    numbers = pd.concat({name: result.parts for name, result in audits.items()}, names=["data"]).reset_index()
    publish(options, "audit", numbers, draw(audits), "Is the claimed message length that of a real file?")
    if failed := [f"{name} ({fault})" for name, result in audits.items() for fault in result.faults]:
        raise SystemExit(f"the file's length is not as claimed for: {'; '.join(failed)}")
