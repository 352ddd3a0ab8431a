"""What a message holds: its parts, their size and their digest."""

import hashlib
from typing import Any

import numpy as np

_NUMBERS = int, float, np.integer, np.floating, np.bool_


def digest(message: Any) -> bytes:
    """The SHA-256 of a message's content. Messages that differ in any field or shape differ in this."""
    content = hashlib.sha256()
    for part in parts(message):
        if type(part) is np.ndarray:
            content.update(repr(part.shape).encode())
            content.update(np.ascontiguousarray(part).data)
        elif isinstance(part, _NUMBERS):  # a number is the same on either side of the wire, whatever its type
            is_exact = not isinstance(part, int) or float(part) == part
            content.update((float(part).hex() if is_exact else str(part)).encode())
        elif isinstance(part, str | bytes):
            content.update(repr(str(part) if isinstance(part, str) else part).encode())
        else:
            content.update(f"({len(part)}".encode() if type(part) is tuple else type(part).__name__.encode())
        content.update(b"\0")
    return content.digest()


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
