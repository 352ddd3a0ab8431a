import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from s2cfcm.estimators.classical import FuzzyCMeans
from s2cfcm.estimators.mountain import MountainClustering, SubtractiveClustering
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.potentials import own_potentials
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_site.toolbox.lattice import lattice_peaks
from s2cfcm_site.toolbox.subtractive import subtractive_peaks

IRIS = load_iris().data
CORNERS = [(0, 0), (0, 9), (9, 0), (9, 9)]


def naive_chiu(x, radius):
    x = (x - x.min(0)) / np.ptp(x, axis=0)
    height = np.array([np.exp(-4 * cdist([point], x, "sqeuclidean") / radius**2).sum() for point in x])
    rows, heights, first = [], [], height.max()
    while (ratio := height.max() / first) >= 0.15:
        top = height.argmax()
        if ratio > 0.5 or cdist(x[[top]], x[rows]).min() / radius + ratio >= 1:
            rows.append(top)
            heights.append(height[top])
            height = np.maximum(
                height - height[top] * np.exp(-4 * ((x - x[top]) ** 2).sum(1) / (1.25 * radius) ** 2), 0
            )
        height[top] = 0
    return rows, heights


def test_subtractive_on_iris():
    assert SubtractiveClustering().fit(IRIS).center_indices_.tolist() == [78, 7, 112, 93]


@pytest.mark.parametrize(("objects", "radius"), [(300, 0.15), (300, 0.3), (4500, 0.25)])
def test_subtractive_against_one_by_one_rejection(objects, radius):
    x, _ = make_blobs(objects, 3, centers=5, cluster_std=[1, 1, 2, 3, 4], random_state=1)
    found, (rows, heights) = subtractive_peaks(x, radius=radius), naive_chiu(x, radius)
    assert found.exact
    assert found.rows.tolist() == rows
    np.testing.assert_allclose(found.heights, heights, rtol=1e-9)


def test_each_pair_counts_once_for_both():
    rng = np.random.default_rng(0)
    x, weights = rng.random((1300, 5)), rng.random(1300)
    found = own_potentials(Tiles.of(x.astype(np.float32)).weighted(weights), 9.0, lambda share: None)
    np.testing.assert_allclose(found, np.exp(-9 * cdist(x, x, "sqeuclidean")) @ weights, rtol=1e-5)


def test_a_sample_stands_in_for_a_large_sorted_table():
    x, y = make_blobs(100_000, centers=CORNERS, shuffle=False, random_state=0)
    x[:, 1] *= 1000
    found = SubtractiveClustering(max_samples=2000).fit(x)
    assert adjusted_rand_score(y, found.labels_) > 0.99
    np.testing.assert_array_equal(found.cluster_centers_, x[found.center_indices_])
    assert not subtractive_peaks(x, exact_up_to=2000).exact


def test_lattice_on_iris_petals():
    petals = IRIS[:, 2:]
    found = MountainClustering(3, resolution=(701, 301), bounds=[(0, 7), (0, 3)], alpha=4, beta=1).fit(petals)
    np.testing.assert_allclose(found.cluster_centers_, [(1.4, 0.2), (4.5, 1.5), (5.6, 2.2)])
    np.testing.assert_allclose(found.heights_, [28.576, 16.445, 5.363], atol=5e-4)
    refined = FuzzyCMeans(3, init=found.cluster_centers_).fit(petals).cluster_centers_
    np.testing.assert_allclose(refined, [(1.471, 0.250), (4.328, 1.366), (5.662, 2.069)], atol=6e-4)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_lattice_against_its_definition(metric):
    x, weights = IRIS[:, :3], np.linspace(0.5, 2, 150)
    nodes = np.stack(np.meshgrid(*np.linspace(x.min(0), x.max(0), 7).T, indexing="ij"), -1).reshape(-1, 3)
    found = lattice_peaks(x, count=3, resolution=7, alpha=2, beta=1.5, squared=metric != "euclidean", weights=weights)
    height = np.exp(-2 * cdist(nodes, x, metric)) @ weights
    for centre, peak in zip(found.centres, found.heights, strict=True):
        assert (*centre, peak) == pytest.approx((*nodes[height.argmax()], height.max()))
        height -= peak * np.exp(-1.5 * cdist(nodes, [centre], metric)[:, 0])


@pytest.mark.parametrize("find", [lattice_peaks, subtractive_peaks])
def test_defaults_count_blobs_despite_gaps_and_constants(find):
    x, _ = make_blobs(800, centers=CORNERS, random_state=0)
    x[::100, 0] = np.nan
    centres = find(np.column_stack([x, np.ones(800)])).centres[:, :2]
    assert len(centres) == 4
    assert cdist(CORNERS, centres).min(1).max() < 1


@pytest.mark.parametrize("find", [lattice_peaks, subtractive_peaks])
def test_no_peak_is_taken_twice(find):
    assert len(np.unique(find(IRIS[:, 2:], count=60).centres, axis=0)) == 60


@pytest.mark.parametrize("find", [lattice_peaks, subtractive_peaks])
def test_progress_rises_and_can_cancel(find):
    x, shares = np.random.default_rng(0).random((5000, 2)), []
    find(x, progress=shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    with pytest.raises(ZeroDivisionError):
        find(x, progress=lambda share: 1 / 0)


@pytest.mark.parametrize("features", [10, 400])
def test_a_huge_lattice_is_refused(features):
    with pytest.raises(InputError, match=rf"10\^{features}.0 nodes.*subtractive"):
        lattice_peaks(np.random.default_rng(0).random((20, features)))


@pytest.mark.parametrize(
    ("find", "settings", "message"),
    [
        (lattice_peaks, {"resolution": (5, 5)}, "one such for each feature"),
        (lattice_peaks, {"bounds": [(0, 1)]}, "each of the 4 features"),
        (lattice_peaks, {"resolution": 2, "count": 17}, "16 nodes"),
        (lattice_peaks, {"alpha": 1e9}, "Lower alpha"),
        (subtractive_peaks, {"radius": 0}, "radius must be"),
        (subtractive_peaks, {"reject": 0.9}, "in this order"),
        (subtractive_peaks, {"count": 150}, "149 distinct"),
    ],
)
def test_bad_settings(find, settings, message):
    with pytest.raises(InputError, match=message):
        find(IRIS, **settings)
