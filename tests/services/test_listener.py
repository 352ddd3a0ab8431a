"""A real listener on loopback, and real workers."""

import os
import subprocess
from itertools import repeat

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from pydantic import TypeAdapter

from deployment.federations import free_port
from deployment.launcher import until
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels import compiler
from s2cfcm_common.settings.services import Services, ServicesSetting
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services.classifying import requests_for, unpacked
from s2cfcm_site.services.client import Direct, connected, dial
from s2cfcm_site.services.listener import SERVICE, listening
from s2cfcm_site.services.operators import listener_credentials
from s2cfcm_site.services.statuses import StatusError
from s2cfcm_site.services.workspace import UnknownNameError
from s2cfcm_site.tables import table_from_data

ENDLESS = wire.SearchRequest(generations=10**9, patience=10**9)


@pytest.fixture
def services(tmp_path):
    return Services(listen=free_port(), calls=1, credentials=tmp_path / "operators")


@pytest.fixture
def node(services, workspace):
    with listening(services, workspace), connected(services) as node:
        yield node


@pytest.fixture
def workers(monkeypatch):
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **keys):
            super().__init__(*arguments, **keys)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return started


def health(channel):
    return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=SERVICE), timeout=60).status


def is_free(node):
    try:
        list(node.classify(iter([])))
    except StatusError as error:
        return error.code != grpc.StatusCode.RESOURCE_EXHAUSTED
    return True


@pytest.mark.parametrize(
    ("value", "listen"),
    [("false", None), (True, "127.0.0.1:8471"), ({}, "127.0.0.1:8471"), ("9", "127.0.0.1:9"), ("[::1]:9", "[::1]:9")],
)
def test_the_setting(value, listen):
    assert getattr(TypeAdapter(ServicesSetting).validate_python(value), "listen", None) == listen


def test_health_and_reflection(node, services):
    with dial(services) as channel:
        assert health(channel) == health_pb2.HealthCheckResponse.SERVING
        database = ProtoReflectionDescriptorDatabase(channel)
        assert SERVICE in database.get_services()
        assert database.FindFileContainingSymbol(SERVICE).service[0].method[0].name == "Mountain"


def test_a_call_streams_progress_and_then_the_direct_result(node, workspace):
    updates = list(node.stub.Mountain(wire.MountainRequest()))
    assert updates[-1] == Direct(workspace).run(wire.MountainRequest())
    assert len(updates) > 2
    assert [update.done for update in updates] == sorted(update.done for update in updates)


def test_failures_have_their_status(node):
    with pytest.raises(grpc.RpcError) as failure:
        list(node.stub.Mountain(wire.MountainRequest(method="lattice", resolution=[200])))
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "subtractive" in failure.value.details()
    with pytest.raises(UnknownNameError, match="no model 'absent'"):
        list(node.classify(requests_for("absent", None, None)))


def test_a_large_batch_is_decided_as_directly_and_off_the_rounds_pool(node, workspace, iris, monkeypatch):
    Direct(workspace).run(wire.TrainRequest(name="m", margin=1))
    table = table_from_data(iris.drop("id", "label").sample(600_000, with_replacement=True, seed=0))
    expected = workspace.model("m").classify(table)
    monkeypatch.setattr(compiler, "thread_count", lambda: 2)
    monkeypatch.delattr(compiler, "_pool")
    predicted, margins = unpacked(node.classify(requests_for("m", table, None)))
    np.testing.assert_array_equal(predicted.codes, expected.predicted.codes)
    np.testing.assert_allclose(margins, expected.margins, atol=1e-9)


def test_calls_are_bounded_and_cancelling_ends_the_work(node, services, workers):
    call = node.stub.Search(ENDLESS)
    next(update for update in call if update.done)
    assert os.getpriority(os.PRIO_PROCESS, workers[0].pid) == 19
    assert not is_free(node)
    with dial(services) as channel:
        assert health(channel) == health_pb2.HealthCheckResponse.SERVING
    call.cancel()
    until(lambda: is_free(node))
    assert workers[0].returncode < 0


def test_an_abandoned_batch_frees_its_place(node, workspace, iris):
    Direct(workspace).run(wire.TrainRequest(name="m"))
    batch = next(
        requests_for("m", table_from_data(iris.drop("id", "label").sample(50_000, with_replacement=True, seed=0)), None)
    )
    next(replies := node.classify(repeat(batch)))
    assert not is_free(node)
    replies.close()
    until(lambda: is_free(node))


def test_a_deadline_ends_the_work(node, services, workers):
    with connected(services, deadline=0.5) as hurried, pytest.raises(StatusError, match="deadline"):
        hurried.run(ENDLESS)
    until(lambda: is_free(node) and all(worker.returncode is not None for worker in workers))


def test_a_killed_worker_fails_only_its_call(node, workers):
    with pytest.raises(StatusError, match="was ended"):
        node.run(ENDLESS, lambda done: workers[0].kill())
    assert is_free(node)


def test_stopping_ends_calls_in_progress(services, workspace, workers):
    listener_credentials(services.credentials)
    with connected(services) as node:
        with listening(services, workspace):
            next(call := node.stub.Search(ENDLESS))
        assert workers[0].returncode < 0
        assert call.code() != grpc.StatusCode.OK


def test_only_the_operator_is_admitted(node, services, tmp_path):
    listener_credentials(tmp_path / "another site")
    trusted = (services.credentials / "listener.pem").read_bytes()
    ends = (tmp_path / "another site/operator", services.credentials / "listener")
    pairs = [[end.with_suffix(suffix).read_bytes() for suffix in (".key", ".pem")] for end in ends]
    options = [("grpc.ssl_target_name_override", "localhost"), ("grpc.enable_http_proxy", 0)]
    channels = [
        grpc.secure_channel(services.listen, grpc.ssl_channel_credentials(trusted, *pair), options)
        for pair in (*pairs, [])
    ]
    for channel in (*channels, grpc.insecure_channel(services.listen, options)):
        with channel, pytest.raises(grpc.RpcError) as failure:
            health(channel)
        assert failure.value.code() == grpc.StatusCode.UNAVAILABLE
    assert is_free(node)


def test_keys_are_private_and_made_once(tmp_path):
    listener_credentials(folder := tmp_path / "operators")
    made = {path: path.read_bytes() for path in folder.iterdir()}
    assert [path.stat().st_mode & 0o077 for path in (folder, *made)] == [0] * 5
    listener_credentials(folder)
    assert made == {path: path.read_bytes() for path in folder.iterdir()}
    (folder / "operator.key").chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        listener_credentials(folder)
    (folder / "listener.key").write_text("cut short")
    with pytest.raises(InputError, match="damaged"):
        listener_credentials(folder)


def test_a_port_in_use_and_a_site_that_is_down(services, workspace):
    with listening(services, workspace), pytest.raises(RunError, match="in use"), listening(services, workspace):
        pass
    with connected(services) as node, pytest.raises(RunError, match="site is running"):
        node.model("m")
