"""A deployed coordinator: wait for the sites, run to the end through any fault, and write the results."""

import json
import logging
import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from s2cfcm.deployment.copies import copy_for
from s2cfcm.deployment.metrics import serving_metrics
from s2cfcm.report import write_report
from s2cfcm.summary import Summary, federation_model, finished_summary, summarise, write_summary
from s2cfcm_common.errors import RunError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.logs import log
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.protocol.messages import Conclude
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import CHECKPOINTS, resumable_folder
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.checkpoints import BEGUN_AGAIN, Checkpoints
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.link import SitesLostError
from s2cfcm_coordinator.plan import Outcome, Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.server import Server
from s2cfcm_site.results import MODEL_FILE

_FAREWELL_SECONDS = 20.0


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
    with ExitStack() as stack:
        # Binding comes first, so that a second coordinator fails before it touches the first one's folder.
        limit = settings.max_message_mb << 20
        server = Server(settings.sites, admission.identify, settings.listen, credentials, settings.deadline, limit)
        stack.callback(server.close, 1)
        folder, _ = stack.enter_context(resumable_folder(out, overwrite, resume))
        run = _Run(settings, server, checkpoints, saved or State.begin(settings.sites))
        stack.enter_context(serving_metrics(settings.metrics, run.gauges()))
        outcome, summary = run.finish()
        if model := federation_model(outcome):
            model.save(folder / MODEL_FILE, Schema())
        write_summary(summary, folder)
        write_report(folder)
    return summary


def _finished(settings: CoordinatorSettings, out: Path) -> Summary | None:
    summary = finished_summary(out, settings)
    if not summary:
        return None
    present = [site for site in settings.sites if site in summary["sites"] or not settings.quorum]
    return summary if summary["sites"] == present else None


class _Run:
    def __init__(self, settings: CoordinatorSettings, server: Server, checkpoints: Checkpoints, state: State) -> None:
        self._settings = settings
        self._server = server
        self._checkpoints = checkpoints
        self._state = state

    def finish(self) -> tuple[Outcome, Summary]:
        settings, state = self._settings, self._state
        log("listening", address=settings.listen, run=state.run, sites=state.sites)
        while True:
            plan = Plan(settings, tuple(settings.sites)).among(self._state.sites)
            if len(plan.sites) < len(settings.sites):
                self._server.keep(plan.sites)
            self._checkpoints.begin(self._state)
            try:
                with self._checkpoints.saving_on_failure():
                    outcome, self._state = drive(plan, self._server, self._record, self._state, self._checkpoints)
                break
            except SitesLostError as loss:
                self._go_on_without(loss)
        summary = summarise(plan, outcome, self._state)
        self._conclude(summary)
        return outcome, summary

    def gauges(self) -> dict[str, tuple[str, Callable[[], float]]]:
        def objective() -> float:
            return self._state.history[-1].step.objective if self._state.history else math.nan

        return {
            "sites_connected": ("Sites that hold a stream.", self._server.connected),
            "sites_expected": ("Sites in this run.", lambda: len(self._state.sites)),
            "rounds": ("Rounds done in this run.", lambda: len(self._state.history)),
            "objective": ("J after the last round.", objective),
            "received_bytes": ("From sites in this run.", lambda: sum(t.up for t in self._state.traffic.values())),
            "sent_bytes": ("To sites in this run.", lambda: sum(t.down for t in self._state.traffic.values())),
        }

    def _record(self, state: State) -> None:
        before = self._state
        self._state = state
        if len(state.history) > len(before.history):
            step = state.history[-1].step
            log("round", round=len(state.history), stage=step.stage, objective=round(step.objective, 6))

    def _go_on_without(self, loss: SitesLostError) -> None:
        settings = self._settings
        remaining = [site for site in self._state.sites if site not in loss.sites]
        if settings.quorum is None or len(remaining) < settings.quorum:
            if isinstance(loss.cause, RunError):
                raise RunError(f"{loss.cause} Start the coordinator again with --resume to go on.") from None
            raise loss.cause from None
        log("starting again with a quorum", logging.WARNING, lost=loss.sites, cause=str(loss))
        absent = listed([site for site in settings.sites if site not in remaining])
        note = f"A quorum of {len(remaining)} of the {len(settings.sites)} sites went on without {absent}."
        if settings.model.epsilon:
            note += (
                " The privacy loss of the abandoned attempt comes on top of this run's; each site's ledger has both."
            )
        self._state = State.begin(remaining, [note])

    def _conclude(self, summary: Summary) -> None:
        """Give the sites the summary. Each already holds its own results, so one that is away loses little."""
        state = self._state
        self._server.deadline = min(self._server.deadline, _FAREWELL_SECONDS)
        requests = [Conclude(json.dumps(copy_for(summary, site))) for site in range(len(state.sites))]
        if unsure := self._server.announce(state.exchanges + 1, requests, state.briefings):
            log("some sites did not confirm the summary", logging.WARNING, sites=unsure)
