"""A deployed coordinator: wait for the sites, run to the end through any fault, and write the results."""

import json
import logging
import math
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

from s2cfcm.deployment.copies import copy_for
from s2cfcm.deployment.metrics import serving_metrics
from s2cfcm.report import write_report
from s2cfcm.summary import Summary, applied_model, federation_model, finished_summary, summarise, write_results
from s2cfcm_common.errors import RunError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.logs import log
from s2cfcm_common.names import listed
from s2cfcm_common.protocol.messages import Conclude
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.selection import with_mergers
from s2cfcm_common.storage import CHECKPOINTS, resumable_folder
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.checkpoints import BEGUN_AGAIN, Checkpoints
from s2cfcm_coordinator.driver import State, Watch
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.link import SitesLostError
from s2cfcm_coordinator.plan import Outcome, Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.server import Server

Gauges: TypeAlias = dict[str, tuple[str, Callable[[], float]]]

_FAREWELL_SECONDS = 20.0
_FILES_A_SITE = 2  # its stream, and the one that replaces it
_OTHER_FILES = 100


def coordinate(settings: CoordinatorSettings, out: Path, overwrite: bool = False, resume: bool = False) -> Summary:
    """Run to the end. With `resume`, go on from any checkpoint in `out`, and return a finished run as it stands."""
    if resume and not overwrite and (summary := _finished(settings, out)):
        log("this run has already finished", run=summary["run"], results=out)
        return summary
    plan = Plan(settings, tuple(settings.sites))
    Graph.of(plan)  # a mistake in `peers` should leave nothing behind
    checkpoints = Checkpoints(out / CHECKPOINTS, plan)
    # Changed settings are refused before listening, or a site that they leave out would be turned away.
    saved = checkpoints.load() if resume else None
    if saved and BEGUN_AGAIN in saved.notes:
        log(BEGUN_AGAIN, logging.WARNING)
    credentials = server_credentials(Credentials.of(settings))
    admission = Admission(settings)
    allow_open_files(len(settings.sites))
    with ExitStack() as stack:
        # Binding comes first, so that a second coordinator fails before it touches the first one's folder.
        limit = settings.max_message_mb << 20
        server = Server(settings.sites, admission.identify, settings.listen, credentials, settings.deadline, limit)
        stack.callback(server.close, 1)
        folder, _ = stack.enter_context(resumable_folder(out, overwrite, resume))
        run = DeployedRun(plan, settings.quorum, server, checkpoints, saved or State.begin(settings.sites))
        stack.enter_context(serving_metrics(settings.metrics, gauges(server, lambda: run.state)))
        log("listening", address=settings.listen, run=run.state.run, sites=run.state.sites)
        try:
            return run.finish(folder)
        except SitesLostError as loss:
            if isinstance(loss.cause, RunError):
                raise RunError(f"{loss.cause} Start the coordinator again with --resume to go on.") from None
            raise loss.cause from None


def allow_open_files(sites: int, room: int = 0) -> None:
    """Each site holds a socket, and the usual soft limit is 1,024. `room` is how many sites there may come to be."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    ceiling = math.inf if hard == resource.RLIM_INFINITY else hard
    if ceiling < sites + _OTHER_FILES:
        raise RunError(
            f"{sites:,} sites need {sites + _OTHER_FILES:,} open files, but this process may have {hard:,}. "
            "Raise that with `ulimit -n`, or LimitNOFILE under systemd."
        )
    if soft != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (int(min(soft + _FILES_A_SITE * max(sites, room), ceiling)), hard))


def gauges(server: Server, state: Callable[[], State]) -> Gauges:
    def objective() -> float:
        history = state().history
        return history[-1].step.objective if history else math.nan

    return {
        "sites_connected": ("Sites that hold a stream.", server.connected),
        "sites_expected": ("Sites in this run.", lambda: len(state().sites)),
        "rounds": ("Rounds done in this run.", lambda: len(state().history)),
        "objective": ("J after the last round.", objective),
        "received_bytes": ("From sites in this run.", lambda: sum(own.up for own in state().traffic.values())),
        "sent_bytes": ("To sites in this run.", lambda: sum(own.down for own in state().traffic.values())),
    }


def _finished(settings: CoordinatorSettings, out: Path) -> Summary | None:
    summary = finished_summary(out, settings)
    if not summary:
        return None
    present = [site for site in settings.sites if site in summary["sites"] or not settings.quorum]
    return summary if summary["sites"] == present else None


class DeployedRun:
    """One run over gRPC. `shown` replaces some of the summary's settings, and `watch` sees each round."""

    def __init__(
        self,
        plan: Plan,
        quorum: int | None,
        server: Server,
        checkpoints: Checkpoints,
        state: State,
        shown: dict[str, str] | None = None,
        watch: Watch | None = None,
    ) -> None:
        self._plan = plan
        self._applied = applied_model(plan.method)
        self._quorum = quorum
        self._server = server
        self._checkpoints = checkpoints
        self._shown = shown or {}
        self._watch = watch
        self.state = state

    def finish(self, folder: Path) -> Summary:
        """Write the results into a draft `folder`. Raises SitesLostError if too few sites remain."""
        plan, outcome = self._drive()
        summary = summarise(plan, outcome, self.state)
        summary["settings"] |= self._shown
        self._conclude(summary)
        write_results(summary, folder, federation_model(outcome), with_mergers(Schema(), plan.method.mergers))
        write_report(folder)
        return summary

    def go_on_without(self, loss: SitesLostError) -> None:
        sites = self._plan.sites
        remaining = [site for site in self.state.sites if site not in loss.sites]
        if self._quorum is None or len(remaining) < self._quorum:
            raise loss
        log("starting again with a quorum", logging.WARNING, lost=loss.sites, cause=str(loss))
        absent = listed([site for site in sites if site not in remaining])
        note = f"A quorum of {len(remaining)} of the {len(sites)} sites went on without {absent}."
        if self._plan.method.model.epsilon:
            note += (
                " The privacy loss of the abandoned attempt comes on top of this run's; each site's ledger has both."
            )
        self.state = State.begin(remaining, [note])

    def _drive(self) -> tuple[Plan, Outcome]:
        while True:
            plan = self._plan.among(self.state.sites)
            if len(plan.sites) < len(self._plan.sites):
                self._server.keep(plan.sites)
            self._checkpoints.begin(self.state)
            try:
                with self._checkpoints.saving_on_failure():
                    outcome, self.state = drive(
                        plan, self._server, self._record, self.state, self._checkpoints, applied=self._applied
                    )
                return plan, outcome
            except SitesLostError as loss:
                self.go_on_without(loss)

    def _record(self, state: State) -> None:
        before = self.state
        self.state = state
        if len(state.history) > len(before.history):
            step = state.history[-1].step
            log("round", round=len(state.history), stage=step.stage, objective=round(step.objective, 6))
            if self._watch:
                self._watch(state)

    def _conclude(self, summary: Summary) -> None:
        """Give the sites the summary. Each already holds its own results, so one that is away loses little."""
        state = self.state
        self._server.deadline = min(self._server.deadline, _FAREWELL_SECONDS)
        requests = [Conclude(json.dumps(copy_for(summary, site))) for site in range(len(state.sites))]
        if unsure := self._server.announce(state.exchanges + 1, requests, state.replay_logs):
            log("some sites did not confirm the summary", logging.WARNING, sites=unsure)
