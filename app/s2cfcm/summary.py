"""`summary.json`: what the coordinator knows when a run ends."""

import json
from pathlib import Path
from typing import Any, TypeAlias

from s2cfcm_coordinator.driver import Round, State
from s2cfcm_coordinator.plan import Outcome, Plan

FORMAT = 1

Summary: TypeAlias = dict[str, Any]


def summarise(plan: Plan, outcome: Outcome, state: State) -> Summary:
    census, names = outcome.census, outcome.clusters.class_names
    notes = list(census.notes)
    if len(plan.sites) == 2:
        notes.append("With two sites β is 1 by its constraint, so it judges nothing.")
    return {
        "format": FORMAT,
        "layout": plan.method.layout,
        "method": plan.method.method,
        "converged": outcome.converged,
        "rounds": len(state.history),
        "bytes": state.bytes,
        "sites": list(plan.sites),
        "objects": census.objects.tolist(),
        "labelled": census.labelled.sum(1).tolist(),
        "classes": list(names),
        "clusters": len(outcome.clusters.classes),
        "cluster_classes": [names[c] if c < len(names) else None for c in outcome.clusters.classes],
        "sizes": outcome.sizes.tolist(),
        "model": outcome.chosen,
        "beta": outcome.beta.tolist(),
        "notes": notes,
        "history": [history_entry(entry) for entry in state.history],
    }


def history_entry(entry: Round) -> dict[str, Any]:
    step = entry.step
    return {
        "stage": step.stage,
        "objective": step.objective,
        "terms": step.terms,
        "seconds": entry.seconds,
        "bytes": entry.bytes,
        "restarted": step.restarted,
    }


def write_summary(summary: Summary, folder: Path) -> None:
    text = json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False)
    (folder / "summary.json").write_text(text + "\n", encoding="utf-8")
