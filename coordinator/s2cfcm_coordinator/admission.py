"""Who a TLS caller is. gRPC has checked the chain; the name, the dates and revocation are checked here."""

import logging
import threading
from functools import lru_cache

import grpc
from cryptography import x509

from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import Credentials, name_of, out_of_date, read_certificates, read_revocations
from s2cfcm_common.logs import log
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_coordinator.server import NotAdmittedError

_parsed = lru_cache(maxsize=4096)(x509.load_pem_x509_certificate)


def server_credentials(own: Credentials) -> grpc.ServerCredentials:
    own.hosts()  # which refuses a site's certificate
    return grpc.ssl_server_credentials([(own.key, own.chain)], own.authority, require_client_auth=True)


class Admission:
    def __init__(self, settings: CoordinatorSettings) -> None:
        self._path = settings.revoked
        self._authorities = read_certificates(settings.authority)
        self._lock = threading.Lock()
        self._version = self._stamp()
        self._revocations = read_revocations(self._path, self._authorities)

    def identify(self, context: grpc.ServicerContext) -> str:
        certificate = _parsed(next(iter(context.auth_context()["x509_pem_cert"])))
        name = name_of(certificate.subject)
        if cause := out_of_date(certificate):
            raise NotAdmittedError(cause, name)
        if self.revocations().get_revoked_certificate_by_serial_number(certificate.serial_number):
            raise NotAdmittedError(f"the certificate of {name!r} has been revoked", name)
        return name

    def revocations(self) -> x509.CertificateRevocationList:
        """The list on disk, or the last sound one while that is missing or half copied."""
        with self._lock:
            if (version := self._stamp()) != self._version:
                self._version = version
                try:
                    self._revocations = read_revocations(self._path, self._authorities)
                    log("read a new revocation list", revoked=len(self._revocations))
                except InputError as error:
                    log("keeping the last revocation list", logging.ERROR, cause=str(error))
            return self._revocations

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_ctime_ns, status.st_size
