import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlseq.base.errors import InputError, Notice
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


def test_titles_remarks_and_surplus_cases_are_passed_over_as_by_snob(tmp_path):
    variables = "my set\n3\nx 1 in metres\nk -2 3 idle\nx 3 2\n"
    sample = "A trial run\nmy set\n0.1\n2\n1 1.5 3 1 9.9\n2 2.5\n1 2 checked\n3 3.5 1 1\n"
    with pytest.warns(Notice) as notices:
        found = read(tmp_path, sample, variables)
    assert found.name == "A trial run"
    assert found.table.to_dict("list") == {"x": [1.5, 2.5], "k": ["3", "1"], "x_3": ["1", "2"]}
    assert [variable.name for variable in found.variables] == ["x", "x_3"]
    for notice, place in zip(notices, ["variable 3", "line 5", "line 8"], strict=True):
        assert place in str(notice.message)


def test_a_case_that_lacks_a_value_is_refused(tmp_path):
    with pytest.raises(InputError, match="promises 3 cases"):
        read(tmp_path, "s\nv\n1 1\n3\n1 5 6\n2 7\n3 8 9\n", "v\n2\nx 1\ny 1\n")


@pytest.mark.parametrize(("name", "header_lines", "width"), [("d2", 5, 9), ("5m1c", 4, 5)])
def test_wallaces_samples_with_a_surplus_value_or_a_repeated_name(real_data, name, header_lines, width):
    path = real_data / "snob" / f"{name}.s"
    with pytest.warns(Notice):
        table = read_snob(path).table
    np.testing.assert_array_equal(table.astype(float), np.loadtxt(path, skiprows=header_lines)[:, 1 : width + 1])


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@settings(max_examples=150)
@given(st.booleans(), st.integers(0, 65), st.integers(0, 6), st.text("0129-=. \nexé٣") | st.just("9" * 400))
def test_any_edit_gives_a_sample_or_one_line(tmp_path_factory, in_sample, at, length, insert):
    text = SAMPLE if in_sample else VARIABLES
    edited = {"sample" if in_sample else "variables": text[:at] + insert + text[at + length :]}
    try:
        sample = read(tmp_path_factory.getbasetemp(), **edited)
        assert len(sample.table) == len(sample.cases)
        assert {variable.name for variable in sample.variables} <= set(sample.table)
    except InputError as error:
        assert len(str(error).splitlines()) == 1


def test_the_protein_sample_equals_its_table(real_data):
    expected = pd.read_csv(real_data / "proteins/monash.csv")[["phi", "psi"]]
    np.testing.assert_allclose(read_snob(real_data / "snob/phi.s").table, expected)
