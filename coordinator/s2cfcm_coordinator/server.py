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
from s2cfcm_common.logs import log
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.protocol.channels import SERVER_OPTIONS
from s2cfcm_common.protocol.codec import MOST_MESSAGE_BYTES, decode, encode
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_common.protocol.messages import PROTOCOL, Hello, Refusal, Reply, Request
from s2cfcm_coordinator.link import Briefing, SitesLostError
from s2cfcm_proto.v1.federation_pb2 import Downlink, Knock, Uplink, Welcome
from s2cfcm_proto.v1.federation_pb2_grpc import add_CoordinatorServicer_to_server

_SPARE_THREADS = 8  # for health checks and strangers, while every site holds two at most
_FIRST_REMINDER, _REMINDERS = 5.0, 30.0


class NotAdmittedError(RunError):
    """A caller that is not one of the run's sites."""


@dataclass
class _Seat:
    """One site's place. Its fields are guarded by the server's lock."""

    called: threading.Condition
    stream: object | None = None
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
        threads = 2 * len(sites) + _SPARE_THREADS
        self._server = grpc.server(ThreadPoolExecutor(threads), options=SERVER_OPTIONS, maximum_concurrent_rpcs=threads)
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
            for seat, request, briefing in zip(self._seats.values(), requests, briefings, strict=True):
                seat.asked, seat.reply = (number, request, briefing) if request else None, None
                seat.called.notify_all()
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
        self._server.stop(grace).wait()

    def Check(self, knock: Knock, context: grpc.ServicerContext) -> Welcome:
        return Welcome(protocol=PROTOCOL, site=self._admit(context)[0], time=time.time())

    def Join(self, frames: Iterator[Uplink], context: grpc.ServicerContext) -> Iterator[Downlink]:
        (site, seat), stream, arrivals = self._admit(context), object(), decode(frames, self._limit)

        def refuse(code: grpc.StatusCode, reason: str) -> NoReturn:
            log("refused a message", logging.WARNING, site=site, reason=reason)
            seat.last_refusal = f" A message from {site!r} was refused: {reason}."
            context.abort(code, reason)

        try:
            if next(arrivals, (0, Hello())) != (0, Hello()):
                refuse(
                    grpc.StatusCode.FAILED_PRECONDITION, f"the coordinator speaks protocol {PROTOCOL}; upgrade to match"
                )
            self._take(site, seat, stream, context)
            guard, briefed = Guard(), 0
            while asked := self._next_request(seat, stream):
                self._admit(context)  # a certificate may be revoked or expire in mid-run
                number, request, briefing = asked
                for exchange, message in (
                    *(item for item in briefing.requests if item[0] > briefed),
                    (number, request),
                ):
                    guard.request(message)
                    yield from encode(message, Downlink, exchange)
                    if (arrival := next(arrivals, None)) is None:
                        return
                    if isinstance(reply := arrival[1], Refusal):
                        return self.lose(site, _refusal_error(site, reply, midway=exchange < number))
                    if arrival[0] != exchange:
                        raise MalformedError(f"it answers request {arrival[0]}, but {exchange} is due")
                    guard.reply(reply)
                    try:
                        briefing.require_unchanged(site, reply)
                    except InputError as change:
                        self.lose(site, change)
                        refuse(grpc.StatusCode.FAILED_PRECONDITION, str(change))
                    briefed = exchange
                self._deliver(seat, asked, reply)
            if seat.stream is not None:
                context.abort(
                    grpc.StatusCode.ALREADY_EXISTS, "another process has connected with this site's certificate"
                )
        except MalformedError as error:
            refuse(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    def _admit(self, context: grpc.ServicerContext) -> tuple[str, _Seat]:
        try:
            if (seat := self._seats.get(site := self._identify(context))) is None:
                if site in self._roster:
                    context.abort(grpc.StatusCode.UNAVAILABLE, "this run has ended, or gone on without this site")
                raise NotAdmittedError(f"{site!r} is not one of this run's sites")
        except NotAdmittedError as error:
            log("refused a caller", logging.WARNING, peer=context.peer(), reason=str(error))
            context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error))
        return site, seat

    def _take(self, site: str, seat: _Seat, stream: object, context: grpc.ServicerContext) -> None:
        def leave() -> None:
            with self._lock:
                if seat.stream is stream:
                    seat.stream = None
                    seat.called.notify_all()
                    log("site disconnected", site=site)

        with self._lock:
            seat.stream = stream
            seat.called.notify_all()
        log("site connected", site=site, peer=context.peer())
        if not context.add_callback(leave):
            leave()

    def _next_request(self, seat: _Seat, stream: object) -> tuple[int, Request, Briefing] | None:
        with self._lock:
            seat.called.wait_for(lambda: seat.asked or seat.stream is not stream)
            return seat.asked if seat.stream is stream else None

    def _deliver(self, seat: _Seat, asked: object, reply: Reply) -> None:
        with self._lock:
            if seat.asked is asked:
                seat.asked, seat.reply, seat.last_refusal = None, reply, ""
                if not any(other.asked for other in self._seats.values()):
                    self._answered.notify_all()


def _refusal_error(site: str, refusal: Refusal, midway: bool) -> S2CFCMError:
    reason = "".join(filter(str.isprintable, refusal.reason[:2000]))
    return (InputError if refusal.bad_input and not midway else RunError)(f"Site {site!r}: {reason}")
