"""What the reader infers, as `check`, `run` and `cluster` show it."""

import subprocess
import sys
import textwrap

import numpy as np
import polars as pl
import pytest
import yaml


@pytest.fixture
def command(tmp_path):
    def command(*arguments):
        program = [sys.executable, "-c", "from s2cfcm.commands import main; main()"]
        done = subprocess.run([*program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return command


def ward(classes, sexes=("F", "M")):
    rng = np.random.default_rng(0)
    groups = np.arange(60) % len(classes)
    return pl.DataFrame(
        {
            "dose": rng.normal(8 * groups),
            "mass": rng.normal(-8 * groups),
            "sex": rng.choice(sexes, 60),
            "label": [classes[group] if row < 24 else None for row, group in enumerate(groups)],
        }
    )


def test_other_codings_stop_until_they_are_joined(tmp_path, command):
    ward(["mild", "severe"]).write_csv(tmp_path / "north.csv")
    ward(["1", "2"], ["Female", "Male"]).write_csv(tmp_path / "south.csv")
    sites = [{"name": name, "data": f"{name}.csv"} for name in ("north", "south")]
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"layout": "rows", "sites": sites}))
    for arguments in (["check", "study.yaml"], ["run", "study.yaml", "--out", "stopped"]):
        status, said = command(*arguments)
        assert status == 2
        assert all(part in said for part in ["'mild'", "'1'", "schema.classes", "'F'", "'Female'", "schema.categories"])

    printed = command("check", "study.yaml")[1].partition("ok     south")[2].partition("\n")[2].partition("FAILED")[0]
    sites[1] |= yaml.safe_load(textwrap.dedent(printed))
    assert sites[1]["schema"]["numeric"] == ["dose", "mass"]
    sites[1]["schema"] |= {"classes": {"mild": 1, "severe": 2}, "categories": {"sex": {"F": "Female", "M": "Male"}}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"layout": "rows", "sites": sites}))
    assert command("run", "study.yaml", "--out", "joined")[0] == 0
    predicted = pl.read_csv(tmp_path / "joined/sites/south/memberships.csv")["predicted"]
    assert predicted.to_list() == ["mild", "severe"] * 30


def test_genotypes_are_three_classes_to_the_end(tmp_path, command):
    ward(["AA", "Aa", "aa"]).write_csv(tmp_path / "ward.csv")
    assert command("cluster", "ward.csv", "--out", "out")[0] == 0
    assert pl.read_csv(tmp_path / "out/memberships.csv")["predicted"].to_list() == ["AA", "Aa", "aa"] * 20


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_report_says_whether_it_names_ids_or_rows(tmp_path, command, with_ids):
    frame = pl.DataFrame({"dose": np.random.default_rng(0).normal(size=60), "patient_id": np.arange(60) * 7 + 1000})
    (frame if with_ids else frame.drop("patient_id")).write_csv(tmp_path / "ward.csv")
    assert command("cluster", "ward.csv", "--out", "out", "--clusters", "3")[0] == 0
    assert f"The least certain, by {'id: 1' if with_ids else 'row'}" in (tmp_path / "out/report.html").read_text()
