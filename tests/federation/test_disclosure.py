"""Exactly which objects are behind each thing that a site sends.

In rows, each object has a feature of its own and is 0 in all the others, so any sum shows every object's weight in it.
"""

from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl
import pytest

from s2cfcm import RunError
from s2cfcm_common.protocol import messages
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data

VALUES = np.linspace(1, 1.5, 40)
LABELS = np.repeat([0, 1, -1], [4, 1, 35])


def asking(table, layout, min_support=3, secret=b"secret"):
    """A function that asks a site in a new run; and the site's description."""
    site, numbers = Site(InMemory(table), Policy(min_support=min_support), secret), count(1)

    def ask(request):
        return site.answer(next(numbers), request)

    return ask, ask(messages.Describe("run", layout, "float64", 0))


class Transparent:
    def __init__(self, values=VALUES, labels=LABELS, min_support=3):
        self.values = values
        self.ask, described = asking(table_from_data(np.diag(values), labels), "rows", min_support)
        unscaled = tuple(messages.Feature(feature.name, variance=1) for feature in described.features)
        offer = self.ask(messages.Prepare(unscaled, ("0", "1"), peaks=3, init="mountain", seed=0))
        self.classes = offer.groups.clusters
        self.groups, self.peaks = offer.groups.centres / values, offer.peaks.centres / values

    def weights(self, centres=None):
        """Each object's weight with α = 0, and with α = 6."""
        centres = np.zeros((1, len(self.values))) if centres is None else centres
        start = messages.Start(np.arange(len(centres)), centres)
        moments = self.ask(messages.Weigh(np.array([0.0, 6.0]), (start,), messages.Pull(0, 0), 1))
        return (moments.weights[:, None] * np.diagonal(moments.second, 0, 1, 2) / self.values**2).round(6)

    def sends_the_centre_of(self, chosen):
        """Whether it does when asked to split one class into these objects and the rest."""
        coefficients = np.zeros((2, len(self.values)))
        coefficients[0, chosen] = 100
        scoring = messages.Scoring(0, np.arange(2), np.zeros(2, np.int64), coefficients, np.array([-50.0, 0]))
        return 0 in self.ask(messages.RowsRound((scoring,))).sums[0].prototypes.clusters


@pytest.mark.parametrize(("min_support", "size"), [(3, 3), (2.5, 3), (4, 4)])
def test_label_groups_and_peaks_share_no_object(min_support, size):
    site = Transparent(min_support=min_support)
    assert sorted(site.classes) == [0, 0, 0, 0, 1]
    assert (site.groups > 0).sum(1).tolist() == [size] * 5
    assert len(site.peaks)
    assert (np.vstack([site.groups, site.peaks]) > 0).sum(0).max() == 1


def test_a_lone_label_shares_its_extra_weight_with_its_group():
    site = Transparent()
    (group,) = site.groups[site.classes == 1] > 0
    plain, boosted = site.weights()
    assert (plain == 1).all()
    np.testing.assert_array_equal(boosted - plain, 6 * (LABELS == 0) + 2 * group)


def test_a_lone_label_far_from_any_other_object_is_in_no_sum():
    site = Transparent(np.where(LABELS == 1, 6, VALUES))
    assert 1 not in site.classes
    assert site.weights()[:, LABELS == 1].tolist() == [[0], [0]]


@pytest.mark.parametrize(("apart", "weight"), [(1, 0), (2, 0), (3, 1)])
def test_objects_that_would_be_nearly_alone_in_a_cluster_are_withheld(apart, weight):
    centres = np.zeros((2, 40))
    centres[1, :apart] = 0.5
    assert Transparent(labels=None).weights(centres)[0].tolist() == [weight] * apart + [1] * (40 - apart)


def test_a_centre_is_worth_enough_objects_even_less_a_group_already_offered():
    site = Transparent()
    site.weights()
    group, free = np.flatnonzero(site.groups[0]), np.flatnonzero(~site.groups.any(0))
    assert [site.sends_the_centre_of(free[:n]) for n in (1, 2, 3)] == [False, False, True]
    assert [site.sends_the_centre_of([*group, *free[:n]]) for n in (0, 1, 2, 3)] == [True, False, False, True]


@pytest.mark.parametrize(("objects", "speaks"), [(5, False), (6, True)])
def test_a_site_with_fewer_than_twice_min_support_objects_only_listens(objects, speaks):
    site = Transparent(VALUES[:objects], None)
    clusters, centres = messages.Clusters((), np.arange(1)), np.zeros((1, objects))
    induced = site.ask(messages.InducedRound(clusters, centres, np.zeros((0, 1, objects)), np.zeros(0), 1, 0.1, 1))
    assert [len(site.peaks) > 0, len(induced.prototypes.centres) > 0, site.weights().any()] == [speaks] * 3


def test_a_category_is_named_from_exactly_min_support_objects():
    _, described = asking(table_from_data(pl.DataFrame({"ward": [*"aa", *"bbb", *"c" * 9]})), "rows")
    assert described.features[0].categories == ("b", "c")


def enlisted(features, secret=b"secret"):
    table = table_from_data(np.random.default_rng(0).normal(size=(60, features)))
    ask, _ = asking(replace(table, ids=pl.Series([f"id{n}" for n in range(60)])), "columns", secret=secret)
    return ask, ask(messages.Enlist(()))


def columns_round(seed):
    targets = np.eye(3, dtype=np.float32)[np.random.default_rng(seed).integers(3, size=60)]
    return messages.ColumnsRound(targets, np.full(60, 1 / 60), 1, 1, 0.05, "mahalanobis", 1)


def test_hashed_ids_match_only_under_the_same_secret():
    first, same, other = (set(enlisted(2, secret)[1].ids) for secret in (b"one", b"one", b"two"))
    assert first == same
    assert not first & other


def test_with_as_many_features_as_clusters_a_site_sends_three_levels_four_times():
    ask, _ = enlisted(features=3)
    for seed in (0, 1, 2, 3, 0):  # a repeat says nothing new
        assert np.unique(ask(columns_round(seed)).codes).tolist() == [0, 1, 2]
    with pytest.raises(RunError, match="at most"):
        ask(columns_round(4))
    assert enlisted(features=4)[0](columns_round(0)).codes.max() > 2
