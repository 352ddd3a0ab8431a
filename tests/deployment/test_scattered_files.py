"""A user's files, scattered at random through output folders, outlive every command that writes."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from deployment.federations import SITES, free_port, write_experiment
from s2cfcm import InputError
from s2cfcm.commands import app

FOLDERS = ("", "data", "sites", "sites/north", "sites/site1", "checkpoint", "checkpoint/sites/east", "maps")
FOLDERS += ("stored_models", "stored_scales", ".draft-20240101-results")
NAMES = ("notes.txt", ".hidden", "report.html", "summary.json", "results.md", "results.csv", "experiment.yaml")
NAMES += ("model.npz", "memberships.csv", "north.csv", "site1.parquet", "state.npz", "cluster-1.png", "cluster-7.png")
RUN = "run experiment.yaml --in-process"
# Each command that fills a folder, and all that it is to leave there but for sites' own folders.
FILLING = {
    RUN: "experiment.yaml model.npz provenance.json report.html summary.json table1.csv",
    "run split.yaml --in-process": "experiment.yaml provenance.json report.html summary.json results.csv "
    "model.npz table1.csv data/site1.parquet data/site2.parquet",
    "run split.yaml --set repeats=2 --set workers=1": "experiment.yaml provenance.json report.html summary.json "
    "results.csv results.md results.tex",
    "cluster north.csv": "memberships.csv model.npz overview.json report.html summary.json table1.csv",
}
ADDING = (
    "report out",
    "predict model east.csv --out out/found.csv --overwrite",
    "segment photo.png --clusters 3 --out out/painted.png --memberships out/maps --overwrite",
    "node scales --data all.csv --name coarse --results out --overwrite",
    "node train --data all.csv --name kinds --results out --overwrite",
    "node classify --data all.csv --model kinds --results out --out out/classes.csv --overwrite",
)


class User:
    """Leaves files under names that s2cfcm uses, and moves one away only when a refusal names it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.files = {}

    def scatter(self, folder, count=6, folders=FOLDERS):
        for _ in range(count):
            path = Path(folder, self.rng.choice(folders), self.rng.choice(NAMES)).resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                self.files[path] = f"mine {self.rng.random()}".encode()
                path.write_bytes(self.files[path])

    def check(self):
        assert {path: path.read_bytes() for path in self.files if path.exists()} == self.files

    def clear_way(self, message):
        named = re.search(r"(\S+) is in the way", message)
        assert named, message
        path = Path(named[1]).resolve()
        del self.files[path]
        path.unlink()

    def run(self, line):
        """Run a command until it succeeds."""
        while True:
            before = settled_files()
            try:
                assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code in (0, 3)
            except InputError as error:
                self.check()
                assert settled_files() == before
                self.clear_way(str(error))
            else:
                self.check()
                return

    def others(self, folder):
        found = (path for path in Path(folder).resolve().rglob("*") if path.is_file() and path not in self.files)
        return {str(path.relative_to(Path(folder).resolve())) for path in found}


def settled_files():
    """A run that is refused at its end adds its checkpoint."""
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and "checkpoint" not in path.parts}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_experiment(tmp_path, objects=90)
    rows = (f"{n % 2 * 9 + n % 5},{n % 7},{'ab'[n % 2]}\n" for n in range(60))
    Path("all.csv").write_text("x,y,label\n" + "".join(rows))
    Path("split.yaml").write_text("layout: rows\nsplit: {data: all.csv, sites: 2, labelled: 0.5}\n")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)).save("photo.png")


@pytest.mark.parametrize("seed", range(3))
def test_results_replace_results_and_nothing_else(inputs, seed):
    user = User(seed)
    user.run("cluster north.csv --out model")
    user.run(f"{RUN} --out out")
    for line in user.rng.sample(list(FILLING), len(FILLING)):
        user.scatter("out")
        user.run(f"{line} --out out --overwrite")
        left = user.others("out")
        at_sites = {name for name in left if name.startswith("sites/")}
        assert left - at_sites == {".s2cfcm-manifest", *FILLING[line].split()}
        sites = {name.split("/")[1] for name in at_sites}
        assert sites == (set(SITES) if line == RUN else {"site1", "site2"} if "--in-process" in line else set())
    for line in ADDING:
        user.scatter("out")
        user.run(line)


def test_the_demo_and_what_follows_it(inputs):
    user = User(0)
    user.run("cluster north.csv --out out")
    user.scatter("out", 20, folders=("data", "sites", "checkpoint", "maps"))
    user.run("demo --out out --overwrite")
    user.scatter("out", 20)
    user.run("cluster north.csv --out out --overwrite")
    assert user.others("out") == {".s2cfcm-manifest", *FILLING["cluster north.csv"].split()}


def test_kits(inputs):
    user = User(0)
    user.scatter("kits", folders=[".kept"])
    user.run("provision experiment.yaml --address localhost:1 --out kits")
    for line in (
        "kit request west --out kits/sites/west",
        "kit add kits west --request kits/sites/west/request.pem",
        "kit renew kits north",
        "kit revoke kits east",
        "kit reissue kits",
        "preview kits/sites/north --out kits/messages.jsonl",
    ):
        user.scatter("kits", folders=("", "authority", "coordinator", "sites/north", "sites/west"))
        user.run(line)


def test_a_deployment_and_its_rivals_for_a_folder(deployment):
    user = User(0)
    for name in SITES:
        user.scatter(deployment.folder / name, 12)
    deployment.sites(once=False)
    first = deployment.paused()
    hurry = "import s2cfcm_common.storage.locking as locking; locking._WAIT_SECONDS = 0"
    rival = deployment.coordinator("--overwrite", listen=f"127.0.0.1:{free_port()}", prelude=hurry)
    rival.ends(2, "in use by another s2cfcm command")
    rival = deployment.command("site", deployment.file("east"), "--out", deployment.folder / "north", prelude=hurry)
    rival.ends(2, "in use by another s2cfcm command")
    first.kill()

    user.scatter(deployment.out, 12)
    for flag in ("--resume", "--overwrite"):
        while (coordinator := deployment.coordinator(flag)).wait() == 2:
            user.check()
            user.clear_way(coordinator.output)
        coordinator.ends(0)
        user.check()
        assert deployment.results() == deployment.expected
        assert user.others(deployment.out) == {
            ".s2cfcm-manifest",
            "model.npz",
            "report.html",
            "summary.json",
            "table1.csv",
        }
        user.scatter(deployment.out, 12)
        user.scatter(deployment.run_folder("north"))
