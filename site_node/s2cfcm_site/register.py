"""A deployed site's record of the runs that it has been asked for, and of its decisions on them.

The site and `s2cfcm approve` both add lines to one log, so neither needs the other to be running.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from s2cfcm_common.errors import InputError
from s2cfcm_common.logs import printable
from s2cfcm_common.names import listed
from s2cfcm_site.audit import log_line

FILE = "runs.jsonl"
AWAITING = "awaiting approval"


@dataclass
class AskedRun:
    run: str
    name: str
    analyst: str
    asked: str
    digest: str  # of the request, which is all that an approval covers
    terms: dict[str, str]  # the request in plain words
    state: str = "running"
    detail: str = ""
    decision: str = ""  # approved or declined
    decided: dict[str, str] = field(default_factory=dict)  # by whom, when and why


class Register:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE

    def read(self) -> dict[str, AskedRun]:
        runs: dict[str, AskedRun] = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # torn by a kill
                _replay(runs, json.loads(line))
        return runs

    def add(self, run: str, state: str, **facts: Any) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        log_line(self.path, {"time": time, "run": run, "state": state, **facts})

    def awaiting(self, reference: str) -> AskedRun:
        """The one undecided run with this id or name."""
        waiting = [own for own in self.read().values() if own.state == AWAITING]
        found = [own for own in waiting if reference in (own.run, own.name)]
        if len(found) > 1:
            raise InputError(
                f"Several runs are named {reference!r}. Name one by its id: {listed([own.run for own in found])}."
            )
        if not found:
            others = f"These do: {listed([own.run for own in waiting])}." if waiting else "None does."
            raise InputError(f"No run {reference!r} awaits approval in {self.path.parent}. {others}")
        return found[0]

    def decide(self, run: AskedRun, decision: str, by: str, reason: str = "") -> None:
        self.add(run.run, decision, digest=run.digest, by=by, reason=printable(reason))


def _replay(runs: dict[str, AskedRun], event: dict[str, Any]) -> None:
    run = event["run"]
    state = event["state"]
    if "terms" in event:
        asked = AskedRun(run, event["name"], event["analyst"], event["time"], event["digest"], event["terms"])
        if run not in runs or runs[run].digest != asked.digest:
            runs[run] = asked
    own = runs[run]
    if state in ("approved", "declined"):
        if event["digest"] != own.digest:
            return
        own.decision = state
        own.decided = {key: event[key] for key in ("by", "time", "reason")}
    elif state == AWAITING and own.decision:  # the decision came as the site was asked again
        return
    own.state = state
    own.detail = event.get("reason", "")
