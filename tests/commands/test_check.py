"""`check` judges an experiment's tables as its run would use them."""

import numpy as np
import polars as pl
import pytest
import yaml

from s2cfcm.deployment.checks import check

LABORATORY = [f"mean level of marker {number}" for number in range(12)]


@pytest.fixture
def checked(tmp_path):
    """The results by subject, for two sites that code `sex` differently. Only north has `died`."""
    rng = np.random.default_rng(0)
    for name, sexes in {"north": ["F", "M"], "south": ["Female", "Male"]}.items():
        table = pl.DataFrame(rng.normal(size=(60, 12)), LABORATORY, orient="row")
        table = table.with_columns(sex=rng.choice(sexes, 60))
        if name == "north":
            table = table.with_columns(died=rng.integers(2, size=60))
        table.write_csv(tmp_path / f"{name}.csv")

    def checked(**keys):
        sites = [{"name": name, "data": f"{name}.csv"} for name in ("north", "south")]
        path = tmp_path / "study.yaml"
        path.write_text(yaml.safe_dump({"layout": "rows", "sites": sites, **keys}), encoding="utf-8")
        return {result.subject: result for result in check(path)}

    return checked


def failures(results):
    return {subject: result.text for subject, result in results.items() if result.exit_status}


def test_only_the_chosen_features_are_counted_and_compared(checked):
    assert "'Female'" in failures(checked(outcomes=["died"]))["features"]
    results = checked(features=["mean *"], outcomes=["died"])
    assert not failures(results)
    assert results["north"].text.startswith("60 objects, 12 features")


def test_categories_that_the_experiment_joins_are_no_failure(checked):
    assert not failures(checked(outcomes=["died"], categories={"sex": {"F": ["Female"], "M": ["Male"]}}))


@pytest.mark.parametrize("key", ["features", "describe", "outcomes"])
def test_a_misspelt_column_fails(checked, key):
    keys = {"features": ["mean *"], "describe": [], "outcomes": []}
    keys[key].append("deid")
    found = failures(checked(**keys))
    assert list(found) == ["columns"]
    assert "'deid'" in found["columns"]


def test_the_printed_schema_keeps_each_name_on_one_line(checked):
    schema = checked()["south"].schema
    assert all(name in schema for name in LABORATORY)
    assert max(map(len, schema.splitlines())) < 120
    assert yaml.safe_load(schema)["schema"]["numeric"] == LABORATORY
