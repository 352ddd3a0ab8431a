"""A standing coordinator's queue. Each change is a line in a log, and is on the disk before anyone is told of it."""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.logs import log
from s2cfcm_common.settings.submission import ENDED, MAX_QUEUED, Draft
from s2cfcm_common.storage import append_line
from s2cfcm_coordinator.driver import State

FILE = "queue.jsonl"
FORMAT = 1


@dataclass
class QueuedJob:
    """Its fields are guarded by the queue's lock."""

    run: str  # also the name of its folder
    submission: str
    name: str
    analyst: str
    submitted: str
    swept: dict[str, Any]
    keys: dict[str, Any]  # this and the next are dropped when it ends
    certificate: str
    sites: tuple[str, ...] = ()  # fixed when it first starts
    attempt: str = ""  # the run's name at the sites, which is another once a quorum has begun it again
    state: str = "queued"
    detail: str = ""
    bad_input: bool = False
    ended: str = ""


class JobQueue:
    """`halt` is called when the running job is cancelled."""

    def __init__(self, folder: Path, halt: Callable[[], None]) -> None:
        self._path = folder / FILE
        self._halt = halt
        self._changed = threading.Condition()
        self._jobs: dict[str, QueuedJob] = {}
        self._tokens: dict[tuple[str, str], str] = {}  # each submission's id, by its analyst and token

    def load(self) -> None:
        """Replay the log. The caller must hold the folder's lock."""
        if not self._path.exists():
            self._append({"event": "begun", "format": FORMAT})
        with self._changed, self._path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    self._replay(json.loads(line))
                except InputError:
                    raise
                except (ValueError, KeyError, TypeError):
                    if line.strip():  # torn by a kill, so that nobody was told of it
                        log("passing over an unreadable line", logging.WARNING, file=self._path, line=number)

    def submit(self, analyst: str, certificate: str, token: str, drafts: Sequence[Draft]) -> list[QueuedJob]:
        with self._changed:
            if earlier := self.submitted(analyst, token):
                return earlier
            if (waiting := len(self.open())) + len(drafts) > MAX_QUEUED:
                raise InputError(
                    f"The queue holds {waiting:,} runs, and its limit is {MAX_QUEUED:,}. Wait, or cancel some."
                )
            is_sweep = len(drafts) > 1
            names = self._new_names(len(drafts) + 1 if is_sweep else 1)  # a sweep has an id of its own
            runs = [{"run": run, **vars(draft)} for run, draft in zip(names, drafts, strict=False)]
            whose = {"analyst": analyst, "certificate": certificate, "token": token}
            self._record({"event": "submitted", "submission": names[-1], **whose, "runs": runs})
            return self.find(names[-1])

    def submitted(self, analyst: str, token: str) -> list[QueuedJob]:
        with self._changed:
            return self.find(self._tokens[analyst, token]) if (analyst, token) in self._tokens else []

    def all(self) -> list[QueuedJob]:
        with self._changed:
            return list(self._jobs.values())

    def open(self) -> list[QueuedJob]:
        return [job for job in self.all() if job.state not in ENDED]

    def find(self, reference: str) -> list[QueuedJob]:
        """A run or a sweep by its id, or the latest submission with this name."""
        jobs = self.all()
        if found := [job for job in jobs if reference in (job.run, job.submission, job.attempt or job.run)]:
            return found
        if named := [job for job in jobs if reference and job.name == reference]:
            return [job for job in named if job.submission == named[-1].submission]
        raise InputError(f"There is no run {reference[:200]!r}. `s2cfcm status` lists the runs.")

    def start(self, job: QueuedJob, sites: Sequence[str]) -> bool:
        """Mark the job as running. Return False if it has been cancelled meanwhile."""
        with self._changed:
            if job.state in ENDED:
                return False
            if not job.sites:
                self._record({"event": "started", "run": job.run, "sites": list(sites)})
            self.mark(job, "running", "")
            return True

    def mark(self, job: QueuedJob, state: str, detail: str) -> None:
        """Set a passing state, which is not logged because a restart need not remember it."""
        with self._changed:
            if job.state not in ENDED:
                job.state = state
                job.detail = detail

    def end(self, job: QueuedJob, state: str, detail: str = "", bad_input: bool = False) -> None:
        """A job ends once, except that results which a cancellation came too late to stop are kept."""
        with self._changed:
            if job.state in ENDED and state != "finished":
                return
            was_running = job.state == "running"
            self._record(
                {
                    "event": "ended",
                    "run": job.run,
                    "attempt": job.attempt,
                    "state": state,
                    "detail": detail,
                    "bad_input": bad_input,
                }
            )
            log("a run has ended", run=job.run, analyst=job.analyst, state=state, detail=detail)
            if was_running and state == "cancelled":
                self._halt()

    def await_end(self, jobs: Sequence[QueuedJob], seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: all(job.state in ENDED for job in jobs), seconds)

    def _new_names(self, count: int) -> list[str]:
        names: set[str] = set()
        while len(names) < count:
            if (name := State.begin(()).run) not in self._jobs:
                names.add(name)
        return sorted(names)

    def _record(self, event: dict[str, Any]) -> None:
        event = {"time": datetime.now(UTC).isoformat(timespec="seconds")} | event
        self._append(event)
        self._replay(event)
        self._changed.notify_all()

    def _append(self, event: dict[str, Any]) -> None:
        try:
            append_line(self._path, f"\n{json.dumps(event)}".encode())  # the break comes first, to end a torn line
        except OSError as error:
            raise RunError(f"The coordinator cannot write its {FILE}: {error.strerror}. Free some space.") from error

    def _replay(self, event: dict[str, Any]) -> None:
        match event["event"]:
            case "begun" if event["format"] > FORMAT:
                raise InputError(f"{self._path}: was saved by a newer s2cfcm. Upgrade to open it.")
            case "submitted":
                self._tokens[event["analyst"], event["token"]] = event["submission"]
                for own in event["runs"]:
                    self._jobs[own["run"]] = QueuedJob(
                        **own,
                        submission=event["submission"],
                        name=str(own["keys"].get("name", "")),
                        analyst=event["analyst"],
                        submitted=event["time"],
                        certificate=event["certificate"],
                    )
            case "started":
                self._jobs[event["run"]].sites = tuple(event["sites"])
            case "ended":
                job = self._jobs[event["run"]]
                job.attempt = event["attempt"]
                job.state = event["state"]
                job.detail = event["detail"]
                job.bad_input = event["bad_input"]
                job.ended = event["time"]
                job.keys = {}
                job.certificate = ""
                job.sites = ()
