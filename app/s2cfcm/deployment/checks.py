"""`s2cfcm check`: find what would stop a run, before the run."""

import socket
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import grpc
from cryptography import x509
from pydantic import BaseModel

from s2cfcm.deployment.site import dial, premises
from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.identity import Credentials, read_id_secret, read_revocations
from s2cfcm_common.objective.scale import shared_scale
from s2cfcm_common.protocol.messages import PROTOCOL
from s2cfcm_common.settings.deployment import CoordinatorSettings, Party, SiteSettings, split_address
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import load
from s2cfcm_coordinator.collaboration import links
from s2cfcm_coordinator.plan import Plan
from s2cfcm_proto.v1.federation_pb2 import Knock
from s2cfcm_proto.v1.federation_pb2_grpc import CoordinatorStub
from s2cfcm_site.connection import TurnedAwayError, explained
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.tables import Table, read_table

_PATIENCE = 8.0
_MOST_SKEW = 300
_RENEW_WITHIN_DAYS = 30


class _AnySettings(BaseModel, extra="allow"):
    """For telling the kinds of file apart by their keys."""


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    exit_status: int = 0


def check(path: Path) -> Iterator[Finding]:
    """Check a site's file, the coordinator's or an experiment's. One failure does not hide the next."""
    keys = load(path, _AnySettings).model_extra or {}
    checks = _site if "coordinator" in keys else _coordinator if "listen" in keys else _experiment
    for subject, test in checks(path):
        try:
            yield Finding(subject, test())
        except S2CFCMError as error:
            yield Finding(subject, str(error), error.exit_status)


Checks = Iterator[tuple[str, Callable[[], str]]]


def _site(path: Path) -> Checks:
    settings = load(path, SiteSettings)
    needs_ids = settings.policy.layouts == ["columns"]
    yield "data", lambda: _table(premises(settings, Path(), "").load()[0], needs_ids)
    yield "credentials", partial(_credentials, settings)
    yield "id secret", lambda: f"{len(read_id_secret(_private(settings.id_secret)))} bytes"
    yield "connection", partial(_connection, settings)


def _coordinator(path: Path) -> Checks:
    settings = load(path, CoordinatorSettings)
    yield "sites", partial(_roster, Plan(settings, tuple(settings.sites)))
    yield "credentials", partial(_credentials, settings)
    yield "names", partial(_names, settings)
    yield "revocations", lambda: f"{len(read_revocations(settings.revoked))} certificates are revoked"
    yield "listen", partial(_bindable, settings.listen)


def _experiment(path: Path) -> Checks:
    experiment, features = load(path, Experiment), {}

    def read(name: str, table: Table) -> str:
        features[name] = describe_features(table, experiment.model.min_support)
        return _table(table, experiment.layout == "columns")

    yield (
        "settings",
        lambda: _roster(Plan(experiment, tuple(s.name for s in experiment.sites))) if experiment.sites else "valid",
    )
    for site in experiment.sites:
        yield site.name, lambda site=site: read(site.name, read_table(*experiment.source_of(site)))  # type: ignore[misc]
    if experiment.layout == "rows" and features:
        yield "features", lambda: " ".join(["The same at every site.", *shared_scale(features)[1]])


def _roster(plan: Plan) -> str:
    links(plan)
    return ", ".join(plan.sites)


def _table(table: Table, needs_ids: bool) -> str:
    if needs_ids and table.ids is None:
        raise InputError(f"{table.source}: the columns layout needs an id column. Name it under schema.id.")
    labelled = int((table.labels.codes >= 0).sum()) if table.labels else 0
    return " ".join([f"{table.rows:,} objects, {len(table.columns)} features, {labelled:,} labels.", *table.notes])


def _private(path: Path) -> Path:
    if path.exists() and path.stat().st_mode & stat.S_IRWXO:
        raise InputError(f"{path}: other users can read it. Run chmod 600 on it.")
    return path


def _credentials(party: Party) -> str:
    own = Credentials.of(party)
    _private(party.key)
    end = own.certificate.not_valid_after_utc
    soon = (end - datetime.now(UTC)).days < _RENEW_WITHIN_DAYS
    return f"{own.name!r}, valid until {end:%Y-%m-%d}" + ("; renew it soon with `s2cfcm kit renew`" if soon else "")


def _names(settings: CoordinatorSettings) -> str:
    for extension in Credentials.of(settings).certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            return "sites may dial " + ", ".join(str(name.value) for name in extension.value)
    raise InputError(f"{settings.certificate}: names no host, so it is not a coordinator's. Use the coordinator's kit.")


def _bindable(address: str) -> str:
    host, port = split_address(address)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise RunError(
            f"Cannot listen on {address}: {error.strerror}. Stop what uses it, or change `listen`."
        ) from None
    return f"{address} is free"


def _connection(settings: SiteSettings) -> str:
    try:
        channel = dial(settings)
    except InputError:
        raise InputError("Not tried, because of the credentials.") from None
    with channel:
        try:
            welcome = CoordinatorStub(channel).Check(Knock(), timeout=_PATIENCE)  # type: ignore[no-untyped-call]
        except grpc.RpcError as error:
            if isinstance(cause := explained(error), TurnedAwayError):
                raise cause from None
            raise RunError(
                f"{settings.coordinator} cannot be reached ({cause}). Check that the coordinator is running, "
                "that the address is right, and that a firewall or `proxy` lets this machine through."
            ) from None
    if welcome.protocol != PROTOCOL:
        raise RunError(f"The coordinator speaks protocol {welcome.protocol}, not {PROTOCOL}. Install the same version.")
    if (skew := abs(welcome.time - time.time())) > _MOST_SKEW:
        raise RunError(f"This clock and the coordinator's differ by {skew:,.0f} s. Set both by NTP.")
    return f"{settings.coordinator} admits this site as {welcome.site!r}; the clocks differ by {skew:.1f} s"
