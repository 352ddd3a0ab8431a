"""The coordinator's guards, over TLS: a bad caller is refused with a reason, and the sound sites' run is untouched."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import timedelta
from queue import SimpleQueue

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from deployment.federations import METHODS, SITES
from deployment.launcher import PATIENCE, until
from deployment.tapping import SPOILERS, exact, recording, spoilt
from s2cfcm.deployment import authority
from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.errors import RunError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.protocol.channels import site_options
from s2cfcm_common.protocol.codec import decode, encode
from s2cfcm_common.protocol.messages import PROTOCOL, Hello, Refusal
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.calls import MAX_CALLS
from s2cfcm_coordinator.link import SitesLostError
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.server import Server
from s2cfcm_proto.v1.federation_pb2 import Downlink, Uplink
from s2cfcm_site.connection import TurnedAwayError, knock, serve

JOIN, LIMIT = "/s2cfcm.v1.Coordinator/Join", 1 << 20


class Caller:
    """A stream driven by hand."""

    def __init__(self, channel, hello=True, method=JOIN):
        self._outbox = SimpleQueue()
        self.call = channel.stream_stream(method, None, Downlink.FromString)(iter(self._outbox.get, None), PATIENCE)
        self.call.add_done_callback(lambda _: self._outbox.put(None))
        self.requests = decode(self.call)
        if hello:
            self.send(0, Hello())

    def send(self, number, message):
        for frame in encode(message, Uplink, number):
            self.send_bytes(frame.SerializeToString())

    def send_bytes(self, raw):
        self._outbox.put(raw)

    def follow(self, taken, until_number):
        """Answer as the recorded first site did, until this request has come."""
        replies = {number: reply for number, _, reply in taken.dialogue()}
        while (number := next(self.requests)[0]) != until_number:
            self.send(number, replies[number])
        return self

    def end(self):
        with suppress(grpc.RpcError):
            for _ in self.call:
                pass
        return self.call.code(), self.call.details()


class Hub:
    """A real server in the middle of a recorded run. All sites but the first are sound, and connected."""

    def __init__(self, stack, deployment, kind):
        self._stack, self.deployment, self.taken = stack, deployment, recording(kind)
        self._threads, settings = stack.enter_context(ThreadPoolExecutor(8)), deployment.settings()
        credentials = server_credentials(Credentials.of(settings))
        self.server = Server(SITES, Admission(settings).identify, settings.listen, credentials, PATIENCE, LIMIT)
        stack.callback(self.server.close)
        self.run = self._threads.submit(drive, self.taken.plan, self.server, None, self.taken.start)
        stack.callback(lambda: [self.server.lose(site, RunError("the test is over")) for site in SITES])
        self._sound = [self.join(site) for site in SITES[1:]]

    def dial(self, site=SITES[0]):
        return self._stack.enter_context(dial(self.deployment.settings(site)))

    def dial_with(self, kit):
        trusted = self.deployment.settings().authority.read_bytes()
        own = [(kit / name).read_bytes() for name in ("private.key", "certificate.pem")] if kit else []
        credentials = grpc.ssl_channel_credentials(trusted, *own)
        return self._stack.enter_context(grpc.secure_channel(self.deployment.address, credentials, site_options(True)))

    def join(self, site):
        return self._threads.submit(serve, self.taken.site(site), self.dial(site))

    def finishes(self):
        self.join(SITES[0])
        assert exact(self.run.result(PATIENCE)) == exact(self.taken.end)
        assert not any(site.done() for site in self._sound)


@pytest.fixture
def open_hub(deployment):
    with ExitStack() as stack:
        yield lambda kind="rows": Hub(stack, deployment, kind)


@pytest.fixture
def hub(open_hub):
    return open_hub()


def test_strangers_fail_the_handshake(hub, deploy, tmp_path, monkeypatch):
    kits = Kits.open(hub.deployment.kits)
    shutil.copytree(kits.folder / "sites" / "east", tmp_path / "sound")
    monkeypatch.setattr(authority, "_CLOCK_SLACK", timedelta(days=9))
    expired = kits.renew("east", None, days=-2)
    foreign = deploy().kits / "sites" / "north"
    assert knock(hub.dial_with(tmp_path / "sound")).site == "east"
    for kit in (None, foreign, expired, kits.folder / "coordinator"):
        assert Caller(hub.dial_with(kit)).end()[0] == StatusCode.UNAVAILABLE
    with grpc.insecure_channel(hub.deployment.address, site_options(True)) as plain:
        assert Caller(plain).end()[0] == StatusCode.UNAVAILABLE
    hub.finishes()


def test_a_name_comes_from_the_certificate_alone(hub):
    west = Kits.open(hub.deployment.kits).add("west", hub.deployment.folder / "north.csv", None, 1)
    assert Caller(hub.dial_with(west)).end() == (StatusCode.NOT_FOUND, "'west' is not one of this run's sites")
    for name in ("private.key", "certificate.pem"):
        shutil.copy(hub.deployment.file("east").with_name(name), west)
    assert knock(hub.dial("west")).site == "east"
    hub.finishes()


def test_revocation_takes_effect_on_an_open_stream(hub):
    number, _, reply = hub.taken.dialogue()[3]
    caller, old = Caller(hub.dial()).follow(hub.taken, number), hub.dial()
    kits = Kits.open(hub.deployment.kits)
    kits.revoke("north")
    caller.send(number, reply)
    assert caller.end() == (StatusCode.PERMISSION_DENIED, "the certificate of 'north' has been revoked")
    (kits.folder / "coordinator" / "revoked.pem").write_text("half a copy")
    with pytest.raises(TurnedAwayError, match="revoked"):
        knock(old)
    kits.add("north", hub.deployment.folder / "north.csv", None, 1)
    hub.finishes()


def test_expiry_takes_effect_on_an_open_stream(hub, monkeypatch):
    caller = Caller(hub.dial()).follow(hub.taken, 1)
    with monkeypatch.context() as patch:
        patch.setattr(
            "s2cfcm_coordinator.admission.out_of_date", lambda own: "north" in str(own.subject) and "it expired"
        )
        caller.send(1, hub.taken.dialogue()[0][2])
        assert caller.end() == (StatusCode.PERMISSION_DENIED, "it expired")
    hub.finishes()


@pytest.mark.parametrize("kind", METHODS)
def test_bad_replies_are_refused_in_every_kind_of_exchange(open_hub, kind):
    hub = open_hub(kind)
    taken, channel = hub.taken, hub.dial()
    for number, _, reply in sorted(taken.firsts(), key=lambda turn: turn[0]):
        faults = [(number, bad, "") for spoil in SPOILERS.values() for bad in list(spoilt(reply, spoil))[:1]]
        faults += [(number - 1, reply, "is due"), (number + 1, reply, "is due"), (number, Hello(), "does not answer")]
        huge = spoilt(reply, lambda _, value: np.zeros(LIMIT) if isinstance(value, np.ndarray) else None)
        faults += [(number, bad, "larger than the limit") for bad in list(huge)[:1]]
        for claimed, bad, reason in faults:
            caller = Caller(channel).follow(taken, number)
            caller.send(claimed, bad)
            code, details = caller.end()
            assert code == StatusCode.INVALID_ARGUMENT
            assert (reason or " ") in details
    hub.finishes()


@pytest.mark.parametrize("kind", METHODS)
def test_a_stream_may_break_in_any_exchange(open_hub, kind):
    hub = open_hub(kind)
    channel = hub.dial()
    for number, _, _ in hub.taken.dialogue():
        assert Caller(channel).follow(hub.taken, number).call.cancel()
    hub.finishes()


def test_what_is_not_this_protocol_is_refused(hub):
    channel = hub.dial()
    for raw, code, reason in [
        (next(encode(Hello(PROTOCOL + 1), Uplink, 0)).SerializeToString(), StatusCode.FAILED_PRECONDITION, "protocol"),
        (Uplink(chunk=b"1").SerializeToString(), StatusCode.INVALID_ARGUMENT, "no message"),
        (b"\xff" * 9, StatusCode.INTERNAL, "deserializing"),
        (Uplink(chunk=bytes(17 << 20)).SerializeToString(), StatusCode.RESOURCE_EXHAUSTED, "larger than max"),
    ]:
        caller = Caller(channel, hello=False)
        caller.send_bytes(raw)
        assert caller.end()[0] == code
        assert reason in caller.end()[1]
    with socket.create_connection(("127.0.0.1", hub.deployment.port)) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        hub.finishes()


def test_a_call_that_ends_before_its_greeting_takes_no_seat(hub):
    caller = Caller(hub.dial("east"), hello=False)
    caller.send_bytes(None)
    assert caller.end()[0] == StatusCode.OK
    hub.finishes()


def test_a_refusal_reaches_the_user_as_plain_text(hub):
    Caller(hub.dial()).follow(hub.taken, 1).send(1, Refusal("no\x1b[2J\n" + "!" * 99_999, False))
    with pytest.raises(SitesLostError, match=r"^Site 'north': no \[2J !{1,2000}$"):
        hub.run.result(PATIENCE)


def test_a_site_replaces_stale_streams_whose_threads_are_blocked(hub):
    stale = [Caller(hub.dial()).follow(hub.taken, 2) for _ in range(40)]  # more than there are threads
    assert all(caller.end()[0] == StatusCode.CANCELLED for caller in stale[:-MAX_CALLS])
    hub.finishes()
    stale[-1].send(2, hub.taken.dialogue()[1][2])
    assert stale[-1].end() == (StatusCode.ALREADY_EXISTS, "another process has connected with this site's certificate")


@pytest.mark.parametrize(
    "method", [JOIN, "/s2cfcm.v1.Coordinator/Check", "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"]
)
def test_idle_callers_starve_nobody(hub, method):
    until(lambda: hub.server.connected() == 2)
    channel = hub.dial("east")
    idle = [Caller(channel, hello=False, method=method) for _ in range(60)]
    until(lambda: sum(not caller.call.done() for caller in idle) < MAX_CALLS)
    with ExitStack() as silent:
        for _ in range(40):
            silent.enter_context(socket.create_connection(("127.0.0.1", hub.deployment.port)))
        hub.finishes()


def test_health_is_the_standard_service(hub):
    health = health_pb2_grpc.HealthStub(hub.dial())
    for service in ("", "s2cfcm.v1.Coordinator"):
        request = health_pb2.HealthCheckRequest(service=service)
        assert health.Check(request).status == health_pb2.HealthCheckResponse.SERVING
        assert next(health.Watch(request)).status == health_pb2.HealthCheckResponse.SERVING
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        health.Check(health_pb2.HealthCheckRequest(service="other"))
