"""A site's one outbound stream: requests come down it and replies go up."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue

import grpc

from s2cfcm_common.errors import RunError, S2CFCMError
from s2cfcm_common.kernels.compiler import one_blas_thread
from s2cfcm_common.logs import log, printable
from s2cfcm_common.protocol.channels import is_untrusted
from s2cfcm_common.protocol.codec import MAX_MESSAGE_BYTES, decode, encode
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_common.protocol.messages import PROTOCOL, Conclude, Describe, Reply
from s2cfcm_proto.v1.federation_pb2 import Ping, Uplink, Welcome
from s2cfcm_proto.v1.federation_pb2_grpc import CoordinatorStub
from s2cfcm_site.site import Site

_FIRST_WAIT, _LONGEST_WAIT = 0.1, 5.0
_SECONDS_BETWEEN_LOGS = 60
_KNOCK_SECONDS = 20.0
_SECONDS_BETWEEN_LOOKS = 0.25  # at whether an idle site has changed
_REFUSALS = {
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.ALREADY_EXISTS,
    grpc.StatusCode.UNIMPLEMENTED,
}
_UNREADABLE = ("larger than max", "Exception deserializing")


class DisconnectedError(RunError):
    """A stream ended for a reason that may pass."""


class TurnedAwayError(RunError):
    """One end will not talk to the other, and trying again would not help."""


class ShutOutError(TurnedAwayError):
    """This process's certificate has been revoked, or another process has taken over with it."""


class NotInvitedError(TurnedAwayError):
    """The coordinator's present run is for other sites."""


class TableChangedError(RunError):
    """The run began on another table or other settings, so this site can join only a later one."""


def knock(channel: grpc.Channel, seconds: float = _KNOCK_SECONDS) -> Welcome:
    """Ask whether this site would be admitted. Nothing is sent but its certificate."""
    try:
        welcome: Welcome = CoordinatorStub(channel).Check(Ping(), timeout=seconds)  # type: ignore[no-untyped-call]
    except grpc.RpcError as error:
        raise explained(error) from None
    if welcome.protocol != PROTOCOL:
        raise TurnedAwayError(
            f"The coordinator speaks protocol {welcome.protocol}, not {PROTOCOL}. Install the same version of s2cfcm."
        )
    return welcome


def serve(
    site: Site,
    channel: grpc.Channel,
    metadata: Sequence[tuple[str, str]] = (),
    limit: int = MAX_MESSAGE_BYTES,
    welcome: Welcome | None = None,
) -> bool:
    """Answer the coordinator until a run concludes. An error is raised after the coordinator has been told.

    False if there was no result, and the site should dial again: the run was abandoned, or the greeting went stale.
    """
    outbox: SimpleQueue[tuple[int, Reply] | None] = SimpleQueue()
    outbox.put((0, site.hello(welcome)))

    def frames() -> Iterator[Uplink]:
        for exchange, reply in iter(outbox.get, None):
            yield from encode(reply, Uplink, exchange)

    stream = CoordinatorStub(channel).Join(frames(), metadata=metadata)  # type: ignore[no-untyped-call]
    guard, last = Guard(), 0
    engaged = threading.Event()
    if welcome:
        threading.Thread(target=_hang_up_if_stale, args=(site, stream, engaged), daemon=True).start()
    try:
        with one_blas_thread():
            for exchange, request in decode(stream, limit):
                engaged.set()
                if exchange <= last or (last == 0 and not isinstance(request, Describe | Conclude)):
                    raise MalformedError(f"request {exchange} is stale, or comes before any run")
                last = exchange
                guard.request(request)
                reply = site.answer(exchange, request)
                guard.reply(reply, own=True)
                outbox.put((exchange, reply))
                if isinstance(request, Describe):
                    log("joined a run", run=site.run)
                if isinstance(request, Conclude):
                    return not request.abandoned
        raise DisconnectedError("the coordinator ended the stream")
    except grpc.RpcError as error:
        if stream.cancelled():
            return False
        if isinstance(cause := explained(error), TableChangedError):
            site.forget()  # the table may yet be restored
        raise cause from None
    except DisconnectedError:
        raise
    except Exception as error:
        outbox.put((last, site.refuse(last, error)))
        if isinstance(error, MalformedError):
            raise MalformedError(f"A message from the coordinator was refused: {printable(str(error))}.") from None
        if isinstance(error, S2CFCMError | MemoryError):
            raise
        raise RunError(f"Request {last} could not be answered: {error!r}") from error
    except BaseException:
        stream.cancel()
        raise
    finally:
        engaged.set()
        outbox.put(None)
        _await_end(stream)


def _hang_up_if_stale(site: Site, stream: "grpc.Future[object]", engaged: threading.Event) -> None:
    while not engaged.wait(_SECONDS_BETWEEN_LOOKS):
        if site.is_hello_stale():
            stream.cancel()
            return


def explained(error: grpc.RpcError) -> RunError:
    details = printable(error.details() or "")
    if is_untrusted(details):
        return TurnedAwayError(
            f"The coordinator's certificate is not trusted for this address: {details}. Run `s2cfcm check`."
        )
    if any(sign in details for sign in _UNREADABLE):
        return TurnedAwayError(f"A message was too large or could not be read: {details}")
    if error.code() == grpc.StatusCode.NOT_FOUND:
        return NotInvitedError(f"The coordinator refused this site: {details}. Ask for it to be added to `sites`.")
    if error.code() == grpc.StatusCode.ABORTED:
        return TableChangedError(f"The coordinator refused this site: {details}")
    if error.code() == grpc.StatusCode.ALREADY_EXISTS or details.endswith("has been revoked"):
        return ShutOutError(f"The coordinator refused this site: {details}")
    if error.code() in _REFUSALS:
        return TurnedAwayError(f"The coordinator refused this site: {details}")
    return DisconnectedError(details)


def _await_end(stream: "grpc.Future[object]") -> None:
    """Give the last reply time to arrive."""
    try:
        stream.exception(timeout=2)
    except (grpc.FutureTimeoutError, grpc.FutureCancelledError):
        stream.cancel()


def serve_until_concluded(site: Site, dial: Callable[[], grpc.Channel], limit: int) -> None:
    """`serve`, reconnecting with back-off for as long as it takes."""
    wait, logged = _FIRST_WAIT, -float("inf")
    while True:
        began, stood = time.monotonic(), (site.run, site.rounds)
        try:
            with dial() as channel:
                welcome = knock(channel)  # so that the audit log does not fill with greetings that never left
                if serve(site, channel, limit=limit, welcome=welcome):
                    return
            continue
        except DisconnectedError as cause:
            if (site.run, site.rounds) != stood or time.monotonic() - began > _LONGEST_WAIT:
                wait = _FIRST_WAIT
            if wait == _FIRST_WAIT or time.monotonic() - logged > _SECONDS_BETWEEN_LOGS:
                log("no connection to the coordinator; trying again", logging.WARNING, cause=str(cause))
                logged = time.monotonic()
        time.sleep(wait * random.uniform(0.5, 1))
        wait = min(2 * wait, _LONGEST_WAIT)
