"""Provisioning, and the life of certificates, through the commands."""

import shutil
import stat
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from deployment.federations import SITES, plant_secret
from deployment.impostor import impostor
from s2cfcm.deployment.authority import PEM, write_key
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.identity import Credentials


def named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def certify(name, key, issuer, issuer_key, signs=True, days=9):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(named(issuer), named(name), key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - timedelta(9)).not_valid_after(now + timedelta(days))
    digest = None if isinstance(issuer_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return builder.add_extension(x509.BasicConstraints(signs, None), True).sign(issuer_key, digest).public_bytes(PEM)


def provision(deployment, *options, **changes):
    shutil.rmtree(deployment.kits, ignore_errors=True)
    where = ("--address", deployment.address, "--out", deployment.kits)
    return deployment.command("provision", deployment.experiment, *where, *options, **changes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_kits_hold_only_what_their_party_needs(deployment):
    provision(deployment).ends(0)
    files, secret = contents(deployment.kits), (deployment.kits / "authority/id.secret").read_bytes()
    private = [path for path, content in files.items() if b"PRIVATE KEY" in content or secret in content]
    assert sorted(str(path.relative_to(deployment.kits)) for path in private) == sorted(
        ["authority/authority.key", "authority/id.secret", "coordinator/private.key", "analyst/private.key"]
        + [f"sites/{site}/{name}" for site in SITES for name in ("private.key", "id.secret")]
    )
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}
    assert len({files[path] for path in private}) == 7
    assert b".csv" not in files[deployment.file()]
    again = ("provision", deployment.experiment, "--address", deployment.address, "--out", deployment.kits)
    deployment.command(*again).ends(2, "not empty")
    assert contents(deployment.kits) == files


def test_provisioning_needs_sites_but_not_their_tables(deployment):
    (deployment.folder / "north.csv").unlink()
    provision(deployment, repeats=3).ends(0)
    assert deployment.settings("north").data == deployment.folder / "north.csv"
    provision(deployment, split="{data: east.csv}").ends(2, "not a `split`")
    provision(deployment, model__peers="{west: [east]}").ends(2, "'west'")


@pytest.mark.parametrize("address", ["hub", "hub:0", "0.0.0.0:8470", "http://hub:8470"])
def test_a_bad_address_leaves_nothing(deployment, address):
    deployment.address = address
    provision(deployment).ends(2, "--address")
    assert not deployment.kits.exists()


def test_a_site_keeps_its_own_key_and_kits_can_move(deployment):
    own = deployment.folder / "own"
    deployment.command("kit", "request", "north", "--out", own).ends(0)
    deployment.command("kit", "request", "north", "--out", own).ends(2, "already holds")
    provision(deployment, "--request", own / "request.pem").ends(0)
    deployment.command("kit", "renew", deployment.kits, "east", "--request", own / "request.pem").ends(2, "'north'")
    deployment.command("kit", "renew", deployment.kits, "north").ends(0, "Give certificate.pem in")
    assert not (deployment.file("north").parent / "private.key").exists()
    shutil.copytree(deployment.file("north").parent, own, dirs_exist_ok=True)
    shutil.rmtree(deployment.file("north").parent)
    shutil.rmtree(deployment.kits / "authority")
    table = (deployment.folder / "north.csv").rename(own / "moved.csv")
    deployment.command("site", own / "site.yaml", "--out", deployment.folder / "north").ends(2, "Set `data`")
    plant_secret("north", deployment.folder / "north")
    deployment.command("site", own / "site.yaml", "--out", deployment.folder / "north", data=table)
    deployment.sites(SITES[1:])
    deployment.finishes(deployment.coordinator())


def test_a_request_gets_a_site_certificate_and_nothing_more(deployment):
    def request(key):
        builder = x509.CertificateSigningRequestBuilder(named("west"))
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
        (path := deployment.folder / "request.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(PEM))
        return deployment.command("kit", "add", deployment.kits, "west", "--request", path)

    request(rsa.generate_private_key(65537, 1024)).ends(2, "weak")
    request(ec.generate_private_key(ec.SECP384R1())).ends(0)
    issued = x509.load_pem_x509_certificate((deployment.kits / "sites/west/certificate.pem").read_bytes())
    assert not issued.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert not [part for part in issued.extensions if isinstance(part.value, x509.SubjectAlternativeName)]


def test_an_organisation_signs_with_its_own_intermediate_authority(deployment):
    root, own = rsa.generate_private_key(65537, 2048), rsa.generate_private_key(65537, 2048)
    chain, key = deployment.folder / "chain.pem", deployment.folder / "own.key"
    chain.write_bytes(certify("research", own, "root", root) + certify("root", root, "root", root))
    write_key(key, own)
    provision(deployment, "--authority", chain, key).ends(0)
    assert key.read_bytes() not in contents(deployment.kits).values()
    deployment.command("kit", "renew", deployment.kits, "east").ends(0)
    coordinator, _ = deployment.coordinator(), deployment.sites(SITES[1:])
    coordinator.says("site connected")

    # The same root's other certificates are not this federation's.
    sibling = deployment.folder / "sibling"
    shutil.copytree(deployment.file("north").parent, sibling)
    write_key(sibling / "private.key", other := ec.generate_private_key(ec.SECP256R1()))
    (sibling / "certificate.pem").write_bytes(certify("north", other, "root", root, signs=False))
    shutil.copy(chain, sibling / "authority.pem")
    deployment.command("check", sibling / "site.yaml").ends(1, "FAILED connection")
    deployment.site("north")
    deployment.finishes(coordinator)


@pytest.mark.parametrize("fault", ["is not the key", "may not sign", "expired", "unusable kind"])
def test_an_authority_that_cannot_sign_is_refused(deployment, fault):
    own = ed25519.Ed25519PrivateKey.generate() if fault == "unusable kind" else ec.generate_private_key(ec.SECP256R1())
    chain, key = deployment.folder / "chain.pem", deployment.folder / "own.key"
    chain.write_bytes(certify("own", own, "own", own, fault != "may not sign", -1 if fault == "expired" else 9))
    write_key(key, ec.generate_private_key(ec.SECP256R1()) if fault == "is not the key" else own)
    provision(deployment, "--authority", chain, key).ends(2, fault)
    assert not deployment.kits.exists()


def test_renewal_in_mid_run_needs_no_new_run(deployment):
    deployment.sites()
    coordinator, before = deployment.paused(), Credentials.of(deployment.settings("north"))
    deployment.command("kit", "renew", deployment.kits, "north", "--days", 2).ends(0, "private.key")
    deployment.command("kit", "renew", deployment.kits).ends(0)
    assert Credentials.of(deployment.settings("north")).key != before.key
    coordinator.kill()
    deployment.finishes(deployment.coordinator("--resume"))


def test_a_site_revoked_in_mid_run_is_out_until_it_is_added_again(deployment):
    sites, coordinator = deployment.sites(once=False), deployment.paused()
    deployment.command("kit", "revoke", deployment.kits, "west").ends(2, "'west'")
    deployment.command("kit", "revoke", deployment.kits, "south").ends(0)
    deployment.release()
    sites["south"].ends(1, "revoked")
    assert deployment.settings().sites == list(SITES[:2])
    deployment.command("kit", "add", deployment.kits, "NORTH").ends(2, "already")
    deployment.command("kit", "add", deployment.kits, "../up").ends(2, "name")
    deployment.command("kit", "add", deployment.kits, "south", "--data", deployment.folder / "south.csv").ends(0)
    deployment.site("south")
    deployment.finishes(coordinator)


def test_revocation_leaves_the_coordinators_file_usable(deployment):
    provision(deployment, model__peers="{north: [east, south], south: [north]}").ends(0)
    with deployment.file().open("a") as file:
        file.write("quorum: 3\n")
    Kits.open(deployment.kits).revoke("south")
    assert (deployment.settings().quorum, deployment.settings().model.peers) == (2, {"north": ["east"]})
    deployment.command("check", deployment.file()).ends(0, "1 certificates are revoked")


def test_reissuing_shuts_out_a_lost_coordinator_key_and_the_run_goes_on(deployment):
    Kits.open(deployment.kits).add("west", None, None, 9)
    Kits.open(deployment.kits).revoke("west")
    sites = deployment.sites()
    for party in (deployment.paused(), *sites.values()):
        party.kill()
    stolen = shutil.copytree(deployment.kits / "coordinator", deployment.folder / "stolen")
    before = contents(deployment.kits / "sites")
    deployment.command("kit", "reissue", deployment.kits).ends(0, "each of north, east, south.")
    changed = {path for path, content in contents(deployment.kits / "sites").items() if content != before[path]}
    assert changed == {
        deployment.file(site).with_name(name) for site in SITES for name in ("authority.pem", "certificate.pem")
    }
    assert (stolen / "private.key").read_bytes() != deployment.file().with_name("private.key").read_bytes()
    with impostor(deployment, stolen) as thief:
        deployment.site("north").ends(1, "not trusted")
    assert not thief.heard
    deployment.sites()
    deployment.finishes(deployment.coordinator("--resume"))


def test_an_organisation_reissues_only_with_a_new_authority_that_can_sign(deployment):
    def authority(name, signs=True):
        key = ec.generate_private_key(ec.SECP256R1())
        (deployment.folder / f"{name}.pem").write_bytes(certify(name, key, name, key, signs))
        write_key(deployment.folder / f"{name}.key", key)
        return "--authority", deployment.folder / f"{name}.pem", deployment.folder / f"{name}.key"

    provision(deployment, *(first := authority("first"))).ends(0)
    before = contents(deployment.kits)
    for options, words in (((), "--authority"), (first, "a new authority"), (authority("leaf", False), "may not sign")):
        deployment.command("kit", "reissue", deployment.kits, *options).ends(2, words)
    assert contents(deployment.kits) == before
    first[2].unlink()
    deployment.command("kit", "reissue", deployment.kits, *authority("second")).ends(0)
    assert Credentials.of(deployment.settings("east")).certificate.issuer == named("second")
    deployment.command("check", deployment.file()).ends(0)


def test_commands_take_a_kits_folder_and_say_when_a_file_is_another_partys(deployment):
    out = ("--out", deployment.out)
    deployment.command("check", deployment.file().parent).ends(0, "sites may dial")
    deployment.command("site", deployment.file().parent, *out).ends(2, "is a coordinator.yaml", "site.yaml")
    deployment.command("coordinator", deployment.file("east"), *out).ends(2, "is a site.yaml")
    deployment.command("coordinator", deployment.experiment, *out).ends(2, "is an experiment", "provision")
    (deployment.kits / "authority/federation.json").write_text("{")
    deployment.command("kit", "add", deployment.kits, "west").ends(2, "is damaged")
