"""No result states a count from 1 to min_support − 1, or two counts that differ by one."""

import json

import numpy as np
import pytest

import disclosure_trials as trials
from disclosure_runs import SITE_ROWS, Federation, made_up

MIN_SUPPORT, RARE_CLASS = 3, 7


def with_rare_things(seed: int) -> Federation:
    """The first site has two people without labels, a one-person class and two gaps. The last has two labels."""
    federation = Federation.dealt(made_up(), 3, 1.0, np.random.default_rng(seed))
    federation.labels[0][:3] = -1, -1, RARE_CLASS
    federation.labels[2][2:] = -1
    federation.tables[0][:2, 0] = np.nan
    federation.tables[1][0, :5] += 20
    return federation


def small_counts(run) -> set[str]:
    summary = run.fitted.summary
    counts = {
        "labelled": summary["labelled"],
        "unlabelled": np.subtract(summary["objects"], summary["labelled"]),
        "sizes": summary["sizes"],
        "unplaced": summary["objects"] - np.sum(summary["sizes"], 1),
        "missing": SITE_ROWS - run.described(0, "features/support"),
    }
    return {name for name, own in counts.items() if np.isin(own, range(1, MIN_SUPPORT)).any()}


@pytest.mark.parametrize("seed", range(3))
def test_small_counts_show_only_with_the_protections_off(seed):
    federation = with_rare_things(seed)
    assert small_counts(federation.run(protected=False)) >= {"labelled", "unlabelled", "missing"}
    assert not small_counts(federation.run(protected=True))


@pytest.mark.parametrize("protected", [False, True])
def test_a_one_person_class_and_a_lone_word_are_named_only_with_the_protections_off(protected):
    federation = with_rare_things(0)
    federation.add_column(slice(1))
    federation.as_text = True
    run = federation.run(protected)
    assert (RARE_CLASS in run.classes) != protected
    assert ("= yes" in json.dumps(run.fitted.summary)) != protected


@pytest.mark.parametrize("trial", [trials.flag_count, trials.missing_count, trials.unlabelled_count])
def test_one_is_told_from_two_for_certain_only_with_the_protections_off(trial):
    assert all(map(trial, trials.cases([made_up()], 4, protected=False)))
    assert not all(map(trial, trials.cases([made_up()], 40, protected=True)))
