"""Who a TLS caller is. gRPC has checked the chain; the name, the dates and revocation are checked here."""

import logging
import threading
from dataclasses import dataclass
from functools import lru_cache

import grpc
from cryptography import x509

from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import (
    Credentials,
    is_an_analysts,
    issued_by,
    name_of,
    out_of_date,
    read_certificates,
    read_revocation_lists,
    read_revocations,
)
from s2cfcm_common.logs import log
from s2cfcm_common.revocations import Revocations, serials_in
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_common.settings.loading import stamp
from s2cfcm_coordinator.server import NotAdmittedError

_MAX_CALLERS = 4096  # whose chains are remembered

_parsed = lru_cache(_MAX_CALLERS)(x509.load_pem_x509_certificates)


def server_credentials(own: Credentials) -> grpc.ServerCredentials:
    own.hosts()  # which refuses a site's certificate
    return grpc.ssl_server_credentials([(own.key, own.chain)], own.authority, require_client_auth=True)


@dataclass(frozen=True)
class Caller:
    name: str
    is_analyst: bool
    chain: bytes  # as PEM


class Admission:
    def __init__(self, settings: CoordinatorSettings) -> None:
        self._path = settings.revoked
        self._trusted = read_certificates(settings.authority)
        self._authorities = self._trusted + read_certificates(settings.certificate)[1:]
        self._lock = threading.Lock()
        self._refusal = lru_cache(_MAX_CALLERS)(self._judge)
        self._version = stamp(self._path)
        self._revocations = Revocations(self._path)
        read_revocations(self._path, self._authorities)  # which refuses another federation's file
        self._read_lists()

    def identify(self, context: grpc.ServicerContext) -> str:
        """The calling site."""
        caller = self.caller(context)
        if caller.is_analyst:
            raise NotAdmittedError(f"the certificate of {caller.name!r} is an analyst's, and not a site's")
        return caller.name

    def caller(self, context: grpc.ServicerContext) -> Caller:
        peer = context.auth_context()
        shown = b"\n".join([*peer["x509_pem_cert"], *peer.get("x509_pem_cert_chain", ())])
        certificate = _parsed(shown)[0]
        name = name_of(certificate.subject)
        is_analyst = is_an_analysts(certificate)
        if cause := out_of_date(certificate) or self.refusal(shown):
            raise NotAdmittedError(cause, "" if is_analyst else name)
        return Caller(name, is_analyst, shown)

    def refusal(self, chain: bytes) -> str | None:
        """Why the holder of this PEM chain is refused, whatever its dates."""
        with self._lock:
            self._refresh()
            return self._refusal(chain)

    def revocations(self) -> Revocations:
        """The lists on disk, and all that were there before."""
        with self._lock:
            self._refresh()
            return self._revocations

    def _judge(self, shown: bytes) -> str | None:
        """Why the holder of this PEM chain is refused, if it is."""
        certificate, *intermediates = _parsed(shown)
        name = name_of(certificate.subject)
        chain = _with_issuers(certificate, [*intermediates, *self._trusted])
        if not any(link in self._trusted for link in chain):
            return f"the certificate of {name!r} cannot be traced to the authority"
        revoked = self._revocations.first_revoked(chain)
        if revoked is None:
            return None
        if revoked == certificate:
            return f"the certificate of {name!r} has been revoked"
        return f"the certificate of {name!r} rests on {name_of(revoked.subject)!r}, which has been revoked"

    def _refresh(self) -> None:
        if (version := stamp(self._path)) == self._version:
            return
        self._version = version
        try:
            self._read_lists()
            read_revocations(self._path, self._authorities)
            log("read a new revocation list", revoked=len(self._revocations))
        except InputError as error:  # missing, half copied or another federation's
            log("keeping the last revocation list", logging.ERROR, cause=str(error))

    def _read_lists(self) -> None:
        lists = read_revocation_lists(self._path)
        self._revocations.add(lists)
        self._refusal.cache_clear()
        if lacking := len(self._revocations) - len(serials_in(lists)):
            log("the revocation list lacks earlier revocations, which still hold", logging.WARNING, lacking=lacking)
        try:
            self._revocations.save()
        except InputError as error:
            log("revocations will not outlast a restart", logging.ERROR, cause=str(error))


def _with_issuers(certificate: x509.Certificate, candidates: list[x509.Certificate]) -> list[x509.Certificate]:
    """A certificate and all above it, by every path: gRPC does not say which one it verified."""
    chain = [certificate]
    for link in chain:  # which grows meanwhile
        for candidate in candidates:
            if candidate not in chain and issued_by(link, candidate):
                chain.append(candidate)
    return chain
