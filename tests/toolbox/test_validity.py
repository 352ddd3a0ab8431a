from dataclasses import asdict

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import entr
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import silhouette_samples

from s2cfcm.estimators.classical import FuzzyCMeans
from s2cfcm.estimators.validity import validity_indices
from s2cfcm_common.clustering.validity import indices, validity_sums
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.tiles import Tiles


def partition(objects=500):
    x, _ = make_blobs(objects, 3, centers=4, cluster_std=3, random_state=0)
    found = FuzzyCMeans(4, random_state=0).fit(x)
    return x, found.memberships_, found.cluster_centers_


def test_iris_as_published():
    x = load_iris().data
    fitted = FuzzyCMeans(3, tol=1e-9, random_state=0).fit(x)
    found = validity_indices(x, fitted.memberships_, fitted.cluster_centers_)
    crispness = (found.partition_coefficient, found.modified_partition_coefficient, found.partition_entropy)
    assert (*crispness, found.silhouette) == pytest.approx((0.7833975, 0.6750962, 0.3954916, 0.8091446), abs=1e-7)
    assert (found.xie_beni, found.hypervolume) == pytest.approx((0.136908, 0.047228), abs=1e-6)


def test_against_the_definitions():
    x, u, v = partition()
    scatter, lead = (u**2 * cdist(x, v, "sqeuclidean")).sum(0), np.diff(np.sort(u))[:, -1]
    radii = np.sqrt(scatter / (u**2).sum(0))
    ratios = [[(radii[k] + radii[j]) / np.linalg.norm(v[k] - v[j]) for j in range(4) if j != k] for k in range(4)]
    covariances = [(u[:, k] * (x - v[k]).T) @ (x - v[k]) / u[:, k].sum() for k in range(4)]
    found = validity_indices(x, u, v)
    assert found.xie_beni == pytest.approx(scatter.sum() / (len(x) * pdist(v).min() ** 2))
    assert found.partition_entropy == pytest.approx(entr(u).sum() / len(x))
    assert found.davies_bouldin == pytest.approx(np.max(ratios, axis=1).mean())
    assert found.hypervolume == pytest.approx(np.sqrt(np.linalg.det(covariances)).sum())
    assert found.silhouette == pytest.approx(
        lead @ silhouette_samples(x, u.argmax(1), metric="sqeuclidean") / lead.sum()
    )


def test_sites_sums_add_up_to_the_pooled_indices():
    x, u, v = partition()
    north, south = (validity_sums(Tiles.of(x[part]), u[part], v) for part in (slice(130), slice(130, None)))
    pooled = asdict(validity_indices(x, u, v))
    for name, value in asdict(indices(north + south, v)).items():
        assert value == pytest.approx(pooled[name])


def test_weights_act_as_repeats():
    x, u, v = partition()
    counts = np.random.default_rng(0).integers(4, size=len(x))
    repeated = validity_indices(x.repeat(counts, 0), u.repeat(counts, 0), v)
    assert asdict(validity_indices(x, u, v, sample_weight=counts)) == pytest.approx(asdict(repeated), rel=1e-2)


def test_coinciding_centres_are_the_worst():
    x, u, v = partition()
    found = validity_indices(x, u, v[[0, 0, 2, 3]])
    assert found.xie_beni == found.davies_bouldin == np.inf


def test_memberships_that_do_not_fit():
    x, u, v = partition()
    with pytest.raises(InputError, match="do not fit"):
        validity_indices(x, u.T, v)
    with pytest.raises(InputError, match="add up to 1"):
        validity_indices(x, u * 2, v)
