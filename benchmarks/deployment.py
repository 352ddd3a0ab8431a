"""What security and recovery cost: python benchmarks/deployment.py [--objects 250000] [--runs 100]"""

import argparse
import multiprocessing
import os
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import numpy as np
import polars as pl

from s2cfcm.deployment.coordinator import coordinate
from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.provisioning import provision
from s2cfcm_common.identity import Credentials
from s2cfcm_common.protocol.channels import TOKEN_KEY, site_options
from s2cfcm_common.protocol.messages import Conclude
from s2cfcm_common.settings.deployment import CoordinatorSettings, SiteSettings
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load, validate
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.server import Server
from s2cfcm_site.certificate_signing import CertificateSigner
from s2cfcm_site.connection import serve
from s2cfcm_site.ledger import FILE, Ledger
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data
from timing import show

# First, because this file has the name of the tests' folder.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from deployment.federations import Deployment, free_port
from deployment.launcher import Launcher

SITES, FEATURES, CLUSTERS = ("a", "b", "c", "d"), 16, 10
ROUNDS = {"rows": 50, "columns": 4}  # in each stage
TURNS = 2


@dataclass
class Audited(InMemory):
    log: Path | None = None

    def audit(self, run: str) -> Path | None:  # type: ignore[override]
        return self.log


def attend(orders: Connection, folder: Path, name: str, layout: str, objects: int) -> None:
    """A site's process. Each order is a plain server's port, or 0 for the deployed one."""
    settings, own = load(folder / "kits/sites" / name / "site.yaml", SiteSettings), np.random.default_rng(ord(name))
    truth = (own if layout == "rows" else np.random.default_rng(0)).integers(CLUSTERS, size=objects)
    centres = (own if layout == "columns" else np.random.default_rng(0)).normal(size=(CLUSTERS, FEATURES))
    labels = np.where(np.arange(objects) % 100, -1, truth)
    table = table_from_data(0.5 * centres[truth] + own.normal(size=(objects, FEATURES)), labels)
    table = replace(table, ids=pl.Series(np.arange(objects)).cast(pl.String))
    while True:
        port = orders.recv()
        storage = Audited(table, log=None if port else folder / f"{name}.jsonl")
        ledger = Ledger(name.encode(), None if port else folder / name / FILE)  # one secret, so that runs are alike
        site = Site(storage, settings.policy, b"0" * 32, CertificateSigner(settings), ledger)
        with grpc.insecure_channel(f"127.0.0.1:{port}", site_options(True)) if port else dial(settings) as channel:
            serve(site, channel, [(TOKEN_KEY, name)])


def seconds_an_exchange(settings: CoordinatorSettings, sites: list[Connection], checkpoints: Path | None) -> float:
    """The mean from the first round to the last. With no `checkpoints` there is no TLS, audit or ledger either."""
    plan, start = Plan(settings, SITES), State.begin(SITES)
    marks: dict[int, tuple[int, float]] = {}  # by round: the exchanges so far, and the time
    if checkpoints:
        credentials = server_credentials(Credentials.of(settings))
        server = Server(SITES, Admission(settings).identify, settings.listen, credentials)
    else:
        server = Server(SITES, lambda context: str(dict(context.invocation_metadata())[TOKEN_KEY]))
    saved = Checkpoints(checkpoints, plan) if checkpoints else None
    if saved:
        saved.begin(start)

    def watch(state: State) -> None:
        marks.setdefault(len(state.history), (state.exchanges, time.perf_counter()))

    with closing(server):
        for site in sites:
            site.send(0 if checkpoints else server.port)
        _, state = drive(plan, server, watch, start, saved)
        server.announce(state.exchanges + 1, [Conclude("{}")] * len(SITES), state.replay_logs)
    exchanges, seconds = np.subtract(marks[max(marks)], marks[1])
    return float(seconds / exchanges)


def overhead(layout: str, objects: int) -> list[object]:
    with ExitStack() as stack:
        folder, orders = Path(stack.enter_context(TemporaryDirectory())), []
        keys = {"layout": layout, "clusters": CLUSTERS, "tolerance": 1e-300, "max_rounds": ROUNDS[layout]}
        experiment = validate(keys | {"sites": [{"name": name, "data": "-"} for name in SITES]}, Experiment, "")
        provision(experiment, f"127.0.0.1:{free_port()}", folder / "kits", 1)
        settings = load(folder / "kits/coordinator/coordinator.yaml", CoordinatorSettings)
        for name in SITES:
            near, far = multiprocessing.Pipe()
            site = multiprocessing.get_context("spawn").Process(
                target=attend, args=(far, folder, name, layout, objects)
            )
            site.start()
            stack.callback(site.kill)
            orders.append(near)
        turns = [
            [seconds_an_exchange(settings, orders, to) for to in (None, folder / "checkpoint")] for _ in range(TURNS)
        ]
    plain, guarded = np.min(turns, axis=0).tolist()
    return [layout, 1000 * plain, 1000 * guarded, guarded / plain]


def memory(runs: int) -> list[list[object]]:
    """Resident megabytes after some runs, of sites that stay up and of this process as their coordinator."""

    def resident(pid: int) -> float:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6

    rows: list[list[object]] = []
    with TemporaryDirectory() as folder, closing(Launcher()) as launcher:
        deployment = Deployment(launcher, Path(folder))
        site = deployment.sites(once=False)["north"]
        for run in range(1, runs + 1):
            coordinate(deployment.settings(), deployment.out, overwrite=True)
            if run in (1, runs // 10, runs // 2, runs):
                rows.append([run, f"{resident(site.pid):.1f}", f"{resident(os.getpid()):.1f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=250_000)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    os.environ |= {"GRPC_VERBOSITY": "NONE", "OMP_NUM_THREADS": "1"}
    show("Resident memory, MB", ["after run", "a site", "the coordinator"], memory(options.runs))
    show(
        f"An exchange of {len(SITES)} sites × {options.objects:,} × {FEATURES}, {CLUSTERS} clusters",
        ["layout", "plain gRPC, ms", "with TLS, audit, ledger and checkpoints, ms", "ratio"],
        [overhead(layout, options.objects) for layout in ROUNDS],
    )


if __name__ == "__main__":
    main()
