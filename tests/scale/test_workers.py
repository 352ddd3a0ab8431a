"""Passes on a real Dask scheduler and worker processes, all on loopback."""

import os
import signal
import socket
import time
from dataclasses import replace

import numpy as np
import pytest

from federations import blobs
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.errors import RunError
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors
from s2cfcm_common.protocol.messages import Conclude
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.answers import workers
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data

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
    missing = rng.random(tiles.values.shape) < 0.001
    tiles.values[missing] = 0
    tiles = replace(tiles.weighted(rng.random(tiles.objects)), missing=missing)
    cluster, keys = workers.Workers(client.scheduler.address, tiles), []
    for clusters in (3, 40, 5):
        mixture = priors.spherical(rng.normal(size=(clusters, 17)), np.ones(17), 1.0)
        there, here = (em.e_step(tiles, mixture, 2.0, elsewhere=own) for own in (cluster, None))
        assert there.cost == here.cost
        assert all(np.array_equal(value, vars(there.moments)[name]) for name, value in vars(here.moments).items())
        keys.append(set(held(client)))
    assert len({at for key, at in held(client).items() if key in keys[2]}) == 2
    cluster.close()
    assert keys[0] >= keys[1] >= keys[2]
    assert len(keys[2]) == len(tiles.spans()) == 2


def test_an_absent_scheduler_is_reported_without_its_address(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="cannot reach its Dask scheduler") as caught:
            workers.Workers(f"tcp://127.0.0.1:{unheard.getsockname()[1]}", Tiles.zeros(1, 1, "float32"))
    assert "127.0.0.1" not in str(caught.value)


def test_a_run_is_unchanged_by_dask_and_by_a_worker_that_dies(client):
    federation, method = blobs(sizes=(150_000,), features=16, apart=1.5, labelled=0.01), Method(layout="rows")
    kills = []

    class Killing(DirectLink):
        def exchange(self, number, requests, replay_logs):
            if not kills and held(client):
                kills.append(number)
                kill_a_worker(client)
            return super().exchange(number, requests, replay_logs)

    def run(link, scheduler):
        storage = InMemory(table_from_data(federation.tables[0], federation.labels[0]))
        site = Site(
            storage, Policy(), b"secret", SimulatedSigner("site", b"secret"), Ledger(b"own"), scheduler, b"salt"
        )
        drive(Plan(method, ("site",)), link({"site": site}), None)
        site.answer(999, Conclude("{}"))
        return storage.result, site

    (here, _), (there, site) = run(DirectLink, None), run(Killing, client.scheduler.address)
    assert not site.busy
    assert len(kills) == 1
    assert np.array_equal(here.model.centres, there.model.centres)
    assert np.array_equal(here.memberships, there.memberships)
    for _ in range(100):  # the end of the run takes the table off the cluster
        if not held(client):
            break
        time.sleep(0.05)
    assert not held(client)
