"""What a site names, and what it sends of single objects in the columns layout."""

from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl

from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.columns import ListIds
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data


def asking(table, layout, min_support=3, secret=b"secret"):
    """A function that asks a site in a new run; and the site's description."""
    site, numbers = (
        Site.simulated("site", InMemory(table), Policy(min_support=min_support, layouts=[layout]), secret),
        count(1),
    )

    def ask(request):
        return site.answer(next(numbers), request)

    return ask, ask(messages.Describe("run", layout, "float64", 0))


def test_a_category_is_named_from_exactly_min_support_objects():
    _, described = asking(table_from_data(pl.DataFrame({"ward": [*"aa", *"bbb", *"c" * 9]})), "rows")
    assert described.features[0].categories == ("b", "c")


def enlisted(features, secret=b"secret"):
    table = table_from_data(np.random.default_rng(0).normal(size=(60, features)))
    ask, _ = asking(replace(table, ids=pl.Series([f"id{n}" for n in range(60)])), "columns", secret=secret)
    return ask, ask(ListIds(()))


def test_hashed_ids_match_only_under_the_same_secret():
    first, same, other = (set(enlisted(2, secret)[1].ids) for secret in (b"one", b"one", b"two"))
    assert first == same
    assert not first & other
