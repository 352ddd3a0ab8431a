"""What a run in the rows layout has to say of its clusters and its sites."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.names import listed
from s2cfcm_common.notes import Note
from s2cfcm_common.shared_scale import OTHER_UNITS
from s2cfcm_coordinator.plan import Difference, Outcome
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.contrasts import HIGH_NMI
from s2cfcm_coordinator.rows.screening import Suspicion

_STRONG_EVIDENCE = 10  # a difference in BIC, after Kass and Raftery (1995)
_MAX_SHARES = 5  # named in a note
_NEARLY_ALL = 0.95
_APART = (
    "Its objects form clusters of their own, while the other sites share theirs. Unless it holds other kinds of "
    "object, check its columns and units, and run again without it."
)


def notes(
    cohort: Cohort, outcome: Outcome, suspicions: Sequence[Suspicion], evidence: Mapping[int, float]
) -> tuple[str, ...]:
    """Return the run's notes: on clusters and suspect sites, then the census's, then on the sites' columns."""
    names = cohort.plan.sites
    apart = np.flatnonzero(_stand_apart(outcome.sizes) & cohort.included)
    found = _on_the_count(cohort, len(outcome.centres), evidence)
    found += [Note(own.reason, "suspect", "warning", names[own.site]) for own in suspicions]
    found += [Note(_APART, "sites", "warning", names[site]) for site in apart]
    found += _on_coinciding(outcome.site_nmi)
    found += outcome.census.notes
    for site, own in groupby(outcome.differences, lambda difference: difference.site):
        found += _on_differences(names[site], list(own))
    return tuple(found)


def on_classes(classes: Sequence[str], rare: bool, labelled_under_budget: bool) -> list[str]:
    if labelled_under_budget:
        text = (
            "Under a budget, a class is learned only if one site has enough labels of it to stand out of the noise, "
            f"usually over a hundred. The classes learned: {listed(classes) or 'none'}."
        )
        return [Note(text, "labels")]
    text = "Some labels were not used: too few objects hold their class for it to be named (model.min_support)."
    return [Note(text, "labels")] if rare else []


def on_families(cohort: Cohort, families: Sequence[Integers], apart: Sequence[int]) -> list[str]:
    """`apart` are the sites that use their family's model."""
    if len(families) < 2:
        return []
    names = cohort.plan.sites
    members = "; ".join(listed([names[site] for site in sites]) for sites in families)
    models = "All use the pooled model."
    if apart:
        models = f"These use a model fitted to their family alone: {listed([names[site] for site in apart])}."
    text = (
        f"The sites fall into {len(families)} families, whose columns go together in different ways: {members}. "
        f"{models} If the sites should be alike, check their columns' order, names and units."
    )
    return [Note(text, "sites", "warning")]


def on_dropped_classes(named: Sequence[str], kept: Sequence[str]) -> list[str]:
    dropped = [name for name in named if name not in kept]
    text = f"Only sites that were set aside hold these classes, so their labels are not used: {listed(dropped)}."
    return [Note(text, "labels", "warning")] if dropped else []


def on_active_labels(weighted: bool) -> list[str]:
    text = (
        "The labelled objects are harder than most, as when those under “To label next” are added. So the accuracy "
        "and the classes' shares are weighted to stand for all objects."
    )
    return [Note(text, "labels")] if weighted else []


def on_prevalence(cohort: Cohort, prevalence: Floats | None) -> list[str]:
    if prevalence is None or cohort.plan.method.model.prevalence:
        return []
    largest = np.argsort(-prevalence, kind="stable")[:_MAX_SHARES]
    shares = ", ".join(f"{cohort.classes[place]!r} {prevalence[place]:.0%}" for place in largest)
    text = (
        "The labels' mix of classes is not the objects', as when cases and controls are chosen. The probabilities use "
        f"the objects' own, estimated as {shares}. If you know it, set model.prevalence."
    )
    return [Note(text, "labels", "warning")]


def _on_the_count(cohort: Cohort, count: int, evidence: Mapping[int, float]) -> list[str]:
    others = sorted(evidence.keys() - {count}, key=evidence.__getitem__)
    if not others:
        return []
    if cohort.plan.method.clusters != "auto":
        if evidence[others[0]] > evidence[count] - _STRONG_EVIDENCE:
            return []
        better = "one cluster fits better, so there may be no groups" if others[0] == 1 else f"{others[0]} fit better"
        text = f"The evidence does not support {count} clusters: {better}. To let it choose, set `clusters: auto`."
        return [Note(text, "clusters", "warning")]
    if count == 1:
        text = "No number of clusters fits better than one, so there may be no distinct groups."
        return [Note(text, "clusters", "warning")]
    text = f"The next best numbers of clusters: {', '.join(map(str, others[:3]))}. To try one, set `clusters`."
    return [Note(text, "clusters")]


def _on_coinciding(nmi: float | None) -> list[str]:
    if nmi is None or nmi < HIGH_NMI:
        return []
    text = (
        f"The clusters largely coincide with the sites (normalised mutual information {nmi:.2f}). Unless the sites "
        "hold different kinds of object, the clusters may only reflect how each site measures."
    )
    return [Note(text, "sites", "warning")]


def _on_differences(site: str, differences: Sequence[Difference]) -> list[str]:
    """`differences` are one site's, largest first."""
    found: list[str] = []
    # The census has already named those with larger factors.
    if rescaled := [own.feature for own in differences if own.factor and 1 / OTHER_UNITS < own.factor < OTHER_UNITS]:
        text = f"Perhaps in other units than at the other sites, by both mean and spread: {listed(rescaled)}."
        found.append(Note(text, "units", "warning", site))
    removed = [own for own in differences if own.removed]
    parts = [
        f"{word} in {listed(columns)}"
        for word, sign in (("higher", 1), ("lower", -1))
        if (columns := [own.feature for own in removed if own.deviations * sign > 0])
    ]
    if parts:
        text = (
            f"Runs {' and '.join(parts)} than the federation, by up to {abs(removed[0].deviations):.1f} standard "
            "deviations. These offsets were removed before clustering."
        )
        found.append(Note(text, "offsets", "info", site))
    return found


def _stand_apart(sizes: Integers) -> Flags:
    """Flag a minority of sites whose objects nearly all lie in clusters that the other sites hardly share."""
    own_clusters = sizes > _NEARLY_ALL * sizes.sum(0)
    apart: Flags = np.where(own_clusters, sizes, 0).sum(1) > _NEARLY_ALL * sizes.sum(1)
    others_share = np.count_nonzero(sizes[~apart].sum(0)) > 0 and sizes[apart].sum() < sizes[~apart].sum()
    are_few = 2 * apart.sum() < len(sizes)
    return apart if are_few and others_share else np.zeros_like(apart)
