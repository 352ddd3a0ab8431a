"""What a schema says about modelling, and the columns that need care without being told."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM, predicting, run
from s2cfcm.commands.cluster import cluster
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import open_table, read_table

OBJECTS = 600
TRUTH = np.arange(OBJECTS) // 4 % 2
OTHER = np.arange(OBJECTS) // 8 % 2


def federate(folder, columns, schema, own=None, **settings):
    """Three sites' run. `own` is the last site's schema."""
    folder.mkdir(exist_ok=True)
    frame, sites = pl.DataFrame(columns), []
    for site in range(3):
        frame[site::3].write_csv(folder / f"{site}.csv")
        sites.append({"name": f"site{site}", "data": str(folder / f"{site}.csv")})
    sites[-1] |= {"schema": own} if own else {}
    keys = {"layout": "rows", "sites": sites, "schema": schema} | settings
    return run(keys, folder / "out", in_process=True, progress=False)


def placed(folder, columns):
    return SemiSupervisedFCM.load(folder / "out/model.npz").predict(pl.DataFrame(columns))


def kinds(summary):
    return {column["name"]: column["kind"] for column in summary["columns"]}


def mixed_columns():
    rng = np.random.default_rng(0)
    return {
        "flag": rng.integers(2, size=OBJECTS),
        "skewed": np.exp(rng.normal(size=OBJECTS)),
        "height": rng.normal(170, 9, OBJECTS),
        "grade": rng.integers(1, 6, OBJECTS),
        "ward": rng.choice(["east", "west"], OBJECTS),
    }


def test_the_summary_says_how_each_column_was_modelled(tmp_path):
    summary = federate(tmp_path, mixed_columns() | {"year": np.full(OBJECTS, 3)}, {})
    assert list(kinds(summary).values()) == ["binary", "logarithmic", "plain", "ordinal", "categorical", "unused"]
    assert "Modelled on their logarithms, but shown in their own units: 'skewed'." in summary["notes"]


@pytest.mark.parametrize("model", [{}, {"epsilon": 100}], ids=["noise", "budget"])
def test_the_schema_overrules_each_choice(tmp_path, model):
    schema = {"ordinal": "flag", "plain": ["Skewed", "grade"], "logarithmic": "height"}
    summary = federate(tmp_path, mixed_columns(), schema, model=model, clusters=1)
    assert list(kinds(summary).values()) == ["ordinal", "plain", "logarithmic", "plain", "categorical"]
    assert summary["profiles"][0][2] == pytest.approx(170, abs=2)


def test_sites_that_disagree_are_told_where(tmp_path):
    with pytest.raises(InputError, match=r"'skewed': at 'site0' it is left to be judged.*'site2' it is plain"):
        federate(tmp_path, mixed_columns(), {}, own={"plain": "skewed"})


def test_the_columns_layout_refuses_choices_that_it_cannot_heed(tmp_path):
    with pytest.raises(InputError, match="only to the rows layout"):
        federate(tmp_path, mixed_columns() | {"id": np.arange(OBJECTS) // 3}, {"plain": "skewed"}, layout="columns")


def rival_columns():
    """`a` holds one grouping. `b` holds a sharper one."""
    rng = np.random.default_rng(0)
    return {"a": rng.normal(size=OBJECTS) + 5 * TRUTH, "b": rng.normal(size=OBJECTS) + 12 * OTHER}


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "cluster_diagonal", "cluster_mahalanobis"])
def test_a_feature_weight_decides_between_groupings_under_any_covariance(tmp_path, metric):
    columns = rival_columns()
    for weights, truth in (({"a": 5}, TRUTH), ({"a": 0.1}, OTHER)):
        folder = tmp_path / str(weights["a"])
        federate(folder, columns, {"feature_weights": weights}, clusters=2, model={"metric": metric})
        assert adjusted_rand_score(truth, placed(folder, columns)) > 0.9


def test_light_categories_count_for_little_and_keep_their_shares(tmp_path):
    columns = {"a": rival_columns()["a"]} | {f"c{k}": np.where(OTHER, "yes", "no") for k in range(3)}
    assert federate(tmp_path / "even", columns, {})["clusters"] == 4
    summary = federate(tmp_path, columns, {"feature_weights": {"a": 10}}, model={"noise": 0})
    assert adjusted_rand_score(TRUTH, placed(tmp_path, columns)) > 0.9
    np.testing.assert_allclose(sorted(summary["profiles"]), [[0] + [0.5] * 6, [5] + [0.5] * 6], atol=0.2)


def expression():
    """Two patterns over six times, each at levels and amplitudes that vary far more."""
    rng = np.random.default_rng(0)
    patterns = np.array([np.arange(6), [0, 3, 5, 5, 3, 0]])[TRUTH] + 0.4 * rng.normal(size=(OBJECTS, 6))
    cells = patterns * np.exp(rng.normal(size=(OBJECTS, 1))) + 50 * OTHER[:, None]
    return {f"t{k}": own for k, own in enumerate(cells.T)}


def test_rows_are_standardised_in_training_and_again_by_the_saved_model(tmp_path):
    columns = expression()
    # Only the site's own schema says it, so the federation's model must learn of it from the site.
    frame = pl.DataFrame(columns)
    frame.write_csv(tmp_path / "all.csv")
    sites = [{"name": "north", "data": str(tmp_path / "all.csv"), "schema": {"standardise_rows": True}}]
    run({"layout": "rows", "sites": sites, "clusters": 2}, tmp_path / "out", in_process=True, progress=False)
    assert adjusted_rand_score(TRUTH, placed(tmp_path, columns)) == 1
    (frame * 1000 - 7).write_csv(tmp_path / "new.csv")
    predicting.predict(tmp_path / "out/model.npz", tmp_path / "new.csv", tmp_path / "found.csv", [])
    assert adjusted_rand_score(TRUTH, pl.read_csv(tmp_path / "found.csv")["cluster_0"] > 0.5) == 1


@pytest.mark.parametrize("large", ["400", "0"])
def test_standardising_skips_missing_cells_and_other_columns(tmp_path, monkeypatch, large):
    monkeypatch.setenv("S2CFCM_LARGE_MB", large)
    (tmp_path / "t.csv").write_text("a,b,c,age,w\n1,2,3,40,2\n0.1,0.1,0.1,50,0\n5,,9,60,1\n,,,70,1\n")
    table = open_table(tmp_path / "t.csv", Schema(standardise_rows=["a", "b", "c"], weight="w"))
    root, nan = np.sqrt(1.5), np.nan
    expected = [[-root, 0, root, 40], [0, 0, 0, 50], [-1, nan, 1, 60], [nan, nan, nan, 70]]
    np.testing.assert_allclose(np.column_stack(list(table.columns.values())), expected, atol=1e-12)
    assert table.weights.tolist() == [2, 0, 1, 1]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"logarithmic": "b"}, r"t.csv, line 3, column 'b': -2 is negative.*schema.logarithmic"),
        ({"weight": "b"}, r"line 3, column 'b': the weight -2 is negative"),
        ({"weight": "c"}, r"line 2, column 'c': the weight is missing"),
        ({"feature_weights": {"aa": 2}}, r"no column 'aa', which schema.feature_weights names. Did you mean 'a'"),
        ({"standardise_rows": ["a", "b"]}, "at least 3 numeric features"),
    ],
)
def test_a_choice_that_the_table_cannot_bear_is_refused(tmp_path, schema, message):
    (tmp_path / "t.csv").write_text("a,b,c\n1.5,2,\n2.5,-2,3\n")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv", Schema(**schema))


def test_a_column_has_one_kind():
    with pytest.raises(ValueError, match="'A' is under both plain and ordinal"):
        Schema(plain="a", ordinal="A")


AMOUNTS = {
    "zero-inflated": lambda rng, groups, shape: (rng.random(shape) > 0.25) * rng.normal(10 + 8 * groups, 2, shape),
    "zero-inflated counts": lambda rng, groups, shape: (rng.random(shape) > 0.2) * rng.poisson(12 + 15 * groups, shape),
    "counts": lambda rng, groups, shape: rng.negative_binomial(1.5, 1.5 / (4.5 + 25 * groups), shape),
}


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("kind", AMOUNTS)
def test_zeros_and_counts_neither_invent_nor_hide_groups(kind, groups):
    truth = TRUTH % groups
    cells = AMOUNTS[kind](np.random.default_rng(0), truth[:, None], (OBJECTS, 5))
    fitted = S2CFCM().fit([cells[site::4] for site in range(4)])
    assert fitted.summary_["clusters"] == groups
    assert adjusted_rand_score(truth, fitted.predict(cells)) > 0.9
    means = [cells[truth == group].mean() for group in range(groups)]
    np.testing.assert_allclose(np.sort(np.mean(fitted.summary_["profiles"], 1)), means, rtol=0.12)
    assert not any("Missing" in note for note in fitted.summary_["notes"])


def test_the_command_reports_on_a_zero_inflated_table(tmp_path):
    cells = AMOUNTS["zero-inflated"](np.random.default_rng(0), TRUTH[:, None], (OBJECTS, 4))
    pl.DataFrame(cells, list("abcd"), orient="row").write_csv(tmp_path / "t.csv")
    with pytest.raises(RuntimeError) as ending:  # Typer's Exit
        cluster(tmp_path / "t.csv", tmp_path / "out", overrides=["schema.feature_weights={d: 0.5}"])
    assert ending.value.exit_code == 0
    columns = json.loads((tmp_path / "out/summary.json").read_text())["columns"]
    assert [(own["zero_inflated"], own["weight"]) for own in columns] == [(True, 1)] * 3 + [(True, 0.5)]


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("unmeasured", [np.nan, 0, 240])
def test_a_column_that_one_site_does_not_measure_makes_no_cluster_of_it(unmeasured, labelled):
    cells = np.random.default_rng(0).normal(size=(OBJECTS, 4)) + 3 * TRUTH[:, None]
    cells[:, 0] = 200 + 30 * cells[:, 0]
    cells[::4, 0] = unmeasured
    labels = np.where(np.arange(OBJECTS) < 64, TRUTH if labelled else -1, -1)
    fitted = S2CFCM().fit([cells[site::4] for site in range(4)], [labels[site::4] for site in range(4)])
    assert fitted.summary_["clusters"] == 2
    assert adjusted_rand_score(TRUTH[::4], fitted.predict(cells[::4])) > 0.9
    np.testing.assert_allclose(np.sort(np.array(fitted.summary_["profiles"])[:, 0]), [200, 290], atol=10)
