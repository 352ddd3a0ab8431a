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

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels.compiler import thread_count
from s2cfcm_common.protocol.channels import TOKEN_KEY
from s2cfcm_coordinator.server import Server, SiteLostError
from s2cfcm_site.simulated import Briefing, SimulatedSite

_LAST_WORDS_SECONDS = 5


class _SiteProcess:
    def __init__(self, name: str, briefing: Briefing, server: Server, threads: int) -> None:
        self._name = name
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "s2cfcm_site.simulated", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C goes to the coordinator alone, which ends the sites
        )
        self._failure: Future[Exception] = Future()
        threading.Thread(target=self._attend, args=(briefing, server), daemon=True).start()

    def _attend(self, briefing: Briefing, server: Server) -> None:
        with self._process as process:
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), briefing.model_dump_json().encode() + b"\n")
            words, status = process.stdout.read().decode(), process.wait()
        if words:
            kind = InputError if status == InputError.exit_status else RunError
            self._failure.set_result(kind(f"Site {self._name!r}: {words}"))
        else:
            cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
            self._failure.set_result(
                RunError(f"The process of site {self._name!r} died ({cause}). No results were written.")
            )
        server.lose(self._name, "has exited")

    def explain(self, loss: SiteLostError) -> Exception:
        """The site's own account of why it was lost, if it gives one in time."""
        try:
            return self._failure.result(_LAST_WORDS_SECONDS)
        except TimeoutError:
            return loss

    def end(self) -> None:
        self._process.kill()
        self._process.wait()


@contextmanager
def site_processes(sites: Mapping[str, SimulatedSite]) -> Iterator[Server]:
    """Start the sites, yield the link to them, and leave no process behind."""
    tokens = {name: secrets.token_hex(32) for name in sites}
    names = {token: name for name, token in tokens.items()}

    def identify(context: grpc.ServicerContext) -> str | None:
        return names.get(str(dict(context.invocation_metadata()).get(TOKEN_KEY)))

    with ExitStack() as stack:
        server = Server(list(sites), identify)
        stack.callback(server.close, 0)
        processes, threads = {}, -(-thread_count() // len(sites))
        for name, site in sites.items():
            briefing = Briefing(site=site, address=server.address, token=tokens[name])
            processes[name] = _SiteProcess(name, briefing, server, threads)
            stack.callback(processes[name].end)
        try:
            yield server
        except SiteLostError as loss:
            raise processes[loss.site].explain(loss) from None
