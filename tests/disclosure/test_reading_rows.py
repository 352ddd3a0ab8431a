"""Quick forms of benchmarks/disclosure.py. Each reader must work with the protections off, or it shows nothing."""

import numpy as np
import pytest

import disclosure_trials as trials
from disclosure_runs import made_up
from disclosure_trials import cases, summed_up

TABLES = [made_up(), made_up(8, 3)]
ONE_ROW = {name: trial for name, trial in trials.ROW_TRIALS.items() if trial is not trials.table_fit}


@pytest.mark.parametrize("trial", ONE_ROW.values(), ids=ONE_ROW)
def test_a_row_is_read_exactly_with_the_protections_off(trial):
    assert any(trial(case).exact for case in cases(TABLES, 12, protected=False))


@pytest.mark.parametrize("trial", ONE_ROW.values(), ids=ONE_ROW)
def test_no_row_is_read_by_default(trial):
    score = summed_up([trial(case) for case in cases(TABLES, 8, protected=True)])
    assert score.exact <= (1 / 8 if trial is trials.corrected_cell else 0)  # one cell can be hit by luck
    assert score.near <= score.chance + 0.3
    assert score.error > trials.NEAR


@pytest.mark.parametrize("trial", [trials.peer_flag, trials.peer_label])
def test_twenty_runs_do_not_average_the_noise_away(trial):
    scores = [trial(case) for case in cases(TABLES, 4, protected=True, runs=20)]
    assert np.mean([score.error for score in scores]) > 1.4 * trials.NEAR


def test_a_table_can_be_fitted_to_the_sums_only_with_the_protections_off():
    off, on = (summed_up(list(map(trials.table_fit, cases(TABLES[:1], 2, own)))) for own in (False, True))
    assert off.near > off.chance + 0.12
    assert on.exact == 0
    assert on.near < on.chance + 0.12


def test_a_known_row_is_looked_up_less_surely_by_default():
    off, on = (np.mean([trials.lookup(case) for case in cases(TABLES[:1], 4, own)]) for own in (False, True))
    assert off > 0.9
    assert on < off - 0.08
