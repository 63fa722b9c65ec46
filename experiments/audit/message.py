"""Writing a model and its data to a file, reading the data back, and setting the file's length beside the claim."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from experiments.audit.channel import Channel, Reader, Writer
from experiments.audit.classes import Draft
from experiments.audit.first_part import PRECISIONS, code_hypothesis
from experiments.audit.known import Known
from experiments.audit.second_part import code_data
from mmlseq import Model
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import TableSource

NITS_PER_BYTE = math.log(256)
# The claim counts a loss from rounding with what was rounded, so these parts are compared together.
GROUPS = {
    "Count, order, flags": ["classes", "structure", "significance"],
    "Class sizes": ["precisions"],
    "Class parameters": ["parameters", "rounding of parameters"],
    "Dynamics": ["transitions", "starts", "abundances", "rounding of dynamics"],
    "Data": ["data"],
    "Range coder": ["range coder"],
}
# The share by which a group may pass its claim. A small file's whole first part fits in the allowance for its length.
_MARGINS = {"Count, order, flags": 0.2, "Class parameters": 0.2, "Dynamics": 0.1, "Data": 1e-4}
_LEAST_MARGIN = 5.0  # nits


@dataclass(frozen=True, eq=False)
class Audit:
    """``parts`` has a row for each part of the message, and its nits as "claimed" and as found in the "file"."""

    contents: bytes
    parts: pd.DataFrame

    @property
    def gap(self) -> float:
        """Nits by which the file is longer than claimed."""
        return len(self.contents) * NITS_PER_BYTE - self.parts["claimed"].sum()

    @property
    def first_part(self) -> float:
        return self.parts["claimed"].drop("data").sum()

    @property
    def tolerance(self) -> float:
        return max(0.2 * self.first_part, 20 * NITS_PER_BYTE)

    @property
    def groups(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.parts.reindex(parts).sum() for name, parts in GROUPS.items()}).T

    @property
    def faults(self) -> list[str]:
        """The groups of parts that are undercharged, and the whole file if its length is not as claimed."""
        claimed, found = self.groups["claimed"], self.groups["file"]
        allowed = {name: max(share * abs(claimed[name]), _LEAST_MARGIN) for name, share in _MARGINS.items()}
        undercharged = [name for name, nits in allowed.items() if not found[name] - claimed[name] <= nits]
        return undercharged + ([] if abs(self.gap) <= self.tolerance else ["Whole file"])

    @property
    def parameter_nits(self) -> tuple[float, float]:
        """The class parameters as claimed, and in the file with what their rounding lost."""
        claimed, found = self.groups.loc["Class parameters"]
        return claimed, found


def decode(contents: bytes, known: Known) -> pd.DataFrame:
    """The attributes' columns, with the rows of each sequence together."""
    reader = Reader(contents)
    return code_data(reader, known, code_hypothesis(reader, known, None)[0], None)


def audit(model: Model, table: pd.DataFrame) -> Audit:
    """Write the message for a model that was fitted to this table, and check that it decodes to the table."""
    state = model.state
    if not state.constraints.are_none or state.fitting is None or state.fitting.structure_cost:
        raise ValueError("the audit needs a model fitted with every family declared, and with no other prior knowledge")
    known, source = Known.of(model, table), TableSource.of(table, model.sequence)
    if (known.n_rows, known.n_sequences) != (state.fitting.n_rows, state.fitting.n_sequences):
        raise ValueError("the audit needs the table that the model was fitted to, with its column of sequence ids")
    shard = source.load(state.layout)
    rows = table[list(known.present)].iloc[source.sequences.group(np.arange(len(table)))].reset_index(drop=True)
    writer = Writer()
    stated, members = code_hypothesis(writer, known, _best_draft(known, shard, state.hypothesis))
    code_data(writer, known, stated, rows)
    contents = writer.contents()
    received = decode(contents, known)
    for name, present in known.present.items():
        if not np.array_equal(received[name].to_numpy()[present], rows[name].to_numpy()[present]):
            raise AssertionError(f"column {name!r} did not come back as it was sent")

    # The claim counts the expected loss from rounding as part of what was rounded. In the file it falls in the data.
    fitted, nits = state.hypothesis.with_classes(members), dict(writer.nits)
    exact = _data_nits(shard, fitted)
    halfway, rounded = _data_nits(shard, replace(fitted, parameters=stated.parameters)), _data_nits(shard, stated)
    nits |= {"rounding of parameters": halfway - exact, "rounding of dynamics": rounded - halfway}
    nits["data"] = nits.pop("data", 0.0) - (rounded - exact)
    nits["range coder"] = len(contents) * NITS_PER_BYTE - sum(writer.nits.values())
    claimed = dict(model.message_length.parts)
    names = pd.Index([*nits, *(name for name in claimed if name not in nits)], name="part")
    return Audit(contents, pd.DataFrame({"claimed": claimed, "file": nits}, names).fillna(0))


def _data_nits(shard: Shard, hypothesis: Hypotheses) -> float:
    return -float(shard.log_densities(hypothesis, averaged=True).sum())


def _best_draft(known: Known, shard: Shard, hypothesis: Hypotheses) -> Draft:
    """The sender tries each precision for the parameters, and then each for the dynamics."""

    def length(draft: Draft) -> float:
        meter = Channel()
        stated = code_hypothesis(meter, known, draft)[0]
        return sum(meter.nits.values()) + _data_nits(shard, stated)

    draft, choices = Draft(hypothesis, shard.sweep(hypothesis), 0, PRECISIONS.index(1)), range(len(PRECISIONS))
    draft = min((replace(draft, parameter_precision=choice) for choice in choices), key=length)
    return min((replace(draft, dynamics_precision=choice) for choice in choices), key=length)
