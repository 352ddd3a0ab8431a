"""What a checkpoint keeps, and what it refuses to bring back."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from s2cfcm import InputError
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan

SITES = ("north", "east")
PLAN, STATE = Plan(Method(layout="rows"), SITES), State.begin(SITES)


def test_a_setting_that_has_gone_back_to_its_default_is_a_change(tmp_path):
    Checkpoints(tmp_path, Plan(Method(layout="rows", seed=1), SITES)).save(STATE)
    with pytest.raises(InputError, match="'seed'"):
        Checkpoints(tmp_path, PLAN).load()


def test_a_failure_saves_the_latest_state_even_if_it_was_not_yet_due(tmp_path):
    checkpoints = Checkpoints(tmp_path, PLAN)
    for exchanges in (1, 2):
        checkpoints.offer(replace(STATE, exchanges=exchanges))
    with pytest.raises(KeyboardInterrupt), checkpoints.saving_on_failure():
        raise KeyboardInterrupt
    assert Checkpoints(tmp_path, PLAN).load().exchanges == 2


@dataclass
class Foreign:
    value: int


@pytest.mark.parametrize("phase", [Foreign(1), np.array([[{}]], object)], ids=["another class", "a pickle"])
def test_only_the_coordinators_own_classes_and_plain_arrays_are_restored(tmp_path, phase):
    Checkpoints(tmp_path, PLAN).save(replace(STATE, phase=phase))
    with pytest.raises(InputError, match="damaged"):
        Checkpoints(tmp_path, PLAN).load()
