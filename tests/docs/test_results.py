"""docs/reference/results.md names every file, column and key that real runs write."""

import json
import re

import numpy as np
import polars as pl
import pytest

import s2cfcm
from docs.pages import ROOT
from s2cfcm_common.protocol.messages import Describe
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.disclosure import Disclosure
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner

PAGE = (ROOT / "docs/reference/results.md").read_text(encoding="utf-8")
SPLIT = "split: {data: iris, sites: 3, labelled: 0.3, faults: [{noise: 1}]}\n"
EXPERIMENTS = {
    "rows": f"layout: rows\n{SPLIT}",
    "unlabelled": "layout: rows\nsplit: {data: iris, sites: 3, labelled: 0}\n",
    "induced": f"layout: rows\nmethod: induced\n{SPLIT}",
    "columns": f"layout: columns\n{SPLIT}",
    "study": f"layout: rows\nrepeats: 2\ncompare: [alone]\nworkers: 1\n{SPLIT}",
}
RUNS = ["rows", "unlabelled", "induced", "columns"]
# Mappings whose keys are the user's own names, or are listed on another page.
OPEN = {"settings", "model", "validity", "versions", "sha256", "profiles", "points", "doubts", "schema", "features"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for name, text in EXPERIMENTS.items():
        (folder / f"{name}.yaml").write_text(text)
        s2cfcm.run(folder / f"{name}.yaml", out=folder / name, in_process=True)
    return folder


def section(title):
    return re.search(rf"^#+ {re.escape(title)}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]


def undocumented(names, title):
    return sorted(set(names) - set(re.findall(r"`([^`]+)`", section(title))))


def keys(data, within=""):
    if isinstance(data, list):
        for item in data:
            yield from keys(item, within)
    elif isinstance(data, dict) and within not in OPEN:
        by_name = within == "traffic" or any(name in data for name in ("site1", "joint"))
        for key, value in data.items():
            yield from () if by_name else [key]
            yield from keys(value, key)


def check_json(data, title):
    assert undocumented(keys(data), title) == []
    assert f"format {data['format']}." in section(title).lower()


def test_files(results):
    paths = [path for path in results.glob("*/**/*") if path.is_file()]
    names = {"data/NAME.parquet" if path.parent.name == "data" else path.name for path in paths}
    assert undocumented(names, "Files") == []


def test_a_deployed_sites_privacy():
    request = Describe("run", "rows", "float64", 3)
    disclosure = Disclosure(request, Policy(), Ledger(bytes(32)), SimulatedSigner("north", b""), b"")
    check_json(disclosure.report(), "privacy.json")


@pytest.mark.parametrize("run", RUNS)
def test_a_runs_records(results, run):
    for name in ("summary.json", "provenance.json"):
        check_json(json.loads((results / run / name).read_bytes()), name)


@pytest.mark.parametrize("run", RUNS)
def test_a_sites_files(results, run):
    site = results / run / "sites/site1"
    check_json(json.loads((site / "overview.json").read_bytes()), "overview.json")
    columns = [re.sub(r"\d+$", "N", name) for name in pl.read_csv(site / "memberships.csv").columns]
    assert undocumented(columns, "memberships.csv") == []
    lines = [json.loads(line) for line in (site / "audit.jsonl").read_text().splitlines()]
    assert undocumented(keys(lines), "audit.jsonl") == []
    with np.load(site / "model.npz") as model:
        about = json.loads(str(model["about"]))
        check_json(dict.fromkeys(model.files) | {"format": int(model["format"]), "about": about}, "model.npz")


def test_a_study(results):
    check_json(json.loads((results / "study/summary.json").read_bytes()), "A study")
    columns = [
        re.sub(r"^validity_.*", "validity_NAME", name) for name in pl.read_csv(results / "study/results.csv").columns
    ]
    assert undocumented(columns, "results.csv") == []
