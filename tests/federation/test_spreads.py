"""Spreads and shares against hand calculations."""

import numpy as np
import pytest

from s2cfcm_common.objective import gaussian


@pytest.mark.parametrize(
    ("metric", "spread"),
    [("mahalanobis", [[3, 0.5], [0.5, 1]]), ("diagonal", [[3, 0], [0, 1]]), ("euclidean", [[2, 0], [0, 2]])],
)
def test_the_spread_in_each_metric(metric, spread):
    within = np.array([[10.0, 2.0], [2.0, 2.0]])
    np.testing.assert_allclose(gaussian.best_spread(within, weight=3, shrinkage=1, anchor=2, metric=metric), spread)


def test_each_share_is_smoothed_by_one_object():
    np.testing.assert_allclose(gaussian.best_shares(np.array([1, 0.0]), 8), [0.9, 0.1])
