"""The E-step against a naive twin that takes one object at a time, and the M-step against its objective."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from s2cfcm_common.kernels import compiler, estep
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import categorical, em, gaussian
from s2cfcm_common.protocol.forms import MalformedError

# Whether each cluster has its own covariance, and whether it is a full matrix.
FORMS = {"tied": (False, True), "full": (True, True), "tied diagonal": (False, False), "diagonal": (True, False)}
each_form = pytest.mark.parametrize("form", FORMS)
each_precision = pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-10)])


def draw_mixture(rng, form, clusters, numbers, levels):
    own, full = FORMS[form]
    roots = rng.normal(size=(clusters if own else 1, numbers, numbers))
    covariances = roots @ roots.mT / max(numbers, 1) + 0.3 * np.eye(numbers)
    if not full or numbers < 2:
        covariances = covariances.diagonal(0, 1, 2)[..., None]
    rates = np.hstack([np.empty((clusters, 0)), *(rng.dirichlet([3] * count, clusters) for count in levels)])
    return em.Mixture(
        log_weights=np.log(rng.dirichlet([3] * clusters)),
        centres=rng.normal(size=(clusters, numbers)),
        whitening=gaussian.whitening_of(covariances),
        floor=rng.uniform(0, 0.1, numbers),
        log_rates=np.log(rates),
    )


def draw_objects(rng, objects, numbers, levels, missing=0.0, dtype=np.float64):
    """With tails that reach past the Gaussian's radius."""
    columns = [rng.standard_t(4, (objects, numbers)), *(np.eye(n)[rng.integers(n, size=objects)] for n in levels)]
    x = np.hstack(columns).astype(dtype)
    hidden = np.repeat(rng.random((objects, numbers + len(levels))) < missing, [1] * numbers + [*levels], axis=1)
    hidden[0] = missing > 0  # an object of which nothing is known
    x[hidden] = 0
    weights, labels = rng.uniform(0.5, 1.5, objects).astype(dtype), rng.integers(-1, 2, objects)
    return SimpleNamespace(x=x, hidden=hidden, weights=weights, labels=labels)


def tiled(data):
    missing = Tiles.of(data.hidden.astype(float)).values > 0 if data.hidden.any() else None
    return replace(Tiles.of(data.x), missing=missing).weighted(data.weights).labelled(data.labels)


def in_one_cluster(row, hidden, mixture, cluster):
    """An object's cost, its squared distance, its whitened residual, and the covariance that missing cells leave."""
    numbers, whitening = mixture.numbers, mixture.whitening[cluster % len(mixture.whitening)]
    whitening = np.diag(whitening[:, 0]) if whitening.shape[1] == 1 else whitening
    covariance, hidden = np.linalg.inv(whitening.T @ whitening), hidden[:numbers]
    seen = ~hidden
    slope = covariance[hidden][:, seen] @ np.linalg.inv(covariance[seen][:, seen])
    residual, unknown = row[:numbers] - mixture.centres[cluster], np.zeros((numbers, numbers))
    residual[hidden] = slope @ residual[seen]
    unknown[np.ix_(hidden, hidden)] = covariance[hidden][:, hidden] - slope @ covariance[seen][:, hidden]

    z, limit = whitening @ residual, gaussian.squared_radius(numbers)
    distance = 1 + z @ z + hidden.sum()
    tamed = distance if distance < limit else limit * (1 + np.log(distance / limit))
    volume = np.linalg.slogdet(covariance[seen][:, seen])[1]
    jitter = np.diag(whitening.T @ whitening) @ (mixture.floor * seen)
    unknown -= np.diag(mixture.floor * hidden)
    cost = (tamed - hidden.sum() + volume + jitter) / 2 - row[numbers:] @ mixture.log_rates[cluster]
    return cost, distance, z, whitening @ unknown @ whitening.T


def naive_e_step(data, mixture, pull):
    clusters = range(mixture.clusters)
    objects = zip(data.x.astype(float), data.hidden, strict=True)
    each = [[in_one_cluster(row, hidden, mixture, c) for c in clusters] for row, hidden in objects]
    costs, distances, z, unknown = (np.array([[own[k] for own in row] for row in each]) for k in range(4))
    contradicted = (data.labels[:, None] >= 0) & (data.labels[:, None] != clusters)
    scores = mixture.log_weights - costs / mixture.fuzziness - pull * contradicted
    u = softmax(scores, 1) * data.weights[:, None]
    clipped = u * np.minimum(1, gaussian.squared_radius(mixture.numbers) / distances)
    second = np.einsum("nc,ncf,ncg->cfg", clipped, z, z) + np.einsum("nc,ncfg->cfg", u, unknown)
    if len(mixture.whitening) == 1:
        second = second.sum(0, keepdims=True)
    surprise = np.log2(distances / (1 + mixture.numbers)).clip(-estep.MAX_SURPRISE, estep.MAX_SURPRISE)
    return SimpleNamespace(
        costs=costs,
        responsibilities=softmax(scores, 1),
        object_costs=-mixture.fuzziness * logsumexp(scores, 1),
        mass=u.sum(0),
        weight=clipped.sum(0),
        first=np.einsum("nc,ncf->cf", clipped, z),
        second=second.diagonal(0, 1, 2)[..., None] if mixture.whitening.shape[2] == 1 else second,
        counts=u.T @ data.x[:, mixture.numbers :],
        surprise=(u * surprise).sum(0),
    )


def assert_close(found, expected, error):
    np.testing.assert_allclose(found, expected, rtol=0, atol=error * np.abs(expected).max(initial=1))


@each_form
@each_precision
@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize(
    ("objects", "clusters", "numbers", "levels", "pull", "fuzziness"),
    [(1, 1, 1, (), 0, 1), (129, 3, 14, (2,), 2.5, 1), (70, 5, 4, (3, 2), 0, 0.6), (40, 2, 0, (4,), 1, 1.7)],
)
def test_the_e_step(form, dtype, error, missing, objects, clusters, numbers, levels, pull, fuzziness):
    rng = np.random.default_rng(objects)
    mixture = replace(draw_mixture(rng, form, clusters, numbers, levels), fuzziness=fuzziness)
    data = draw_objects(rng, objects, numbers, levels, missing, dtype)
    data.weights[1::11] *= -0.1  # as a decoy's can be
    tiles, expected = tiled(data), naive_e_step(data, mixture, pull)

    found = em.e_step(tiles, mixture, pull)
    assert_close(found.cost, data.weights @ expected.object_costs, error)
    for name, value in (vars(found.moments) | {"counts": found.counts, "surprise": found.surprise}).items():
        assert_close(value, getattr(expected, name), error)
    assert_close(em.responsibilities(tiles, mixture, pull), expected.responsibilities, error)
    assert_close(em.log_likelihoods(tiles, mixture), -expected.costs, error)
    assert_close(em.e_step(tiles, mixture, pull, estep.FIRST).moments.first, expected.first, error)
    assert_close(em.e_step(tiles, mixture, pull, estep.COST).moments.mass, expected.mass, error)


@pytest.mark.parametrize("form", ["tied diagonal", "diagonal"])
@pytest.mark.parametrize("missing", [0, 0.25])
def test_a_diagonal_whitening_can_give_full_second_moments(form, missing):
    rng = np.random.default_rng(0)
    mixture, data = draw_mixture(rng, form, 3, 6, (2,)), draw_objects(rng, 140, 6, (2,), missing)
    expected = naive_e_step(data, replace(mixture, whitening=mixture.whitening * np.eye(6)), 0)
    assert_close(em.e_step(tiled(data), mixture, products=True).moments.second, expected.second, 1e-10)


def test_a_whitening_that_is_not_lower_triangular_is_refused():
    mixture = draw_mixture(np.random.default_rng(0), "tied", 2, 3, ())
    with pytest.raises(MalformedError, match="triang"):
        em.e_step(Tiles.of(np.zeros((2, 3))), replace(mixture, whitening=mixture.whitening.mT))


def test_each_objects_cost_is_clipped_to_a_range_and_measured_from_its_middle():
    rng = np.random.default_rng(0)
    mixture, data = replace(draw_mixture(rng, "tied", 3, 4, ()), fuzziness=0.7), draw_objects(rng, 100, 4, ())
    costs = naive_e_step(data, mixture, 0).object_costs
    low, high = np.quantile(costs, [0.2, 0.8])
    found = em.e_step(tiled(data), mixture, cost_range=(low, high))
    assert found.cost == pytest.approx(data.weights @ (costs.clip(low, high) - (low + high) / 2))


@each_form
def test_however_far_an_object_lies_it_adds_a_bounded_amount(form):
    rng = np.random.default_rng(0)
    mixture, limit = draw_mixture(rng, form, 3, 5, ()), gaussian.squared_radius(5)
    moments = em.e_step(Tiles.of(1e4 * rng.normal(size=(1, 5))), mixture).moments
    assert moments.mass.sum() == pytest.approx(1)
    assert np.linalg.norm(moments.first) < limit**0.5
    assert gaussian.diagonals(moments.second).sum() == pytest.approx(limit)


@each_form
def test_a_long_table_keeps_its_digits_in_float32_and_its_bits_on_any_threads(monkeypatch, form):
    rng = np.random.default_rng(0)
    mixture, data = draw_mixture(rng, form, 3, 5, (3,)), draw_objects(rng, 100, 5, (3,), 0.01, np.float32)
    tiles = tiled(SimpleNamespace(**{name: np.repeat(own, 1500, 0) for name, own in vars(data).items()}))
    assert len(tiles.spans()) > 1
    results = set()
    for threads in (1, 3):
        monkeypatch.setattr(compiler, "thread_count", lambda threads=threads: threads)
        found = em.e_step(tiles, mixture)
        results.add((found.cost, *(own.tobytes() for own in vars(found.moments).values())))
    assert len(results) == 1
    assert_close(found.moments.second / 1500, naive_e_step(data, mixture, 0).second, 2e-5)


def test_a_mixture_of_the_wrong_width_never_reaches_the_kernel():
    with pytest.raises(MalformedError, match="does not fit 3 coordinates"):
        em.e_step(Tiles.of(np.zeros((5, 3))), draw_mixture(np.random.default_rng(0), "tied", 2, 4, ()))


def draw_prior(rng, mixture, spherical=False):
    """For three clusters, three numbers and categories of two and three levels."""
    covariance = gaussian.from_diagonals(np.full((1, 3), 0.8), mixture.whitening)
    numbers = gaussian.GaussianPrior(rng.normal(size=(3, 3)), np.array([9.0, 2, 0]), covariance, 5.0, spherical, 20.0)
    categories = categorical.DirichletPrior(np.array([0, 0, 1, 1, 1]), rng.uniform(0.5, 2, (3, 5)))
    return em.Prior(numbers, categories, np.array([3.0, 1, 1]))


def objective(tiles, mixture, prior):
    priors = prior.label_cost(mixture) + prior.shrinkage_cost(mixture)
    return (
        em.e_step(tiles, mixture, 2.0).cost
        + priors
        + mixture.fuzziness * em.weights_cost(prior.weights, mixture.log_weights)
    )


@each_form
@pytest.mark.parametrize("fuzziness", [1, 0.5, 2])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_no_round_of_em_raises_the_objective(form, fuzziness, missing):
    rng = np.random.default_rng(0)
    mixture = replace(draw_mixture(rng, form, 3, 3, (2, 3)), fuzziness=fuzziness)
    tiles, prior, objectives = tiled(draw_objects(rng, 200, 3, (2, 3), missing)), draw_prior(rng, mixture), []
    for _ in range(60):
        objectives.append(objective(tiles, mixture, prior))
        mixture = em.m_step(mixture, em.e_step(tiles, mixture, 2.0), prior)
    tolerance = 1e-9 if len(mixture.whitening) == 1 else 1e-5  # own covariances' M-step is only nearly exact
    assert np.diff(objectives).max() < tolerance * objectives[0]
    assert objectives[-1] < objectives[0] - 10


@pytest.mark.parametrize(("form", "spherical"), [*((form, False) for form in FORMS), ("tied diagonal", True)])
def test_em_ends_where_no_nudge_lowers_the_objective(form, spherical):
    rng = np.random.default_rng(0)
    mixture = replace(draw_mixture(rng, form, 3, 3, (2, 3)), floor=np.full(3, 0.05))
    tiles, prior = tiled(draw_objects(rng, 200, 3, (2, 3))), draw_prior(rng, mixture, spherical)
    for _ in range(500):
        mixture = em.m_step(mixture, em.e_step(tiles, mixture, 2.0), prior)

    best = objective(tiles, mixture, prior)
    if len(mixture.whitening) > 1:  # whose M-step is only nearly exact
        best -= 0.01
    for name in ("log_weights", "centres", "whitening", "log_rates"):
        value = getattr(mixture, name)
        nudge = 1e-3 * rng.normal(size=1 if spherical and name == "whitening" else value.shape)
        for moved in (value * (1 + nudge), value * (1 - nudge)):
            if name == "log_weights":
                moved -= logsumexp(moved)
            if name == "log_rates":
                moved = np.log(categorical.rates(np.exp(moved), prior.categories.columns))
            assert objective(tiles, replace(mixture, **{name: moved}), prior) > best, name


@each_form
def test_a_cluster_that_lacks_a_stepped_number_does_not_widen_in_it(form):
    rng = np.random.default_rng(0)
    mixture = replace(draw_mixture(rng, form, 3, 3, (2, 3)), floor=np.full(3, 0.25))
    data, prior = draw_objects(rng, 200, 3, (2, 3)), draw_prior(rng, mixture)
    data.hidden[:, 0], data.x[:, 0] = True, 0
    for _ in range(900):
        mixture = em.m_step(mixture, em.e_step(tiled(data), mixture), prior)
    assert gaussian.diagonals(gaussian.covariances_of(mixture.whitening))[:, 0] == pytest.approx(0.8, abs=0.1)


@each_form
def test_noise_that_makes_a_scatter_indefinite_still_gives_a_covariance(form):
    rng = np.random.default_rng(0)
    mixture = draw_mixture(rng, form, 3, 3, (2, 3))
    found = em.e_step(tiled(draw_objects(rng, 5, 3, (2, 3))), mixture)
    second = found.moments.second + 50 * rng.normal(size=mixture.whitening.shape) - 50
    noisy = em.Statistics(replace(found.moments, second=second), found.counts - 50)
    moved = em.m_step(mixture, noisy, draw_prior(rng, mixture), noise=50)
    assert (gaussian.diagonals(moved.whitening) > 0).all()
    assert np.exp(moved.log_rates).sum(1) == pytest.approx(2)
