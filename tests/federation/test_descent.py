"""J falls, and memberships keep their constraints, whatever the federation and the settings."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from federations import blobs, tapped
from s2cfcm import S2CFCM
from s2cfcm_common.kernels import compiler
from s2cfcm_common.protocol.messages import Answer, Ask
from s2cfcm_common.queries.fitting import EStep

ROUNDING_ALLOWANCE = {"rows": 1e-9, "columns": 0.002}

models = st.fixed_dictionaries(
    {},
    optional={
        "supervision": st.sampled_from([0, 1, 50]),
        "label_noise": st.sampled_from([1e-6, 0.2]),
        "fuzziness": st.sampled_from([0.4, 1.5]),
        "self_trust": st.sampled_from([0, 0.6, 1]),
        "selectivity": st.sampled_from([0, 0.1, 30]),
        "max_influence": st.sampled_from([1, 1.2, 9]),
        "metric": st.sampled_from(["mahalanobis", "diagonal", "euclidean"]),
        "shrinkage": st.sampled_from([0, 2]),
    },
)


@pytest.mark.parametrize("layout", ["rows", "columns"])
@given(
    seed=st.integers(0, 999),
    sizes=st.lists(st.sampled_from([2, 9, 40, 300]), max_size=3),
    labelled=st.sampled_from([0, 0.1, 1]),
    features=st.sampled_from([2, 6]),
    missing=st.sampled_from([0, 0.15]),
    model=models,
)
def test_the_objective_falls_within_the_constraints(layout, seed, sizes, labelled, features, missing, model):
    federation = blobs(layout, [150, *sizes], features, labelled=labelled, apart=4, seed=seed)
    for table in federation.tables:
        table[np.random.default_rng(seed).random(table.shape) < missing] = np.nan
    fitted = S2CFCM(layout, "auto" if labelled else 3, noise=0, **model).fit(federation.tables, federation.labels)

    history = fitted.history_
    assert history[0]["restarted"]
    for before, after in pairwise(history):
        assert after["objective"] == pytest.approx(sum(after["terms"].values()))
        assert after["restarted"] or after["objective"] <= before["objective"] + ROUNDING_ALLOWANCE[layout]
    assert not all(entry["restarted"] for entry in history)
    for table, memberships in zip(federation.tables, fitted.memberships_, strict=True):
        assert len(memberships) == len(table)
        assert ((memberships >= 0) & (memberships <= 1)).all()
        np.testing.assert_allclose(memberships.sum(1), 1)
    np.testing.assert_allclose(fitted.beta_.sum(1), 1 if sizes else 0)
    assert not np.diag(fitted.beta_).any()


def test_running_out_of_rounds_is_reported():
    federation = blobs(apart=1.5)
    assert S2CFCM().fit(federation.tables, federation.labels).converged_
    with pytest.warns(UserWarning, match="still falling"):
        assert not S2CFCM(max_rounds=2).fit(federation.tables, federation.labels).converged_


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("labelled", [0, 0.1])
def test_the_order_of_rows_does_not_matter(layout, labelled):
    federation = blobs(layout, (2500, 200, 90), labelled=labelled, apart=2.5)
    orders = [np.random.default_rng(k).permutation(len(table)) for k, table in enumerate(federation.tables)]
    estimator = S2CFCM(layout, "auto" if labelled else 3)
    first = estimator.fit(federation.tables, federation.labels).memberships_
    tables, labels = (
        [part[o] for part, o in zip(parts, orders, strict=True)] for parts in (federation.tables, federation.labels)
    )
    second = estimator.fit(tables, labels, ids=orders).memberships_
    for one, other, order in zip(first, second, orders, strict=True):
        np.testing.assert_allclose(one[order], other, atol=1e-6)


@pytest.mark.parametrize("labelled", [0, 0.1])
def test_the_id_secret_does_not_change_one_bit_of_the_result(labelled):
    federation = blobs("columns", [700] * 3, labelled=labelled)
    first, second = (tapped(federation, secret=secret, clusters="auto" if labelled else 3) for secret in (b"a", b"b"))
    for one, other in zip(first.results, second.results, strict=True):
        np.testing.assert_array_equal(one.memberships, other.memberships)
        np.testing.assert_array_equal(one.joint.evidence, other.joint.evidence)
    np.testing.assert_array_equal(first.outcome.beta, second.outcome.beta)


def test_a_rows_round_allocates_nothing_as_long_as_the_table():
    run = tapped(blobs(sizes=[200_000], classes=5), model={"prototypes": 1})
    asks = [request for _, request, _ in run.link.heard if isinstance(request, Ask)]
    request = [ask for ask in asks if isinstance(ask.questions[0].query, EStep)][-1]
    assert request.questions[0].query.objects == "all"
    tracemalloc.start()
    run.link.sites[0].answer(999, request)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < peak < 200_000


@pytest.mark.parametrize("metric", ["cluster_diagonal", "cluster_mahalanobis"])
@pytest.mark.parametrize("labelled", [0, 0.1])
def test_the_objective_falls_with_a_covariance_for_each_cluster(metric, labelled):
    federation = blobs(labelled=labelled)
    federation.tables[0] += 1
    federation.tables[1][::4, 0] = np.nan
    history = S2CFCM(n_clusters=3, noise=0, metric=metric).fit(federation.tables, federation.labels).history_
    falls = [before["objective"] - after["objective"] for before, after in pairwise(history) if not after["restarted"]]
    assert min(falls) > -ROUNDING_ALLOWANCE["rows"]
    assert max(falls) > 1e-3


@pytest.mark.parametrize("labelled", [0, 0.1])
def test_threads_do_not_change_one_bit_of_the_result(monkeypatch, labelled):
    federation, results = blobs(sizes=(70_000, 200), features=8, labelled=labelled, apart=5), set()
    for threads in (1, 3):
        monkeypatch.setattr(compiler, "thread_count", lambda threads=threads: threads)
        fitted = S2CFCM(n_clusters=3).fit(federation.tables, federation.labels)
        results.add(np.vstack(fitted.memberships_).tobytes())
    assert len(results) == 1


def test_the_same_seed_gives_the_same_result_and_another_gives_other_noise():
    federation = blobs()
    first, same, other = (
        tapped(federation, secret=secret, seed=seed) for secret, seed in [(b"a", 1), (b"b", 1), (b"a", 2)]
    )
    np.testing.assert_array_equal(first.results[0].memberships, same.results[0].memberships)
    np.testing.assert_array_equal(first.outcome.beta, same.outcome.beta)
    # Nothing but noise is random in the first sums.
    sums = [next(reply.own for _, _, reply in run.link.heard if isinstance(reply, Answer)) for run in (first, other)]
    assert (sums[0] != sums[1]).mean() > 0.5
    assert federation.accuracy([result.predicted.codes for result in other.results]) > 0.9
