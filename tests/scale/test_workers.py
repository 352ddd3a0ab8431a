"""Passes on a real Dask scheduler and worker processes, all on loopback."""

import os
import signal
import socket
from functools import partial

import numpy as np
import pytest

from s2cfcm_common.errors import RunError
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_site.rounds import workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def held(client):
    """The keys of the tiles on the cluster, each with a worker that has it."""
    return {key: at[0] for key, at in client.who_has().items() if key.startswith("s2cfcm-tiles") and at}


def kill_a_worker(client):
    address = next(iter(held(client).values()))
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_sums_are_identical_and_tiles_are_sent_once(client, precision):
    rng = np.random.default_rng(0)
    tiles = Tiles.of(rng.normal(size=(200_003, 17)).astype(precision)).labelled(rng.integers(-1, 3, 200_003))
    weighings = [tiles, tiles.weighted(rng.random(tiles.objects))]
    cluster, keys = workers.Workers(client.scheduler.address, weighings), []
    for place, clusters in [(0, 3), (1, 40), (1, 5)]:
        model = passes.Softmax(rng.normal(size=(clusters, 17)), rng.normal(size=clusters), np.arange(clusters) % 3, 2.0)
        there, here = (passes.sums(weighings[place], model, own) for own in (partial(cluster.totals, place), None))
        assert all(np.array_equal(value, vars(there)[name]) for name, value in vars(here).items())
        keys.append(set(held(client)))
    cluster.close()
    assert keys[0] >= keys[1] >= keys[2]
    assert len(keys[2]) == len(tiles.spans()) == 3


def test_an_absent_scheduler_is_reported_without_its_address(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="cannot reach its Dask scheduler") as caught:
            workers.Workers(f"tcp://127.0.0.1:{unheard.getsockname()[1]}", [Tiles.zeros(1, 1, "float32")])
    assert "127.0.0.1" not in str(caught.value)
