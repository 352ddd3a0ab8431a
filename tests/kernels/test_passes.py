"""Each kernel against a naive twin that shares no code with it."""

import threading
import weakref

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from s2cfcm_common.kernels import compiler, passes
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.potentials import potentials
from s2cfcm_common.kernels.ranking import power_sums
from s2cfcm_common.kernels.scaling import plain_cells
from s2cfcm_common.kernels.tiles import Tiles

SHAPES = [(1, 1, 1), (127, 3, 2), (129, 4, 3), (1000, 17, 10), (9001, 6, 7), (300, 9, 4), (300, 70, 5)]
each_shape = pytest.mark.parametrize(("objects", "features", "clusters"), SHAPES)
each_precision = pytest.mark.parametrize(("dtype", "error"), [(np.float32, 3e-5), (np.float64, 1e-12)])


def draw(objects, features, clusters, dtype):
    rng = np.random.default_rng(objects)
    x = rng.normal(size=(objects, features)).astype(dtype)
    return rng, x, rng.uniform(0, 3, objects), rng.normal(size=(clusters, features))


def assert_close(found, expected, error):
    np.testing.assert_allclose(found, expected, rtol=0, atol=error * max(1, np.abs(expected).max()))


def assert_sums(found, shares, x, error, squares=True):
    assert_close(found.mass, shares.sum(0), error)
    if squares:
        assert_close(found.squares, (shares**2).sum(0), error)
    assert_close(found.first, shares.T @ np.nan_to_num(x), error)
    assert_close(np.broadcast_to(found.present, found.first.shape), shares.T @ ~np.isnan(x), error)


@each_shape
@each_precision
def test_softmax(objects, features, clusters, dtype, error):
    rng, x, weights, coefficients = draw(objects, features, clusters, dtype)
    bias, classes, labels = rng.normal(size=clusters), np.arange(clusters) // 2, rng.integers(-1, 3, objects)
    scores = x @ coefficients.T + bias + 4.5 * (labels[:, None] == classes)
    tiles = Tiles.of(x).weighted(weights).labelled(labels)
    model = passes.Softmax(coefficients, bias, classes, 4.5)

    found = passes.sums(tiles, model)
    assert_sums(found, softmax(scores, 1) * weights[:, None], x, error)
    assert_close(found.cost, weights @ logsumexp(scores, 1), error)
    assert_close(found.agreed, weights @ (softmax(scores, 1) * (labels[:, None] == classes)).sum(1), error)
    assert_close(passes.memberships(tiles, model), softmax(scores, 1), error)


@each_shape
@each_precision
@pytest.mark.parametrize(("m", "missing"), [(2, 0), (1.3, 0), (3.5, 0), (2, 0.2)])
def test_power(objects, features, clusters, dtype, error, m, missing):
    rng, x, weights, centres = draw(objects, features, clusters, dtype)
    x[:, 1:][rng.random((objects, features - 1)) < missing] = np.nan
    squared = np.nansum((x[:, None] - centres.astype(dtype)).astype(float) ** 2, axis=2)
    u = 1 / ((squared[:, :, None] / squared[:, None]) ** (1 / (m - 1))).sum(2)
    tiles, shares = Tiles.of(x).weighted(weights), u**m * weights[:, None]

    found = passes.sums(tiles, passes.Power(centres, m))
    assert_sums(found, shares, x, error, squares=False)
    assert_close(found.cost, (shares * squared).sum(), error)
    assert_close(passes.memberships(tiles, passes.Power(centres, m)), u, error)


@each_shape
@each_precision
def test_given_memberships_and_second_moment(objects, features, clusters, dtype, error):
    rng, x, weights, _ = draw(objects, features, clusters, dtype)
    given, tiles = rng.dirichlet(np.ones(clusters), objects), Tiles.of(x).weighted(weights)
    assert_sums(passes.given_sums(tiles, given), given * weights[:, None], x, error)
    places = rng.permutation(objects)
    assert_sums(passes.given_sums(tiles, given, places), given[places] * weights[:, None], x, error)
    assert_close(passes.second_moment(tiles), (x * weights[:, None]).T @ x, error)


@each_shape
@each_precision
def test_potentials(objects, features, clusters, dtype, error):
    _, x, weights, points = draw(objects, features, clusters, dtype)
    expected = np.exp(-0.3 * ((points[:, None] - x) ** 2).sum(2)) @ weights
    assert_close(potentials(Tiles.of(x).weighted(weights), points, 0.3), expected, error)


@each_precision
def test_marginal_matches_gaussians_on_the_present_cells(dtype, error):
    rng, x, _, centres = draw(150, 5, 3, dtype)
    spread = np.cov(rng.normal(size=(5, 12)))
    precision, labels = np.linalg.inv(spread), rng.integers(-1, 3, 150)
    x[:, 1:][rng.random((150, 4)) < 0.4] = np.nan
    expected, filled = np.zeros((150, 3)), x.copy()
    for n, row in enumerate(x):
        seen = ~np.isnan(row)
        within = spread[seen][:, seen]
        density = [multivariate_normal(centre[seen], within).logpdf(row[seen]) for centre in centres]
        expected[n] = softmax(density + 2.0 * (labels[n] == np.arange(3)))
        slope = np.linalg.solve(within, spread[seen][:, ~seen])
        filled[n, ~seen] = expected[n] @ (centres[:, ~seen] + (row[seen] - centres[:, seen]) @ slope)

    tiles, coefficients = Tiles.of(x).labelled(labels), centres @ precision
    model = passes.Softmax(coefficients, -(coefficients * centres).sum(1) / 2, np.arange(3), 2.0)
    missing, found = np.isnan(tiles.values), passes.memberships(tiles, model)
    marginalise(tiles, missing, model, precision, found)
    assert_close(found, expected, error)
    marginalise(tiles, missing, model, precision)
    assert_close(tiles.rows(np.arange(150)), filled, error)


@each_precision
def test_extreme_scores_and_objects_on_centres(dtype, error):
    tiles = Tiles.of(np.array([[0.0], [1.0], [1e4]], dtype))
    sharp = passes.Softmax(np.array([[1e4], [-1e4]]), np.zeros(2))
    assert passes.memberships(tiles, sharp).tolist() == [[0.5, 0.5], [1, 0], [1, 0]]
    for m in (1 + 1e-12, 1.00001, 2):
        found = passes.memberships(tiles, passes.Power(np.array([[0.0], [0.0], [1.0]]), m))
        assert_close(found[:2], np.array([[0.5, 0.5, 0], [0, 0, 1]]), error)


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    _, x, _, centres = draw(1_100_001, 8, 5, np.float32)
    tiles, results = Tiles.of(x), set()
    assert len(tiles.spans()) > 4
    for threads in (1, 2, 5):
        monkeypatch.setattr(compiler, "thread_count", lambda threads=threads: threads)
        found = passes.sums(tiles, passes.Power(centres))
        results.add((found.first.tobytes(), found.mass.tobytes(), found.cost))
    assert len(results) == 1


def test_a_model_of_the_wrong_width_never_reaches_the_kernel():
    with pytest.raises(ValueError, match="does not fit 3 features"):
        passes.sums(Tiles.of(np.zeros((5, 3))), passes.Power(np.zeros((2, 4))))


@each_precision
@pytest.mark.parametrize("apart", [3, 30, 1e4])
def test_tight_clusters_far_from_the_origin_keep_their_digits(dtype, error, apart):
    _, x, _, centres = draw(5000, 12, 4, dtype)
    centres = (centres * apart).astype(dtype)
    x += centres[np.arange(5000) % 4]
    squared = ((x[:, None].astype(float) - centres) ** 2).sum(2)
    assert_close(passes.sums(Tiles.of(x), passes.Power(centres)).cost, (1 / (1 / squared).sum(1)).sum(), error)


@each_precision
def test_a_fuzzifier_next_to_one_gives_k_means(dtype, error):
    _, x, _, centres = draw(500, 9, 4, dtype)
    nearest = ((x[:, None] - centres) ** 2).sum(2).argmin(1)
    assert_close(passes.memberships(Tiles.of(x), passes.Power(centres, 1 + 1e-12)), np.eye(4)[nearest], error)


@pytest.mark.parametrize("failing", [0, 5])
def test_parts_keep_their_order_and_a_failure_on_any_thread_is_raised(monkeypatch, failing):
    monkeypatch.setattr(compiler, "thread_count", lambda: 3)
    nested = compiler.in_parallel(lambda n: sum(compiler.in_parallel(abs, range(n))), range(40))
    assert nested == [n * (n - 1) // 2 for n in range(40)]
    with pytest.raises(ZeroDivisionError):
        compiler.in_parallel(lambda n: 1 / (n - failing), range(40))


def test_nested_parts_keep_nothing_alive(monkeypatch):
    monkeypatch.setattr(compiler, "thread_count", lambda: 2)
    both_busy = threading.Barrier(2)

    def outer(_):
        both_busy.wait(30)
        array = np.zeros(4)
        compiler.in_parallel(array.item, range(4))
        alive = weakref.ref(array)
        del array
        freed = alive() is None
        both_busy.wait(30)
        return freed

    assert compiler.in_parallel(outer, range(2)) == [True, True]


@pytest.mark.parametrize("objects", [0, 1, 127, 129, 9001])
@each_precision
def test_power_sums(objects, dtype, error):
    rng = np.random.default_rng(objects)
    cells, weights = (5 + 2 * rng.standard_cauchy(objects)).astype(dtype), rng.uniform(0.7, 1.3, objects)
    cells[1::3] = cells[1::3].round()
    cells[2::5] = np.nan
    seen = ~np.isnan(cells)
    z = ((cells[seen].astype(float) - 4.5) / 2.5).clip(-3, 3)
    expected = weights[seen] @ np.column_stack([z**0, z, z**2, z**3, cells[seen] % 1 == 0])
    assert_close(power_sums(plain_cells(cells), plain_cells(weights), 4.5, 2.5, 3.0), expected, error)
