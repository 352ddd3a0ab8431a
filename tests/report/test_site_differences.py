"""Which columns differ at which site, and how far clusters coincide with sites."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import normalized_mutual_info_score

from report.samples import AWKWARD, cards, run_summary, saved, table
from s2cfcm import S2CFCM, display
from s2cfcm.deployment import copies
from s2cfcm.report import write_report
from s2cfcm_coordinator.rows.contrasts import site_nmi

ENTRY = {"site": "site_0", "feature": "pulse", "offset": 6.93, "deviations": 0.63, "factor": None, "removed": True}


def clinics(shares=(0.5,) * 5, objects=400):
    """Two groups, which differ in all but `crp`."""
    rng = np.random.default_rng(0)
    tables = []
    for share in shares:
        x = rng.normal(size=(4, objects)) + 4 * (rng.random(objects) < share) * np.c_[[1, 1, 1, 0]]
        columns = {"mass": 60 + 5 * x[0], "glucose": 5 + x[1] / 2, "pulse": 60 + 5 * x[2], "crp": np.exp(x[3])}
        tables.append(pl.DataFrame(columns))
    return tables


def differences(tables):
    summary = S2CFCM(n_clusters=2).fit(tables).summary_
    return {(own["site"], own["feature"]): own for own in summary["differences"]}, summary


def test_sites_that_only_hold_other_shares_do_not_differ():
    found, summary = differences(clinics((0.2, 0.4, 0.5, 0.6, 0.8)))
    assert not found
    assert 0 < summary["site_nmi"] < 0.1
    assert not any("coincide" in note for note in summary["notes"])


def test_offsets_are_in_the_columns_own_units():
    tables = clinics()
    tables[1] = tables[1].with_columns(pl.col("pulse") - 7.5, pl.col("crp") * 1.6)
    found, summary = differences(tables)
    assert found.keys() == {("site1", "pulse"), ("site1", "crp")}
    # The site is a fifth of the federation, so it moves the federation's mean by a fifth of its shift.
    assert found["site1", "pulse"]["offset"] == pytest.approx(-6, abs=1)
    assert found["site1", "pulse"]["deviations"] == pytest.approx(-6 / 11.5, abs=0.1)
    assert found["site1", "crp"]["offset"] == pytest.approx(1.8 * (1.6**0.8 - 1), abs=0.3)
    assert all(own["removed"] and own["factor"] is None for own in found.values())
    assert any(note.startswith("site1: Runs higher in 'crp' and lower in 'pulse'") for note in summary["notes"])


@pytest.mark.parametrize(("column", "factor", "mean"), [("mass", 2.2, 70), ("glucose", 18, 6), ("glucose", 1 / 18, 6)])
def test_other_units_are_given_as_a_factor(column, factor, mean):
    tables = clinics()
    tables[2] = tables[2].with_columns(pl.col(column) * factor)
    found, summary = differences(tables)
    assert found.keys() == {("site2", column)}
    assert found["site2", column]["factor"] == pytest.approx(factor, rel=0.05)
    assert found["site2", column]["offset"] == pytest.approx(mean * (factor - 1), rel=0.1)
    assert not found["site2", column]["removed"]
    assert sum(note.startswith("site2: ") and "in other units" in note for note in summary["notes"]) == 1


def test_the_mutual_information_is_scikit_learns():
    sizes = np.array([[30, 5, 0], [4, 20, 9], [0, 0, 0], [1, 2, 50]])
    sites, clusters = np.repeat(np.indices(sizes.shape).reshape(2, -1), sizes.ravel(), axis=1)
    assert site_nmi(sizes) == pytest.approx(normalized_mutual_info_score(sites, clusters))
    assert site_nmi(sizes[:, :1]) == 0
    assert site_nmi(sizes[:1]) is None


def test_clusters_that_are_the_sites_are_warned_of(tmp_path, capsys):
    rng = np.random.default_rng(0)
    tables = [
        pl.DataFrame({"age": rng.normal(size=150), **{name: [maker] * 150 for name in ("scanner", "assay", "form")}})
        for maker in "aabb"
    ]
    summary = S2CFCM(n_clusters=2).fit(tables).summary_
    assert summary["site_nmi"] == pytest.approx(2 / 3, abs=0.02)
    display.conclude(summary, None)
    assert "Are they just the sites? Largely, yes" in capsys.readouterr().out
    _, detail, tone = cards(write_report(saved(summary, tmp_path)))["Are they just the sites?"]
    assert tone == "warning"
    assert "which holds 25% of all" in detail


def test_the_report_and_the_terminal_show_them_as_text(tmp_path, capsys):
    rescaled = ENTRY | {"feature": AWKWARD[2], "offset": 98.2, "deviations": 0.5, "factor": 18.2, "removed": False}
    summary = run_summary(differences=[ENTRY] * 6 + [rescaled], site_nmi=0.123)
    assert table(write_report(saved(summary, tmp_path)), "Columns that differ at a site")[1:3] == [
        ["site_0", AWKWARD[2], "+98", "+0.5", "other units? × 18"],
        ["site_0", "pulse", "+6.9", "+0.63", "removed"],
    ]
    display.conclude(summary, None)
    assert "Columns that differ at a site: the first 5 of 7" in capsys.readouterr().out


def test_a_sites_copy_lists_only_the_sites_that_it_names():
    summary = run_summary(sites=copies.MAX_NAMED + 5, settings={})
    summary["differences"] = [ENTRY | {"site": name} for name in summary["sites"]]
    copy = copies.copy_for(summary, 0)
    assert [own["site"] for own in copy["differences"]] == copy["sites"][:-1]
