"""A job's choice of columns, objects and levels, against tables that were cut by hand."""

import numpy as np
import polars as pl
import pytest

from s2cfcm import InputError, run
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.protocol.messages import Describe
from s2cfcm_common.settings.loading import validate
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_coordinator.opening import job_of
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.model import SiteModel
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

EXACT = {"noise": 0, "min_support": 0}


def patients(seed, rows=120):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=rows)
    return pl.DataFrame(
        {
            "lab_a": (4 * group + rng.normal(size=rows)).round(3),
            "lab_b": (-3 * group + rng.normal(size=rows)).round(3),
            "age": [None if row % 17 == 0 else int(age) for row, age in enumerate(rng.integers(30, 90, rows))],
            "stage": rng.choice(["I", "II", "III", "IV"], rows),
            "ward": rng.choice(["east", "East", "west"], rows),
            "seen": [f"2020-01-{1 + row % 28:02}" for row in range(rows)],
            "label": [f"c{own}" if row % 3 == 0 else None for row, own in enumerate(group)],
        }
    )


def method(**keys):
    return validate({"layout": "rows", **keys}, Method, "The job")


@pytest.fixture
def hospital(tmp_path):
    """A deployed site. It keeps its ledger from one call to the next."""
    patients(0).write_csv(tmp_path / "north.csv")

    def hospital(features=None, schema=None, **rules):
        policy = Policy(**rules)
        others = (*policy.describe, *(policy.subgroups or ()))
        storage = OnDisk(tmp_path / "north.csv", schema or Schema(), tmp_path.joinpath, features, others=others)
        (tmp_path / "noise.secret").write_text("5a" * 32)
        return Site(storage, policy, b"shared", SimulatedSigner("north", b""), Ledger.open(tmp_path))

    return hospital


def describe(site, run="run", epsilon=0.0, **keys):
    job = job_of(Plan(method(**keys), ("north",)))
    return site.answer(1, Describe(run, "rows", "float64", 0, 0, epsilon, job=job))


def simulate(folder, tables, **keys):
    folder.mkdir()
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    sites = [{"name": name, "data": folder / f"{name}.csv"} for name in tables]
    return run({"layout": "rows", "sites": sites, **keys}, folder / "out", in_process=True, progress=False)


@pytest.mark.parametrize("large", [False, True])
def test_a_selection_gives_what_tables_cut_by_hand_do(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setenv("S2CFCM_LARGE_MB", "0")
    tables = {"north": patients(0), "south": patients(1)}
    chosen = simulate(
        tmp_path / "chosen",
        tables,
        model=EXACT,
        features=["LAB_*", "stage"],
        subgroup=["age >= 45", "stage != I"],
        classes={"ill": ["c1", "c2"]},
        categories={"stage": {"late": ["III", "IV", "V"]}},
    )
    cut = {
        name: table.with_row_index("id", 1)
        .filter(pl.col("age") >= 45, pl.col("stage") != "I")
        .select(
            "id",
            "lab_a",
            "lab_b",
            pl.col("stage").replace(["III", "IV"], "late"),
            pl.col("label").replace(["c1", "c2"], "ill"),
        )
        for name, table in tables.items()
    }
    by_hand = simulate(tmp_path / "by hand", cut, model=EXACT)
    for key in ("objects", "classes", "features", "sizes", "profiles"):
        assert chosen[key] == by_hand[key]
    ours, theirs = (
        pl.read_csv(tmp_path / own / "out/sites/north/memberships.csv").drop("label") for own in ("chosen", "by hand")
    )
    assert ours.equals(theirs)
    model, schema = SiteModel.load(tmp_path / "chosen/out/sites/north/model.npz")
    assert model.read(tmp_path / "chosen/north.csv", schema).columns["stage"].levels == ("I", "II", "late")


def test_a_saved_model_joins_levels_after_the_sites_own_schema(hospital, tmp_path):
    site = hospital(schema=Schema(categories={"Stage": {"late": ["III", "IV"]}}))
    plan = Plan(method(categories={"stage": {"spread": ["II", "late"]}}), ("north",))
    _, state = drive(plan, DirectLink({"north": site}))
    model, schema = SiteModel.load(tmp_path / state.run / "model.npz")
    assert model.read(tmp_path / "north.csv", schema).columns["stage"].levels == ("I", "spread")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("age<60", pl.col("age") < 60),
        ("AGE <= 60", pl.col("age") <= 60),
        ("age > 60.5", pl.col("age") > 60),
        ("age != 40 | 41", ~pl.col("age").is_in([40, 41])),
        ("stage == ii | 'III' | none", pl.col("stage").is_in(["II", "III"])),
    ],
)
def test_conditions_choose_the_objects_that_polars_does(hospital, condition, expected):
    assert describe(hospital(**EXACT), subgroup=condition).objects == len(patients(0).filter(expected))


@pytest.mark.parametrize(
    "keys",
    [
        {"subgroup": "age"},
        {"subgroup": "age >= old"},
        {"subgroup": "age > 1 and age < 9"},
        {"subgroup": "sex = f and age = 9"},
        {"subgroup": "stage = I |"},
        {"subgroup": "age > 1", "layout": "columns"},
        {"classes": {"a": ["x"], "b": ["X"]}},
    ],
)
def test_a_selection_that_has_no_clear_meaning_is_refused(keys):
    with pytest.raises(InputError, match=r"subgroup|joined into both"):
        method(**keys)


@pytest.mark.parametrize("keys", [{"features": ["lab_*", "agee"]}, {"describe": ["agee"]}])
def test_a_name_that_no_site_offers_is_reported(hospital, keys):
    with pytest.raises(InputError, match="No site offers a column that matches 'agee'"):
        drive(Plan(method(**keys), ("north",)), DirectLink({"north": hospital()}))


def test_notes_name_only_chosen_columns(hospital):
    assert all(name in repr(describe(hospital())) for name in ("'ward'", "'seen'"))
    assert all(name not in repr(describe(hospital(), features=["lab_*"])) for name in ("ward", "seen"))
    assert "'ward'" in describe(hospital(), features=["lab_*", "ward"]).notes[0]


def test_a_site_allows_each_use_of_a_column_apart(hospital):
    rules = {"features": ("lab_a", "lab_b"), "describe": ["stage"], "subgroups": ["age"]}
    every = ["lab_a", "stage", "age", "ward"]
    assert describe(hospital(**rules), features=every).unmatched == ("stage", "age", "ward")
    assert describe(hospital(**rules), describe=every).unmatched == ("age", "ward")
    assert describe(hospital(**rules), subgroup="age > 40").objects > 10
    for column in ("lab_a", "stage", "ward", "absent"):
        with pytest.raises(InputError, match="It offers 'age'"):
            describe(hospital(**rules), subgroup=f"{column} = 1")
    assert "age" not in [feature.name for feature in describe(hospital(describe=["age"])).features]


def workspace(site, **keys):
    describe(site, **keys)
    return site._rows[0]


def test_an_object_weighs_the_same_in_every_job(hospital):
    whole = workspace(hospital()).weights
    assert whole.std() > 0.1
    assert np.array_equal(workspace(hospital(), features=["lab_a"], describe=["age"]).weights, whole)
    part = workspace(hospital(), subgroup="age > 50")
    assert np.array_equal(part.weights, whole[part.table.ids.cast(int).to_numpy() - 1])


def test_a_change_to_a_described_column_gives_new_weights(hospital, tmp_path):
    rules = {"features": ("lab_a", "lab_b"), "describe": ["age"]}
    before = workspace(hospital(**rules)).weights
    patients(0).with_columns(pl.col("age").fill_null(50)).write_csv(tmp_path / "north.csv")
    assert abs(np.corrcoef(before, workspace(hospital(**rules)).weights)[0, 1]) < 0.4


def test_masks_and_noise_go_by_the_selection_and_not_by_the_name(hospital):
    jobs = [{}, {"features": ["lab_*"]}, {"describe": ["age"]}, {"subgroup": "age > 0"}, {"classes": {"c0": ["c1"]}}]
    assert len({describe(hospital(), **keys).member.key for keys in jobs}) == len(jobs)
    assert describe(hospital(), name="again", features=["*"]).member == describe(hospital()).member


def test_a_table_answers_only_so_many_subgroups_across_restarts(hospital):
    first = describe(hospital(max_subgroups=2), subgroup=["age > 40", "stage != I"])
    with pytest.raises(InputError, match="too few objects"):  # a refusal is an answer too
        describe(hospital(max_subgroups=2), subgroup="age > 200")
    for keys in ({"subgroup": "age > 41"}, {"classes": {"c0": ["c1"]}}):
        with pytest.raises(InputError, match=r"policy\.max_subgroups"):
            describe(hospital(max_subgroups=2), **keys)
    assert describe(hospital(max_subgroups=2), subgroup=["stage!=I", "age>40"]) == first
    assert describe(hospital(max_subgroups=2)).objects == 120


def test_under_a_budget_a_subgroup_is_whole_and_its_refusal_is_paid_for(hospital, tmp_path):
    assert workspace(hospital(epsilon=100), epsilon=10, subgroup="age > 0").table.rows == 112
    spent = Ledger.open(tmp_path).loss
    with pytest.raises(InputError, match="too few objects"):
        describe(hospital(epsilon=100), "second", 10, subgroup="age > 200")
    assert Ledger.open(tmp_path).loss == pytest.approx(2 * spent)


def test_a_huge_budget_does_not_switch_a_subgroups_protection_off(hospital):
    with pytest.raises(InputError, match=r"Lower model\.epsilon"):
        describe(hospital(), epsilon=1000, subgroup="age > 40")


def test_nor_does_it_switch_off_a_whole_tables(hospital):
    assert describe(hospital(), epsilon=1e6).budget == describe(hospital(), "other", epsilon=1000).budget
