"""Who a TLS caller is. gRPC has checked the chain; the name, the dates and revocation are checked here."""

from functools import lru_cache
from pathlib import Path

import grpc
from cryptography import x509

from s2cfcm_common.errors import InputError
from s2cfcm_common.identity import Credentials, name_of, out_of_date, read_revocations
from s2cfcm_coordinator.server import NotAdmittedError

_parsed = lru_cache(maxsize=4096)(x509.load_pem_x509_certificate)


def server_credentials(own: Credentials) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials([(own.key, own.chain)], own.authority, require_client_auth=True)


class Admission:
    def __init__(self, revoked: Path) -> None:
        self._path, self._version = revoked, (0, 0)
        self._revocations = read_revocations(revoked)

    def identify(self, context: grpc.ServicerContext) -> str:
        certificate = _parsed(next(iter(context.auth_context()["x509_pem_cert"])))
        name = name_of(certificate.subject)
        if cause := out_of_date(certificate):
            raise NotAdmittedError(cause)
        if self._current().get_revoked_certificate_by_serial_number(certificate.serial_number):
            raise NotAdmittedError(f"the certificate of {name!r} has been revoked")
        return name

    def _current(self) -> x509.CertificateRevocationList:
        try:
            status = self._path.stat()
            if (version := (status.st_mtime_ns, status.st_size)) != self._version:
                self._revocations, self._version = read_revocations(self._path), version
        except (OSError, InputError):
            pass  # it is being replaced, and the last list stands until then
        return self._revocations
