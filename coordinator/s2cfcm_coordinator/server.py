"""The gRPC link: sites dial in and each holds one stream, which a reconnection replaces."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NoReturn

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.logs import log, printable
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.protocol.channels import SERVER_OPTIONS
from s2cfcm_common.protocol.codec import MOST_MESSAGE_BYTES, decode, encode
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_common.protocol.messages import PROTOCOL, Conclude, Hello, Refusal, Reply, Request
from s2cfcm_coordinator.calls import MOST_CALLS, Ration
from s2cfcm_coordinator.link import Briefing, SitesLostError
from s2cfcm_proto.v1.federation_pb2 import Downlink, Knock, Uplink, Welcome
from s2cfcm_proto.v1.federation_pb2_grpc import add_CoordinatorServicer_to_server

_SPARE_THREADS = 8  # for callers that are being turned away
_LAST_SECONDS = 5.0  # some releases of gRPC never report that they have stopped
_FIRST_REMINDER, _REMINDERS = 5.0, 30.0


class NotAdmittedError(RunError):
    """A caller whose credentials are not good. `site` is the name that they give, if any."""

    def __init__(self, reason: str, site: str = "") -> None:
        super().__init__(reason)
        self.site = site


@dataclass
class _Seat:
    """One site's place. Its fields are guarded by the server's lock."""

    called: threading.Condition
    stream: grpc.ServicerContext | None = None
    asked: tuple[int, Request, Briefing] | None = None
    reply: Reply | None = None
    trouble: S2CFCMError | None = None
    last_refusal: str = ""


class Server:
    """`identify` names the calling site or raises NotAdmittedError. `deadline` bounds the wait for a reply.

    Without credentials the server listens on a free loopback port, whatever `address` says.
    """

    def __init__(
        self,
        sites: Sequence[str],
        identify: Callable[[grpc.ServicerContext], str],
        address: str = "",
        credentials: grpc.ServerCredentials | None = None,
        deadline: float = float("inf"),
        limit: int = MOST_MESSAGE_BYTES,
    ) -> None:
        self._identify, self.deadline, self._limit = identify, deadline, limit
        self._roster, self._lock = frozenset(sites), threading.Lock()
        self._answered = threading.Condition(self._lock)
        self._seats = {site: _Seat(threading.Condition(self._lock)) for site in sites}
        threads = MOST_CALLS * (len(sites) + 1) + _SPARE_THREADS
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
        self._server.start()

    def connected(self) -> int:
        return sum(seat.stream is not None for seat in self._seats.values())

    def exchange(
        self, number: int, requests: Sequence[Request | None], briefings: Sequence[Briefing]
    ) -> list[Reply | None]:
        with self._lock:
            self._ask(number, requests, briefings)
            began, reminder = time.monotonic(), _FIRST_REMINDER
            while True:
                for site, seat in self._seats.items():
                    if seat.trouble:
                        raise SitesLostError([site], seat.trouble)
                if not (silent := [site for site, seat in self._seats.items() if seat.asked]):
                    return [seat.reply for seat in self._seats.values()]
                if (waited := time.monotonic() - began) >= self.deadline:
                    refused = "".join(self._seats[site].last_refusal for site in silent[:3])
                    cause = RunError(
                        f"No reply from {listed(silent)} within the deadline of {self.deadline:g} s.{refused}"
                    )
                    raise SitesLostError(silent, cause)
                if waited >= reminder:
                    log(
                        "waiting for sites", logging.WARNING, sites=silent, deadline=self.deadline, waited=round(waited)
                    )
                    reminder += _REMINDERS
                self._answered.wait(min(self.deadline, reminder) - waited)

    def announce(self, number: int, requests: Sequence[Request], briefings: Sequence[Briefing]) -> list[str]:
        """An exchange that no site's failure cuts short. Returns the sites that did not reply."""
        with self._lock:
            self._ask(number, requests, briefings)
            seats, seconds = self._seats.values(), min(self.deadline, threading.TIMEOUT_MAX)
            self._answered.wait_for(lambda: all(seat.trouble or not seat.asked for seat in seats), seconds)
            return [site for site, seat in self._seats.items() if seat.asked]

    def lose(self, site: str, cause: S2CFCMError) -> None:
        """End the exchange that is waiting, or the next."""
        with self._lock:
            if seat := self._seats.get(site):
                seat.trouble = seat.trouble or cause
                self._answered.notify_all()

    def keep(self, sites: Sequence[str]) -> None:
        """Go on with these sites alone, ending every stream so that they start afresh."""
        with self._lock:
            for seat in self._seats.values():
                seat.stream = None
                seat.called.notify_all()
            self._seats = {site: _Seat(threading.Condition(self._lock)) for site in sites}

    def close(self, grace: float = 0) -> None:
        self.keep([])
        self._server.stop(grace).wait(grace + _LAST_SECONDS)

    def Check(self, knock: Knock, context: grpc.ServicerContext) -> Welcome:
        self._seat_of(site := self._caller(context), context)
        return Welcome(protocol=PROTOCOL, site=site, time=time.time())

    def Join(self, frames: Iterator[Uplink], context: grpc.ServicerContext) -> Iterator[Downlink]:
        self._seat_of(site := self._caller(context), context)
        arrivals = decode(frames, self._limit)
        try:
            if (greeting := next(arrivals, None)) is None:
                return
            if greeting[0] or not isinstance(hello := greeting[1], Hello) or hello.protocol != PROTOCOL:
                reason = f"the coordinator speaks protocol {PROTOCOL}; install the same version of s2cfcm"
                self._refuse(site, context, grpc.StatusCode.FAILED_PRECONDITION, reason)
            yield from self._converse(site, arrivals, context)
        except MalformedError as error:
            self._refuse(site, context, grpc.StatusCode.INVALID_ARGUMENT, str(error))

    def _converse(
        self, site: str, arrivals: Iterator[tuple[int, Reply]], context: grpc.ServicerContext
    ) -> Iterator[Downlink]:
        seat, guard, briefed = self._take(site, context), Guard(), 0
        while asked := self._next_request(seat, context):
            self._caller(context)  # a certificate may be revoked or expire in mid-run
            number, request, briefing = asked
            for exchange, message in (*(item for item in briefing.requests if item[0] > briefed), (number, request)):
                guard.request(message, own=True)
                yield from encode(message, Downlink, exchange)
                if (arrival := next(arrivals, None)) is None:
                    return
                if isinstance(reply := arrival[1], Refusal):
                    if self._is_seated(site, context):
                        self.lose(site, _refusal_error(site, reply, midway=exchange < number))
                    return
                if arrival[0] != exchange:
                    raise MalformedError(f"it answers request {arrival[0]}, but {exchange} is due")
                guard.reply(reply)
                try:
                    briefing.require_unchanged(site, reply)
                except InputError as change:
                    self.lose(site, change)
                    self._refuse(site, context, grpc.StatusCode.ABORTED, str(change))
                briefed = exchange
            self._caller(context)
            self._deliver(seat, asked, reply)
            if isinstance(request, Conclude):
                return
            del asked, request, message, arrival, reply  # in columns they are large, and the next are being made
        if seat.stream is not None:
            context.abort(grpc.StatusCode.ALREADY_EXISTS, "another process has connected with this site's certificate")

    def _caller(self, context: grpc.ServicerContext) -> str:
        try:
            return self._identify(context)
        except NotAdmittedError as error:
            self._refuse(error.site, context, grpc.StatusCode.PERMISSION_DENIED, str(error))

    def _account(self, context: grpc.ServicerContext) -> str:
        """Whose ration a call comes out of. Callers that are not sites, such as monitors, share one."""
        return name if (name := self._caller(context)) in self._roster else ""

    def _is_seated(self, site: str, context: grpc.ServicerContext) -> bool:
        return (seat := self._seats.get(site)) is not None and seat.stream is context

    def _seat_of(self, site: str, context: grpc.ServicerContext) -> _Seat:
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

    def _take(self, site: str, context: grpc.ServicerContext) -> _Seat:
        def leave() -> None:
            with self._lock:
                if seat.stream is context:
                    seat.stream = None
                    seat.called.notify_all()
                    log("site disconnected", site=site)

        with self._lock:
            seat = self._seat_of(site, context)  # again, since `keep` may have replaced it
            seat.stream = context
            seat.called.notify_all()
        log("site connected", site=site, peer=context.peer())
        if not context.add_callback(leave):
            leave()
        return seat

    def _ask(self, number: int, requests: Sequence[Request | None], briefings: Sequence[Briefing]) -> None:
        for seat, request, briefing in zip(self._seats.values(), requests, briefings, strict=True):
            seat.asked, seat.reply = (number, request, briefing) if request else None, None
            seat.called.notify_all()

    def _next_request(self, seat: _Seat, context: grpc.ServicerContext) -> tuple[int, Request, Briefing] | None:
        with self._lock:
            seat.called.wait_for(lambda: seat.asked or seat.stream is not context)
            return seat.asked if seat.stream is context else None

    def _deliver(self, seat: _Seat, asked: object, reply: Reply) -> None:
        with self._lock:
            if seat.asked is asked:
                seat.asked, seat.reply, seat.last_refusal = None, reply, ""
                if all(other.trouble or not other.asked for other in self._seats.values()):
                    self._answered.notify_all()


def _refusal_error(site: str, refusal: Refusal, midway: bool) -> S2CFCMError:
    kind = InputError if refusal.bad_input and not midway else RunError
    return kind(f"Site {site!r}: {printable(refusal.reason)}")
