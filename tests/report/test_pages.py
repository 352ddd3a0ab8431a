"""What the reports say, and what they must not."""

import json
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest

from report.samples import AWKWARD, body, cards, run_summary, saved, study_summary, table, words
from s2cfcm import InputError, display
from s2cfcm.report import plot_gains, write_report

GAIN, SUSPECT = "Did the sites gain?", "Is any site suspect?"
FINISH = "Did the fit finish?"


@pytest.fixture
def report_of(tmp_path):
    return lambda summary: write_report(saved(summary, tmp_path / "out"))


def standings(**changes):
    return [entry | changes for entry in run_summary()["standings"]]


def held_out(tested, alone, together):
    """Four sites, each right on so many of its held-out labels."""
    shares = {"accuracy_alone": alone / tested, "accuracy_together": together / tested}
    return {"standings": standings(tested=tested, gain=(together - alone) / tested, kept_own_model=False, **shares)}


def test_a_run_with_labels_opens_with_its_suspect(report_of):
    found = cards(report_of(run_summary()))
    mean = sum(entry["gain"] for entry in standings()[:3]) / 4  # the fourth kept its own model
    assert next(iter(found)) == SUSPECT
    assert "site_3: It disagrees with its peers, who give it 3% of its expected weight" in found[SUSPECT][1]
    assert {question: card[::2] for question, card in found.items()} == {
        FINISH: ("Converged in 24 rounds", "good"),
        "What are the clusters?": ("3 clusters, one for each class", "plain"),
        GAIN: (f"Yes, by {100 * mean:.1f} points on average", "good"),
        SUSPECT: ("Yes: site_3", "warning"),
    }
    assert "beyond chance at site_0, site_1 and site_2." in found[GAIN][1]
    assert "counts as unchanged: site_3" in found[GAIN][1]


@pytest.mark.parametrize(
    ("changes", "question", "verdict"),
    [
        ({"converged": False}, FINISH, "Stopped after 24 rounds without converging"),
        ({"cluster_classes": ["a", "a", "b"]}, "What are the clusters?", "3 clusters for 2 classes"),
        ({"cluster_classes": [None] * 3}, "How many are there?", "3 clusters, chosen from the data"),
        (held_out(20, 16, 15), GAIN, "No clear difference"),
        (held_out(20, 14, 17), GAIN, "Yes, by 15.0 points on average"),
        (held_out(20, 17, 14), GAIN, "No, they lost 15.0 points on average"),
        (held_out(20, 14, 17) | {"layout": "columns"}, GAIN, "No clear difference"),
        (held_out(20, 10, 19) | {"layout": "columns"}, GAIN, "4 of 4 sites clearly gained"),
        ({"standings": standings(gain=None)}, GAIN, "Not measured"),
        ({"standings": standings(suspect=False, influence=0.3)}, SUSPECT, "No"),
        ({"standings": standings(suspect=False, influence=1 / 3)}, SUSPECT, "None stands out"),
        (
            {"standings": standings(suspect=False), "sizes": [[50, 50, 1]] * 3 + [[1, 0, 99]]},
            SUSPECT,
            "None was set aside, but look at site_3",
        ),
        ({"sites": 2}, SUSPECT, "Two sites cannot tell"),
        ({"scores": {"accuracy": 0.9123, "ari": 0.8}}, "How good is it, by the hidden labels?", "91.2% accurate"),
        ({"scores": {"ari": 0.8}}, "How good is it, by the hidden labels?", "Adjusted Rand index 0.8"),
    ],
)
def test_the_answers_follow_the_results(report_of, changes, question, verdict):
    assert cards(report_of(run_summary(**changes)))[question][0] == verdict


def test_the_federations_report_comes_from_its_summary_alone(rows_results, report_of):
    shared = report_of(json.loads((rows_results / "summary.json").read_text()))
    simulated = words(body(rows_results / "report.html")).replace(" Each name opens the site's own report.", "")
    assert simulated.split() == words(body(shared)).split()
    assert "patient" not in (rows_results / "report.html").read_text()
    links = [a.get("href") for a in body(rows_results / "report.html").iter("a") if a.get("href")[0] != "#"]
    assert [(rows_results / link).exists() for link in links] == [True] * 3


def test_a_site_sees_its_own_least_certain_objects_and_no_others(rows_results):
    rows = body(rows_results / "sites/east/report.html").findall(".//section[@id='to-label-next']//tbody/tr")
    listed = [row[0][0].text for row in rows]
    memberships = pl.read_csv(rows_results / "sites/east/memberships.csv")
    torn = memberships.filter(pl.col("label").is_null(), pl.max_horizontal(pl.col("^cluster_.*$")) < 0.9)
    assert listed
    assert set(listed) == set(torn["id"])  # whole, though they are long
    assert "To label next" in words(body(rows_results / "sites/east/report.html").find(".//nav"))


def test_together_is_one_figure_in_the_table_and_its_bar(report_of):
    summary = run_summary()
    summary["standings"][3] |= {"accuracy_alone": 0.826, "accuracy_together": 0.174, "gain": -0.652}
    assert table(report_of(summary), "Accuracy on held-out labels")[4][2:5] == ["82.6%", "17.4%", "−65.2"]
    dots = [line.get_xydata().tolist() for line in plot_gains(summary).axes[0].lines if line.get_marker() == "o"]
    assert dots[-2:] == [[[0.826, 3]], [[0.174, 3]]]


def test_the_programs_own_words_stay_in_the_technical_details(rows_results):
    main = body(rows_results / "report.html")[0]
    main.remove(main.find("section[@id='technical-details']"))
    assert not re.search(r"\bJ\b|Rows ?Round|[Ww]ild|[Cc]lear-cut|own centres", words(main))


def test_in_columns_a_site_sees_the_clusters_in_its_features(columns_results):
    shared, own = (words(body(columns_results / path)) for path in ("report.html", "sites/east/report.html"))
    assert "east_0" in own
    assert "patient" not in shared
    assert "360 objects" in shared  # not once for each site


def test_a_deployed_sites_folder_gets_one_report(rows_results, tmp_path):
    shutil.copy(rows_results / "sites/east/overview.json", tmp_path)
    summary = json.loads((rows_results / "summary.json").read_text()) | {"site": "east"}
    assert write_report(saved(summary, tmp_path)).read_text() == (rows_results / "sites/east/report.html").read_text()


def test_a_leftover_overview_stays_out_of_the_federations_report(rows_results, tmp_path):
    shutil.copy(rows_results / "sites/east/overview.json", tmp_path)
    assert "patient" not in write_report(saved(run_summary(), tmp_path)).read_text()


def test_the_command_draws_one_tables_report_again(rows_results, tmp_path):
    def command(*arguments):
        return subprocess.run([sys.executable, "-m", "s2cfcm", *arguments], capture_output=True, text=True)

    command("cluster", rows_results.parent / "north.csv", "--out", tmp_path / "out").check_returncode()
    (tmp_path / "out/report.html").unlink(missing_ok=True)
    assert command("report", tmp_path / "out").stdout.strip() == str(tmp_path / "out/report.html")
    sections = [section.get("id") for section in body(tmp_path / "out/report.html").iter("section")]
    assert sections == ["clusters", "classes", "objects", "to-label-next", "methods", "technical-details"]
    refused = command("report", tmp_path)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)


def test_clusters_are_described_in_own_units_and_by_each_column_once(report_of):
    features = {"features": ["mass", "sex = female", "sex = male", "year"], "feature_units": [800, 1, 1, 2]}
    profiles = [[3700, 0.9, 0.1, 2008], [5100, 0.4, 0.6, 2008.1]]
    page = report_of(run_summary(1, 4, 2, sizes=[[10, 10]], profiles=profiles) | features)
    assert [row[1] for row in table(page, "Sizes and traits")[1:]] == [
        "lower mass (3,700 vs 4,400), sex = female more often (90% vs 65%)",
        "higher mass (5,100 vs 4,400), sex = male more often (60% vs 35%)",
    ]
    assert "They differ most in mass, sex and year." in cards(page)["What are the clusters?"][1]
    assert "3 features" in words(body(page).find(".//header"))


def test_a_released_runs_yes_no_column_reads_as_a_share(report_of):
    features = {"features": ["sex", "fraction"], "feature_units": [0.41, 0.1]}
    page = report_of(run_summary(1, 2, 2, sizes=[[10, 10]], profiles=[[1, 0.3], [0.58, 0.5]]) | features)
    assert table(page, "Sizes and traits")[1][1] == "lower fraction (0.300 vs 0.400), sex = 1 more often (100% vs 79%)"


def test_awkward_names_are_shown_as_typed(report_of):
    shown = {cell.text for cell in body(report_of(run_summary(sites=8, awkward=True))).iter("td")}
    assert set(AWKWARD[:6]) <= {text.strip() for text in shown if text}


def test_a_sites_name_cannot_lead_out_of_the_folder(rows_results, tmp_path):
    shutil.copy(rows_results / "sites/east/overview.json", tmp_path)
    (tmp_path / "out/sites").mkdir(parents=True)
    write_report(saved(run_summary(2) | {"sites": ["../..", "b"]}, tmp_path / "out"))
    assert list(tmp_path.rglob("report.html")) == [tmp_path / "out/report.html"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: run_summary(sites=600, features=50, clusters=45, rounds=300, awkward=True),
        lambda: run_summary(sites=2, features=4000, clusters=1, rounds=900, awkward=True, notes=["x" * 999] * 5000),
        lambda: run_summary(sites=30, features=30, clusters=1000, awkward=True),
        lambda: study_summary({"a": list(range(30)), "b": [f"{k}" * 99 for k in range(10)]}, AWKWARD),
    ],
    ids=["sites", "features and rounds", "clusters", "settings"],
)
def test_a_report_stays_under_two_megabytes(report_of, make):
    assert report_of(make()).stat().st_size < 2e6


@pytest.mark.parametrize("objective", [0.0, -1e-300, 1e15, 12345.678])
def test_one_round_of_one_cluster_can_be_drawn(report_of, objective):
    summary = run_summary(sites=3, features=1, clusters=1, rounds=1, sizes=[[0]] * 3, traffic={}, model={}, validity={})
    summary["history"][0] |= {"objective": objective, "terms": {}, "influence": []}
    page = report_of(summary)
    assert cards(page)[FINISH][0] == "Converged in 1 round"
    assert "nan" not in words(body(page)).split()


@pytest.mark.parametrize(
    ("changes", "alone", "pooled"),
    [
        ({}, "Yes", "No clear difference"),
        ({"sweep": {"split.labelled": [0.01, 0.1]}}, "Yes, in every setting", "No clear difference"),
        ({"repeats": 1}, "Too few repeats to tell", "Too few repeats to tell"),
    ],
)
def test_a_study_claims_only_what_its_intervals_support(report_of, changes, alone, pooled):
    found = cards(report_of(study_summary(**changes)))
    assert [found[f"Is it better than {rival}?"][0] for rival in ("alone", "pooled")] == [alone, pooled]
    assert "In “alone”, each site fits its own table" in found["Is it better than alone?"][1]
    assert "+5.0" in found["Is it better than alone?"][1]


def test_a_setting_that_may_be_chance_is_not_quoted_as_the_win(report_of):
    summary = study_summary({"labelled": [0.01, 0.1]})
    first, second = (e for e in summary["differences"] if (e["method"], e["score"]) == ("pooled", "accuracy"))
    second |= {"mean": 0.02, "low": 0.01, "high": 0.03}
    verdict, detail, _ = cards(report_of(summary))["Is it better than pooled?"]
    assert (verdict, first["mean"]) == ("Yes, in 1 of 2 settings", 0.1)
    assert "Clearly ahead: +2.0 with labelled = 0.1 (95% interval +1.0 to +3.0). May be chance: +10.0" in detail


@pytest.mark.parametrize(("repeats", "verdict"), [(2, "No clear difference"), (6, "Yes")])
def test_a_few_repeats_that_agree_exactly_are_no_clear_win(report_of, repeats, verdict):
    summary = study_summary(repeats=repeats)
    for entry in summary["differences"]:
        entry |= {"low": entry["mean"], "high": entry["mean"]}
    assert cards(report_of(summary))["Is it better than alone?"][0] == verdict


def test_an_applied_model_claims_no_gain_and_no_weights(report_of, capsys):
    summary = run_summary(settings={"layout": "rows", "apply": "earlier"})
    assert GAIN not in cards(report_of(summary))
    display.conclude(summary, None)
    assert "β" not in capsys.readouterr().out


def test_a_sweep_with_no_hidden_labels_opens_with_the_best_fit(report_of):
    means = [
        {"setting": setting, "method": "joint", "score": score, "n": 1, "mean": mean}
        for score, values in {"rounds": (5, 9, 20), "validity_xie_beni": (0.5, 0.2, 0.9)}.items()
        for setting, mean in enumerate(values)
    ]
    scored = {"means": means, "scores": ["rounds", "validity_xie_beni"], "headline": "rounds", "by_site": []}
    page = report_of(study_summary({"clusters": [2, 3, 4]}, ["joint"], 1, **scored))
    assert next(iter(cards(page).values()))[0] == "clusters = 3, by 1 of 1 index"
    assert "Mean Xie–Beni by clusters" in words(body(page))


def test_a_stages_sparkline_falls_with_the_objective_and_breaks_at_a_restart(report_of):
    summary = run_summary(rounds=5)
    for entry, value, restarted in zip(summary["history"], (9, 7, 8, 5, 4), (1, 0, 1, 0, 0), strict=True):
        entry |= {"stage": "pool", "objective": value, "restarted": bool(restarted)}
    lines = [line.get("points") for line in body(report_of(summary)).iter("polyline")]
    assert lines == ["0.0,0.0 25.0,40.0", "50.0,20.0 75.0,80.0 100.0,100.0"]


def test_a_study_says_when_it_is_behind(report_of):
    summary = study_summary()
    for entry in summary["differences"]:
        entry |= {"mean": -entry["mean"], "low": -entry["high"], "high": -entry["low"]}
    assert cards(report_of(summary))["Is it better than alone?"][::2] == ("No, it is worse", "warning")


def test_a_study_in_which_everything_failed_says_why(report_of):
    failure = {"setting": 0, "repeat": 3, "method": "alone", "error": "<b>too few</b> objects"}
    nothing = {key: [] for key in ("means", "differences", "by_site", "scores")}
    page = report_of(study_summary({"seed": [1]}, failed=30, failures=[failure], **nothing))
    assert cards(page)["Did every trial finish?"][0] == "Of 30 trials, 30 failed"
    assert failure["error"] in words(body(page))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "summary.json: No such file"),
        ('{"format": 1, "sit', "is damaged"),
        ("[]", "was not written by s2cfcm"),
        ('{"format": 2}', "newer s2cfcm"),
        ('{"format": 1, "kind": "sweep", "runs": []}', "Name one run's folder"),
        ('{"format": 1}', "is damaged: run: Field required"),
        (json.dumps(run_summary(objects=[1])), "one entry for each site"),
        (json.dumps(run_summary(feature_units=[1.0])), "do not fit the features"),
        (json.dumps(run_summary(beta=[[float("nan")] * 4] * 4)), "NaN is not a number"),
        (json.dumps(study_summary(methods=("joint",)) | {"methods": []}), "that the study lacks"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_results_are_refused_and_the_old_report_is_kept(tmp_path, text, message):
    (tmp_path / "report.html").write_text("earlier")
    if text:
        (tmp_path / "summary.json").write_text(text)
    with pytest.raises(InputError, match=message):
        write_report(tmp_path)
    assert (tmp_path / "report.html").read_text() == "earlier"


def test_a_run_with_no_survival_curves_needs_no_heavy_library(rows_results):
    code = "import sys; from s2cfcm.report import write_report; write_report(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, rows_results], text=True).split()
    assert not {"matplotlib", "numba", "polars", "scipy", "sklearn", "grpc"} & set(loaded)
