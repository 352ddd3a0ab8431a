"""Quick forms of the trials in benchmarks/disclosure_outcomes.py."""

import numpy as np
import pytest

import disclosure_outcomes as trials
from disclosure_runs import made_up
from disclosure_trials import EXACT, NEAR, cases


@pytest.mark.parametrize("trial", [trials.withdrawal, trials.known_neighbours, trials.far_value, trials.lone_event])
def test_an_outcome_is_read_only_with_the_protections_off(trial):
    assert trial(cases([made_up()], 1, protected=False)[0]) < EXACT
    assert np.mean([trial(case) for case in cases([made_up()], 6, protected=True)]) > 2 * NEAR
