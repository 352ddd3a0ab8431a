import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, make_blobs

from s2cfcm.estimators.genetic_clustering import GeneticFCM
from s2cfcm.estimators.validity import validity_indices
from s2cfcm_common.clustering import fcm
from s2cfcm_common.clustering.chromosomes import CODINGS, Evaluator
from s2cfcm_common.clustering.genetic_clustering import SearchSettings, genetic_centres, search
from s2cfcm_common.errors import InputError
from s2cfcm_site.toolbox import fcm as toolbox_fcm
from s2cfcm_site.toolbox import genetic_clustering as toolbox_search

IRIS = load_iris().data
PLACES = [(0, 0), (0, 12), (12, 0), (12, 12), (24, 6)]
BLOBS, _ = make_blobs(300, centers=PLACES, random_state=0)


def naive_memberships(x, centres):
    closeness = 1 / cdist(x, centres, "sqeuclidean")
    return closeness / closeness.sum(1, keepdims=True)


@pytest.mark.parametrize("coding", CODINGS)
def test_one_evaluation_is_as_defined(coding):
    rng = np.random.default_rng(0)
    objects, start = fcm.prepare(IRIS, None, 3, rng), rng.normal(size=(3, 4))
    coder, x = CODINGS[coding](Evaluator(objects, 2, "xie_beni"), rng), objects.frame.inward(IRIS)
    found, u = coder.evaluate(coder.encode(start)), naive_memberships(x, start)
    centres = (u**2).T @ x / (u**2).sum(0)[:, None]
    u = u if coding == "centres" else naive_memberships(x, centres)
    np.testing.assert_allclose(found.centres, centres)
    expected = (u**2 * cdist(x, centres, "sqeuclidean")).sum() / (150 * pdist(centres).min() ** 2)
    assert np.exp(found.score) == pytest.approx(expected)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("fitness", ["xie_beni", "hypervolume"])
def test_the_number_of_clusters_is_found(coding, fitness):
    found = GeneticFCM((2, 8), coding=coding, fitness=fitness, population=12, patience=4, random_state=0).fit(BLOBS)
    assert found.n_clusters_ == 5
    assert cdist(PLACES, found.cluster_centers_).min(1).max() < 1
    expected = getattr(validity_indices(BLOBS, found.memberships_, found.cluster_centers_), fitness)
    assert found.fitness_ == pytest.approx(expected)
    assert (np.diff(found.history_) <= 0).all()


@pytest.mark.parametrize("coding", CODINGS)
def test_the_objective_reaches_the_published_optimum(coding):
    found = search(IRIS, SearchSettings(3, coding, "objective", polish=False), np.full(150, 2.0))
    assert found.fitness == pytest.approx(2 * 60.50571, abs=1e-3)


def test_a_seed_repeats_the_search():
    one, two, other = (search(IRIS, SearchSettings((4, 7), generations=5), seed=seed).history for seed in (1, 1, 2))
    assert one == two != other


def test_progress_rises_and_can_cancel():
    shares = []
    found = search(IRIS, SearchSettings(generations=3), progress=shares.append)
    assert shares == sorted(shares)
    assert (len(shares), shares[-1]) == (found.evaluations + 1, 1)
    with pytest.raises(ZeroDivisionError):
        search(IRIS, SearchSettings(), progress=lambda share: 1 / 0)


def test_centres_for_a_start():
    rng = np.random.default_rng(0)
    assert cdist(PLACES, genetic_centres(BLOBS, 5, rng)).min(1).max() < 0.5
    np.testing.assert_allclose(genetic_centres(BLOBS, 1, rng), [BLOBS.mean(0)])
    assert len(genetic_centres(np.eye(2).repeat(9, 0), 5, rng)) == 2
    assert len(genetic_centres(np.ones((9, 2)), 5, rng)) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clusters": (5, 2)}, "rising pair"),
        ({"clusters": (2, 3, 4)}, "rising pair"),
        ({"coding": "centers"}, "refresh or centres or memberships"),
        ({"fitness": "objective"}, "cannot choose their number"),
        ({"mutation": 2}, "from 0 to 1"),
        ({"clusters": 150}, "149 distinct"),
        ({"coding": "memberships", "population": 50_000}, "Use the coding refresh"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        search(IRIS, SearchSettings(**settings))


def test_a_site_needs_no_scikit_learn_for_these_tools():
    modules = "s2cfcm_site.toolbox.genetic_clustering, s2cfcm_site.toolbox.assessing"
    code = f"import sys, {modules}; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_toolbox_gives_a_search_and_the_fit_that_it_refines():
    found = toolbox_search.search(IRIS, toolbox_search.SearchSettings(3, fitness="objective", m=2.0))
    fitted = toolbox_fcm.fit(IRIS, 3, m=2.0)
    assert found.model.objective(IRIS) == pytest.approx(fitted.model.objective(IRIS), rel=1e-4)
