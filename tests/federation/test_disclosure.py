"""What a site names, and what it sends of single objects in the columns layout."""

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


def asking(table, layout, min_support=3, secret=b"secret"):
    """A function that asks a site in a new run; and the site's description."""
    site, numbers = Site.simulated("site", InMemory(table), Policy(min_support=min_support), secret), count(1)

    def ask(request):
        return site.answer(next(numbers), request)

    return ask, ask(messages.Describe("run", layout, "float64", 0))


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
