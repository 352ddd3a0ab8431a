"""A deployed site signs its masking key with its TLS key, and traces its neighbours' to the authority."""

from dataclasses import dataclass
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from s2cfcm_common.identity import Credentials, hosts_in, is_an_analysts, issued_by, name_of, out_of_date
from s2cfcm_common.protocol.basics import Member
from s2cfcm_common.settings.deployment import Party
from s2cfcm_site.signing import statement

_MAX_CHAIN = 8


@dataclass(frozen=True)
class CertificateSigner:
    """Signs with the site's TLS key. The files are read each time, so that a renewal needs no restart."""

    party: Party

    @property
    def name(self) -> str:
        return Credentials.of(self.party).name

    def sign(self, run: str, key: bytes) -> Member:
        own = Credentials.of(self.party)
        private: Any = load_pem_private_key(own.key, None)
        signature = private.sign(statement(run, own.name, key), *_scheme(private.public_key()))
        # Parsed and written again, since the file may hold a private key too.
        chain = b"".join(link.public_bytes(Encoding.PEM) for link in x509.load_pem_x509_certificates(own.chain))
        return Member(own.name, key, signature, chain)

    def accepts(self, run: str, member: Member) -> bool:
        authorities = x509.load_pem_x509_certificates(self.party.authority.read_bytes())
        try:
            leaf, *intermediates = x509.load_pem_x509_certificates(member.certificates)[:_MAX_CHAIN]
            public: Any = leaf.public_key()
            public.verify(member.signature, statement(run, member.name, member.key), *_scheme(public))
            return (
                name_of(leaf.subject) == member.name and _is_a_sites(leaf) and _traces(leaf, intermediates, authorities)
            )
        except (ValueError, TypeError, AttributeError, InvalidSignature, UnsupportedAlgorithm):
            return False


def _scheme(public_key: Any) -> tuple[Any, ...]:
    if isinstance(public_key, rsa.RSAPublicKey):
        return padding.PSS(padding.MGF1(SHA256()), padding.PSS.DIGEST_LENGTH), SHA256()
    return (ec.ECDSA(SHA256()),)


def _is_a_sites(certificate: x509.Certificate) -> bool:
    """The coordinator's certificate is for serving only, and an authority's is for signing."""
    uses = [part.value for part in certificate.extensions if isinstance(part.value, x509.ExtendedKeyUsage)]
    may_dial = all(ExtendedKeyUsageOID.CLIENT_AUTH in use for use in uses)
    # One that was made by other tools may allow every use. If it names a host, the coordinator could be its holder.
    may_serve = bool(hosts_in(certificate)) and all(ExtendedKeyUsageOID.SERVER_AUTH in use for use in uses)
    return may_dial and not may_serve and not _may_sign(certificate) and not is_an_analysts(certificate)


def _may_sign(certificate: x509.Certificate) -> bool:
    return any(isinstance(part.value, x509.BasicConstraints) and part.value.ca for part in certificate.extensions)


def _traces(link: x509.Certificate, intermediates: list[x509.Certificate], roots: list[x509.Certificate]) -> bool:
    for issuer in intermediates:
        if out_of_date(link) or any(issued_by(link, root) for root in roots):
            break
        if _may_sign(issuer) and issued_by(link, issuer):
            link = issuer
    return not out_of_date(link) and any(issued_by(link, root) for root in roots)
