"""Scoring new objects with every site's columns, under the model that an earlier run left at the sites."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_common.protocol.columns import ListIds
from s2cfcm_common.protocol.messages import Clusters, Description
from s2cfcm_common.queries.algorithms import Step
from s2cfcm_coordinator.columns.scoring import align, score
from s2cfcm_coordinator.columns.sums import BlindAggregator
from s2cfcm_coordinator.driver import Algorithm
from s2cfcm_coordinator.plan import Census, Outcome, Plan


@dataclass(frozen=True)
class Applied:
    """What the coordinator knows of the earlier run."""

    run: str
    sites: tuple[str, ...]
    clusters: Clusters
    beta: Floats
    chosen: dict[str, float | str]

    @classmethod
    def of(cls, summary: Mapping[str, Any]) -> Self:
        clusters = Clusters(tuple(summary["classes"]), np.arange(summary["clusters"]))
        beta = np.array(summary["beta"], np.float64).reshape(len(summary["sites"]), len(summary["sites"]))
        run = summary["model"].get("applied", summary["run"])
        return cls(run, tuple(summary["sites"]), clusters, beta, summary["model"] | {"applied": run})

    @classmethod
    def read(cls, folder: Path) -> Self:
        remedy = "Name the results of one run in the columns layout."
        try:
            summary = json.loads((folder / "summary.json").read_bytes())
            if summary["layout"] != "columns":
                raise InputError(f"apply: the run in {folder} is of the rows layout. {remedy}")
            if "federation" not in summary:
                raise InputError(f"apply: the run in {folder} saved no joint model. Fit it again with this version.")
            return cls.of(summary)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"apply: {folder} holds no readable summary.json of a run. {remedy}") from None


def apply(plan: Plan, census: Census, descriptions: Sequence[Description], applied: Applied) -> Algorithm[Outcome]:
    if strangers := [site for site in plan.sites if site not in applied.sites]:
        raise InputError(
            f"apply: {listed(strangers)} took no part in that run. Use {listed(applied.sites)}, or fit again."
        )
    classes = applied.clusters.class_names
    sums = BlindAggregator(len(plan.sites))
    population, _, notes = yield from align(plan, descriptions, sums, ListIds(classes, applied.run))
    notes = (f"Nothing was fitted: the model of run {applied.run} scored these objects.", *notes)
    if absent := [site for site in applied.sites if site not in plan.sites]:
        notes += (f"They were scored without the columns of {listed(absent)}.",)
    places = [applied.sites.index(site) for site in plan.sites]
    beta = applied.beta[np.ix_(places, places)]
    influence = beta.sum(0) / max(len(places) - 1, 1)
    yield Step("apply", {}, True, influence)
    count = len(applied.clusters.classes)
    scored = yield from score(plan, sums, population, count, labelled=0)
    return Outcome(
        census=replace(census, classes=classes, labelled=np.zeros_like(census.labelled), notes=(*census.notes, *notes)),
        clusters=applied.clusters,
        converged=True,
        beta=beta,
        influence=influence,
        expected_influence=np.full(len(places), 1 / max(len(applied.sites) - 1, 1)),
        sizes=scored.sizes,
        centres=np.empty((count, 0)),
        chosen=applied.chosen,
        validity=scored.validity,
        federation=scored.federation,
        tables=scored.tables,
    )
