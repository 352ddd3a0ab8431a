"""A study from Python: one frame in, frames out."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from s2cfcm import S2CFCM, SemiSupervisedFCM
from s2cfcm_common.errors import InputError
from studies import ANALYSIS, study


@pytest.fixture(scope="module")
def frame():
    shuffled = study().sample(frac=1, random_state=0)
    return shuffled.set_axis([f"patient {number}" for number in shuffled.index])


@pytest.fixture(scope="module")
def fitted(frame):
    estimator = S2CFCM(n_clusters=3, cluster_names=["mild", "moderate", "severe"], **ANALYSIS)
    return estimator.fit(frame.query("site != 's2'").drop(columns="subtype"), sites="site")


def test_results_keep_the_frames_index_and_order(frame, fitted):
    given = frame.query("site != 's2'")
    assert fitted.results_.index.equals(given.index)
    assert fitted.results_.site.tolist() == given.site.tolist()
    assert (fitted.results_.cluster == given.subtype).mean() > 0.98
    pd.testing.assert_frame_equal(
        fitted.results_by_site_["s1"], fitted.results_.query("site == 's1'").drop(columns="site")
    )


def test_the_tables_are_those_of_the_files(fitted, tmp_path):
    assert fitted.write_results(tmp_path / "out").name == "report.html"
    for name in ("table1", "outcomes", "outcomes_by_site", "survival"):
        written, table = pd.read_csv(tmp_path / "out" / f"{name}.csv"), getattr(fitted, f"{name}_")
        assert written.columns.tolist() == table.columns.tolist()
        numbers = table.select_dtypes("number").columns
        np.testing.assert_allclose(written[numbers], table[numbers].astype(float))
    summary = json.loads((tmp_path / "out/summary.json").read_bytes())
    assert summary["cluster_names"] == ["mild", "moderate", "severe"]
    assert summary["stability"] == fitted.stability_.tolist()


def test_validation_at_another_site_is_the_frozen_models(frame, fitted):
    new = frame.query("site == 's2'").drop(columns=["subtype", "site"])
    validated = fitted.validate({"s2": new})
    assert validated.results_.cluster.tolist() == fitted.predict(new).tolist()
    assert validated.outcomes_.outcome.unique().tolist() == ["readmitted", "stay", "died"]
    assert validated.summary_["validation"]["run"] == fitted.summary_["run"]


def test_labels_and_sites_may_be_arrays_and_polars_gives_polars(frame):
    X = pl.DataFrame({name: frame[name].to_numpy() for name in ("age", "bmi", "marker")})
    labels = np.where(np.arange(len(frame)) % 3, None, np.array(["a", "b", "c"])[frame.subtype])
    results = S2CFCM().fit(X, labels, sites=frame.site.to_numpy()).results_
    assert results["site"].to_list() == frame.site.tolist()
    assert (results["predicted"].to_numpy() == np.array(["a", "b", "c"])[frame.subtype]).mean() > 0.98


def test_one_table_has_exact_tables(frame):
    alone = SemiSupervisedFCM(3, **ANALYSIS).fit(frame.drop(columns=["subtype", "site"]))
    expected = frame.stay.groupby(alone.results_.cluster).mean()
    np.testing.assert_allclose(alone.outcomes_.query("outcome == 'stay'").estimate, expected, 1e-6)


@pytest.mark.parametrize(
    ("sites", "y", "words"),
    [("centre", None, "no column 'centre'"), ("sex", None, "a site for each"), ("site", [0, 1], "one entry for each")],
)
def test_mistakes_in_one_frame(frame, sites, y, words):
    with pytest.raises(InputError, match=words):
        S2CFCM().fit(frame, y, sites=sites)
