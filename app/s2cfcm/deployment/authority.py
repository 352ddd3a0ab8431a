"""A federation's certificate authority, kept in a folder that no party needs."""

import ipaddress
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from s2cfcm.deployment.handshake import require_handshake
from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import (
    ANALYSTS,
    name_of,
    out_of_date,
    read_certificates,
    read_credential,
    read_key,
    read_revocation_lists,
    read_revocations,
)
from s2cfcm_common.revocations import Revocations
from s2cfcm_common.storage import whole_file, whole_files, write_private

PEM = serialization.Encoding.PEM
LOOPBACK = ("localhost", "127.0.0.1")  # in the coordinator's certificate too, if the authority may vouch for them
_KEY_PATH = "key-path"
_AUTHORITY_DAYS = 3650
_CLOCK_SLACK = timedelta(days=1)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def write_key(path: Path, key: Any) -> None:
    with whole_file(path) as draft:
        write_private(draft, _pem(key))


def signing_request(name: str, key: ec.EllipticCurvePrivateKey) -> bytes:
    return (
        x509.CertificateSigningRequestBuilder()
        .subject_name(_subject(name))
        .sign(key, hashes.SHA256())
        .public_bytes(PEM)
    )


def requested_key(path: Path) -> tuple[str, Any]:
    """The name and public key in a signing request. Nothing else in it is used."""
    request = read_credential(path, "PEM signing request", x509.load_pem_x509_csr)
    if not request.is_signature_valid:
        raise InputError(f"{path}: its signature is wrong. Ask the site for a new request.")
    return name_of(request.subject), _sound(request.public_key(), path)


def _sound(key: Any, path: Path) -> Any:
    """A public key, if it is strong enough and of a kind that gRPC's TLS can use."""
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
        return key
    if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1 | ec.SECP384R1):
        return key
    raise InputError(f"{path}: its key is weak or of an unusable kind. Use P-256, P-384, or RSA of 2048 bits or more.")


def cannot_sign(certificate: x509.Certificate) -> str | None:
    """Why TLS would reject all that this authority signs, if its stated uses are why."""
    for part in certificate.extensions:
        if isinstance(part.value, x509.KeyUsage) and not part.value.key_cert_sign:
            return f"the key usage of {name_of(certificate.subject)!r} lacks keyCertSign"
    return None


def barred_hosts(certificate: x509.Certificate, hosts: Sequence[str]) -> list[str]:
    """Those that an authority's name constraints rule out. One such name voids a whole certificate."""

    def covers(subtree: x509.GeneralName, host: x509.GeneralName) -> bool:
        if isinstance(host, x509.IPAddress):
            return host.value in subtree.value
        domain = subtree.value.lower()
        name = host.value.lower()
        return not domain or name == domain or name.endswith(domain if domain.startswith(".") else f".{domain}")

    def is_barred(host: x509.GeneralName, limits: x509.NameConstraints) -> bool:
        permitted = [covers(own, host) for own in limits.permitted_subtrees or () if type(own) is type(host)]
        excluded = [covers(own, host) for own in limits.excluded_subtrees or () if type(own) is type(host)]
        return any(excluded) or bool(permitted and not any(permitted))

    limits = _name_constraints(certificate)
    return [host for host in hosts if limits and is_barred(_host(host), limits)]


def _name_constraints(certificate: x509.Certificate) -> x509.NameConstraints | None:
    return next((part.value for part in certificate.extensions if isinstance(part.value, x509.NameConstraints)), None)


def is_adopted(folder: Path) -> bool:
    return (folder / _KEY_PATH).exists()


def revocations(folder: Path) -> dict[int, x509.RevokedCertificate]:
    """All that an authority has revoked, by serial number. This can be read without its key."""
    path = folder / "revoked.pem"
    certificate = read_certificates(folder / "authority.pem")[0]
    listed = {entry.serial_number: entry for entry in read_revocations(path, [certificate])}
    return Revocations(path).entries(certificate) | listed


def remember_revocations(path: Path) -> None:
    """Have the lists in a file hold even after it is replaced."""
    seen = Revocations(path)
    seen.add(read_revocation_lists(path))
    seen.save()


@dataclass(frozen=True)
class Authority:
    folder: Path
    certificate: x509.Certificate
    key: Any

    @classmethod
    def found(
        cls,
        folder: Path,
        own: tuple[Path, Path] | None,
        revoked: Sequence[x509.RevokedCertificate] = (),
        hosts: Sequence[str] = (),
    ) -> Self:
        """Make a new authority in place of any other, or adopt an organisation's. An adopted key is not copied.

        An adopted one must be able to vouch for a coordinator at these `hosts`, and for a site.
        """
        folder.mkdir(mode=0o700, exist_ok=True)
        with whole_files(folder) as draft:
            if own:
                (draft / _KEY_PATH).write_text(str(own[1].absolute()), encoding="utf-8")
                certificate = read_certificates(own[0])[0]  # not its parents, which vouch for others too
            else:
                key = new_key()
                write_key(draft / "authority.key", key)
                subject = _subject(f"s2cfcm authority {secrets.token_hex(4)}")
                end = datetime.now(UTC) + timedelta(_AUTHORITY_DAYS)
                builder = _certificate(subject, subject, key.public_key(), end, signs=True)
                certificate = builder.sign(key, hashes.SHA256())
            (draft / "authority.pem").write_bytes(certificate.public_bytes(PEM))
            authority = cls.open(draft)
            if own and hosts:
                authority._require_handshake(own[0], hosts)
            authority._publish(list(revoked))
        remember_revocations(folder / "revoked.pem")
        if own:
            (folder / "authority.key").unlink(missing_ok=True)
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        certificate = read_certificates(folder / "authority.pem")[0]
        path = (
            Path((folder / _KEY_PATH).read_text(encoding="utf-8")) if is_adopted(folder) else folder / "authority.key"
        )
        key = read_key(path)
        if _sound(key.public_key(), path) != certificate.public_key():
            raise InputError(f"{path}: is not the key of the authority's first certificate. Name a matching pair.")
        if not any(isinstance(part.value, x509.BasicConstraints) and part.value.ca for part in certificate.extensions):
            raise InputError(
                f"{name_of(certificate.subject)!r} may not sign certificates. Name an authority's certificate."
            )
        if cause := cannot_sign(certificate) or out_of_date(certificate):
            raise InputError(
                f"The authority cannot sign: {cause}. Check the clock, or use another, as with `s2cfcm kit reissue`."
            )
        return cls(folder, certificate, key)

    def issue(self, name: str, public_key: Any, days: int, hosts: Sequence[str] = (), analyst: bool = False) -> bytes:
        """A site's or an analyst's certificate or, given the `hosts` that they dial, the coordinator's.

        None serves as another.
        """
        certificate = self._sign(_subject(name, analyst), public_key, days, hosts)
        if not hosts:
            with whole_file(self._issued(name, analyst) / f"{certificate.serial_number:x}.pem") as draft:
                draft.write_bytes(certificate.public_bytes(PEM))
        return certificate.public_bytes(PEM)

    def has_issued(self, name: str, analyst: bool) -> bool:
        return self._issued(name, analyst).exists()

    def revoke(self, name: str, analyst: bool = False) -> None:
        """Revoke every certificate that a site or an analyst has been issued."""
        serials = {int(path.stem, 16) for path in self._issued(name, analyst).glob("*.pem")}
        if not serials:
            whom = "an analyst" if analyst else "a site"
            raise InputError(f"No certificate has been issued to {whom} named {name!r}. Check the name.")
        earlier = revocations(self.folder)
        now = datetime.now(UTC)
        added = [x509.RevokedCertificateBuilder(serial, now).build() for serial in serials - earlier.keys()]
        self._publish([*earlier.values(), *added])
        remember_revocations(self.folder / "revoked.pem")

    def _issued(self, name: str, analyst: bool) -> Path:
        return self.folder / ("issued-analysts" if analyst else "issued") / name

    def _sign(self, subject: x509.Name, public_key: Any, days: int, hosts: Sequence[str]) -> x509.Certificate:
        signer = self.certificate
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        end = min(datetime.now(UTC) + timedelta(days), signer.not_valid_after_utc)
        builder = _certificate(subject, signer.subject, public_key, end, signs=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
        for part in signer.extensions:
            if isinstance(part.value, x509.SubjectKeyIdentifier):
                identifier = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(part.value)
                builder = builder.add_extension(identifier, critical=False)
        if hosts:
            barred = barred_hosts(signer, LOOPBACK)
            names = [hosts[0], *(host for host in hosts[1:] if host not in barred)]
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_host, names)), critical=False)
        elif _name_constraints(signer):  # with no other name, TLS would hold the common name to them as a host's
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DirectoryName(subject)]), critical=False)
        return builder.sign(self.key, hashes.SHA256())

    def _require_handshake(self, source: Path, hosts: Sequence[str]) -> None:
        if barred := barred_hosts(self.certificate, [hosts[0], *(host for host in hosts if host not in LOOPBACK)]):
            raise InputError(f"{source}: its name constraints rule out {barred[0]}. Use another address or authority.")
        key = new_key()
        server = self._sign(_subject("coordinator"), key.public_key(), 1, hosts).public_bytes(PEM)
        client = self._sign(_subject("site"), key.public_key(), 1, ()).public_bytes(PEM)
        try:
            require_handshake((_pem(key), server), (_pem(key), client), hosts[0], self.certificate.public_bytes(PEM))
        except InputError as cause:
            raise InputError(
                f"{source}: a TLS handshake fails under this authority ({cause}). It must allow certificates for "
                "servers and for clients, whose subjects are a common name alone. Use another, or omit --authority."
            ) from None

    def _publish(self, revoked: list[x509.RevokedCertificate]) -> None:
        now = datetime.now(UTC)
        builder = x509.CertificateRevocationListBuilder(self.certificate.subject, revoked_certificates=revoked)
        builder = builder.last_update(now).next_update(now + timedelta(_AUTHORITY_DAYS))
        with whole_file(self.folder / "revoked.pem") as draft:
            draft.write_bytes(builder.sign(self.key, hashes.SHA256()).public_bytes(PEM))


def _pem(key: Any) -> bytes:
    pem: bytes = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pem


def _subject(name: str, analyst: bool = False) -> x509.Name:
    if len(name.encode()) > 64:
        raise InputError(f"{name!r} is longer than the 64 bytes that a certificate allows. Shorten it.")
    unit = [x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, ANALYSTS)] if analyst else []
    return x509.Name([*unit, x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _certificate(
    subject: x509.Name, issuer: x509.Name, public_key: Any, end: datetime, signs: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    uses = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs,
        crl_sign=signs,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, public_key, x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SLACK)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(ca=signs, path_length=0 if signs else None), critical=True)
        .add_extension(uses, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
    )
