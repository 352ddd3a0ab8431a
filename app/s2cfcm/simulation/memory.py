"""A federation of tables that are already in memory."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from s2cfcm.simulation.direct import DirectLink
from s2cfcm.summary import Summary, summarise
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.driver import State, drive
from s2cfcm_coordinator.plan import Plan
from s2cfcm_site.results import SiteResult
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class Fitted:
    summary: Summary
    sites: list[SiteResult]


def fit_tables(method: Method, tables: Mapping[str, Table], watch: Callable[[State], None] | None = None) -> Fitted:
    """Run the same rounds as a deployment, by direct calls."""
    policy, secret, plan = Policy.simulating(method), secrets.token_bytes(32), Plan(method, tuple(tables))
    premises = {name: InMemory(table) for name, table in tables.items()}
    link = DirectLink({name: Site(own, policy, secret) for name, own in premises.items()})
    summary = summarise(plan, *drive(plan, link, watch))
    return Fitted(summary, [own.result for own in premises.values() if own.result])


def fit_alone(method: Method, table: Table, watch: Callable[[State], None] | None = None) -> Fitted:
    """One table with no federation. Nothing leaves it, so no centre is too thin to use."""
    model = method.model.model_copy(update={"min_support": 0.0, "peers": None})
    return fit_tables(method.model_copy(update={"layout": "rows", "model": model}), {"table": table}, watch)
