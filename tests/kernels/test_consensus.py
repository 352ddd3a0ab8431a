import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax, xlogy

from s2cfcm_common.kernels import consensus


def draw(sites, objects, clusters):
    rng = np.random.default_rng(objects)
    codes = rng.integers(256, size=(sites, objects, clusters), dtype=np.uint8)
    gains, bias = rng.uniform(0, 0.03, (sites, sites)), rng.normal(size=(sites, clusters))
    gains = csr_array(gains * (np.eye(sites) + rng.random((sites, sites)) > 0.3))
    links = gains.indptr.astype(np.int64), gains.indices.astype(np.int64), gains.data
    rule = consensus.Partitions(*links, bias, np.arange(clusters) // 2 * 1.0, 3.0)
    return codes, rng.integers(-1, 2, objects), rng.dirichlet(np.ones(objects)), rule


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 17, 3), (5, 9001, 6)])
def test_against_a_naive_twin(shape):
    codes, labels, weights, rule = draw(*shape)
    own = labels[:, None] == rule.classes
    gains = csr_array((rule.gains, rule.heard, rule.starts)).toarray()
    u = softmax(rule.bias[:, None] + 3.0 * own - np.einsum("ij,jnc->inc", gains, codes), axis=2)
    sums = consensus.partition_sums(codes, labels, weights, rule)
    np.testing.assert_allclose(sums.mass, np.einsum("n,inc->ic", weights, u), atol=1e-11)
    np.testing.assert_allclose(sums.codes, np.einsum("n,inc,jnc->ij", weights, u, codes)[gains > 0] / 255, atol=1e-11)
    np.testing.assert_allclose(sums.entropy, xlogy(u, u).sum(2) @ weights, atol=1e-11)
    np.testing.assert_allclose(sums.agreed, (u * own).sum(2) @ weights, atol=1e-11)
    blend = np.random.default_rng(0).dirichlet(np.ones(shape[0]), 2)
    np.testing.assert_allclose(consensus.blended(codes, labels, rule, blend), np.tensordot(blend, u, 1), atol=1e-7)


def test_sums_have_the_same_bits_in_any_order_of_objects():
    codes, labels, weights, rule = draw(3, 20_000, 4)
    order = np.random.default_rng(1).permutation(20_000)
    first = consensus.partition_sums(codes, labels, weights, rule)
    second = consensus.partition_sums(np.ascontiguousarray(codes[:, order]), labels[order], weights[order], rule)
    for name, sums in vars(first).items():
        np.testing.assert_array_equal(getattr(second, name), sums)
