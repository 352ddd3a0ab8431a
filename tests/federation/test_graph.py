"""A sparse graph of peers: the same results as a dense one, at the cost of its links."""

import tracemalloc

import numpy as np
import pytest

from federations import blobs, graph_of
from s2cfcm import S2CFCM, InputError
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator import graph
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.plan import Plan


def ring(sites, name="s"):
    return {f"{name}{k}": [f"{name}{(k + step) % sites}" for step in (-1, 1)] for k in range(sites)}


def test_links_are_the_peers_and_each_site_itself():
    found = graph_of(4, {"s0": {"s3": 2, "s1": 0}, "s1": [], "s2": ["s2", "s0"]})
    assert found.dense(np.ones(9)).tolist() == [[1, 0, 0, 1], [0, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 1]]
    assert found.dense(found.given).tolist() == [[0, 0, 0, 2], [0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]]


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_sparse_products_give_what_dense_ones_do(layout, monkeypatch):
    federation, fits = blobs(layout, [90] * 5, apart=5), []
    for share in (0, 1):
        monkeypatch.setattr(graph, "_SPARSE", share)
        fits.append(S2CFCM(layout, peers=ring(5, "site")).fit(federation.tables, federation.labels))
    np.testing.assert_allclose(fits[0].beta_, fits[1].beta_, atol=1e-7)
    np.testing.assert_allclose(fits[0].memberships_, fits[1].memberships_, atol=1e-5)
    assert np.count_nonzero(fits[1].beta_) == 10


def test_learning_on_a_ring_allocates_nothing_as_large_as_all_pairs():
    sites = 2000
    plan = Plan(Method(layout="rows", model={"peers": ring(sites)}), tuple(ring(sites)))
    stack = np.random.default_rng(0).normal(size=(sites, 4))
    tracemalloc.start()
    collaboration = Collaboration.pooled(plan, np.full(sites, 1 / sites), 1.0).begin_learning(np.zeros(sites))
    fit = collaboration.graph.products(collaboration.for_sites(collaboration.for_views(stack)), stack)
    collaboration.learn(fit).terms(fit, stack[:, 0], stack[:, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sites**2


def test_induced_refuses_more_peers_than_a_site_can_pass_over():
    sites = tuple(ring(202))
    with pytest.raises(InputError, match=r"200 at most, not 201\. List fewer under model\.peers"):
        graph.Graph.of(Plan(Method(layout="rows", method="induced"), sites))
    assert graph.Graph.of(Plan(Method(layout="rows", method="induced", model={"peers": ring(202)}), sites)).sites == 202
