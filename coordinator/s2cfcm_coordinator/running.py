"""A run from first exchange to last: what do the sites hold, can it be clustered as asked, and by which method?"""

from collections.abc import Mapping, Sequence

import numpy as np

from s2cfcm_common.codings import Vocabulary, compare_codings
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature
from s2cfcm_common.names import listed, union
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.shared_scale import shared_scale
from s2cfcm_coordinator.columns.algorithm import columns
from s2cfcm_coordinator.columns.applying import Applied, apply
from s2cfcm_coordinator.columns.scoring import require_events_with_times
from s2cfcm_coordinator.driver import Algorithm, Journal, Record, State, Watch, run_algorithm
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.link import Link
from s2cfcm_coordinator.opening import describe
from s2cfcm_coordinator.plan import Census, Outcome, Plan, require_clusters, site_notes
from s2cfcm_coordinator.rows.analysis import rows, validate
from s2cfcm_coordinator.rows.validation import FrozenModel
from s2cfcm_coordinator.summary import RunSummary

_MANY_LABELS = 4  # times min_support, for each class that a site names


def drive(
    plan: Plan,
    link: Link,
    watch: Watch | None = None,
    state: State | None = None,
    journal: Journal | None = None,
    record: Record | None = None,
    applied: Applied | FrozenModel | None = None,
) -> tuple[Outcome, State]:
    """Run the plan's method to its end. `state` names the run, and the rest are as in `run_algorithm`.

    `applied` is the earlier run that the method's `apply` names. In columns it is by default read from there.
    """
    method = plan.method
    if method.apply and not applied:
        assert method.layout == "columns", "only the caller can read a model"
        applied = Applied.read(method.apply)
    numbered_as = RunSummary.of_rows_run(method.numbered_as, "numbered_as") if method.numbered_as else None
    state = state or State.begin(plan.sites)
    return run_algorithm(_run(plan, state, applied, numbered_as), link, state, watch, journal, record)


def _run(
    plan: Plan, state: State, applied: Applied | FrozenModel | None, numbered_as: RunSummary | None
) -> Algorithm[Outcome]:
    Graph.of(plan)  # a mistake in `peers` should cost no site any work
    given = plan.method.described
    if isinstance(applied, FrozenModel):
        plan = Plan(applied.inherited_by(plan.method), plan.sites)
    descriptions = yield from describe(plan, state.run, optional=set(plan.method.described) - set(given))
    census = _census(plan, descriptions, state.notes)
    if isinstance(applied, FrozenModel):
        return (yield from validate(plan, census, descriptions, applied))
    if plan.method.layout == "rows":
        return (yield from rows(plan, census, descriptions, numbered_as))
    require_events_with_times(plan.method, descriptions)
    if applied:
        return (yield from apply(plan, census, descriptions, applied))
    require_clusters(plan, census.classes, int(census.objects.max()))
    return (yield from columns(plan, census, descriptions))


def _census(plan: Plan, descriptions: Sequence[Description], notes: Sequence[str]) -> Census:
    by_site = dict(zip(plan.sites, descriptions, strict=True))
    features, scale_notes = shared_scale({site: own.features for site, own in by_site.items()})
    objects = np.array([own.objects for own in descriptions])
    if not objects.any():
        raise InputError(
            f"No site has as many objects as model.min_support, {plan.method.model.min_support:g}. "
            "Add data, or lower it."
        )
    return Census(
        objects=objects,
        labelled=np.array([own.labelled for own in descriptions]),
        classes=union(name for own in descriptions for name in own.classes),
        features=features,
        notes=(
            *notes,
            *site_notes(plan, [own.notes for own in descriptions]),
            *scale_notes,
            *_on_empty(features),
            *_compare_codings(by_site),
        ),
    )


def _on_empty(features: Sequence[Feature]) -> list[str]:
    """Name the numbers that no site could describe. If that is all of them, sums will give their scale instead."""
    empty = [feature.name for feature in features if not (feature.categorical or feature.support)]
    if not (empty and any(feature.support for feature in features)):
        return []
    return [f"Too few values at every site, so of no use: {listed(empty)}."]


def _compare_codings(descriptions: Mapping[str, Description]) -> list[str]:
    """Stops where sites plainly code a column differently, and returns notes where they may.

    A site with few labels names only its commonest classes, so it may share none with another by chance.
    """

    def vocabulary(own: Description, classes: Sequence[str]) -> Vocabulary:
        return classes, {feature.name: feature.categories for feature in own.features}

    def has_many_labels(own: Description) -> bool:
        return own.labelled >= _MANY_LABELS * own.min_support * len(own.classes)

    compare_codings({site: vocabulary(own, own.classes) for site, own in descriptions.items()})
    return compare_codings(
        {site: vocabulary(own, own.classes if has_many_labels(own) else ()) for site, own in descriptions.items()}
    )
