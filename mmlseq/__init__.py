"""Find the classes in sequential data by Minimum Message Length."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts at once and nobody pays for what they do not call.
_EXPORTS = {
    "base.errors": ["InputError", "Notice"],
    "families": [
        "BivariateVonMises",
        "Categorical",
        "Family",
        "Gamma",
        "Gaussian",
        "LogNormal",
        "MultivariateGaussian",
        "NegativeBinomial",
        "Poisson",
        "VonMises",
    ],
    "readers.bundled": ["example_proteins", "example_structures"],
    "readers.lines": ["read_sequences"],
    "readers.logs": ["read_sessions"],
    "readers.snob": ["read_snob"],
    "readers.state_graphs": ["StateGraph", "read_state_graph"],
    "readers.structures": ["read_dihedrals"],
    "readers.tables": ["read_table"],
    "readers.writing": ["write_table"],
    "model.judging.comparison": ["compare"],
    "model.fitting": ["Interrupted", "fit"],
    "model.known": ["Known"],
    "model.message": ["MessageLength"],
    "model.snob": ["fit_snob", "snob_attributes"],
    "model.model": ["Model"],
    "chains.fitting": ["fit_chains"],
    "chains.loading": ["load"],
    "chains.mixture": ["ChainMixture"],
    "criticism.associations": ["associations"],
    "criticism.growth": ["grow_state_graph"],
    "criticism.prefixes": ["surprising_prefixes"],
    "criticism.states": ["fit_state_graph"],
    "criticism.ranker": ["Ranker", "fit_ranker"],
    "criticism.summary": ["PolynomialSummary", "polynomial_summary"],
    "plots.attributes": ["plot_attribute"],
    "plots.classes": ["plot_memberships", "plot_transitions"],
    "plots.message": ["plot_lengths", "plot_message_parts", "plot_search"],
    "plots.state_graph": ["plot_state_graph", "write_dot"],
    "report.page": ["report_html", "write_report"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mmlseq' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"mmlseq.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
