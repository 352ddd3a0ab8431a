"""The gRPC link: sites dial in, and each holds one stream."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NoReturn

import grpc

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.channels import SERVER_OPTIONS
from s2cfcm_common.protocol.codec import MalformedError, decode, encode
from s2cfcm_common.protocol.messages import Hello, Reply, Request
from s2cfcm_proto.v1.federation_pb2 import Downlink, Uplink
from s2cfcm_proto.v1.federation_pb2_grpc import add_CoordinatorServicer_to_server

_SPARE_THREADS = 4  # to turn strangers away while every site holds a thread


class SiteLostError(RunError):
    def __init__(self, site: str, cause: str) -> None:
        super().__init__(f"Site {site!r} {cause}.")
        self.site = site


class Server:
    """Listens on loopback. `identify` gives a caller's site name, or None for a stranger."""

    def __init__(self, sites: Sequence[str], identify: Callable[[grpc.ServicerContext], str | None]) -> None:
        self._identify = identify
        self._outboxes: dict[str, SimpleQueue[tuple[int, Request] | None]] = {site: SimpleQueue() for site in sites}
        self._inbox: SimpleQueue[tuple[str, Reply] | SiteLostError] = SimpleQueue()
        self._seats = {site: threading.Lock() for site in sites}
        self._server = grpc.server(ThreadPoolExecutor(len(sites) + _SPARE_THREADS), options=SERVER_OPTIONS)
        add_CoordinatorServicer_to_server(self, self._server)  # type: ignore[no-untyped-call]
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def exchange(self, number: int, requests: Sequence[Request | None]) -> list[Reply | None]:
        asked = {site: request for site, request in zip(self._outboxes, requests, strict=True) if request}
        for site, request in asked.items():
            self._outboxes[site].put((number, request))
        replies: dict[str, Reply] = {}
        while len(replies) < len(asked):
            if isinstance(arrival := self._inbox.get(), SiteLostError):
                raise arrival
            replies[arrival[0]] = arrival[1]
        return [replies.get(site) for site in self._outboxes]

    def lose(self, site: str, cause: str) -> None:
        """End the run at the next exchange, or in the one that is waiting."""
        self._inbox.put(SiteLostError(site, cause))

    def close(self, grace: float) -> None:
        for outbox in self._outboxes.values():
            outbox.put(None)
        self._server.stop(grace).wait()

    def Join(self, frames: Iterator[Uplink], context: grpc.ServicerContext) -> Iterator[Downlink]:
        site = self._identify(context)
        if site is None or not self._seats[site].acquire(blocking=False):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "this caller is not one of the run's sites")

        def refuse(cause: str) -> NoReturn:
            self.lose(site, cause)
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"this site {cause}")

        context.add_callback(lambda: self.lose(site, "closed its connection"))
        arrivals = decode(frames)
        try:
            if next(arrivals, None) != (0, Hello()):
                refuse("speaks another version of the protocol")
            for number, request in iter(self._outboxes[site].get, None):
                yield from encode(request, Downlink, number)
                if (arrival := next(arrivals, None)) is None:
                    return
                if arrival[0] != number:
                    refuse(f"answered request {arrival[0]} when {number} was due")
                self._inbox.put((site, arrival[1]))
        except MalformedError as error:
            refuse(f"sent a malformed message: {error}")
