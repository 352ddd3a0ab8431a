"""Which cells count, what an event is, and mistakes in naming them."""

import numpy as np
import pandas as pd
import pytest

import s2cfcm
from s2cfcm.simulation.memory import fit_tables
from s2cfcm_common.analysis import choosing, tabulation
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature
from s2cfcm_common.queries.describing import Endpoint
from s2cfcm_common.settings.method import Method
from s2cfcm_site.tables import table_from_data
from studies import EXACT, analysed, by_site, outcome, study


@pytest.fixture(scope="module")
def frame():
    return study((120, 100, 90))


def test_a_sites_placeholder_is_missing_and_a_wild_cell_is_not_clipped(frame):
    frame = frame.assign(bmi=frame.bmi.mask(frame.site == "s2", 0))
    frame.loc[0, "score"] = 4000
    summary, _ = analysed(frame, model=EXACT)
    overall = {row["variable"]: row for row in summary["table1"] if row["cluster"] == "all"}
    assert overall["bmi"]["missing"] == 90
    assert overall["bmi"]["mean"] == pytest.approx(frame.bmi[frame.site != "s2"].mean())
    assert overall["score"]["sd"] == pytest.approx(frame.score.std())


def test_events_however_they_are_coded(frame):
    died = frame.died.to_numpy()
    codings = {
        "words": np.where(died, "Dead", "Alive"),
        "flags": died == 1,
        "one and two": died + 1,
        "causes": died * (1 + np.arange(len(died)) % 3),
        "status": np.where(died, "gone", "here"),
    }
    levels = {"causes": "not 0", "status": "gone"}
    outcomes = [{"time": "days", "event": name, "level": levels.get(name, "")} for name in codings]
    summary, _ = analysed(frame.drop(columns="died").assign(**codings), model=EXACT, outcomes=outcomes)
    assert [own["overall"]["events"] for own in summary["outcomes"]] == [died.sum()] * len(codings)


def test_codes_that_could_mean_several_things_give_no_survival(frame):
    codings = {
        "one site counts from 1": frame.died + (frame.site == "s0"),
        "signs": 2 * frame.died - 1,
        "9 for not known": frame.died.mask(frame.index % 8 == 0, 9),
    }
    outcomes = [{"time": "days", "event": name} for name in ("died", *codings)]
    summary, _ = analysed(frame.assign(**codings), model=EXACT, outcomes=outcomes)
    assert [own["outcome"] for own in summary["outcomes"]] == ["died"]
    assert sum("Survival was left out" in note for note in summary["notes"]) == len(codings)


@pytest.mark.parametrize(("counts", "level"), [([90, 40, 4, 0], "1"), ([4, 90, 40, 0], "2"), ([90, 40, 0, 4], "1")])
def test_a_third_code_that_noise_could_explain_costs_no_outcome(counts, level):
    surveyed = tabulation._by_digits(tabulation.Subject(Feature("died")), np.array(counts, float), noise=1.0)
    assert [own.level for own in choosing.definitions(surveyed, Endpoint("died", "days"))] == [level]


def test_an_outcome_of_several_levels_and_one_that_a_site_lacks(frame):
    sites = by_site(frame.assign(discharge=np.array(["home", "ward", "hospice"])[np.arange(len(frame)) % 3]))
    sites["s1"] = sites["s1"].drop(columns="stay")
    method = Method(layout="rows", clusters=3, features=["age", "bmi"], outcomes=["stay", "discharge"], model=EXACT)
    summary = fit_tables(method, {name: table_from_data(rows) for name, rows in sites.items()}).summary
    assert [own["outcome"] for own in summary["outcomes"]][1:] == [
        f"discharge = {k}" for k in ("home", "hospice", "ward")
    ]
    assert outcome(summary, "stay")["overall"]["estimate"] == pytest.approx(frame.stay[frame.site != "s1"].mean())
    assert any("'stay' counts as missing at 's1'" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        (["dead"], "No site offers"),
        ([{"time": "sex", "event": "died"}], "holds text"),
        ([{"time": "days", "event": "sex"}], "not clear which"),
        ([{"event": "readmitted", "level": "maybe"}], "no site names a level"),
        ([{"event": "died", "level": "yes"}], "holds numbers"),
        ([{"event": "died", "level": "not yet"}], "holds numbers"),
    ],
)
def test_mistakes(frame, outcomes, words):
    with pytest.raises(InputError, match=words):
        analysed(frame, outcomes=outcomes)


def test_files_whose_times_look_like_ids_and_whose_outcome_is_ignored(frame, tmp_path):
    frame = frame.assign(days=np.random.default_rng(0).permutation(len(frame)) + 1, site="one")
    by_site(frame)["one"].rename(columns={"sex": "=sex"}).to_csv(tmp_path / "one.csv", index=False)
    keys = {"layout": "rows", "clusters": 3, "model": EXACT, "schema": {"ignore": ["died"]}, "describe": "=sex"}
    keys |= {"outcomes": {"time": "days", "event": "died"}, "sites": [{"name": "one", "data": tmp_path / "one.csv"}]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("s2cfcm.experiments.running.write_report", lambda folder: None)
        s2cfcm.run(keys, tmp_path / "out", in_process=True, progress=False)
    assert pd.read_csv(tmp_path / "out/outcomes.csv").events.sum() == frame.died.sum()
    assert pd.read_csv(tmp_path / "out/survival.csv").time.max() > 300
    assert "'=sex" in set(pd.read_csv(tmp_path / "out/table1.csv").variable)
