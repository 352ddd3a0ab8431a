"""The loop that every method and transport shares: ask the sites, advance, record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from s2cfcm_common.protocol.messages import Reply, Request, payload_bytes
from s2cfcm_coordinator.opening import Opening
from s2cfcm_coordinator.plan import Outcome, Phase, Plan, Step


class Link(Protocol):
    """The one way to reach the sites: a direct call, or gRPC."""

    def exchange(self, number: int, requests: Sequence[Request | None]) -> Sequence[Reply | None]:
        """Send each site its request, and return the replies in site order."""


@dataclass(frozen=True)
class Round:
    step: Step
    seconds: float
    bytes: int


@dataclass(frozen=True)
class Traffic:
    up: int = 0
    down: int = 0
    messages: int = 0


@dataclass(frozen=True)
class State:
    """All that the coordinator knows between two exchanges."""

    phase: Phase | Outcome = field(default_factory=Opening)
    exchanges: int = 0
    history: tuple[Round, ...] = ()
    traffic: dict[str, Traffic] = field(default_factory=dict)  # by kind of message


def drive(plan: Plan, link: Link, watch: Callable[[State], None] | None = None) -> tuple[Outcome, State]:
    """Run to the end, showing `watch` the state after every exchange."""
    state = State()
    while not isinstance(phase := state.phase, Outcome):
        began = time.perf_counter()
        requests = phase.requests(plan)
        replies = link.exchange(state.exchanges + 1, requests)
        following, step = phase.advance(plan, replies)
        traffic, size = _count(state.traffic, requests, replies)
        state = State(following, state.exchanges + 1, state.history, traffic)
        if step:
            state = replace(state, history=(*state.history, Round(step, time.perf_counter() - began, size)))
        if watch:
            watch(state)
    return phase, state


def _count(
    before: dict[str, Traffic], requests: Sequence[Request | None], replies: Sequence[Reply | None]
) -> tuple[dict[str, Traffic], int]:
    """The traffic with one more exchange, and that exchange's bytes."""
    traffic, total = dict(before), 0
    for messages, up in ((requests, False), (replies, True)):
        for message in filter(None, messages):
            kind, size = type(message).__name__, payload_bytes(message)
            old = traffic.get(kind, Traffic())
            traffic[kind] = Traffic(old.up + size * up, old.down + size * (not up), old.messages + 1)
            total += size
    return traffic, total
