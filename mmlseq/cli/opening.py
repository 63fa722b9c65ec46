"""The steps with which most commands begin."""

from typing import TYPE_CHECKING, Any

from mmlseq.cli.destinations import check_output
from mmlseq.cli.models import load_model
from mmlseq.cli.options import Inputs

if TYPE_CHECKING:
    from mmlseq import Model
    from mmlseq.cli.input_table import InputTable


def load_and_read(model_file: str, inputs: Inputs, output: str | None, **reading: Any) -> tuple["Model", "InputTable"]:
    """Check the output, load the model, and read the files as it needs them. The keywords are those of `read_for`."""
    check_output(output, [model_file, *inputs.files])
    from mmlseq.cli.reading import read_for

    model = load_model(model_file)
    return model, read_for(model, inputs, **reading)
