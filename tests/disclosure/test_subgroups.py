"""Quick forms of benchmarks/disclosure_subgroups.py. Each reader must succeed without the protection."""

import numpy as np
import pytest

import disclosure_subgroups as trials

ONCE = ("Two subgroups", "Three that overlap")


@pytest.mark.parametrize("trial", ONCE)
def test_subgroups_do_not_give_away_the_person_between_them(trial):
    off, noisy, default = (
        np.median(trials.errors(trials.RECORD_TRIALS[trial], name, 5)) for name in ("Off", "Noise alone", "Default")
    )
    assert off < 0.01
    assert noisy < 0.5
    assert default > 1.5


@pytest.mark.parametrize(
    ("trial", "weaker"), [("Two, reworded until refused", "Noise alone"), ("Two joinings, reworded", "Usual decoys")]
)
def test_rewording_until_the_site_refuses_does_not_either(trial, weaker):
    without, default = (trials.errors(trials.RECORD_TRIALS[trial], name, 3).mean() for name in (weaker, "Default"))
    assert without < 1.4 * trials.NEAR < default


@pytest.mark.parametrize("trial", ["By two subgroups' sizes", "By a refusal"])
def test_neither_a_size_nor_a_refusal_tells_one_persons_flag(trial):
    assert trials.right(trials.FLAG_TRIALS[trial], "Noise alone", 10) == 1
    assert trials.right(trials.FLAG_TRIALS[trial], "Default", 40) < 0.75


def test_many_runs_do_not_sharpen_a_rare_count_in_a_subgroups_table_1():
    def deviation(name):
        with trials.protection(name) as policy:
            return np.std([trials.Hospital.dealt(2 * seed, policy).holders("key < 200") for seed in range(30)])

    assert deviation("No offsets") < 0.85 < deviation("Default")
