"""What a deployment runs on: other people's authorities, proxies, IPv6, limits on files, and full disks."""

import errno
import os
import resource
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from deployment.federations import SITES, write_experiment
from s2cfcm import Federation, InputError, RunError
from s2cfcm.deployment import authority, dialling
from s2cfcm.deployment.checks import check
from s2cfcm.deployment.handshake import require_handshake
from s2cfcm.deployment.kits import Kits
from s2cfcm.deployment.provisioning import provision
from s2cfcm.deployment.site import own_table
from s2cfcm_common.identity import Credentials
from s2cfcm_common.protocol.messages import Describe
from s2cfcm_common.scratch import writing_scratch
from s2cfcm_common.settings.deployment import CoordinatorSettings, SiteSettings
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import whole_files
from s2cfcm_site.answers.workers import Workers
from s2cfcm_site.certificate_signing import CertificateSigner
from s2cfcm_site.connection import knock
from s2cfcm_site.selection import offer_of
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

HOSPITAL_ONLY = x509.NameConstraints([x509.DNSName("hospital.example")], None)
NO_SIGNING = x509.KeyUsage(True, *[False] * 8)
ONE_ORGANISATION = x509.NameConstraints([x509.DirectoryName(x509.Name.from_rfc4514_string("O=Hospital"))], None)


def provision_under(folder, *extensions, days=400, address="hub.hospital.example:8470"):
    """Nothing dials the address."""
    key, now, name = authority.new_key(), datetime.now(UTC), x509.Name.from_rfc4514_string("CN=hospital")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(9), now + timedelta(days))
    for extension in (x509.BasicConstraints(True, None), *extensions):
        builder = builder.add_extension(extension, True)
    (folder / "ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(authority.PEM))
    authority.write_key(folder / "ca.key", key)
    experiment = load(write_experiment(folder), Experiment)
    return provision(experiment, address, folder / "kits", 365, own_authority=(folder / "ca.pem", folder / "ca.key"))


def test_an_authority_with_name_constraints_gives_certificates_that_work(tmp_path):
    assert provision_under(tmp_path, HOSPITAL_ONLY) is None
    Kits.open(tmp_path / "kits").add("st.olav", None, None, 9)  # which looks like a host's name
    hub = Credentials.of(load(tmp_path / "kits/coordinator/coordinator.yaml", CoordinatorSettings))
    assert hub.hosts() == ["hub.hospital.example", "127.0.0.1"]
    settings = load(tmp_path / "kits/sites/st.olav/site.yaml", SiteSettings)
    site = Credentials.of(settings)
    require_handshake((hub.key, hub.chain), (site.key, site.chain), "hub.hospital.example", hub.authority)
    assert CertificateSigner(settings).accepts("run", CertificateSigner(settings).sign("run", bytes(32)))


@pytest.mark.parametrize(
    ("extension", "address", "words"),
    [
        (HOSPITAL_ONLY, "hub.other.example:8470", "rule out hub.other.example"),
        (NO_SIGNING, "localhost:8470", "lacks keyCertSign"),
        (ONE_ORGANISATION, "localhost:8470", "handshake fails"),
    ],
)
def test_an_authority_that_cannot_work_is_refused(tmp_path, extension, address, words):
    with pytest.raises(InputError, match=words):
        provision_under(tmp_path, extension, address=address)
    assert not (tmp_path / "kits").exists()


def test_check_finds_kits_that_such_an_authority_signed(tmp_path, monkeypatch):
    monkeypatch.setattr(authority, "barred_hosts", lambda *_: [])
    monkeypatch.setattr(authority, "require_handshake", lambda *_: None)
    provision_under(tmp_path, HOSPITAL_ONLY, address="localhost:8470")
    credentials = next(own for own in check(tmp_path / "kits/coordinator") if own.subject == "credentials")
    assert credentials.exit_status
    assert "rule out 'localhost'" in credentials.text


def test_certificates_end_with_their_authority(tmp_path):
    end = provision_under(tmp_path, days=30)
    assert (end - datetime.now(UTC)).days == 29
    assert (
        Credentials.of(load(tmp_path / "kits/sites/north/site.yaml", SiteSettings)).certificate.not_valid_after_utc
        == end
    )


def test_an_analysts_certificate_vouches_for_no_masking_key(deployment):
    kit = Kits.open(deployment.kits).add_analyst("north", None, 9)
    posing = CertificateSigner(
        deployment.settings("north", certificate=kit / "certificate.pem", key=kit / "private.key")
    )
    assert not CertificateSigner(deployment.settings("east")).accepts("run", posing.sign("run", bytes(32)))


def test_an_ipv6_address_may_take_any_form(deployment):
    assert deployment.settings("north", coordinator="[::1]:8470").coordinator == "[::1]:8470"
    assert deployment.settings("north", coordinator="[0:0:0:0:0:0:0:0001]:8470").coordinator == "[::1]:8470"
    with pytest.raises(InputError, match="coordinator"):
        deployment.settings("north", coordinator="[1::2::3]:8470")


@pytest.fixture
def no_proxies(monkeypatch):
    monkeypatch.setattr(dialling, "_OWN_EXEMPTIONS", None)
    for name in ("grpc_proxy", "https_proxy", "http_proxy", "no_proxy", "no_grpc_proxy"):
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, "")  # so that it is restored
            monkeypatch.delenv(spelling)


def test_proxy_variables_count_in_capitals(deployment, no_proxies, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", ".hospital.example")
    assert dialling._proxy(deployment.settings("north", coordinator="hub.example:8470")) == "http://127.0.0.1:3128"
    assert os.environ["no_grpc_proxy"] == ".hospital.example"  # noqa: SIM112, which is gRPC's spelling
    assert dialling._proxy(deployment.settings("north")) is None


def test_a_sites_own_proxy_outranks_no_proxy(deployment, no_proxies, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    deployment.coordinator().says("listening")
    proxy = deployment.relay(proxy=True)
    with dialling.dial(deployment.settings("north", proxy=f"http://{proxy.address}")) as channel:
        knock(channel)
    assert proxy.requests


def test_the_coordinator_makes_room_for_its_sites_sockets(deployment):
    sites = f"[{', '.join([*SITES, *(f'site{number}' for number in range(1100))])}]"
    limit = "resource.setrlimit(resource.RLIMIT_NOFILE, (1024, {}))"
    deployment.coordinator(sites=sites, prelude=limit.format(1024)).ends(1, "need 1,203 open files", "LimitNOFILE")
    coordinator = deployment.coordinator(sites=sites, prelude=limit.format(2048))
    coordinator.says("listening")
    assert resource.prlimit(coordinator.pid, resource.RLIMIT_NOFILE)[0] == 2048


@pytest.mark.parametrize("key", ["policy", "schema", "data", "coordinator"])
def test_a_sites_key_is_sent_back_to_the_sites_file(deployment, key):
    deployment.coordinator(**{key: "{a: b}"}).ends(2, f"{key}: this key belongs in a site's site.yaml")


def test_a_refusal_names_no_local_path(tmp_path):
    site = Site.simulated("site", OnDisk(tmp_path / "site.csv", Schema(), tmp_path.joinpath), Policy(), b"")
    for writing in (whole_files(tmp_path / "run"), writing_scratch()):
        with pytest.raises(RunError, match="/") as failure, writing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        reason = site.refuse(1, failure.value).reason
        assert "No space left" in reason
        assert "/" not in reason
    with pytest.raises(InputError, match="/") as failure:
        site.answer(1, Describe("run", "rows", "float64", 0))
    assert "/" not in site.refuse(1, failure.value).reason


def test_dask_over_tls_says_that_it_needs_certificates(deployment):
    with pytest.raises(InputError, match=r"distributed\.comm\.tls"):
        Workers(f"tls://{deployment.address}", None)


def test_kits_let_outcomes_be_summarised_and_not_clustered_on(tmp_path):
    keys = {"outcomes": ["x0"], "describe": ["x1", "x2"], "schema": {"ignore": ["x1", "x3"]}}
    provision(load(write_experiment(tmp_path, **keys), Experiment), "localhost:8470", tmp_path / "kits", 9)
    Kits.open(tmp_path / "kits").add("west", tmp_path / "north.csv", None, 9)
    for site in ("north", "west"):
        settings = load(tmp_path / "kits/sites" / site / "site.yaml", SiteSettings)
        offer = offer_of(own_table(settings), settings.policy)
        assert (offer.features, offer.described) == (("x2", "x4"), ("x0", "x1", "x2", "x4"))


def test_kits_that_have_no_analyst_gain_one(deployment):
    for folder in ("analyst", "authority/issued-analysts"):
        shutil.rmtree(deployment.kits / folder)
    shutil.copy(Path(__file__).with_name("stored") / "kits-0.1.0/coordinator.yaml", deployment.file())
    deployment.coordinator("--serve", listen=deployment.address)
    deployment.command("kit", "add", deployment.kits, "analyst", "--analyst").ends(0)
    assert [site["name"] for site in Federation(deployment.kits / "analyst").status()["sites"]] == list(SITES)
