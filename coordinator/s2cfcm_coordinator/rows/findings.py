"""What a run in the rows layout has to say of its clusters and its sites."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.objective.scale import OTHER_UNITS, listed
from s2cfcm_coordinator.plan import Difference, Outcome
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.contrasts import HIGH_NMI
from s2cfcm_coordinator.rows.screening import Suspicion

_STRONG_EVIDENCE = 10  # a difference in BIC, after Kass and Raftery (1995)
_MAX_SHARES = 5
_APART = (
    "Its objects form clusters of their own, while the other sites share theirs. Unless it holds other kinds of "
    "object, check its columns and units, and run again without it."
)


def notes(
    cohort: Cohort, outcome: Outcome, suspicions: Sequence[Suspicion], evidence: Mapping[int, float]
) -> tuple[str, ...]:
    """The census's, between those to read first and those on the sites' columns."""
    names = cohort.plan.sites
    found = _on_the_count(cohort, len(outcome.centres), evidence)
    found += [f"{names[own.site]}: {own.reason}" for own in suspicions]
    found += [f"{names[site]}: {_APART}" for site in np.flatnonzero(_stand_apart(outcome.sizes) & cohort.included)]
    found += _on_coinciding(outcome.site_nmi)
    found += outcome.census.notes
    for site, own in groupby(outcome.differences, lambda difference: difference.site):
        found += [f"{names[site]}: {note}" for note in _on_differences(list(own))]
    return tuple(found)


def on_classes(classes: Sequence[str], rare: bool, labelled_under_budget: bool) -> tuple[str, ...]:
    if labelled_under_budget:
        return (
            "Under a budget, a class is learned only if one site has enough labels of it to stand out of the noise, "
            f"usually over a hundred. The classes learned: {listed(classes) or 'none'}.",
        )
    if rare:
        return ("Some labels were not used: too few objects hold their class for it to be named (model.min_support).",)
    return ()


def on_prevalence(cohort: Cohort, prevalence: Floats | None) -> tuple[str, ...]:
    if prevalence is None or cohort.plan.method.model.prevalence:
        return ()
    largest = np.argsort(-prevalence, kind="stable")[:_MAX_SHARES]
    shares = ", ".join(f"{cohort.classes[place]!r} {prevalence[place]:.0%}" for place in largest)
    return (
        "The labels' mix of classes is not the objects', as when cases and controls are chosen. The probabilities use "
        f"the objects' own, estimated as {shares}. If you know it, set model.prevalence.",
    )


def _on_the_count(cohort: Cohort, count: int, evidence: Mapping[int, float]) -> list[str]:
    others = sorted(evidence.keys() - {count}, key=evidence.__getitem__)
    if not others:
        return []
    if cohort.plan.method.clusters != "auto":
        if evidence[others[0]] > evidence[count] - _STRONG_EVIDENCE:
            return []
        better = "one cluster fits better, so there may be no groups" if others[0] == 1 else f"{others[0]} fit better"
        return [f"The evidence does not support {count} clusters: {better}. To let it choose, set `clusters: auto`."]
    if count == 1:
        return ["No number of clusters fits better than one, so there may be no distinct groups."]
    return [f"The next best numbers of clusters: {', '.join(map(str, others[:3]))}. To try one, set `clusters`."]


def _on_coinciding(nmi: float | None) -> list[str]:
    if nmi is None or nmi < HIGH_NMI:
        return []
    return [
        f"The clusters largely coincide with the sites (normalised mutual information {nmi:.2f}). Unless the sites "
        "hold different kinds of object, the clusters may only reflect how each site measures."
    ]


def _on_differences(differences: Sequence[Difference]) -> list[str]:
    """Of one site, largest first."""
    found = []
    # The census has already named those with larger factors.
    if rescaled := [own.feature for own in differences if own.factor and 1 / OTHER_UNITS < own.factor < OTHER_UNITS]:
        found.append(f"Perhaps in other units than at the other sites, by both mean and spread: {listed(rescaled)}.")
    removed = [own for own in differences if own.removed]
    parts = [
        f"{word} in {listed(columns)}"
        for word, sign in (("higher", 1), ("lower", -1))
        if (columns := [own.feature for own in removed if own.deviations * sign > 0])
    ]
    if parts:
        found.append(
            f"Runs {' and '.join(parts)} than the federation, by up to {abs(removed[0].deviations):.1f} standard "
            "deviations. These offsets were removed before clustering."
        )
    return found


def _stand_apart(sizes: Integers) -> Flags:
    """The few sites, if any, that hold nearly all of the clusters in which nearly all their objects lie."""
    own_clusters = sizes > 0.95 * sizes.sum(0)
    apart: Flags = (sizes * own_clusters).sum(1) > 0.95 * sizes.sum(1)
    others_share = np.count_nonzero(sizes[~apart].sum(0)) > 0 and sizes[apart].sum() < sizes[~apart].sum()
    return apart & bool(2 * apart.sum() < len(sizes) and others_share)
