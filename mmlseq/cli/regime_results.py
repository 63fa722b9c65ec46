"""What the commands print and write for saved regimes."""

from typing import TYPE_CHECKING

from mmlseq.cli.options import Inputs
from mmlseq.cli.output import DECIMALS, print_json, print_table, probability_columns, write_rows

if TYPE_CHECKING:
    from mmlseq import Regimes


def print_regimes(regimes: "Regimes", as_json: bool) -> None:
    """Each regime's share, visits and traits, and the message's length."""
    from mmlseq.base.display import counted

    message = regimes.message_length
    if as_json:
        summary = {"n_regimes": regimes.n_regimes, "n_classes": regimes.model.n_classes}
        length = {name: getattr(message, name) for name in ("total", "hypothesis", "data", "parts")}
        found = {"regimes": regimes.summary().reset_index(), "transitions": regimes.transitions}
        print_json(summary | found | {"message_length": length})
        return
    print_table(regimes.summary(), index=True)
    sizes = f"{counted(regimes.n_regimes, 'regime')} over {counted(regimes.model.n_classes, 'class')}"
    print(f"\n{sizes}: {message.total:,.1f} nits")


def classify_rows(
    regimes: "Regimes", inputs: Inputs, output: str | None, marginal: bool, memberships: bool, as_json: bool
) -> None:
    """The files' rows, each with its regime and that regime's probability."""
    from mmlseq.cli.reading import read_for

    data = read_for(regimes.model, inputs, keep=True)
    probabilities = data.apply(regimes.memberships)
    chosen = probabilities.idxmax(axis=1) if marginal else data.apply(regimes.decode)
    results = probability_columns(probabilities if memberships else probabilities[[]])
    results.insert(0, "regime", chosen.to_numpy())
    results.insert(1, "probability", probabilities.to_numpy()[range(len(chosen)), chosen].round(DECIMALS))
    counts = chosen.value_counts().reindex(regimes.regimes, fill_value=0)
    write_rows(data.beside(results), output, as_json, n_regimes=regimes.n_regimes, counts=counts)
