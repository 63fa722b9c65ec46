"""Whatever happens to numba's cache costs only the time to compile."""

import runpy

import numba
import pytest

SOURCE = "from mmlseq.kernels.compiling import kernel\n\n@kernel\ndef twice(x):\n    return 2 * x\n"


@pytest.fixture
def twice(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "doubling.py").write_text(SOURCE)
    return lambda: runpy.run_module("doubling", run_name="tests")["twice"]


@pytest.mark.parametrize(("pattern", "contents"), [("*.nbi", b""), ("*.nbc", b""), ("*.nb?", b"\x80\x04junk")])
def test_a_damaged_entry_is_replaced(twice, tmp_path, pattern, contents):
    assert twice()(2) == 4
    assert [file.write_bytes(contents) for file in tmp_path.rglob(pattern)]
    assert twice()(3) == 6
    again = twice()
    assert (again(4), sum(again.stats.cache_hits.values())) == (8, 1)


def test_a_failed_write_does_no_harm(twice, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert twice()(2) == 4
