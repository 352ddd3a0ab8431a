"""The log of all that leaves a site."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.contents import digest, parts, payload_bytes
from s2cfcm_common.protocol.job import Job
from s2cfcm_common.protocol.messages import Ask, Reply, Request
from s2cfcm_common.storage import append_line


def log_reply(
    path: Path, run: str, exchange: int, request: Request | None, reply: Reply, job: Job | None = None
) -> None:
    """Log a reply before it is sent. Returns once the line is on the disk."""
    questions = request.questions if isinstance(request, Ask) else ()
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "kind": type(reply).__name__,
        "run": run,
        "exchange": exchange,
        "queries": [{"kind": type(asked.query).__name__, "noise": asked.noise} for asked in questions],
        "shapes": [part.shape for part in parts(reply) if isinstance(part, np.ndarray)],
        "bytes": payload_bytes(reply),
        "digest": f"sha256:{digest(reply).hex()}",
    }
    if job and job.analyst:
        entry |= {"analyst": job.analyst, "analysis": job.name}
    log_line(path, entry)


def log_line(path: Path, entry: Mapping[str, object]) -> None:
    try:
        append_line(path, f"{json.dumps(entry)}\n".encode())
    except OSError as error:
        # The path stays out of the message, which reaches the coordinator.
        raise RunError(
            f"This site's {path.name}: {error.strerror}. Nothing is sent unless it is logged; free some space."
        ) from error
