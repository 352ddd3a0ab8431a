"""Revocation, over TLS: it is never taken back, and covers the whole chain."""

import shutil
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Any

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from deployment.launcher import PATIENCE
from s2cfcm.deployment.authority import PEM, new_key, revocations
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.protocol.channels import site_options
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.server import Server
from s2cfcm_proto.v1.federation_pb2 import Ping
from s2cfcm_proto.v1.federation_pb2_grpc import CoordinatorStub

ADMITTED = "admitted"
REVOKED = "the certificate of 'north' has been revoked"


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@contextmanager
def coordinator(deployment):
    """Yield a function that dials with a key and a chain, and gives the coordinator's answer."""
    settings = deployment.settings()
    credentials = server_credentials(Credentials.of(settings))

    def answer(key, chain):
        own = grpc.ssl_channel_credentials(settings.authority.read_bytes(), key, chain)
        with grpc.secure_channel(f"127.0.0.1:{server.port}", own, site_options(True)) as channel:
            try:
                CoordinatorStub(channel).Check(Ping(), timeout=PATIENCE)
            except grpc.RpcError as error:
                return error.details()
        return ADMITTED

    with closing(Server(["north", "east"], Admission(settings).identify, "127.0.0.1:0", credentials)) as server:
        yield answer


def kit(deployment, site):
    return [deployment.file(site).with_name(name).read_bytes() for name in ("private.key", "certificate.pem")]


@pytest.mark.parametrize("kit_is_writable", [True, False])
def test_an_older_list_takes_nothing_back_even_after_a_restart(deployment, kit_is_writable):
    path, authority = deployment.settings().revoked, Kits.open(deployment.kits).authority
    older = path.read_bytes()
    if not kit_is_writable:
        path.with_name("revoked.seen").touch()  # in the way, for root too
    with coordinator(deployment) as answer:
        assert answer(*kit(deployment, "north")) == ADMITTED
        authority.revoke("north")
        shutil.copy(authority.folder / "revoked.pem", path)
        assert answer(*kit(deployment, "north")) == REVOKED
        path.write_bytes(older)
        assert answer(*kit(deployment, "north")) == REVOKED
    with coordinator(deployment) as answer:
        assert [answer(*kit(deployment, site)) for site in ("north", "east")] == [REVOKED, ADMITTED]


def test_older_lists_in_the_kits_take_nothing_back(deployment):
    kits, path = Kits.open(deployment.kits), deployment.settings().revoked
    older = path.read_bytes()
    kits.revoke("north")
    for copy in (path, kits.authority.folder / "revoked.pem"):
        copy.write_bytes(older)
    with coordinator(deployment) as answer:
        assert answer(*kit(deployment, "north")) == REVOKED
    kits.revoke("east")
    assert len(x509.load_pem_x509_crl(path.read_bytes())) == len(revocations(kits.authority.folder)) == 2


@dataclass
class Holder:
    certificate: x509.Certificate
    key: Any
    chain: bytes = b""  # less the root

    def issue(self, name, serial, signs=False, host=None):
        key, now = new_key(), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer = self.certificate.subject if self.certificate else subject
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), serial, now - timedelta(1), now + timedelta(1)
        )
        builder = builder.add_extension(x509.BasicConstraints(signs, None), critical=True)
        if host:
            builder = builder.add_extension(x509.SubjectAlternativeName([host]), critical=False)
        certificate = builder.sign(self.key or key, hashes.SHA256())
        return Holder(certificate, key, certificate.public_bytes(PEM) + self.chain if self.certificate else b"")

    def listing(self, *serials):
        now = datetime.now(UTC)
        entries = [x509.RevokedCertificateBuilder(serial, now).build() for serial in serials]
        builder = x509.CertificateRevocationListBuilder(self.certificate.subject, now, now + timedelta(1), [], entries)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    @property
    def pem(self):
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return key, self.chain


@pytest.fixture
def root(deployment):
    """An organisation's root, which the coordinator trusts and has its own certificate from."""
    root, settings = Holder(None, None).issue("root", 1, signs=True), deployment.settings()
    key, chain = root.issue("coordinator", 2, host=x509.IPAddress(ip_address("127.0.0.1"))).pem
    settings.key.write_bytes(key)
    settings.certificate.write_bytes(chain)
    settings.authority.write_bytes(root.certificate.public_bytes(PEM))
    settings.revoked.write_bytes(root.listing())
    return root


def test_each_list_in_a_file_counts_for_its_own_issuer(deployment, root):
    branch, path = root.issue("branch", 3, signs=True), deployment.settings().revoked
    north, east = branch.issue("north", 4), branch.issue("east", 5)
    namesake = Holder(None, None).issue("branch", 3, signs=True)
    with coordinator(deployment) as answer:
        assert answer(*north.pem) == ADMITTED
        path.write_bytes(root.listing(5) + namesake.listing(5) + branch.listing(4))
        assert (answer(*north.pem), answer(*east.pem)) == (REVOKED, ADMITTED)


@pytest.mark.parametrize("branch_is_trusted", [False, True])
def test_a_revoked_intermediate_takes_its_sites_with_it(deployment, root, branch_is_trusted):
    branch, settings = root.issue("branch", 3, signs=True), deployment.settings()
    north = branch.issue("office", 4, signs=True).issue("north", 5)
    east = root.issue("other branch", 6, signs=True).issue("east", 3)
    if branch_is_trusted:
        settings.authority.write_bytes(settings.authority.read_bytes() + branch.chain)
        north.chain = north.chain.removesuffix(branch.chain)
    settings.revoked.write_bytes(branch.listing() + root.listing(3))
    with coordinator(deployment) as answer:
        assert answer(*north.pem) == "the certificate of 'north' rests on 'branch', which has been revoked"
        assert answer(*east.pem) == ADMITTED


@pytest.mark.parametrize("kept", [12, 90])
def test_a_file_cut_short_in_its_second_list_is_refused(deployment, root, kept):
    settings = deployment.settings()
    settings.revoked.write_bytes(root.listing() + root.listing(7)[:kept])
    with pytest.raises(InputError, match="not a usable PEM revocation list"):
        Admission(settings)
