"""A federation of tables that are already in memory."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from s2cfcm.simulation.direct import DirectLink
from s2cfcm.summary import Summary, applied_model, federation_model, summarise
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.columns.applying import Applied
from s2cfcm_coordinator.driver import Record, State
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.rows.validation import FrozenModel
from s2cfcm_coordinator.running import drive
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.model import SiteModel
from s2cfcm_site.results import SiteResult
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class Fitted:
    summary: Summary
    sites: list[SiteResult]
    model: SiteModel | None  # the federation's, in rows


def fit_tables(
    method: Method,
    tables: Mapping[str, Table],
    watch: Callable[[State], None] | None = None,
    record: Record | None = None,
    frozen: FrozenModel | None = None,
) -> Fitted:
    """Run the same rounds as a deployment, by direct calls. With a `frozen` model, nothing is fitted."""
    storage = {name: InMemory(table) for name, table in tables.items()}
    return _run(method, storage, watch, record, frozen or applied_model(method))


def apply_tables(
    method: Method, tables: Mapping[str, Table], joint: Mapping[str, JointModel], summary: Summary
) -> Fitted:
    """Score new objects under the sites' parts of the model that a columns run fitted."""
    storage = {name: InMemory(table, joint=joint[name]) for name, table in tables.items()}
    return _run(method, storage, applied=Applied.of(summary))


def _run(
    method: Method,
    storage: Mapping[str, InMemory],
    watch: Callable[[State], None] | None = None,
    record: Record | None = None,
    applied: Applied | FrozenModel | None = None,
) -> Fitted:
    policy = Policy.simulating(method)
    secret = secrets.token_bytes(32)
    plan = Plan(method, tuple(storage))
    sites = {name: Site.simulated(name, own, policy, secret, method.seed) for name, own in storage.items()}
    for site in sites.values():
        site.recording = record is not None
    outcome, state = drive(plan, DirectLink(sites), watch, record=record, applied=applied)
    results = [own.result for own in storage.values() if own.result]
    return Fitted(summarise(plan, outcome, state), results, federation_model(outcome))


def fit_alone(method: Method, table: Table, watch: Callable[[State], None] | None = None) -> Fitted:
    """One table with no federation. Nothing leaves it, so it needs no noise, and no centre is too thin to use."""
    model = method.model.model_copy(update={"min_support": 0.0, "noise": 0.0, "epsilon": None, "peers": None})
    return fit_tables(method.model_copy(update={"layout": "rows", "model": model}), {"table": table}, watch)
