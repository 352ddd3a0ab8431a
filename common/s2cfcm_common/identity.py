"""A party's credentials, and what a certificate says about its holder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.deployment import Holder

Parsed = TypeVar("Parsed")

ANALYSTS = "s2cfcm analysts"  # the organisational unit in an analyst's certificate
_MIN_SECRET_BYTES = 16
_CERTIFICATE_START = b"-----BEGIN CERTIFICATE-----"


def read_credential(path: Path, what: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Put the kit's {what} there.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise InputError(f"{path}: is not a usable {what}. Copy it from the kit again, unchanged.") from None


def read_certificates(path: Path) -> list[x509.Certificate]:
    return read_credential(path, "PEM certificate", x509.load_pem_x509_certificates)


def read_key(path: Path) -> PrivateKeyTypes:
    return read_credential(path, "unencrypted PEM private key", lambda pem: load_pem_private_key(pem, None))


def read_revocation_lists(path: Path) -> list[x509.CertificateRevocationList]:
    """Every list in a file, whoever signed it."""

    def parse(content: bytes) -> list[x509.CertificateRevocationList]:
        # Split at any start of a block, so that a file cut short within a later list fails as a whole.
        blocks = re.split(rb"(?=-----BEGIN)", content)[1:]
        lists = [x509.load_pem_x509_crl(block) for block in blocks if not block.startswith(_CERTIFICATE_START)]
        if not lists:
            raise ValueError("holds no list")
        return lists

    return read_credential(path, "PEM revocation list", parse)


def read_revocations(path: Path, authorities: Sequence[x509.Certificate]) -> list[x509.RevokedCertificate]:
    """The entries of the lists that these authorities signed. There must be such a list."""
    lists = read_revocation_lists(path)
    own = [listed for listed in lists if any(signed_by(listed, authority) for authority in authorities)]
    if not own:
        raise InputError(f"{path}: is another authority's revocation list. Copy it from this federation's kit.")
    return [entry for listed in own for entry in listed]


def signed_by(listed: x509.CertificateRevocationList, authority: x509.Certificate) -> bool:
    key: Any = authority.public_key()
    return listed.issuer == authority.subject and listed.is_signature_valid(key)


def read_id_secret(path: Path) -> bytes:
    def parse(content: bytes) -> bytes:
        if len(content.strip()) < _MIN_SECRET_BYTES:
            raise ValueError("too short to be a secret")
        return content.strip()

    return read_credential(path, "id secret", parse)


def name_of(subject: x509.Name) -> str:
    return "".join(str(part.value) for part in subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[:1])


def is_an_analysts(certificate: x509.Certificate) -> bool:
    units = certificate.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATIONAL_UNIT_NAME)
    return any(unit.value == ANALYSTS for unit in units)


def hosts_in(certificate: x509.Certificate) -> list[str]:
    alternatives = [
        part.value for part in certificate.extensions if isinstance(part.value, x509.SubjectAlternativeName)
    ]
    return [str(name.value) for names in alternatives for name in names if not isinstance(name, x509.DirectoryName)]


def out_of_date(certificate: x509.Certificate) -> str | None:
    """Why a certificate is not valid now, if it is not."""
    now = datetime.now(UTC)
    name = name_of(certificate.subject)
    if now > certificate.not_valid_after_utc:
        return f"the certificate of {name!r} expired on {certificate.not_valid_after_utc:%Y-%m-%d}"
    if now < certificate.not_valid_before_utc:
        return f"the certificate of {name!r} is not valid until {certificate.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
    return None


@dataclass(frozen=True)
class Credentials:
    """PEM text for TLS, checked first, because a failed handshake explains little."""

    authority: bytes
    chain: bytes
    key: bytes = field(repr=False)
    certificate: x509.Certificate
    path: Path

    @classmethod
    def of(cls, party: Holder) -> Self:
        authorities = read_certificates(party.authority)
        chain = read_certificates(party.certificate)
        if read_key(party.key).public_key() != chain[0].public_key():
            raise InputError(f"{party.key}: is not the key of {party.certificate}. Take both from one kit.")
        issuers = [authority for authority in authorities if issued_by(chain[-1], authority)]
        if not issuers:
            raise InputError(f"{party.certificate}: was not issued by {party.authority}. Take both from one kit.")
        for cause in filter(None, map(out_of_date, chain)):
            raise InputError(f"{party.certificate}: {cause}. Check this machine's clock, or use `s2cfcm kit renew`.")
        if all(map(out_of_date, issuers)):
            raise InputError(
                f"{party.authority}: {out_of_date(issuers[0])}. Check the clock, or use `s2cfcm kit reissue`."
            )
        trusted, own, key = (path.read_bytes() for path in (party.authority, party.certificate, party.key))
        return cls(trusted, own, key, chain[0], party.certificate)

    @property
    def name(self) -> str:
        return name_of(self.certificate.subject)

    def hosts(self) -> list[str]:
        """The names by which sites may dial the holder, which must be a coordinator."""
        if hosts := hosts_in(self.certificate):
            return hosts
        raise InputError(f"{self.path}: names no host, so it is not a coordinator's. Use the coordinator's kit.")


def issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True
