"""The one way out of a site."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.messages import Feature, Prototypes, Reply, parts, payload_bytes
from s2cfcm_common.settings.policy import Policy


def release(reply: Reply, policy: Policy, audit: Path | None, run: str, exchange: int) -> Reply:
    """Let a reply out if it keeps the site's rules, once it is in the audit log.

    The reply's maker has seen to the rules; this is the backstop.
    """
    everything = list(parts(reply))
    for part in everything:
        thin_centre = isinstance(part, Prototypes) and (part.support < int(policy.min_support)).any()
        thin_mean = isinstance(part, Feature) and 0 < part.support < policy.min_support
        if thin_centre or thin_mean:
            kind = type(reply).__name__
            raise RunError(f"A {kind} was held back: it rests on fewer than {policy.min_support:g} objects.")
    if audit:
        digest = hashlib.sha256()
        for part in everything:
            if isinstance(part, np.ndarray):
                digest.update(np.ascontiguousarray(part).data)
            elif isinstance(part, str | int | float):
                digest.update(f"{part}\0".encode())
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "kind": type(reply).__name__,
            "run": run,
            "exchange": exchange,
            "shapes": [part.shape for part in everything if isinstance(part, np.ndarray)],
            "bytes": payload_bytes(reply),
            "digest": f"sha256:{digest.hexdigest()}",
        }
        _append(audit, f"{json.dumps(entry)}\n".encode())
    return reply


def _append(audit: Path, line: bytes) -> None:
    try:
        audit.parent.mkdir(parents=True, exist_ok=True)
        with audit.open("ab", buffering=0) as log:
            end = log.tell()
            try:
                while line:
                    line = line[log.write(line) :]
            except OSError:
                log.truncate(end)  # a full disk must not leave half a line
                raise
    except OSError as error:
        raise RunError(f"{audit}: {error.strerror}. Nothing is sent unless it is logged; free some space.") from None
