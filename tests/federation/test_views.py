"""Spreads and shares against hand calculations."""

import numpy as np
import pytest

from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design

# Class 0 has two clusters, founded by three label groups and by one. Class 1 has one.
DESIGN = Design(
    classes=np.array([0, 0, 1]),
    start=np.zeros((3, 2)),
    founders=np.array([3.0, 1.0, 2.0]),
    class_shares=np.zeros(3),
    objects=8,
    tie=0,
    shrinkage=0,
    anchor=1,
    width=1,
    metric="mahalanobis",
)
MASS = np.array([1, 4, 3]) / 8


@pytest.mark.parametrize(
    ("metric", "spread"),
    [("mahalanobis", [[3, 0.5], [0.5, 1]]), ("diagonal", [[3, 0], [0, 1]]), ("euclidean", [[2, 0], [0, 2]])],
)
def test_the_spread_in_each_metric(metric, spread):
    within = np.array([[10.0, 2.0], [2.0, 2.0]])
    np.testing.assert_allclose(gaussian.best_spread(within, weight=3, shrinkage=1, anchor=2, metric=metric), spread)


def test_each_share_is_smoothed_by_one_object():
    np.testing.assert_allclose(gaussian.best_shares(np.array([1, 0.0]), 8), [0.9, 0.1])


def test_a_classs_clusters_divide_its_share_by_their_founders():
    shares = np.exp(views.best_log_shares(DESIGN, MASS, 8))
    np.testing.assert_allclose(shares, [0.6 * 3 / 4, 0.6 / 4, 0.4])


def test_a_class_is_smoothed_once_however_many_clusters_it_has():
    logs = np.log([0.45, 0.15, 0.4])
    assert views.shares_cost(DESIGN, MASS, logs, 8) == pytest.approx(-logs @ [1 + 0.5, 4 + 0.5, 3 + 1] / 8)
