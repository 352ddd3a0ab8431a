"""What a run is asked to do, what its sites hold, and what it ends with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.objective.validity import ValiditySums, indices
from s2cfcm_common.features import Feature
from s2cfcm_common.protocol.messages import Clusters, Receipt, Request
from s2cfcm_common.settings.method import Method


@dataclass(frozen=True)
class Plan:
    method: Method
    sites: tuple[str, ...]

    def among(self, sites: tuple[str, ...]) -> Plan:
        """The same plan for some of its sites."""
        peers, absent = self.method.model.peers, set(self.sites) - set(sites)
        if isinstance(peers, list) and absent:
            kept = [place for place, site in enumerate(self.sites) if site not in absent]
            peers = [[peers[i][j] for j in kept] for i in kept]
        elif isinstance(peers, dict):
            peers = {
                site: {p: w for p, w in row.items() if p not in absent}
                if isinstance(row, dict)
                else list(set(row) - absent)
                for site, row in peers.items()
                if site not in absent
            }
        model = self.method.model.model_copy(update={"peers": peers})
        return Plan(self.method.model_copy(update={"model": model}), sites)


@dataclass(frozen=True)
class Census:
    objects: Integers  # (sites,)
    labelled: Integers  # (sites, classes)
    classes: tuple[str, ...]
    features: tuple[Feature, ...]  # the shared scale; empty in columns
    moments: Floats  # (3, sites, features): the counts, means and variances behind it
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Step:
    """One round of descent. The terms add up to J."""

    stage: str
    terms: dict[str, float]
    restarted: bool  # J is not comparable with the round before
    influence: Floats  # (sites,)

    @property
    def objective(self) -> float:
        return sum(self.terms.values())


@dataclass(frozen=True)
class Standing:
    """How a site fared on held-out labels. None where there are too few to tell."""

    suspect: bool = False
    tested: int = 0
    accuracy_alone: float | None = None
    accuracy_together: float | None = None
    contribution: float | None = None
    kept_own_model: bool = False


@dataclass(frozen=True)
class Outcome:
    census: Census
    clusters: Clusters
    converged: bool
    beta: Floats  # (sites, sites)
    influence: Floats  # (sites,): the mean β from the others
    expected_influence: Floats  # (sites,): the same, had all sites been alike but for size
    sizes: Integers  # (sites, clusters)
    centres: Floats  # (clusters, features) on the shared scale; no features in columns
    chosen: dict[str, float | str]  # the model's constants as used
    standings: tuple[Standing, ...] = ()
    validity: dict[str, float | None] = field(default_factory=dict)


class Phase(Protocol):
    """Where a run stands: an immutable value that does no I/O."""

    def requests(self, plan: Plan) -> Sequence[Request | None]:
        """What to send to each site, if anything."""

    def advance(self, plan: Plan, replies: Sequence[Any]) -> tuple[Phase | Outcome, Step | None]:
        """What follows from the replies, and the round of descent that they complete, if any."""


def site_notes(plan: Plan, notes: Sequence[Sequence[str]]) -> tuple[str, ...]:
    prefixes = [f"{site}: " for site in plan.sites] if len(plan.sites) > 1 else [""]
    return tuple(prefix + note for prefix, own in zip(prefixes, notes, strict=True) for note in own)


def validity(receipts: Sequence[Receipt], centres: Floats | None) -> dict[str, float | None]:
    """The indices that add up across sites. Those that need `centres` are None without them."""
    sums = [ValiditySums(float(r.sizes.sum()), r.entropy, r.squares, r.scatter) for r in receipts]
    found = indices(sum(sums[1:], sums[0]), np.zeros((len(sums[0].squares), 1)) if centres is None else centres)
    return {name: value if math.isfinite(value) else None for name, value in vars(found).items()}
