"""`run` and `demo`, with real processes and sockets."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import grpc
import numpy as np
import polars as pl
import pytest

import s2cfcm as package
from federations import blobs, command, s2cfcm
from s2cfcm.simulation.processes import site_processes
from s2cfcm_common.errors import InputError
from s2cfcm_common.protocol.channels import TOKEN_KEY, site_options
from s2cfcm_common.settings.experiment import SiteEntry
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_proto.v1.federation_pb2_grpc import CoordinatorStub
from s2cfcm_site.simulated import SimulatedSite


@pytest.mark.parametrize(("layout", "method"), [("rows", "joint"), ("columns", "joint"), ("rows", "induced")])
def test_grpc_gives_the_result_of_one_process(tmp_path, layout, method):
    federation = blobs(layout, (3000, 60) if layout == "columns" else (80, 60, 100), apart=4)
    experiment = federation.write(tmp_path, method=method)
    done = s2cfcm("run", experiment, "--out", tmp_path / "grpc")
    assert done.returncode == 0, done.stderr
    assert "Converged" in done.stdout
    assert re.search(r"round +1 +J = ", done.stderr)

    direct = package.run(experiment, out=tmp_path / "direct", in_process=True)
    summary = json.loads((tmp_path / "grpc/summary.json").read_text())
    assert summary["beta"] == direct["beta"]
    assert [entry["objective"] for entry in summary["history"]] == [entry["objective"] for entry in direct["history"]]
    assert {"stage", "objective", "terms", "seconds", "bytes", "restarted"} <= summary["history"][0].keys()
    assert summary["rounds"] == len(summary["history"])
    for site, truth in zip(summary["sites"], federation.truths, strict=True):
        files = [tmp_path / way / "sites" / site / "memberships.csv" for way in ("grpc", "direct")]
        assert files[0].read_bytes() == files[1].read_bytes()
        found = pl.read_csv(files[0])
        leading = ["id", "cluster", "label", "predicted", "untypicality", "cluster_0"]
        assert found.columns[: len(leading)] == leading
        assert found["id"].to_list() == pl.read_csv(tmp_path / f"{site}.csv")["id"].to_list()
        assert np.mean(found["predicted"].to_numpy() == [f"class{c}" for c in truth]) > 0.9
    assert [path.name for path in tmp_path.glob("grpc/.*")] == [".s2cfcm-manifest"]
    assert not (tmp_path / "grpc/checkpoint").exists()


def test_the_demo_shows_a_gain_and_a_faulty_site_ignored(tmp_path):
    done = s2cfcm("demo", "--out", tmp_path / "demo")
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"(\w+) +([\d.]+)% +([\d.]+)% *(.*?) *\n", done.stdout)
    assert [(row[0], row[3]) for row in rows[:3]] == [("north", ""), ("east", ""), ("south", "")]
    gains = [float(together) - float(alone) for _, alone, together, _ in rows[:3]]
    assert min(gains) > 5
    assert sum(gains) / 3 > 10
    assert (rows[3][0], rows[3][3]) == ("faulty", "suspect, kept own model")
    assert json.loads((tmp_path / "demo/summary.json").read_text())["standings"][3]["influence"] < 0.03
    assert str(tmp_path / "demo/report.html") in done.stdout
    assert (tmp_path / "demo/report.html").exists()
    assert (tmp_path / "demo/table1.csv").exists()
    assert package.run(tmp_path / "demo/experiment.yaml", out=tmp_path / "again", in_process=True)["converged"]


def test_results_are_written_when_rounds_run_out_and_never_replaced_unasked(tmp_path):
    arguments = "run", blobs(apart=1).write(tmp_path), "--out", tmp_path / "out", "--in-process"
    assert s2cfcm(*arguments, "--set", "max_rounds=2").returncode == 3
    before = (tmp_path / "out/summary.json").read_text()
    assert not json.loads(before)["converged"]
    refused = s2cfcm(*arguments)
    assert (refused.returncode, (tmp_path / "out/summary.json").read_text()) == (2, before)
    assert "--overwrite" in refused.stderr
    assert s2cfcm(*arguments, "--overwrite").returncode == 0


def test_a_sites_name_may_have_a_separate_accent():
    assert SiteEntry(name="Zu\u0308rich", data="table.csv").name == "Z\u00fcrich"


def spoil_a_cell(folder):
    lines = (folder / "s1.csv").read_text().splitlines()
    lines[7] = "oops," + lines[7].partition(",")[2]
    (folder / "s1.csv").write_text("\n".join(lines))


def rename_a_feature(folder):
    (folder / "s1.csv").write_text((folder / "s1.csv").read_text().replace("f2", "other"))


@pytest.mark.parametrize(
    ("spoil", "options", "words"),
    [
        (lambda folder: (folder / "s1.csv").unlink(), [], ["s1.csv"]),
        (spoil_a_cell, [], ["s1.csv", "line 8", "'f0'", "oops"]),
        (rename_a_feature, [], ["'s1'", "lacks 'f2'", "also has 'other'"]),
        (None, ["--set", "model.selectivty=2"], ["selectivty", "Did you mean 'selectivity'"]),
        (None, ["--set", "clusters=900", "--in-process"], ["900 clusters", "140 objects"]),
        (None, ["--set", "clusters=2", "--in-process"], ["3 classes"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, spoil, options, words):
    experiment = blobs(sizes=(80, 60)).write(tmp_path)
    if spoil:
        spoil(tmp_path)
    before = set(tmp_path.iterdir())
    done = s2cfcm("run", experiment, "--out", tmp_path / "out", *options)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    assert all(word in done.stderr for word in words), done.stderr
    assert set(tmp_path.iterdir()) == before


def children_of(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds child processes through /proc")
@pytest.mark.parametrize(
    ("victim", "number", "words"),
    [
        ("site", signal.SIGKILL, "process died (signal 9"),
        ("parent", signal.SIGKILL, "process died (signal 9"),
        ("run", signal.SIGINT, "Ctrl-C"),
        ("run", signal.SIGKILL, ""),
    ],
)
def test_a_run_cut_short_says_why_and_leaves_no_process(tmp_path, victim, number, words):
    experiment = blobs(sizes=(9000, 9000), labelled=0, apart=0).write(
        tmp_path, clusters=9, tolerance=1e-300, max_rounds=10**6
    )
    with subprocess.Popen(
        command("run", experiment, "--out", tmp_path / "out"), stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            assert "round" in run.stderr.readline()
            (parent,) = children_of(run.pid)
            sites = children_of(parent)
            assert len(sites) == 2
            os.kill({"site": sites[0], "parent": parent, "run": run.pid}[victim], number)
            errors = run.communicate(timeout=30)[1]
        finally:
            run.kill()
    assert words in errors
    assert "Traceback" not in errors
    assert run.returncode == (1 if words else -signal.SIGKILL)
    assert not (tmp_path / "out/summary.json").exists()
    deadline = time.monotonic() + (0 if words and victim != "parent" else 10)
    while any(map(is_running, [parent, *sites])) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, [parent, *sites]))


@pytest.mark.parametrize("metadata", [[], [(TOKEN_KEY, "a guess")]])
def test_a_simulation_turns_strangers_away(tmp_path, metadata):
    site = SimulatedSite(data=tmp_path, table_schema=Schema(), policy=Policy(), secret="", seed=0, out=tmp_path)
    with (
        site_processes({"only": site}) as server,
        grpc.insecure_channel(f"127.0.0.1:{server.port}", site_options(loopback=True)) as channel,
        pytest.raises(grpc.RpcError) as refusal,
    ):
        next(CoordinatorStub(channel).Join(iter([]), metadata=metadata, timeout=30))
    assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED


def test_too_many_site_processes_are_refused_before_any_starts(tmp_path):
    site = SimulatedSite(data=tmp_path, table_schema=Schema(), policy=Policy(), secret="", seed=0, out=tmp_path)
    with (
        pytest.raises(InputError, match=r"not 301\. Pass --in-process"),
        site_processes({f"s{k}": site for k in range(301)}),
    ):
        pass
