"""A site's one outbound stream: requests come down it and replies go up."""

from collections.abc import Iterator, Sequence
from queue import SimpleQueue

import grpc

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.codec import decode, encode
from s2cfcm_common.protocol.messages import Hello, Reply
from s2cfcm_proto.v1.federation_pb2 import Uplink
from s2cfcm_proto.v1.federation_pb2_grpc import CoordinatorStub
from s2cfcm_site.site import Site


def serve(site: Site, channel: grpc.Channel, metadata: Sequence[tuple[str, str]] = ()) -> None:
    """Answer the coordinator until it ends the stream."""
    outbox: SimpleQueue[tuple[int, Reply] | None] = SimpleQueue()
    outbox.put((0, Hello()))

    def frames() -> Iterator[Uplink]:
        for exchange, reply in iter(outbox.get, None):
            yield from encode(reply, Uplink, exchange)

    stream = CoordinatorStub(channel).Join(frames(), metadata=metadata)  # type: ignore[no-untyped-call]
    try:
        for exchange, request in decode(stream):
            outbox.put((exchange, site.answer(request)))
    except grpc.RpcError as error:
        raise RunError(f"The connection to the coordinator ended: {error.details()}") from None
    finally:
        outbox.put(None)
        stream.cancel()
