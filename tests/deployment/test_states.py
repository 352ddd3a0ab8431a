"""Every state of the protocol: a fault before each exchange of a run leaves every later bit as it was."""

import random
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pytest

from deployment.federations import METHODS
from deployment.tapping import exact, recording
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.messages import is_set_up
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.running import drive

RUNS = [(kind, {}) for kind in METHODS] + [
    ("rows", {"epsilon": 100}),
    ("induced", {"epsilon": 100}),
    ("rows", {"clusters": "auto", "precision": "float32"}),
    ("columns", {"clusters": "auto", "precision": "float32"}),
    ("columns", {"clusters": 5}),  # some that nobody labelled
]
RUN_NAMES = ["-".join(map(str, [kind, *settings.values()])) for kind, settings in RUNS]


class CrashError(Exception):
    pass


@dataclass
class Remembered:
    """A journal in memory."""

    saved: list = field(default_factory=list)

    def entries(self):
        return iter(list(self.saved))

    def append(self, number, entry, last):
        self.saved[number - 1 :] = [entry]


class Replaying(DirectLink):
    """Requires each exchange to be as it was recorded, and crashes on reaching the one numbered `fatal`."""

    def __init__(self, taken, sites, fatal=0):
        super().__init__(sites)
        self._taken, self._fatal, self.asked = taken, fatal, []

    def exchange(self, number, requests, replay_logs):
        if number == self._fatal:
            raise CrashError
        replies = super().exchange(number, requests, replay_logs)
        assert exact((requests, replies)) == exact(self._taken.exchanges[number - 1])
        self.asked.append(number)
        return replies


def require_same_end(taken, end, storage):
    assert exact(end) == exact(taken.end)
    assert exact({name: own.result.memberships for name, own in storage.items()}) == exact(taken.memberships)


@pytest.mark.parametrize(("kind", "settings"), RUNS, ids=RUN_NAMES)
def test_every_party_may_restart_before_any_exchange(kind, settings, tmp_path):
    taken = recording(kind, **settings)
    Checkpoints(tmp_path, taken.plan).begin(taken.start)
    for number in range(1, len(taken.exchanges) + 1):
        storage, sites = taken.fresh()
        journal, link = Checkpoints(tmp_path, taken.plan), Replaying(taken, sites, fatal=number + 1)
        journal.begin(state := journal.load())
        with suppress(CrashError), journal.saving_on_failure():
            end = drive(taken.plan, link, state=state, journal=journal)
        assert link.asked == [number]
    require_same_end(taken, end, storage)
    assert exact(drive(taken.plan, None, state=state, journal=journal)) == exact(taken.end)


@pytest.mark.parametrize(("kind", "settings"), RUNS, ids=RUN_NAMES)
def test_the_coordinator_may_fall_back_after_any_exchange_while_the_sites_stay(kind, settings):
    taken, rng, journal = recording(kind, **settings), random.Random(0), Remembered()
    storage, sites = taken.fresh()
    for fatal in range(2, len(taken.exchanges) + 1):
        with pytest.raises(CrashError):
            drive(taken.plan, Replaying(taken, sites, fatal), state=taken.start, journal=journal)
        del journal.saved[rng.randrange(max(0, fatal - 5), fatal) :]
    require_same_end(taken, drive(taken.plan, Replaying(taken, sites), state=taken.start), storage)


@pytest.mark.parametrize("kind", ["rows", "induced"])
def test_an_answer_does_not_depend_on_which_questions_came_before(kind):
    """Its noise and masks do not, so two answers to one question would give their difference away."""
    taken = recording(kind)
    site, turns = taken.site("north"), taken.dialogue()
    set_up = [turn for turn in turns if is_set_up(turn[1])]
    others = turns[len(set_up) :] * 2
    random.Random(0).shuffle(others)
    for number, request, reply in set_up + others:
        assert exact(site.answer(number, request)) == exact(reply)


def test_an_entry_for_another_question_is_asked_again_with_all_that_follows():
    taken, journal = recording("rows"), Remembered()
    drive(taken.plan, DirectLink(taken.fresh()[1]), state=taken.start, journal=journal)
    journal.saved[3] = replace(journal.saved[3], digest=b"another", result=None)
    storage, sites = taken.fresh()
    link = Replaying(taken, sites)
    require_same_end(taken, drive(taken.plan, link, state=taken.start, journal=journal), storage)
    assert link.asked == list(range(4, len(taken.exchanges) + 1))


def test_a_site_does_not_give_its_old_answer_to_another_set_up():
    taken = recording("rows")
    site, describe = taken.site("north"), taken.dialogue()[0][1]
    site.answer(1, describe)
    with pytest.raises(RunError, match="differs from the one that set this run up"):
        site.answer(1, replace(describe, noise=5))
