"""The cost model for slow links, against runs through a relay that adds delay: python benchmarks/links.py"""

import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np
import polars as pl

from s2cfcm_common.protocol.channels import TOKEN_KEY, site_options
from s2cfcm_common.protocol.messages import Conclude
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.server import Server
from s2cfcm_site.connection import serve
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import Table, table_from_data
from timing import show

# First, because a benchmark has the name of the tests' folder.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from deployment.relay import Relay

SITES, OBJECTS, FEATURES, CLASSES = ("a", "b", "c", "d"), 20_000, 16, 10
LINKS = [(0.02, 100), (0.1, 100), (0.1, 10)]  # a round trip's seconds, and megabits a second each way


def site_table(layout: str, site: int) -> Table:
    own, shared = np.random.default_rng(site + 1), np.random.default_rng(0)
    truth = (own if layout == "rows" else shared).integers(CLASSES, size=OBJECTS)
    centres = (shared if layout == "rows" else own).normal(size=(CLASSES, FEATURES))
    rows = 0.6 * centres[truth] + own.normal(size=(OBJECTS, FEATURES))
    table = table_from_data(rows, np.where(np.arange(OBJECTS) % 50, -1, truth))
    return replace(table, ids=pl.Series(np.arange(OBJECTS)).cast(pl.String))


def run(layout: str, round_trip: float, megabits: float) -> tuple[float, State]:
    """The seconds from when all sites have connected until each has its results."""
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(SITES, lambda call: dict(call.invocation_metadata())[TOKEN_KEY])))
        relay = stack.enter_context(closing(Relay(server.port, round_trip / 2, bytes_a_second=megabits * 1e6 / 8)))
        threads = []
        for place, name in enumerate(SITES):
            site = Site.simulated(name, InMemory(site_table(layout, place)), Policy(layouts=[layout]), b"secret")
            channel = stack.enter_context(grpc.insecure_channel(relay.address, site_options(loopback=True)))
            threads.append(threading.Thread(target=serve, args=(site, channel, [(TOKEN_KEY, name)]), daemon=True))
            threads[-1].start()
        while server.connected() < len(SITES):
            time.sleep(0.01)
        began = time.perf_counter()
        _, state = drive(Plan(Method(layout=layout), SITES), server)
        seconds = time.perf_counter() - began
        server.announce(state.exchanges + 1, [Conclude("{}")] * len(SITES), state.replay_logs)
        for thread in threads:
            thread.join()
    return seconds, state


def main() -> None:
    rows = []
    for layout in ("rows", "columns"):
        run(layout, 0, np.inf)  # loads the kernels
        computing, state = run(layout, 0, np.inf)
        each = sum(kind.up + kind.down for kind in state.traffic.values()) / len(SITES)
        for round_trip, megabits in LINKS:
            expected = computing + state.exchanges * round_trip + 8 * each / (megabits * 1e6)
            measured = run(layout, round_trip, megabits)[0]
            link = f"{1000 * round_trip:g} ms, {megabits} Mbit/s"
            rows.append([layout, state.exchanges, each / 1e6, computing, link, expected, measured, measured / expected])
    header = ["layout", "exchanges", "MB a site", "computing, s", "link", "model, s", "measured, s", "ratio"]
    show(f"{len(SITES)} sites × {OBJECTS:,} × {FEATURES}, {CLASSES} classes", header, rows)


if __name__ == "__main__":
    main()
