"""The one way out of a site."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.messages import Feature, Prototypes, Reply, parts, payload_bytes
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.storage import append_line


def release(reply: Reply, policy: Policy, audit: Path | None, run: str, exchange: int) -> Reply:
    """Let a reply out if it keeps the site's rules, once it is in the audit log.

    The reply's maker has seen to the rules; this is the backstop.
    """
    everything = parts(reply)
    if any(_is_thin(part, policy.min_support) for part in everything if type(part) in (Prototypes, Feature)):
        raise RunError(
            f"A {type(reply).__name__} was held back: it rests on fewer than {policy.min_support:g} objects."
        )
    if audit:
        _append(audit, _entry(everything, run, exchange))
    return reply


def _is_thin(part: Prototypes | Feature, least: float) -> bool:
    if isinstance(part, Feature):
        return 0 < part.support < least
    return bool(np.count_nonzero(part.support < int(least)))


def _entry(everything: list[Any], run: str, exchange: int) -> bytes:
    digest, shapes = hashlib.sha256(), []
    for part in everything:
        if isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
            shapes.append(part.shape)
        elif isinstance(part, (str, int, float)):
            digest.update(f"{part}\0".encode())
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "kind": type(everything[0]).__name__,
        "run": run,
        "exchange": exchange,
        "shapes": shapes,
        "bytes": payload_bytes(everything),
        "digest": f"sha256:{digest.hexdigest()}",
    }
    return f"{json.dumps(entry)}\n".encode()


def _append(audit: Path, line: bytes) -> None:
    try:
        append_line(audit, line)
    except OSError as error:
        raise RunError(f"{audit}: {error.strerror}. Nothing is sent unless it is logged; free some space.") from None
