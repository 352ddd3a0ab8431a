"""A whole run in the rows layout, under one account of its privacy loss."""

import math
from collections.abc import Sequence
from dataclasses import replace

from s2cfcm_common.privacy.accounting import epsilon_of
from s2cfcm_common.protocol.messages import Description
from s2cfcm_coordinator.aggregation import Aggregator
from s2cfcm_coordinator.driver import Algorithm
from s2cfcm_coordinator.plan import Census, Outcome, Plan
from s2cfcm_coordinator.rows.algorithm import fit


def rows(plan: Plan, census: Census, descriptions: Sequence[Description]) -> Algorithm[Outcome]:
    aggregator = Aggregator(descriptions)
    fitting = fit(plan, census, descriptions, aggregator.noise, bool(aggregator.budget))
    outcome, _ = yield from aggregator.run(fitting)
    delta = plan.method.model.delta
    privacy = {
        "noise": aggregator.noise,
        "guaranteed": all(own.budget for own in descriptions),
        "epsilon": epsilon_of(aggregator.loss, delta) if aggregator.loss < math.inf else None,
        "delta": delta,
    }
    return replace(outcome, privacy=privacy)
