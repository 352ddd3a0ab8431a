import hashlib
import json
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from typer.testing import CliRunner

from s2cfcm import InputError, run
from s2cfcm.commands import app
from s2cfcm.experiments import running, trials

SMALL = "layout: rows\nsplit: {data: blobs.csv, sites: 3, labelled: 0.1}\n"
STUDY = SMALL + "repeats: 3\ncompare: [alone]\nsweep: {split.labelled: [0.05, 0.3]}\n"


@pytest.fixture(autouse=True)
def reports(monkeypatch):
    """The folders whose reports were asked for. Drawing is slow, and has tests of its own."""
    folders = []
    monkeypatch.setattr(running, "write_report", folders.append)
    return folders


def numbers(folder):
    return pl.read_csv(folder / "results.csv").drop("seconds")


def test_the_summary_follows_from_the_rows_and_the_saved_file_repeats_them(write, tmp_path, reports):
    summary = run(write(STUDY), tmp_path / "out")
    rows = numbers(tmp_path / "out")
    assert summary == json.loads((tmp_path / "out" / "summary.json").read_bytes())
    assert len(reports) == 1
    assert rows.select("split.labelled", "repeat", "method").rows() == [
        (share, repeat, method) for share in (0.05, 0.3) for repeat in range(3) for method in ("joint", "alone")
    ]
    joint, alone = (rows.filter(setting=0, method=method)["accuracy"] for method in ("joint", "alone"))
    mean, gap = summary["means"][0], summary["differences"][0]
    assert (mean["score"], mean["mean"]) == ("accuracy", pytest.approx(joint.mean()))
    assert (gap["low"], gap["high"]) == pytest.approx(tuple(stats.ttest_rel(joint, alone).confidence_interval()))
    assert gap["wins"] == (joint > alone).sum()
    assert joint.n_unique() > 1
    assert joint.mean() > 0.8
    half = [100 * stats.t.ppf(0.975, 2) * stats.sem(own) for own in (joint, alone)]
    lines = (tmp_path / "out" / "results.md").read_text("utf-8").splitlines()
    assert lines[2] == "| split.labelled | joint | alone |"
    assert lines[4] == f"| 0.05 | {100 * joint.mean():.1f} ± {half[0]:.1f} | {100 * alone.mean():.1f} ± {half[1]:.1f} |"

    source = tmp_path / "blobs.csv"
    recorded = json.loads((tmp_path / "out" / "provenance.json").read_bytes())["sha256"]
    assert recorded == {str(source): hashlib.sha256(source.read_bytes()).hexdigest()}
    assert run(tmp_path / "out" / "experiment.yaml", tmp_path / "again")["notes"] == []
    assert_frame_equal(numbers(tmp_path / "again"), rows, check_exact=True)
    source.write_text(source.read_text().replace("o7,", "p7,"))
    assert "has changed" in run(tmp_path / "out" / "experiment.yaml", tmp_path / "changed")["notes"][0]


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_every_method_runs_and_a_variant_equals_its_built_in_twin(write, tmp_path, layout):
    rivals = "alone, pooled, fixed_beta, logistic, label_spreading, kmeans" + ", induced" * (layout == "rows")
    text = f"{SMALL}compare: [{rivals}]\nvariants: {{twin: {{model.selectivity: 0}}}}"
    faults = "split.faults=[{sites: [3], noise: 3, missing: 0.1}]"
    assert run(write(text), tmp_path / "out", overrides=[f"layout={layout}", faults])["failures"] == []
    rows = numbers(tmp_path / "out")
    assert rows["ari"].min() > 0.1
    assert rows.filter(pl.col("accuracy").is_null())["method"].to_list() == ["kmeans"]
    assert_frame_equal(*(rows.filter(method=name).drop("method") for name in ("twin", "fixed_beta")))
    assert rows.filter(method="twin")["faulty_beta"].item() != rows.filter(method="joint")["faulty_beta"].item()


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_one_trial_of_files_gives_the_numbers_of_that_repeat_in_memory(write, tmp_path, blobs, layout, reports):
    blobs.rename({"label": "tree", "a0": "label", "id": "key"}).write_csv(tmp_path / "blobs.csv")
    path, out = write(SMALL + "schema: {label: tree, id: key}"), tmp_path / "one"
    common = [f"layout={layout}", "split.faults.0.missing=0.1"]
    summary = run(path, out, overrides=[*common, "seed=1"], in_process=True)
    assert len(reports) == 1
    assert not (out / "report.html").exists()  # nothing else drew one
    assert summary == json.loads((out / "summary.json").read_bytes())
    run(path, tmp_path / "study", overrides=[*common, "repeats=2"])
    assert_frame_equal(numbers(out).drop("repeat"), numbers(tmp_path / "study")[1].drop("repeat"), rel_tol=1e-4)

    found = pl.read_csv(out / "sites" / "site2" / "memberships.csv").join(blobs, on="id", suffix="_true")
    given = pl.read_parquet(out / "data" / "site1.parquet").drop_nulls(
        pl.selectors.starts_with("label") & pl.selectors.string()
    )
    hidden = found.filter(pl.col("label").is_null(), ~pl.col("id").is_in(given["id"].to_list()))
    accuracy = (hidden["predicted"] == hidden["label_true"]).mean()
    assert summary["scores"]["by_site"]["site2"]["accuracy"] == pytest.approx(accuracy)
    assert 0 < len(given) <= 30


def test_files_of_sites_run_once_or_as_a_study(write, tmp_path, blobs):
    for name, part in zip("ab", (blobs[::2], blobs[1::2]), strict=True):
        part.write_csv(tmp_path / f"{name}.csv")
    path = write("layout: rows\nsites: [{name: a, data: a.csv}, {name: b, data: b.csv}]\nschema: {ignore: town}")
    once = run(path, tmp_path / "once", in_process=True)
    study = run(tmp_path / "once" / "experiment.yaml", tmp_path / "study", overrides=["compare=[pooled]"])
    assert (study["headline"], study["failed"]) == ("rounds", 0)
    assert numbers(tmp_path / "study").select("rounds", "bytes").row(0) == (once["rounds"], once["bytes"])


def test_a_failed_trial_is_recorded_and_the_rest_go_on(write, tmp_path):
    path = write(SMALL + "sweep: {clusters: [2, 3]}")
    ended = CliRunner().invoke(app, ["run", str(path), "--out", str(tmp_path / "out")])
    assert ended.exit_code == 1
    assert "1 of 2 trials failed" in ended.stdout
    rows = numbers(tmp_path / "out")
    assert rows["status"].to_list() == ["failed", "ok"]
    assert "3 classes" in rows["error"][0]
    with pytest.raises(InputError, match=r"Every trial failed.*3 classes"):
        run(path, tmp_path / "none", overrides=["clusters=2", "repeats=2"])
    assert not (tmp_path / "none").exists()


def test_an_unconverged_study_exits_with_3(write, tmp_path):
    arguments = ["run", str(write(SMALL + "repeats: 2\nmax_rounds: 1")), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(app, arguments).exit_code == 3
    assert set(numbers(tmp_path / "out")["status"]) == {"unconverged"}


def test_resuming_repeats_no_finished_trial(write, tmp_path, monkeypatch):
    path, out, fitted, fit = write(STUDY), tmp_path / "out", [], trials.fit
    run(path, tmp_path / "whole")
    monkeypatch.setattr(trials, "fit", lambda *arguments: fitted.append(1) or fit(*arguments))

    def interrupt(done, failed, total):
        if done in (5, 8) and len(fitted) > began:
            raise KeyboardInterrupt

    monkeypatch.setattr(running, "trial_progress", lambda out: nullcontext(interrupt))
    for began in (0, 5):
        with pytest.raises(KeyboardInterrupt):
            run(path, out, resume=began > 0)
        with (out / "checkpoint" / "trials.jsonl").open("a") as journal:
            journal.write('\n[[1, 2, "alone"], "ok", {"accur')  # as a crash leaves it
    assert not (out / "summary.json").exists()
    with pytest.raises(InputError, match="--resume"):
        run(path, out)
    with pytest.raises(InputError, match="other settings"):
        run(path, out, resume=True, overrides=["seed=1"])
    summary = run(path, out, resume=True, overrides=["workers=1"], progress=False)
    assert run(path, out, resume=True) == summary
    assert len(fitted) == 12
    assert not (out / "checkpoint").exists()
    assert_frame_equal(numbers(out), numbers(tmp_path / "whole"), check_exact=True)
    assert summary["by_site"] == json.loads((tmp_path / "whole" / "summary.json").read_bytes())["by_site"]


def test_a_notebook_gives_a_dict_and_sees_progress_and_tables(tmp_path, capsys):
    study = {"layout": "rows", "split": {"data": "iris", "sites": 2}, "sweep": {"seed": np.arange(2)}}
    summary = run(study, tmp_path / "out", overrides={"split.labelled": np.float64(0.1), "compare": ("alone",)})
    assert "Trials: 4 of 4" in capsys.readouterr().err
    assert "| seed | joint | alone |" in summary._repr_markdown_()
    assert "labelled: 0.1" in (tmp_path / "out" / "experiment.yaml").read_text("utf-8")
    single = run(study, tmp_path / "one", overrides={"seed": 1, "split.labelled": 0.1}, in_process=True, progress=False)
    assert capsys.readouterr().err == ""
    assert f"| all sites | {single['scores']['accuracy']:.1%} |" in single._repr_markdown_()
    with pytest.raises(InputError, match="Did you mean 'repeats'"):
        run(study | {"repeat": 2}, tmp_path / "none")
    with pytest.raises(InputError, match="not a DataFrame"):
        run(study, tmp_path / "none", overrides={"split.data": pl.DataFrame()})


def test_names_stay_text(write, tmp_path):
    run(write(SMALL + "variants: {'=1|<b>$x_1$ 5%': {clusters: 3}}"), tmp_path / "out")
    assert numbers(tmp_path / "out")["method"][1] == "'=1|<b>$x_1$ 5%"
    assert r"| =1\|\<b\>\$x_1\$ 5% |" in (tmp_path / "out" / "results.md").read_text("utf-8")
    assert r"=1\textbar{}\textless{}b\textgreater{}\$x\_1\$ 5\% &" in (tmp_path / "out" / "results.tex").read_text()


def test_workers_give_the_same_numbers_from_a_script_with_no_guard(write, tmp_path):
    path = write(STUDY)
    run(path, tmp_path / "here", overrides=["workers=1"])
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, s2cfcm\n"
        "s2cfcm.run('study.yaml', 'there', overrides=['workers=2'])\n"
        "print(len(multiprocessing.active_children()))\n"
    )
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.stdout, ended.returncode) == ("2\n", 0), ended.stderr
    assert (tmp_path / "there" / "report.html").exists()
    assert_frame_equal(numbers(tmp_path / "there"), numbers(tmp_path / "here"), check_exact=True)


def test_dask_gives_the_same_numbers(write, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    # Dask finds its own address by routing towards a public one.
    monkeypatch.setattr(distributed.utils, "_get_ip", lambda host, port, family: "127.0.0.1")
    path, loopback = write(STUDY), {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    run(path, tmp_path / "here")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, scheduler_kwargs={"dashboard": False}, **loopback
    ) as cluster:
        run(path, tmp_path / "there", overrides=[f"scheduler={cluster.scheduler_address}"])
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 12
    assert_frame_equal(numbers(tmp_path / "there"), numbers(tmp_path / "here"))
