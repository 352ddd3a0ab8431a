"""Stability is high for real groups and low for made-up ones, and costs no privacy. See benchmarks/stability.py."""

import numpy as np
import pytest

from federations import blobs
from s2cfcm import S2CFCM


def fitted(tables, clusters, **settings):
    return S2CFCM(n_clusters=clusters, table1=False, **settings).fit(tables)


def warned(estimator):
    return any(own["kind"] == "stability" for own in estimator.summary_["findings"])


def test_real_groups_are_stable_and_one_too_many_is_not():
    tables = blobs(sizes=(200, 200, 200), apart=4.5).tables
    right = fitted(tables, 3)
    too_many = [fitted(tables, 4, random_state=seed) for seed in range(3)]
    assert right.stability_.min() > 0.95
    assert min(own["agreement"] for own in right.summary_["resampling"]["without_site"]) > 0.9
    assert np.mean([own.stability_.min() for own in too_many]) < 0.6
    assert any(map(warned, too_many))
    assert not warned(right)


def test_a_forced_split_of_one_population_is_not():
    rng = np.random.default_rng(0)
    for length in (0, 2):
        clouds = rng.normal(size=(4, 3, 200, 5)) + length * rng.normal(size=(4, 3, 200, 1))
        assert np.mean([fitted(list(tables), 2).stability_ for tables in clouds]) < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_the_site_that_holds_a_group_alone_matters_most(seed):
    rng = np.random.default_rng(seed)
    centres = 7 * np.eye(4)
    tables = [centres[rng.integers(groups, size=300)] + rng.normal(size=(300, 4)) for groups in (2, 2, 2, 3)]
    agreements = [own["agreement"] for own in fitted(tables, 3).summary_["resampling"]["without_site"]]
    assert agreements[3] < min(agreements[:3]) - 0.005


def test_resamples_ask_the_sites_nothing():
    tables = blobs().tables
    none, many = (fitted(tables, 3, stability=count).summary_ for count in (0, 300))
    assert none["stability"] is None
    assert [many[key] for key in ("exchanges", "bytes", "privacy")] == [
        none[key] for key in ("exchanges", "bytes", "privacy")
    ]
