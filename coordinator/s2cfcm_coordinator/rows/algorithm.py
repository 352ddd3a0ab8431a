"""The fit of the rows layout, from the sites' descriptions to their results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture import priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.names import union
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.queries.algorithms import Steps, ask, finished, together
from s2cfcm_common.queries.classes import ClassCounts, ClassNames, unsealed
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_coordinator.plan import Census, Outcome, Plan, require_clusters, site_notes
from s2cfcm_coordinator.rows import findings, finishing, unlabelled
from s2cfcm_coordinator.rows.cohort import SCALARS_SHARE, Cohort
from s2cfcm_coordinator.rows.collaborating import converge
from s2cfcm_coordinator.rows.finishing import Ending
from s2cfcm_coordinator.rows.induced import induce
from s2cfcm_coordinator.rows.pooling import Candidate, one_cluster
from s2cfcm_coordinator.rows.scale import agree_on_scale
from s2cfcm_coordinator.rows.screening import far_sites
from s2cfcm_coordinator.rows.shares import stated_prevalence
from s2cfcm_coordinator.rows.supervised import with_labels

MAX_SAMPLE = 20_000  # objects on which models are tried
_MIN_SITE_SAMPLE = 200  # enough to judge a small site beside large ones
_COMMON_CLASS = 1 / 10  # of the labels


def fit_model(
    plan: Plan, census: Census, descriptions: Sequence[Description], noise: float, budgeted: bool
) -> Steps[Outcome | tuple[Census, Ending]]:
    """Run the fit up to its last exchange, which is `finishing.finish`. The `induced` method runs to its end."""
    min_support = max(own.min_support for own in descriptions)
    mean_weights = [own.total_weight / own.objects if own.total_weight and own.objects else 1.0 for own in descriptions]
    census = replace(census, mean_weights=np.array(mean_weights))
    hidden_classes = min_support > 1 and not budgeted
    labelled = int(census.labelled.sum())
    scale, (buckets, has_rare_classes) = yield from together(
        agree_on_scale(plan.sites, census.features, descriptions, min_support, budgeted),
        _count_classes(census.classes, min_support, labelled) if hidden_classes else finished(((), False)),
    )

    shares = _sample_shares(plan, census, descriptions, budgeted)
    cohort = Cohort(
        plan=plan,
        variables=scale.variables,
        classes=(),
        sizes=census.mass * shares,
        objects="sample",
        labelled=census.labelled,
        included=np.ones(len(plan.sites), bool),
        site_means=scale.site_means,
        noise=noise,
        min_support=min_support,
        budgeted=budgeted,
    )
    strays = far_sites(cohort) if plan.method.method == "joint" else []
    cohort = cohort.without(own.site for own in strays)
    encodings = {share: Encode(scale.variables, scale.features, share) for share in shares.tolist()}
    encoded, overall, classes = yield from together(
        ask([encodings[share] for share in shares.tolist()], 0),
        one_cluster(cohort),
        _name_classes(census.classes, buckets),
    )
    require_clusters(plan, classes, int(census.objects.sum()))
    on_classes = findings.on_classes(classes, has_rare_classes, budgeted and bool(census.labelled.any()))
    notes = (*on_classes, *census.notes, *scale.notes, *site_notes(plan, encoded.notes))
    census = replace(census, classes=classes, features=scale.features, notes=notes)
    cohort = replace(cohort, classes=classes)
    stated_prevalence(cohort, classes)  # a mistake in it should cost no further round

    if plan.method.method == "induced":
        induced = yield from induce(cohort, overall)
        return (yield from finishing.finish_induced(cohort, census, descriptions, induced))
    method = with_labels if len(classes) > 1 else _without_labels
    ending = yield from method(cohort, census, overall)
    census = replace(census, classes=ending.cohort.classes, notes=(*ending.notes, *census.notes))
    suspicions = [own for own in strays + ending.suspicions if not ending.cohort.included[own.site]]
    return census, replace(ending, suspicions=suspicions)


def _sample_shares(plan: Plan, census: Census, descriptions: Sequence[Description], budgeted: bool) -> Floats:
    """Return the share of each site's objects on which models are tried."""
    # Under a budget every object is needed to outweigh the noise, and a sample could miss one with a heavy weight.
    has_unbounded_weights = any(own.total_weight and not own.noise for own in descriptions)
    if budgeted or has_unbounded_weights or plan.method.method == "induced":
        return np.ones(len(plan.sites))
    shares: Floats = np.maximum(MAX_SAMPLE / census.objects.sum(), _MIN_SITE_SAMPLE / np.maximum(census.objects, 1))
    return np.minimum(shares, 1)


def _count_classes(named: tuple[str, ...], min_support: float, labelled: int) -> Steps[tuple[Integers, bool]]:
    """Return the sketch's buckets that hold enough labels to be named, and whether any holds too few.

    Among very few labels, a class that many objects hold may well have only two. So one label less than `min_support`
    is enough, though never one alone, if that is a tenth of them all. `labelled` counts those that sites declared.
    """
    counts = (yield from ask(ClassCounts(named), share=0))["counts"]
    labels = max(labelled, counts[0].sum() + min_support * len(named))
    enough = min(min_support, max(min_support - 1, 2, _COMMON_CLASS * labels))
    return np.flatnonzero(counts >= enough), bool(((counts > 0) & (counts < enough)).any())


def _name_classes(named: tuple[str, ...], buckets: Integers) -> Steps[tuple[str, ...]]:
    """Return the named classes, and those that enough objects hold in the federation though at no one site."""
    if not len(buckets):
        return named
    slots = (yield from ask(ClassNames(named, buckets), share=0))["slots"]
    used = slots[slots[..., 0] > 0]
    contents = np.rint(used[:, 1:] / used[:, :1]).clip(0, 255).astype(np.uint8)
    found = {unsealed(content.tobytes()) for content in contents}
    return union([*named, *sorted(filter(None, found))])


def _without_labels(cohort: Cohort, census: Census, overall: Mixture) -> Steps[Ending]:
    """Fit without labels. Labels of a single class are treated so too, and only name a cluster."""
    found = yield from unlabelled.search(cohort, overall, "pool")
    best = found.best
    suspicions = found.suspicions
    cohort = cohort.without(own.site for own in suspicions)
    stage = "refit" if suspicions else "pool"
    if suspicions and not cohort.budgeted:  # starting again forgets what those sites did to the clusters
        overall = yield from one_cluster(cohort)
        found = yield from unlabelled.search(cohort, overall, stage)
        best = found.best
    best = yield from _labelled_first(cohort, best)
    cohort, chosen, views = yield from converge(cohort, census, best, stage)
    at_sites = list(map(Predictor, views.mixtures))
    return Ending(
        cohort, chosen, views, suspicions, Predictor(chosen.mixture), at_sites, found.cells, evidence=found.evidence
    )


def _labelled_first(cohort: Cohort, candidate: Candidate) -> Steps[Candidate]:
    """If there is one class, the cluster that holds most of its labels becomes that class's."""
    if not cohort.classes:
        return candidate
    result = yield from cohort.e_step(
        candidate.mixture, candidate.effects, ("mass",), SCALARS_SHARE, objects="labelled"
    )
    order = np.argsort(np.arange(candidate.mixture.clusters) != result["mass"].argmax(), kind="stable")
    log_weights = candidate.effects.log_weights
    effects = replace(candidate.effects, log_weights=None if log_weights is None else log_weights[:, order])
    return replace(candidate, mixture=candidate.mixture.reordered(order), effects=effects, pull=priors.CERTAIN)
