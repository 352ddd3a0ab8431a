"""What a run without labels opens with, and its Table 1, outcomes and validation."""

import pytest

from report.samples import cards, clinical_summary, noted, saved, table, validated
from s2cfcm import display
from s2cfcm.report import answers, clusters, write_report
from s2cfcm.report.records import read_run

GROUPS, MANY, STABLE = "Are there distinct groups?", "How many are there?", "How stable are they?"
SITES, OUTCOMES, HOLD = "Are they just the sites?", "How do their outcomes differ?", "Do the clusters hold here?"


def answer(summary, question):
    run = read_run(summary)
    return next(own for own in answers.opening(run, clusters.traits_of(run)) if own.question == question)


def evidence(*bics):
    return {"evidence": [{"clusters": count, "bic": bic} for count, bic in enumerate(bics, 1)]}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return write_report(saved(clinical_summary(), tmp_path_factory.mktemp("clinical")), paper=False)


def test_the_page_and_the_terminal_open_with_the_same_five_answers(page, capsys):
    found = [(question, card[0]) for question, card in cards(page).items()][:5]
    assert found == [
        (GROUPS, "Yes, by strong evidence"),
        (MANY, "3 clusters, chosen from the data"),
        (STABLE, "Every cluster is stable"),
        (SITES, "No"),
        (OUTCOMES, "Clearly in readmitted and died"),  # the third's p of 0.03 could be chance among three
    ]
    display.conclude(clinical_summary(), None)
    lines = [line for line in capsys.readouterr().out.splitlines() if not line.startswith(" ")]
    assert lines[:5] == [f"{question} {verdict}" for question, verdict in found]


@pytest.mark.parametrize(
    ("changes", "question", "verdict", "tone"),
    [
        (evidence(0, 5, 9), GROUPS, "There may be none", "warning"),
        (evidence(6, 5, 0), GROUPS, "The evidence is weak", "warning"),
        (evidence(30, 5, 0), GROUPS, "Probably", "plain"),
        (evidence(), GROUPS, "Not tested", "plain"),
        ({"settings": {"clusters": 3}}, MANY, "3 clusters, as was asked for", "plain"),
        ({"stability": [0.9, 0.74, 0.8]}, STABLE, "1 of 3 is not stable", "warning"),
        ({"stability": None, "resampling": None}, STABLE, "Not measured", "plain"),
        (
            {"resampling": {"resamples": 9, "without_site": [{"site": "site_2", "agreement": 0.3}]}},
            STABLE,
            "Stable, but they depend on site_2",
            "warning",
        ),
        ({"site_nmi": 0.25}, SITES, "In part", "warning"),
        ({"site_nmi": 0.6}, SITES, "Largely, yes", "warning"),
        ({"outcomes": []}, OUTCOMES, "No outcomes were named", "plain"),
    ],
)
def test_the_answers_follow_the_results(changes, question, verdict, tone):
    found = answer(clinical_summary(**changes), question)
    assert (found.verdict, found.tone) == (verdict, tone)


def test_a_difference_that_lies_between_the_sites_is_not_claimed():
    summary = clinical_summary()
    del summary["outcomes"][1:]
    summary["outcomes"][0]["adjusted_test"]["p"] = 0.4
    found = answer(summary, OUTCOMES)
    assert found.verdict == "No clear difference"
    assert [" ".join(point.split()) for point in found.points] == [
        "readmitted = yes: rate from 10.0% in Cluster 0 to 30.0% in Cluster 2 (p = 0.40, allowing for site). "
        "The sites' differences may explain it."
    ]


def test_table_1_gives_numbers_and_one_level_of_a_yes_no_column(page):
    header, counts, age, sex, smoker = table(page, "Characteristics by cluster (Table 1)")
    assert header == [
        "Variable",
        "All",
        "Cluster 0",
        "Cluster 1",
        "Cluster 2",
        "SMD",
    ]
    assert int(counts[1].replace(",", "")) == sum(map(sum, clinical_summary()["sizes"]))
    assert age[4] == "70.0 (8.0) 69.0 [64.0, 75.0] missing: 5"
    assert sex[:5] == ["sex = 1", "50 (50%)", "80 (80%)", "50 (50%)", "10 (10%)"]
    assert smoker[0] == "smoker = yes not clustered on"
    assert (
        table(page, "Sizes and traits, over all sites")[1][1]
        == "lower age (50.0 vs 60.0), sex = 1 more often (80% vs 50%)"
    )


def test_outcomes_come_with_their_intervals(page):
    assert table(page, "readmitted = yes")[2] == ["Cluster 1", "100", "11", "20.0% (16.0 to 25.0)"]
    assert [row[3] for row in table(page, "died (time to event)")[1:]] == [
        "1 (reference)",
        "2.00 (1.60 to 2.50)",
        "3.00 (2.40 to 3.75)",
    ]


def test_suppressed_figures_are_dashes(tmp_path):
    summary = validated(clinical_summary())
    for row in summary["table1"]:
        row |= dict.fromkeys(("n", "missing", "mean", "sd", "q1", "median", "q3", "share", "count", "smd"))
    for outcome in summary["outcomes"]:
        outcome |= dict.fromkeys(("test", "adjusted_test", "heterogeneity"))
        for entry in (*outcome["clusters"], outcome["overall"]):
            entry |= dict.fromkeys(("n", "events", "estimate", "low", "high"))
        for curve in outcome["curves"]:
            curve |= {key: [None] * len(curve["time"]) for key in ("at_risk", "survival", "low", "high")}
    page = write_report(saved(summary, tmp_path), paper=False)
    assert table(page, "died (time to event)")[1] == ["Cluster 0", "–", "–", "–"]
    assert cards(page)[OUTCOMES][0] == "Too few objects or events to tell"
    assert "None" not in page.read_text(encoding="utf-8").replace("None stands", "")


@pytest.mark.parametrize(
    ("changes", "findings", "verdict"),
    [
        ({}, [], "Nothing contradicts them"),
        ({"shares_test": {"name": "", "statistic": 12, "df": 2, "p": 0.002}}, [], "Yes, but in other proportions"),
        ({"profiles": [{"cluster": k, "correlation": None} for k in range(3)]}, [], "Too little to compare"),
        ({}, [("It took part in the fit.", "site_0", "validation", "warning")], "There are doubts"),
    ],
)
def test_a_validation_opens_with_whether_the_clusters_hold(changes, findings, verdict):
    run = read_run(validated(clinical_summary(), **changes) | noted(*findings))
    first = answers.opening(run, ())[0]
    assert (first.question, first.verdict) == (HOLD, verdict)
    assert set(run.notes) <= set(first.points)
