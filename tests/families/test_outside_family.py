"""The manual's example of a family that is defined outside the package."""

import re
from pathlib import Path

import pytest
from scipy import stats

from tests.oracles import enumerate_paths


def test_the_documented_family_fits_loads_and_scores(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "families.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    exec(compile("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), "families.md", "exec"), names)
    model, rows = names["model"], names["tries"][45:55]
    densities = stats.geom.logpmf(rows.to_numpy() + 1, model.parameters["failures"]["success"])
    expected = enumerate_paths(densities, model.initial, model.transitions)
    assert model.log_likelihood(rows) == pytest.approx(expected.log_likelihood)
