"""A deployed site: it dials the coordinator over mutual TLS, run after run."""

import gc
import json
import logging
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import grpc

from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.files import load_party, remember_folder, settings_file
from s2cfcm.deployment.metrics import serving_metrics
from s2cfcm.report import write_report
from s2cfcm.summary import write_summary
from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.logs import log
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.loading import stamp
from s2cfcm_common.storage import locked
from s2cfcm_common.warming import warm
from s2cfcm_site.connection import NotInvitedError, ShutOutError, TurnedAwayError, serve_until_concluded
from s2cfcm_site.deployed import DeployedSite, table_on_disk
from s2cfcm_site.services.serving import serving
from s2cfcm_site.site import AwaitingApprovalError
from s2cfcm_site.tables import Table

_SECONDS_AFTER_FAILURE = 5
_SECONDS_BETWEEN_CHECKS = 0.25


def own_table(settings: SiteSettings) -> Table:
    """The table as a run would read it."""
    return table_on_disk(settings).load()[0]


def run_site(file: Path, overrides: Sequence[str], out: Path, once: bool, supervised: bool = False) -> None:
    """If `supervised`, a site that is shut out waits for a new certificate: a restart would only bring it back."""
    file = settings_file(file)
    read = partial(load_party, file, SiteSettings, overrides)
    settings = read()
    name = Credentials.of(settings).name
    if not settings.data.is_file():
        raise InputError(f"{settings.data}: no such file. Set `data` in the site's file to its table.")
    _require_writable(out)
    with locked(out), ExitStack() as listeners:
        site = DeployedSite(file, read, out, partial(_write_summary, name))
        remember_folder(file, out)
        _Attendance(site, out, listeners).serve(once, supervised)


class _Attendance:
    """A site's process, from one run to the next."""

    def __init__(self, site: DeployedSite, out: Path, listeners: ExitStack) -> None:
        self._site = site
        self._out = out
        self._listeners = listeners
        self._listening: object = None  # the settings that the listeners have
        self._runs = 0

    def serve(self, once: bool, supervised: bool) -> None:
        site = self._site
        self._listen()
        log("starting", site=site.name, coordinator=site.settings.coordinator)
        warm("float64")
        gc.freeze()  # so that the collection after each run is quick
        while not (once and self._runs):
            try:
                serve_until_concluded(site, self._dial, site.settings.max_message_mb << 20)
            except AwaitingApprovalError:
                log("a run awaits approval", logging.WARNING, run=site.run)
                self._pause()
            except ShutOutError as error:
                if not supervised:
                    raise
                log("shut out; idle until a new certificate or a restart", logging.ERROR, cause=str(error))
                site.forget()
                self._await_certificate()
            except S2CFCMError as error:
                is_final = isinstance(error, TurnedAwayError) and not isinstance(error, NotInvitedError)
                if once or is_final:
                    raise
                log("cannot take part; trying again", logging.ERROR, cause=str(error))
                self._pause()
            else:
                self._runs += 1
                log("finished a run", run=site.run, results=self._out / site.run)
            gc.collect()  # an idle site allocates too little to trigger a collection

    def _dial(self) -> grpc.Channel:
        self._site.refresh()
        try:
            self._listen()
        except S2CFCMError as error:  # runs need no listener
            log("cannot listen under the new settings", logging.ERROR, cause=str(error))
        return dial(self._site.settings)

    def _listen(self) -> None:
        """Serve metrics and the operators' tools as the settings now have them."""
        site = self._site
        settings = site.settings
        wanted = settings.metrics, settings.services, settings.data, settings.table_schema, settings.features
        if wanted == self._listening:
            return
        self._listening = wanted
        self._listeners.close()
        gauges = {
            "runs": ("Runs finished since this site started.", lambda: self._runs),
            "rounds": ("Requests answered in the latest run.", lambda: site.rounds),
            "in_run": ("1 while this site holds a run's state.", lambda: site.busy),
        }
        self._listeners.enter_context(serving_metrics(settings.metrics, gauges))
        self._listeners.enter_context(serving(settings, self._out))

    def _pause(self) -> None:
        if not self._site.may_return_at_once:
            time.sleep(_SECONDS_AFTER_FAILURE)

    def _await_certificate(self) -> None:
        path = self._site.settings.certificate
        before = stamp(path)
        while stamp(path) == before:
            time.sleep(_SECONDS_BETWEEN_CHECKS)


def _require_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"{out}: cannot be written to: {error.strerror}. Fix that, or name another folder.") from None


def _write_summary(name: str, folder: Path, text: str) -> None:
    write_summary(json.loads(text) | {"site": name}, folder)
    write_report(folder)
