"""One process a site, each dialling a coordinator on loopback with a token of its own."""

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
from s2cfcm_site.simulated import CAN_FORK, SimulatedSite, Simulation, SiteExit

# Each takes three of the 1,024 files that a process may usually have open. One that is not forked shares no memory.
MAX_PROCESSES = 300 if CAN_FORK else 32
_SECONDS_TO_REPORT = 5
_SECONDS_TO_EXIT = 2


class _SiteProcesses:
    """The sites' parent process, and its reports of their exits."""

    def __init__(self, simulation: Simulation, server: Server) -> None:
        self._parent = parent_of_sites()
        self._failures = {name: Future[S2CFCMError]() for name in simulation.sites}
        self._server = server
        self._listener = threading.Thread(target=self._listen, args=[simulation], daemon=True)
        self._listener.start()

    def explain(self, loss: SitesLostError) -> S2CFCMError:
        """Return the lost site's own error, if it reports one in time."""
        if isinstance(loss.cause, ChangedError):
            return loss.cause
        try:
            return self._failures[loss.sites[0]].result(_SECONDS_TO_REPORT)
        except TimeoutError:
            return loss.cause

    def end(self) -> None:
        assert self._parent.stdin
        self._parent.stdin.close()
        self._listener.join(_SECONDS_TO_EXIT)
        if self._parent.poll() is None:  # it is still compiling, or starting sites, which exit when it does
            self._parent.kill()
            self._parent.wait()
            self._listener.join(_SECONDS_TO_EXIT)

    def _listen(self, simulation: Simulation) -> None:
        assert self._parent.stdin
        assert self._parent.stdout
        with suppress(OSError, ValueError):  # it has died, or the run has already ended
            self._parent.stdin.write(simulation.model_dump_json().encode() + b"\n")
        with self._parent.stdout as lines:
            for line in lines:
                self._lose(SiteExit.model_validate_json(line))
        status = self._parent.wait()
        for site, failure in self._failures.items():
            if not failure.done():
                self._lose(SiteExit(site=site, status=status, message=""))

    def _lose(self, report: SiteExit) -> None:
        status = report.status
        cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        message = report.message or f"its process died ({cause}). Pass --resume to go on."
        kind = InputError if report.message and status == InputError.exit_status else RunError
        failure = kind(f"Site {report.site!r}: {message}")
        self._failures[report.site].set_result(failure)
        self._server.lose(report.site, failure)


@contextmanager
def site_processes(sites: Mapping[str, SimulatedSite], precision: str = "float64") -> Iterator[Server]:
    """Start the sites, yield the link to them, and leave no process behind."""
    if len(sites) > MAX_PROCESSES:
        raise InputError(
            f"A simulation starts at most {MAX_PROCESSES} site processes, not {len(sites):,}. Pass --in-process."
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
        address = f"127.0.0.1:{server.port}"
        simulation = Simulation(sites=dict(sites), tokens=tokens, address=address, precision=precision)
        running = _SiteProcesses(simulation, server)
        stack.callback(running.end)
        try:
            yield server
        except SitesLostError as loss:
            raise running.explain(loss) from None
