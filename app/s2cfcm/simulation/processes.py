"""One process a site, each dialling a coordinator on loopback with a token of its own."""

import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

import grpc

from s2cfcm.simulation.starter import parent_of_sites
from s2cfcm_common.errors import ChangedError, InputError, RunError, S2CFCMError
from s2cfcm_common.protocol.channels import TOKEN_KEY
from s2cfcm_coordinator.link import SitesLostError
from s2cfcm_coordinator.server import NotAdmittedError, Server
from s2cfcm_site.simulated import Ending, Orders, SimulatedSite

MOST_PROCESSES = 300  # each takes three of the 1,024 files that a process may usually have open
_LAST_WORDS_SECONDS, _ENDING_SECONDS = 5, 2


class _Sites:
    """The process that forks the sites, and what it says of how each ended."""

    def __init__(self, orders: Orders, server: Server) -> None:
        self._process = parent_of_sites()
        self._failures = {name: Future[S2CFCMError]() for name in orders.sites}
        self._server = server
        self._listener = threading.Thread(target=self._listen, args=[orders], daemon=True)
        self._listener.start()

    def explain(self, loss: SitesLostError) -> S2CFCMError:
        """The site's own account of why it was lost, if it gives one in time."""
        if isinstance(loss.cause, ChangedError):
            return loss.cause
        try:
            return self._failures[loss.sites[0]].result(_LAST_WORDS_SECONDS)
        except TimeoutError:
            return loss.cause

    def end(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._listener.join(_ENDING_SECONDS)
        if self._process.poll() is None:  # it is still compiling
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _listen(self, orders: Orders) -> None:
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError, ValueError):  # it has died, or the run has already ended
            self._process.stdin.write(orders.model_dump_json().encode() + b"\n")
        with self._process.stdout as lines:
            for line in lines:
                self._lose(Ending.model_validate_json(line))
        status = self._process.wait()
        for site, failure in self._failures.items():
            if not failure.done():
                self._lose(Ending(site=site, status=status, words=""))

    def _lose(self, ending: Ending) -> None:
        status = ending.status
        cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        kind = InputError if ending.words and status == InputError.exit_status else RunError
        failure = kind(
            f"Site {ending.site!r}: {ending.words or f'its process died ({cause}). Pass --resume to go on.'}"
        )
        self._failures[ending.site].set_result(failure)
        self._server.lose(ending.site, failure)


@contextmanager
def site_processes(sites: Mapping[str, SimulatedSite], precision: str = "float64") -> Iterator[Server]:
    """Start the sites, yield the link to them, and leave no process behind."""
    if len(sites) > MOST_PROCESSES:
        raise InputError(
            f"A simulation starts at most {MOST_PROCESSES} site processes, not {len(sites):,}. Pass --in-process."
        )
    tokens = {name: secrets.token_hex(32) for name in sites}
    names = {token: name for name, token in tokens.items()}

    def identify(context: grpc.ServicerContext) -> str:
        if name := names.get(str(dict(context.invocation_metadata()).get(TOKEN_KEY))):
            return name
        raise NotAdmittedError("this simulation admits only the sites that it started")

    with ExitStack() as stack:
        server = Server(list(sites), identify, limit=sys.maxsize)
        stack.callback(server.close)
        running = _Sites(
            Orders(sites=dict(sites), tokens=tokens, address=f"127.0.0.1:{server.port}", precision=precision), server
        )
        stack.callback(running.end)
        try:
            yield server
        except SitesLostError as loss:
            raise running.explain(loss) from None
