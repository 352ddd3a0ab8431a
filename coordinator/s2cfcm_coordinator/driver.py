"""The loop that every method and transport shares: ask the sites, advance, record."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import repeat
from typing import Self, TypeAlias

from s2cfcm_common.kernels.compiler import one_blas_thread
from s2cfcm_common.protocol.messages import Reply, Request, parts, payload_bytes
from s2cfcm_coordinator.link import Briefing, Link
from s2cfcm_coordinator.opening import Opening
from s2cfcm_coordinator.plan import Outcome, Phase, Plan, Step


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

    run: str
    sites: tuple[str, ...]  # fewer than the plan's once a quorum has gone on without some
    phase: Phase | Outcome
    briefings: tuple[Briefing, ...]
    exchanges: int = 0
    history: tuple[Round, ...] = ()
    traffic: dict[str, Traffic] = field(default_factory=dict)  # by kind of message

    @classmethod
    def begin(cls, sites: Sequence[str], notes: Sequence[str] = ()) -> Self:
        run = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        return cls(run, tuple(sites), Opening(run, tuple(notes)), (Briefing(),) * len(sites))


Watch: TypeAlias = Callable[[State], None]


def drive(plan: Plan, link: Link, watch: Watch | None = None, state: State | None = None) -> tuple[Outcome, State]:
    """Run from `state`, or the beginning, to the end. `watch` sees the state after every exchange."""
    state = state or State.begin(plan.sites)
    with one_blas_thread():
        while not isinstance(state.phase, Outcome):
            state = _exchange(plan, link, state, state.phase)
            if watch:
                watch(state)
    return state.phase, state


def _exchange(plan: Plan, link: Link, state: State, phase: Phase) -> State:
    began, number = time.perf_counter(), state.exchanges + 1
    requests = phase.requests(plan)
    replies = link.exchange(number, requests, state.briefings)
    following, step = phase.advance(plan, replies)
    traffic, size = _count(state.traffic, requests, replies)
    history = (*state.history, Round(step, time.perf_counter() - began, size)) if step else state.history
    briefings = tuple(map(Briefing.after, state.briefings, repeat(number), requests, replies))
    return State(state.run, state.sites, following, briefings, number, history, traffic)


def _count(
    before: dict[str, Traffic], requests: Sequence[Request | None], replies: Sequence[Reply | None]
) -> tuple[dict[str, Traffic], int]:
    """The traffic with one more exchange, and that exchange's bytes."""
    traffic, total = dict(before), 0
    for messages, up in ((requests, False), (replies, True)):
        sent = tuple(filter(None, messages))  # all of one kind
        if sent:
            kind, size = type(sent[0]).__name__, payload_bytes(parts(sent))
            old = traffic.get(kind, Traffic())
            traffic[kind] = Traffic(old.up + size * up, old.down + size * (not up), old.messages + len(sent))
            total += size
    return traffic, total
