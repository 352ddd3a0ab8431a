"""A federated FCM round under Flower's SecAgg+. Run by rounds.py with an interpreter that has flwr.

Prints the median seconds of a round. Flower is given every advantage: the fewest shares that it allows, and pipes to
site processes that stay alive, where its own runtime polls over gRPC and starts a process for each message.
"""

import multiprocessing
import os
import sys
import time
from multiprocessing.connection import Connection
from types import SimpleNamespace

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_LOG_LEVEL": "ERROR", "OMP_NUM_THREADS": "1"}

import numpy as np
from flwr.app import Context, Message, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.supercore.task_identity import TaskIdentity

from peer_rounds import CLUSTERS, fcm_sums, merged, site_rows

RUN = 1
SERVER = 1  # the node's id; the sites' follow


def context_of(node: int) -> Context:
    TaskIdentity.run_id = RUN
    TaskIdentity.node_id = node
    TaskIdentity.task_id = node
    return Context(RUN, node, {}, RecordDict(), {})


def serve(pipe: Connection, site: int, objects: int) -> None:
    rows = site_rows(site, objects)
    squares = (rows**2).sum(1)

    class Site(NumPyClient):
        def fit(self, parameters: list[np.ndarray], config: object) -> tuple[list[np.ndarray], int, dict[str, float]]:
            # Means, since SecAgg+ clips what it adds up.
            return [part / objects for part in fcm_sums(rows, squares, parameters[0])], 1, {}

    app = ClientApp(lambda context: Site().to_client(), mods=[secaggplus_mod])
    context = context_of(SERVER + 1 + site)
    for message in iter(pipe.recv, None):
        pipe.send(app(message, context))


class Pipes:
    """As much of Flower's `Grid` as its workflows call."""

    def __init__(self, sites: int, objects: int) -> None:
        self.run = SimpleNamespace(run_id=RUN)
        self._pipes = {}
        for site in range(sites):
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.Process(target=serve, args=(theirs, site, objects), daemon=True).start()
            self._pipes[SERVER + 1 + site] = ours

    def get_node_ids(self) -> list[int]:
        return list(self._pipes)

    def send_and_receive(self, messages: list[Message], timeout: float | None = None) -> list[Message]:
        pipes = [self._pipes[message.metadata.dst_node_id] for message in messages]
        for pipe, message in zip(pipes, messages, strict=True):
            pipe.send(message)
        return [pipe.recv() for pipe in pipes]


def secure_rounds(sites: int, objects: int, rounds: int) -> list[float]:
    """When each round ended."""
    ends, moves = [], []
    start = site_rows(9, CLUSTERS)

    class Merge(FedAvg):
        def aggregate_fit(self, number: int, results: list, failures: object) -> tuple[object, dict[str, float]]:
            moves.append(merged([parameters_to_ndarrays(results[0][1].parameters)]))  # each result holds the mean
            ends.append(time.perf_counter())
            return ndarrays_to_parameters([moves[-1].astype(np.float32)]), {}

    strategy = Merge(
        fraction_evaluate=0, min_available_clients=sites, initial_parameters=ndarrays_to_parameters([start])
    )
    workflow = DefaultWorkflow(SecAggPlusWorkflow(num_shares=3, reconstruction_threshold=2, max_weight=1))
    grid = Pipes(sites, objects)
    workflow(grid, LegacyContext(context_of(SERVER), ServerConfig(rounds), strategy))

    tables = [site_rows(site, objects) for site in range(sites)]
    in_the_clear = merged([fcm_sums(rows, (rows**2).sum(1), start) for rows in tables])
    np.testing.assert_allclose(moves[0], in_the_clear, atol=0.01)
    return ends


if __name__ == "__main__":
    print(np.median(np.diff(secure_rounds(*map(int, sys.argv[1:])))))
