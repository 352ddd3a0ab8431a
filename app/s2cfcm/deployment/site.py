"""A deployed site: it dials the coordinator over mutual TLS, run after run."""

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
from s2cfcm_site.connection import NotInvitedError, TurnedAwayError, serve_until_concluded
from s2cfcm_site.services.serving import serving
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

_SECONDS_AFTER_FAILURE = 5


def dial(settings: SiteSettings) -> grpc.Channel:
    """A channel to the coordinator. Credentials are read each time, so that a renewal needs no restart."""
    own = Credentials.of(settings)
    credentials = grpc.ssl_channel_credentials(own.authority, own.key, own.chain)
    options = site_options(is_loopback(settings.coordinator), settings.proxy)
    return grpc.secure_channel(f"dns:///{settings.coordinator}", credentials, options)


def premises(settings: SiteSettings, out: Path, name: str) -> OnDisk:
    features = tuple(settings.features) if settings.features else None
    return OnDisk(settings.data, settings.table_schema, out.joinpath, features, partial(_write_summary, name))


def run_site(settings: SiteSettings, out: Path, once: bool) -> None:
    name, runs = Credentials.of(settings).name, 0
    if not settings.data.is_file():
        raise InputError(f"{settings.data}: no such file. Set `data` in the site's file to its table.")
    site = Site(premises(settings, out, name), settings.policy, read_id_secret(settings.id_secret), settings.dask)
    _require_writable(out)
    gauges = {
        "runs": ("Runs finished since this site started.", lambda: runs),
        "rounds": ("Requests answered in the latest run.", lambda: site.rounds),
        "in_run": ("1 while this site holds a run's state.", lambda: site.busy),
    }
    with serving_metrics(settings.metrics, gauges), serving(settings, out):
        log("starting; a first start compiles the kernels", site=name, coordinator=settings.coordinator)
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


def _require_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"{out}: cannot be written to: {error.strerror}. Fix that, or name another folder.") from None


def _write_summary(name: str, folder: Path, text: str) -> None:
    write_summary(json.loads(text) | {"site": name}, folder)
    write_report(folder)
