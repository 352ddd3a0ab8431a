"""Whole runs on tables in scratch files give the results of tables in memory."""

import os
import subprocess

import numpy as np
import polars as pl
import pytest

import s2cfcm
from federations import blobs, command

FILES = ("memberships.csv", "overview.json")


def gappy(folder, layout, sizes, **settings):
    federation = blobs(layout, sizes, labelled=0.05)
    for table in federation.tables:
        table[np.random.default_rng(0).random(table.shape) < 0.02] = np.nan
    experiment = federation.write(folder, **settings)
    for path in folder.glob("*.csv"):
        frame = pl.read_csv(path)
        kinds = pl.Series(np.random.default_rng(1).choice(["a", "b", ""], frame.height))
        frame.with_columns(kind=kinds).write_csv(path)
    return experiment


@pytest.mark.parametrize(("layout", "sizes"), [("rows", (140_001, 300)), ("columns", (3000, 3000))])
def test_a_federation_is_unchanged(tmp_path, large, layout, sizes):
    experiment = gappy(tmp_path, layout, sizes, model={"prototypes": 1})
    s2cfcm.run(experiment, tmp_path / "held", in_process=True)
    scratch = large(1 << 20 if layout == "rows" else 1 << 15)
    s2cfcm.run(experiment, tmp_path / "stored", in_process=True)
    for name in (f"sites/{site}/{file}" for site in ("s0", "s1") for file in FILES):
        assert (tmp_path / "stored" / name).read_bytes() == (tmp_path / "held" / name).read_bytes()
    assert pl.read_csv(tmp_path / "stored/sites/s0/memberships.csv")["id"].equals(
        pl.read_csv(tmp_path / "s0.csv")["id"]
    )
    assert not list(scratch.iterdir())


def test_the_commands_use_scratch_files_and_say_when_they_cannot(tmp_path):
    def call(scratch, *arguments):
        settings = {"S2CFCM_LARGE_MB": "0", "TMPDIR": str(scratch)}
        return subprocess.run(command(*arguments), env=os.environ | settings, capture_output=True, text=True)

    gappy(tmp_path, "rows", (500,))
    table, out = tmp_path / "s0.csv", tmp_path / "out"
    refused = call(tmp_path / "absent", "cluster", table, "--out", out)
    assert (refused.returncode, out.exists()) == (1, False)
    assert "TMPDIR" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert call(tmp_path, "cluster", table, "--out", out).returncode == 0
    assert call(tmp_path, "predict", out / "model.npz", table, "--out", tmp_path / "new.csv").returncode == 0
    fitted, predicted = (pl.read_csv(path) for path in (out / "memberships.csv", tmp_path / "new.csv"))
    unlabelled = pl.col("label").is_null()
    assert fitted.filter(unlabelled)["id", "predicted"].equals(predicted.filter(unlabelled)["id", "predicted"])
