"""Runs on a changed table: routine by default, and refused under `policy.min_change`."""

import numpy as np
import polars as pl
import pytest

from s2cfcm import InputError, RunError
from s2cfcm_site import ledger
from s2cfcm_site.tables import table_from_data

RNG = np.random.default_rng(0)
ALL = pl.DataFrame(
    {
        "age": RNG.integers(20, 90, 400).astype(float),
        "dose": pl.Series(RNG.normal(size=400)).scatter([5, 6], None),
        "ward": RNG.choice(["a", "b", "c"], 400),
        "label": pl.Series(RNG.choice(["ill", "well"], 400)).scatter(range(100, 400), None),
    }
)
FIRST = ALL[:300]


def edited(frame, column, rows, value):
    return frame.with_columns(frame[column].clone().scatter(rows, value))


def admit(frame, path, min_change=3):
    ledger.Ledger.open(path.parent).admit(table_from_data(frame.drop("label"), frame["label"]), min_change)


TOO_NEAR = {
    "one more": ALL[:301],
    "two fewer": FIRST[2:],
    "two replaced": ALL[2:302],
    "a cell corrected": edited(FIRST, "age", [7], 101.0),
    "a cell emptied": edited(FIRST, "dose", [7], None),
    "a new category": edited(FIRST, "ward", [7], "0"),
    "two more labels": edited(FIRST, "label", [150, 151], "ill"),
    "one more, among many new labels": edited(ALL[:301], "label", range(100, 200), "ill"),
    "one more, with a column dropped": ALL[:301].drop("dose"),
    "one more, in another order": ALL[:301].reverse().select("ward", "label", "dose", "age"),
}
FAR_ENOUGH = {
    "the same": FIRST,
    "the same, in another order": FIRST.reverse().select("ward", "label", "dose", "age"),
    "a column dropped": FIRST.drop("dose"),
    "three more": ALL[:303],
    "three more that are alike": pl.concat([FIRST, *[ALL[-1]] * 3]),
    "three corrected": edited(FIRST, "age", [7, 8, 9], 101.0),
    "four more and three fewer": ALL[3:304],
    "three more labels": edited(FIRST, "label", [150, 151, 152], "ill"),
}


@pytest.fixture
def path(tmp_path):
    admit(FIRST, tmp_path / ledger.FILE)
    admit(ALL, tmp_path / ledger.FILE)  # so that the table to compare with is not the last
    return tmp_path / ledger.FILE


@pytest.mark.parametrize("change", TOO_NEAR)
def test_a_small_change_is_refused_until_the_site_accepts_it(path, change):
    for _ in range(2):
        with pytest.raises(RunError, match="fewer than 3 objects"):
            admit(TOO_NEAR[change], path)
    admit(TOO_NEAR[change], path, min_change=0)
    admit(TOO_NEAR[change], path)


@pytest.mark.parametrize("change", FAR_ENOUGH)
def test_other_tables_are_admitted_and_recorded_once(path, change):
    admit(FAR_ENOUGH[change], path)
    with np.load(path) as saved:
        assert len(saved["tables"]) == (2 if change.startswith("the same") else 3)


def test_a_damaged_ledger_admits_nothing(path):
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        admit(FIRST, path)


def test_a_ledger_follows_its_site_from_folder_to_folder_and_back(path, tmp_path_factory):
    first, second = path.parent, tmp_path_factory.mktemp("second")
    ledger.Ledger.open(first).charge("one", {b"first question": 1.0}, durably=True)
    moved = ledger.Ledger.open(second, previous=first)
    assert moved.secret == ledger.Ledger.open(first).secret
    with pytest.raises(RunError, match="fewer than 3 objects"):
        admit(ALL[:301], second / ledger.FILE)
    moved.charge("two", {b"first question": 1.0, b"second question": 2.0}, durably=True)
    moved.admit_subgroup(b"table", b"women", limit=1)

    back = ledger.Ledger.open(first, previous=second)
    assert back.losses == {"one": 1.0, "two": 2.0}
    assert len(back.tables) == 2
    with pytest.raises(InputError, match="max_subgroups"):
        back.admit_subgroup(b"table", b"men", limit=1)


def test_a_withdrawal_and_a_corrected_cell_need_no_restart(deployment):
    sites, table = deployment.sites(once=False), deployment.folder / "north.csv"
    deployment.finishes(deployment.coordinator())
    losses = [deployment.privacy("east")["epsilon_all_runs"]]
    lines = table.read_text().splitlines(keepends=True)
    for text in ("".join(lines[:-1]), "".join(lines[:-1]).replace(",0.", ",1.", 1)):
        table.write_text(text)
        deployment.coordinator("--overwrite").ends(0)
        assert pl.read_csv(deployment.run_folder("north") / "memberships.csv").height == 79
        losses.append(deployment.privacy("east")["epsilon_all_runs"])
    assert losses[0] < losses[1] < losses[2]  # a change at any site gives every site new noise
    assert all(site.alive and "cannot take part" not in site.output for site in sites.values())


def test_a_site_stays_up_when_its_table_changes_under_an_unfinished_run(deployment):
    sites, table = deployment.sites(once=False), deployment.folder / "north.csv"
    deployment.paused().kill()
    sites["north"].kill()
    whole = table.read_text()
    table.write_text("".join(whole.splitlines(keepends=True)[:-1]))
    north = deployment.site("north", once=False)
    deployment.coordinator("--resume").ends(2, "'north'", "changed")
    north.says("cannot take part")
    table.write_text(whole)
    deployment.finishes(deployment.coordinator("--resume"))
    assert north.alive


def test_a_site_with_min_change_sends_nothing_of_a_table_that_lost_one_object(deployment):
    deployment.sites(("east", "south"), once=False)
    deployment.site("north", policy__min_change=0)
    deployment.finishes(deployment.coordinator())
    first = deployment.run_folder("north")
    table = deployment.folder / "north.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    north = deployment.site("north", policy__min_change=3)
    deployment.coordinator("--overwrite").ends(1, "'north'", "policy.min_change", "--resume")
    north.ends(1, "fewer than 3 objects")
    (audit,) = set(deployment.folder.glob("north/*/audit.jsonl")) - {first / "audit.jsonl"}
    assert pl.read_ndjson(audit)["kind"].to_list() == ["Refusal"]
    deployment.site("north")
    deployment.coordinator("--resume").ends(0)
