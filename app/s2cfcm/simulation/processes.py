"""One process a site, each dialling a coordinator on loopback with a token of its own."""

import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

import grpc

from s2cfcm_common.errors import ChangedError, InputError, RunError, S2CFCMError
from s2cfcm_common.kernels.compiler import thread_count
from s2cfcm_common.protocol.channels import TOKEN_KEY
from s2cfcm_coordinator.link import SitesLostError
from s2cfcm_coordinator.server import NotAdmittedError, Server
from s2cfcm_site.simulated import Orders, SimulatedSite

_LAST_WORDS_SECONDS = 5


class _SiteProcess:
    def __init__(self, name: str, orders: Orders, server: Server, threads: int) -> None:
        self._name = name
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "s2cfcm_site.simulated", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C goes to the coordinator alone, which ends the sites
        )
        self._failure: Future[S2CFCMError] = Future()
        threading.Thread(target=self._attend, args=(orders, server), daemon=True).start()

    def _attend(self, orders: Orders, server: Server) -> None:
        with self._process as process:
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), orders.model_dump_json().encode() + b"\n")
            words, status = process.stdout.read().decode(), process.wait()
        cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        failure = (InputError if words and status == InputError.exit_status else RunError)(
            f"Site {self._name!r}: {words or f'its process died ({cause}). Pass --resume to go on.'}"
        )
        self._failure.set_result(failure)
        server.lose(self._name, failure)

    def explain(self, loss: SitesLostError) -> S2CFCMError:
        """The site's own account of why it was lost, if it gives one in time."""
        if isinstance(loss.cause, ChangedError):
            return loss.cause
        try:
            return self._failure.result(_LAST_WORDS_SECONDS)
        except TimeoutError:
            return loss.cause

    def end(self) -> None:
        self._process.kill()
        self._process.wait()


@contextmanager
def site_processes(sites: Mapping[str, SimulatedSite]) -> Iterator[Server]:
    """Start the sites, yield the link to them, and leave no process behind."""
    tokens = {name: secrets.token_hex(32) for name in sites}
    names = {token: name for name, token in tokens.items()}

    def identify(context: grpc.ServicerContext) -> str:
        if name := names.get(str(dict(context.invocation_metadata()).get(TOKEN_KEY))):
            return name
        raise NotAdmittedError("this simulation admits only the sites that it started")

    with ExitStack() as stack:
        server = Server(list(sites), identify, limit=sys.maxsize)
        stack.callback(server.close)
        processes, threads = {}, -(-thread_count() // len(sites))
        for name, site in sites.items():
            orders = Orders(site=site, address=f"127.0.0.1:{server.port}", token=tokens[name])
            processes[name] = _SiteProcess(name, orders, server, threads)
            stack.callback(processes[name].end)
        try:
            yield server
        except SitesLostError as loss:
            raise processes[loss.sites[0]].explain(loss) from None
