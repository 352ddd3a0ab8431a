import json
import re

import numpy as np
import polars as pl
import pytest

from federations import s2cfcm
from s2cfcm import InputError, display, predicting
from s2cfcm.commands.options import require_new_csv
from s2cfcm_site.model import SiteModel


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cluster"), np.random.default_rng(0)
    large = np.arange(120) % 2
    table = {
        "id": [f"{n:03}" for n in range(120)],
        "Length": 10 + 20 * large + rng.normal(size=120),
        "mass": 500 + 3000 * large + 100 * rng.normal(size=120),
        "coat": np.where(large, "long", "short"),
        "kind": [("cat", "=bear")[k] if n < 12 else None for n, k in enumerate(large)],
    }
    pl.DataFrame(table).write_csv(folder / "animals.csv")
    done = s2cfcm("cluster", folder / "animals.csv", "--out", folder / "out", "--set", "schema.label=kind")
    assert done.returncode == 0, done.stderr
    return folder / "out"


def test_cluster_keeps_ids_and_guards_formulas(results):
    found = pl.read_csv(results / "memberships.csv", infer_schema=False)
    assert found["id"][7] == "007"
    assert found["predicted"].to_list() == ["cat", "'=bear"] * 60
    summary = json.loads((results / "summary.json").read_text())
    assert summary["features"] == ["Length", "mass", "coat = long", "coat = short"]
    np.testing.assert_allclose(summary["profiles"], [[30, 3500, 1, 0], [10, 500, 0, 1]], rtol=0.1, atol=0.05)


def test_predict_copes_with_other_order_unseen_categories_and_missing_cells(results, tmp_path):
    (tmp_path / "new.csv").write_text("COAT;mass;length\nstriped;3400;29\nshort;;\n;520;\n;;\n")
    done = s2cfcm("predict", results / "model.npz", tmp_path / "new.csv", "--out", tmp_path / "found.csv")
    assert done.returncode == 0, done.stderr
    assert pl.read_csv(tmp_path / "found.csv")["predicted"].to_list() == ["'=bear", "cat", "cat"]
    again = s2cfcm("predict", results / "model.npz", tmp_path / "new.csv", "--out", tmp_path / "found.csv")
    assert again.returncode == 2
    assert "--overwrite" in again.stderr


def test_the_terminal_says_what_sets_each_cluster_apart(results, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    summary = json.loads((results / "summary.json").read_text()) | {"notes": ["red \x1b[31m"]}
    assert display.conclude(summary, results) == 0
    shown = capsys.readouterr().out
    assert re.search(r"=bear \(#\d\) .*higher mass \(3,[45]\d\d vs [12],\d+\).* 60 ", shown)
    assert re.search(r"cat \(#\d\) .*coat = short more often \((9\d|100)% vs 50%\).* 60 ", shown)
    assert "\x1b" not in shown


def test_predict_takes_a_folder_and_scores_any_labels(results, tmp_path, capsys):
    (tmp_path / "new.csv").write_text("length,mass,coat,kind\n10,500,short,CAT\n9,480,short,dog\n30,3500,long,\n")
    predicting.predict(predicting.find_model(results), tmp_path / "new.csv", tmp_path / "found.csv", [])
    shown = capsys.readouterr().out
    assert re.findall(r"(\S+) +(\d+) +(cluster_\d)", shown) == [("=bear", "1", "cluster_0"), ("cat", "2", "cluster_1")]
    assert "agrees with 1 of the table's 2 labels (50.0%)" in shown


def test_predict_asks_which_site_of_a_federation(tmp_path):
    (tmp_path / "sites/north").mkdir(parents=True)
    (tmp_path / "sites/north/model.npz").touch()
    with pytest.raises(InputError, match=r"such as .*sites/north$"):
        predicting.find_model(tmp_path)


def test_predict_finds_a_sites_only_run_and_asks_among_several(tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first/model.npz").touch()
    assert predicting.find_model(tmp_path) == tmp_path / "first/model.npz"
    (tmp_path / "second").mkdir()
    (tmp_path / "second/model.npz").touch()
    with pytest.raises(InputError, match=r"2 runs.*second$"):
        predicting.find_model(tmp_path)


@pytest.mark.parametrize("name", ["found.xlsx", "found.parquet", "found.csv.gz"])
def test_csv_is_not_written_under_another_formats_name(tmp_path, name):
    with pytest.raises(InputError, match="written as CSV"):
        require_new_csv(tmp_path / name, overwrite=True)


def test_a_damaged_or_newer_model_is_refused(results, tmp_path):
    (tmp_path / "cut.npz").write_bytes((results / "model.npz").read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        SiteModel.load(tmp_path / "cut.npz")
    np.savez(tmp_path / "newer.npz", **dict(np.load(results / "model.npz")) | {"format": 99})
    with pytest.raises(InputError, match="newer"):
        SiteModel.load(tmp_path / "newer.npz")
