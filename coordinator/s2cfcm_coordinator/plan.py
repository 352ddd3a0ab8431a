"""What a run is asked to do, what its sites hold, and what it ends with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2cfcm_common.analysis.records import ClusterTables, ExternalValidation, ModelFit, Resampling
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.validity import ValiditySums, indices
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, Variable
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.names import listed
from s2cfcm_common.protocol.messages import Clusters
from s2cfcm_common.settings.method import MAX_CLUSTERS, Method
from s2cfcm_coordinator.summary import Performance, SiteDiagnostics


@dataclass(frozen=True)
class Plan:
    method: Method
    sites: tuple[str, ...]

    def among(self, sites: tuple[str, ...]) -> Plan:
        """The same plan for some of its sites."""
        peers = self.method.model.peers
        absent = set(self.sites) - set(sites)
        if isinstance(peers, list) and absent:
            kept = [place for place, site in enumerate(self.sites) if site not in absent]
            peers = [[peers[i][j] for j in kept] for i in kept]
        elif isinstance(peers, dict):
            peers = {site: _without(row, absent) for site, row in peers.items() if site not in absent}
        model = self.method.model.model_copy(update={"peers": peers})
        return Plan(self.method.model_copy(update={"model": model}), sites)


def _without(peers: list[str] | dict[str, float], absent: set[str]) -> list[str] | dict[str, float]:
    if isinstance(peers, dict):
        return {peer: weight for peer, weight in peers.items() if peer not in absent}
    return list(set(peers) - absent)


@dataclass(frozen=True)
class Census:
    """What the sites hold, by their own descriptions."""

    objects: Integers  # (sites,)
    labelled: Integers  # (sites,)
    classes: tuple[str, ...]
    features: tuple[Feature, ...]  # the shared scale; empty in columns
    notes: tuple[str, ...]
    mean_weights: Floats | float = 1.0  # (sites,): of the objects

    @property
    def mass(self) -> Floats:
        """(sites,): the objects, counted by their weights."""
        return np.asarray(self.objects * self.mean_weights, np.float64)


@dataclass(frozen=True)
class Difference:
    """A column that runs higher or lower at one site than in the federation."""

    site: int
    feature: str
    offset: float  # in the feature's own units
    deviations: float  # the same in standard deviations
    factor: float | None  # its ratio to a typical site's, if it seems to be in other units
    removed: bool  # by the model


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
    standings: tuple[SiteDiagnostics, ...] = ()
    validity: dict[str, float | None] = field(default_factory=dict)
    variables: tuple[Variable, ...] = ()  # this and the rest are the rows layout's
    predictor: Predictor | None = None  # the federation's own, for a site that took no part
    evidence: dict[int, float] = field(default_factory=dict)  # the BIC of each number of clusters
    performance: Performance | None = None
    differences: tuple[Difference, ...] = ()
    site_nmi: float | None = None  # how far the clusters coincide with the sites
    privacy: dict[str, Any] = field(default_factory=dict)
    federation: dict[str, Any] = field(default_factory=dict)  # in columns: counts that take each object once
    tables: ClusterTables = field(default_factory=ClusterTables)
    names: tuple[str | None, ...] = ()  # that the clusters inherit from an earlier run
    subgroup: list[str] = field(default_factory=list)  # under `apply`, where it may be the earlier run's
    stability: tuple[float, ...] = ()  # each cluster's mean Jaccard index
    resampling: Resampling | None = None
    fit: ModelFit | None = None
    validation: ExternalValidation | None = None


def label_noise(method: Method) -> float:
    """Return ε, the share of a label's belief that goes to other classes."""
    # In many dimensions, distances differ by hundreds of nats, and a gentler pull would not hold a label.
    certain = method.layout == "rows" and method.method == "joint"
    return method.model.label_noise or (1e-200 if certain else 1e-3)


def site_notes(plan: Plan, notes: Sequence[Sequence[str]]) -> tuple[str, ...]:
    prefixes = [f"{site}: " for site in plan.sites] if len(plan.sites) > 1 else [""]
    return tuple(prefix + note for prefix, own in zip(prefixes, notes, strict=True) for note in own)


def validity(sums: ValiditySums, centres: Floats | None) -> dict[str, float | None]:
    """The indices that add up across sites. Those that need `centres` are None without them."""
    found = indices(sums, np.zeros((len(sums.squares), 1)) if centres is None else centres)
    return {name: value if math.isfinite(value) else None for name, value in vars(found).items()}


def require_clusters(plan: Plan, classes: Sequence[str], objects: int) -> None:
    """Refuse a number of clusters that these classes and objects rule out."""
    clusters = plan.method.clusters
    if len(classes) > MAX_CLUSTERS:
        raise InputError(
            f"The labels name {len(classes):,} classes; at most {MAX_CLUSTERS:,} are supported. "
            "Check that schema.label names the right column."
        )
    if clusters != "auto" and clusters > objects:
        raise InputError(f"{clusters} clusters were asked for, but there are only {objects} objects. Ask for fewer.")
    if clusters != "auto" and clusters < len(classes):
        raise InputError(
            f"{clusters} clusters were asked for, but the labels name {len(classes)} classes: {listed(classes)}. "
            f"Ask for at least {len(classes)}, or for auto."
        )


def unsupported(clusters: int) -> InputError:
    return InputError(
        f"The data cannot support {clusters} clusters: it has too few distinct objects, or too few for each cluster "
        "to stand out from the noise and rest on model.min_support. Ask for fewer clusters."
    )
