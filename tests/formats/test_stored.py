"""Files that any version of a format wrote still open, and give the answers that they gave."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from formats.write import KINDS, SITES, STORED, applied, write_experiment
from s2cfcm import DiscriminantClassifier, RunError, run
from s2cfcm.deployment.kits import Kits
from s2cfcm.deployment.provisioning import provision
from s2cfcm.report import write_report
from s2cfcm_common.features import Variable
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.schema import Schema
from s2cfcm_coordinator.checkpoints import BEGUN_AGAIN, Checkpoints
from s2cfcm_coordinator.plan import Plan
from s2cfcm_site.columns.releases import Releases
from s2cfcm_site.ledger import FILE, Ledger
from s2cfcm_site.model import SiteModel
from s2cfcm_site.tables import read_table
from s2cfcm_site.toolbox.scales.choice import Scales


def each(pattern):
    paths = sorted(STORED.glob(pattern))
    assert paths, pattern
    return pytest.mark.parametrize("path", paths, ids=[str(path.relative_to(STORED)) for path in paths])


def read(path):
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("kind", KINDS)
def test_every_version_of_every_format_is_stored(kind):
    stored = {path.name for path in STORED.glob(f"{kind}-*")}
    assert stored == {f"{kind}-{version}" for version in range(1, KINDS[kind][0] + 1)}, "run tests/formats/write.py"


@each("model-*/*.npz")
def test_a_model_places_objects_as_it_did(path):
    model, schema = SiteModel.load(path)
    answers = read(path.with_suffix(".json"))
    memberships = model.place(model.read(path.with_name("new.csv"), schema))
    np.testing.assert_allclose(memberships, answers["memberships"], atol=1e-7)
    predicted = model.predicted(memberships)
    assert [predicted.levels[code] for code in predicted.codes] == answers["predicted"]


@each("joint-*")
def test_a_joint_model_scores_objects_as_it_did(path, tmp_path):
    np.testing.assert_allclose(applied(path, tmp_path / "out"), read(path / "answers.json"), atol=2e-3)


@each("releases-*")
def test_a_site_remembers_what_it_released(path):
    information = Releases(path).information([Variable("a", variance=3.0)])
    assert 0.1 < information.item() < 10


@each("classifier-*/*.npz")
def test_a_classifier_decides_as_it_did(path):
    classifier = DiscriminantClassifier.load(path)
    answers = read(path.with_suffix(".json"))
    new = pl.read_csv(path.with_name("new.csv"))
    np.testing.assert_allclose(classifier.margins(new), answers["margins"], atol=1e-7)
    assert classifier.predict(new).tolist() == answers["predicted"]


def resumed(path, out):
    summary = run(path / "experiment.yaml", out, in_process=True, resume=True, progress=False)
    for site in SITES:
        predicted = pl.read_csv(out / "sites" / site / "memberships.csv")["predicted"]
        assert (predicted == pl.read_csv(path / f"{site}.csv")["truth"]).mean() > 0.8
    assert not (out / "checkpoint").exists()
    return summary


@each("checkpoint-1/*")
def test_a_checkpoint_of_the_first_protocol_begins_again_and_says_so(path, tmp_path):
    (checkpoint := tmp_path / "checkpoint").mkdir()
    for name in ("state.npz", "id.secret"):
        shutil.copy(path / name, checkpoint)
    assert BEGUN_AGAIN in resumed(path, tmp_path)["notes"]


@each("checkpoint-*/*/checkpoint")
def test_a_checkpoint_resumes_to_the_end(path, tmp_path):
    journal = Checkpoints(shutil.copytree(path, tmp_path / "checkpoint"), plan_of(path.parent))
    journal.begin(state := journal.load())
    assert len(list(journal.entries())) == 4
    summary = resumed(path.parent, tmp_path)
    assert summary["run"] == state.run
    assert BEGUN_AGAIN not in summary["notes"]


def plan_of(folder):
    return Plan(load(folder / "experiment.yaml", Experiment), SITES)


@each("summary-*/*.json")
def test_a_runs_report_is_drawn_again(path, tmp_path):
    shutil.copy(path, tmp_path / "summary.json")
    page = write_report(tmp_path).read_text()
    assert all(words in page for words in (*SITES, "class 2", "<svg"))


@each("overview-*")
def test_a_sites_report_is_drawn_again(path, tmp_path):
    write_report(shutil.copytree(path, tmp_path / "out"))
    page = (tmp_path / "out/sites/north/report.html").read_text()
    assert all(words in page for words in ("north", "class 2", "ward", "<svg"))


@each("study-*")
def test_a_studys_report_is_drawn_again(path, tmp_path):
    page = write_report(shutil.copytree(path, tmp_path / "out")).read_text()
    assert all(words in page for words in ("alone", "split.labelled", "<svg"))


@each("provenance-*")
def test_a_record_of_provenance_still_tells_which_table_changed(path, tmp_path):
    folder = shutil.copytree(path, tmp_path / "earlier")
    record = read(folder / "provenance.json")
    record["sha256"] = {str(folder / name): digest for name, digest in record["sha256"].items()}
    (folder / "provenance.json").write_text(json.dumps(record))
    pl.read_csv(folder / "east.csv")[1:].write_csv(folder / "east.csv")
    notes = run(folder / "experiment.yaml", tmp_path / "out", in_process=True, progress=False)["notes"]
    (note,) = (note for note in notes if "has changed" in note)
    assert "east.csv" in note


@each("scales-*")
def test_scales_change_a_table_as_they_did(path):
    scaled = Scales.load(path / "scales.yaml").apply(read_table(path / "new.csv", Schema())).columns
    answers = read(path / "answers.json")
    assert list(scaled) == answers["kept"]
    np.testing.assert_array_equal(scaled["b"], answers["b"])
    assert [scaled["ward"].levels[code] for code in scaled["ward"].codes] == answers["ward"]


@each("ledger-*")
def test_a_ledger_keeps_all_that_it_knew_when_it_is_written_again(path, tmp_path):
    shutil.copy(path / FILE, tmp_path)
    pl.read_csv(path / "table.csv")[1:].write_csv(tmp_path / "fewer.csv")
    known = read(path / "answers.json") if path.name != "ledger-1" else {"losses": {}, "unbudgeted": []}
    for _ in range(2):
        ledger = Ledger.open(tmp_path)
        assert {"losses": ledger.losses, "unbudgeted": sorted(ledger.unbudgeted)} == known
        assert (len(ledger.tables), ledger.unaccounted) == (1, path.name == "ledger-1")
        schema = Schema() if path.name == "ledger-1" else Schema(ignore=["truth"])
        ledger.admit(read_table(path / "table.csv", schema), 3)
        with pytest.raises(RunError, match="fewer than 3"):
            ledger.admit(read_table(tmp_path / "fewer.csv", schema), 3)
        ledger.save()
    with np.load(tmp_path / FILE) as now, np.load(path / FILE) as before:
        assert now["format"] == KINDS["ledger"][0]
        assert all(np.array_equal(now[name], before[name]) for name in before if name != "format")


@each("privacy-*")
def test_a_sites_report_still_states_its_privacy_loss(path, tmp_path):
    folder = shutil.copytree(path, tmp_path / "out")
    page = write_report(folder).read_text()
    (folder / "privacy.json").unlink()
    assert page.count("ε") > write_report(folder).read_text().count("ε")


@each("federation-*")
def test_an_authoritys_record_still_makes_kits(path, tmp_path):
    provision(load(write_experiment(tmp_path / "rows", "rows"), Experiment), "localhost:1", tmp_path / "kits", 1)
    shutil.copy(path / "federation.json", tmp_path / "kits/authority")
    site = load(Kits.open(tmp_path / "kits").add("west", None, None, 1) / "site.yaml", SiteSettings)
    assert (site.coordinator, site.policy.layouts) == ("hub.example.org:8470", ["rows"])
