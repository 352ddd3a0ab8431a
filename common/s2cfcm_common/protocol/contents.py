"""What a message holds: its parts, their size and their digest."""

import hashlib
import struct
from collections.abc import Callable, Iterable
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
            _hash(vars(value).values(), add)
        else:
            add(f"={str(value) if isinstance(value, str) else value!r};".encode())


def parts(message: Any, found: list[Any] | None = None) -> list[Any]:
    """A message and everything nested in it, in the order of the fields."""
    found = [] if found is None else found
    found.append(message)
    for part in message if type(message) is tuple else vars(message).values():
        if type(part) is tuple or hasattr(part, "__dict__"):
            parts(part, found)
        else:
            found.append(part)
    return found


def payload_bytes(everything: list[Any]) -> int:
    """The size of the numbers and text among a message's `parts`, without the transport's framing."""
    size = 0
    for part in everything:
        if type(part) is np.ndarray:
            size += part.nbytes
        elif isinstance(part, (int, float)):
            size += 8
        elif isinstance(part, str):
            size += len(part.encode())
        elif isinstance(part, bytes):
            size += len(part)
    return size
