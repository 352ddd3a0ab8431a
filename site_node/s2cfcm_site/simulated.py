"""The sites of a simulation, and the process that starts them: `python -m s2cfcm_site.simulated`.

It loads the libraries and kernels once and then forks each site, before gRPC has started anything. It reads its orders
from standard input, so that no other user can see the tokens, and ends the sites when that pipe closes. It tells how
each site ended on standard output: errors may quote cells, so they do not go up the stream.
"""

import gc
import multiprocessing
import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import grpc

from s2cfcm_common.errors import S2CFCMError
from s2cfcm_common.kernels.compiler import thread_count
from s2cfcm_common.kernels.warming import prepare_compiler, warm
from s2cfcm_common.protocol.channels import TOKEN_KEY, site_options
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.connection import serve
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk


class SimulatedSite(Settings):
    data: Path
    table_schema: Schema
    policy: Policy
    secret: str
    seed: int
    out: Path
    applied: Path | None = None
    recording: bool = False

    def build(self, name: str) -> Site:
        premises = OnDisk(self.data, self.table_schema, lambda _: self.out, applied=self.applied)
        site = Site.simulated(name, premises, self.policy, self.secret.encode(), self.seed)
        site.recording = self.recording
        return site


class Orders(Settings):
    sites: dict[str, SimulatedSite]
    tokens: dict[str, str]
    address: str
    precision: str


class Ending(Settings):
    site: str
    status: int  # the process's exit status, or minus a signal's number
    words: str


def _attend(name: str, orders: Orders, last_words: Connection) -> None:
    """A site's process."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with grpc.insecure_channel(orders.address, site_options(loopback=True)) as channel:
        try:
            serve(orders.sites[name].build(name), channel, [(TOKEN_KEY, orders.tokens[name])], limit=sys.maxsize)
        except (S2CFCMError, OSError, MemoryError) as error:
            last_words.send_bytes((str(error) or "out of memory").encode())
            sys.exit(getattr(error, "exit_status", 1))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _tell(process: BaseProcess, last_words: Connection) -> None:
    words = b""
    with suppress(EOFError):
        words = last_words.recv_bytes()
    process.join()
    ending = Ending(site=process.name, status=process.exitcode or 0, words=words.decode())
    sys.stdout.buffer.write(ending.model_dump_json().encode() + b"\n")
    sys.stdout.flush()


def main() -> None:
    prepare_compiler()  # the orders may be a while in coming
    if not (line := sys.stdin.buffer.readline()):
        return
    orders, running = Orders.model_validate_json(line), dict[Connection, BaseProcess]()
    os.environ["OMP_NUM_THREADS"] = str(-(-thread_count() // len(orders.sites)))
    warm(orders.precision)
    gc.freeze()  # or each site's collector would write to, and so copy, all that they share
    try:
        for name in orders.sites:
            ear, mouth = multiprocessing.Pipe(duplex=False)
            with mouth:
                site = multiprocessing.get_context("fork").Process(
                    target=_attend, args=(name, orders, mouth), name=name
                )
                site.start()
            running[ear] = site
        while 0 not in (ready := wait([0, *running])):
            for ear in running.keys() & ready:
                _tell(running.pop(ear), ear)
    except BrokenPipeError:  # the coordinator was killed
        pass
    finally:
        for process in running.values():
            process.kill()
        for process in running.values():
            process.join()
    os._exit(0)  # there is nothing to tidy, and the coordinator is waiting


if __name__ == "__main__":
    main()
