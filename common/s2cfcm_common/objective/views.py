"""A design's centres and spread: the exact minimiser of J given sums over objects, and its regulariser.

R = (ν / 2)(s·tr Σ⁻¹ + ln det Σ) + (τ / 2) Σ_c (v_c − start_c)ᵀ Σ⁻¹ (v_c − start_c). Sums are shares
of the whole weight. They may be stacked along leading axes, as may a design's start and founders.
"""

from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.objective import gaussian
from s2cfcm_common.objective.grouping import ward
from s2cfcm_common.protocol.messages import Design

NEVER = -1e3  # the log share of a cluster that takes no object


def best_view(design: Design, mass: Floats, first: Floats, second: Floats, last: Floats) -> tuple[Floats, Floats]:
    """The centres and precision. A centre with nothing to go on stays at `last`."""
    centres, spread = best_centres_and_spread(design, mass, first, second, last)
    return centres, np.linalg.inv(spread)


def best_centres_and_spread(
    design: Design, mass: Floats, first: Floats, second: Floats, last: Floats
) -> tuple[Floats, Floats]:
    if tie := design.tie / design.objects:
        mass, first, second = mass + tie, first + tie * design.start, second + tie * design.start.mT @ design.start
    centres = np.divide(first, mass[..., None], out=last.copy(), where=mass[..., None] > 1e-200)
    within = gaussian.scatter(centres, first, second)
    return centres, gaussian.best_spread(within, 1, _shrinkage(design), design.anchor, design.metric)


def regulariser(design: Design, centres: Floats, precision: Floats, half_log_determinant: Floats) -> Floats:
    cost = gaussian.shrinkage_cost(precision, half_log_determinant, _shrinkage(design), design.anchor)
    if design.tie:
        moved = centres - design.start
        cost = cost + design.tie / design.objects / 2 * (moved @ precision * moved).sum((-2, -1))
    return cost


def best_log_shares(design: Design, mass: Floats, objects: Floats | float) -> Floats:
    """ln π: each class takes its smoothed mass or its fixed share, and its clusters divide that by their founders."""
    same = (design.classes[:, None] == design.classes).astype(np.float64)
    counts = np.maximum(mass @ same, 0) * objects + 1
    if design.class_shares.any():
        counts[:] = design.class_shares
    shares = counts / (counts @ (1 / same.sum(1)))[..., None] * design.founders / (design.founders @ same + 1e-9)
    logs: Floats = np.log(shares, out=np.full(shares.shape, NEVER), where=shares > 0)
    return logs


def shares_cost(design: Design, mass: Floats, log_shares: Floats, objects: Floats) -> Floats:
    """−Σ (mass + smoothing) ln π, with one object's smoothing for each class."""
    smoothing = 1 / np.bincount(design.classes)[design.classes] / objects
    cost: Floats = -((mass + smoothing) * log_shares).sum(-1)
    return cost


def found(offers: Floats, classes: Integers, most: Integers) -> tuple[Integers, Integers]:
    """Merge class k's groups into at most `most[k]` clusters: each group's cluster, and each cluster's class."""
    founded, cluster_classes = np.full(len(offers), -1), list[int]()
    for label in np.unique(classes[most[classes] > 0]):
        parts = ward(offers[classes == label], int(most[label]))
        founded[classes == label] = len(cluster_classes) + parts
        cluster_classes += [int(label)] * (int(parts.max()) + 1)
    return founded, np.array(cluster_classes, np.int64)


def founded_by(design: Design, offers: Floats, founded: Integers, classes: Integers) -> Design:
    """The design whose clusters start at the means of their founders, and whose shares are learned."""
    members = (np.arange(len(classes))[:, None] == founded).astype(np.float64)
    founders = members.sum(1)
    start = members @ offers / np.maximum(founders, 1)[:, None]
    return replace(design, classes=classes, start=start, founders=founders, class_shares=np.zeros(len(classes)))


def _shrinkage(design: Design) -> float:
    return design.shrinkage + int(design.start.shape[-1]) / design.objects
