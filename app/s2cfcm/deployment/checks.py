"""`s2cfcm check`: find what would stop a run, before the run."""

import errno
import os
import socket
import ssl
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import yaml
from cryptography import x509

from s2cfcm.deployment.authority import barred_hosts, cannot_sign
from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.federation import Federation
from s2cfcm.deployment.files import party_of, settings_file
from s2cfcm.deployment.site import own_table
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.trials import list_trials
from s2cfcm.report.phrases import counted
from s2cfcm_common.codings import Vocabulary, compare_codings
from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.features import Feature
from s2cfcm_common.identity import Credentials, hosts_in, issued_by, read_certificates, read_id_secret
from s2cfcm_common.names import listed
from s2cfcm_common.settings.addresses import split_address
from s2cfcm_common.settings.deployment import AnalystSettings, CoordinatorSettings, Holder, SiteSettings
from s2cfcm_common.settings.experiment import SiteEntry
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.sweeps import Design, load_design
from s2cfcm_common.shared_scale import shared_scale
from s2cfcm_coordinator.admission import Admission
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.opening import job_of, unmatched_everywhere
from s2cfcm_coordinator.plan import Plan
from s2cfcm_site.connection import DisconnectedError, knock
from s2cfcm_site.preparing.describing import describe_features, level_counts
from s2cfcm_site.selection import matching, offer_of, select
from s2cfcm_site.tables import Table, open_table
from s2cfcm_site.terms import in_columns
from s2cfcm_site.toolbox.scales import on_scales

_PATIENCE = 8.0
_MAX_SKEW = 300
_RENEW_WITHIN_DAYS = 30


@dataclass(frozen=True)
class CheckResult:
    subject: str
    text: str
    exit_status: int = 0
    schema: str = ""
    """How a table was read, as YAML for its site's settings."""


def check(path: Path, overrides: Sequence[str] = ()) -> Iterator[CheckResult]:
    """Check a party's file or an experiment's. One failure does not hide the next."""
    path = settings_file(path)
    party = party_of(path, overrides)
    if party is SiteSettings:
        checks = _site(load(path, SiteSettings, overrides))
    elif party is CoordinatorSettings:
        checks = _coordinator(load(path, CoordinatorSettings, overrides))
    elif party is AnalystSettings:
        checks = _analyst(load(path, AnalystSettings, overrides), Federation(path, overrides))
    else:
        checks = _experiment(load_design(path, overrides))
    for subject, test in checks:
        try:
            found = test()
        except S2CFCMError as error:
            yield CheckResult(subject, str(error), error.exit_status)
        else:
            yield found if isinstance(found, CheckResult) else CheckResult(subject, found)


Checks = Iterator[tuple[str, Callable[[], str | CheckResult]]]


def _site(settings: SiteSettings) -> Checks:
    needs_ids = settings.policy.layouts == ["columns"]
    yield "data", partial(_site_table, settings, needs_ids)
    yield "policy", partial(_policy, settings.policy)
    yield "credentials", partial(_credentials, settings)
    yield "id secret", lambda: f"{len(read_id_secret(_private(settings.id_secret)))} bytes"
    yield "connection", partial(_connection, settings)


def _site_table(settings: SiteSettings, needs_ids: bool) -> CheckResult:
    table = own_table(settings)
    policy = settings.policy
    named = [*policy.describe, *(policy.subgroups or ())]
    if absent := [name for name in named if not matching(table.columns | table.described, [name])]:
        table = replace(table, notes=(*table.notes, f"The policy names {listed(absent)}, which the table lacks."))
    features = offer_of(table, policy).features
    return _table("data", replace(table, columns={name: table.columns[name] for name in features}), needs_ids)


def _coordinator(settings: CoordinatorSettings) -> Checks:
    yield "sites", partial(_roster, Plan(settings, tuple(settings.sites)))
    yield "credentials", partial(_credentials, settings)
    yield "names", lambda: "sites may dial " + ", ".join(Credentials.of(settings).hosts())
    yield "revocations", lambda: f"{len(Admission(settings).revocations())} certificates are revoked"
    yield "listen", partial(_bindable, settings)


def _analyst(settings: AnalystSettings, federation: Federation) -> Checks:
    def connection() -> str:
        sites = [site["connected"] for site in federation.status()["sites"]]
        return f"{settings.coordinator} admits this analyst; {sum(sites)} of its {len(sites)} sites are connected"

    yield "credentials", partial(_credentials, settings)
    yield "connection", connection


def _experiment(design: Design) -> Checks:
    if design.study.split:
        yield "split", lambda: f"the data can be split for {counted(len(list_trials(design, Sources())), 'trial')}"
        return
    experiment = design.study.federation()
    plan = Plan(experiment, tuple(site.name for site in experiment.sites))
    job = job_of(plan)
    features = {}
    vocabularies: dict[str, Vocabulary] = {}
    unmatched: list[tuple[str, ...]] = []

    def read(site: SiteEntry) -> CheckResult:
        data, schema = experiment.source_of(site)
        whole = on_scales(open_table(data, schema), schema.scales)
        selected = select(whole, job, offer_of(whole, Policy.simulating(experiment)))
        table = selected.table
        unmatched.append(selected.unmatched)
        features[site.name] = describe_features(table, experiment.model.min_support)
        shared = features[site.name] if experiment.layout == "rows" else ()
        classes = table.labels.levels if table.labels else ()
        vocabularies[site.name] = classes, {feature.name: feature.categories for feature in shared}
        return _table(site.name, table, experiment.layout == "columns")

    yield "sites", partial(_roster, plan)
    for site in experiment.sites:
        yield site.name, partial(read, site)
    if len(unmatched) == len(plan.sites) and (job.features or job.described or experiment.categories):
        yield "columns", partial(_named_columns, unmatched)
    if len(features) < 2:
        return
    if experiment.layout == "rows":
        yield "features", lambda: _features(features, vocabularies)
    else:
        yield "classes", lambda: " ".join(compare_codings(vocabularies)) or "No two sites code them differently."


def _named_columns(unmatched: Sequence[Sequence[str]]) -> str:
    if nowhere := unmatched_everywhere(unmatched):
        raise InputError(
            f"No site has a column that matches {listed(nowhere)}. Compare `features`, `describe`, `outcomes` and "
            "`categories` with the schemas above. The columns of ids and labels do not count."
        )
    return "Each one that the experiment names is at some site."


def _features(features: Mapping[str, Sequence[Feature]], vocabularies: Mapping[str, Vocabulary]) -> str:
    on_units = shared_scale(features)[1]
    on_codings = compare_codings(vocabularies)
    return " ".join([*(on_codings or ["The same at every site."]), *on_units])


def _roster(plan: Plan) -> str:
    Graph.of(plan)
    return ", ".join(plan.sites)


def _table(subject: str, table: Table, needs_ids: bool) -> CheckResult:
    if needs_ids and not table.has_ids:
        raise InputError(f"{table.source}: the columns layout needs an id column. Name it under schema.id.")
    labels = "no labels"
    if table.labels and table.labels.levels:
        labels = f"{sum(level_counts(table.labels)):,} labels of the classes {listed(table.labels.levels)}"
    text = " ".join([f"{table.rows:,} objects, {len(table.columns)} features, {labels}.", *table.notes])
    return CheckResult(subject, text, schema=_as_yaml(table.schema) if table.schema else "")


class _WholeNamesDumper(yaml.SafeDumper):
    """Breaks a long list between names, never at a space within one."""

    def write_plain(self, text: str, split: bool = True) -> None:
        super().write_plain(text, split=False)

    def write_single_quoted(self, text: str, split: bool = True) -> None:
        super().write_single_quoted(text, split=False)


def _as_yaml(schema: Schema) -> str:
    # The scales are a file of their own, and nothing about them is inferred.
    settings = schema.model_dump(exclude_defaults=True, exclude={"scales"})
    return yaml.dump(
        {"schema": settings},
        Dumper=_WholeNamesDumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=90,
    )


def _policy(policy: Policy) -> str:
    rules = [f"a centre, mean or category of its own leaves only if it is worth {policy.min_support:g} objects"]
    if policy.min_support <= 1:
        rules = [f"min_support is {policy.min_support:g}, so the features of single objects may leave"]
    if "rows" in policy.layouts and policy.noise:
        rules.append(f"in rows, sums leave under masks and with noise of at least {policy.noise:g}")
    elif "rows" in policy.layouts and not policy.epsilon:
        rules.append("noise is 0, so in rows the sums may give records away")
    if policy.epsilon:
        rules.append(f"all runs share a budget of ε = {policy.epsilon:g} at δ = {policy.delta:g}, which bars columns")
    elif "columns" in policy.layouts:
        rules.append(in_columns(policy))
    if policy.approval:
        rules.append("each run waits for `s2cfcm approve`")
    return "; ".join([f"takes part in {' and '.join(policy.layouts) or 'no layout'}", *rules])


def _private(path: Path) -> Path:
    if os.name == "posix" and path.exists() and path.stat().st_mode & stat.S_IRWXO:
        raise InputError(f"{path}: other users can read it. Run chmod 600 on it.")
    return path


def _credentials(party: Holder) -> str:
    own = Credentials.of(party)
    _private(party.key)
    issuers = [issuer for issuer in read_certificates(party.authority) if issued_by(own.certificate, issuer)]
    for issuer in issuers:
        barred = barred_hosts(issuer, hosts_in(own.certificate))
        if cause := cannot_sign(issuer) or (barred and f"its name constraints rule out {listed(barred)}"):
            raise InputError(f"{party.authority}: no handshake can succeed, since {cause}. Use `s2cfcm kit reissue`.")
    end = min(certificate.not_valid_after_utc for certificate in (own.certificate, *issuers))
    soon = (end - datetime.now(UTC)).days < _RENEW_WITHIN_DAYS
    return f"{own.name!r}, valid until {end:%Y-%m-%d}" + ("; renew it soon with `s2cfcm kit renew`" if soon else "")


def _bindable(settings: CoordinatorSettings) -> str:
    address = settings.listen
    host, port = split_address(address)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE and _is_served(settings):
            return f"this federation's coordinator is running on {address}"
        raise RunError(
            f"Cannot listen on {address}: {error.strerror}. Stop what uses it, or change `listen`."
        ) from None
    return f"{address} is free"


def _is_served(settings: CoordinatorSettings) -> bool:
    """Whether what listens on the coordinator's own address shows a certificate of its authority."""
    host, port = split_address(settings.listen)
    try:
        pem = ssl.get_server_certificate(({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port), timeout=2)
    except OSError:
        return False
    shown = x509.load_pem_x509_certificate(pem.encode())
    issuers = read_certificates(settings.authority) + read_certificates(settings.certificate)[1:]
    return any(issued_by(shown, issuer) for issuer in issuers)


def _connection(settings: SiteSettings) -> str:
    try:
        channel = dial(settings)
    except InputError:
        raise InputError("Not tried, because of the credentials.") from None
    try:
        with channel:
            welcome = knock(channel, _PATIENCE)
    except DisconnectedError as cause:
        raise RunError(
            f"{settings.coordinator} cannot be reached ({cause}). Check that the coordinator is running, "
            "that the address is right, that a firewall or `proxy` lets this machine through, "
            "and that both parties have the same authority.pem."
        ) from None
    skew = abs(welcome.time - time.time())
    if skew > _MAX_SKEW:
        raise RunError(f"This clock and the coordinator's differ by {skew:,.0f} s. Set both by NTP.")
    return f"{settings.coordinator} admits this site as {welcome.site!r}; the clocks differ by {skew:.1f} s"
