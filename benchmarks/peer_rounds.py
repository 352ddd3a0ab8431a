"""A federated FCM round as peers would do it: in NumPy, on Flower, or a bare gRPC echo.

Run by rounds.py, with an interpreter that has the peer. Prints the median seconds of a round.
"""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

SITES, FEATURES, CLUSTERS = 4, 16, 10


def site_rows(site: int, objects: int) -> np.ndarray:
    return np.random.default_rng(site).normal(size=(objects, FEATURES)).astype(np.float32)


def fcm_sums(rows: np.ndarray, squares: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    inverse = 1 / np.maximum(squares[:, None] - 2 * rows @ centres.T + (centres**2).sum(1), 1e-12)
    shares = (inverse / inverse.sum(1, keepdims=True)) ** 2
    return [shares.T @ rows, shares.sum(0)]


def merged(sums: list[list[np.ndarray]]) -> np.ndarray:
    return sum(first for first, _ in sums) / sum(mass for _, mass in sums)[:, None]


def numpy_rounds(objects: int, rounds: int) -> list[float]:
    tables, centres, ends = [site_rows(site, objects) for site in range(SITES)], site_rows(9, CLUSTERS), []
    squares = [(rows**2).sum(1) for rows in tables]
    for _ in range(rounds):
        centres = merged([fcm_sums(rows, own, centres) for rows, own in zip(tables, squares, strict=True)])
        ends.append(time.perf_counter())
    return ends


def flower_site(address: str, site: int, objects: int) -> None:
    import flwr

    rows = site_rows(site, objects)
    squares = (rows**2).sum(1)

    class Site(flwr.client.NumPyClient):
        def fit(self, parameters: list[np.ndarray], config: object) -> tuple[list[np.ndarray], int, dict[str, float]]:
            return fcm_sums(rows, squares, parameters[0]), objects, {}

    flwr.client.start_client(server_address=address, client=Site().to_client(), insecure=True)


def flower_rounds(address: str, rounds: int, ready: SimpleQueue[None]) -> list[float]:
    """On `start_server`, whose sites hold a stream; Flower's newer runtime polls, and is slower."""
    import flwr
    from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays

    ends = []

    class Merge(flwr.server.strategy.FedAvg):
        def initialize_parameters(self, client_manager: object) -> object:
            ready.put(None)
            return ndarrays_to_parameters([site_rows(9, CLUSTERS)])

        def aggregate_fit(self, number: int, results: list, failures: object) -> tuple[object, dict[str, float]]:
            ends.append(time.perf_counter())
            return ndarrays_to_parameters([merged([parameters_to_ndarrays(r.parameters) for _, r in results])]), {}

    strategy = Merge(fraction_evaluate=0, min_fit_clients=SITES, min_available_clients=SITES)
    flwr.server.start_server(server_address=address, config=flwr.server.ServerConfig(rounds), strategy=strategy)
    return ends


def echo_site(address: str, site: int, objects: int) -> None:
    import grpc

    outbox: SimpleQueue[bytes] = SimpleQueue()
    for message in grpc.insecure_channel(address).stream_stream("/echo/Join")(iter(outbox.get, None)):
        outbox.put(message)


def echo_rounds(address: str, rounds: int, ready: SimpleQueue[None]) -> list[float]:
    import grpc

    streams, inbox, ends = SimpleQueue(), SimpleQueue(), []

    def join(replies, context):
        streams.put(outbox := SimpleQueue())
        for message in iter(outbox.get, None):
            yield message
            inbox.put(next(replies))

    handler = grpc.method_handlers_generic_handler("echo", {"Join": grpc.stream_stream_rpc_method_handler(join)})
    server = grpc.server(ThreadPoolExecutor(SITES), [handler])
    server.add_insecure_port(address)
    server.start()
    ready.put(None)
    outboxes = [streams.get() for _ in range(SITES)]
    for _ in range(rounds):
        for outbox in outboxes:
            outbox.put(bytes(8 * CLUSTERS * FEATURES))
        for _ in outboxes:
            inbox.get()
        ends.append(time.perf_counter())
    for outbox in outboxes:
        outbox.put(None)
    server.stop(1).wait()
    return ends


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def networked(peer: str, objects: int, rounds: int) -> list[float]:
    address = f"127.0.0.1:{free_port()}"
    ready: SimpleQueue[None] = SimpleQueue()

    def start_sites() -> list[subprocess.Popen[bytes]]:
        ready.get()
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        commands = ([sys.executable, __file__, f"{peer}-site", address, str(k), str(objects)] for k in range(SITES))
        return [subprocess.Popen(command, env=environment) for command in commands]

    with ThreadPoolExecutor(1) as pool:
        sites = pool.submit(start_sites)
        try:
            return {"flower": flower_rounds, "echo": echo_rounds}[peer](address, rounds, ready)
        finally:
            ready.put(None)
            for site in sites.result():
                site.kill()
                site.wait()


if __name__ == "__main__":
    os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_LOG_LEVEL": "ERROR", "no_proxy": "127.0.0.1"}
    role, *arguments = sys.argv[1:]
    if role.endswith("-site"):
        {"flower-site": flower_site, "echo-site": echo_site}[role](arguments[0], *map(int, arguments[1:]))
    else:
        sizes = tuple(map(int, arguments))
        print(np.median(np.diff(numpy_rounds(*sizes) if role == "numpy" else networked(role, *sizes))))
