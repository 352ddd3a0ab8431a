"""What the defaults must get right, on federations whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from federations import Federation, blobs
from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM


def fit(federation, **parameters):
    return S2CFCM(federation.layout, **parameters).fit(federation.tables, federation.labels)


def dealt(x, y, sites, labelled):
    order = np.random.default_rng(0).permutation(len(y))
    parts = np.array_split(order, sites)
    labels = [np.where(np.arange(len(part)) < labelled * len(part), y[part], -1) for part in parts]
    return Federation("rows", [x[part] for part in parts], labels, [y[part] for part in parts])


def test_digits_beat_pooled_logistic_regression():
    federation = dealt(*load_digits(return_X_y=True), 6, 0.05)
    x, y = np.vstack(federation.tables), np.concatenate(federation.labels)
    pooled = LogisticRegression(max_iter=1000).fit(x[y >= 0] / 16, y[y >= 0])
    fitted = fit(federation)
    assert federation.accuracy(fitted.labels_) > federation.accuracy(
        [pooled.predict(t / 16) for t in federation.tables]
    )
    assert np.mean([standing["gain"] for standing in fitted.summary_["standings"]]) > 0.05


def test_several_prototypes_fit_classes_that_are_not_clusters_and_harm_none_that_are():
    moons = dealt(*make_moons(900, noise=0.08, random_state=0), 3, 0.08)
    several, one = fit(moons), fit(moons, prototypes=1)
    assert moons.accuracy(several.labels_) > 0.97 > 0.9 > moons.accuracy(one.labels_)
    assert several.summary_["model"]["prototypes"] > 1 == one.summary_["model"]["prototypes"]
    assert several.summary_["clusters"] == 2
    round_ = blobs(sizes=[300] * 3)
    assert round_.accuracy(fit(round_).labels_) > round_.accuracy(fit(round_, prototypes=1).labels_) - 0.005


@pytest.mark.parametrize("clusters", ["auto", 3])
def test_a_group_that_nobody_labelled_gets_a_cluster(clusters):
    federation = blobs(apart=12)
    federation.labels = [np.where(labels == 2, -1, labels) for labels in federation.labels]
    fitted = fit(federation, n_clusters=clusters)
    assert fitted.summary_["cluster_classes"] == ["0", "1", None]
    for found, truth in zip(fitted.labels_, federation.truths, strict=True):
        np.testing.assert_array_equal(found, np.where(truth == 2, -1, truth))


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("init", ["mountain", "genetic"])
@pytest.mark.parametrize("count", [2, 7])
def test_without_labels_the_number_of_clusters_is_found(layout, init, count):
    x, y = make_blobs(900, 12, centers=count, random_state=count)
    fitted = S2CFCM(layout, init=init).fit(np.split(x, 3, axis=0 if layout == "rows" else 1))
    assert fitted.summary_["clusters"] == count
    assert adjusted_rand_score(y, np.concatenate(fitted.labels_)[:900]) > 0.99


def test_sites_that_each_hold_one_group_stay_apart():
    rng = np.random.default_rng(0)
    fitted = S2CFCM(n_clusters=5).fit([rng.normal(40 * k, 1, (50, 2)) for k in range(5)])
    assert sorted(tuple(set(labels)) for labels in fitted.labels_) == [(k,) for k in range(5)]


def test_a_site_that_the_federation_would_harm_keeps_its_own_model():
    federation = blobs(sizes=(900, 150), apart=4)
    federation.labels[0] = np.where(federation.labels[0] >= 0, (federation.labels[0] + 1) % 3, -1)
    fitted = fit(federation)
    assert [standing["kept_own_model"] for standing in fitted.summary_["standings"]] == [False, True]
    assert "site1: Kept its own model" in " ".join(fitted.summary_["notes"])
    assert federation.accuracy(fitted.labels_, [1]) > 0.95


def test_sites_without_labels_or_classes_learn_them_from_peers():
    federation = blobs(sizes=(2000, 40, 5, 90), apart=5)
    federation.labels[1][:] = -1
    federation.labels[3][federation.labels[3] != 0] = -1
    assert federation.accuracy(fit(federation).labels_, [1, 2, 3]) > 0.97


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_missing_wild_constant_and_misscaled_cells_do_little_harm_and_are_named(layout):
    federation, rng = blobs(layout, [300] * 3, features=8, apart=7), np.random.default_rng(0)
    for table in federation.tables:
        table[:, 7] += 20
        table[rng.random(table.shape) < 0.15] = np.nan
        table[:, 0] = 4
    federation.tables[0][:, 1] = np.nan
    federation.tables[1][5:7, 2] = 1e12
    federation.tables[1][7, 2] = -1e12
    federation.tables[1][5, 3] = 1e12  # too few to speak of
    federation.tables[2][:, 7] *= 1000
    fitted = fit(federation)
    assert federation.accuracy(fitted.labels_) > 0.96
    notes = "\n".join(fitted.summary_["notes"])
    assert "site0: No values in 'x1'" in notes
    assert "site1: Extreme values were limited to 6 standard deviations for clustering in 'x2'." in notes
    assert "Constant or almost constant, so of no use: 'x0'" in notes
    assert ("site2: 'x7' seems to be in other units" in notes) == (layout == "rows")


def test_a_missing_cell_is_left_out_rather_than_guessed():
    x, y = make_blobs(600, centers=[(0, 20), (10, 0), (20, 20)], random_state=0)
    fitted = SemiSupervisedFCM().fit(x, np.where(np.arange(600) < 30, y, -1))
    assert fitted.predict([[0, np.nan], [10, np.nan], [20, np.nan], [np.nan, 0]]).tolist() == [0, 1, 2, 1]
    np.testing.assert_allclose(fitted.predict_proba([[np.nan, np.nan]]), 1 / 3, atol=0.1)


def test_features_and_classes_match_by_name_in_any_order_or_case():
    federation = blobs(sizes=(90, 90), apart=4)
    frames = [pd.DataFrame(table, columns=list("abcde")) for table in federation.tables]
    names = np.array(["ant", "bee", "cat", None], object)
    labels = [names[own] for own in federation.labels]
    plain = S2CFCM(noise=0).fit(frames, labels)
    shouted = [None if name is None else f" {name.upper()}" for name in labels[1]]
    other = S2CFCM(noise=0).fit([frames[0], frames[1].iloc[:, ::-1].rename(columns=str.upper)], [labels[0], shouted])
    np.testing.assert_array_equal(other.memberships_[1], plain.memberships_[1])


def test_columns_match_overlapping_objects_and_report_conflicts():
    federation = blobs("columns", [300] * 3, apart=6)
    truth, labels = federation.truths[0], federation.labels[0]
    held = [np.arange(260), np.arange(299, 19, -1), np.arange(0, 300, 2)]
    second = np.where(np.isin(np.arange(300), [30, 280, 290]), truth, -1)
    second[30] = (truth[30] + 1) % 3
    tables = [table[own] for table, own in zip(federation.tables, held, strict=True)]
    fitted = S2CFCM("columns", min_support=1).fit(tables, [labels[held[0]], second[held[1]], None], ids=held)
    assert all((found == truth[own]).mean() > 0.95 for found, own in zip(fitted.labels_, held, strict=True))
    assert "conflict between sites: 1." in " ".join(fitted.summary_["notes"])
    assert (fitted.predict(federation.tables[2], site=2) == truth).mean() > 0.8
    with pytest.raises(InputError, match=r"Almost no overlap: only 2 of the 150 ids at site 'site2'"):
        S2CFCM("columns").fit(tables, ids=[*held[:2], held[2] + 296])


def test_columns_recover_what_only_the_sites_together_show():
    rng = np.random.default_rng(0)
    sides = rng.integers(2, size=(2, 600))
    truth, tables = sides[0] ^ sides[1], [4 * side[:, None] + rng.normal(size=(600, 3)) for side in sides]
    fitted = S2CFCM("columns", max_readable=1).fit(tables, [np.where(np.arange(600) < 90, truth, -1), None])
    assert (fitted.labels_[0] == truth).mean() > 0.85


def test_an_empty_cluster_is_seeded_again_and_too_many_are_refused():
    federation = blobs(sizes=(40, 40), labelled=0, apart=9)
    assert len(set(np.concatenate(fit(federation, n_clusters=6).labels_))) == 6
    with pytest.raises(InputError, match="cannot support 30 clusters"):
        fit(federation, n_clusters=30)
    with pytest.raises(InputError, match="cannot support 2 clusters"):
        SemiSupervisedFCM(2).fit(np.ones((50, 3)))


def test_induced_learns_from_peers():
    federation = blobs(sizes=[90] * 3, apart=4)
    fitted = fit(federation, method="induced")
    assert [*dict.fromkeys(entry["stage"] for entry in fitted.history_)] == ["local", "collaborate"]
    assert federation.accuracy(fitted.labels_) > 0.95
    np.testing.assert_allclose(fitted.beta_.sum(1), 1)


def test_class_shares_follow_the_labels_only_where_sites_are_alike():
    def shares(federation):
        fitted = fit(federation)
        return np.vstack([fitted.predict_proba([[np.nan] * 5], site) for site in range(3)])

    alike = blobs(sizes=[200] * 3, classes=2, apart=1)
    given = np.concatenate(alike.labels)
    np.testing.assert_allclose(shares(alike)[:, 1], given[given >= 0].mean(), atol=0.03)
    assert np.ptp(shares(alike)[:, 1]) < 1e-3

    skewed = blobs(sizes=[400] * 3, classes=2, apart=2)
    kept = (skewed.truths[0] == 0) | (np.arange(400) % 10 == 0)
    skewed.tables[0], skewed.labels[0] = skewed.tables[0][kept], skewed.labels[0][kept]
    np.testing.assert_allclose(shares(skewed)[:, 0], [0.9, 0.5, 0.5], atol=0.1)


def test_no_spare_cluster_is_made_for_objects_that_are_all_labelled():
    x, blob = make_blobs(4000, 6, centers=60, center_box=(-60, 60), random_state=0)
    assert None not in S2CFCM().fit(np.split(x, 2), np.split(blob % 2, 2)).summary_["cluster_classes"]


def test_categories_that_cut_across_the_groups_do_not_multiply_them():
    (x, blob), rng = make_blobs(900, 6, centers=3, random_state=1), np.random.default_rng(0)
    frame = pd.DataFrame(x).add_prefix("f").assign(ward=rng.choice(list("abc"), 900), sex=rng.choice(list("fm"), 900))
    assert adjusted_rand_score(blob, SemiSupervisedFCM().fit(frame).labels_) == 1


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_numbers_whose_squares_overflow_are_refused(layout):
    with pytest.raises(InputError, match="'x0' holds numbers beyond"):
        S2CFCM(layout).fit([table * 1e200 for table in blobs(layout).tables])


def test_as_many_clusters_as_objects():
    assert sorted(SemiSupervisedFCM(5).fit(blobs(sizes=[5]).tables[0]).labels_) == [0, 1, 2, 3, 4]
