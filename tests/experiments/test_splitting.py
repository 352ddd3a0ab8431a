from dataclasses import replace

import numpy as np
import pytest

from s2cfcm.experiments.splitting import split_table
from s2cfcm_common.settings.split import Split
from s2cfcm_site.tables import Coded


def deal(table, layout="rows", seed=0, **keys):
    return split_table(table, layout, Split.model_validate({"data": "iris"} | keys), seed)


def rows_of(site):
    return np.array([int(name[1:]) for name in site.ids])


def cells(column):
    if isinstance(column, Coded):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return [None if np.isnan(cell) else cell for cell in column]


def told(federation):
    sites = [site for site in federation.tables.values() if site.labels]
    return {name: label for site in sites for name, label in zip(site.ids, cells(site.labels), strict=True) if label}


@pytest.mark.parametrize("keys", [{}, {"skew": 0.01, "sites": 9}, {"sizes": [1, 1e-9, 3]}, {"by": "Town"}])
def test_rows_deal_each_object_once_with_its_own_cells(table, blobs, keys):
    federation = deal(table, **keys)
    assert sorted(np.concatenate([rows_of(site) for site in federation.tables.values()])) == list(range(300))
    for site, hidden in zip(federation.tables.values(), federation.hidden, strict=True):
        own = blobs[rows_of(site)]
        assert site.rows >= (12 if "skew" in keys else 1)
        assert all(cells(column) == own[name].to_list() for name, column in site.columns.items())
        given = cells(site.labels) if site.labels else [None] * site.rows
        pairs = list(zip(given, cells(hidden), strict=True))
        assert [a or b for a, b in pairs] == own["label"].to_list()
        assert not any(a and b for a, b in pairs)


def test_sizes_samples_and_named_sites(table, blobs):
    assert [site.rows for site in deal(table, sizes=[3, 2, 1], objects=120).tables.values()] == [60, 40, 20]
    towns = deal(table, by="town").tables
    assert {name: set(blobs[rows_of(site)]["town"]) for name, site in towns.items()} == {
        name: {name} for name in ("east", "north", "west")
    }
    assert "town" not in towns["east"].columns
    assert [site.rows for site in deal(table, by="town", objects=3).tables.values()] == [1, 1, 1]


def test_skew_has_the_variance_of_its_dirichlet(table):
    def share_of_oaks(seed):
        return (rows_of(deal(table, seed=seed, skew=0.5, least_objects=1).tables["site1"]) >= 150).sum() / 150

    shares = [share_of_oaks(seed) for seed in range(300)]
    assert np.mean(shares) == pytest.approx(1 / 4, abs=0.04)
    assert np.var(shares) == pytest.approx((1 / 4) * (3 / 4) / (4 * 0.5 + 1), rel=0.2)


def test_columns_deal_each_feature_once_and_labels_to_the_first_site(table):
    sites = list(deal(table, "columns", sizes=[4, 2, 1]).tables.values())
    assert [len(site.columns) for site in sites] == [4, 2, 1]
    assert sorted(name for site in sites for name in site.columns) == sorted(table.columns)
    assert [site.labels is not None for site in sites] == [True, False, False]
    named = deal(table, "columns", features=[["A*"], ["b1", "a0"]]).tables
    assert [list(site.columns) for site in named.values()] == [["a0", "a1", "a2"], ["a0", "b1"]]


def test_labels_are_a_share_of_each_class_and_grow_on_the_same_split(table):
    few, many = deal(table, skew=1, labelled=0.04, least_labels=3), deal(table, skew=1, labelled=0.2)
    assert np.unique(list(told(few).values()), return_counts=True)[1].tolist() == [3, 4, 6]
    assert told(few).items() < told(many).items()
    assert all(few.tables[name].ids.equals(site.ids) for name, site in many.tables.items())
    assert told(deal(table, labelled=0)) == {}
    assert [bool(site.labels) for site in deal(table, labels_at=[2]).tables.values()] == [False, True, False, False]


def test_a_site_does_not_learn_even_the_names_of_hidden_classes(table):
    for site in deal(table, sites=10, labelled=0.01).tables.values():
        assert site.given_labels is None
        assert site.labels is None or set(site.labels.levels) == set(cells(site.labels)) - {None}


def test_objects_without_a_class_are_neither_told_nor_scored(table):
    codes = np.where(np.arange(300) % 2, table.labels.codes, -1)
    federation = deal(replace(table, labels=Coded(table.labels.levels, codes)), labelled=0.2, skew=1)
    assert len(told(federation)) == 30
    assert sum((hidden.codes >= 0).sum() for hidden in federation.hidden) == 120


def damage(table, layout="rows", **fault):
    sound, faulty = (deal(table, layout, sites=2, labelled=0.4, faults=faults) for faults in ([], [fault]))
    assert (faulty.faulty, faulty.scored) == ({0}, [1])
    for name, column in sound.tables["site2"].columns.items():
        assert cells(column) == cells(faulty.tables["site2"].columns[name])
    return sound.tables["site1"], faulty.tables["site1"]


def test_wrong_labels(table):
    before, after = damage(table, wrong_labels=0.5)
    changed = [(a, b) for a, b in zip(cells(before.labels), cells(after.labels), strict=True) if a != b]
    assert len(changed) == round(0.5 * (before.labels.codes >= 0).sum())
    assert set(changed) == {("ash", "elm"), ("elm", "oak"), ("oak", "ash")}


def test_scrambled_columns(table):
    before, after = damage(table, scrambled=0.5)
    assert sum(cells(column) != cells(after.columns[name]) for name, column in before.columns.items()) == 3
    assert {tuple(cells(c)) for c in before.columns.values()} == {tuple(cells(c)) for c in after.columns.values()}


def test_misjoined_rows(table):
    pair = damage(table, "columns", misjoined=0.25)
    before, after = (list(zip(*map(cells, site.columns.values()), strict=True)) for site in pair)
    assert sum(a != b for a, b in zip(before, after, strict=True)) == 75
    assert sorted(before) == sorted(after)


def test_noise_and_missing_cells(table):
    before, after = damage(table, noise=2, missing=0.3)
    numbers = [name for name in table.columns if name != "town"]
    added = np.array([(after.columns[n] - before.columns[n]) / table.columns[n].std() for n in numbers])
    assert np.nanstd(added) == pytest.approx(2, rel=0.1)
    assert np.isnan(added).mean() == pytest.approx(0.3, abs=0.05)
    assert 25 < cells(after.columns["town"]).count(None) < 65


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_pooling_puts_the_table_together_again(table, layout):
    federation = deal(table, layout, sites=3, labelled=1, labels_at="all")
    pool = federation.pool
    original = np.empty(300, int)
    for site, places in zip(federation.tables.values(), pool.places, strict=True):
        original[places] = rows_of(site)
    for name, column in [*pool.table.columns.items(), ("label", pool.table.labels)]:
        whole = cells((table.columns | {"label": table.labels})[name.rpartition(" ")[2]])
        assert cells(column) == [whole[row] for row in original]
