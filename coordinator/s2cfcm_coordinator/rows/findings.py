"""What a run in the rows layout has to say of its clusters and its sites."""

from collections.abc import Mapping, Sequence

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.objective.scale import listed
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.pooling import Candidate
from s2cfcm_coordinator.rows.screening import Suspicion

_STRONG_EVIDENCE = 10  # a difference in BIC, after Kass and Raftery (1995)
_NOTABLE_OFFSET = 0.25  # standard deviations
_APART = (
    "Its objects form clusters of their own, while the other sites share theirs. Unless it holds other kinds of "
    "object, check its columns and units, and run again without it."
)


def notes(
    cohort: Cohort, chosen: Candidate, suspicions: Sequence[Suspicion], evidence: Mapping[int, float], sizes: Integers
) -> tuple[list[str], list[str]]:
    """Those to read before any other note, and those to read after."""
    names = cohort.plan.sites
    leading = _on_the_count(cohort, chosen.mixture.clusters, evidence)
    leading += [f"{names[own.site]}: {own.reason}" for own in suspicions]
    leading += [f"{names[site]}: {_APART}" for site in np.flatnonzero(_stand_apart(sizes) & cohort.included)]
    return leading, _on_offsets(cohort, chosen)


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


def _on_offsets(cohort: Cohort, chosen: Candidate) -> list[str]:
    if (offsets := chosen.effects.offsets) is None:
        return []
    offsets = offsets - np.average(offsets, 0, cohort.sizes * cohort.included)
    found = []
    for name, own, size in zip(cohort.plan.sites, offsets, cohort.sizes, strict=True):
        notable = np.abs(own) > max(_NOTABLE_OFFSET, 3 / np.sqrt(max(size, 1)))
        order = [place for place in np.argsort(-np.abs(own), kind="stable") if notable[place]]
        parts = [
            f"{word} in {listed(columns)}"
            for word, sign in (("higher", 1), ("lower", -1))
            if (columns := [cohort.variables[place].name for place in order if own[place] * sign > 0])
        ]
        if parts:
            found.append(
                f"{name}: Runs {' and '.join(parts)} than the federation, by up to {np.abs(own).max():.1f} standard "
                "deviations. These offsets were removed before clustering."
            )
    return found


def _stand_apart(sizes: Integers) -> Flags:
    """The few sites, if any, that hold nearly all of the clusters in which nearly all their objects lie."""
    own_clusters = sizes > 0.95 * sizes.sum(0)
    apart: Flags = (sizes * own_clusters).sum(1) > 0.95 * sizes.sum(1)
    others_share = np.count_nonzero(sizes[~apart].sum(0)) > 0 and sizes[apart].sum() < sizes[~apart].sum()
    return apart & bool(2 * apart.sum() < len(sizes) and others_share)
