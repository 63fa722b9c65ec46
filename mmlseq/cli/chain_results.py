"""What the commands for any model do with a mixture of chains. Import this inside a command: it loads pandas."""

from typing import TYPE_CHECKING

import pandas as pd

import mmlseq
from mmlseq.base.display import counted
from mmlseq.base.limits import MAX_SIMULATED_CELLS, refuse_above
from mmlseq.cli.chain_files import read_for_chains
from mmlseq.cli.input_table import located
from mmlseq.cli.internals import mean_lengths
from mmlseq.cli.options import Inputs
from mmlseq.cli.output import DECIMALS, class_counts, print_json, probability_columns, write_rows

if TYPE_CHECKING:
    from mmlseq import ChainMixture


def classify_sequences(
    model: "ChainMixture", inputs: Inputs, output: str | None, with_memberships: bool, as_json: bool
) -> None:
    sequences = read_for_chains(model, inputs)
    with located(inputs.files):
        memberships = model.memberships(sequences, sequence=inputs.sequence)
    results = pd.DataFrame(index=memberships.index)
    results["class"] = memberships.to_numpy().argmax(axis=1)
    results["probability"] = memberships.max(axis=1).round(DECIMALS)
    if with_memberships:
        results = pd.concat([results, probability_columns(memberships)], axis=1)
    counts = class_counts(model.classes, results["class"])
    write_rows(results.reset_index(allow_duplicates=True), output, as_json, **counts)


def score_sequences(model: "ChainMixture", inputs: Inputs, output: str | None, as_json: bool) -> None:
    """The table has the most unusual sequences first."""
    sequences = read_for_chains(model, inputs)
    with located(inputs.files):
        table = model.unusual(sequences, sequence=inputs.sequence)
    nits = table["nits"].sum()
    n_symbols = table["length"].sum() + len(table)
    if output is not None:
        mmlseq.write_table(table.reset_index(allow_duplicates=True), output)
    if as_json:
        sizes = {"n_sequences": len(table), "n_symbols": n_symbols}
        print_json(sizes | {"nits": nits, "nits_per_symbol": nits / n_symbols, "log_likelihood": -nits})
    elif output != "-":
        size = f"{counted(n_symbols, 'symbol')}, ends included, in {counted(len(table), 'sequence')}"
        print(f"{nits:,.1f} nits for {size}: {nits / n_symbols:.4f} a symbol.")


def simulated_sequences(model: "ChainMixture", n_sequences: int, seed: int) -> pd.DataFrame:
    n_rows = n_sequences * round(model.abundances @ mean_lengths(model) + 1)
    refuse_above(MAX_SIMULATED_CELLS, 3 * n_rows, "simulated cells")
    return model.sample(n_sequences, seed)
