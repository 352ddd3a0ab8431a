"""What a message holds: its parts, their size and their digest."""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

_NUMBERS = float, int, np.floating, np.integer, np.bool_
_DOUBLE = struct.Struct("<cd")


def digest(message: Any) -> bytes:
    """The SHA-256 of a message's content. Messages that differ in any field or shape differ in this."""
    content = hashlib.sha256()
    _hash((message,), content.update)
    return content.digest()


def _hash(values: Iterable[Any], add: Callable[[Any], None]) -> None:
    """Each value's bytes begin with its kind and say where they end, so no two contents give the same."""
    for value in values:
        # A number is the same on either side of the wire, whatever its type.
        if isinstance(value, _NUMBERS) and (type(value) is not int or float(value) == value):
            add(_DOUBLE.pack(b"#", value))
        elif type(value) is np.ndarray:
            add(f"[{value.shape}{value.nbytes}:".encode())
            add(np.ascontiguousarray(value).data)
        elif type(value) is tuple:
            add(b"(%d:" % len(value))
            _hash(value, add)
        elif hasattr(value, "__dataclass_fields__"):
            add(f"<{type(value).__name__}:".encode())
            _hash(fields_of(value).values(), add)
        else:
            add(f"={str(value) if isinstance(value, str) else value!r};".encode())


def fields_of(message: Any) -> dict[str, Any]:
    """A dataclass's values by name. Unlike `vars`, it leaves out cached properties."""
    values: dict[str, Any] = vars(message)
    if len(values) == len(message.__dataclass_fields__):
        return values
    return {name: values[name] for name in message.__dataclass_fields__}


def parts(message: Any) -> Iterator[Any]:
    """A message and everything nested in it, in the order of the fields."""
    yield message
    if type(message) is tuple or hasattr(message, "__dataclass_fields__"):
        for part in message if type(message) is tuple else fields_of(message).values():
            yield from parts(part)


def payload_bytes(message: Any, known: dict[int, int] | None = None) -> int:
    """The size of a message's numbers and text, without the transport's framing.

    `known` keeps the sizes of nested messages by identity, since the sites' requests share most of theirs.
    """
    known = {} if known is None else known
    size = 0
    for part in message if type(message) is tuple else fields_of(message).values():
        if isinstance(part, _NUMBERS):
            size += 8
        elif type(part) is np.ndarray:
            size += part.nbytes
        elif isinstance(part, (str, bytes)):
            size += len(part.encode() if isinstance(part, str) else part)
        elif type(part) is tuple or hasattr(part, "__dataclass_fields__"):
            if id(part) not in known:
                known[id(part)] = payload_bytes(part, known)
            size += known[id(part)]
    return size
