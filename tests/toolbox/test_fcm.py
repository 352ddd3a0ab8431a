import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from s2cfcm.estimators.classical import FuzzyCMeans
from s2cfcm.estimators.genetic_clustering import GeneticFCM
from s2cfcm.estimators.mountain import MountainClustering, SubtractiveClustering
from s2cfcm.estimators.validity import xie_beni_scorer
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.stepping import Stepper
from s2cfcm_common.kernels.tiles import Tiles

IRIS = load_iris().data
PUBLISHED = [
    (5.003966, 3.414089, 1.482816, 0.253546),
    (5.888932, 2.761069, 4.363952, 1.397315),
    (6.775011, 3.052382, 5.646782, 2.053547),
]


def ordered(centres):
    return centres[centres[:, 0].argsort()]


def naive_fcm(x, centres, m, steps, weights):
    def memberships():
        squared = np.nansum((x[:, None] - centres) ** 2, axis=2)
        closeness = (squared / squared.min(1, keepdims=True)) ** (-1 / (m - 1))
        return closeness / closeness.sum(1, keepdims=True), squared

    for _ in range(steps):
        pull = weights[:, None] * memberships()[0] ** m
        centres = pull.T @ np.nan_to_num(x) / (pull.T @ ~np.isnan(x))
    u, squared = memberships()
    return centres, u, weights @ (u**m * squared).sum(1)


@pytest.mark.parametrize("init", ["k-means++", "subtractive", "mountain"])
def test_iris_as_published(init):
    found = FuzzyCMeans(3, init=init, tol=1e-9, random_state=0).fit(IRIS)
    assert found.m_ == 2
    np.testing.assert_allclose(ordered(found.cluster_centers_), PUBLISHED, atol=2e-6)
    assert found.objective_ == pytest.approx(60.50571, abs=1e-5)
    assert np.bincount(found.labels_)[found.cluster_centers_[:, 0].argsort()].tolist() == [50, 60, 40]


@pytest.mark.parametrize(("m", "gaps", "objects"), [(2, 0, 300), (1.3, 0.1, 300), (4, 0, 300), (2, 0, 430_000)])
def test_given_centres_take_textbook_steps(m, gaps, objects):
    rng = np.random.default_rng(0)
    x, start, weights = rng.normal(size=(objects, 5)) + 100, rng.normal(size=(3, 5)) + 100, 7 * rng.random(objects)
    x[:, 1:][rng.random((objects, 4)) < gaps] = np.nan
    found = FuzzyCMeans(3, m=m, init=start, max_iter=3, tol=0).fit(x, sample_weight=weights)
    centres, u, objective = naive_fcm(x, start, m, 3, weights)
    np.testing.assert_allclose(found.cluster_centers_, centres, rtol=1e-10)
    np.testing.assert_allclose(found.memberships_, u, atol=1e-8)
    assert found.objective_ == pytest.approx(objective, rel=1e-9)
    assert found.score(x, sample_weight=weights) == pytest.approx(-objective, rel=1e-9)
    assert found.n_iter_ == 3
    np.testing.assert_array_equal(found.labels_, u.argmax(1))


def test_lengthened_steps_reach_the_same_centres_sooner():
    def solution(leap_above):
        stepper, costs = Stepper(Tiles.of(IRIS), 5, 2), []
        stepper.place(IRIS[::30] + 0.01)
        while stepper.step(leap_above) > 1e-9:
            costs.append(stepper.cost)
        return stepper.centres, costs

    (plain, slow), (leaping, quick) = solution(np.inf), solution(1e-9)
    np.testing.assert_allclose(leaping, plain, atol=1e-6)
    assert len(quick) < len(slow) / 2
    assert np.diff(quick).max() < 1e-10


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_fuzzifier_near_one_is_k_means(dtype):
    found = FuzzyCMeans(3, m=1.00001, init=IRIS[::50]).fit(IRIS.astype(dtype))
    expected = KMeans(3, init=IRIS[::50], tol=0).fit(IRIS)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, atol=1e-5)
    assert found.memberships_.dtype == found.cluster_centers_.dtype == dtype


@pytest.mark.parametrize(("m", "dtype"), [(40, np.float32), (100, np.float64)])
def test_a_large_fuzzifier_still_moves_the_centres(m, dtype):
    start = IRIS[::50] + 0.03
    found = FuzzyCMeans(3, m=m, init=start, max_iter=1, tol=0).fit(IRIS.astype(dtype))
    np.testing.assert_allclose(found.cluster_centers_, naive_fcm(IRIS, start, m, 1, np.ones(150))[0], rtol=1e-4)


def test_an_object_on_centres_shares_itself_equally():
    x = np.array([[0.0, 0], [0, 0], [4, 4]])
    found = FuzzyCMeans(3, m=2, init=x).fit(x)
    np.testing.assert_allclose(found.memberships_, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]], atol=1e-12)


@pytest.mark.parametrize(("seed", "features", "each"), [(0, 2, 100), (1, 2, 100), (2, 2, 1000), (3, 20, 50)])
def test_defaults_find_31_blobs(seed, features, each):
    rng = np.random.default_rng(seed)
    places = np.zeros((31, features))
    places[:, :2] = 9 * np.column_stack(np.divmod(rng.permutation(36)[:31], 6)) + rng.uniform(-1, 1, (31, 2))
    x, _ = make_blobs(31 * each, centers=places, random_state=seed)
    assert cdist(places, FuzzyCMeans(31, random_state=seed).fit(x).cluster_centers_).min(1).max() < 1.5


def test_wide_data_collapses_at_two_but_not_by_default():
    x, y = load_digits(return_X_y=True)
    assert pdist(FuzzyCMeans(10, m=2, random_state=0).fit(x).cluster_centers_).max() < 0.1
    found = FuzzyCMeans(10, random_state=0).fit(x)
    assert found.m_ < 2
    assert adjusted_rand_score(y, found.labels_) > 0.55


def test_restarts_find_a_lower_objective():
    x = np.random.default_rng(0).random((300, 2))
    once, often = ([FuzzyCMeans(13, n_init=n, random_state=s).fit(x).objective_ for s in range(4)] for n in (1, 10))
    assert sum(often) < sum(once)
    assert (np.array(often) < np.array(once) * (1 + 1e-4)).all()


@pytest.mark.parametrize(("unit", "dtype"), [(1e-170, np.float64), (1e150, np.float64), (1e25, np.float32)])
def test_units_do_not_matter(unit, dtype):
    found = FuzzyCMeans(random_state=0).fit((IRIS * unit).astype(dtype))
    np.testing.assert_allclose(ordered(found.cluster_centers_) / unit, PUBLISHED, atol=1e-3)


def test_a_few_unusual_objects_among_many_equal_ones():
    x = np.zeros((200_000, 1))
    x[[5, 77_777]] = 1
    assert np.bincount(FuzzyCMeans(2, random_state=0).fit(x).labels_).min() == 2


def test_the_number_of_clusters_from_peaks():
    x, _ = make_blobs(600, centers=[(0, 0), (0, 9), (9, 0), (9, 9)], random_state=0)
    assert [FuzzyCMeans("auto", init=init).fit(x).n_clusters_ for init in ("k-means++", "mountain")] == [4, 4]


def with_cell(value):
    x = np.random.default_rng(0).random((100_000, 2))
    x[12_345, 1] = value
    return x


@pytest.mark.parametrize("estimator", [FuzzyCMeans(), GeneticFCM(), SubtractiveClustering(), MountainClustering()])
@pytest.mark.parametrize(
    ("x", "message"),
    [(np.full((9, 2), 0.1), "objects are equal"), (np.full((9, 2), np.nan), "equal"), (with_cell(np.inf), "infinity")],
)
def test_bad_data(estimator, x, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(x)


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({"n_clusters": 151}, None, "Ask for fewer"),
        ({"init": IRIS[:2]}, None, r"shape \(3, 4\)"),
        ({"m": 1}, None, "m must be above 1"),
        ({}, -np.ones(150), "negative"),
        ({}, np.ones(3), "one for each"),
    ],
)
def test_bad_settings(settings, weights, message):
    with pytest.raises(ValueError, match=message):
        FuzzyCMeans(**settings).fit(IRIS, sample_weight=weights)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        FuzzyCMeans(init=IRIS[:3], max_iter=2).fit(IRIS)


@pytest.mark.parametrize(
    "estimator",
    [FuzzyCMeans(), SubtractiveClustering(), MountainClustering(resolution=3), GeneticFCM(population=4, generations=3)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_grid_search_in_a_pipeline():
    x, _ = make_blobs(300, centers=[(0, 0), (0, 9), (9, 0), (9, 9)], random_state=0)
    frame, pipeline = pd.DataFrame(x, columns=["a", "b"]), make_pipeline(StandardScaler(), FuzzyCMeans(random_state=0))
    grid = {"fuzzycmeans__n_clusters": [2, 3, 4, 5]}
    search = GridSearchCV(pipeline, grid, scoring=xie_beni_scorer, cv=ShuffleSplit(2, random_state=0)).fit(frame)
    assert search.best_params_ == {"fuzzycmeans__n_clusters": 4}
    assert search.best_estimator_.set_output(transform="pandas").fit_transform(frame).columns[0] == "fuzzycmeans0"


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("from_memberships", [False, True])
def test_the_automatic_fuzzifier_keeps_the_final_centres_apart(from_memberships, seed):
    rng, truth = np.random.default_rng(seed), np.arange(72) % 6
    X = rng.normal(size=(6, 40))[truth] * 1.2 + rng.normal(size=(72, 40))
    fitted = FuzzyCMeans(6, init=rng.random((72, 6)) if from_memberships else "k-means++", random_state=0).fit(X)
    assert adjusted_rand_score(truth, fitted.labels_) == 1
    assert pdist(fitted.cluster_centers_).min() > 2
