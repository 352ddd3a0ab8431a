"""The sites of a simulation, and the parent process that starts them.

The parent loads the libraries and kernels before gRPC has started anything, so that forked sites can share them. It
reads the simulation from standard input, so that no other user can see the tokens, and ends the sites when that pipe
closes. It reports each site's exit on standard output: errors may quote cells, so they do not go through gRPC.
"""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import BinaryIO

import grpc

from s2cfcm_common.errors import S2CFCMError
from s2cfcm_common.kernels.compiler import thread_count
from s2cfcm_common.protocol.channels import TOKEN_KEY, site_options
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.warming import warm_usual
from s2cfcm_site.connection import serve
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

# The first method is the system's default, which is "spawn" wherever forking is impossible or unsafe.
CAN_FORK = multiprocessing.get_all_start_methods()[0] != "spawn"
_reporting = threading.Lock()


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
        storage = OnDisk(self.data, self.table_schema, lambda _: self.out, applied=self.applied)
        site = Site.simulated(name, storage, self.policy, self.secret.encode(), self.seed)
        site.recording = self.recording
        return site


class Simulation(Settings):
    sites: dict[str, SimulatedSite]
    tokens: dict[str, str]
    address: str
    precision: str


class SiteExit(Settings):
    site: str
    status: int  # the process's exit status, or minus a signal's number
    message: str


def _run_site(name: str, simulation: Simulation, errors: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the coordinator, which then ends the sites
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    credentials = [(TOKEN_KEY, simulation.tokens[name])]
    with grpc.insecure_channel(simulation.address, site_options(loopback=True)) as channel:
        try:
            serve(simulation.sites[name].build(name), channel, credentials, limit=sys.maxsize)
        except (S2CFCMError, OSError, MemoryError) as error:
            errors.send(str(error) or "out of memory")
            sys.exit(getattr(error, "exit_status", 1))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _report_exit(process: BaseProcess, errors: Connection) -> None:
    message = ""
    with suppress(EOFError):
        message = errors.recv()
    process.join()
    report = SiteExit(site=process.name, status=process.exitcode or 0, message=message)
    with _reporting, suppress(OSError):  # the coordinator was killed
        sys.stdout.buffer.write(report.model_dump_json().encode() + b"\n")
        sys.stdout.buffer.flush()


def _take_standard_input() -> BinaryIO:
    """Return standard input, and keep sites from inheriting it. On Windows they would hang while it is being read."""
    pipe = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def main() -> None:
    coordinator = _take_standard_input()
    warm_usual("float64")  # while the coordinator is still loading its own libraries
    line = coordinator.readline()
    if not line:
        return
    simulation = Simulation.model_validate_json(line)
    os.environ["OMP_NUM_THREADS"] = str(math.ceil(thread_count() / len(simulation.sites)))
    warm_usual(simulation.precision)
    gc.freeze()  # or each forked site's collector would write to, and so copy, all that they share

    context = multiprocessing.get_context("fork") if CAN_FORK else multiprocessing.get_context("spawn")
    processes = []
    reporters = []
    for name in simulation.sites:
        receiver, sender = context.Pipe(duplex=False)
        with sender:
            process = context.Process(target=_run_site, args=(name, simulation, sender), name=name, daemon=True)
            process.start()
        processes.append(process)
        reporters.append(threading.Thread(target=_report_exit, args=(process, receiver)))
    for reporter in reporters:  # only now, since a process with threads cannot safely fork
        reporter.start()

    coordinator.read()
    for process in processes:
        process.kill()
    for reporter in reporters:
        reporter.join()
    os._exit(0)  # there is nothing to tidy, and the coordinator is waiting
