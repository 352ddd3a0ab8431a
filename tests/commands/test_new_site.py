"""A saved model at a site that took no part."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from federations import s2cfcm
from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM, predicting


def objects(count, seed, share=0.5, offsets=(0, 0, 0)):
    rng = np.random.default_rng(seed)
    truth = (rng.random(count) < share).astype(int)
    cells = 10 * (rng.normal(size=(count, 3)) + 3 * truth[:, None]) + offsets
    cells[::9, 2] = np.nan
    return pl.DataFrame(cells, list("abc"), orient="row").fill_nan(None), truth


@pytest.fixture(scope="module")
def fitted():
    return S2CFCM().fit([objects(300, seed)[0] for seed in range(3)])


@pytest.mark.parametrize("share", [0.5, 0.85])
def test_offsets_are_told_from_another_mix_of_clusters(fitted, share):
    new, truth = objects(400, 5, share, (30, 20, 0))
    assert adjusted_rand_score(truth, fitted.predict(new)) < 0.6
    assert adjusted_rand_score(truth, fitted.predict(new, fit_offsets=True)) > 0.9
    assert fitted.offsets(new) == pytest.approx({"a": 30, "b": 20, "c": 0}, abs=2)
    assert "fit_offsets=True" in fitted.unlike_training(new)[-1]


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_another_mix_of_clusters_is_no_offset(fitted, share):
    new, _ = objects(400, 6, share)
    assert fitted.unlike_training(new) == []
    assert fitted.offsets(new) == pytest.approx(dict.fromkeys("abc", 0), abs=2)


def test_untypical_objects_are_noted_where_no_offset_explains_them(fitted):
    new, truth = objects(300, 7)
    crossed = new.with_columns(pl.col("a") + 45 * (1 - 2 * pl.Series(truth)))
    assert re.search(r"\d+% of its objects are untypical", fitted.unlike_training(crossed)[-1])


def test_a_discriminant_moves_with_the_offsets():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(900, 2))
    truth = (cells.prod(1) > 0).astype(int)
    model = SemiSupervisedFCM().fit(cells[:600], truth[:600])
    assert (model.predict(cells[600:] + 2) == truth[600:]).mean() < 0.7
    assert (model.predict(cells[600:] + 2, fit_offsets=True) == truth[600:]).mean() > 0.85


def test_a_few_objects_have_no_offsets_to_fit(fitted):
    with pytest.raises(InputError, match="at least 20 objects"):
        fitted.predict(objects(5, 0)[0], fit_offsets=True)


def test_the_command_names_the_option_and_then_the_offsets_that_it_removed(fitted, tmp_path, capsys):
    new, truth = objects(400, 5, offsets=(30, 0, -20))
    new.write_csv(tmp_path / "new.csv")
    fitted.at_site(0).save(tmp_path / "model.npz")
    predicting.predict(tmp_path / "model.npz", tmp_path / "new.csv", tmp_path / "plain.csv", [])
    assert "--fit-offsets" in "".join(capsys.readouterr())
    done = s2cfcm("predict", tmp_path, tmp_path / "new.csv", "--out", tmp_path / "found.csv", "--fit-offsets")
    shown = " ".join((done.stdout + done.stderr).split())
    removed = re.search(r"Removed this table's offsets: 'a' (\S+), 'c' (\S+)\.", shown)
    assert list(map(float, removed.groups())) == pytest.approx([30, -20], abs=2)
    assert adjusted_rand_score(truth, pl.read_csv(tmp_path / "found.csv")["cluster_0"] > 0.5) > 0.9
