"""Each object's untypicality: its values, and where users find it."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM, predicting, run
from s2cfcm_common.features import Variable
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import gaussian, untypicality
from s2cfcm_common.mixture.em import Mixture

COVARIANCE = np.array([[1, 0.8, 0.3], [0.8, 2, 0], [0.3, 0, 0.5]])


def patients(count, seed=0, gaps=0.0):
    """Two groups, with numbers, a stepped scale, a flag and a category."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=count)
    numbers = rng.multivariate_normal(np.zeros(3), COVARIANCE, count) + 7 * group[:, None] * [1, -1, 1]
    table = pl.DataFrame(numbers, ["a", "b", "c"], orient="row").with_columns(
        grade=np.round(rng.normal(size=count)),
        smoker=(rng.random(count) < 0.15).astype(float),
        ward=rng.choice(["x", "y", "z"], count, p=[0.7, 0.2, 0.1]),
    )
    return table.select(pl.when(pl.Series(rng.random(count) >= gaps)).then(pl.col(name)) for name in table.columns)


@pytest.fixture(scope="module")
def fitted():
    return SemiSupervisedFCM(2).fit(patients(2000, gaps=0.1))


def test_with_numbers_alone_it_is_chi_squared_on_the_cells_present(monkeypatch):
    monkeypatch.setattr(untypicality, "_CELLS_AT_ONCE", 1)
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal(np.zeros(3), COVARIANCE, 300)
    gaps = rng.random(rows.shape) < 0.3
    tiles = Tiles.of(np.where(gaps, 0, rows))
    tiles = Tiles(300, tiles.values, tiles.weights, tiles.labels, missing=Tiles.of(gaps * 1.0).values > 0)
    whitening = gaussian.whitening_of(COVARIANCE[None])
    mixture = Mixture(np.zeros(1), np.zeros((1, 3)), whitening, np.zeros(3), np.zeros((1, 0)))
    expected = [
        stats.chi2.cdf(row[has] @ np.linalg.solve(COVARIANCE[has][:, has], row[has]), has.sum()) if has.any() else 0
        for row, has in zip(rows, ~gaps, strict=True)
    ]
    assert gaps.all(1).any()
    assert untypicality.untypicality(tiles, mixture, [Variable(name) for name in "abc"]) == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_it_is_about_uniform_for_new_objects_of_the_same_kind(fitted, gaps):
    found = fitted.untypicality(patients(4000, seed=1, gaps=gaps))
    assert stats.kstest(found, "uniform").statistic < 0.06
    assert 0.03 < np.mean(found > 0.95) < 0.07


def test_a_far_number_or_a_rare_level_raises_it(fitted):
    usual = {"a": 0.5, "b": 0.0, "c": 0.0, "grade": 0.0, "smoker": 0.0, "ward": "x"}
    changes = [{}, {"ward": "y"}, {"ward": "z", "smoker": 1.0}, {"c": -5.0}]
    found = fitted.untypicality(pl.DataFrame([usual | change for change in changes]))
    assert found[0] < 0.05 < found[1] < 0.5 < found[2] < 0.999 < found[3]


def test_the_files_hold_it_before_the_memberships(tmp_path):
    table = patients(300, gaps=0.1)
    table.write_csv(tmp_path / "table.csv")
    sites = [{"name": name, "data": tmp_path / "table.csv"} for name in "ab"]
    run({"layout": "rows", "clusters": 2, "sites": sites}, tmp_path / "out", in_process=True, progress=False)
    site = tmp_path / "out/sites/a"
    predicting.predict(site / "model.npz", tmp_path / "table.csv", tmp_path / "new.csv", ())
    expected = SemiSupervisedFCM.load(site / "model.npz").untypicality(table)
    for path in (site / "memberships.csv", tmp_path / "new.csv"):
        found = pl.read_csv(path)
        assert found.columns == ["id", "cluster", "untypicality", "cluster_0", "cluster_1"]
        assert found["untypicality"].to_numpy() == pytest.approx(expected, abs=1e-3)


def test_a_federation_measures_each_site_from_its_own_offsets():
    tables = [patients(400, seed).with_columns(pl.col("c") + shift) for seed, shift in enumerate([0, 0, 2])]
    federation = S2CFCM(n_clusters=2).fit(tables)
    assert [own.mean() for own in federation.untypicality_] == pytest.approx([0.5] * 3, abs=0.08)
    assert federation.untypicality(tables[2], site=2) == pytest.approx(federation.untypicality_[2])
    assert federation.untypicality(tables[2], site=0).mean() > 0.8


def test_a_linear_model_has_none():
    model = SemiSupervisedFCM.load(Path(__file__).parents[1] / "formats/stored/model-1/columns.npz")
    with pytest.raises(InputError, match="linear"):
        model.untypicality(pl.DataFrame({"a": [0.0], "b": [0.0]}))
