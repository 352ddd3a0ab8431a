"""`schema.scales` gives what a table scaled beforehand gives. Applying these scales twice would show."""

import polars as pl
import pytest

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.source import OnDisk

SCALES = "features: {petal: {cuts: [2.5, 4.8], values: [6, 3, 1]}, sepal width: {}}"
SCALED = "--set=schema.scales=scales.yaml"


@pytest.fixture(autouse=True)
def _tables(iris, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scales.yaml").write_text(SCALES)
    petal = pl.when(pl.col("petal") < 2.5).then(6).when(pl.col("petal") < 4.8).then(3).otherwise(1)
    iris.write_csv("raw.csv")
    iris.select("id", "label", petal.alias("petal"), "sepal width").write_csv("binned.csv")


def same(first, second):
    return pl.read_csv(first).equals(pl.read_csv(second))


def test_cluster_and_predict(command, tmp_path):
    command("cluster", "raw.csv", "--out=raw", SCALED)
    command("cluster", "binned.csv", "--out=binned")
    assert same("raw/memberships.csv", "binned/memberships.csv")
    (tmp_path / "scales.yaml").unlink()
    for name in ("raw", "binned"):
        command("predict", f"{name}/model.npz", f"{name}.csv", f"--out={name}-found.csv")
    assert same("raw-found.csv", "binned-found.csv")


def test_a_classifier_keeps_its_scales(command):
    command("node", "train", "--data=raw.csv", "--name=raw", SCALED)
    command("node", "train", "--data=binned.csv", "--name=binned")
    command("node", "classify", "--data=binned.csv", "--model=binned", "--out=binned-found.csv")
    for sets in ([], [SCALED]):
        command("node", "classify", "--data=raw.csv", "--model=raw", "--out=raw-found.csv", "--overwrite", *sets)
        assert same("raw-found.csv", "binned-found.csv")


def test_a_simulated_site_takes_or_declines_the_experiments_scales(command, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/scaled.yaml").write_text(
        "layout: rows\nschema: {scales: ../scales.yaml}\n"
        "sites: [{name: a, data: ../raw.csv}, {name: b, data: ../binned.csv, schema: {scales: ''}}]"
    )
    (tmp_path / "plain.yaml").write_text(
        "layout: rows\nsites: [{name: a, data: binned.csv}, {name: b, data: binned.csv}]"
    )
    command("run", "study/scaled.yaml", "--out=scaled")
    command("run", "plain.yaml", "--out=plain", "--in-process")
    (tmp_path / "scales.yaml").unlink()
    command("run", "scaled/experiment.yaml", "--out=again", "--in-process")
    for out in ("scaled", "again"):
        assert same(f"{out}/sites/a/memberships.csv", "plain/sites/a/memberships.csv")


def test_the_fingerprint_follows_the_content(tmp_path):
    def digest():
        return OnDisk(tmp_path / "raw.csv", Schema(scales="scales.yaml"), tmp_path.joinpath).load()[1]

    before = digest()
    (tmp_path / "scales.yaml").write_text(f"# a comment\n{SCALES}")
    assert digest() == before
    (tmp_path / "scales.yaml").write_text(SCALES.replace("4.8", "4.9"))
    assert digest() != before


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot be read"),
        ("layout: rows", "no `features`"),
        ("features: {petal: {cuts: [2], values: [1]}}", r"schema\.scales: features\.petal"),
        ("features: {stem: {}}", "lacks 'stem'"),
    ],
)
def test_bad_scales(command, tmp_path, content, words):
    if content:
        (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(InputError, match=words):
        command("cluster", "raw.csv", "--out=out", "--set=schema.scales=bad.yaml")
    assert not (tmp_path / "out").exists()
