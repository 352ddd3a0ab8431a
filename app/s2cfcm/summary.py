"""`summary.json`: what the coordinator knows when a run ends."""

import json
from dataclasses import asdict
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeAlias

from s2cfcm_common.features import column_models, coordinate_names, means_and_units
from s2cfcm_common.settings.method import Method
from s2cfcm_common.storage import is_unfinished, whole_file
from s2cfcm_coordinator.driver import Round, State
from s2cfcm_coordinator.plan import Outcome, Plan, Standing
from s2cfcm_site.model import SiteModel

FORMAT = 1
_MAX_DIFFERENCES = 100  # at one site

Summary: TypeAlias = dict[str, Any]


def summarise(plan: Plan, outcome: Outcome, state: State) -> Summary:
    census = outcome.census
    names = outcome.clusters.class_names
    means, units = means_and_units(census.features)
    notes = list(census.notes)
    for site, standing in zip(plan.sites, outcome.standings, strict=False):
        if standing.kept_own_model:
            notes.append(f"{site}: Kept its own model, which predicts its held-out labels at least as well.")
    if len(plan.sites) == 2:
        notes.append("With two sites β is 1 by its constraint, so it judges nothing.")
    return {
        "format": FORMAT,
        "run": state.run,
        "layout": plan.method.layout,
        "method": plan.method.method,
        "settings": plan.method.essentials(),
        "converged": outcome.converged,
        "rounds": len(state.history),
        "bytes": sum(kind.up + kind.down for kind in state.traffic.values()),
        "sites": list(plan.sites),
        "objects": census.objects.tolist(),
        "labelled": census.labelled.tolist(),
        "classes": list(names),
        "clusters": len(outcome.clusters.classes),
        "cluster_classes": [names[c] if c < len(names) else None for c in outcome.clusters.classes],
        "sizes": outcome.sizes.tolist(),
        **({"federation": outcome.federation} if outcome.federation else {}),
        "features": coordinate_names(census.features),
        "feature_means": means.tolist(),
        "feature_units": units.tolist(),
        "columns": column_models(census.features, outcome.variables),
        "profiles": (outcome.centres * units + means).tolist(),
        "model": outcome.chosen,
        "validity": outcome.validity,
        "evidence": [{"clusters": count, "bic": bic} for count, bic in sorted(outcome.evidence.items())],
        "performance": _performance(outcome),
        "differences": _differences(plan, outcome),
        "site_nmi": outcome.site_nmi,
        "privacy": outcome.privacy or None,
        "exchanges": state.exchanges,
        "standings": _standings(outcome),
        "traffic": {kind: asdict(traffic) for kind, traffic in state.traffic.items()},
        "beta": outcome.beta.tolist(),
        "notes": notes,
        "history": [history_entry(entry) for entry in state.history],
    }


def federation_model(outcome: Outcome) -> SiteModel | None:
    """For a site that took no part. The columns layout has none."""
    if not outcome.predictor:
        return None
    return SiteModel.of_mixture(outcome.census.features, outcome.variables, outcome.census.classes, outcome.predictor)


def _performance(outcome: Outcome) -> dict[str, Any] | None:
    if not outcome.performance:
        return None
    return asdict(outcome.performance) | {"classes": list(map(asdict, outcome.performance.classes))}


def _differences(plan: Plan, outcome: Outcome) -> list[dict[str, Any]]:
    return [
        asdict(difference) | {"site": plan.sites[site]}
        for site, own in groupby(outcome.differences, lambda difference: difference.site)
        for difference in islice(own, _MAX_DIFFERENCES)
    ]


def _standings(outcome: Outcome) -> list[dict[str, Any]]:
    found = outcome.influence.tolist()
    expected = outcome.expected_influence.tolist()
    entries = []
    for site, standing in enumerate(outcome.standings or [Standing()] * len(found)):
        alone, together = standing.accuracy_alone, standing.accuracy_together
        entries.append(
            {
                "influence": found[site],
                "expected_influence": expected[site],
                "gain": None if alone is None or together is None else together - alone,
                **asdict(standing),
            }
        )
    return entries


def history_entry(entry: Round) -> dict[str, Any]:
    step = entry.step
    return {
        "stage": step.stage,
        "objective": step.objective,
        "terms": step.terms,
        "seconds": entry.seconds,
        "bytes": entry.bytes,
        "restarted": step.restarted,
        "influence": step.influence.round(6).tolist(),
    }


def write_summary(summary: Summary, folder: Path) -> None:
    with whole_file(folder / "summary.json") as draft:
        draft.write_text(json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


def finished_summary(folder: Path, method: Method | None = None) -> Summary | None:
    """The summary in `folder`, if a run has finished there, and of this `method` if one is given."""
    if is_unfinished(folder):  # any results are then those that an unfinished run is to replace
        return None
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(summary, dict) or (method and summary.get("settings") != method.essentials()):
        return None
    return summary
