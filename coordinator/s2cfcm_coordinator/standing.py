"""The link of a standing coordinator: its sites come and go, and each run takes some of them."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import grpc

from s2cfcm_common.errors import RunError, S2CFCMError
from s2cfcm_common.protocol.codec import encode
from s2cfcm_common.protocol.job import Offer
from s2cfcm_common.protocol.messages import Conclude, Hello, Reply, Request
from s2cfcm_common.settings.method import MAX_SITES
from s2cfcm_coordinator.link import ReplayLog
from s2cfcm_coordinator.server import Seat, Server
from s2cfcm_proto.v1.federation_pb2 import Downlink, Ping, Welcome

_SECONDS_TO_RETURN = 3.0  # a site dials again after each run


class UndecidedError(RunError):
    """A site has yet to approve the run."""


@dataclass(frozen=True)
class Presence:
    ready: bool  # it holds a stream
    connected: bool  # or is between two
    seconds_away: float
    offer: Offer
    last_refusal: str


class StandingServer(Server):
    """Set `open_runs` and `on_arrival` before it starts."""

    max_sites = MAX_SITES
    open_runs: Callable[[], Sequence[str]]
    on_arrival: Callable[[], None]
    _undecided = False

    def presence(self) -> dict[str, Presence]:
        now = time.monotonic()
        with self._lock:
            return {
                site: Presence(
                    ready=seat.stream is not None,
                    connected=seat.stream is not None or now < seat.released + _SECONDS_TO_RETURN,
                    seconds_away=0.0 if seat.stream else now - seat.left,
                    offer=seat.offer,
                    last_refusal=seat.last_refusal,
                )
                for site, seat in self._seats.items()
            }

    def set_roster(self, sites: Sequence[str]) -> None:
        with self._lock:
            for site in self._seats.keys() - set(sites):
                seat = self._seats[site]
                seat.trouble = RunError(f"Site {site!r} has been taken out of the federation.")
                seat.release()
            self._roster = frozenset(sites)
            self._seats = {site: self._seats.get(site) or Seat(threading.Condition(self._lock)) for site in sites}
            self._answered.notify_all()

    def hang_up(self, site: str) -> None:
        """Have an idle site dial again, so that its certificate is judged again. A busy one's is at every message."""
        with self._lock:
            if (seat := self._seats.get(site)) and not seat.spoken:
                seat.release()

    def keep(self, sites: Sequence[str]) -> None:
        """End the present run at its sites, and turn to these."""
        with self._lock:
            for seat in self._run.values():
                if seat.spoken:
                    seat.release()
                seat.asked = seat.reply = None
            self._run = {}
            for site in sites:
                seat = self._run[site] = self._seats.get(site) or Seat(threading.Condition(self._lock))
                seat.trouble = None if site in self._seats else RunError(f"{site!r} is not in the federation.")

    def exchange(
        self, number: int, requests: Sequence[Request | None], replay_logs: Sequence[ReplayLog]
    ) -> list[Reply | None]:
        self._undecided = False
        replies = super().exchange(number, requests, replay_logs)
        if self._undecided:
            raise UndecidedError
        return replies

    def halt(self, cause: S2CFCMError | None) -> None:
        """End the exchange that is waiting, and all later ones until this is called with None."""
        with self._lock:
            self._halted = cause
            self._answered.notify_all()

    def Check(self, ping: Ping, context: grpc.ServicerContext) -> Welcome:
        welcome = super().Check(ping, context)
        welcome.standing = True
        welcome.open_runs.extend(self.open_runs())
        return welcome

    def _take(self, site: str, hello: Hello, context: grpc.ServicerContext) -> Seat:
        seat = super()._take(site, hello, context)
        self.on_arrival()
        return seat

    def _await_approval(self, seat: Seat) -> None:
        """The exchange goes on, so that every site that approves runs is asked at once. Then others can go first."""
        self._undecided = True
        seat.asked = None
        self._answered.notify_all()

    def _abandon(self, exchange: int, arrivals: Iterator[tuple[int, Reply]]) -> Iterator[Downlink]:
        yield from encode(Conclude("", abandoned=True), Downlink, exchange)
        next(arrivals, None)
