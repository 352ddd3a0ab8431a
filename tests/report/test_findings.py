"""What the report and the terminal say of privacy, the number of clusters and suspect sites."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from report.samples import AWKWARD, body, cards, clinical_summary, noted, run_summary, saved, table, words
from s2cfcm import InputError, display, run
from s2cfcm.report import report_html, write_report

PRIVATE, CLUSTERS, SUSPECT = "How private is it?", "What are the clusters?", "Is any site suspect?"
NOISY = {"noise": 1.0, "guaranteed": False, "epsilon": 1234.5, "delta": 1e-6}
BUDGETED = NOISY | {"guaranteed": True, "epsilon": 0.9001}
LEDGER = {
    "format": 1,
    "noise": 2.0,
    "guaranteed": False,
    "delta": 1e-6,
    "epsilon_run": 50.0,
    "epsilon_all_runs": 170.0,
    "epsilon_budget": None,
    "runs": 3,
    "unaccounted_tables": 0,
}
UNSUPPORTED = "The evidence does not support 3 clusters: 2 fit better."
REASON = "Its labels contradict the other sites' <b>own</b>."


def card(folder, question, **changes):
    return cards(write_report(saved(run_summary(**changes), folder))).get(question)


def printed(capsys, **changes):
    display.conclude(run_summary(**changes), None)
    return capsys.readouterr().out.splitlines()


@pytest.fixture(scope="module")
def one_population(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    rng = np.random.default_rng(0)
    for name in "abc":
        pl.DataFrame(rng.normal(size=(300, 3)), ["age", "mass", "pulse"]).write_csv(folder / f"{name}.csv")
    sites = [{"name": name, "data": folder / f"{name}.csv"} for name in "abc"]
    run({"layout": "rows", "sites": sites}, folder / "out", in_process=True, progress=False)
    return folder / "out"


@pytest.mark.parametrize(
    ("changes", "verdict", "phrase"),
    [
        ({"privacy": NOISY}, "Noisy, with no guarantee", "ε = 1,240 at δ = 1e−6. No epsilon was set, so the figure"),
        ({"privacy": NOISY | {"noise": 0, "epsilon": None}}, "No noise was added", "has no bound"),
        ({"privacy": BUDGETED}, "Differentially private, with ε = 0.901", "that set policy.epsilon, and no other"),
        (
            {"privacy": BUDGETED, "settings": {"model": {"epsilon": 1}}},
            "Differentially private, with ε = 0.901",
            "one object at each site.",
        ),
    ],
)
def test_privacy_is_promised_only_where_it_holds(tmp_path, capsys, changes, verdict, phrase):
    found = card(tmp_path, PRIVATE, **changes)
    assert found[0] == verdict
    assert phrase in found[1]
    assert f"  {found[1]}" in printed(capsys, **changes)


def test_results_that_state_no_privacy_claim_none(tmp_path):
    assert card(tmp_path, PRIVATE) is None
    assert card(tmp_path, PRIVATE, sites=1, privacy=NOISY | {"noise": 0, "epsilon": None}) is None


def test_every_page_of_a_simulation_states_its_privacy_and_noise_once(rows_results):
    for page in rows_results.rglob("report.html"):
        assert "leaves out names, counts and rough scales" in cards(page)[PRIVATE][1]
        assert words(body(page)).count("below min_support show as 0") == 1


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({}, "This run's privacy loss is ε = 50 at δ = 1e−6. Over this site's 3 runs so far it is ε = 170."),
        ({"guaranteed": True, "epsilon_budget": 200}, "ε = 170, of a budget of 200."),
        ({"guaranteed": True, "runs_without_budget": 2}, "no guarantee, since 2 of them had no budget"),
        ({"epsilon_all_runs": None}, "An earlier run added no noise"),
        ({"unaccounted_tables": 2}, "on 2 tables, added no noise"),
    ],
)
def test_a_deployed_site_believes_its_own_ledger(rows_results, tmp_path, changes, phrase):
    shutil.copy(rows_results / "sites/east/overview.json", tmp_path)
    (tmp_path / "privacy.json").write_text(json.dumps(LEDGER | changes))
    summary = json.loads((rows_results / "summary.json").read_text()) | {"site": "east", "privacy": BUDGETED}
    verdict, detail, _ = cards(write_report(saved(summary, tmp_path)))[PRIVATE]
    assert phrase in detail
    assert "2 objects' worth" in detail
    assert verdict.startswith("Differentially") == changes.get("guaranteed", False)


def test_a_gain_within_the_noise_is_not_claimed(tmp_path):
    gain = {"tested": 20, "accuracy_alone": 0.7, "accuracy_together": 0.85, "gain": 0.15, "kept_own_model": False}
    standings = [entry | gain for entry in run_summary()["standings"]]
    assert card(tmp_path, "Did the sites gain?", standings=standings)[0].startswith("Yes")
    assert (
        card(tmp_path, "Did the sites gain?", standings=standings, privacy=NOISY | {"noise": 2})[0]
        == "No clear difference"
    )


def test_warnings_come_first_and_only_once(tmp_path, capsys):
    changes = noted(
        ("A table has changed.", None, "data", "info"),
        (UNSUPPORTED, None, "clusters", "warning"),
        (REASON, "site_3", "suspect", "warning"),
        ("Perhaps in other units: 'age'.", "site_1", "units", "warning"),
    )
    page = write_report(saved(run_summary(**changes), tmp_path))
    suspect, units, clusters, *_ = cards(page).values()
    assert suspect == ("Yes: site_3", f"site_3: {REASON}", "warning")
    assert units[1:] == (changes["notes"][3], "warning")
    assert (clusters[1][: len(UNSUPPORTED)], clusters[2]) == (UNSUPPORTED, "warning")
    lines = printed(capsys, **changes)
    assert lines[:2] == [f"{SUSPECT} Yes: site_3", f"  site_3: {REASON}"]
    for text in ("\n".join(lines), words(body(page))):
        assert [text.count(note) for note in changes["notes"]] == [1] * 4


@pytest.mark.parametrize(
    "make",
    [
        lambda: run_summary(sites=1),
        lambda: run_summary(clusters=1, cluster_classes=[None]),
        lambda: clinical_summary(site_nmi=0.6),
    ],
)
def test_no_warning_is_lost_whatever_the_answers(make):
    kinds = ("suspect", "clusters", "sites", "stability", "outcomes", "unheard of", "units", "data")
    changes = noted(*((f"A doubt of {kind}.", None, kind, "warning") for kind in kinds))
    shown = report_html(make() | changes)
    assert [shown.count(note) for note in changes["notes"]] == [1] * len(kinds)


def test_an_earlier_versions_note_is_not_taken_for_a_reason(tmp_path):
    assert "Missing" not in card(tmp_path, SUSPECT, notes=["site_3: Missing cells: 4, in 'age'."])[1]


def test_notes_of_one_kind_take_one_line(capsys):
    missing = [f"site_{k}: Missing cells in 'x{k}'." for k in range(40)]
    clipped = [f"site_{k}: Extreme values were limited in 'y'." for k in range(40)]
    lines = printed(capsys, sites=40, notes=[*missing, *clipped, "site_7: No values in 'z'."])
    assert [line for line in lines if line.startswith("Note")] == [
        f"Note: {missing[0]} The report has notes like this for site_1, site_2, site_3 and 36 more.",
        "Note: site_0, site_1, site_2 and 37 more: Extreme values were limited in 'y'.",
        "Note: site_7: No values in 'z'.",
    ]


def test_one_cluster_reads_as_no_groups(one_population, capsys):
    for page in one_population.rglob("report.html"):
        assert next(iter(cards(page).values()))[::2] == ("None were found", "warning")
        assert table(page, "Fit by number of clusters")[1] == ["1 (this result)", "0.0"]
        text = words(body(page))
        assert not [phrase for phrase in ("1 clusters", "sets it apart", "separates the") if phrase in text]
    display.conclude(json.loads((one_population / "summary.json").read_text()), None)
    assert capsys.readouterr().out.startswith("Are there distinct groups? None were found")


@pytest.mark.parametrize("name", ["report.html", "sites/b/report.html"])
def test_a_users_page_is_never_replaced(one_population, tmp_path, name):
    folder = shutil.copytree(one_population, tmp_path / "out")
    write_report(folder)
    (folder / "sites/a/report.html").unlink()
    with (folder / name).open("a") as page:
        page.write(AWKWARD[0])
    with pytest.raises(InputError, match="is in the way"):
        write_report(folder)
    assert (folder / name).read_text().endswith(AWKWARD[0])
    assert not (folder / "sites/a/report.html").exists()


def test_a_splits_row_numbers_do_not_pass_for_ids(tmp_path):
    people = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), ["age", "mass"])
    people.with_columns(patient_id=1000 + pl.int_range(60)).write_csv(tmp_path / "all.csv")
    split = {"data": tmp_path / "all.csv", "sites": 2, "labelled": 0}
    run({"layout": "rows", "split": split, "schema": {"id": ""}}, tmp_path / "out", in_process=True, progress=False)
    ids = pl.concat(pl.read_csv(path)["id"] for path in tmp_path.glob("out/sites/*/memberships.csv"))
    assert set(ids) == {f"row {number}" for number in range(1, 61)}
