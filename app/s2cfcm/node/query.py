"""The coordinator's queries of a site's tools, sent over the site's own connection and subject to its policy."""

from contextlib import closing
from typing import Any

import numpy as np

from s2cfcm_common.features import coordinate_names, means_and_units
from s2cfcm_common.identity import Credentials
from s2cfcm_common.logs import log
from s2cfcm_common.protocol.messages import Conclude
from s2cfcm_common.queries import algorithms
from s2cfcm_common.queries.fitting import ToolGroups
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_common.settings.method import Init
from s2cfcm_common.settings.policy import Tool
from s2cfcm_common.shared_scale import shared_scale
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.aggregation import Aggregator
from s2cfcm_coordinator.driver import Algorithm, State, run_algorithm
from s2cfcm_coordinator.link import ReplayLog, SitesLostError
from s2cfcm_coordinator.opening import describe
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.server import Server

_FAREWELL_SECONDS = 20.0
_INITS: dict[Tool, Init] = {"mountain": "mountain", "search": "genetic"}


def ask(settings: CoordinatorSettings, tool: Tool, clusters: int) -> dict[str, Any]:
    """Wait for the sites as a run does, and return each one's clusters in the features' own units."""
    sites = settings.sites
    state = State.begin(settings.sites)
    plan = Plan(settings.model_copy(update={"layout": "rows", "precision": "float64"}), tuple(sites))
    credentials = server_credentials(Credentials.of(settings))
    limit = settings.max_message_mb << 20
    server = Server(sites, Admission(settings).identify, settings.listen, credentials, settings.deadline, limit)
    log("listening", address=settings.listen, run=state.run, sites=sites)
    with closing(server):
        try:
            answers, state = run_algorithm(tool_query(plan, state.run, tool, clusters), server, state)
        except SitesLostError as loss:
            raise loss.cause from None
        server.deadline = min(server.deadline, _FAREWELL_SECONDS)
        server.announce(state.exchanges + 1, [Conclude("")] * len(sites), [ReplayLog()] * len(sites))
    return answers


def tool_query(plan: Plan, run: str, tool: Tool, clusters: int) -> Algorithm[dict[str, Any]]:
    descriptions = yield from describe(plan, run)
    # Sites in the columns layout have different features, so each is asked on its own scale.
    scales = [shared_scale({site: own.features})[0] for site, own in zip(plan.sites, descriptions, strict=True)]
    queries = [ToolGroups(_INITS[tool], scale, clusters, plan.method.seed) for scale in scales]
    result = yield from Aggregator(descriptions).run(algorithms.ask(queries, share=1))
    answers = {}
    for place, (site, scale) in enumerate(zip(plan.sites, scales, strict=True)):
        mass = result["site_mass"][place]
        first = result["site_first"][place]
        kept = mass >= max(descriptions[place].min_support, 3 * result.noise["site_mass"], 1)
        means, units = means_and_units(scale)
        centres = (first[kept] / mass[kept, None] * units + means).tolist()
        sizes = np.ceil(mass[kept]).astype(int).tolist()
        answers[site] = {
            "coordinates": coordinate_names(scale),
            "clusters": [{"centre": centre, "objects": size} for centre, size in zip(centres, sizes, strict=True)],
        }
    return answers
