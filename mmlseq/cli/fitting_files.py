"""The rows that `mmlseq fit` is given, and their attributes. Import this inside a command: it loads pandas."""

from collections.abc import Sequence

import mmlseq
from mmlseq.base.errors import InputError
from mmlseq.cli.declarations import Attributes, Declarations
from mmlseq.cli.input_table import InputTable, joined
from mmlseq.cli.molecules import selection_of
from mmlseq.cli.options import Inputs
from mmlseq.cli.reading import are_structures, are_trajectories, open_folder, read_inputs
from mmlseq.cli.spellings import note_lookalikes
from mmlseq.families.scale import Scale
from mmlseq.proteins.simulations import angle_attributes
from mmlseq.readers.snob import is_snob_sample

_STRUCTURE_COLUMNS = {"file", "model", "chain", "resnum", "icode", "aa", "segment", "phi", "psi"}


def read_declared(
    inputs: Inputs, declared: Declarations, others: Sequence[str], ordered: bool
) -> tuple[InputTable, Attributes | None]:
    """The attributes are None for structures, unless a flag names some. ``others`` are text that is no attribute."""
    if _are_snob_samples(inputs.files):
        return _read_samples(inputs, declared)
    families = declared.families
    if are_trajectories(inputs) and not families:
        return _read_angles(inputs, declared)
    is_backbone = not families and are_structures(inputs.files)
    if is_backbone and selection_of(inputs).chi:
        raise InputError("with --chi, name the attributes too, as in --degrees phi,psi,chi1")
    if is_backbone and (declared.ignored or declared.accuracies):
        raise InputError("with structures, name the attributes too, as in --degrees phi,psi --categorical aa")
    symbols = [name for name, family in families.items() if family and not Scale.of(family).numeric]
    numbers = [name for name, family in families.items() if family and Scale.of(family).numeric]
    data = read_inputs(
        inputs,
        text=[*symbols, *declared.ignored, *others],
        numeric=numbers,
        columns=[*families, *declared.accuracies, *declared.given],
        only=not declared.takes_the_rest,
        alike=True,
        ordered=ordered,
    )
    if is_backbone:
        return data, None
    attributes = declared.attributes({name: None for name in data.table if name not in others}, data.sequence)
    note_lookalikes(data.table, attributes)
    return data, attributes


def open_declared(inputs: Inputs, declared: Declarations, others: Sequence[str]) -> tuple[InputTable, Attributes]:
    """The same for a folder of Parquet files."""
    data = open_folder(inputs)
    if not declared.families and _STRUCTURE_COLUMNS.issubset(data.shown):
        example = "--degrees phi,psi --sequence segment"
        raise InputError(f"{inputs.files[0]}: name the angles and sequences, as in {example}")
    return data, declared.attributes({name: None for name in data.shown if name not in others}, data.sequence)


def _read_angles(inputs: Inputs, declared: Declarations) -> tuple[InputTable, Attributes]:
    data = read_inputs(inputs)
    angles = angle_attributes(data.table, chi=selection_of(inputs).chi)
    return data, declared.attributes(angles, data.sequence)


def _are_snob_samples(files: Sequence[str]) -> bool:
    for file in files:
        if file.lower().endswith((".v", ".vset")):
            raise InputError(f"{file}: this is a set of Snob variables; name only the sample (.s) beside it")
    are_samples = [is_snob_sample(file) for file in files]
    if any(are_samples) and not all(are_samples):
        raise InputError("Snob samples cannot be fitted together with other kinds of file")
    return all(are_samples)


def _read_samples(inputs: Inputs, declared: Declarations) -> tuple[InputTable, Attributes]:
    samples = [mmlseq.read_snob(file) for file in inputs.files]
    for file, sample in zip(inputs.files, samples, strict=True):
        if sample.variables != samples[0].variables:
            raise InputError(f"{file}: its variables, units or accuracies differ from those of {inputs.files[0]}")
    tables = [sample.table[~sample.excluded] for sample in samples]
    data = joined(inputs.files, tables, inputs.sequence, inputs.run_lengths)
    return data, declared.attributes(mmlseq.snob_attributes(samples[0]), inputs.sequence)
