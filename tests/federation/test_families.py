"""Sites that fall into families, and sites whose labels are coded or chosen in another way."""

import numpy as np
import pytest

from s2cfcm import S2CFCM


def classes_apart(objects, rng):
    """Classes that differ along two of six columns, which all have mean 0 and about the same spread."""
    truth = rng.integers(2, size=objects)
    table = rng.normal(size=(objects, 6)) * [0.45, 0.45, 1, 1, 1, 1]
    table[:, :2] += np.where(truth, 0.9, -0.9)[:, None]
    return table, truth


def federation(turned, seed=0):
    """At the `turned` sites the informative columns stand in other places."""
    rng = np.random.default_rng(seed)
    tables, truths = zip(*(classes_apart(300, rng) for _ in turned), strict=True)
    tables = [np.roll(table, shift, axis=1) for table, shift in zip(tables, turned, strict=True)]
    labels = [np.where(np.arange(300) < 20, truth, -1) for truth in truths]
    return tables, labels, np.concatenate(truths)


@pytest.mark.parametrize("turned", [(0, 0, 0, 1, 1, 1), (0, 2, 0, 0, 2, 0), (0, 0, 2, 2, 4, 4)])
def test_beta_stays_within_families_and_each_gets_its_own_classes(turned):
    tables, labels, truth = federation(turned)
    fitted = S2CFCM().fit(tables, labels)
    same = np.equal.outer(turned, turned)
    assert (fitted.beta_ * same).sum(1).min() > 0.95
    assert (np.concatenate(fitted.labels_) == truth).mean() > 0.95
    assert not any(standing["suspect"] for standing in fitted.summary_["standings"])
    assert any(f"{len(set(turned))} families" in note for note in fitted.summary_["notes"])


def test_families_need_no_labels():
    turned = (0, 0, 0, 3, 3, 3)
    beta = S2CFCM(n_clusters=2).fit(federation(turned)[0]).beta_
    assert (beta * np.equal.outer(turned, turned)).sum(1).min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_like_sites_form_no_families(seed):
    fitted = S2CFCM().fit(*federation((0,) * 6, seed)[:2])
    assert not any("families" in note for note in fitted.summary_["notes"])
    assert fitted.beta_.max() < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_site_that_counts_its_classes_from_zero_is_named_and_harms_nobody(seed):
    rng = np.random.default_rng(seed)
    tables, truths = zip(*(classes_apart(200, rng) for _ in range(3)), strict=True)
    labels = [np.where(np.arange(200) < 24, truth + (site > 0), -1) for site, truth in enumerate(truths)]
    fitted = S2CFCM().fit(list(tables), labels)
    assert [standing["suspect"] for standing in fitted.summary_["standings"]] == [True, False, False]
    assert fitted.classes_.tolist() == [1, 2]
    assert (np.concatenate(fitted.labels_[1:]) == np.concatenate(truths[1:]) + 1).mean() > 0.98


def test_labelling_the_least_certain_objects_misstates_neither_the_accuracy_nor_the_shares():
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        truths = (rng.random((3, 800)) < 0.2).astype(int)
        tables = [rng.normal(size=(800, 3)) + truth[:, None] * [2.2, 0, 0] for truth in truths]
        labels = np.where(np.arange(800) < 25, truths, -1)
        first = S2CFCM().fit(tables, list(labels))
        for own, truth, memberships in zip(labels, truths, first.memberships_, strict=True):
            doubtful = np.argsort(memberships.max(1))[:30]
            own[doubtful] = truth[doubtful]
        fitted = S2CFCM().fit(tables, list(labels))
        performance = fitted.summary_["performance"]
        accuracy = (fitted.predict(np.vstack(tables)) == truths.ravel()).mean()
        errors.append([performance["accuracy"] - accuracy, performance["classes"][1]["share"] - 0.2])
    assert np.abs(np.mean(errors, 0)).max() < 0.1


@pytest.mark.parametrize("kind", ["heavy-tailed", "skewed"])
def test_the_shape_of_one_population_makes_no_clusters(kind):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(3000, 6)) / np.sqrt(rng.chisquare(4, (3000, 1)) / 4)
    if kind == "skewed":
        table = rng.gamma(6, size=(3000, 6))
    assert S2CFCM().fit(np.array_split(table, 4)).summary_["clusters"] == 1


def test_setting_a_site_aside_costs_no_class_that_others_hold():
    truths = np.tile(np.arange(120) % 6, (4, 1))
    labels = np.where(np.arange(120) < np.array([[12], [6], [6], [6]]), truths, -1)
    set_aside = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        tables = rng.normal(0, 4, (6, 5))[truths] + rng.normal(size=(4, 120, 5))
        tables[0] = np.roll(tables[0], 1, axis=1)
        fitted = S2CFCM().fit(list(tables), list(labels))
        assert len(fitted.classes_) == 6
        set_aside += fitted.summary_["standings"][0]["suspect"]
    assert set_aside >= 4
