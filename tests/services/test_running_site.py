"""The `node` commands on a deployed site."""

import json
import shutil
import signal

import grpc
import polars as pl
import pytest

from deployment.federations import Deployment, free_port
from deployment.launcher import Launcher
from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import Credentials
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_proto.v1.node_pb2_grpc import NodeStub
from s2cfcm_site.services.client import connected
from s2cfcm_site.services.serving import serving


@pytest.fixture(scope="module")
def launcher():
    launcher = Launcher()
    yield launcher
    launcher.close()


@pytest.fixture
def deployment(launcher, tmp_path):
    deployment = Deployment(launcher, tmp_path)
    with deployment.file("north").open("a") as file:
        file.write(f"services: {free_port()}\n")
    yield deployment
    deployment.close()


def test_a_run_goes_on_beside_a_call_and_then_teaches_a_classifier(deployment, command, tmp_path):
    north, file = deployment.site("north", once=False), deployment.file("north")
    north.says("offering the node services")
    with connected(deployment.settings("north").services) as node:
        next(call := node.stub.Search(wire.SearchRequest(generations=10**9, patience=10**9)))
        deployment.sites(["east", "south"])
        deployment.finishes(deployment.coordinator())
        assert call.is_active()
    north.says("CANCELLED")
    command("node", "train", file, "--name=m", "--run=latest")
    shutil.copy(tmp_path / "north.csv", tmp_path / "new.csv")
    command("node", "classify", file, "--model=m", "--out", tmp_path / "own.csv")
    command("node", "classify", file, "--model=m", "--out", tmp_path / "sent.csv", "--objects", tmp_path / "new.csv")
    assert (tmp_path / "own.csv").read_bytes() == (tmp_path / "sent.csv").read_bytes()
    taught = pl.read_csv(deployment.run_folder("north") / "memberships.csv")["predicted"]
    assert (pl.read_csv(tmp_path / "own.csv")["predicted"] == taught).mean() > 0.9
    north.signal(signal.SIGTERM)
    north.ends(0)


def test_the_services_are_off_by_default(deployment, command, tmp_path):
    with serving(deployment.settings("east"), tmp_path), pytest.raises(InputError, match="services are off"):
        command("node", "mountain", deployment.file("east"))
    assert not deployment.file("east").with_name("operators").exists()


def test_the_federations_certificates_admit_nobody(deployment, tmp_path):
    settings, options = deployment.settings("north"), [("grpc.ssl_target_name_override", "localhost")]
    with serving(settings, tmp_path):
        trusted = (settings.services.credentials / "listener.pem").read_bytes()
        for party in ("north", "east", None):
            own = Credentials.of(deployment.settings(party))
            credentials = grpc.ssl_channel_credentials(trusted, own.key, own.chain)
            channel = grpc.secure_channel(
                settings.services.listen, credentials, [*options, ("grpc.enable_http_proxy", 0)]
            )
            with channel, pytest.raises(grpc.RpcError) as failure:
                NodeStub(channel).GetModel(wire.ModelName(name="m"))
            assert failure.value.code() == grpc.StatusCode.UNAVAILABLE


def test_the_coordinator_asks_down_the_stream(deployment, tmp_path):
    deployment.site("north", once=False, policy__services="[mountain]")
    asked = ("node", "ask", deployment.file())
    output = deployment.command(*asked, "mountain", "--clusters=3", "--json", sites="[north]").ends(0)
    groups = json.loads(output[output.index("{\n") :])["north"]["clusters"]
    assert (len(groups), sum(group["objects"] for group in groups)) == (3, pytest.approx(80, abs=10))
    assert '"ToolGroups"' in next(tmp_path.glob("north/*/audit.jsonl")).read_text()
    deployment.command(*asked, "search", sites="[north]").ends(2, "'north'", "policy.services")
