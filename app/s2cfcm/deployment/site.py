"""A deployed site: it dials the coordinator over mutual TLS, run after run."""

import gc
import json
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import grpc

from s2cfcm.deployment.metrics import serving_metrics
from s2cfcm.report import write_report
from s2cfcm.summary import write_summary
from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.identity import Credentials, read_id_secret
from s2cfcm_common.kernels.warming import warm
from s2cfcm_common.logs import log
from s2cfcm_common.protocol.channels import site_options
from s2cfcm_common.settings.deployment import SiteSettings, is_loopback
from s2cfcm_common.storage import claim_work_folder, locked
from s2cfcm_site.connection import NotInvitedError, TurnedAwayError, serve_until_concluded
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.services.serving import serving
from s2cfcm_site.signing import CertificateSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk
from s2cfcm_site.tables import Table

_SECONDS_AFTER_FAILURE = 5


def dial(settings: SiteSettings) -> grpc.Channel:
    """A channel to the coordinator. Credentials are read each time, so that a renewal needs no restart."""
    own = Credentials.of(settings)
    credentials = grpc.ssl_channel_credentials(own.authority, own.key, own.chain)
    options = site_options(is_loopback(settings.coordinator), settings.proxy)
    return grpc.secure_channel(f"dns:///{settings.coordinator}", credentials, options)


def own_table(settings: SiteSettings) -> Table:
    """The table as a run would read it."""
    return OnDisk(settings.data, settings.table_schema, Path, _features(settings), others=_others(settings)).load()[0]


def _features(settings: SiteSettings) -> tuple[str, ...] | None:
    return tuple(settings.features) if settings.features else None


def _others(settings: SiteSettings) -> tuple[str, ...]:
    return (*settings.policy.describe, *(settings.policy.subgroups or ()))


def run_site(settings: SiteSettings, out: Path, once: bool) -> None:
    name = Credentials.of(settings).name
    if not settings.data.is_file():
        raise InputError(f"{settings.data}: no such file. Set `data` in the site's file to its table.")
    folder_of_run = partial(_run_folder, name, out)
    premises = OnDisk(
        settings.data,
        settings.table_schema,
        folder_of_run,
        _features(settings),
        partial(_write_summary, name),
        others=_others(settings),
    )
    secret = read_id_secret(settings.id_secret)
    _require_writable(out)
    with locked(out):
        site = Site(premises, settings.policy, secret, CertificateSigner(settings), Ledger.open(out), settings.dask)
        _serve(site, settings, out, once)


def _serve(site: Site, settings: SiteSettings, out: Path, once: bool) -> None:
    runs = 0
    gauges = {
        "runs": ("Runs finished since this site started.", lambda: runs),
        "rounds": ("Requests answered in the latest run.", lambda: site.rounds),
        "in_run": ("1 while this site holds a run's state.", lambda: site.busy),
    }
    with serving_metrics(settings.metrics, gauges), serving(settings, out):
        log("starting", site=Credentials.of(settings).name, coordinator=settings.coordinator)
        warm("float64")
        while not (once and runs):
            try:
                serve_until_concluded(site, partial(dial, settings), settings.max_message_mb << 20)
            except S2CFCMError as error:
                if once or (isinstance(error, TurnedAwayError) and not isinstance(error, NotInvitedError)):
                    raise
                log("cannot take part; trying again", logging.ERROR, cause=str(error))
                time.sleep(_SECONDS_AFTER_FAILURE)
            else:
                runs += 1
                log("finished a run", run=site.run, results=out / site.run)
            gc.collect()  # an idle site allocates too little to set it off


def _require_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"{out}: cannot be written to: {error.strerror}. Fix that, or name another folder.") from None


def _run_folder(name: str, out: Path, run: str) -> Path:
    if run:
        claim_work_folder(out / run, site=name)
    return out / run


def _write_summary(name: str, folder: Path, text: str) -> None:
    write_summary(json.loads(text) | {"site": name}, folder)
    write_report(folder)
