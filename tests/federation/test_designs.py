"""The constants that a run chooses, and the held-out labels by which it chooses."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from federations import blobs, tapped
from s2cfcm import S2CFCM
from s2cfcm_common.protocol.messages import Moments, Validate, Weigh
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.rows.likeness import sites_alike
from s2cfcm_site.rounds.alone import verdict


def first_of(kind, run):
    return next(message for _, *pair in run.link.heard for message in pair if isinstance(message, kind))


def test_the_defaults_in_rows():
    run = tapped(blobs(sizes=(100, 100), features=5, labelled=0.1))
    usual, weigh = 200 / (20 + 30), first_of(Weigh, run)
    np.testing.assert_allclose(weigh.supervisions, [0, usual, 5 * usual])
    assert weigh.pull.other == pytest.approx(usual / (1 + usual) * np.log(1e-200 / 2))
    assert run.states[-1].phase.chosen["selectivity"] == 4 / 5


def test_the_design_of_many_clusters_shrinks_towards_twice_the_variance():
    run = tapped(blobs(sizes=[200], labelled=0.2))
    anchors = [trial.design.anchor for trial in first_of(Validate, run).trials]
    np.testing.assert_allclose(anchors / first_of(Moments, run).variances, [1, 1, 1, 1, 2], rtol=0.01)


def test_a_number_of_clusters_means_one_a_class():
    rng = np.random.default_rng(0)
    corners = rng.integers(2, size=(300, 2))
    x, y = 8 * corners + rng.normal(size=(300, 2)), corners[:, 0] ^ corners[:, 1]
    assert S2CFCM().fit([x], [y]).summary_["clusters"] > 2
    assert S2CFCM(n_clusters=2).fit([x], [y]).summary_["clusters"] == 2


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_held_out_labels_that_are_noise_are_right_by_chance_alone(layout):
    sizes = [60, 60] if layout == "rows" else [200, 200]
    federation = blobs(layout, sizes, features=60, classes=2, labelled=1, apart=0)
    standings = S2CFCM(layout).fit(federation.tables, federation.labels).summary_["standings"]
    assert np.mean([standing["accuracy_together"] for standing in standings]) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("wins", "losses", "labels", "suspect", "kept"),
    [
        (5, 0, 20, False, True),
        (4, 0, 20, False, False),
        (12, 4, 20, False, False),  # exactly two standard errors
        (13, 4, 20, False, True),
        (2, 2, 10, True, True),
        (2, 3, 10, True, False),
        (2, 2, 9, True, False),
    ],
)
def test_a_site_keeps_its_own_model_by_a_sign_test_or_if_suspect_on_a_draw(wins, losses, labels, suspect, kept):
    counts = wins, losses, labels - wins - losses
    alone, together = np.repeat([True, False, True], counts), np.repeat([False, True, True], counts)
    assert verdict(alone, together, suspect).kept_own_model == kept


def alike(labelled, means=(0, 0, 0)):
    moments = np.array([[100] * 3, means, [1] * 3], float)[:, :, None]
    return sites_alike(Census(np.full(3, 100), np.array(labelled), ("a", "b"), (), moments, ()), np.ones(3, bool))


def test_sites_differ_if_pearsons_test_says_that_their_labels_do():
    tables = [[[20, 20], [20, 20], [20 + skew, 20 - skew]] for skew in range(15)]
    expected = [chi2_contingency(table).pvalue > 0.03 for table in tables]
    assert set(expected) == {True, False}
    assert [alike(table) for table in tables] == expected


def test_sites_differ_if_their_means_do_by_more_than_sampling_explains():
    assert alike([[20, 20]] * 3, means=(-0.1, 0, 0.1))  # one standard error
    assert not alike([[20, 20]] * 3, means=(-0.2, 0, 0.2))


@pytest.mark.parametrize("apart", [0.8, 1.5])
def test_held_out_accuracy_is_not_flattered_where_classes_overlap(apart):
    estimates, truths = [], []
    for seed in range(12):
        federation = blobs(sizes=[100] * 3, features=20, classes=2, labelled=0.08, apart=apart, seed=seed)
        fitted = S2CFCM().fit(federation.tables, federation.labels)
        estimates += [standing["accuracy_together"] for standing in fitted.summary_["standings"]]
        truths.append(federation.accuracy(fitted.labels_))
    assert np.mean(estimates) == pytest.approx(np.mean(truths), abs=0.08)


def test_a_site_that_the_shared_scale_clips_keeps_a_model_on_its_own_scale():
    federation = blobs(sizes=[200] * 4, features=6, apart=4)
    federation.tables[0] = federation.tables[0] * 40 + 500
    fitted = S2CFCM().fit(federation.tables, federation.labels)
    assert [standing["kept_own_model"] for standing in fitted.summary_["standings"]] == [True, False, False, False]
    assert federation.accuracy(fitted.labels_, [0]) > 0.97
    assert (fitted.at_site(0).predict(federation.tables[0]) == federation.truths[0]).mean() > 0.97
