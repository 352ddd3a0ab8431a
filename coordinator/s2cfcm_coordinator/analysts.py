"""The analysts' service of a standing coordinator."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc

from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.logs import log
from s2cfcm_common.names import caseless, listed
from s2cfcm_common.protocol.codec import CHUNK_BYTES
from s2cfcm_common.protocol.messages import PROTOCOL
from s2cfcm_common.settings.loading import validate
from s2cfcm_common.settings.submission import (
    EARLIER_RUNS,
    ENDED,
    MAX_JOB_BYTES,
    MAX_QUEUED,
    Draft,
    JobSettings,
    SubmittedMethod,
)
from s2cfcm_coordinator.admission import Admission, Caller
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.jobs import JobQueue, QueuedJob
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.server import NotAdmittedError
from s2cfcm_coordinator.standing import StandingServer
from s2cfcm_proto.v1 import analysts_pb2 as wire

MAX_LISTED = 5000  # runs in a status: the latest
_WATCH_SECONDS = 0.5
_MAX_TOKEN = 64


def method_of(job: QueuedJob, folder: Path) -> SubmittedMethod:
    """Return the job's method, with the earlier runs that it names resolved to their folders."""
    return validate(job.keys | {"analyst": job.analyst}, SubmittedMethod, "The job", folder)


class Analysts:
    """Every analyst sees every run and its results, but cancels only their own. `on_change` follows each change."""

    def __init__(
        self, queue: JobQueue, server: StandingServer, admission: Admission, folder: Path, on_change: Callable[[], None]
    ) -> None:
        self._queue = queue
        self._server = server
        self._admission = admission
        self._folder = folder
        self._on_change = on_change

    def Submit(self, submission: wire.Submission, context: grpc.ServicerContext) -> wire.RunList:
        with self._serving(context) as caller:
            if submission.protocol != PROTOCOL:
                raise InputError(f"The coordinator speaks protocol {PROTOCOL}. Install the same version of s2cfcm.")
            if not (0 < len(submission.runs) <= MAX_QUEUED and 0 < len(submission.token) <= _MAX_TOKEN):
                raise InputError(f"A submission needs a token, and from 1 to {MAX_QUEUED:,} runs.")
            jobs = self._queue.submitted(caller.name, submission.token)
            if not jobs:
                roster = tuple(self._server.presence())
                drafts = [self._accepted(run, roster) for run in submission.runs]
                jobs = self._queue.submit(caller.name, caller.chain.decode(), submission.token, drafts)
                log("queued", submission=jobs[0].submission, runs=len(jobs), analyst=caller.name, name=jobs[0].name)
                self._on_change()
            return wire.RunList(runs=self._statuses(jobs))

    def Watch(self, reference: wire.RunReference, context: grpc.ServicerContext) -> wire.RunList:
        with self._serving(context):
            jobs = self._queue.find(reference.run)
            self._queue.await_end(jobs, _WATCH_SECONDS)
            return wire.RunList(runs=self._statuses(jobs))

    def Cancel(self, reference: wire.RunReference, context: grpc.ServicerContext) -> wire.RunList:
        with self._serving(context) as caller:
            jobs = self._queue.find(reference.run)
            if jobs[0].analyst != caller.name:
                raise InputError(f"That run is {jobs[0].analyst!r}'s, and only its own analyst can cancel it.")
            for job in reversed(jobs):  # so that none starts when the running one stops
                self._queue.end(job, "cancelled", f"Cancelled by {caller.name!r}.")
            self._on_change()
            return wire.RunList(runs=self._statuses(jobs))

    def Status(self, request: wire.StatusRequest, context: grpc.ServicerContext) -> wire.FederationStatus:
        with self._serving(context):
            sites = self._server.presence()
            offers = [own.offer for own in sites.values() if own.offer.features]
            return wire.FederationStatus(
                sites=[
                    wire.SiteStatus(
                        name=name, connected=own.connected, layouts=own.offer.layouts, approval=own.offer.approval
                    )
                    for name, own in sites.items()
                ],
                runs=self._statuses(self._queue.all()[-MAX_LISTED:]),
                features=_in_all([offer.features for offer in offers]),
                described=_in_all([offer.described for offer in offers]),
                subgroups=_in_all([offer.subgroups for offer in offers]),
            )

    def Fetch(self, reference: wire.RunReference, context: grpc.ServicerContext) -> Iterator[wire.FilePart]:
        with self._serving(context):
            folder = self._folder / self._finished(reference.run)
            for path in sorted(folder.rglob("*")):
                name = path.relative_to(folder).as_posix()
                if path.is_file() and not path.is_symlink() and "/." not in f"/{name}":
                    with path.open("rb") as file:
                        yield wire.FilePart(name=name)
                        while content := file.read(CHUNK_BYTES):
                            yield wire.FilePart(name=name, content=content)

    @contextmanager
    def _serving(self, context: grpc.ServicerContext) -> Iterator[Caller]:
        try:
            caller = self._admission.caller(context)
            if not caller.is_analyst:
                raise NotAdmittedError(f"the certificate of {caller.name!r} is a site's, and not an analyst's")
            yield caller
        except NotAdmittedError as error:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error))
        except S2CFCMError as error:
            code = grpc.StatusCode.INVALID_ARGUMENT if isinstance(error, InputError) else grpc.StatusCode.ABORTED
            context.abort(code, str(error)[:2000])

    def _accepted(self, run: wire.SubmittedRun, roster: tuple[str, ...]) -> Draft:
        """Validate a submitted run, as far as that can be done without asking a site."""
        if run.ByteSize() > MAX_JOB_BYTES:
            raise InputError(f"A run's settings may take {MAX_JOB_BYTES >> 10} KiB. Shorten them, as with `lab_*`.")
        keys = _mapping(run.settings)
        swept = _mapping(run.swept or "{}")
        for key in EARLIER_RUNS:
            if keys.get(key) is not None:
                keys[key] = self._finished(str(keys[key]))
        job = validate(keys, JobSettings, "The job")
        if strangers := [site for site in job.sites or () if site not in roster]:
            raise InputError(f"sites: the federation has no {listed(strangers)}. Its sites are {listed(roster)}.")
        sites = tuple(job.sites or roster)
        if (job.quorum or 0) > len(sites):
            raise InputError(f"quorum: is more than the {len(sites)} sites. Lower it.")
        Graph.of(Plan(job, sites))
        return Draft(keys | {"sites": job.sites, "quorum": job.quorum}, swept)

    def _finished(self, reference: str) -> str:
        """The id of the one finished run that this names."""
        job, *others = self._queue.find(reference)
        if others:
            raise InputError(f"{reference!r} is a sweep. Name one of its runs by its id.")
        if job.state != "finished":
            raise InputError(f"The run {job.run} has no results: its state is {job.state}.")
        if not (self._folder / job.run / "summary.json").exists():
            raise InputError(f"The results of the run {job.run} have been removed at the coordinator. Submit it again.")
        return job.run

    def _statuses(self, jobs: Sequence[QueuedJob]) -> list[wire.RunStatus]:
        in_line = (job.run for job in self._queue.open() if job.state != "waiting")
        ahead = {run: place for place, run in enumerate(in_line)}
        return [_status(job, ahead) for job in jobs]


def _status(job: QueuedJob, ahead: Mapping[str, int]) -> wire.RunStatus:
    is_in_line = job.state not in (*ENDED, "running", "waiting") and ahead.get(job.run)
    return wire.RunStatus(
        run=job.run,
        submission=job.submission,
        name=job.name,
        analyst=job.analyst,
        state=job.state,
        detail=f"{ahead[job.run]:,} ahead" if is_in_line else job.detail,
        bad_input=job.bad_input,
        submitted=job.submitted,
        ended=job.ended,
        swept=json.dumps(job.swept),
    )


def _mapping(text: str) -> dict[str, Any]:
    try:
        keys = json.loads(text)
        json.dumps(keys, ensure_ascii=False, allow_nan=False).encode()  # all that is kept must be fit to send again
    except (ValueError, RecursionError):
        keys = None
    if not isinstance(keys, dict):
        raise InputError("A run's settings must be a JSON object.")
    return keys


def _in_all(offers: Sequence[Sequence[str]]) -> list[str]:
    if not offers:
        return []
    shared = set.intersection(*(set(map(caseless, names)) for names in offers))
    return [name for name in offers[0] if caseless(name) in shared]
