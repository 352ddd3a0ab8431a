"""Table 1 and outcomes with noise, under a budget, and with small cells."""

import numpy as np
import pytest
from scipy.optimize import linprog

from s2cfcm_common.analysis.suppression import Counts
from studies import HAZARDS, RATES, STAYS, analysed, outcome, study

MIN_SUPPORT = 5


@pytest.mark.parametrize("seed", range(3))
def test_default_noise_moves_table_1_far_less_than_sampling_does(seed):
    summary, frame = analysed(study(seed=seed))
    sizes = dict(enumerate(np.sum(summary["sizes"], 0))) | {"all": len(frame)}
    errors = []
    for row in summary["table1"]:
        cells = (frame if row["cluster"] == "all" else frame[frame.cluster == row["cluster"]])[row["variable"]].dropna()
        assert row["n"] + row["missing"] == sizes[row["cluster"]]
        if row["level"] is None:
            errors.append((row["mean"] - cells.mean()) / cells.sem())
            # In ranks, since a median that falls between two clusters moves far with any sample.
            beyond = max((cells < row["median"]).mean(), (cells > row["median"]).mean(), 0.5)
            errors.append((beyond - 0.5) / np.sqrt(0.25 / len(cells)))
            # A far value counts as a nearer one, which bounds its part in the sums.
            assert 0.85 * cells.clip(upper=cells.quantile(0.99)).std() < row["sd"] < 1.15 * cells.std()
    assert np.sqrt(np.mean(np.square(errors))) < 0.7
    assert {row["missing"] for row in summary["table1"] if row["variable"] in ("age", "bmi", "marker")} == {0}


def test_a_budget_pays_for_it_all_and_the_intervals_widen():
    frame = study((4000, 3000, 3000), apart=10)
    summary, found = analysed(frame, model={"epsilon": 3})
    exact, _ = analysed(frame, model={"noise": 0}, table1=False)
    assert (found.cluster == found.subtype).mean() > 0.99
    assert summary["privacy"]["guaranteed"]
    assert summary["privacy"]["epsilon"] <= 3
    for name, truth in (("readmitted", RATES), ("stay", STAYS), ("died", HAZARDS)):
        noisy, plain = (outcome(own, name)["clusters"][2] for own in (summary, exact))
        width = noisy["high"] - noisy["low"]
        assert width > 1.04 * (plain["high"] - plain["low"])
        assert abs(noisy["estimate"] - truth[2]) < width < 1.5 * truth[2]
    ages = [row["mean"] for row in summary["table1"] if row["variable"] == "age"][1:]
    assert ages == pytest.approx(found.groupby("cluster").age.mean().tolist(), abs=2)


def test_no_small_count_can_be_solved_for():
    """By linear programming, from the cells that are shown and all the totals that are."""
    rng, tried = np.random.default_rng(0), 0
    for _ in range(25):
        table = rng.choice([0, 1, 2, 4, 6, 30], (rng.integers(1, 5), rng.integers(2, 5)))
        table[:, 0] += MIN_SUPPORT * (table.sum(1) < MIN_SUPPORT)
        counts = Counts.of(1.0 * table, np.zeros(len(table)), table.sum(1), 0, MIN_SUPPORT)
        assert (counts.levels[:-1] == table).all()
        cells = np.eye(table.size).reshape(*table.shape, -1)
        known = np.vstack([np.vstack([cells, cells.sum(0)[None]])[~counts.levels_hidden], cells.sum(1)])
        for cell in cells[(table > 0) & (table < MIN_SUPPORT)]:
            low, high = (sign * linprog(sign * cell, A_eq=known, b_eq=known @ table.ravel()).fun for sign in (1, -1))
            assert low == pytest.approx(0)
            assert high >= MIN_SUPPORT - 1e-6
            tried += 1
    assert tried > 50


@pytest.fixture(scope="module")
def with_rare_things():
    """Subtype 2 has two men and one missing income, and two readmissions at one site. Subtype 1 has two deaths."""
    frame = study(gaps=0, apart=10)
    last, middle = (frame.index[frame.subtype == subtype] for subtype in (2, 1))
    frame.loc[last, "sex"] = ["male"] * 2 + ["female"] * (len(last) - 2)
    frame.loc[last[0], "income"] = np.nan
    at_one_site = last[frame.site[last] == "s1"]
    frame.loc[at_one_site, "readmitted"] = ["yes"] * 2 + ["no"] * (len(at_one_site) - 2)
    frame.loc[middle, "relapsed"] = [1] * 2 + [0] * (len(middle) - 2)
    frame["relapsed"] = frame.relapsed.fillna(frame.died)
    return frame


def small_counts(frame, **model):
    """Where a count from 1 to MIN_SUPPORT − 1 stands, or follows from a total less its other parts."""
    outcomes = ["readmitted", "relapsed", {"time": "days", "event": "died"}]
    summary, _ = analysed(frame, model=model, outcomes=outcomes)
    sizes, found = np.sum(summary["sizes"], 0).tolist(), set()

    def check(name, parts, total=None):
        shown = [part for part in parts if part is not None]
        rest = [] if total is None else [total - sum(shown)]
        if any(0 < count < MIN_SUPPORT for count in shown + rest * (len(shown) < len(parts))):
            found.add(name)

    rows = {(row["variable"], row["level"], row["cluster"]): row for row in summary["table1"]}
    for level in ("male", "female"):
        check("sex", [rows["sex", level, k]["count"] for k in range(3)], rows["sex", level, "all"]["count"])
    check("income", [rows["income", None, k]["missing"] for k in range(3)], rows["income", None, "all"]["missing"])
    for k, size in enumerate(sizes):
        shares = [rows["sex", level, k]["share"] for level in ("male", "female")]
        check("sex", [None if share is None else round(share * size) for share in shares], size)
        check("income", [rows["income", None, k]["n"], None], size)
    for own in summary["outcomes"]:
        check(own["outcome"], [cluster["events"] for cluster in own["clusters"]], own["overall"]["events"])
        for k, cluster in enumerate(own["clusters"]):
            check(own["outcome"], [site["clusters"][k]["events"] for site in own["by_site"]], cluster["events"])
        for curve in own["curves"]:
            check("curve", (-np.diff(curve["at_risk"])).tolist())
    return found


def test_small_cells_show_only_without_min_support(with_rare_things):
    everywhere = {"sex", "income", "readmitted", "relapsed", "curve"}
    assert small_counts(with_rare_things, noise=0, min_support=0) >= everywhere
    assert not small_counts(with_rare_things, noise=0, min_support=MIN_SUPPORT)
    assert not small_counts(with_rare_things, min_support=MIN_SUPPORT)
