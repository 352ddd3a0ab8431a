"""What analysts run on their laptops, without the calls and liberties that Windows lacks."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import joblib
import pytest

import s2cfcm as package
from deployment.federations import SITES, Deployment
from deployment.launcher import Launcher
from federations import blobs, command, s2cfcm
from s2cfcm_common import scratch
from s2cfcm_common.kernels import compiler

ESTIMATORS = """
import numpy as np
import s2cfcm

for name in s2cfcm.__all__:
    getattr(s2cfcm, name)

truth = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 3)) + 9 * truth[:, None]
y = np.where(np.arange(60) < 30, truth, -1)
for _ in range(2):  # the second replaces the first
    s2cfcm.SemiSupervisedFCM().fit(X, y).save("model.npz")
    loaded = s2cfcm.SemiSupervisedFCM.load("model.npz")
assert np.array_equal(loaded.predict(X), truth)
assert np.array_equal(s2cfcm.S2CFCM().fit([X[:40], X[10:]], [y[:40], None]).predict(X), truth)
assert len(set(zip(s2cfcm.FuzzyCMeans(2, random_state=0).fit_predict(X), truth))) == 2
"""
NO_SITE_REPORT = "import s2cfcm.deployment.site as own; own.write_report = lambda folder: None"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A folder to work in. Processes that start from now on have the habits of Windows."""
    if not Path("/proc/self/fd").exists():
        pytest.skip("finds open files through /proc")
    (tmp_path / "processes").mkdir()
    (tmp_path / "processes" / str(os.getpid())).touch()
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "elsewhere"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONWARNDEFAULTENCODING", "1")
    monkeypatch.setenv("WATCHED_FOLDER", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def standing(tmp_path):
    """A standing federation on Linux. Name it before `elsewhere`, so that its processes keep the POSIX calls."""
    with closing(Launcher()) as launcher, closing(Deployment(launcher, tmp_path / "federation")) as deployment:
        deployment.coordinator("--serve")
        deployment.sites(once=False, prelude=NO_SITE_REPORT)
        yield deployment


def succeeds(done):
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr


def test_estimators_fit_save_and_load(elsewhere):
    succeeds(subprocess.run([sys.executable, "-c", ESTIMATORS], capture_output=True, text=True, timeout=240))


def test_cluster_and_predict_work_and_results_that_are_open_are_kept_whole(elsewhere, monkeypatch):
    blobs(sizes=(90,), apart=6).write(elsewhere)
    monkeypatch.setenv("S2CFCM_LARGE_MB", "0")  # so that scratch files are used too
    succeeds(s2cfcm("cluster", "s0.csv", "--out", "out"))
    succeeds(s2cfcm("predict", "out", "s0.csv", "--out", "new.csv"))
    assert len(Path("new.csv").read_bytes().splitlines()) == 91

    summary = Path("out/summary.json").read_bytes()
    with Path("out/memberships.csv").open("rb"):  # as in a spreadsheet program
        refused = s2cfcm("cluster", "s0.csv", "--out", "out", "--overwrite")
    assert refused.returncode == 2
    assert "memberships.csv: cannot be replaced" in refused.stderr
    assert Path("out/summary.json").read_bytes() == summary


def test_spawned_sites_give_the_result_of_one_process(elsewhere):
    experiment = blobs(sizes=(80, 60), apart=4).write(elsewhere)
    package.run(experiment, out="out", in_process=True)
    results = sorted(Path("out").glob("sites/*/memberships.csv"))
    expected = [path.read_bytes() for path in results]
    before = set(Path("processes").iterdir())
    succeeds(s2cfcm("run", experiment, "--out", "out", "--overwrite"))
    assert [path.read_bytes() for path in results] == expected
    assert len(results) == 2
    assert len(set(Path("processes").iterdir()) - before) >= 4  # interpreters: the command, the parent and two sites


def test_an_analyst_submits_fetches_and_replaces_results(standing, elsewhere, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as redirected output is there; it has no β or ε
    kit = standing.kits / "analyst"
    Path("job.yaml").write_bytes("\ufefflayout: rows\r\nname: β trial\r\nclusters: 3\r\n".encode())  # as from Notepad

    submitted = subprocess.run(command("submit", kit, "job.yaml", "--out", "out"), capture_output=True, timeout=240)
    assert submitted.returncode == 0, submitted.stderr
    assert b"3 clusters" in submitted.stdout
    summary = json.loads(Path("out/summary.json").read_bytes())
    assert (summary["name"], summary["sites"]) == ("β trial", list(SITES))

    report = Path("out/report.html").read_bytes()
    fetch = command("fetch", kit, "β trial", "--out", "out", "--overwrite")
    with Path("out/table1.csv").open("rb"):  # as in a spreadsheet program
        refused = subprocess.run(fetch, capture_output=True, timeout=240)
    assert refused.returncode == 2
    assert b"table1.csv: cannot be replaced" in refused.stderr
    assert subprocess.run(fetch, capture_output=True, timeout=240).returncode == 0
    assert Path("out/report.html").read_bytes() == report

    status = subprocess.run(command("status", kit, "--json"), capture_output=True, timeout=240)
    assert [(run["name"], run["state"]) for run in json.loads(status.stdout)["runs"]] == [("β trial", "finished")]


def test_scratch_files_need_no_var_tmp(tmp_path, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(scratch, "_TEMPORARY_FOLDER_ON_DISK", str(tmp_path / "absent"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert scratch.zeros((3,), float, stored=True).tolist() == [0, 0, 0]


def test_threads_keep_within_a_limit_on_processor_time(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)  # which reads a container's quota
    monkeypatch.setattr(compiler, "_core_count", compiler._core_count.__wrapped__)
    for wanted, expected in [("", 3), ("64", 3), ("2", 2)]:
        monkeypatch.setenv("OMP_NUM_THREADS", wanted)
        assert compiler.thread_count() == expected
