import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlseq.base.errors import InputError
from mmlseq.readers.snob import SnobVariable, read_snob

VARIABLES = "set\n5\nx 1\nk 2 3\nb 3\nc 3 2\nt 4\n"
SAMPLE = "demo\nset\n0.1\n1 .5\n\n3\n1 1.5 2 1 2 -170\n-2 ==== 3 2\n= 20.5\n7 0 = 1 1 =\n"


def read(folder, sample=SAMPLE, variables=VARIABLES):
    (folder / "other.vset").write_text(variables)
    (folder / "demo.samp").write_text(sample)
    return read_snob(folder / "demo.samp")


def test_units_accuracies_missing_marks_and_excluded_cases(tmp_path):
    (tmp_path / "demo.v").write_text("another 1 z 1")
    sample = read(tmp_path)
    assert sample.variables == (
        SnobVariable("x", "real", 0.1),
        SnobVariable("k", "multistate", n_states=3),
        SnobVariable("b", "binary", n_states=2),
        SnobVariable("c", "binary", n_states=2),
        SnobVariable("t", "angle", 0.5, "degrees"),
    )
    np.testing.assert_array_equal(sample.table[["x", "t"]], [[1.5, -170], [np.nan, 20.5], [0, np.nan]])
    assert list(sample.table["k"].fillna("missing")) == ["2", "3", "missing"]
    assert list(sample.table.index) == [7, 8, 10]
    assert (list(sample.cases), list(sample.excluded)) == ([1, 2, 7], [False, True, False])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("==== 3", "==== 4", "demo.samp: line 8: expected a state from 1 to 3"),
        ("20.5", "20,5", "line 9: expected a number"),
        ("\n3\n", "\n4\n", "promises 4 cases"),
        ("0.1", "0", "line 3: expected the accuracy"),
        ("set", "lost", "no .v or .vset file"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, SAMPLE.replace(old, new))


@settings(max_examples=150)
@given(st.booleans(), st.integers(0, 65), st.integers(0, 6), st.text("0129-=. \nexé٣") | st.just("9" * 400))
def test_any_edit_gives_a_sample_or_one_line(tmp_path_factory, in_sample, at, length, insert):
    text = SAMPLE if in_sample else VARIABLES
    edited = {"sample" if in_sample else "variables": text[:at] + insert + text[at + length :]}
    try:
        sample = read(tmp_path_factory.getbasetemp(), **edited)
        assert sample.table.shape == (len(sample.cases), len(sample.variables))
    except InputError as error:
        assert len(str(error).splitlines()) == 1


def test_the_protein_sample_equals_its_table(real_data):
    expected = pd.read_csv(real_data / "proteins/monash.csv")[["phi", "psi"]]
    np.testing.assert_allclose(read_snob(real_data / "snob/phi.s").table, expected)
