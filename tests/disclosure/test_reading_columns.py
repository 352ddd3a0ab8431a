"""Quick forms of benchmarks/disclosure_columns.py: each trial succeeds without its protection, and fails with it."""

import numpy as np
import pytest

from disclosure_columns import (
    OTHER_MODELS,
    coordinator,
    dealt,
    one_feature_a_run,
    rare_class,
    readable,
    runs,
    with_flag,
)


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    truth = np.arange(1000) % 3
    return dealt(rng.normal(size=(3, 4))[truth] * 2 + rng.normal(size=(1000, 4)), truth, 2, 0)


def test_the_coordinator_reads_no_label_and_meets_no_pseudonym_again(case):
    assert coordinator(case, masked=False)[0] == 1
    assert coordinator(case, masked=True) == (0, 0)


@pytest.mark.parametrize("share", [None, 0.4, 0.1], ids=["numbers", "a common flag", "a rare flag"])
def test_a_peer_reads_no_more_than_the_limit_from_several_runs(case, share):
    case = with_flag(case, share) if share else case
    assert readable(case, runs(case, 1.0), 1, known=500).max() > 0.9
    assert (
        0.1 < readable(case, runs(case, settings=OTHER_MODELS), 1, known=500).max() < 0.55
    )  # with room for sampling error


def test_runs_that_choose_other_features_show_no_more_than_one():
    assert one_feature_a_run(offered_together=False) > 0.65
    assert 0.3 < one_feature_a_run(offered_together=True) < 0.55


def test_the_coordinator_cannot_be_sure_of_a_rare_classs_count():
    assert rare_class(0, trials=12) == 1
    assert rare_class(3, trials=40) < 0.95
