"""In the columns layout each site reports on its own columns."""

import numpy as np
import pytest
from statsmodels.duration.survfunc import survdiff

from s2cfcm import S2CFCM
from s2cfcm_common.errors import InputError
from studies import ANALYSIS, EXACT, outcome, study

HELD = {
    "clinic": ["age", "bmi", "sex", "smoker", "readmitted"],
    "lab": ["marker", "score", "income", "stay", "days", "died"],
}


@pytest.fixture(scope="module")
def frame():
    return study((400,))


def fitted(frame, held=HELD, **settings):
    estimator = S2CFCM("columns", 3, **ANALYSIS, **settings).fit({site: frame[names] for site, names in held.items()})
    return estimator.summary_, dict(zip(held, estimator.labels_, strict=True))


def test_each_column_is_summarised_by_its_holders_clusters(frame):
    summary, clusters = fitted(frame, **EXACT)
    rows = [row for row in summary["table1"] if row["mean"] is not None and row["cluster"] != "all"]
    assert {row["variable"] for row in rows} == {"age", "bmi", "smoker", "marker", "score", "income"}
    for row in rows:
        assert row["variable"] in HELD[row["site"]]
        assert row["mean"] == pytest.approx(frame[row["variable"]][clusters[row["site"]] == row["cluster"]].mean())
    died = outcome(summary, "died")
    assert died["site"] == "lab"
    expected = survdiff(frame.days.to_numpy(), frame.died.to_numpy(), clusters["lab"])[0]
    assert died["test"]["statistic"] == pytest.approx(expected)


def test_by_default_the_tables_have_noise_that_a_second_run_repeats(frame):
    (summary, clusters), (again, _) = fitted(frame), fitted(frame)
    errors = [own["estimate"] for own in outcome(summary, "stay")["clusters"]] - frame.stay.groupby(
        clusters["lab"]
    ).mean()
    assert 1e-4 < np.abs(errors).max() < 0.5
    assert again["outcomes"] == summary["outcomes"]


def test_an_event_and_its_time_must_be_at_one_site(frame):
    with pytest.raises(InputError, match="no site holds both 'died' and 'days'"):
        fitted(frame, {"clinic": [*HELD["clinic"], "died"], "lab": HELD["lab"][:-1]})
