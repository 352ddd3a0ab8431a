"""A federated FCM round under Flower's SecAgg+, with the fewest shares that it allows.

Run by rounds.py, with an interpreter that has flwr: peer_secure_rounds.py pipes|runtime SITES OBJECTS ROUNDS
Prints the median seconds of a round. `runtime` is Flower's own SuperLink and SuperNodes, on loopback. `pipes` replaces
them by pipes to site processes, and so leaves only the protocol's computing.
"""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "FLWR_LOG_LEVEL": "ERROR"}
os.environ |= {"OMP_NUM_THREADS": "1", "no_proxy": "127.0.0.1"}

import numpy as np
from flwr.app import Context, Message, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import Grid, ServerApp
from flwr.supercore.task_identity import TaskIdentity

from peer_rounds import CLUSTERS, fcm_sums, free_port, merged, site_rows

RUN = 1
SERVER = 1  # its node's id; the sites' follow
PROJECT = """
[project]
name = "secure-rounds"
version = "1.0.0"
[tool.flwr.app]
publisher = "s2cfcm"
components = {{ serverapp = "peer_secure_rounds:server_app", clientapp = "peer_secure_rounds:client_app" }}
config = {{ sites = {sites}, objects = {objects}, rounds = {rounds} }}
"""


@cache
def table(site: int, objects: int) -> tuple[np.ndarray, np.ndarray]:
    rows = site_rows(site, objects)
    return rows, (rows**2).sum(1)


class Site(NumPyClient):
    def __init__(self, context: Context) -> None:
        self._rows, self._squares = table(context.node_config["site"], context.run_config["objects"])

    def fit(self, parameters: list[np.ndarray], config: object) -> tuple[list[np.ndarray], int, dict[str, float]]:
        sums = fcm_sums(self._rows, self._squares, parameters[0])
        return [part / len(self._rows) for part in sums], 1, {}  # means, since SecAgg+ clips what it adds up


class Merge(FedAvg):
    def __init__(self, sites: int, start: np.ndarray) -> None:
        first = ndarrays_to_parameters([start])
        super().__init__(
            fraction_evaluate=0, min_fit_clients=sites, min_available_clients=sites, initial_parameters=first
        )
        self.ends: list[float] = []
        self.centres: list[np.ndarray] = []

    def aggregate_fit(self, number: int, results: list, failures: object) -> tuple[object, dict[str, float]]:
        self.centres.append(merged([parameters_to_ndarrays(results[0][1].parameters)]))  # each result holds the mean
        self.ends.append(time.perf_counter())
        return ndarrays_to_parameters([self.centres[-1].astype(np.float32)]), {}


client_app = ClientApp(lambda context: Site(context).to_client(), mods=[secaggplus_mod])
server_app = ServerApp()


@server_app.main()
def coordinate(grid: Grid, context: Context) -> None:
    sites, objects, rounds = (context.run_config[key] for key in ("sites", "objects", "rounds"))
    start = site_rows(9, CLUSTERS)
    strategy = Merge(sites, start)
    workflow = DefaultWorkflow(SecAggPlusWorkflow(num_shares=3, reconstruction_threshold=2, max_weight=1))
    workflow(grid, LegacyContext(context, ServerConfig(rounds), strategy))
    in_the_clear = merged([fcm_sums(*table(site, objects), start) for site in range(sites)])
    np.testing.assert_allclose(strategy.centres[0], in_the_clear, atol=0.01)
    print(f"{np.median(np.diff(strategy.ends)):.6f}", flush=True)


def context_of(node: int, config: dict[str, int]) -> Context:
    TaskIdentity.run_id = RUN
    TaskIdentity.node_id = node
    TaskIdentity.task_id = node
    return Context(RUN, node, {"site": node - SERVER - 1}, RecordDict(), config)


def answer(pipe: Connection, node: int, config: dict[str, int]) -> None:
    context = context_of(node, config)
    for message in iter(pipe.recv, None):
        pipe.send(client_app(message, context))


class Pipes:
    """As much of Flower's `Grid` as its workflows call."""

    def __init__(self, config: dict[str, int]) -> None:
        self.run = SimpleNamespace(run_id=RUN)
        self._pipes = {}
        for node in range(SERVER + 1, SERVER + 1 + config["sites"]):
            self._pipes[node], theirs = multiprocessing.Pipe()
            multiprocessing.Process(target=answer, args=(theirs, node, config), daemon=True).start()

    def get_node_ids(self) -> list[int]:
        return list(self._pipes)

    def send_and_receive(self, messages: list[Message], timeout: float | None = None) -> list[Message]:
        pipes = [self._pipes[message.metadata.dst_node_id] for message in messages]
        for pipe, message in zip(pipes, messages, strict=True):
            pipe.send(message)
        return [pipe.recv() for pipe in pipes]


def over_pipes(config: dict[str, int]) -> None:
    coordinate(Pipes(config), context_of(SERVER, config))


def on_runtime(config: dict[str, int]) -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ |= {"FLWR_HOME": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        port = free_port()
        (home / "config.toml").write_text(f'[superlink.own]\naddress = "127.0.0.1:{port}"\ninsecure = true\n', "utf-8")
        (app := home / "app").mkdir()
        (app / "pyproject.toml").write_text(PROJECT.format(**config), "utf-8")
        for name in ("peer_rounds.py", "peer_secure_rounds.py"):
            shutil.copy(Path(__file__).with_name(name), app)

        def start(command: str) -> None:
            process = subprocess.Popen(command.split(), stdout=sys.stderr)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        start(f"flower-superlink --insecure --port {port} --disable-runtime-dependency-installation")
        while subprocess.run(["flwr", "list", "own"], capture_output=True).returncode:
            time.sleep(1)
        for site in range(config["sites"]):
            ports = f"--superlink 127.0.0.1:{port} --port {free_port()}"
            start(f"flower-supernode --insecure {ports} --node-config site={site}")
        printed = subprocess.check_output(["flwr", "run", app, "own", "--stream"], text=True)
        print(re.findall(r"^\d+\.\d{6}$", printed, re.MULTILINE)[0])


if __name__ == "__main__":
    way, *sizes = sys.argv[1:]
    {"pipes": over_pipes, "runtime": on_runtime}[way](
        dict(zip(("sites", "objects", "rounds"), map(int, sizes), strict=True))
    )
