"""A frozen model at other sites, and clusters that keep their numbers and names."""

import numpy as np
import pytest

from federations import blobs
from s2cfcm import S2CFCM
from s2cfcm.simulation.memory import fit_tables
from s2cfcm.simulation.running import simulate
from s2cfcm.summary import write_results, write_summary
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.study import Study
from s2cfcm_site.tables import table_from_data
from studies import ANALYSIS, by_site, study

NAMES = ["mild", "moderate", "severe"]


def run(frame, **settings):
    tables = {name: table_from_data(rows) for name, rows in by_site(frame).items()}
    return fit_tables(Method.model_validate({"layout": "rows", "stability": 0} | settings), tables)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    fitted = run(study(), clusters=3, cluster_names=NAMES, **ANALYSIS)
    write_results(fitted.summary, folder, fitted.model)
    return folder


@pytest.fixture(scope="module")
def elsewhere():
    return study((500,), seed=1).assign(site="new")


def warnings_of(summary):
    return " ".join(own["text"] for own in summary["findings"] if own["severity"] == "warning")


def test_the_same_population_confirms_the_clusters(original, elsewhere):
    fitted = run(elsewhere.assign(unknown_to_the_model=1.0), apply=original)
    summary, found = fitted.summary, fitted.summary["validation"]
    assert (fitted.sites[0].memberships.argmax(1) == elsewhere.subtype).mean() > 0.98
    assert summary["cluster_names"] == NAMES
    assert [own["here"] for own in found["shares"]] == pytest.approx([0.5, 0.3, 0.2], abs=0.05)
    assert min(own["correlation"] for own in found["profiles"]) > 0.95
    assert found["fit"]["here"]["untypical"] < 0.12
    assert [own["outcome"] for own in found["agreement"]] == ["readmitted", "stay", "died"]
    assert min(own["p"] for own in found["agreement"]) > 0.01


def test_other_outcomes_and_other_values_do_not(original, elsewhere):
    rng = np.random.default_rng(0)
    unrelated = {name: elsewhere[name].to_numpy()[::-1] for name in ("readmitted", "stay", "days", "died")}
    summary = run(elsewhere.assign(score=3 + rng.normal(size=len(elsewhere)), **unrelated), apply=original).summary
    assert max(own["p"] for own in summary["validation"]["agreement"]) < 0.02
    assert "fits these sites worse" in warnings_of(summary)
    assert "differences in 'readmitted', 'stay', 'died'" in warnings_of(summary)


def test_a_site_that_never_measured_a_feature_or_an_outcome(original, elsewhere):
    fitted = run(elsewhere.assign(marker=0.0).drop(columns="stay"), apply=original)
    assert (fitted.sites[0].memberships.argmax(1) == elsewhere.subtype).mean() > 0.97
    assert {row["n"] for row in fitted.summary["table1"] if row["variable"] == "marker"} == {0}
    assert [own["outcome"] for own in fitted.summary["outcomes"]] == ["readmitted", "died"]


def test_a_subgroups_model_is_validated_on_that_subgroup(elsewhere, tmp_path):
    fitted = run(study(), clusters=2, features=["age", "bmi"], subgroup=["age >= 60"])
    write_results(fitted.summary, tmp_path, fitted.model)
    elsewhere.to_csv(tmp_path / "new.csv", index=False)

    def placed(**keys):
        keys |= {"layout": "rows", "apply": tmp_path, "sites": [{"name": "new", "data": tmp_path / "new.csv"}]}
        return fit_tables(Study.model_validate(keys).federation(), {"new": table_from_data(elsewhere)}).summary

    members = (elsewhere.age >= 60).sum()
    inherited = placed()
    assert members - 30 < inherited["objects"][0] <= members
    assert any("placed the objects with age >= 60" in note for note in inherited["notes"])
    assert placed(subgroup=[])["objects"] == [len(elsewhere)]


def test_new_tables_are_read_as_the_originals_were(elsewhere, tmp_path):
    def simulated(name, frame, **keys):
        coded = frame[["age", "bmi"]].assign(bmi=frame.bmi.mask(frame.index % 5 == 0, 0))
        coded.to_csv(tmp_path / f"{name}.csv", index=False)
        keys |= {"layout": "rows", "stability": 0, "sites": [{"name": name, "data": tmp_path / f"{name}.csv"}]}
        (tmp_path / name).mkdir()
        summary = simulate(Study.model_validate(keys).federation(), tmp_path / name, True, None)
        write_summary(summary, tmp_path / name)
        return summary

    simulated("old", study(), clusters=3, subgroup=["age > 0"], schema={"missing": {"bmi": [0]}})
    summary = simulated("new", elsewhere, apply=tmp_path / "old")
    overall = next(row for row in summary["table1"] if row["variable"] == "bmi")
    assert overall["mean"] == pytest.approx(elsewhere.bmi.mean(), abs=1)
    assert summary["settings"]["subgroup"] == ["age > 0"]


def test_names_for_another_number_of_clusters_are_not_used(elsewhere):
    summary = run(elsewhere, clusters=2, features=["age", "bmi"], cluster_names=NAMES).summary
    assert summary["cluster_names"] == [None, None]
    assert "none is used" in warnings_of(summary)


def test_a_budget_is_kept(original):
    summary = run(study((3000, 3000), seed=2), apply=original, model={"epsilon": 1}).summary
    assert 0.8 < summary["privacy"]["epsilon"] <= 1
    assert min(own["correlation"] for own in summary["validation"]["profiles"]) > 0.9


def test_mistakes(original, elsewhere, tmp_path):
    with pytest.raises(InputError, match="no readable summary"):
        run(elsewhere, apply=tmp_path)
    with pytest.raises(InputError, match="'bmi'"):
        run(elsewhere.drop(columns="bmi"), apply=original)
    with pytest.raises(InputError, match="clusters on 'age'"):
        run(elsewhere, apply=original, outcomes=["age"])


def test_equal_clusters_keep_their_numbers_whatever_the_seed():
    """An order by size would agree one time in six. This one still turns on chance in about one table in thirty."""
    kept = []
    for table in range(6):
        tables = blobs(sizes=(150, 150), apart=5, seed=table).tables
        first, second = (S2CFCM(n_clusters=3, stability=0, random_state=seed).fit(tables).labels_[0] for seed in (0, 1))
        kept.append((first == second).mean() > 0.95)
    assert sum(kept) >= 5


def test_an_earlier_run_lends_its_numbers_and_names(original, elsewhere):
    settings = {"features": ["age", "bmi", "marker"], "numbered_as": original}
    fitted = run(elsewhere.query("subtype > 0"), clusters=2, **settings)
    assert fitted.summary["cluster_names"] == ["severe", "moderate"]
    assert any("but 0 was 2 there" in note for note in fitted.summary["notes"])
