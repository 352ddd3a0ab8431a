"""Revocation lists and signing requests."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from s2cfcm import InputError
from s2cfcm.deployment.authority import PEM, Authority, new_key, requested_key, signing_request
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.identity import Credentials, read_revocations


@pytest.fixture
def authority(tmp_path):
    return Authority.found(tmp_path / "authority", None)


def test_revoking_a_site_covers_all_its_certificates_and_keeps_earlier_revocations(authority):
    issued = [authority.issue(name, new_key().public_key(), 9) for name in ("north", "north", "east", "south")]
    authority.revoke("north")
    authority.revoke("east")
    listed = read_revocations(authority.folder / "revoked.pem", [authority.certificate])
    revoked = {entry.serial_number for entry in listed}
    assert revoked == {x509.load_pem_x509_certificate(pem).serial_number for pem in issued[:3]}


def test_a_revocation_list_needs_the_authoritys_signature_and_not_just_its_name(authority, tmp_path):
    now = datetime.now(UTC)
    builder = x509.CertificateRevocationListBuilder(authority.certificate.subject, now, now + timedelta(1))
    (tmp_path / "revoked.pem").write_bytes(builder.sign(new_key(), hashes.SHA256()).public_bytes(PEM))
    with pytest.raises(InputError, match="another authority's"):
        read_revocations(tmp_path / "revoked.pem", [authority.certificate])


def test_a_signing_request_that_was_altered_is_refused(tmp_path):
    request = x509.load_pem_x509_csr(signing_request("north", new_key()))
    altered = x509.load_der_x509_csr(request.public_bytes(serialization.Encoding.DER).replace(b"north", b"south"))
    (tmp_path / "request.pem").write_bytes(altered.public_bytes(PEM))
    with pytest.raises(InputError, match="signature is wrong"):
        requested_key(tmp_path / "request.pem")


def test_an_expired_authority_is_named_before_any_handshake(deployment):
    authority, settings, now = Kits.open(deployment.kits).authority, deployment.settings("north"), datetime.now(UTC)
    name, dates = authority.certificate.subject, (now - timedelta(9), now - timedelta(2))
    expired = x509.CertificateBuilder(name, name, authority.key.public_key(), 1, *dates)
    settings.authority.write_bytes(expired.sign(authority.key, hashes.SHA256()).public_bytes(PEM))
    with pytest.raises(InputError, match=r"authority\.pem: .* expired"):
        Credentials.of(settings)
