"""Files of SPSS, Stata and SAS."""

import signal
import subprocess

import polars as pl
import pyreadstat
import pytest

FRAME = pl.DataFrame(
    {
        "id": [7, 8, 9, 10],
        "age": [61.5, -1, 45, None],
        "sex": [1, 2, 9, 1],
        "pain": [1, 3, 5, 2],
        "label": [0, 1, None, 2],
    }
)
LABELS = {
    "sex": {1: "male", 2: "female", 9: "refused"},
    "pain": {1: "none", 5: "worst"},
    "label": {0: "well", 1: "ill"},
}


@pytest.fixture
def spss(tmp_path):
    missing = {"age": [{"lo": -9, "hi": -1}], "sex": [9]}
    pyreadstat.write_sav(FRAME, tmp_path / "ward.sav", variable_value_labels=LABELS, missing_ranges=missing)
    return "ward.sav"


def test_spss(read, contents, spss):
    table = read(None, spss)
    assert contents(table) == {
        "id": ["7", "8", "9", "10"],
        "age": [61.5, None, 45, None],
        "sex": ["male", "female", None, "male"],
        "pain": [1, 3, 5, 2],
        "label": ["well", "ill", None, "2"],
    }
    (note,) = table.notes
    assert "'pain' has labels for only some" in note


def test_settings_may_name_codes_or_labels(read, contents, spss):
    found = contents(read(None, spss, numeric="sex", categorical="pain", classes={"sick": ["ill", 2], "fit": 0}))
    assert found["sex"] == [1, 2, None, 1]
    assert found["pain"] == ["none", "3", "worst", "2"]
    assert found["label"] == ["fit", "sick", None, "sick"]


def test_stata(tmp_path, read, contents):
    frame = FRAME.select("sex", pl.Series("age", [61.5, "a", 45.0, None], dtype=pl.Object))
    labels = {"sex": LABELS["sex"]}
    pyreadstat.write_dta(frame, tmp_path / "ward.dta", variable_value_labels=labels, missing_user_values={"age": ["a"]})
    assert contents(read(None, "ward.dta", missing={"sex": 9})) == {
        "sex": ["male", "female", None, "male"],
        "age": [61.5, None, 45, None],
    }


def test_sas_transport(tmp_path, read, contents):
    pyreadstat.write_xport(pl.DataFrame({"SEQN": [31, 45], "BMI": [21.5, None], "ARM": ["a", ""]}), tmp_path / "dm.xpt")
    assert contents(read(None, "dm.xpt")) == {"id": ["31", "45"], "BMI": [21.5, None], "ARM": ["a", None]}


@pytest.mark.parametrize("name", ["ward.sav", "ward.dta", "ward.sas7bdat"])
def test_a_damaged_file_is_refused(refusal, name):
    assert "cannot be read as a file of" in refusal("a,b\n1,2\n", name)


def test_a_crash_of_the_library_is_a_refusal(refusal, spss, monkeypatch):
    crashed = subprocess.CompletedProcess([], -signal.SIGSEGV, b"", b"")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: crashed)
    assert "crashed" in refusal(None, spss)
