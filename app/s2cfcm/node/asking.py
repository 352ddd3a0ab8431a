"""The coordinator's way to a site's tools: down the stream, under the site's policy."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, cast

from s2cfcm_common.identity import Credentials
from s2cfcm_common.logs import log
from s2cfcm_common.features import coordinate_names, means_and_units
from s2cfcm_common.objective.scale import shared_scale
from s2cfcm_common.protocol.messages import Conclude, Consult, Describe, Description, Prototypes
from s2cfcm_common.settings.deployment import CoordinatorSettings
from s2cfcm_common.settings.policy import Tool
from s2cfcm_coordinator.admission import Admission, server_credentials
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.link import Briefing, SitesLostError
from s2cfcm_coordinator.server import Server

_FAREWELL_SECONDS = 20.0


def ask(settings: CoordinatorSettings, tool: Tool, clusters: int) -> dict[str, Any]:
    """Wait for the sites as a run does, and return each one's clusters in the features' own units."""
    sites = settings.sites
    run = State.begin(sites).run
    credentials = server_credentials(Credentials.of(settings))
    limit = settings.max_message_mb << 20
    server = Server(sites, Admission(settings).identify, settings.listen, credentials, settings.deadline, limit)
    log("listening", address=settings.listen, run=run, sites=sites)
    describe = Describe(run, "rows", "float64", settings.model.min_support)
    with closing(server):
        try:
            replies = server.exchange(1, [describe] * len(sites), [Briefing()] * len(sites))
            briefings = [Briefing().after(1, describe, reply) for reply in replies]
            own = [reply.features for reply in cast(Sequence[Description], replies)]
            # Sites in the columns layout have different features, so each is asked on its own scale.
            scales = [shared_scale({site: features})[0] for site, features in zip(sites, own, strict=True)]
            found = server.exchange(2, [Consult(tool, scale, clusters, settings.seed) for scale in scales], briefings)
        except SitesLostError as loss:
            raise loss.cause from None
        server.deadline = min(server.deadline, _FAREWELL_SECONDS)
        server.announce(3, [Conclude("")] * len(sites), [Briefing()] * len(sites))
    answers = {}
    for site, scale, groups in zip(sites, scales, cast(Sequence[Prototypes], found), strict=True):
        means, units = means_and_units(scale)
        centres = (groups.centres * units + means).tolist()
        answers[site] = {
            "coordinates": coordinate_names(scale),
            "clusters": [
                {"centre": c, "objects": round(n)} for c, n in zip(centres, groups.mass.tolist(), strict=True)
            ],
        }
    return answers
