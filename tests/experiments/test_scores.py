import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from s2cfcm.experiments.federation import SiteTables
from s2cfcm.experiments.methods import Guess, MethodOutput
from s2cfcm.experiments.scoring import score
from s2cfcm.experiments.summaries import interval
from s2cfcm_site.tables import Coded

CLASSES = ("a", "b", "c", "d")


def federation(truths, faulty=()):
    hidden = [Coded(CLASSES, np.array(truth, np.int32)) for truth in truths]
    return SiteTables("rows", dict.fromkeys(map(str, range(len(truths)))), hidden, frozenset(faulty))


@pytest.mark.parametrize("objects", [4, 50, 200_000])
def test_scores_match_scikit_learn(objects):
    rng = np.random.default_rng(objects)
    truths = rng.integers(-1, 4, (3, objects))
    groups = np.where(rng.random(truths.shape) < 0.6, truths // 2 % 2, rng.integers(0, 4, truths.shape))
    guesses = [Guess(own, ("B", "d")) for own in groups]  # groups 2 and 3 have no name
    beta = np.array([[0, 0.5, 0.5], [0.1, 0, 0.9], [0.3, 0.7, 0]])
    overall, sites = score(federation(truths, faulty=[0]), MethodOutput(guesses, beta=beta))

    named = np.array([1, 3, 10, 11])[groups]
    truth, guess = truths[1:][truths[1:] >= 0], named[1:][truths[1:] >= 0]
    assert overall == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, guess),
            "macro_f1": metrics.f1_score(truth, guess, average="macro", labels=np.union1d(truth, guess[guess < 4])),
            "ari": metrics.adjusted_rand_score(truth, guess),
            "nmi": metrics.normalized_mutual_info_score(truth, guess),
            "faulty_beta": 0.2,
        }
    )
    assert sites[0].accuracy == pytest.approx((named[0] == truths[0])[truths[0] >= 0].mean())
    assert [site.beta for site in sites] == pytest.approx([0.2, 0.6, 0.7])


@pytest.mark.parametrize(("truth", "groups"), [([0], [0]), ([1, 1], [0, 0]), ([0, 1], [1, 0]), ([0, 1, 1], [0, 0, 0])])
def test_degenerate_partitions_match_scikit_learn(truth, groups):
    overall, _ = score(federation([truth]), MethodOutput([Guess(np.array(groups))]))
    assert overall == pytest.approx(
        {"ari": metrics.adjusted_rand_score(truth, groups), "nmi": metrics.normalized_mutual_info_score(truth, groups)}
    )


def test_sites_that_cluster_alone_need_not_agree_on_numbers():
    truths, guesses = [[0, 0, 1, 1]] * 2, [Guess(np.array([0, 0, 1, 1])), Guess(np.array([1, 1, 0, 0]))]
    assert score(federation(truths), MethodOutput(guesses, shared=False))[0] == pytest.approx({"ari": 1, "nmi": 1})
    assert score(federation(truths), MethodOutput(guesses))[0]["ari"] < 0


def test_nothing_hidden_gives_no_scores():
    assert score(federation([[-1, -1]]), MethodOutput([Guess(np.array([0, 1]), ("a", "b"))]))[0] == {}


def test_interval_matches_scipy():
    values = [0.8, 0.83, 0.79, 0.9, 0.85]
    found = interval(values)
    assert (found["low"], found["high"]) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert interval([0.5]) == {"n": 1, "mean": 0.5, "low": None, "high": None}
