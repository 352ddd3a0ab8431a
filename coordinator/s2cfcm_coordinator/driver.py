"""The loop that every algorithm and transport shares: ask the sites, decode, record.

An algorithm is a generator. It yields an `Exchange` and is sent its result, or yields a `Step` of descent. It does no
I/O and draws only seeded numbers, so a run resumes by being sent the results in its journal again.
"""

import secrets
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from s2cfcm_common.kernels.compiler import one_blas_thread
from s2cfcm_common.protocol.contents import payload_bytes
from s2cfcm_common.protocol.messages import Reply, Request
from s2cfcm_common.queries.algorithms import Step
from s2cfcm_coordinator.link import Link, ReplayLog

Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Exchange:
    requests: Sequence[Request | None]  # for each site
    decode: Callable[[Sequence[Any]], Any] = tuple  # from the replies to the result
    digest: bytes = b""  # of the requests, if a journal's entry should be checked against them


Algorithm: TypeAlias = Generator[Exchange | Step, Any, Returned]


@dataclass(frozen=True)
class Traffic:
    up: int = 0
    down: int = 0
    messages: int = 0


@dataclass(frozen=True)
class Entry:
    """One exchange, as a journal holds it."""

    digest: bytes
    result: Any
    traffic: dict[str, Traffic]  # by kind of message
    seconds: float


class Journal(Protocol):
    def entries(self) -> Iterator[Entry]: ...

    def append(self, number: int, entry: Entry, last: bool) -> None: ...


@dataclass(frozen=True)
class Round:
    step: Step
    seconds: float  # since the round before, as are the bytes
    bytes: int


@dataclass(frozen=True)
class State:
    """Where a run stands."""

    run: str
    sites: tuple[str, ...]  # fewer than the plan's once a quorum has gone on without some
    notes: tuple[str, ...] = ()
    replay_logs: tuple[ReplayLog, ...] = ()
    exchanges: int = 0
    history: tuple[Round, ...] = ()
    traffic: dict[str, Traffic] = field(default_factory=dict)

    @classmethod
    def begin(cls, sites: Sequence[str], notes: Sequence[str] = ()) -> Self:
        return cls(f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}", tuple(sites), tuple(notes))

    def after(self, exchange: Exchange, entry: Entry) -> Self:
        number, traffic = self.exchanges + 1, dict(self.traffic)
        for kind, more in entry.traffic.items():
            old = traffic.get(kind, Traffic())
            traffic[kind] = Traffic(old.up + more.up, old.down + more.down, old.messages + more.messages)
        replay_logs = tuple(
            replay_log.after(number, request, entry.result, site)
            for site, (replay_log, request) in enumerate(zip(self.replay_logs, exchange.requests, strict=True))
        )
        return replace(self, replay_logs=replay_logs, exchanges=number, traffic=traffic)


Watch: TypeAlias = Callable[[State], None]
Record: TypeAlias = Callable[[int, Sequence[Request | None], Any], None]


def run_algorithm(
    algorithm: Algorithm[Returned],
    link: Link,
    state: State,
    watch: Watch | None = None,
    journal: Journal | None = None,
    record: Record | None = None,
) -> tuple[Returned, State]:
    """Run from the beginning, taking what the journal has in place of asking again.

    `watch` sees the state after every new exchange and round. `record` sees every exchange's requests and result.
    """
    state = State(state.run, state.sites, state.notes, (ReplayLog(),) * len(state.sites))
    replayed = journal.entries() if journal else iter(())
    result: Any = None
    unsaved: Entry | None = None
    live, seconds, size, began = False, 0.0, 0, time.perf_counter()
    with one_blas_thread():
        while True:
            try:
                action = algorithm.send(result)
            except StopIteration as end:
                if journal and unsaved:
                    journal.append(state.exchanges, unsaved, last=True)
                return end.value, state
            if isinstance(action, Step):
                state = replace(state, history=(*state.history, Round(action, seconds, size)))
                result, seconds, size = None, 0.0, 0
            else:
                if journal and unsaved:
                    journal.append(state.exchanges, unsaved, last=False)
                unsaved = result = None  # in columns they are large, and the next are being made
                entry = None if live else next(replayed, None)
                live = entry is None or entry.digest != action.digest
                if entry is None or live:
                    entry = unsaved = _ask(link, state, action, began)
                began, state, result = time.perf_counter(), state.after(action, entry), entry.result
                seconds += entry.seconds
                size += sum(traffic.up + traffic.down for traffic in entry.traffic.values())
                if record:
                    record(state.exchanges, action.requests, result)
                del action, entry
            if watch and live:
                watch(state)


def _ask(link: Link, state: State, exchange: Exchange, began: float) -> Entry:
    replies = link.exchange(state.exchanges + 1, exchange.requests, state.replay_logs)
    traffic = _count(exchange.requests, upwards=False) | _count(replies, upwards=True)
    return Entry(exchange.digest, exchange.decode(replies), traffic, time.perf_counter() - began)


def _count(messages: Sequence[Request | Reply | None], upwards: bool) -> dict[str, Traffic]:
    sent = tuple(filter(None, messages))  # all of one kind
    if not sent:
        return {}
    size = payload_bytes(sent)
    return {type(sent[0]).__name__: Traffic(size, 0, len(sent)) if upwards else Traffic(0, size, len(sent))}
