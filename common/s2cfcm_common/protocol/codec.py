"""Messages to protobuf frames and back. A large array follows its message in chunks."""

import dataclasses
import math
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from google.protobuf.message import Message

from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_proto.v1.basics_pb2 import Array
from s2cfcm_proto.v1.federation_pb2 import Downlink, Uplink
from s2cfcm_proto.v1.queries_pb2 import Query

Frame = TypeVar("Frame", Uplink, Downlink)

CHUNK_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 1 << 30
MAX_ITEMS = 500_000  # in a message's lists; each costs two bytes to send and a hundred times that to hold
_INLINE_BYTES = 1 << 14
_TYPES = {number: np.dtype(name.lower()).newbyteorder("<") for name, number in Array.Type.items()}
_TYPE_NUMBERS = {dtype: number for number, dtype in _TYPES.items()}
_BODIES = {
    (kind, field.message_type.name): field.name
    for kind in (Uplink, Downlink, Query)
    for field in kind.DESCRIPTOR.oneofs_by_name["body"].fields
    if field.message_type
}


def _dataclasses_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        yield annotation
        nested = tuple(get_type_hints(annotation).values())
    else:
        nested = get_args(annotation)
    for inner in nested:
        yield from _dataclasses_in(inner)


_VALUES = {kind.__name__: kind for kind in _dataclasses_in(messages.Request | messages.Reply)}


@dataclasses.dataclass
class _Unfilled:
    """What a message may still hold, and the arrays whose chunks are still to come."""

    room: int
    items: int = MAX_ITEMS
    spaces: list[memoryview] = dataclasses.field(default_factory=list)


def encode(message: messages.Request | messages.Reply, kind: type[Frame], exchange: int) -> Iterator[Frame]:
    frame = kind(exchange=exchange)
    large: list[memoryview] = []
    _write(message, getattr(frame, _BODIES[kind, type(message).__name__]), large)
    yield frame
    for data in large:
        for start in range(0, len(data), CHUNK_BYTES):
            yield kind(chunk=bytes(data[start : start + CHUNK_BYTES]))


def decode(frames: Iterator[Frame], limit: int = MAX_MESSAGE_BYTES) -> Iterator[tuple[int, Any]]:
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


@cache
def _fields(kind: type[Message]) -> list[tuple[str, bool, bool]]:
    """Each field's name, whether it is repeated, and whether it holds messages."""
    return [(field.name, field.is_repeated, bool(field.message_type)) for field in kind.DESCRIPTOR.fields]


def _write(value: Any, proto: Any, large: list[memoryview]) -> None:
    if type(proto) is Array:
        _write_array(value, proto, large)
        return
    if type(proto) is Query:
        proto = getattr(proto, _BODIES[Query, type(value).__name__])
    proto.SetInParent()
    for name, repeated, nested in _fields(proto.__class__):
        part = getattr(value, name)
        if repeated and nested:
            for item in part:
                _write(item, getattr(proto, name).add(), large)
        elif repeated:
            getattr(proto, name).extend(part)
        elif nested:
            _write(part, getattr(proto, name), large)
        else:
            setattr(proto, name, part)


def _write_array(array: Any, proto: Any, large: list[memoryview]) -> None:
    proto.type = _TYPE_NUMBERS[array.dtype]
    proto.shape.extend(array.shape)
    if array.nbytes > _INLINE_BYTES:
        large.append(np.ascontiguousarray(array).data.cast("B"))
    else:
        proto.data = array.tobytes()


def _read(proto: Any, unfilled: _Unfilled) -> Any:
    if type(proto) is Array:
        return _read_array(proto, unfilled)
    if type(proto) is Query:
        if (body := proto.WhichOneof("body")) is None:
            raise MalformedError("a question holds no query of this protocol")
        proto = getattr(proto, body)
    values = {}
    for name, repeated, nested in _fields(proto.__class__):
        part = getattr(proto, name)
        if repeated:
            unfilled.items -= len(part)
            if unfilled.items < 0:
                raise MalformedError(f"a message lists more than {MAX_ITEMS:,} items")
            values[name] = tuple([_read(item, unfilled) for item in part[:]] if nested else part[:])
        else:
            values[name] = _read(part, unfilled) if nested else part
    return _VALUES[type(proto).__name__](**values)


def _read_array(proto: Array, unfilled: _Unfilled) -> Any:
    dtype, shape, data = _TYPES.get(proto.type), proto.shape[:5], proto.data
    if dtype is None or len(shape) > 4 or max([0, *shape]) >= 1 << 31:
        raise MalformedError("an array has an unknown type or an impossible shape")
    size = math.prod(shape) * dtype.itemsize
    unfilled.room -= size or math.prod(filter(None, shape)) * dtype.itemsize
    if unfilled.room < 0:
        raise MalformedError("a message is larger than the limit (max_message_mb)")
    if len(data) == size:
        return np.ndarray(shape, dtype, data).copy()
    if data:
        raise MalformedError("an array's data does not match its shape")
    array = np.empty(shape, dtype)
    unfilled.spaces.append(array.data.cast("B"))
    return array
