"""Real results, made once."""

import numpy as np
import polars as pl
import pytest
import yaml

from report.samples import AWKWARD
from s2cfcm import run

SITES = ("north", "east", "south")


def _blobs(classes, features, apart=2.2):
    rng = np.random.default_rng(0)
    truth = rng.integers(len(classes), size=360)
    values = rng.normal(size=(len(classes), len(features)))[truth] * apart + rng.normal(size=(360, len(features)))
    labels = pl.Series([classes[c] if rng.random() < 0.15 else None for c in truth], dtype=pl.String)
    table = pl.DataFrame(100 + 10 * values, features, orient="row")
    return table.with_columns(id=pl.Series([f"<i>patient-{k}</i>-{'0f' * 40}" for k in range(360)]), label=labels)


def _federation(folder, layout, tables, **settings):
    for name, table in zip(SITES, tables, strict=True):
        table.write_csv(folder / f"{name}.csv")
    sites = [{"name": name, "data": f"{name}.csv"} for name in SITES]
    (folder / "experiment.yaml").write_text(yaml.safe_dump({"layout": layout, "sites": sites, **settings}))
    run(folder / "experiment.yaml", folder / "out", in_process=True)
    return folder / "out"


@pytest.fixture(scope="session")
def rows_results(tmp_path_factory):
    table = _blobs(AWKWARD[:3], AWKWARD[:7], apart=1.2)
    return _federation(tmp_path_factory.mktemp("rows"), "rows", table.iter_slices(120))


@pytest.fixture(scope="session")
def columns_results(tmp_path_factory):
    features = [f"{name}_{k}" for name in SITES for k in range(4)]
    table = _blobs(["a", "b", "c"], features)
    tables = [table.select("id", "label", *features[k : k + 4]) for k in (0, 4, 8)]
    return _federation(tmp_path_factory.mktemp("columns"), "columns", tables)


@pytest.fixture(scope="session")
def unlabelled_results(tmp_path_factory):
    table = _blobs(["a", "b"], ["height", "mass", "age"]).drop("label", "id")
    return _federation(tmp_path_factory.mktemp("unlabelled"), "rows", table.iter_slices(120), clusters=2)
