"""The first exchange of a run: the coordinator states the job, and each site describes its table."""

from collections.abc import Collection, Sequence

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_common.protocol.job import Job
from s2cfcm_common.protocol.messages import Describe, Description
from s2cfcm_coordinator.driver import Algorithm, Exchange
from s2cfcm_coordinator.plan import Plan


def describe(plan: Plan, run: str, optional: Collection[str] = ()) -> Algorithm[Sequence[Description]]:
    """A column that the job names must be on offer at some site, unless it is `optional`."""
    method = plan.method
    model = method.model
    request = Describe(
        run,
        method.layout,
        method.precision,
        model.min_support,
        model.noise,
        model.epsilon or 0,
        model.delta,
        job_of(plan),
    )
    descriptions: Sequence[Description] = yield Exchange([request] * len(plan.sites))
    unmatched = unmatched_everywhere([own.unmatched for own in descriptions])
    if nowhere := [name for name in unmatched if name not in optional]:
        raise InputError(
            f"No site offers a column that matches {listed(nowhere)}. Check the spelling in `features`, `describe`, "
            "`outcomes` and `categories`, and what the sites allow. A column is not offered if it is under a site's "
            'schema.ignore, or is its labels (then set schema.label to ""), or looks like dates or identifiers and is '
            "not under schema.numeric."
        )
    return descriptions


def unmatched_everywhere(by_site: Sequence[Sequence[str]]) -> list[str]:
    """`by_site` has, for each site, the job's names that match none of its columns."""
    first, *others = by_site
    return [name for name in first if all(name in unmatched for unmatched in others)]


def job_of(plan: Plan) -> Job:
    method = plan.method
    analyst = getattr(method, "analyst", "")  # only a submitted job has one
    return Job(
        method.name, tuple(method.features), method.described, method.conditions, method.mergers, analyst, _aim(plan)
    )


def _aim(plan: Plan) -> str:
    method = plan.method
    clusters = "clusters, as many as the data show" if method.clusters == "auto" else f"{method.clusters} clusters"
    aim = "apply the model of an earlier run" if method.apply else f"find {clusters}"
    return f"{aim}, at {listed(plan.sites)}"
