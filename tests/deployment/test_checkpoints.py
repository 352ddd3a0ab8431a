"""What a checkpoint keeps, and what it refuses to bring back."""

import random
from dataclasses import dataclass, replace

import numpy as np
import pytest

from deployment.tapping import exact
from s2cfcm import InputError
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator import checkpoints
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.driver import Entry, State
from s2cfcm_coordinator.plan import Plan

SITES = ("north", "east")
PLAN, STATE = Plan(Method(layout="rows"), SITES), State.begin(SITES)


def begun(folder, *results, plan=PLAN):
    journal = Checkpoints(folder, plan)
    journal.begin(STATE)
    for number, result in enumerate(results, 1):
        journal.append(number, Entry(b"digest", result, {}, 0.0), last=False)
    return journal


def saved_results(folder):
    journal = Checkpoints(folder, PLAN)
    journal.begin(journal.load())
    return [entry.result for entry in journal.entries()]


def test_a_setting_that_has_gone_back_to_its_default_is_a_change(tmp_path):
    begun(tmp_path, plan=Plan(Method(layout="rows", seed=1), SITES))
    with pytest.raises(InputError, match="'seed'"):
        Checkpoints(tmp_path, PLAN).load()


def test_a_failure_saves_the_latest_entries_even_if_they_were_not_yet_due(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SECONDS_BETWEEN", 1e9)
    journal = begun(tmp_path, 1, 2, 3)
    assert saved_results(tmp_path) == [1]
    with pytest.raises(KeyboardInterrupt), journal.saving_on_failure():
        raise KeyboardInterrupt
    assert saved_results(tmp_path) == [1, 2, 3]


@dataclass
class Foreign:
    value: int


@pytest.mark.parametrize("result", [Foreign(1), np.full(300, {}, object)], ids=["another class", "a pickle"])
def test_only_the_coordinators_own_classes_and_plain_arrays_are_restored(tmp_path, result):
    begun(tmp_path, result)
    with pytest.raises(InputError, match="damaged"):
        saved_results(tmp_path)


def test_a_checkpoint_cannot_call_other_code(tmp_path):
    tree = b'[{}, {"kind": ["os", "makedirs"], "fields": {"name": "%s"}}]' % bytes(tmp_path / "made")
    np.savez(tmp_path / "state.npz", format=checkpoints.ARCHIVE.format, tree=np.frombuffer(tree, np.uint8))
    with pytest.raises(InputError, match="damaged"):
        Checkpoints(tmp_path, PLAN).load()
    assert not (tmp_path / "made").exists()


def test_a_damaged_journal_is_refused_or_whole(tmp_path):
    rng, result = random.Random(0), {"small": np.arange(9.0), "large": np.arange(900.0)}
    begun(tmp_path, result)
    (path,) = tmp_path.glob("journal-*")
    whole, refusals = path.read_bytes(), []
    for _ in range(40):
        place = rng.randrange(len(whole))
        rest = rng.choice([b"", bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :]])
        path.write_bytes(whole[:place] + rest)
        try:
            assert exact(saved_results(tmp_path)) == exact([result])
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 30
    assert all(f"{path.name}: is damaged" in refusal for refusal in refusals)


def test_a_checkpoint_of_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "ARCHIVE", replace(checkpoints.ARCHIVE, format=checkpoints.ARCHIVE.format + 1))
        begun(tmp_path)
    with pytest.raises(InputError, match="a newer s2cfcm"):
        Checkpoints(tmp_path, PLAN).load()
