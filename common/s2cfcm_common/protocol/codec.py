"""Messages to protobuf frames and back. A large array follows its message in chunks."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_proto.v1.federation_pb2 import Array, Downlink, Uplink

Frame = TypeVar("Frame", Uplink, Downlink)

CHUNK_BYTES = 1 << 20
MOST_MESSAGE_BYTES = 1 << 30
MOST_ITEMS = 500_000  # in a message's lists; each costs two bytes to send and a hundred times that to hold
_INLINE_BYTES = 1 << 14
_TYPES = {number: np.dtype(name.lower()).newbyteorder("<") for name, number in Array.Type.items()}
_TYPE_NUMBERS = {dtype: number for number, dtype in _TYPES.items()}
_BODIES = {
    (kind, field.message_type.name): field.name
    for kind in (Uplink, Downlink)
    for field in kind.DESCRIPTOR.oneofs_by_name["body"].fields
    if field.message_type
}


@dataclasses.dataclass
class _Unfilled:
    """What a message may still hold, and the arrays whose chunks are still to come."""

    room: int
    items: int = MOST_ITEMS
    spaces: list[memoryview] = dataclasses.field(default_factory=list)


def encode(message: messages.Request | messages.Reply, kind: type[Frame], exchange: int) -> Iterator[Frame]:
    frame = kind(exchange=exchange)
    large: list[memoryview] = []
    _write(message, getattr(frame, _BODIES[kind, type(message).__name__]), large)
    yield frame
    for data in large:
        for start in range(0, len(data), CHUNK_BYTES):
            yield kind(chunk=bytes(data[start : start + CHUNK_BYTES]))


def decode(frames: Iterator[Frame], limit: int = MOST_MESSAGE_BYTES) -> Iterator[tuple[int, Any]]:
    """Each whole message on a stream, with its exchange number. `limit` bounds the bytes of its arrays."""
    for frame in frames:
        body = frame.WhichOneof("body")
        if body is None or body == "chunk":
            raise MalformedError("a frame holds no message of this protocol")
        unfilled = _Unfilled(limit)
        message = _read(getattr(frame, body), unfilled)
        for space in unfilled.spaces:
            for start in range(0, len(space), CHUNK_BYTES):
                following = next(frames, None)
                if following is None:
                    return
                chunk = following.chunk
                if len(chunk) != min(CHUNK_BYTES, len(space) - start):
                    raise MalformedError("an array's chunks do not add up to its shape")
                space[start : start + len(chunk)] = chunk
        yield frame.exchange, message


def _write(value: Any, proto: Any, large: list[memoryview]) -> None:
    proto.SetInParent()
    if isinstance(value, np.ndarray):
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        proto.type = _TYPE_NUMBERS[array.dtype]
        proto.shape.extend(value.shape)
        if array.nbytes > _INLINE_BYTES:
            large.append(array.data.cast("B"))
        else:
            proto.data = array.tobytes()
        return
    for field in proto.DESCRIPTOR.fields:
        part = getattr(value, field.name)
        if field.is_repeated and field.message_type:
            for item in part:
                _write(item, getattr(proto, field.name).add(), large)
        elif field.is_repeated:
            getattr(proto, field.name).extend(part)
        elif field.message_type:
            _write(part, getattr(proto, field.name), large)
        else:
            setattr(proto, field.name, part)


def _read(proto: Any, unfilled: _Unfilled) -> Any:
    if isinstance(proto, Array):
        return _read_array(proto, unfilled)

    def read_field(field: FieldDescriptor) -> Any:
        part = getattr(proto, field.name)
        if field.is_repeated:
            unfilled.items -= len(part)
            if unfilled.items < 0:
                raise MalformedError(f"a message lists more than {MOST_ITEMS:,} items")
            return tuple(_read(item, unfilled) if field.message_type else item for item in part)
        return _read(part, unfilled) if field.message_type else part

    kind = getattr(messages, proto.DESCRIPTOR.name)
    return kind(**{field.name: read_field(field) for field in proto.DESCRIPTOR.fields})


def _read_array(proto: Array, unfilled: _Unfilled) -> Any:
    if proto.type not in _TYPES or len(proto.shape) > 4 or max(proto.shape, default=0) >= 1 << 31:
        raise MalformedError("an array has an unknown type or an impossible shape")
    dtype, shape, data = _TYPES[proto.type], tuple(proto.shape), proto.data
    size = math.prod(shape) * dtype.itemsize
    unfilled.room -= math.prod(filter(None, shape)) * dtype.itemsize
    if unfilled.room < 0:
        raise MalformedError("a message is larger than the limit (max_message_mb)")
    if len(data) == size:
        return np.frombuffer(data, dtype).reshape(shape).copy()
    if data:
        raise MalformedError("an array's data does not match its shape")
    array = np.empty(shape, dtype)
    unfilled.spaces.append(array.data.cast("B"))
    return array
