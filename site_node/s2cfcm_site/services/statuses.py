"""Failures as gRPC statuses, and back."""

import grpc

from s2cfcm_common.clustering.objects import UnsuitableError
from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.logs import printable
from s2cfcm_site.services.workspace import NameTakenError, UnknownNameError

_MAX_DETAIL_BYTES = 2000  # a status travels in a header, where a byte may take three
_CODES: dict[type[S2CFCMError], grpc.StatusCode] = {
    UnknownNameError: grpc.StatusCode.NOT_FOUND,
    NameTakenError: grpc.StatusCode.ALREADY_EXISTS,
    UnsuitableError: grpc.StatusCode.FAILED_PRECONDITION,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
}


class StatusError(RunError):
    """A failure whose status is already known."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(details)
        self.code = code


def status_of(error: Exception) -> tuple[grpc.StatusCode, str]:
    """Return the status and details with which the listener reports an error."""
    if isinstance(error, MemoryError):
        return grpc.StatusCode.RESOURCE_EXHAUSTED, "The site ran out of memory. Use fewer objects or features."
    if isinstance(error, StatusError):
        return error.code, str(error)
    details = str(error) if isinstance(error, S2CFCMError) else f"The call failed: {error!r}"
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), grpc.StatusCode.INTERNAL)
    return code, details.encode(errors="replace")[:_MAX_DETAIL_BYTES].decode(errors="ignore")


def explained(error: grpc.RpcError, address: str) -> S2CFCMError:
    """Return the error that a client raises for a failed call."""
    code = error.code()
    details = printable(error.details() or "")
    if code == grpc.StatusCode.UNAVAILABLE:
        details = (
            f"No answer from the site's services at {address}. Check that the site is running with `services` on, "
            f"and that these are its own credentials. ({details})"
        )
    elif code == grpc.StatusCode.DEADLINE_EXCEEDED:
        details = "The call passed its deadline and was stopped. Allow it longer, or ask for less."
    kind = next((kind for kind, known in _CODES.items() if known == code), None)
    return kind(details) if kind else StatusError(code, details)
