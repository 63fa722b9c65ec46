"""Loading the model that a command names, and printing a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.internals import fitted_size, mean_lengths
from mmlseq.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from mmlseq import ChainMixture, Model, Regimes

_MOST_LISTED = 20
_MOST_IN_MATRIX = 8


def load_any(name: str) -> "Model | ChainMixture | Regimes":
    """The model in a file or, for the name ``protein``, the bundled alphabet."""
    if name == "protein" and not Path(name).is_file():
        from mmlseq.proteins import alphabet

        return alphabet()
    return mmlseq.load(name)


def load_model(name: str) -> "Model":
    """As `load_any`, for a command that has no use for a mixture of chains."""
    model = load_any(name)
    if isinstance(model, mmlseq.ChainMixture):
        raise InputError(f"{name}: is a mixture of chains, but this command needs a model from `mmlseq fit`")
    if isinstance(model, mmlseq.Regimes):
        raise InputError(f"{name}: holds regimes, but this command needs a model from `mmlseq fit`")
    return model


def load_classes(name: str) -> "Model | ChainMixture":
    """As `load_any`, for a command that has no use for regimes."""
    model = load_any(name)
    return load_model(name) if isinstance(model, mmlseq.Regimes) else model


def describe(model: "Model") -> dict[str, Any]:
    """A model's summary for scripts."""
    from mmlseq.base.display import label

    summary = _properties(model, "n_classes", "order")
    if size := fitted_size(model):
        summary |= size
        summary["stopped"] = model.stopped
        summary["message_length"] = _message_length(model)
    families = {label(name): family for name, family in model.attributes.items()}
    summary["attributes"] = {name: type(family).__name__ for name, family in families.items()}
    summary["wording"] = model.wording
    summary["levels"] = {name: family.alphabet for name, family in families.items() if hasattr(family, "alphabet")}
    summary["parameters"] = {label(name): values for name, values in model.parameters.items()}
    return summary | _properties(model, "classes", "abundances", "initial", "transitions")


def print_model(model: "Model", as_json: bool, every_class: bool = False) -> None:
    """The classes and what follows them, the attributes and the message's length."""
    from mmlseq.base.display import caption, counted, label

    if as_json:
        print_json(describe(model))
        return
    _print_classes(model, every_class)
    print()
    for name, family in model.attributes.items():
        print(printable(f"{label(name)}: {caption(family)}"))
    for sentence in model.wording:
        print(printable(sentence))
    length = repr(model.message_length) if fitted_size(model) else "stated"
    print(f"\n{counted(model.n_classes, 'class')}, order {model.order}: {length}")


def _print_classes(model: "Model", every_class: bool) -> None:
    import pandas as pd

    from mmlseq.plots.grouping import class_table, group_table, grouping_of

    grouping = grouping_of(model)
    if grouping.is_grouped and model.n_classes > _MOST_LISTED and not every_class:
        print(f"The {model.n_classes} classes in groups; `mmlseq show --all` lists them:")
        print_table(group_table(model, grouping))
        return
    has_matrix = model.order and 1 < model.n_classes <= _MOST_IN_MATRIX
    print_table(class_table(model, grouping, successors=not has_matrix))
    if has_matrix:
        print("\nTransitions: the chance of each class in the next row")
        cells = pd.DataFrame(model.transitions, pd.Index(grouping.names, name="from"), grouping.names).add_prefix("to ")
        print_table(cells.map("{:.3f}".format).iloc[grouping.order, grouping.order], index=True, right=True)


def print_chains(model: "ChainMixture", as_json: bool) -> None:
    """Each class's share, typical paths and distinguishing transitions, and the message's length."""
    from mmlseq.base.display import counted

    paths = model.typical_paths()
    favoured = model.distinguishing_transitions(3)
    n_sequences = fitted_size(model)["n_sequences"]
    if as_json:
        summary = _properties(model, "n_classes", "abundances", "symbols", "stopped")
        summary["message_length"] = _message_length(model)
        summary["n_sequences"] = n_sequences
        summary["typical_paths"] = paths
        summary["distinguishing_transitions"] = favoured
        summary["cutoffs"] = model.cutoffs.reset_index()
        print_json(summary)
        return
    for name, abundance, mean_length in zip(model.classes, model.abundances, mean_lengths(model), strict=True):
        print(f"class {name}: {abundance:.1%} of sequences, {mean_length:.1f} symbols on average")
        for _, path, probability in paths[paths["class"] == name].to_numpy():
            print(printable(f"  typical  {' '.join(path)}  ({100 * probability:.2g}%)"))
        for _, source, target, probability, usual, *_ in favoured[favoured["class"] == name].to_numpy():
            print(printable(f"  favours  {source} -> {target}  ({probability:.0%}, against {usual:.0%} overall)"))
    if len(model.cutoffs):
        print(f"\nlengths at which sequences are cut off, in every class: {', '.join(map(str, model.cutoffs.index))}")
    size = f"{counted(n_sequences, 'sequence')} over {counted(len(model.symbols) - 1, 'symbol')}"
    print(f"\n{counted(model.n_classes, 'class')} for {size}: {model.message_length!r}")


def _message_length(model: "Model | ChainMixture") -> dict[str, Any]:
    return _properties(model.message_length, "total", "hypothesis", "data", "parts")


def _properties(owner: object, *names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}
