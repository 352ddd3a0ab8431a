"""`s2cfcm coordinator --serve`: stay up, and run what analysts submit, one run at a time.

Runs go in the order of submission. One that waits for a site, or for a site's approval, lets later ones pass.
"""

import gc
import io
import logging
import os
import shutil
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from functools import partial
from pathlib import Path

import grpc

from s2cfcm import display
from s2cfcm.deployment.coordinator import DeployedRun, allow_open_files, gauges
from s2cfcm.deployment.federation import ACCOUNT_FILE
from s2cfcm.deployment.files import load_party, settings_file
from s2cfcm.deployment.metrics import serving_metrics
from s2cfcm.summary import finished_summary
from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.logs import log
from s2cfcm_common.names import listed
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_common.settings.loading import stamp
from s2cfcm_common.settings.method import MAX_SITES
from s2cfcm_common.settings.submission import EARLIER_RUNS
from s2cfcm_common.storage import CHECKPOINTS, is_unfinished, locked, resumable_folder
from s2cfcm_common.warming import warm
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.analysts import Analysts, method_of
from s2cfcm_coordinator.calls import ANALYST
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.jobs import JobQueue, QueuedJob
from s2cfcm_coordinator.link import SitesLostError, SitesSilentError
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.server import NotAdmittedError
from s2cfcm_coordinator.standing import Presence, StandingServer, UndecidedError
from s2cfcm_proto.v1.analysts_pb2_grpc import add_AnalystsServicer_to_server

_SECONDS_BETWEEN_CHECKS = 1.0  # of the settings, the revocation list and the queue
_SECONDS_IN_LINE = 10.0  # that a run keeps its place for a site that has just left: twice its longest pause


def serve(file: Path, overrides: Sequence[str], out: Path) -> None:
    """Until a signal. The queue is in `out`, beside a folder for each run."""
    file = settings_file(file)
    if (out / "summary.json").exists() or is_unfinished(out):
        raise InputError(f"{out} is the folder of a single run. Name another for a standing coordinator.")
    with ExitStack() as stack:
        _Coordinator(file, partial(load_party, file, CoordinatorSettings, overrides), out.absolute(), stack).work()


class _Coordinator:
    def __init__(self, file: Path, read: Callable[[], CoordinatorSettings], out: Path, stack: ExitStack) -> None:
        self._file = file
        self._read = read
        self._out = out
        self._refreshing = threading.Lock()
        self._wake = threading.Event()
        self._file_stamp = stamp(file)
        self._settings = settings = read()
        self._revoked_stamp = stamp(settings.revoked)
        self._admission = Admission(settings)
        self._run: DeployedRun | None = None
        self._waiting_since: dict[str, float] = {}
        self._discarded: set[str] = set()
        self._sites_by_chain: dict[bytes, str] = {}  # of those that have been admitted

        credentials = server_credentials(Credentials.of(settings))
        allow_open_files(len(settings.sites), room=MAX_SITES)
        limit = settings.max_message_mb << 20
        self._server = server = StandingServer(
            settings.sites, self._site, settings.listen, credentials, settings.deadline, limit, self._analyst
        )
        stack.callback(server.close, 1)
        stack.enter_context(locked(out))
        self._queue = queue = JobQueue(out, lambda: server.halt(RunError("The run was cancelled.")))
        queue.load()
        server.open_runs = lambda: [job.attempt or job.run for job in queue.open()]
        server.on_arrival = self._wake.set
        server.keep([])
        analysts = Analysts(queue, server, self._admission, out, self._wake.set)
        server.start(partial(add_AnalystsServicer_to_server, analysts))

        shown = gauges(server, lambda: run.state if (run := self._run) else State("", ()))
        shown["runs_open"] = ("Runs that are queued, waiting or running.", lambda: len(queue.open()))
        stack.enter_context(serving_metrics(settings.metrics, shown))
        stopped = threading.Event()
        stack.callback(stopped.set)
        threading.Thread(target=self._follow_files, args=[stopped], daemon=True).start()
        log("listening", address=settings.listen, sites=settings.sites, queued=len(queue.open()))

    def work(self) -> None:
        warm("float64")
        gc.freeze()  # so that the collection after each run is quick
        while True:
            self._wake.clear()
            self._discard_checkpoints()
            if chosen := self._next():
                self._attempt(*chosen)
                gc.collect()  # an idle coordinator allocates too little to trigger a collection
            else:
                self._wake.wait(_SECONDS_BETWEEN_CHECKS)

    def _site(self, context: grpc.ServicerContext) -> str:
        self._refresh()
        site = self._admission.identify(context)
        self._sites_by_chain[self._admission.caller(context).chain] = site
        return site

    def _analyst(self, context: grpc.ServicerContext) -> str | None:
        self._refresh()
        try:
            caller = self._admission.caller(context)
        except NotAdmittedError:
            return None
        return ANALYST + caller.name if caller.is_analyst else None

    def _follow_files(self, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_BETWEEN_CHECKS):
            self._refresh()

    def _refresh(self) -> None:
        """Take up any change to the sites or the revocations."""
        with self._refreshing:
            try:
                if (now := stamp(self._file)) != self._file_stamp:
                    self._file_stamp = now
                    changed = self._read()
                    self._settings = self._settings.model_copy(
                        update={"sites": changed.sites, "deadline": changed.deadline}
                    )
                    self._server.set_roster(changed.sites)
                    log("read new settings", sites=changed.sites)
                if (now := stamp(self._settings.revoked)) != self._revoked_stamp:
                    self._revoked_stamp = now
                    for chain, site in list(self._sites_by_chain.items()):
                        if self._admission.refusal(chain):
                            self._server.hang_up(site)
                            del self._sites_by_chain[chain]
                    for job in reversed(self._queue.open()):
                        self._end_if_revoked(job)
            except S2CFCMError as error:
                log("keeping the last settings", logging.ERROR, cause=str(error))

    def _end_if_revoked(self, job: QueuedJob) -> bool:
        cause = job.certificate and self._admission.refusal(job.certificate.encode())
        if cause:
            self._queue.end(job, "cancelled", f"Cancelled, since {cause}.")
        return bool(cause)

    def _next(self) -> tuple[QueuedJob, tuple[str, ...], list[str]] | None:
        """The first job that can start, with its sites and those of them that a quorum must do without."""
        present = self._server.presence()
        for job in self._queue.open():
            sites = job.sites or tuple(job.keys.get("sites") or present)
            here = {site: present[site] for site in sites if site in present}
            away = [site for site, own in here.items() if not own.ready]
            undecided = [site for site, own in here.items() if (job.attempt or job.run) in own.offer.undecided]
            if away and not undecided and all(here[site].seconds_away < _SECONDS_IN_LINE for site in away):
                return None
            if undecided:
                self._queue.mark(job, "waiting", f"for the approval of {listed(undecided)}")
            elif not away or self._has_quorum(job, len(here) - len(away)):
                return job, sites, away
            else:
                self._queue.mark(job, "waiting", _waiting_for(away, here))
        return None

    def _has_quorum(self, job: QueuedJob, present: int) -> bool:
        """Absent sites are given the deadline first."""
        if not (quorum := job.keys.get("quorum")):
            return False
        since = self._waiting_since.setdefault(job.run, time.monotonic())
        return bool(present >= quorum and time.monotonic() - since >= self._settings.deadline)

    def _attempt(self, job: QueuedJob, sites: tuple[str, ...], away: Sequence[str]) -> None:
        """Whatever goes wrong with a job, the coordinator goes on to the next."""
        self._waiting_since.pop(job.run, None)
        self._server.halt(None)
        try:
            if not self._end_if_revoked(job) and self._queue.start(job, sites):
                self._finish(job, sites, away)
                self._queue.end(job, "finished")
        except UndecidedError:
            self._queue.mark(job, "queued", "")
        except SitesSilentError as loss:
            present = self._server.presence()
            if all(site in present and present[site].ready for site in loss.sites):
                self._fail(job, RunError(f"{loss} They are connected, so the coordinator needs a longer `deadline`."))
            self._queue.mark(job, "queued", "")
        except SitesLostError as loss:
            self._fail(job, loss.cause)
        except S2CFCMError as error:
            self._fail(job, error)
        except Exception as error:
            log("a run has met a fault", logging.ERROR, run=job.run, cause=traceback.format_exc())
            self._fail(job, RunError(f"The coordinator met a fault: {error!r}"))
        finally:
            self._server.keep([])
            self._run = None

    def _discard_checkpoints(self) -> None:
        """Of the runs that have ended with no results since the last look."""
        for job in self._queue.all():
            if job.state in ("failed", "cancelled") and job.run not in self._discarded:
                self._discarded.add(job.run)
                self._waiting_since.pop(job.run, None)
                shutil.rmtree(self._out / job.run / CHECKPOINTS, ignore_errors=True)
                with suppress(OSError):
                    (self._out / job.run).rmdir()

    def _fail(self, job: QueuedJob, error: S2CFCMError) -> None:
        reason = str(error).replace(f"{self._out}{os.sep}", "")
        self._queue.end(job, "failed", reason, isinstance(error, InputError))

    def _finish(self, job: QueuedJob, sites: tuple[str, ...], away: Sequence[str]) -> None:
        folder = self._out / job.run
        if summary := finished_summary(folder):  # killed after the results were written, before the queue recorded it
            job.attempt = summary["run"]
            return
        method = method_of(job, self._out)
        shown = {key: path.name for key in EARLIER_RUNS if (path := getattr(method, key))}
        plan = Plan(method, sites)
        checkpoints = Checkpoints(folder / CHECKPOINTS, plan)
        state = checkpoints.load() or State(job.run, sites)
        log("starting a run", run=job.run, analyst=job.analyst, name=job.name, sites=state.sites)

        def watch(state: State) -> None:
            step = state.history[-1].step
            detail = f"{step.stage}, round {len(state.history)}, J = {step.objective:.5f}"
            self._queue.mark(job, "running", "applying the earlier model" if step.stage == "apply" else detail)

        self._run = run = DeployedRun(plan, method.quorum, self._server, checkpoints, state, shown, watch)
        try:
            if lost := [site for site in state.sites if site in away]:
                run.go_on_without(SitesSilentError(lost, RunError(f"{listed(lost)} did not connect.")))
            with resumable_folder(folder, overwrite=False, resume=True) as (draft, _):
                self._server.deadline = self._settings.deadline
                self._server.keep(run.state.sites)
                summary = run.finish(draft)
                with redirect_stdout(io.StringIO()) as account:
                    display.conclude(summary, None)
                (draft / ACCOUNT_FILE).write_text(account.getvalue(), encoding="utf-8")
        finally:
            job.attempt = run.state.run


def _waiting_for(away: Sequence[str], sites: Mapping[str, Presence]) -> str:
    return f"for {listed(away)} to connect." + "".join(sites[site].last_refusal for site in away[:3])
