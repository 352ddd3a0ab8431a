"""What the coordinator makes of all sites' labels and memberships in the columns layout."""

import numpy as np
import pytest
from s2cfcm_coordinator.columns.blending import View, blend

from s2cfcm import S2CFCM
from s2cfcm_common.protocol.messages import Roster
from s2cfcm_coordinator.columns.population import Population


def naive_blend(points, labels):
    squares = ((points[:, None] - points) ** 2).sum(2)
    known, given = labels >= 0, (labels[:, None] == np.arange(3)).astype(float)
    kernel = 1 + np.exp(-0.3 * squares / points.var(0).sum())
    ridge = kernel[:, known] @ np.linalg.solve(kernel[known][:, known] + 0.1 * np.eye(known.sum()), given[known])

    graph = np.zeros_like(squares)
    for n, own in enumerate(squares):
        graph[n, np.argsort(own)[1:11]] = 1
    graph = graph + graph.T
    graph /= np.sqrt(np.outer(graph.sum(1), graph.sum(1)))
    spread = sum(np.linalg.matrix_power(0.95 * graph, step) for step in range(31)) @ given

    scores = np.maximum(ridge + spread / spread.sum(1, keepdims=True), 1e-4)
    return scores / scores.sum(1, keepdims=True)


@pytest.mark.parametrize("lacking", [0, 12])
def test_the_blend_adds_kernel_ridge_and_label_spreading(lacking):
    rng = np.random.default_rng(0)
    likely = np.arange(60) % 3
    labels = np.where(np.arange(60) < 18, likely, -1)
    codes = (rng.integers(150, size=(2, 60, 3)) + 80 * (likely[:, None] != np.arange(3))).astype(np.uint8)
    held = np.arange(60) < 60 - lacking
    codes[1, ~held] = 0
    views = [View.of(codes[0], 0.03, np.ones(60, bool), likely), View.of(codes[1], 0.02, held, likely)]

    filled = codes.astype(float)
    for n in np.flatnonzero(~held):
        filled[1, n] = codes[1, held & (likely == likely[n])].mean(0)
    filled -= filled.mean(2, keepdims=True)
    expected = naive_blend(np.hstack([0.03 * filled[0], 0.02 * filled[1]]), labels)
    np.testing.assert_allclose(blend(views, labels, likely, 3), expected, atol=0.003)


def test_conflicting_labels_go_to_the_majority_and_a_tie_to_none():
    given = [[0, 1, 0, -1, -1], [0, 1, 1, 1, -1], [1, 0, -1, -1, -1]]
    rosters = [Roster(np.arange(5, dtype=np.uint64), np.array(labels, np.int32), ()) for labels in given]
    assert Population.match("abc", rosters)[0].labels.tolist() == [0, 1, -1, 1, -1]


def test_where_features_say_nothing_memberships_follow_the_shares_of_the_classes():
    tables = list(np.random.default_rng(0).normal(size=(2, 1000, 3)))
    labels = np.repeat([0, 1, -1], [720, 180, 100])
    memberships = S2CFCM("columns", prototypes=1).fit(tables, [labels, None]).memberships_[0]
    np.testing.assert_allclose(memberships[labels < 0].mean(0), [0.8, 0.2], atol=0.03)
