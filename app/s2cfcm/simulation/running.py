"""A federation of files on this machine."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from s2cfcm.simulation.direct import DirectLink
from s2cfcm.simulation.processes import site_processes
from s2cfcm.summary import Summary, summarise, write_summary
from s2cfcm_common.kernels.warming import warm
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.driver import Link, State, drive
from s2cfcm_coordinator.plan import Plan
from s2cfcm_site.simulated import SimulatedSite


def simulate(experiment: Experiment, folder: Path, in_process: bool, watch: Callable[[State], None] | None) -> Summary:
    policy, secret = Policy(min_support=experiment.model.min_support), secrets.token_hex(32)
    sites = {}
    for site in experiment.sites:
        data, schema = experiment.source_of(site)
        out = folder / "sites" / site.name
        sites[site.name] = SimulatedSite(data=data, table_schema=schema, policy=policy, secret=secret, out=out)
    connection: AbstractContextManager[Link] = (
        nullcontext(DirectLink([site.build() for site in sites.values()])) if in_process else site_processes(sites)
    )
    plan = Plan(experiment, tuple(sites))
    with connection as link:
        if not in_process:
            warm(experiment.precision)
        summary = summarise(plan, *drive(plan, link, watch))
    write_summary(summary, folder)
    return summary
