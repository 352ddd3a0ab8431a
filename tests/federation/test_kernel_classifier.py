"""What a site makes of the sums of labels and evidence in the columns layout."""

import numpy as np

from s2cfcm import S2CFCM
from s2cfcm_site.columns import voting
from s2cfcm_site.columns.kernel_classifier import Inputs, KernelClassifier


def naive_estimates(points, labels):
    squares = ((points[:, None] - points) ** 2).sum(2)
    known, given = labels >= 0, (labels[:, None] == np.arange(3)).astype(float)
    kernel = 1 + np.exp(-0.3 * squares / points.var(0).sum())
    ridge = kernel[:, known] @ np.linalg.solve(kernel[known][:, known] + 0.1 * np.eye(known.sum()), given[known])

    graph = np.zeros_like(squares)
    for n, own in enumerate(squares):
        graph[n, np.argsort(own)[1:11]] = 1
    graph = graph + graph.T
    graph /= np.sqrt(np.outer(graph.sum(1), graph.sum(1)))
    spread = sum(np.linalg.matrix_power(0.99 * graph, step) for step in range(31)) @ given
    return ridge, spread / spread.sum(1, keepdims=True)


def test_the_classifier_adds_kernel_ridge_and_label_spreading():
    truth = np.arange(60) % 3
    labels = np.where(np.arange(60) < 18, truth, -1)
    inputs = Inputs(*(2 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(4, 60, 3))))
    known = (labels[:, None] == np.arange(3)).astype(float)
    unfitted = KernelClassifier.unfitted(inputs, np.eye(3)[truth] - 1 / 3, np.ones(60))
    ridge, spread = naive_estimates(unfitted.points(inputs).astype(float), labels)
    for extended in (False, True):
        classifier, estimates = unfitted.fitted(inputs, known, extended)
        np.testing.assert_allclose(estimates, ridge + spread, atol=0.01)
    np.testing.assert_allclose(classifier.estimates(inputs), ridge + spread, atol=0.2)


def test_conflicting_labels_go_to_the_majority_and_a_tie_to_none():
    given = np.array([[0, 40, 0, -1, -1], [0, 40, 1, 1, -1], [1, 0, -1, -1, -1]])
    labels, disputed = voting.majority(sum(voting.ballots(own, 41, 3) for own in given), 41, 3)
    assert labels.tolist() == [0, 40, -1, 1, -1]
    assert disputed.tolist() == [True, True, True, False, False]


def test_where_features_say_nothing_memberships_follow_the_shares_of_the_classes():
    tables = list(np.random.default_rng(0).normal(size=(2, 1000, 3)))
    labels = np.repeat([0, 1, -1], [720, 180, 100])
    memberships = S2CFCM("columns", prototypes=1).fit(tables, [labels, None]).memberships_[0]
    np.testing.assert_allclose(memberships[labels < 0].mean(0), [0.8, 0.2], atol=0.03)
