import json

import numpy as np
import polars as pl
import pytest

from federations import s2cfcm
from s2cfcm import InputError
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


def test_a_damaged_or_newer_model_is_refused(results, tmp_path):
    (tmp_path / "cut.npz").write_bytes((results / "model.npz").read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        SiteModel.load(tmp_path / "cut.npz")
    np.savez(tmp_path / "newer.npz", **dict(np.load(results / "model.npz")) | {"format": 99})
    with pytest.raises(InputError, match="newer"):
        SiteModel.load(tmp_path / "newer.npz")
