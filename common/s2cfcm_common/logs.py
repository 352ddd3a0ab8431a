"""Structured logs: an event in plain words, and its fields."""

import json
import logging
import sys
from datetime import UTC, datetime

_MAX_QUOTED = 2000

logger = logging.getLogger("s2cfcm")
logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, event, extra={"fields": fields})


def printable(text: str) -> str:
    """Return another party's text, cut short and with nothing that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:_MAX_QUOTED])


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        fields = getattr(record, "fields", {})
        if self._as_json:
            head = {"time": time.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            return json.dumps(head | {"event": record.getMessage()} | fields, default=str)
        # Values may come from another party, and JSON keeps their control characters off the terminal.
        pairs = (f"{key}={json.dumps(value, default=str, ensure_ascii=False)}" for key, value in fields.items())
        return "  ".join([f"{time.astimezone():%H:%M:%S}", record.getMessage(), *pairs])


def log_to_stderr() -> None:
    """Lines for people on a terminal, and JSON lines anywhere else."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=not sys.stderr.isatty()))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
