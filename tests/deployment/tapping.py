"""Real conversations, taken from runs in one process, and ways to spoil any message."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from deployment.federations import SITES, write_experiment
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.protocol.messages import Ask
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import read_table


@dataclass
class Recording:
    plan: Plan
    tables: dict
    start: State
    exchanges: list  # of (requests, replies)
    end: tuple = ()  # the outcome and the state
    memberships: dict | None = None

    def site(self, name, storage=None):
        return Site.simulated(
            name,
            storage or InMemory(self.tables[name]),
            Policy(layouts=["rows", "columns"]),
            b"the same at every site",
        )

    def fresh(self):
        """The storage and the sites, by name, as after a restart."""
        storage = {name: InMemory(table) for name, table in self.tables.items()}
        return storage, {name: self.site(name, own) for name, own in storage.items()}

    def dialogue(self, place=0):
        """One site's (number, request, reply)s."""
        numbered = enumerate(self.exchanges, 1)
        return [(number, asked[place], said[place]) for number, (asked, said) in numbered if asked[place]]

    def firsts(self):
        """Those in which a kind of request is first made."""
        firsts = {}
        for turn in self.dialogue():
            firsts.setdefault(kind_of(turn[1]), turn)
        return list(firsts.values())


def kind_of(request):
    return type(request.questions[0].query if isinstance(request, Ask) else request)


@cache
def recording(kind, epsilon=None, **settings):
    settings |= {"model": {"epsilon": epsilon}} if epsilon else {}
    with TemporaryDirectory() as folder:
        experiment = load(write_experiment(Path(folder), kind, **{"tolerance": 3e-3} | settings), Experiment)
        tables = {site.name: read_table(*experiment.source_of(site)) for site in experiment.sites}
    taken = Recording(Plan(experiment, SITES), tables, State("recorded", SITES), [])

    class Tap(DirectLink):
        def exchange(self, number, requests, replay_logs):
            taken.exchanges.append((requests, super().exchange(number, requests, replay_logs)))
            return taken.exchanges[-1][1]

    storage, sites = taken.fresh()
    taken.end = drive(taken.plan, Tap(sites), state=taken.start)
    taken.memberships = {name: own.result.memberships for name, own in storage.items()}
    return taken


def exact(value):
    """A value that compares equal only if every bit does, times aside."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.name != "seconds"]
        return type(value).__name__, [exact(getattr(value, name)) for name in names]
    if isinstance(value, dict):
        return [(key, exact(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return list(map(exact, value))
    return value  # floats compare exactly, and a whole number may cross the wire as one


def spoilt(message, spoil):
    """Each message that differs from this in one field, however deep. `spoil` gives None for fields it leaves."""
    for field in fields(message):
        value = getattr(message, field.name)
        if is_dataclass(value):
            changes = spoilt(value, spoil)
        elif isinstance(value, tuple) and value and is_dataclass(value[0]):
            changes = ((first, *value[1:]) for first in spoilt(value[0], spoil))
        else:
            changes = [] if (changed := spoil(field.name, value)) is None else [changed]
        yield from (replace(message, **{field.name: changed}) for changed in changes)


def _with(number, names=None):
    def spoil(name, value):
        if names and name not in names:
            return None
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size:
            value = value.copy()
            value.flat[-1] = number
            return value
        return number if isinstance(value, float) else None

    return spoil


SPOILERS = {
    "NaN": _with(np.nan),
    "infinity": _with(np.inf),
    "a negative amount": _with(-1.0, ("weights", "noise", "floor")),
    "another dimension": lambda _, value: value[None] if isinstance(value, np.ndarray) else None,
    "another type": lambda _, value: value > 0 if isinstance(value, np.ndarray) and value.dtype != bool else None,
}
