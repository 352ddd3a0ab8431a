"""Secure sums give what pooled objects would, and algorithms can share their exchanges."""

import numpy as np
import pytest

from federations import blobs, tapped
from s2cfcm_common.mixture import em
from s2cfcm_common.protocol.messages import Ask
from s2cfcm_common.queries.algorithms import Step, ask, finished, for_each, together
from s2cfcm_common.queries.fitting import EStep
from s2cfcm_common.queries.statistics import Statistic
from s2cfcm_coordinator import driver


def e_steps(monkeypatch, federation, **settings):
    """For each E-step of a run: the coordinator's result, and what each site's objects give with no noise or masks."""
    results, exchange = [], driver._ask

    def kept(*arguments):
        entry = exchange(*arguments)
        results.append(entry.result)
        return entry

    monkeypatch.setattr(driver, "_ask", kept)
    run, sites = tapped(federation, **settings), len(federation.tables)
    for number, decoded in enumerate(results):
        requests = [request for _, request, _ in run.link.heard[number * sites : (number + 1) * sites]]
        if not isinstance(requests[0], Ask):
            continue
        for result, *questions in zip(decoded, *(request.questions for request in requests), strict=True):
            queries = [question.query for question in questions]
            if isinstance(queries[0], EStep) and "second" in queries[0].wanted and not np.any(queries[0].displacement):
                pairs = zip(run.results, queries, strict=True)
                yield (
                    result,
                    [em.e_step(own.tiles, query.mixture, query.pull, products=query.products) for own, query in pairs],
                )


@pytest.mark.parametrize("labelled", [0, 0.15])
@pytest.mark.parametrize("sizes", [(240,), (80, 60), (80, 60, 100, 2, 30, 41)])
def test_without_noise_the_sums_are_those_of_the_pooled_objects(monkeypatch, labelled, sizes):
    federation = blobs(sizes=sizes, labelled=labelled, apart=4)
    federation.tables[0][::7, 1] = np.nan
    steps = list(e_steps(monkeypatch, federation, clusters=3, model={"noise": 0, "selectivity": 0}))
    assert len(steps) > 5
    for result, own in steps:
        for name in ("mass", "weight", "first", "second"):
            np.testing.assert_allclose(result[name], sum(getattr(site.moments, name) for site in own), atol=1e-5)


@pytest.mark.parametrize("sites", [1, 2, 5])
def test_the_sums_have_the_noise_that_the_coordinator_is_told(monkeypatch, sites):
    steps = e_steps(monkeypatch, blobs(sizes=[150] * sites, features=8), model={"noise": 2, "selectivity": 0})
    errors = [
        (result["first"] - sum(site.moments.first for site in own)) / result.noise["first"] for result, own in steps
    ]
    assert 0.9 < np.concatenate(errors).std() < 1.2  # the decoys add a little


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (3, 5, 5)])
def test_a_symmetric_statistic_travels_as_a_triangle_of_the_same_norm(shape):
    matrices = np.random.default_rng(0).normal(size=shape)
    matrices = matrices + matrices.mT
    rule = Statistic(shape, 1, symmetric=True)
    cells = rule.packed(matrices)
    assert len(cells) == rule.size == np.count_nonzero(np.tril(matrices))
    assert np.linalg.norm(cells) == pytest.approx(np.linalg.norm(matrices))
    np.testing.assert_allclose(rule.unpacked(cells), matrices)


def test_sites_that_share_an_object_share_what_is_made_of_it():
    common, own = [1], [1]
    made = for_each(list, [common, own, common])
    assert made == [[1], [1], [1]]
    assert made[0] is made[2]
    assert made[0] is not made[1]


def asking(*queries):
    answers = []
    for query in queries:
        answers.append((yield from ask(query, 0)))
    return answers


def played(steps):
    """What an algorithm returns if each query is answered in capitals, and all that it asked or reported."""
    actions, results = [], None
    try:
        while True:
            action = steps.send(results)
            actions.append(action.stage if isinstance(action, Step) else [inquiry.queries for inquiry in action])
            results = None if isinstance(action, Step) else [inquiry.queries.upper() for inquiry in action]
    except StopIteration as end:
        return end.value, actions


def test_algorithms_together_take_as_many_exchanges_as_the_longest():
    returned, actions = played(together(asking("a"), together(asking("b", "c", "d"), asking("e", "f")), finished(7)))
    assert returned == [["A"], [["B", "C", "D"], ["E", "F"]], 7]
    assert actions == [["a", "b", "e"], ["c", "f"], ["d"]]


def test_steps_of_descent_pass_through_and_cost_no_exchange():
    def descending():
        answer = yield from ask("a", 0)
        yield Step("first", {}, True, np.ones(1))
        yield Step("second", {}, False, np.ones(1))
        return answer

    assert played(together(descending(), asking("b", "c"))) == (
        ["A", ["B", "C"]],
        [["a", "b"], "first", "second", ["c"]],
    )


def test_nothing_to_ask_costs_no_exchange():
    assert played(together(finished(1), together())) == ([1, []], [])
