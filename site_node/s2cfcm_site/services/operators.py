"""The keys by which a site's listener and its operators know each other.

Each end has a self-signed certificate that can sign no other, and trusts only the other end's. The federation's
authority is not trusted here, so its certificates admit neither another site nor the coordinator.
"""

import os
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import out_of_date, read_certificates, read_key
from s2cfcm_common.storage import whole_files, write_private

SERVER_NAME = "localhost"  # whatever the address: only one certificate is trusted, so its name adds nothing
_PURPOSES = {"listener": ExtendedKeyUsageOID.SERVER_AUTH, "operator": ExtendedKeyUsageOID.CLIENT_AUTH}
_LIFE = timedelta(days=3650)
_CLOCK_SLACK = timedelta(days=1)
_RENEW = "For new keys, delete the folder and restart the site."


def listener_credentials(folder: Path) -> grpc.ServerCredentials:
    """Return the listener's credentials, making both ends' keys on first use."""
    if not any((folder / f"{end}.pem").exists() for end in _PURPOSES):
        _make(folder)
    key, certificate, operator = _read(folder, "listener", "operator")
    for path in folder.glob("*.key"):
        if path.stat().st_mode & 0o007:
            raise InputError(f"{path}: is open to every user of this machine. Run `chmod 600` on it. {_RENEW}")
    return grpc.ssl_server_credentials([(key, certificate)], operator, require_client_auth=True)


def operator_credentials(folder: Path) -> grpc.ChannelCredentials:
    if not os.access(folder / "operator.key", os.R_OK):
        raise InputError(
            f"{folder / 'operator.key'}: is missing, or not yours to read. The site makes it when it first starts "
            "with `services` on; call as the user that runs the site, or name a copy under services.credentials."
        )
    key, certificate, listener = _read(folder, "operator", "listener")
    return grpc.ssl_channel_credentials(listener, key, certificate)


def _read(folder: Path, end: str, other: str) -> tuple[bytes, bytes, bytes]:
    """Return one end's key and certificate, and the other's certificate. A failed handshake would explain little."""
    key = folder / f"{end}.key"
    own = folder / f"{end}.pem"
    theirs = folder / f"{other}.pem"
    try:
        certificates = read_certificates(own) + read_certificates(theirs)
        matched = read_key(key).public_key() == certificates[0].public_key()
    except InputError:
        matched = False
    if not matched:
        raise InputError(f"{folder}: {key.name}, {own.name} or {theirs.name} is missing or damaged. {_RENEW}")
    for certificate in certificates:
        if cause := out_of_date(certificate):
            raise InputError(f"{folder}: {cause}. Check this machine's clock. {_RENEW}")
    return key.read_bytes(), own.read_bytes(), theirs.read_bytes()


def _make(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name a writable folder under services.credentials.") from None
    now = datetime.now(UTC)
    with whole_files(folder) as draft:
        for end, purpose in _PURPOSES.items():
            key = ec.generate_private_key(ec.SECP256R1())
            name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"s2cfcm {end} {secrets.token_hex(4)}")])
            certificate = (
                x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
                .not_valid_before(now - _CLOCK_SLACK)
                .not_valid_after(now + _LIFE)
                .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
                .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
                .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
                .sign(key, hashes.SHA256())
            )
            write_private(draft / f"{end}.key", key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            write_private(draft / f"{end}.pem", certificate.public_bytes(Encoding.PEM))
