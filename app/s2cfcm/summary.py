"""The coordinator's results: `summary.json`, the tables that follow from it, and the federation's model."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeAlias

from s2cfcm.result_tables import write_tables
from s2cfcm_common.analysis.records import Finding
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import column_models, coordinate_names, means_and_units
from s2cfcm_common.notes import Note
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import is_unfinished, whole_file
from s2cfcm_coordinator.driver import Round, State
from s2cfcm_coordinator.plan import Outcome, Plan
from s2cfcm_coordinator.rows.validation import FrozenModel
from s2cfcm_coordinator.summary import RunSummary, SiteDiagnostics
from s2cfcm_site.model import SiteModel
from s2cfcm_site.results import MODEL_FILE
from s2cfcm_site.scorers import MixtureScorer

_MAX_DIFFERENCES = 100  # at one site

Summary: TypeAlias = dict[str, Any]
"""A `RunSummary`, or a study's summary, as JSON holds it."""


def summarise(plan: Plan, outcome: Outcome, state: State) -> Summary:
    census = outcome.census
    classes = outcome.clusters.class_names
    means, units = means_and_units(census.features)
    notes = _notes(plan, outcome)
    keys = {
        "version": _version(),
        "run": state.run,
        "name": plan.method.name,
        "layout": plan.method.layout,
        "method": plan.method.method,
        "settings": plan.method.essentials() | ({"subgroup": outcome.subgroup} if outcome.subgroup else {}),
        "converged": bool(outcome.converged),
        "rounds": len(state.history),
        "exchanges": state.exchanges,
        "bytes": sum(kind.up + kind.down for kind in state.traffic.values()),
        "sites": plan.sites,
        "objects": census.objects.tolist(),
        "labelled": census.labelled.tolist(),
        "classes": classes,
        "clusters": len(outcome.clusters.classes),
        "cluster_classes": [classes[c] if c < len(classes) else None for c in outcome.clusters.classes],
        "cluster_names": _cluster_names(plan, outcome),
        "sizes": outcome.sizes.tolist(),
        "federation": outcome.federation or None,
        "notes": list(map(str, notes)),
        "findings": [_finding(note, plan.sites) for note in notes],
        "evidence": [{"clusters": count, "bic": bic} for count, bic in sorted(outcome.evidence.items())],
        "stability": outcome.stability or None,
        "resampling": outcome.resampling,
        "site_nmi": outcome.site_nmi,
        "fit": outcome.fit,
        "performance": outcome.performance,
        "privacy": outcome.privacy or None,
        "outcomes": outcome.tables.outcomes,
        "table1": outcome.tables.table1,
        "validation": outcome.validation,
        "features": coordinate_names(census.features),
        "feature_means": means.tolist(),
        "feature_units": units.tolist(),
        "columns": column_models(census.features, outcome.variables),
        "profiles": (outcome.centres * units + means).tolist(),
        "differences": _differences(plan, outcome),
        "model": outcome.chosen,
        "validity": outcome.validity,
        "standings": _standings(outcome),
        "beta": outcome.beta.tolist(),
        "traffic": {kind: asdict(traffic) for kind, traffic in state.traffic.items()},
        "history": [history_entry(entry) for entry in state.history],
    }
    return RunSummary.model_validate(keys).as_json()


def with_notes(summary: Summary, notes: Sequence[str]) -> Summary:
    """The summary with these notes in place of its own. One that it had keeps its record."""
    if "findings" not in summary:
        return summary | {"notes": list(notes)}
    known = dict(zip(summary["notes"], summary["findings"], strict=False))
    findings = [known.get(note) or _finding(note, summary["sites"]).model_dump() for note in notes]
    return summary | {"notes": list(map(str, notes)), "findings": findings}


def federation_model(outcome: Outcome) -> SiteModel | None:
    """For a site that took no part. The columns layout has none."""
    if not outcome.predictor:
        return None
    return SiteModel.of_mixture(outcome.census.features, outcome.variables, outcome.census.classes, outcome.predictor)


def applied_model(method: Method) -> FrozenModel | None:
    """The model that a run in the rows layout is to apply, if it names one."""
    if not method.apply or method.layout != "rows":
        return None
    summary = RunSummary.of_rows_run(method.apply, "apply")
    if not (method.apply / MODEL_FILE).exists():
        raise InputError(f"apply: {method.apply} holds no {MODEL_FILE}. Name a coordinator's results, or fit again.")
    return frozen_model(summary, SiteModel.load(method.apply / MODEL_FILE)[0])


def frozen_model(summary: RunSummary, model: SiteModel) -> FrozenModel:
    scorer = model.scorer
    if not isinstance(scorer, MixtureScorer) or len(model.centres) != summary.clusters:
        raise InputError(f"apply: the {MODEL_FILE} of run {summary.run} is not that run's mixture. Fit it again.")
    return FrozenModel(summary, model.features, scorer.features, model.clusters.class_names, scorer.predictor)


@cache
def _version() -> str:
    return version("s2cfcm")


def _notes(plan: Plan, outcome: Outcome) -> list[str]:
    """Warnings first."""
    notes = [*outcome.census.notes, *(Note(**vars(finding)) for finding in outcome.tables.findings)]
    for site, standing in zip(plan.sites, outcome.standings, strict=False):
        if standing.kept_own_model:
            notes.append(Note("Kept its own model, which predicts its held-out labels at least as well.", site=site))
    if len(plan.sites) == 2 and not outcome.validation:
        notes.append(Note("With two sites each has only one peer, so β is always 1 and judges nothing.", "other"))
    named = len(plan.method.cluster_names)
    found = len(outcome.clusters.classes)
    if named and named != found:
        text = f"`cluster_names` has {named} names for {found} clusters, so none is used."
        notes.append(Note(text, "clusters", "warning"))
    return sorted(notes, key=lambda note: not (isinstance(note, Note) and note.severity == "warning"))


def _finding(note: str, sites: Sequence[str]) -> Finding:
    if isinstance(note, Note):
        return Finding(**vars(note))
    site, _, text = note.partition(": ")
    return Finding(site=site, text=text) if text and site in sites else Finding(text=note)


def _cluster_names(plan: Plan, outcome: Outcome) -> list[str | None]:
    count = len(outcome.clusters.classes)
    given = plan.method.cluster_names
    names = dict(enumerate(given if len(given) == count else outcome.names))
    return [names.get(cluster) or None for cluster in range(count)]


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
    for site, standing in enumerate(outcome.standings or [SiteDiagnostics()] * len(found)):
        alone = standing.accuracy_alone
        together = standing.accuracy_together
        entries.append(
            {
                "influence": found[site],
                "expected_influence": expected[site],
                "gain": None if alone is None or together is None else together - alone,
                **standing.model_dump(),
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
        "restarted": bool(step.restarted),
        "influence": step.influence.round(6).tolist(),
    }


def write_results(summary: Summary, folder: Path, model: SiteModel | None = None, schema: Schema | None = None) -> None:
    """All that a coordinator writes but the report. `schema` is the one under which the model reads new tables."""
    if model:
        with whole_file(folder / MODEL_FILE) as draft:
            model.save(draft, schema or Schema())
    write_tables(summary, folder)
    write_summary(summary, folder)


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
