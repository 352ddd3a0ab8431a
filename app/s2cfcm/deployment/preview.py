"""What a site would send, found by a run with a coordinator in its own process."""

import dataclasses
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2cfcm.deployment.site import own_table
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.protocol.messages import Reply, Request, parts, payload_bytes
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.link import Briefing
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory

_SITES = ("this site", "a copy", "another copy")  # some messages go only when there are peers to judge


def preview(settings: SiteSettings, method: Method) -> list[Reply]:
    """Every reply of a run in which copies of this site stand in for its peers. No connection is made."""
    sent: list[Reply] = []

    class Tap(DirectLink):
        def exchange(
            self, number: int, requests: Sequence[Request | None], briefings: Sequence[Briefing]
        ) -> list[Reply | None]:
            replies = super().exchange(number, requests, briefings)
            sent.extend(filter(None, replies[:1]))
            return replies

    table = own_table(settings)
    secret = secrets.token_bytes(32)
    drive(
        Plan(method, _SITES),
        Tap({name: Site.simulated(name, InMemory(table), settings.policy, secret) for name in _SITES}),
    )
    return sent


def as_data(reply: Reply) -> dict[str, Any]:
    def plain(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in fields}

    return {"kind": type(reply).__name__} | dataclasses.asdict(reply, dict_factory=plain)


def digest(sent: Sequence[Reply]) -> list[list[str]]:
    """A row for each kind of message: how often it goes, its bytes in all, and the fields of the first."""
    rows = []
    for kind in dict.fromkeys(map(type, sent)):
        replies = [reply for reply in sent if type(reply) is kind]
        size = payload_bytes(parts(tuple(replies)))
        rows.append([kind.__name__, str(len(replies)), f"{size:,}", _fields(replies[0])])
    return rows


def _fields(message: Any) -> str:
    def described(name: str, value: Any) -> str:
        if dataclasses.is_dataclass(value):
            return f"{name} ({_fields(value)})"
        if isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0]):
            return f"{len(value)} {name} ({_fields(value[0])})"
        if isinstance(value, np.ndarray):
            return f"{name} {'×'.join(map(str, value.shape))}"
        return f"{len(value)} {name}" if isinstance(value, tuple) else name

    return ", ".join(described(*field) for field in vars(message).items())
