"""Every state of the protocol: a fault before each exchange of a run leaves every later bit as it was."""

import random
from dataclasses import replace

import numpy as np
import pytest

from deployment.federations import METHODS
from deployment.tapping import exact, recording
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.errors import InputError
from s2cfcm_coordinator import checkpoints
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.running import drive
from s2cfcm_site.source import InMemory

RUNS = [(kind, {}) for kind in METHODS] + [
    ("rows", {"clusters": "auto", "precision": "float32"}),
    ("columns", {"clusters": "auto", "precision": "float32"}),
    ("columns", {"clusters": 5}),  # with no more features than clusters, sites send less
]
RUN_NAMES = ["-".join(map(str, [kind, *settings.values()])) for kind, settings in RUNS]


def reloaded(state, plan, folder):
    Checkpoints(folder, plan).save(state)
    return Checkpoints(folder, plan).load()


def fresh(taken):
    premises = {name: InMemory(table) for name, table in taken.tables.items()}
    return premises, {name: taken.site(name, own) for name, own in premises.items()}


def require_same_end(taken, state, premises):
    assert exact(state) == exact(taken.states[-1])
    assert exact({name: own.result.memberships for name, own in premises.items()}) == exact(taken.memberships)


@pytest.mark.parametrize(("kind", "settings"), RUNS, ids=RUN_NAMES)
def test_every_party_may_restart_before_any_exchange(kind, settings, tmp_path):
    taken = recording(kind, **settings)
    for state in taken.states[:-1]:
        premises, sites = fresh(taken)
        restored = reloaded(state, taken.plan, tmp_path)
        assert exact(restored) == exact(state)
        require_same_end(taken, drive(taken.plan, DirectLink(sites), state=restored)[1], premises)
    assert exact(reloaded(taken.states[-1], taken.plan, tmp_path)) == exact(taken.states[-1])


@pytest.mark.parametrize(("kind", "settings"), RUNS, ids=RUN_NAMES)
def test_the_coordinator_may_fall_back_after_any_exchange_while_the_sites_stay(kind, settings):
    taken, rng = recording(kind, **settings), random.Random(0)
    premises, sites = fresh(taken)

    class CrashError(Exception):
        pass

    for reached in range(1, len(taken.states)):

        def watch(state, reached=reached):
            assert exact(state) == exact(taken.states[state.exchanges])
            if state.exchanges == reached:
                raise CrashError

        with pytest.raises(CrashError):
            drive(taken.plan, DirectLink(sites), watch, taken.states[rng.randrange(max(0, reached - 8), reached)])
    require_same_end(taken, drive(taken.plan, DirectLink(sites), state=taken.states[0])[1], premises)


def test_a_damaged_checkpoint_is_refused_or_whole(tmp_path):
    taken, rng = recording("rows"), random.Random(0)
    saved, state = Checkpoints(tmp_path, taken.plan), taken.states[-2]
    saved.save(state)
    whole, refusals = (tmp_path / "state.npz").read_bytes(), []
    for _ in range(60):
        place = rng.randrange(len(whole))
        rest = rng.choice([b"", bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :]])
        (tmp_path / "state.npz").write_bytes(whole[:place] + rest)
        try:
            assert exact(saved.load()) == exact(state)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 40
    assert all("state.npz: is damaged" in refusal for refusal in refusals)


@pytest.mark.parametrize(("step", "words"), [(1, "a newer s2cfcm"), (-1, "an older s2cfcm")])
def test_a_checkpoint_of_another_format_is_refused(tmp_path, monkeypatch, step, words):
    taken = recording("rows")
    number = checkpoints.ARCHIVE.format + 1 if step > 0 else checkpoints.ARCHIVE.oldest - 1
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "ARCHIVE", replace(checkpoints.ARCHIVE, format=number))
        Checkpoints(tmp_path, taken.plan).save(taken.states[1])
    with pytest.raises(InputError, match=words):
        Checkpoints(tmp_path, taken.plan).load()


def test_a_checkpoint_cannot_call_other_code(tmp_path):
    tree = b'[{}, {"kind": ["os", "makedirs"], "fields": {"name": "%s"}}]' % bytes(tmp_path / "made")
    np.savez(tmp_path / "state.npz", format=checkpoints.ARCHIVE.format, tree=np.frombuffer(tree, np.uint8))
    with pytest.raises(InputError, match="damaged"):
        Checkpoints(tmp_path, recording("rows").plan).load()
    assert not (tmp_path / "made").exists()
