"""The first exchange of a run: the coordinator states the job, and each site describes its table."""

from collections.abc import Sequence

from s2cfcm_common.protocol.job import Job
from s2cfcm_common.protocol.messages import Describe, Description
from s2cfcm_coordinator.driver import Algorithm, Exchange
from s2cfcm_coordinator.plan import Plan


def describe(plan: Plan, run: str) -> Algorithm[Sequence[Description]]:
    method = plan.method
    model = method.model
    job = Job(method.name, tuple(method.features), method.described)
    request = Describe(
        run, method.layout, method.precision, model.min_support, model.noise, model.epsilon or 0, model.delta, job
    )
    descriptions: Sequence[Description] = yield Exchange([request] * len(plan.sites))
    return descriptions
