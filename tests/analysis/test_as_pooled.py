"""With noise off, every statistic is what pandas, SciPy and statsmodels give on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.proportion import proportion_confint

from studies import EXACT, analysed, outcome, study


@pytest.fixture(scope="module")
def run():
    return analysed(study(), model=EXACT)


@pytest.fixture(scope="module")
def two_clusters():
    return analysed(study().query("subtype < 2"), model=EXACT, clusters=2)


def members(frame, cluster):
    return frame if cluster == "all" else frame[frame.cluster == cluster]


def rows_of(summary, variable):
    rows = [row for row in summary["table1"] if row["variable"] == variable]
    assert {row["cluster"] for row in rows} == {"all", 0, 1, 2}
    return rows


def figures(record, *names):
    return [record[name] for name in names]


@pytest.mark.parametrize("variable", ["age", "bmi", "marker", "score", "income", "smoker"])
def test_numbers(run, variable):
    summary, frame = run
    for row in rows_of(summary, variable):
        cells = members(frame, row["cluster"])[variable]
        assert figures(row, "n", "missing") == [cells.count(), cells.isna().sum()]
        assert figures(row, "mean", "sd") == pytest.approx([cells.mean(), cells.std()], rel=1e-6, abs=1e-7)
        binning = 1e-9 if variable in ("age", "bmi", "smoker") else 0.02 * frame[variable].std()
        quartiles = cells.quantile([0.25, 0.5, 0.75]).tolist()
        assert figures(row, "q1", "median", "q3") == pytest.approx(quartiles, abs=binning)


def test_levels_and_standardised_differences(run):
    summary, frame = run
    for row in rows_of(summary, "sex"):
        cells = members(frame, row["cluster"]).sex.dropna()
        assert figures(row, "n", "count") == [len(cells), (cells == row["level"]).sum()]
        assert row["share"] == pytest.approx((cells == row["level"]).mean())
    for variable, cells, ddof in (("score", frame.score, 1), ("sex", (frame.sex.dropna() == "male") * 1.0, 0)):
        rows = rows_of(summary, variable)[-4:]
        pairs = [(cells[frame.cluster == k], cells[frame.cluster != k]) for k in range(3)]
        expected = [(a.mean() - b.mean()) / np.sqrt((a.var(ddof=ddof) + b.var(ddof=ddof)) / 2) for a, b in pairs]
        assert [row["smd"] for row in rows] == pytest.approx([np.abs(expected).max(), *expected], abs=1e-6)


def test_outcomes_are_neither_features_nor_in_table_1(run):
    summary, _ = run
    assert summary["features"] == ["age", "bmi", "marker", "score"]
    roles = {row["variable"]: row["role"] for row in summary["table1"]}
    assert roles == dict.fromkeys(summary["features"], "feature") | dict.fromkeys(
        ["sex", "smoker", "income"], "described"
    )


def estimates_with_rows(found, frame):
    for own in [found["overall"], *found["clusters"]]:
        yield own, members(frame, own["cluster"])
    for site in found["by_site"]:
        for own in site["clusters"]:
            yield own, members(frame[frame.site == site["site"]], own["cluster"])


def test_rates(run):
    summary, frame = run
    found, frame = outcome(summary, "readmitted"), frame.dropna(subset="readmitted")
    assert figures(found, "kind", "level") == ["rate", "yes"]
    for own, rows in estimates_with_rows(found, frame):
        events, n = (rows.readmitted == "yes").sum(), len(rows)
        expected = [n, events, events / n, *proportion_confint(events, n, method="wilson")]
        assert figures(own, "n", "events", "estimate", "low", "high") == pytest.approx(expected)
    pearson = stats.chi2_contingency(pd.crosstab(frame.cluster, frame.readmitted))
    assert figures(found["test"], "statistic", "df", "p") == pytest.approx([pearson.statistic, 2, pearson.pvalue])


def test_rates_within_sites(two_clusters):
    summary, frame = two_clusters
    found = outcome(summary, "readmitted")
    tables = [pd.crosstab(rows.cluster, rows.readmitted).to_numpy() for _, rows in frame.groupby("site")]
    expected = StratifiedTable(tables).test_null_odds()
    assert figures(found["adjusted_test"], "statistic", "p") == pytest.approx(
        [expected.statistic, expected.pvalue], 1e-5
    )
    log_odds = np.array([np.log(table[0, 0] * table[1, 1] / table[0, 1] / table[1, 0]) for table in tables])
    combined = combine_effects(log_odds, np.array([(1 / table).sum() for table in tables]))
    assert figures(found["heterogeneity"], "statistic", "df") == pytest.approx([combined.q, 2])
    assert found["heterogeneity"]["i2"] == pytest.approx(max(combined.i2, 0))


def test_means(run):
    summary, frame = run
    found, frame = outcome(summary, "stay"), frame.dropna(subset="stay")
    for own, rows in estimates_with_rows(found, frame):
        expected = [len(rows), rows.stay.mean(), *stats.ttest_1samp(rows.stay, 0).confidence_interval()]
        assert figures(own, "n", "estimate", "low", "high") == pytest.approx(expected)
    welch = anova_oneway(frame.stay, frame.cluster)
    assert figures(found["test"], "statistic", "p") == pytest.approx([welch.statistic, welch.pvalue], 1e-5)


def hazard_ratios(frame, reference, strata=None):
    others = [cluster for cluster in range(3) if cluster != reference]
    indicators = 1.0 * (frame.cluster.to_numpy()[:, None] == others)
    fit = PHReg(frame.days.to_numpy(), indicators, frame.died.to_numpy(), strata=strata, ties="efron").fit()
    return dict(zip(others, np.exp(np.column_stack([fit.params, fit.conf_int()])).tolist(), strict=True))


def test_hazard_ratios(run):
    summary, frame = run
    found = outcome(summary, "died")
    reference = frame.cluster.value_counts().idxmax()
    assert found["reference"] == reference
    assert figures(found["clusters"][reference], "estimate", "low") == [1, None]
    for cluster, expected in hazard_ratios(frame, reference, frame.site.to_numpy()).items():
        own, rows = found["clusters"][cluster], members(frame, cluster)
        assert figures(own, "n", "events") == [len(rows), rows.died.sum()]
        assert figures(own, "estimate", "low", "high") == pytest.approx(expected, 1e-4)
    for site in found["by_site"]:
        for cluster, expected in hazard_ratios(frame[frame.site == site["site"]], reference).items():
            assert figures(site["clusters"][cluster], "estimate", "low", "high") == pytest.approx(expected, 1e-4)


def test_log_rank(run):
    summary, frame = run
    found = outcome(summary, "died")
    columns = frame.days.to_numpy(), frame.died.to_numpy(), frame.cluster.to_numpy()
    assert found["adjusted_test"]["statistic"] == pytest.approx(
        survdiff(*columns, strata=frame.site.to_numpy())[0], 1e-5
    )
    assert found["test"]["statistic"] == pytest.approx(survdiff(*columns)[0], 1e-5)


def test_kaplan_meier(run):
    summary, frame = run
    for curve in outcome(summary, "died")["curves"]:
        rows = members(frame, curve["cluster"])
        expected = SurvfuncRight(rows.days, rows.died)
        places = np.searchsorted(curve["time"], expected.surv_times)
        assert np.array(curve["time"])[places].tolist() == expected.surv_times.tolist()
        assert np.array(curve["survival"])[places] == pytest.approx(expected.surv_prob)
        assert np.array(curve["at_risk"])[places].tolist() == expected.n_risk.tolist()
        stretch = np.exp(1.959964 * expected.surv_prob_se / expected.surv_prob / -np.log(expected.surv_prob))
        assert np.array(curve["low"])[places] == pytest.approx(expected.surv_prob**stretch, 1e-5)
