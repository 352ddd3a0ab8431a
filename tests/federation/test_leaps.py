"""Leaps: the same ends in fewer rounds, with J never rising."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from federations import blobs, tapped
from s2cfcm import S2CFCM
from s2cfcm_coordinator.rows.leaps import Trail


def trail_of(rates, reach, rounds=4):
    """Of a linear map that ends at 0, with these rates along axes of different weights."""
    trail, models = Trail(reach=reach), np.ones(len(rates))
    for _ in range(rounds):
        trail = replace(trail.after(models, models * np.arange(1, len(rates) + 1), models * rates), reach=reach)
        models = models * rates
    return trail


def test_a_leap_all_but_ends_a_linear_map():
    np.testing.assert_allclose(
        trail_of(np.array([0.9, 0.5, 0.1]), reach=30).next_models(), 0, atol=0.1
    )  # plain steps are at 0.66


def test_a_leap_stands_for_no_more_steps_than_its_reach():
    asked = 0.99**3
    assert trail_of(np.array([0.99]), reach=5).next_models() == pytest.approx(
        0.99 * (asked - 5 * 0.01 * asked), rel=1e-4
    )


def test_a_mode_that_grows_is_hurried_away_from_its_saddle():
    assert trail_of(np.array([1.1]), reach=5).next_models() > 1.1**4


def test_overlapping_classes_end_at_the_same_place_in_half_the_rounds(monkeypatch):
    federation = blobs(sizes=[900], labelled=0, apart=1.8)
    leaping = S2CFCM(n_clusters=3, tol=1e-10, max_rounds=2000).fit(federation.tables)
    monkeypatch.setattr(Trail, "leaping", False)
    plain = S2CFCM(n_clusters=3, tol=1e-10, max_rounds=2000).fit(federation.tables)
    assert leaping.n_iter_ < plain.n_iter_ / 2
    assert leaping.history_[-1]["objective"] == pytest.approx(plain.history_[-1]["objective"], abs=1e-7)
    np.testing.assert_allclose(leaping.memberships_[0], plain.memberships_[0], atol=0.01)


def test_a_leap_that_raises_the_objective_is_taken_back_and_does_not_end_the_stage(monkeypatch):
    federation = blobs(sizes=[300], labelled=0, apart=2)
    honest = tapped(federation, clusters=3, tolerance=1e-7).states[-1].history[-1].step.objective
    monkeypatch.setattr(Trail, "next_models", lambda self: self.last[2] * (3 if self.leaping else 1))
    objectives = [entry.step.objective for entry in tapped(federation, clusters=3, tolerance=1e-7).states[-1].history]
    assert any(before == after for before, after in pairwise(objectives[:-1]))
    assert all(before >= after for before, after in pairwise(objectives))
    assert objectives[-1] == pytest.approx(honest, abs=1e-4)
