"""The gRPC link: sites dial in and each holds one stream, which a reconnection replaces."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NoReturn

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.logs import log, printable
from s2cfcm_common.names import listed
from s2cfcm_common.protocol.channels import SERVER_OPTIONS
from s2cfcm_common.protocol.codec import MAX_MESSAGE_BYTES, decode, encode
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_common.protocol.job import Offer
from s2cfcm_common.protocol.messages import PROTOCOL, Conclude, Farewell, Hello, Refusal, Reply, Request
from s2cfcm_coordinator.calls import MAX_ANALYST_CALLS, MAX_CALLS, Ration
from s2cfcm_coordinator.link import ReplayLog, SitesLostError, SitesSilentError
from s2cfcm_proto.v1.federation_pb2 import Downlink, Ping, Uplink, Welcome
from s2cfcm_proto.v1.federation_pb2_grpc import add_CoordinatorServicer_to_server

_SPARE_THREADS = 8  # for callers that are being turned away
_BUSY_ANALYSTS = 16  # for whose calls there is room
_LAST_SECONDS = 5.0  # some releases of gRPC never report that they have stopped
_FIRST_REMINDER, _REMINDERS = 5.0, 30.0


class NotAdmittedError(RunError):
    """A caller whose credentials are not good. `site` is the name that they give, if any."""

    def __init__(self, reason: str, site: str = "") -> None:
        super().__init__(reason)
        self.site = site


@dataclass
class Seat:
    """One site's place. Its fields are guarded by the server's lock."""

    called: threading.Condition
    stream: grpc.ServicerContext | None = None
    asked: tuple[int, Request, ReplayLog] | None = None
    reply: Reply | None = None
    trouble: S2CFCMError | None = None
    last_refusal: str = ""
    offer: Offer = field(default_factory=Offer)
    spoken: bool = False  # whether the stream has carried a request
    left: float = field(default_factory=time.monotonic)  # when its last stream ended
    released: float = -math.inf  # the same, if it was expected to dial again at once

    def release(self) -> None:
        """End the stream."""
        if self.stream:
            self.stream = None
            self.left = self.released = time.monotonic()
            self.called.notify_all()


class Server:
    """`identify` names the calling site or raises NotAdmittedError. `deadline` bounds the wait for a reply.

    Without credentials the server listens on a free loopback port, whatever `address` says. A server that is given
    `analysts`, which names the account of an analyst's call and otherwise gives None, is left to `start`.
    """

    max_sites = 0  # if more than it begins with

    def __init__(
        self,
        sites: Sequence[str],
        identify: Callable[[grpc.ServicerContext], str],
        address: str = "",
        credentials: grpc.ServerCredentials | None = None,
        deadline: float = float("inf"),
        limit: int = MAX_MESSAGE_BYTES,
        analysts: Callable[[grpc.ServicerContext], str | None] | None = None,
    ) -> None:
        self._identify, self.deadline, self._limit = identify, deadline, limit
        self._roster, self._lock = frozenset(sites), threading.Lock()
        self._answered = threading.Condition(self._lock)
        self._seats = {site: Seat(threading.Condition(self._lock)) for site in sites}
        self._run = self._seats  # those that exchanges go to
        self._halted: S2CFCMError | None = None
        self._analysts = analysts
        threads = MAX_CALLS * (max(len(sites), self.max_sites) + 1) + _SPARE_THREADS
        threads += _BUSY_ANALYSTS * MAX_ANALYST_CALLS if analysts else 0
        self._server = grpc.server(
            ThreadPoolExecutor(threads),
            interceptors=[Ration(self._account, self._is_seated)],
            options=SERVER_OPTIONS,
            maximum_concurrent_rpcs=threads,
        )
        add_CoordinatorServicer_to_server(self, self._server)  # type: ignore[no-untyped-call]
        status = health.HealthServicer()
        status.set("s2cfcm.v1.Coordinator", health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(status, self._server)
        try:
            port = self._server.add_secure_port(address, credentials) if credentials else 0
        except RuntimeError:
            raise RunError(
                f"Cannot listen on {address}: it is in use, or not this machine's. Change `listen`."
            ) from None
        self.port = port or self._server.add_insecure_port("127.0.0.1:0")
        if not analysts:
            self._server.start()

    def start(self, add_service: Callable[[grpc.Server], None]) -> None:
        add_service(self._server)
        self._server.start()

    def connected(self) -> int:
        return sum(seat.stream is not None for seat in self._seats.values())

    def exchange(
        self, number: int, requests: Sequence[Request | None], replay_logs: Sequence[ReplayLog]
    ) -> list[Reply | None]:
        with self._lock:
            self._ask(number, requests, replay_logs)
            began, reminder = time.monotonic(), _FIRST_REMINDER
            while True:
                if self._halted:
                    raise self._halted
                for site, seat in self._run.items():
                    if seat.trouble:
                        raise SitesLostError([site], seat.trouble)
                if not (silent := [site for site, seat in self._run.items() if seat.asked]):
                    return [seat.reply for seat in self._run.values()]
                if (waited := time.monotonic() - began) >= self.deadline:
                    refused = "".join(self._run[site].last_refusal for site in silent[:3])
                    cause = RunError(
                        f"No reply from {listed(silent)} within the deadline of {self.deadline:g} s.{refused}"
                    )
                    raise SitesSilentError(silent, cause)
                if waited >= reminder:
                    log(
                        "waiting for sites", logging.WARNING, sites=silent, deadline=self.deadline, waited=round(waited)
                    )
                    reminder += _REMINDERS
                self._answered.wait(min(self.deadline, reminder) - waited)

    def announce(self, number: int, requests: Sequence[Request], replay_logs: Sequence[ReplayLog]) -> list[str]:
        """An exchange that no site's failure cuts short. Returns the sites that did not reply."""
        with self._lock:
            self._ask(number, requests, replay_logs)
            seats, seconds = self._run.values(), min(self.deadline, threading.TIMEOUT_MAX)
            self._answered.wait_for(lambda: all(seat.trouble or not seat.asked for seat in seats), seconds)
            return [site for site, seat in self._run.items() if seat.asked]

    def lose(self, site: str, cause: S2CFCMError) -> None:
        """End the exchange that is waiting, or the next."""
        with self._lock:
            if seat := self._seats.get(site):
                seat.trouble = seat.trouble or cause
                self._answered.notify_all()

    def keep(self, sites: Sequence[str]) -> None:
        """Go on with these sites alone, ending every stream so that they start afresh."""
        self._seat_afresh(sites)

    def close(self, grace: float = 0) -> None:
        self._seat_afresh([])
        self._server.stop(grace).wait(grace + _LAST_SECONDS)

    def Check(self, knock: Ping, context: grpc.ServicerContext) -> Welcome:
        seat = self._seat_of(site := self._caller(context), context)
        return Welcome(protocol=PROTOCOL, site=site, time=time.time(), connected=seat.stream is not None)

    def Join(self, frames: Iterator[Uplink], context: grpc.ServicerContext) -> Iterator[Downlink]:
        self._seat_of(site := self._caller(context), context)
        arrivals = decode(frames, self._limit)
        try:
            if (greeting := next(arrivals, None)) is None:
                return
            number, hello = greeting
            if number or not isinstance(hello, Hello) or hello.protocol != PROTOCOL:
                reason = f"the coordinator speaks protocol {PROTOCOL}; install the same version of s2cfcm"
                self._refuse(site, context, grpc.StatusCode.FAILED_PRECONDITION, reason)
            yield from self._converse(site, hello, arrivals, context)
        except MalformedError as error:
            self._refuse(site, context, grpc.StatusCode.INVALID_ARGUMENT, str(error))

    def _converse(
        self, site: str, hello: Hello, arrivals: Iterator[tuple[int, Reply]], context: grpc.ServicerContext
    ) -> Iterator[Downlink]:
        seat, guard, replayed = self._take(site, hello, context), Guard(), 0
        while asked := self._next_request(seat, context):
            self._caller(context)  # a certificate may be revoked or expire in mid-run
            number, request, replay_log = asked
            for exchange, message in (*(item for item in replay_log.requests if item[0] > replayed), (number, request)):
                guard.request(message, own=True)
                yield from encode(message, Downlink, exchange)
                if (arrival := next(arrivals, None)) is None:
                    return
                if isinstance(reply := arrival[1], Refusal):
                    self._take_refusal(site, seat, context, reply, midway=exchange < number)
                    return
                if arrival[0] != exchange:
                    raise MalformedError(f"it answers request {arrival[0]}, but {exchange} is due")
                guard.reply(reply)
                try:
                    replay_log.require_unchanged(site, reply)
                except InputError as change:
                    if self._is_seated(site, context):
                        self.lose(site, change)
                    self._refuse(site, context, grpc.StatusCode.ABORTED, str(change))
                replayed = exchange
            self._caller(context)
            self._deliver(seat, asked, reply, context)
            if isinstance(request, Conclude):
                return
            del asked, request, message, arrival, reply  # in columns they are large, and the next are being made
        if seat.stream is not None:
            context.abort(grpc.StatusCode.ALREADY_EXISTS, "another process has connected with this site's certificate")
        if replayed:
            yield from self._abandon(replayed + 1, arrivals)

    def _abandon(self, exchange: int, arrivals: Iterator[tuple[int, Reply]]) -> Iterator[Downlink]:
        """The last words on a stream whose run has stopped. Here it may be resumed, so the site keeps its state."""
        yield from ()

    def _take_refusal(
        self, site: str, seat: Seat, context: grpc.ServicerContext, refusal: Refusal, midway: bool
    ) -> None:
        with self._lock:
            if seat.stream is not context:
                return
            seat.release()
            if refusal.undecided:
                self._await_approval(seat)
                return
            kind = InputError if refusal.bad_input and not midway else RunError
            seat.trouble = seat.trouble or kind(f"Site {site!r}: {printable(refusal.reason)}")
            self._answered.notify_all()

    def _await_approval(self, seat: Seat) -> None:
        """The request stands, and the site dials again."""
        seat.last_refusal = " A site has yet to approve the run."

    def _seat_afresh(self, sites: Sequence[str]) -> None:
        with self._lock:
            for seat in self._seats.values():
                seat.release()
            self._seats = self._run = {site: Seat(threading.Condition(self._lock)) for site in sites}

    def _caller(self, context: grpc.ServicerContext) -> str:
        try:
            return self._identify(context)
        except NotAdmittedError as error:
            self._refuse(error.site, context, grpc.StatusCode.PERMISSION_DENIED, str(error))

    def _account(self, context: grpc.ServicerContext) -> str:
        """Whose ration a call comes out of. Callers that are not sites, such as monitors, share one."""
        if self._analysts and (analyst := self._analysts(context)):
            return analyst
        return name if (name := self._caller(context)) in self._roster else ""

    def _is_seated(self, site: str, context: grpc.ServicerContext) -> bool:
        return (seat := self._seats.get(site)) is not None and seat.stream is context

    def _seat_of(self, site: str, context: grpc.ServicerContext) -> Seat:
        if site not in self._roster:
            self._refuse(site, context, grpc.StatusCode.NOT_FOUND, f"{site!r} is not one of this run's sites")
        if (seat := self._seats.get(site)) is None:
            context.abort(grpc.StatusCode.UNAVAILABLE, "this run has ended, or gone on without this site")
        return seat

    def _refuse(self, site: str, context: grpc.ServicerContext, code: grpc.StatusCode, reason: str) -> NoReturn:
        reason = printable(reason)
        log("refused a caller", logging.WARNING, site=site, peer=context.peer(), reason=reason)
        if seat := self._seats.get(site):
            seat.last_refusal = f" {site!r} was refused: {reason.removesuffix('.')}."
        context.abort(code, reason)

    def _take(self, site: str, hello: Hello, context: grpc.ServicerContext) -> Seat:
        def leave() -> None:
            with self._lock:
                if seat.stream is context:
                    seat.stream = None
                    seat.left = time.monotonic()
                    seat.released = -math.inf
                    seat.called.notify_all()
                    log("site disconnected", site=site)

        with self._lock:
            seat = self._seat_of(site, context)  # again, since `keep` may have replaced it
            seat.stream = context
            seat.offer = hello.offer
            seat.spoken = False
            seat.called.notify_all()
        log("site connected", site=site, peer=context.peer())
        if not context.add_callback(leave):
            leave()
        return seat

    def _ask(self, number: int, requests: Sequence[Request | None], replay_logs: Sequence[ReplayLog]) -> None:
        for seat, request, replay_log in zip(self._run.values(), requests, replay_logs, strict=True):
            seat.asked, seat.reply = (number, request, replay_log) if request else None, None
            seat.called.notify_all()

    def _next_request(self, seat: Seat, context: grpc.ServicerContext) -> tuple[int, Request, ReplayLog] | None:
        with self._lock:
            seat.called.wait_for(
                lambda: (seat.asked and not (seat.trouble or self._halted)) or seat.stream is not context
            )
            if seat.stream is not context:
                return None
            seat.spoken = True
            return seat.asked

    def _deliver(self, seat: Seat, asked: object, reply: Reply, context: grpc.ServicerContext) -> None:
        with self._lock:
            if isinstance(reply, Farewell) and seat.stream is context:
                seat.release()
            if seat.asked is asked:
                seat.asked, seat.reply, seat.last_refusal = None, reply, ""
                if all(other.trouble or not other.asked for other in self._run.values()):
                    self._answered.notify_all()
